/* Finding rule files, and reading them in whatever form they were saved. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader.h"
#include "sounder/common_settings.h"
#include "sounder/settings.h"

enum { READ_STEP = 64 << 10 };

static const char *path_join(struct arena *arena, struct slice folder, struct slice name)
{
    struct text path = {0};
    if (folder.length && !slice_starts_with(name, SLICE("/"))) {
        text_add(&path, folder);
        if (folder.data[folder.length - 1] != '/')
            text_add_char(&path, '/');
    }
    text_add(&path, name);
    const char *joined = arena_string(arena, text_slice(&path));
    text_free(&path);
    return joined;
}

const char *path_beside(struct arena *arena, const char *file, struct slice name)
{
    const char *slash = strrchr(file, '/');
    return path_join(arena, slice_of(file, slash ? (size_t)(slash - file) + 1 : 0), name);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* By bytes, so that the order does not depend on the locale. */
static void sort_from(struct path_list *list, size_t first)
{
    if (list->paths.count > first)
        qsort(list->paths.items + first, list->paths.count - first, sizeof *list->paths.items,
              compare_paths);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool add_folder(struct path_list *list, const char *path, struct error *error)
{
    DIR *folder = opendir(path);
    if (!folder)
        return error_set(error, "cannot read the folder %s: %s", path, strerror(errno));
    size_t first = list->paths.count;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fnmatch("*.rules", entry->d_name, FNM_PERIOD) != 0)
            continue;
        const char *file =
            path_join(&list->storage, slice_of_string(path), slice_of_string(entry->d_name));
        if (!is_folder(file))
            *ARRAY_PUSH(&list->paths) = file;
    }
    closedir(folder);
    sort_from(list, first);
    return list->paths.count > first || error_set(error, "the folder %s has no *.rules file", path);
}

static bool add_file_or_folder(struct path_list *list, const char *path, struct error *error)
{
    if (is_folder(path))
        return add_folder(list, path, error);
    *ARRAY_PUSH(&list->paths) = arena_string(&list->storage, slice_of_string(path));
    return true;
}

static bool add_path(struct path_list *list, const char *path, struct error *error)
{
    if (!strpbrk(path, "*?[") || access(path, F_OK) == 0)
        return add_file_or_folder(list, path, error);
    glob_t matches = {0};
    size_t first = list->paths.count;
    bool added = glob(path, GLOB_NOSORT, NULL, &matches) == 0 ||
                 error_set(error, "no rule file matches %s", path);
    for (size_t i = 0; added && i < matches.gl_pathc; i++)
        added = add_file_or_folder(list, matches.gl_pathv[i], error);
    globfree(&matches);
    sort_from(list, first);
    return added;
}

static bool add_configured(struct path_list *list, const struct setting *root, struct error *error)
{
    const char *folder = setting_read_text(root, &common_rows[COMMON_RULE_PATH]);
    const struct setting *files = setting_at(root, &common_rows[COMMON_RULE_FILES]);
    bool single = setting_text(files) && *setting_text(files);
    for (const struct setting *file = single ? files : setting_first(files); file;
         file = single ? NULL : setting_next(file)) {
        if (!setting_text(file))
            return setting_refuse(file, "expected the name of a rule file", error);
        const char *path = path_join(&list->storage, slice_of_string(folder ? folder : ""),
                                     slice_of_string(setting_text(file)));
        if (!add_path(list, path, error))
            return false;
    }
    return true;
}

bool rule_paths_find(const struct ruleset_options *options, struct path_list *list,
                     struct error *error)
{
    if (!options->path_count && options->settings)
        return add_configured(list, settings_root(options->settings), error);
    for (size_t i = 0; i < options->path_count; i++)
        if (!add_path(list, options->paths[i], error))
            return false;
    return true;
}

void path_list_free(struct path_list *list)
{
    free(list->paths.items);
    arena_free(&list->storage);
}

/* Returns 0 or an errno. */
static int read_all(int file, size_t limit, struct text *bytes)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return errno;
    if ((uint64_t)status.st_size > limit)
        return EFBIG;
    text_reserve(bytes, (size_t)status.st_size + 1);
    while (bytes->length <= limit) {
        if (bytes->length == bytes->capacity)
            text_reserve(bytes, READ_STEP);
        ssize_t count = read(file, bytes->data + bytes->length, bytes->capacity - bytes->length);
        if (count == 0)
            return 0;
        if (count > 0)
            bytes->length += (size_t)count;
        else if (errno != EINTR)
            return errno;
    }
    return EFBIG;
}

bool rule_file_read(const char *path, size_t limit, struct text *bytes, struct error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    int failure = file < 0 ? errno : read_all(file, limit, bytes);
    if (file >= 0)
        close(file);
    if (failure == EFBIG)
        return error_set(error, "cannot read %s: rule files may total at most %d MiB", path,
                         RULES_MAX_BYTES >> 20);
    return !failure || error_set(error, "cannot read %s: %s", path, strerror(failure));
}

static void add_utf8(struct text *text, uint32_t point)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    text_add_char(text, (char)(leads[trailing] | point >> 6 * trailing));
    while (trailing--)
        text_add_char(text, (char)(0x80 | (point >> 6 * trailing & 0x3f)));
}

static void decode_utf16(struct text *bytes, bool (*take_unit)(struct slice *, uint16_t *))
{
    struct text decoded = {0};
    struct slice rest = text_slice(bytes);
    for (uint16_t unit = 0, low = 0; take_unit(&rest, &unit);) {
        struct slice after = rest;
        if (unit >> 10 == 0x36 && take_unit(&after, &low) && low >> 10 == 0x37) {
            add_utf8(&decoded, 0x10000 + ((unit & 0x3ffU) << 10 | (low & 0x3ffU)));
            rest = after;
        } else {
            add_utf8(&decoded, unit);
        }
    }
    text_free(bytes);
    *bytes = decoded;
}

void rule_file_normalise(struct text *bytes)
{
    if (bytes->length < 4)
        return;
    /* Without a mark, UTF-16 shows in the zero halves of the first two characters. */
    const uint8_t *head = text_slice(bytes).data;
    if (load_le16(head) == 0xfeff || (head[0] && !head[1] && head[2] && !head[3]))
        decode_utf16(bytes, cursor_le16);
    else if (load_be16(head) == 0xfeff || (!head[0] && head[1] && !head[2] && head[3]))
        decode_utf16(bytes, cursor_be16);
    if (slice_starts_with(text_slice(bytes), SLICE("\xef\xbb\xbf"))) {
        bytes->length -= 3;
        memmove(bytes->data, bytes->data + 3, bytes->length);
    }
    if (slice_find_byte(text_slice(bytes), '\n') == SLICE_NOT_FOUND)
        for (size_t i = 0; i < bytes->length; i++)
            if (bytes->data[i] == '\r')
                bytes->data[i] = '\n';
}
