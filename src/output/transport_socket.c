/* Unix sockets, and syslog, which is datagrams with a prefix. */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "sink.h"

struct unix_socket {
    struct transport transport;
    char prefix[96]; /* syslog's; empty for others */
};

static bool check_length(const struct transport *transport, struct error *error)
{
    return strlen(transport->name) < sizeof((struct sockaddr_un){0}.sun_path) ||
           error_set(error, "the path of the socket %s is too long", transport->name);
}

static bool configure_socket(struct transport *transport, const struct sink_options *options,
                             struct error *error)
{
    return transport_name_path(transport, options, error) && check_length(transport, error);
}

/* Both in the order of their numbers in RFC 5424. */
const char *const syslog_facilities[] = {
    "kern",   "user",     "mail",   "daemon", "auth",   "syslog", "lpr",   "news",   "uucp",
    "cron",   "authpriv", "ftp",    "ntp",    "audit",  "alert",  "clock", "local0", "local1",
    "local2", "local3",   "local4", "local5", "local6", "local7", NULL};
static const char *const levels[] = {"emergency", "alert", "critical", "error", "warning",
                                     "notice",    "info",  "debug",    NULL};

enum { FACILITY, LEVEL, IDENTITY, SOCKET };

static const struct setting_row rows[] = {
    [FACILITY] = {"facility", SETTING_CHOICE, "local0", "The syslog facility",
                  .choices = syslog_facilities},
    [LEVEL] = {"level", SETTING_CHOICE, "info", "The syslog level", .choices = levels},
    [IDENTITY] = {"identity", SETTING_TEXT, "sounder", .help = "The name in syslog messages"},
    [SOCKET] = {"socket", SETTING_TEXT, "/dev/log", .help = "The syslog daemon's socket"},
    {0},
};

const struct setting_table syslog_settings = {LINE_OUTPUTS, rows};

static bool configure_syslog(struct transport *transport, const struct sink_options *options,
                             struct error *error)
{
    struct unix_socket *self = (struct unix_socket *)transport;
    const struct setting *node = options->node;
    unsigned facility = 0, level = 0;
    char identity[64];
    if (!setting_read_choice(node, &rows[FACILITY], &facility, error) ||
        !setting_read_choice(node, &rows[LEVEL], &level, error) ||
        !transport_setting(node, &rows[IDENTITY], identity, sizeof identity, error) ||
        !transport_setting(node, &rows[SOCKET], transport->name, sizeof transport->name, error))
        return false;
    (void)snprintf(self->prefix, sizeof self->prefix, "<%u>%s: ", facility * 8 + level, identity);
    return check_length(transport, error);
}

static bool connect_socket(struct transport *transport, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, transport->name, strlen(transport->name) + 1);
    int type = transport->type == &transport_unix_stream ? SOCK_STREAM : SOCK_DGRAM;
    transport->descriptor = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (transport->descriptor >= 0 &&
        connect(transport->descriptor, (struct sockaddr *)&address, sizeof address) == 0)
        return true;
    error_set(error, "cannot connect to %s: %s", transport->name, strerror(errno));
    transport_close(transport);
    return false;
}

static enum send_result send_datagram(struct transport *transport, struct slice *records,
                                      struct error *error)
{
    char *prefix = ((struct unix_socket *)transport)->prefix;
    size_t length = transport->framing->first_length(*records);
    bool keeps_newline = !prefix[0];
    struct iovec parts[] = {{prefix, strlen(prefix)},
                            {(void *)records->data, keeps_newline ? length : length - 1}};
    struct msghdr datagram = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    if (sendmsg(transport->descriptor, &datagram, MSG_NOSIGNAL) < 0) {
        if (errno != EMSGSIZE)
            return transport_wait(transport, error);
        transport->refused++;
    }
    *records = slice_from(*records, length);
    return SEND_DONE;
}

const struct transport_type transport_unix_stream = {
    .name = "unix_stream",
    .size = sizeof(struct unix_socket),
    .may_be_down = true,
    .configure = configure_socket,
    .connect = connect_socket,
    .send = transport_write,
    .disconnect = transport_close,
};

const struct transport_type transport_unix_datagram = {
    .name = "unix_dgram",
    .size = sizeof(struct unix_socket),
    .may_be_down = true,
    .configure = configure_socket,
    .connect = connect_socket,
    .send = send_datagram,
    .disconnect = transport_close,
};

const struct transport_type transport_syslog = {
    .name = "syslog",
    .size = sizeof(struct unix_socket),
    .may_be_down = true,
    .configure = configure_syslog,
    .connect = connect_socket,
    .send = send_datagram,
    .disconnect = transport_close,
};
