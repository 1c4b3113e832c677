/* The other end of the control socket. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "sounder/daemon_control.h"

enum { READ_STEP = 64 << 10, REPLY_MAX_BYTES = 16 << 20 };

static bool read_line(struct control_link *link, struct error *error)
{
    struct text *reply = &link->reply;
    reply->length = 0;
    while (!reply->length || reply->data[reply->length - 1] != '\n') {
        ssize_t count = recv(link->descriptor, text_reserve(reply, READ_STEP), READ_STEP, 0);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0 && errno == EAGAIN)
            return error_set(error, "the sensor did not answer in time");
        if (count <= 0)
            return error_set(error, "the sensor closed the connection");
        reply->length += (size_t)count;
        if (reply->length > REPLY_MAX_BYTES)
            return error_set(error, "the answer is too long");
    }
    return true;
}

static bool exchange(struct control_link *link, struct slice request, json_t **message,
                     struct error *error)
{
    if (send(link->descriptor, request.data, request.length, MSG_NOSIGNAL) < 0)
        return error_set(error, "the sensor closed the connection");
    if (!read_line(link, error))
        return false;
    struct slice rest = text_slice(&link->reply);
    json_decref(link->answer);
    if (document_take(&rest, &link->answer) != READING_WHOLE)
        return error_set(error, "the answer is not JSON; is that a sensor's control socket?");
    *message = json_object_get(link->answer, "message");
    if (document_is(json_object_get(link->answer, "return"), "OK"))
        return true;
    struct text why = {0};
    document_add_text(&why, *message ? *message : link->answer);
    error_set(error, "%.*s", SLICE_FORMAT(text_slice(&why)));
    text_free(&why);
    return false;
}

static bool reach(struct control_link *link, const char *path, unsigned timeout_seconds)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct timeval timeout = {.tv_sec = timeout_seconds};
    if (strlen(path) >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(address.sun_path, path, strlen(path));
    link->descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return link->descriptor >= 0 &&
           setsockopt(link->descriptor, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
           setsockopt(link->descriptor, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
           connect(link->descriptor, (struct sockaddr *)&address, sizeof address) == 0;
}

bool control_connect(struct control_link *link, const char *path, unsigned timeout_seconds,
                     struct error *error)
{
    *link = (struct control_link){.descriptor = -1};
    if (!reach(link, path, timeout_seconds))
        return error_set(error, "cannot reach a sensor at %s: %s; %s", path, strerror(errno),
                         errno == EACCES ? "run as root, or join the socket's group"
                                         : "start one with --unix-socket, or name its --socket");
    json_t *message = NULL;
    return exchange(link, SLICE("{\"version\":\"0.2\"}\n"), &message, error);
}

bool control_ask(struct control_link *link, const char *command, const struct text *arguments,
                 json_t **message, struct error *error)
{
    struct text request = {0};
    json_open_object(&request, NULL);
    json_string(&request, "command", command);
    if (arguments)
        json_raw(&request, "arguments", text_slice(arguments));
    json_close_object(&request);
    text_add_char(&request, '\n');
    bool answered = exchange(link, text_slice(&request), message, error);
    text_free(&request);
    return answered;
}

void control_close(struct control_link *link)
{
    if (link->descriptor >= 0)
        close(link->descriptor);
    text_free(&link->reply);
    json_decref(link->answer);
}
