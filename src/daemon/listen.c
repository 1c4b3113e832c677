/* Opening the control and metrics sockets. */
#include <errno.h>
#include <libgen.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "parts.h"

enum { BACKLOG = 64, SOCKET_FLAGS = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC };

/* Only a socket that nobody listens on, as a killed sensor leaves it. */
static void remove_if_stale(const struct sockaddr_un *address)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    int probe = socket(AF_UNIX, SOCKET_FLAGS, 0);
    if (probe < 0)
        return;
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) && errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(probe);
}

/* The unit forbids the call, even one that would change nothing. */
static bool give_away(const char *path, uid_t user, gid_t group)
{
    return (user == (uid_t)-1 && group == (gid_t)-1) || lchown(path, user, group) == 0;
}

void make_folder_for(const char *folder, uid_t user, gid_t group)
{
    if (mkdir(folder, 0750) == 0 && !give_away(folder, user, group))
        log_warning("cannot give %s to its user: %s", folder, strerror(errno));
}

static bool bind_privately(int listener, const struct sockaddr_un *address)
{
    mode_t before = umask(0117);
    bool bound = bind(listener, (const struct sockaddr *)address, sizeof *address) == 0;
    umask(before);
    return bound;
}

int listen_unix(const char *path, uid_t user, gid_t group, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int listener = -1;
    errno = ENAMETOOLONG;
    if (strlen(path) < sizeof address.sun_path) {
        memcpy(address.sun_path, path, strlen(path));
        struct sockaddr_un copy = address;
        make_folder_for(dirname(copy.sun_path), user, group);
        remove_if_stale(&address);
        listener = socket(AF_UNIX, SOCKET_FLAGS, 0);
    }
    if (listener >= 0 && bind_privately(listener, &address) && give_away(path, user, group) &&
        listen(listener, BACKLOG) == 0)
        return listener;
    error_set(error, "cannot open the control socket %s: %s; name another with --unix-socket=FILE",
              path, errno == EADDRINUSE ? "another program uses that name" : strerror(errno));
    if (listener >= 0)
        close(listener);
    return -1;
}

static struct addrinfo *resolve(const char *place)
{
    const char *colon = strrchr(place, ':'), *port = colon ? colon + 1 : place;
    struct slice host = colon ? slice_of(place, (size_t)(colon - place)) : SLICE("127.0.0.1");
    if (host.length > 2 && host.data[0] == '[' && host.data[host.length - 1] == ']')
        host = slice_of(host.data + 1, host.length - 2);
    char name[NI_MAXHOST];
    (void)snprintf(name, sizeof name, "%.*s", SLICE_FORMAT(host));
    const struct addrinfo wishes = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                    .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    uint64_t number = 0;
    bool usable = slice_to_number(slice_of_string(port), 10, &number) && number &&
                  number <= UINT16_MAX && getaddrinfo(name, port, &wishes, &found) == 0;
    return usable ? found : NULL;
}

bool listen_place_is_valid(const char *place)
{
    struct addrinfo *address = resolve(place);
    if (!address)
        return false;
    freeaddrinfo(address);
    return true;
}

int listen_tcp(const char *place, struct error *error)
{
    struct addrinfo *address = resolve(place);
    INVARIANT(address);
    int listener = socket(address->ai_family, SOCKET_FLAGS, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, address->ai_addr, address->ai_addrlen) || listen(listener, BACKLOG)) {
        error_set(error, "cannot serve metrics on %s: %s; name another place with --metrics", place,
                  strerror(errno));
        if (listener >= 0)
            close(listener);
        listener = -1;
    }
    freeaddrinfo(address);
    return listener;
}
