/* Log files. They hold whole records only, and rotate to NAME.1, NAME.2 and so on. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "sink.h"

enum { MOST_KEPT_FILES = 10000 };

struct log_file {
    struct transport transport;
    uint64_t rotate_size, rotate_seconds, kept_files;
    bool append;
    mode_t mode;

    char path[PATH_MAX]; /* the name, with the date filled in */
    bool regular, has_records;
    uint64_t size;
    time_t last_write;
};

enum { APPEND, FILEMODE, ROTATE_SIZE, ROTATE_INTERVAL, ROTATE_KEEP };

static const struct setting_row rows[] = {
    [APPEND] = {"append", SETTING_BOOL, "yes", .help = "Add to a file that exists"},
    [FILEMODE] = {"filemode", SETTING_TEXT, "644", .help = "A file's permissions, in octal"},
    [ROTATE_SIZE] = {"rotate-size", SETTING_SIZE, NULL, .help = "Rotate a file at this size"},
    [ROTATE_INTERVAL] = {"rotate-interval", SETTING_TEXT, NULL,
                         .help = "Rotate a file each `minute`, `hour` or `day`, or after a number "
                                 "with `s`, `m`, `h`, `d` or `w`"},
    [ROTATE_KEEP] = {"rotate-keep", SETTING_NUMBER, "10", "How many rotated files are kept",
                     .least = 1, .most = MOST_KEPT_FILES},
    {0},
};

const struct setting_table file_settings = {ALL_OUTPUTS, rows};

enum { LIMIT, MAX_FILES };

static const struct setting_row other_names[] = {
    [LIMIT] = {"limit", SETTING_SIZE, NULL, .help = "Another name for `rotate-size`"},
    [MAX_FILES] = {"max-files", SETTING_NUMBER, NULL, "Another name for `rotate-keep`", .least = 1,
                   .most = MOST_KEPT_FILES},
    {0},
};

const struct setting_table line_file_settings = {LINE_OUTPUTS, other_names};

static bool read_interval(const struct setting *node, uint64_t *seconds, struct error *error)
{
    static const struct {
        const char *name;
        uint64_t seconds;
    } units[] = {{"second", 1}, {"minute", 60}, {"hour", 3600}, {"day", 86400}, {"week", 604800}};
    if (!setting_text(node))
        return true;
    struct slice text = slice_of_string(setting_text(node));
    for (size_t i = 0; text.length && i < COUNT_OF(units); i++) {
        uint64_t count = 1;
        if (slice_equal(text, slice_of_string(units[i].name)) ||
            (text.data[text.length - 1] == (uint8_t)units[i].name[0] &&
             slice_to_number(slice_head(text, text.length - 1), 10, &count) && count &&
             count <= UINT32_MAX)) {
            *seconds = count * units[i].seconds;
            return true;
        }
    }
    return setting_refuse(node, "use minute, hour, day, or a number with s, m, h, d or w", error);
}

bool transport_read_mode(const struct setting *node, mode_t *mode, struct error *error)
{
    uint64_t number = 0;
    if (!slice_to_number(slice_of_string(setting_read_text(node, &rows[FILEMODE])), 8, &number) ||
        number > 0777)
        return setting_refuse(setting_at(node, &rows[FILEMODE]), "use an octal mode, such as 640",
                              error);
    *mode = (mode_t)number;
    return true;
}

static bool configure_file(struct transport *transport, const struct sink_options *options,
                           struct error *error)
{
    struct log_file *file = (struct log_file *)transport;
    const struct setting *node = options->node;
    return transport_name_path(transport, options, error) &&
           setting_read_bool(node, &rows[APPEND], &file->append, error) &&
           transport_read_mode(node, &file->mode, error) &&
           setting_read_number(node, &other_names[LIMIT], &file->rotate_size, error) &&
           setting_read_number(node, &rows[ROTATE_SIZE], &file->rotate_size, error) &&
           read_interval(setting_at(node, &rows[ROTATE_INTERVAL]), &file->rotate_seconds, error) &&
           setting_read_number(node, &other_names[MAX_FILES], &file->kept_files, error) &&
           ((file->kept_files && !setting_is_given(node, &rows[ROTATE_KEEP])) ||
            setting_read_number(node, &rows[ROTATE_KEEP], &file->kept_files, error));
}

/* The last part of the name may hold strftime's fields. */
static void path_now(const struct log_file *file, char path[PATH_MAX])
{
    const char *name = file->transport.name, *slash = strrchr(name, '/');
    size_t folder_length = slash ? (size_t)(slash - name) : 0;
    time_t now = time(NULL);
    struct tm date;
    (void)snprintf(path, PATH_MAX, "%s", name);
    if (!localtime_r(&now, &date) ||
        !strftime(path + folder_length, PATH_MAX - folder_length, name + folder_length, &date))
        (void)snprintf(path, PATH_MAX, "%s", name);
}

/* Cuts off the half record that a killed run may have left. */
static bool mend(struct log_file *file, off_t size, struct error *error)
{
    int reader = size ? open(file->path, O_RDONLY | O_CLOEXEC) : -1;
    off_t whole = reader < 0 ? size : file->transport.framing->whole_length(reader, size);
    if (reader >= 0)
        close(reader);
    if (whole < 0)
        return error_set(error, "cannot append to %s: it is unreadable or in another format",
                         file->path);
    file->size = (uint64_t)whole;
    file->has_records = whole > 0;
    if (whole == size)
        return true;
    log_notice("%s ended in half an event, which was removed", file->path);
    return ftruncate(file->transport.descriptor, whole) == 0 ||
           error_set(error, "cannot mend %s: %s", file->path, strerror(errno));
}

static bool write_header(struct log_file *file, struct error *error)
{
    if (!file->transport.framing->add_header)
        return true;
    struct text header = {0};
    file->transport.framing->add_header(&header);
    errno = ENOSPC; /* which a short write does not set */
    bool written =
        write(file->transport.descriptor, header.data, header.length) == (ssize_t)header.length ||
        error_set(error, "cannot write to %s: %s", file->path, strerror(errno));
    file->size += header.length;
    text_free(&header);
    return written;
}

static bool connect_file(struct transport *transport, struct error *error)
{
    struct log_file *file = (struct log_file *)transport;
    path_now(file, file->path);
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    transport->descriptor = open(file->path, flags | (file->append ? 0 : O_TRUNC), file->mode);
    struct stat status;
    if (transport->descriptor < 0 || fstat(transport->descriptor, &status) != 0) {
        error_set(error, "cannot write to %s: %s", file->path, strerror(errno));
    } else {
        file->append = true;
        file->regular = S_ISREG(status.st_mode);
        file->last_write = status.st_mtime;
        if (mend(file, file->regular ? status.st_size : 0, error) && write_header(file, error))
            return true;
    }
    transport_close(transport);
    return false;
}

static void disconnect_file(struct transport *transport)
{
    const struct log_file *file = (struct log_file *)transport;
    off_t end = file->regular ? lseek(transport->descriptor, 0, SEEK_END) : 0;
    off_t half = (off_t)transport->partly_sent;
    if (half && end >= half && ftruncate(transport->descriptor, end - half) != 0)
        log_warning("cannot remove half an event from %s: %s", file->path, strerror(errno));
    transport_close(transport);
}

static bool shift_old_files(const struct log_file *file, struct error *error)
{
    char from[PATH_MAX + 24], to[PATH_MAX + 24];
    (void)snprintf(to, sizeof to, "%s.%u", file->path, (unsigned)file->kept_files);
    for (unsigned number = (unsigned)file->kept_files; number--;) {
        if (number)
            (void)snprintf(from, sizeof from, "%s.%u", file->path, number);
        else
            (void)snprintf(from, sizeof from, "%s", file->path);
        if (rename(from, to) != 0 && errno != ENOENT)
            return error_set(error, "cannot rotate %s: %s", from, strerror(errno));
        memcpy(to, from, sizeof to);
    }
    return true;
}

static bool rotate(struct log_file *file, struct error *error)
{
    char path[PATH_MAX];
    path_now(file, path);
    if (strcmp(path, file->path) == 0 && !shift_old_files(file, error))
        return false;
    transport_close(&file->transport);
    return connect_file(&file->transport, error);
}

/* Periods follow the local clock, so that a day's file starts at midnight. */
static uint64_t period_of(const struct log_file *file, time_t moment)
{
    struct tm date = {0};
    localtime_r(&moment, &date);
    return (uint64_t)(moment + date.tm_gmtoff) / file->rotate_seconds;
}

static bool is_due(const struct log_file *file, struct slice records)
{
    if (!file->regular || !file->has_records || file->transport.partly_sent)
        return false;
    size_t first = file->transport.framing->first_length(records);
    return (file->rotate_size && file->size + first > file->rotate_size) ||
           (file->rotate_seconds &&
            period_of(file, time(NULL)) != period_of(file, file->last_write));
}

/* As many records as the file has room for, and at least one. */
static struct slice fitting(const struct log_file *file, struct slice records)
{
    if (!file->rotate_size || !file->regular)
        return records;
    size_t length = 0;
    while (length < records.length) {
        size_t next = file->transport.framing->first_length(slice_from(records, length));
        if (length && file->size + length + next > file->rotate_size)
            break;
        length += next;
    }
    return slice_head(records, length);
}

static enum send_result send_to_file(struct transport *transport, struct slice *records,
                                     struct error *error)
{
    struct log_file *file = (struct log_file *)transport;
    if (is_due(file, *records) && !rotate(file, error))
        return SEND_FAILED;
    struct slice part = fitting(file, *records);
    size_t offered = part.length;
    enum send_result result = transport_write(transport, &part, error);
    *records = slice_from(*records, offered - part.length);
    file->size += offered - part.length;
    file->has_records |= offered > part.length;
    file->last_write = time(NULL);
    return result;
}

const struct transport_type transport_file = {
    .name = "regular",
    .size = sizeof(struct log_file),
    .configure = configure_file,
    .connect = connect_file,
    .send = send_to_file,
    .disconnect = disconnect_file,
};
