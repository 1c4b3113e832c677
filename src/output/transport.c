/* What transports share, and the simplest of them: standard output. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "sink.h"

static size_t first_line_length(struct slice records)
{
    size_t end = slice_find_byte(records, '\n');
    return end == SLICE_NOT_FOUND ? records.length : end + 1;
}

static off_t whole_lines_length(int file, off_t size)
{
    char block[4096];
    while (size > 0) {
        size_t length = (size_t)MIN_OF(size, (off_t)sizeof block);
        size -= (off_t)length;
        if (pread(file, block, length, size) != (ssize_t)length)
            return -1;
        const char *end = memrchr(block, '\n', length);
        if (end)
            return size + (end - block) + 1;
    }
    return 0;
}

const struct framing framing_lines = {first_line_length, .whole_length = whole_lines_length};

enum { FILENAME };

static const struct setting_row rows[] = {
    [FILENAME] =
        {"filename", SETTING_TEXT, NULL,
         .help = "The file or socket, relative to the log folder. Each output has a usual name"},
    {0},
};

const struct setting_table path_settings = {ALL_OUTPUTS, rows};

bool transport_setting(const struct setting *node, const struct setting_row *row, char *text,
                       size_t size, struct error *error)
{
    const char *value = setting_read_text(node, row);
    return (size_t)snprintf(text, size, "%s", value ? value : "") < size ||
           setting_refuse(setting_at(node, row), "it is too long", error);
}

bool transport_name_path(struct transport *transport, const struct sink_options *options,
                         struct error *error)
{
    const char *name = setting_read_text(options->node, &rows[FILENAME]);
    if (!name)
        name = options->filename;
    bool absolute = name[0] == '/';
    int length = snprintf(transport->name, sizeof transport->name, "%s%s%s",
                          absolute ? "" : options->folder, absolute ? "" : "/", name);
    return (size_t)length < sizeof transport->name ||
           error_set(error, "the path of an output is too long: %s", name);
}

enum send_result transport_wait(const struct transport *transport, struct error *error)
{
    if (errno != EAGAIN && errno != EINTR) {
        error_set(error, "cannot write to %s: %s", transport->name, strerror(errno));
        return SEND_FAILED;
    }
    struct pollfd room = {.fd = transport->descriptor, .events = POLLOUT};
    return poll(&room, 1, SEND_WAIT_MILLISECONDS) > 0 ? SEND_DONE : SEND_SLOW;
}

enum send_result transport_write(struct transport *transport, struct slice *records,
                                 struct error *error)
{
    struct slice rest = slice_from(*records, transport->partly_sent);
    ssize_t written = write(transport->descriptor, rest.data, rest.length);
    if (written < 0)
        return transport_wait(transport, error);
    size_t sent = transport->partly_sent + (size_t)written;
    while (sent) {
        size_t length = sent == records->length ? sent : transport->framing->first_length(*records);
        if (length > sent)
            break;
        *records = slice_from(*records, length);
        sent -= length;
    }
    transport->partly_sent = sent;
    return SEND_DONE;
}

void transport_close(struct transport *transport)
{
    if (transport->descriptor >= 0)
        close(transport->descriptor);
    transport->descriptor = -1;
}

static bool configure_stdout(struct transport *transport, const struct sink_options *options,
                             struct error *error)
{
    (void)options;
    (void)error;
    (void)snprintf(transport->name, sizeof transport->name, "standard output");
    return true;
}

static bool connect_stdout(struct transport *transport, struct error *error)
{
    transport->descriptor = dup(STDOUT_FILENO);
    return transport->descriptor >= 0 ||
           error_set(error, "cannot write to standard output: %s", strerror(errno));
}

const struct transport_type transport_stdout = {
    .name = "stdout",
    .size = sizeof(struct transport),
    .configure = configure_stdout,
    .connect = connect_stdout,
    .send = transport_write,
    .disconnect = transport_close,
};
