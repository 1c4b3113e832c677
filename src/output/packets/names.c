#include "names.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const char *const suffixes[] = {
    [COMPRESSION_NONE] = "", [COMPRESSION_LZ4] = ".lz4", [COMPRESSION_ZSTD] = ".zst"};

static void add_character(struct text *path, char character, bool as_pattern)
{
    if (as_pattern && strchr("\\*?[", character))
        text_add_char(path, '\\');
    text_add_char(path, character);
}

/* `day` and `stamp` go in as they are. Suricata's %n and %i name a thread, and here there is one.
 */
static void spell_path(const struct packet_log_settings *settings, const char *base,
                       const char *day, const char *stamp, bool as_pattern, struct text *path)
{
    if (settings->filename[0] != '/') {
        for (const char *at = base; *at; at++)
            add_character(path, *at, as_pattern);
        text_format(path, "/%s", settings->by_day ? day : "");
    }
    for (const char *at = settings->filename; *at; at++) {
        if (at[0] == '%' && at[1] && strchr("tni", at[1]))
            text_add_string(path, *++at == 't' ? stamp : "1");
        else
            add_character(path, *at, as_pattern);
    }
    if (!strstr(settings->filename, "%t"))
        text_format(path, ".%s", stamp);
}

static bool name_files(struct text *path, const char *suffix, struct capture_name *name)
{
    bool fits = (size_t)snprintf(name->file, sizeof name->file, "%.*s%s",
                                 SLICE_FORMAT(text_slice(path)), suffix) < sizeof name->file;
    text_free(path);
    if (!fits)
        return false;
    const char *last = strrchr(name->file, '/') + 1;
    (void)snprintf(name->index, sizeof name->index, "%.*s.%s" INDEX_SUFFIX,
                   (int)(last - name->file), name->file, last);
    return true;
}

bool capture_name_at(const struct packet_log_settings *settings, const char *base, uint64_t time,
                     struct capture_name *name)
{
    char day[32] = "", stamp[48];
    time_t second = (time_t)(time / NANOSECONDS);
    struct tm date;
    if (localtime_r(&second, &date))
        (void)strftime(day, sizeof day, "%F/", &date);
    int length = snprintf(stamp, sizeof stamp, "%" PRIu64, (uint64_t)second);
    if (settings->microseconds)
        (void)snprintf(stamp + length, sizeof stamp - (size_t)length, ".%06" PRIu64,
                       (uint64_t)(time % NANOSECONDS / 1000));
    struct text path = {0};
    spell_path(settings, base, day, stamp, false, &path);
    return name_files(&path, suffixes[settings->compressor.kind], name);
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Only a file with an index is known to be ours. */
size_t capture_names_prune(const struct packet_log_settings *settings, const char *base,
                           size_t kept)
{
    struct text path = {0};
    struct capture_name pattern;
    glob_t found;
    spell_path(settings, base, "*/", "[0-9]*", true, &path);
    if (!name_files(&path, "*", &pattern) || glob(pattern.index, GLOB_NOSORT, NULL, &found) != 0)
        return 0;
    qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, by_version);
    size_t removed = 0;
    for (; removed + kept < found.gl_pathc; removed++) {
        char *file = capture_path_of_index(found.gl_pathv[removed]);
        unlink(file);
        unlink(found.gl_pathv[removed]);
        free(file);
    }
    globfree(&found);
    return removed;
}

char *capture_path_of_index(const char *index)
{
    char *path = must_copy_string(index), *slash = strrchr(path, '/');
    char *name = slash ? slash + 1 : path;
    memmove(name, name + 1, strlen(name));
    name[strlen(name) - strlen(INDEX_SUFFIX)] = '\0';
    return path;
}
