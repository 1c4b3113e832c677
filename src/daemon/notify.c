/* Readiness and the watchdog, as datagrams to the socket that systemd names. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "parts.h"

/* Several checks fit in one timeout, so that one late heartbeat does not end the sensor. */
enum { CHECKS_PER_TIMEOUT = 4 };

static uint64_t number_from_environment(const char *name)
{
    const char *text = secure_getenv(name);
    uint64_t number = 0;
    return text && slice_to_number(slice_of_string(text), 10, &number) ? number : 0;
}

void notifier_open(struct notifier *notifier)
{
    const char *name = secure_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name || !name[0] || strlen(name) >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, name, strlen(name));
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    socklen_t length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
    notifier->descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connect(notifier->descriptor, (struct sockaddr *)&address, length) != 0) {
        log_warning("cannot reach the service manager at %s: %s", name, strerror(errno));
        notifier_close(notifier);
        return;
    }
    uint64_t watched = number_from_environment("WATCHDOG_PID");
    if (!watched || watched == (uint64_t)getpid())
        notifier->period = number_from_environment("WATCHDOG_USEC") * 1000 / CHECKS_PER_TIMEOUT;
}

void notifier_send(const struct notifier *notifier, const char *format, ...)
{
    if (notifier->descriptor < 0)
        return;
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)send(notifier->descriptor, message, strlen(message), MSG_NOSIGNAL);
}

/* The watchdog hears from us only while a live engine moves, not merely this thread. */
void notifier_tend(struct notifier *notifier, const struct sensor *sensor, uint64_t now)
{
    if (!notifier->period || now < notifier->next_check)
        return;
    uint32_t heartbeat = engine_heartbeat(sensor->engine);
    if (heartbeat == notifier->heartbeat && sensor_is_live(sensor))
        return;
    notifier->heartbeat = heartbeat;
    notifier->next_check = now + notifier->period;
    notifier_send(notifier, "WATCHDOG=1");
}

void notifier_close(struct notifier *notifier)
{
    if (notifier->descriptor >= 0)
        close(notifier->descriptor);
    notifier->descriptor = -1;
}
