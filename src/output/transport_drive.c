/* The life of a transport, which is the same behind a sink and behind a spool. */
#include <signal.h>

#include "sink.h"
#include "sounder/clock.h"
#include "sounder/hash.h"

/* Microseconds, so that a sensor's runs sort by their start, and chance to tell sensors apart. */
static uint64_t new_run(void)
{
    enum { RANDOM_BITS = 12 };
    return clock_wall() / 1000 << RANDOM_BITS | hash_random_seed() >> (64 - RANDOM_BITS);
}

struct transport *transport_new(const struct transport_type *type,
                                const struct sink_options *options, struct sink *sink)
{
    struct transport *transport = must_allocate(1, type->size);
    transport->type = type;
    transport->framing = options->framing;
    transport->descriptor = -1;
    transport->run = new_run();
    transport->sink = sink;
    transport->live = transport->is_patient = options->live;
    return transport;
}

static void disconnect(struct transport *transport)
{
    if (transport->connected && transport->type->disconnect)
        transport->type->disconnect(transport);
    transport->connected = false;
    transport->partly_sent = 0;
}

enum send_result transport_send(struct transport *transport, struct slice *records, bool reopen)
{
    if (reopen)
        disconnect(transport);
    if (!transport->connected)
        transport->connected = transport->type->connect(transport, &transport->error);
    enum send_result result = transport->connected ? SEND_DONE : SEND_FAILED;
    if (transport->connected && records->length)
        result = transport->type->send(transport, records, &transport->error);
    if (result == SEND_FAILED)
        disconnect(transport);
    if (transport->is_patient && result == SEND_FAILED && !transport->failing)
        log_warning("%s; %s will wait while there is room", transport->error.text,
                    transport_cargo(transport));
    if (transport->is_patient && result == SEND_DONE && transport->failing)
        log_notice("%s: writing again", transport->name);
    if (result != SEND_SLOW)
        transport->failing = result == SEND_FAILED;
    return result;
}

void transport_end(struct transport *transport)
{
    if (transport->ended)
        return;
    transport->ended = true;
    disconnect(transport);
    if (transport->type->release)
        transport->type->release(transport);
}

uint64_t transport_count(const struct transport *transport, struct slice records)
{
    const struct framing *framing = transport->framing;
    uint64_t count = 0;
    for (; records.length; records = slice_from(records, framing->first_length(records)))
        count += framing->packets_in_first ? framing->packets_in_first(records) : 1;
    return count;
}

const char *transport_cargo(const struct transport *transport)
{
    return transport->framing->packets_in_first ? "packets" : "events";
}

/* The thread takes no signal, so a closed pipe or a file size limit is only an error. */
bool transport_start_thread(const struct transport *transport, pthread_t *thread,
                            void *(*run)(void *), void *argument, struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return error_set(error, "cannot start a thread for %s: %s", transport->name,
                         strerror(failure));
    pthread_setname_np(*thread, "output");
    return true;
}

struct timespec time_from_now(clockid_t clock, long milliseconds)
{
    struct timespec now;
    clock_gettime(clock, &now);
    long nanoseconds = now.tv_nsec + milliseconds % 1000 * 1000000;
    return (struct timespec){now.tv_sec + milliseconds / 1000 + nanoseconds / 1000000000,
                             nanoseconds % 1000000000};
}
