#include "playlist.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader.h"

enum { PROBE_BYTES = 4096 };

/* Reads up to the first frame. `first` is left alone if there is none. */
static bool probe(const char *path, struct frame *first, struct error *error)
{
    struct read_buffers buffers = {.capacity = PROBE_BYTES};
    struct counters uncounted = {0};
    struct reader reader;
    if (!reader_open(&reader, path, &buffers, &uncounted, error))
        return false;
    struct batch batch;
    enum read_status status = READ_NOTHING;
    while (status == READ_NOTHING)
        status = reader_next(&reader, &batch, &(int){0}, error);
    if (status == READ_FRAMES)
        *first = batch.frames[0];
    reader_close(&reader);
    read_buffers_free(&buffers);
    return status != READ_FAILED;
}

static void add_entry(struct playlist *playlist, const char *path, uint64_t first_time)
{
    *ARRAY_PUSH(&playlist->entries) =
        (struct playlist_entry){.path = must_copy_string(path), .first_time = first_time};
}

static bool add_file(struct playlist *playlist, const char *path, const struct stat *status,
                     struct filter *filter, struct error *error)
{
    struct frame first = {0};
    if (!probe(path, &first, error) ||
        (filter && first.length && !filter_prepare(filter, first.link, error)))
        return error_prefix(error, "%s: ", path);
    add_entry(playlist, path, first.time);
    playlist->bytes += (uint64_t)status->st_size;
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const struct playlist_entry *a = left;
    const struct playlist_entry *b = right;
    if (a->first_time != b->first_time)
        return a->first_time < b->first_time ? -1 : 1;
    return strverscmp(a->path, b->path);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static void add_member(struct playlist *playlist, const char *path, struct filter *filter,
                       struct counters *counters)
{
    struct stat status;
    struct error why;
    if (stat(path, &status) != 0)
        error_set(&why, "%s: %s", path, strerror(errno));
    else if (!S_ISREG(status.st_mode))
        error_set(&why, "%s: not a file", path);
    else if (add_file(playlist, path, &status, filter, &why))
        return;
    log_warning("skipping %s", why.text);
    counter_bump(counters, COUNTER_CAPTURE_FILES_SKIPPED);
}

static bool add_folder(struct playlist *playlist, const char *folder, struct filter *filter,
                       struct counters *counters, struct error *error)
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, is_visible, versionsort);
    if (count < 0)
        return error_set(error, "%s: %s", folder, strerror(errno));
    size_t before = playlist->entries.count;
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        struct text path = {0};
        text_format(&path, "%s%s%s%c", folder, separator, names[i]->d_name, '\0');
        add_member(playlist, path.data, filter, counters);
        text_free(&path);
        free(names[i]);
    }
    free(names);
    if (playlist->entries.count == before)
        return error_set(error, "%s: the folder holds no capture", folder);
    qsort(playlist->entries.items + before, playlist->entries.count - before,
          sizeof(struct playlist_entry), compare_entries);
    return true;
}

bool playlist_add(struct playlist *playlist, const char *path, struct filter *filter,
                  struct counters *counters, struct error *error)
{
    struct stat status = {0};
    if (strcmp(path, "-") == 0) {
        if (isatty(STDIN_FILENO))
            return error_set(error, "standard input is a terminal; pipe a capture into it");
    } else if (stat(path, &status) != 0) {
        return error_set(error, "%s: %s", path, strerror(errno));
    }
    if (S_ISDIR(status.st_mode))
        return add_folder(playlist, path, filter, counters, error);
    if (S_ISREG(status.st_mode))
        return add_file(playlist, path, &status, filter, error);
    add_entry(playlist, path, 0);
    playlist->has_pipe = true;
    return true;
}

void playlist_free(struct playlist *playlist)
{
    for (size_t i = 0; i < playlist->entries.count; i++)
        free(playlist->entries.items[i].path);
    free(playlist->entries.items);
}
