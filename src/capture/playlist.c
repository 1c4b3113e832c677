#include "playlist.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader.h"
#include "sounder/clock.h"

enum { PROBE_BYTES = 4096, CAUTIOUS_DELAY = 30 };

enum { CONTINUOUS, RECURSIVE, DELETES, DELAY, POLL_INTERVAL };

static const struct setting_row rows[] = {
    [CONTINUOUS] = {"continuous", SETTING_BOOL, "no",
                    .help = "As `--pcap-file-continuous`: [watch the folders](control.md#folders) "
                            "that `-r` names"},
    [RECURSIVE] = {"recursive", SETTING_BOOL, "no",
                   .help = "As `--pcap-file-recursive`: read the folders within a folder too"},
    [DELETES] = {"delete-when-done", SETTING_BOOL, "no",
                 .help = "As `--pcap-file-delete`: remove each capture that was read to its end"},
    [DELAY] = {"delay", SETTING_NUMBER, NULL,
               "Seconds that a file in a watched folder must be unchanged. Without it, 0 if the "
               "kernel says that nobody writes the file, and else 30",
               .most = FILES_MOST_SECONDS},
    [POLL_INTERVAL] = {"poll-interval", SETTING_NUMBER, "1",
                       "Seconds between two looks at a watched folder", .most = FILES_MOST_SECONDS},
    {0},
};

const struct setting_table playlist_settings = {"pcap-file", rows};

bool file_options_read(struct file_options *options, const struct settings *settings,
                       struct error *error)
{
    const struct setting *node = setting_find(settings_root(settings), playlist_settings.place);
    options->delay = FILES_USUAL_DELAY;
    return setting_read_bool(node, &rows[CONTINUOUS], &options->continuous, error) &&
           setting_read_bool(node, &rows[RECURSIVE], &options->recursive, error) &&
           setting_read_bool(node, &rows[DELETES], &options->deletes, error) &&
           setting_read_number(node, &rows[DELAY], &options->delay, error) &&
           setting_read_number(node, &rows[POLL_INTERVAL], &options->poll_interval, error);
}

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

static struct file_version version_of(const struct stat *status)
{
    return (struct file_version){status->st_ino, (uint64_t)status->st_size,
                                 (uint64_t)status->st_mtim.tv_sec * NANOSECONDS +
                                     (uint64_t)status->st_mtim.tv_nsec};
}

static bool check_file(struct playlist *playlist, const char *path, const struct stat *status,
                       struct playlist_entry *entry, struct error *error)
{
    struct frame first = {0};
    if (!probe(path, &first, error) ||
        (playlist->filter && first.length && !filter_prepare(playlist->filter, first.link, error)))
        return error_prefix(error, "%s: ", path);
    *entry = (struct playlist_entry){
        .path = must_copy_string(path), .first_time = first.time, .version = version_of(status)};
    return true;
}

static void add_entry(struct playlist *playlist, const struct playlist_entry *entry)
{
    pthread_mutex_lock(&playlist->lock);
    *ARRAY_PUSH(&playlist->entries) = *entry;
    pthread_mutex_unlock(&playlist->lock);
    if (!playlist->watched.count)
        playlist->bytes += entry->version.size;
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

/* Gives 0 if nobody has the file open for writing, EAGAIN if somebody has, or else why it is not
 * known. */
static int ask_for_writers(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return errno;
    /* A writer that comes before the close raises a signal. This one is ignored. */
    int answer = fcntl(file, F_SETSIG, SIGURG) || fcntl(file, F_SETLEASE, F_RDLCK) ? errno : 0;
    close(file);
    return answer;
}

static bool is_complete(const struct playlist *playlist, const char *path,
                        struct file_version version)
{
    int writers = ask_for_writers(path);
    uint64_t delay = playlist->options.delay;
    if (delay == FILES_USUAL_DELAY)
        delay = writers ? CAUTIOUS_DELAY : 0;
    return version.size && writers != EAGAIN &&
           (!delay || version.modified + delay * NANOSECONDS <= clock_wall());
}

/* One look at folders. */
struct look {
    struct playlist *playlist;
    ARRAY_OF(struct playlist_entry) found;
    struct names known;
};

/* In a watched folder, each version of a file is dealt with once, when it is complete. */
static bool is_due(struct look *look, const char *path, const struct stat *status)
{
    const struct playlist *playlist = look->playlist;
    if (!playlist->options.continuous)
        return true;
    bool is_file = S_ISREG(status->st_mode);
    struct file_version version = is_file ? version_of(status) : (struct file_version){0};
    struct text key = {0};
    text_add(&key, slice_of(&version, sizeof version));
    text_add_string(&key, path);
    bool known = names_find(&playlist->known, text_slice(&key)) != NAME_UNKNOWN;
    bool due = !known && (!is_file || is_complete(playlist, path, version));
    if (known || due)
        names_intern(&look->known, text_slice(&key));
    text_free(&key);
    return due;
}

static void skip(struct look *look, const struct error *why)
{
    log_warning("skipping %s", why->text);
    counter_bump(look->playlist->counters, COUNTER_CAPTURE_FILES_SKIPPED);
}

static bool look_into(struct look *look, const char *folder, struct error *error);

/* A link to a folder is not followed, since it could lead in a circle. */
static void look_at(struct look *look, const char *path)
{
    struct stat status = {0};
    struct error why;
    if (look->playlist->options.recursive && lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        if (!look_into(look, path, &why) && is_due(look, path, &status))
            skip(look, &why);
        return;
    }
    int failure = stat(path, &status) == 0 ? 0 : errno;
    if (!is_due(look, path, &status))
        return;
    struct playlist_entry entry;
    if (failure || !S_ISREG(status.st_mode)
            ? error_set(&why, "%s: %s", path, failure ? strerror(failure) : "not a file")
            : check_file(look->playlist, path, &status, &entry, &why))
        *ARRAY_PUSH(&look->found) = entry;
    else
        skip(look, &why);
}

static bool look_into(struct look *look, const char *folder, struct error *error)
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, is_visible, versionsort);
    if (count < 0)
        return error_set(error, "%s: %s", folder, strerror(errno));
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        struct text path = {0};
        text_format(&path, "%s%s%s%c", folder, separator, names[i]->d_name, '\0');
        look_at(look, path.data);
        text_free(&path);
        free(names[i]);
    }
    free(names);
    return true;
}

static void add_found(struct look *look)
{
    if (look->found.count)
        qsort(look->found.items, look->found.count, sizeof *look->found.items, compare_entries);
    for (size_t i = 0; i < look->found.count; i++)
        add_entry(look->playlist, &look->found.items[i]);
    free(look->found.items);
}

static bool add_folder(struct playlist *playlist, const char *folder, struct error *error)
{
    if (playlist->options.continuous) {
        *ARRAY_PUSH(&playlist->watched) = must_copy_string(folder);
        return access(folder, R_OK) == 0 || error_set(error, "%s: %s", folder, strerror(errno));
    }
    struct look look = {.playlist = playlist};
    if (!look_into(&look, folder, error))
        return false;
    add_found(&look);
    return look.found.count || error_set(error, "%s: the folder holds no capture", folder);
}

bool playlist_add(struct playlist *playlist, const char *path, struct error *error)
{
    struct stat status = {0};
    if (strcmp(path, "-") == 0) {
        if (isatty(STDIN_FILENO))
            return error_set(error, "standard input is a terminal; pipe a capture into it");
    } else if (stat(path, &status) != 0) {
        return error_set(error, "%s: %s", path, strerror(errno));
    }
    if (S_ISDIR(status.st_mode))
        return add_folder(playlist, path, error);
    struct playlist_entry entry = {0};
    if (!S_ISREG(status.st_mode)) {
        entry.path = must_copy_string(path);
        playlist->has_pipe = true;
    } else if (!check_file(playlist, path, &status, &entry, error)) {
        return false;
    }
    add_entry(playlist, &entry);
    return true;
}

void playlist_watch(struct playlist *playlist)
{
    if (clock_steady() < playlist->next_look)
        return;
    struct look look = {.playlist = playlist};
    for (size_t i = 0; i < playlist->watched.count; i++) {
        const char *folder = playlist->watched.items[i];
        struct error why;
        if (!look_into(&look, folder, &why) && is_due(&look, folder, &(struct stat){0}))
            skip(&look, &why);
    }
    add_found(&look);
    names_free(&playlist->known);
    playlist->known = look.known;
    playlist->next_look =
        clock_steady() + MAX_OF(playlist->options.poll_interval * NANOSECONDS, NANOSECONDS / 20);
}

void playlist_delete(const struct playlist_entry *entry)
{
    struct stat status;
    if (!entry->version.size || stat(entry->path, &status) != 0)
        return;
    struct file_version version = version_of(&status);
    if (memcmp(&version, &entry->version, sizeof version) != 0 ||
        ask_for_writers(entry->path) == EAGAIN)
        log_warning("%s is still being written, so it is not deleted", entry->path);
    else if (unlink(entry->path) != 0)
        log_warning("cannot delete %s: %s", entry->path, strerror(errno));
}

void playlist_free(struct playlist *playlist)
{
    for (size_t i = 0; i < playlist->entries.count; i++)
        free(playlist->entries.items[i].path);
    free(playlist->entries.items);
    for (size_t i = 0; i < playlist->watched.count; i++)
        free(playlist->watched.items[i]);
    free(playlist->watched.items);
    names_free(&playlist->known);
    pthread_mutex_destroy(&playlist->lock);
}
