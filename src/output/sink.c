#include "sink.h"

#include <inttypes.h>
#include <stdlib.h>

#include "sounder/clock.h"

enum {
    WORTH_SWAPPING = 64 << 10, /* buffers, and not copying */
    WARNING_SECONDS = 60,      /* between two warnings of lost events */
    CLOSE_SECONDS = 3,         /* that a live run waits for a stalled output at its end */
};

static const struct transport_type *const transports[] = {
    &transport_file,   &transport_stdout, &transport_unix_stream, &transport_unix_datagram,
    &transport_syslog, &transport_redis,  &transport_kafka,
};

struct sink {
    bool live;
    uint64_t queue_size;
    pthread_t thread;

    /* The thread's own. */
    struct transport *transport;
    struct text batch;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct text queue;
    struct slice unsent;       /* the end of `batch` */
    struct counters *counters; /* NULL once the sink is given up */
    uint64_t lost, lost_at_warning;
    time_t next_warning;
    uint64_t closing_since;
    bool reopening, closing, broken;
};

/* Several sinks share the counters. */
static void count(struct sink *sink, enum counter counter, uint64_t amount)
{
    if (sink->counters)
        atomic_fetch_add_explicit(&sink->counters->values[counter], amount, memory_order_relaxed);
}

static void lose(struct sink *sink, uint64_t records)
{
    sink->lost += records;
    bool packets = sink->transport->framing->packets_in_first;
    count(sink, packets ? COUNTER_PCAP_LOG_LOST : COUNTER_OUTPUT_LOST, records);
}

void sink_count(struct sink *sink, enum counter counter, uint64_t amount)
{
    pthread_mutex_lock(&sink->lock);
    count(sink, counter, amount);
    pthread_mutex_unlock(&sink->lock);
}

void sink_lose(struct sink *sink, uint64_t records)
{
    pthread_mutex_lock(&sink->lock);
    lose(sink, records);
    pthread_mutex_unlock(&sink->lock);
}

static void warn_of_losses(const struct sink *sink, uint64_t records)
{
    if (records)
        log_warning("%s: %" PRIu64 " %s were lost", sink->transport->name, records,
                    transport_cargo(sink->transport));
}

static uint64_t take_losses(struct sink *sink)
{
    uint64_t records = sink->lost - sink->lost_at_warning;
    sink->lost_at_warning = sink->lost;
    return records;
}

static uint64_t take_losses_if_due(struct sink *sink)
{
    if (sink->lost == sink->lost_at_warning || time(NULL) < sink->next_warning)
        return 0;
    sink->next_warning = time(NULL) + WARNING_SECONDS;
    return take_losses(sink);
}

/* Called with the lock, which it releases while it writes or waits. */
static void work(struct sink *sink)
{
    struct slice records = sink->unsent;
    bool reopen = sink->reopening && !sink->transport->partly_sent;
    bool last_try = sink->closing, was_failing = sink->transport->failing;
    sink->reopening &= !reopen;
    uint64_t losses = take_losses_if_due(sink);
    pthread_mutex_unlock(&sink->lock);
    warn_of_losses(sink, losses);
    enum send_result result = transport_send(sink->transport, &records, reopen);
    pthread_mutex_lock(&sink->lock);

    sink->unsent = records;
    lose(sink, sink->transport->refused);
    sink->transport->refused = 0;
    count(sink, COUNTER_OUTPUT_FAILURES, result == SEND_FAILED && !was_failing);
    bool is_late = last_try && clock_steady() - sink->closing_since > CLOSE_GRACE_NANOSECONDS;
    if (result == SEND_FAILED ? last_try || !sink->live
                              : result == SEND_SLOW && sink->live && is_late)
        sink->broken = true;
    struct timespec retry = time_from_now(CLOCK_MONOTONIC, RETRY_MILLISECONDS);
    while (result == SEND_FAILED && !sink->broken && !sink->closing && !sink->reopening &&
           pthread_cond_clockwait(&sink->changed, &sink->lock, CLOCK_MONOTONIC, &retry) == 0)
        continue;
}

static void *run(void *argument)
{
    struct sink *sink = argument;
    pthread_mutex_lock(&sink->lock);
    while (!sink->broken) {
        if (!sink->unsent.length && sink->queue.length) {
            struct text emptied = {sink->batch.data, 0, sink->batch.capacity};
            sink->batch = sink->queue;
            sink->queue = emptied;
            sink->unsent = text_slice(&sink->batch);
            pthread_cond_broadcast(&sink->changed);
        }
        if (sink->unsent.length || sink->reopening)
            work(sink);
        else if (sink->closing)
            break;
        else
            pthread_cond_wait(&sink->changed, &sink->lock);
    }
    pthread_cond_broadcast(&sink->changed);
    pthread_mutex_unlock(&sink->lock);
    /* A receiver can hold this up, and a live run waits only so long for the thread. */
    if (sink->transport->type->release)
        transport_end(sink->transport);
    return NULL;
}

enum { QUEUE_SIZE };

static const struct setting_row rows[] = {
    [QUEUE_SIZE] = {"queue-size", SETTING_SIZE, "8mb",
                    .help = "Memory for records that wait to be written"},
    {0},
};

const struct setting_table sink_settings = {ALL_OUTPUTS, rows};

enum { FILETYPE };

static const struct setting_row line_rows[] = {
    [FILETYPE] = {"filetype", SETTING_TEXT, NULL,
                  .help = "The [destination](outputs.md): `regular`, `stdout`, `unix_stream`, "
                          "`unix_dgram`, `syslog`, `redis` or `kafka`"},
    {0},
};

const struct setting_table filetype_settings = {LINE_OUTPUTS, line_rows};

static bool choose_transport(const struct sink_options *options, const struct transport_type **type,
                             struct error *error)
{
    const char *names[COUNT_OF(transports) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(transports); i++)
        names[i] = transports[i]->name;
    struct setting_row row = line_rows[FILETYPE];
    row.choices = names;
    unsigned choice = COUNT_OF(transports);
    if (options->framing == &framing_lines &&
        !setting_read_choice(options->node, &row, &choice, error))
        return false;
    *type = choice < COUNT_OF(transports) ? transports[choice] : options->transport;
    return true;
}

static bool connect_first(struct transport *transport, struct error *error)
{
    transport->connected = transport->type->connect(transport, error);
    if (transport->connected || !transport->live || !transport->type->may_be_down)
        return transport->connected;
    log_warning("%s; events will wait while there is room", error->text);
    transport->failing = true;
    return true;
}

static void free_transport(struct transport *transport)
{
    if (transport)
        transport_end(transport);
    free(transport);
}

static void free_sink(struct sink *sink)
{
    free_transport(sink->transport);
    pthread_mutex_destroy(&sink->lock);
    pthread_cond_destroy(&sink->changed);
    text_free(&sink->batch);
    text_free(&sink->queue);
    free(sink);
}

/* Gives a transport also if it fails, unless the filetype is wrong. */
static bool configure(struct transport **transport, const struct sink_options *options,
                      struct sink *sink, struct error *error)
{
    const struct transport_type *type = NULL;
    if (!choose_transport(options, &type, error))
        return false;
    *transport = transport_new(type, options, sink);
    return type->configure(*transport, options, error) &&
           transport_add_spool(transport, options, error);
}

bool sink_check(const struct sink_options *options, struct error *error)
{
    struct transport *transport = NULL;
    bool accepted = setting_rows_check(options->node, rows, error) &&
                    configure(&transport, options, NULL, error);
    free_transport(transport);
    return accepted;
}

struct sink *sink_open(const struct sink_options *options, struct error *error)
{
    struct sink *sink = must_allocate(1, sizeof *sink);
    sink->live = options->live;
    sink->counters = options->counters;
    pthread_mutex_init(&sink->lock, NULL);
    pthread_cond_init(&sink->changed, NULL);
    if (setting_read_number(options->node, &rows[QUEUE_SIZE], &sink->queue_size, error) &&
        configure(&sink->transport, options, sink, error) &&
        connect_first(sink->transport, error) &&
        transport_start_thread(sink->transport, &sink->thread, run, sink, error))
        return sink;
    free_sink(sink);
    return NULL;
}

static bool join(struct sink *sink)
{
    if (!sink->live)
        return pthread_join(sink->thread, NULL) == 0;
    struct timespec limit = time_from_now(CLOCK_REALTIME, CLOSE_SECONDS * 1000L);
    return pthread_timedjoin_np(sink->thread, NULL, &limit) == 0;
}

bool sink_close(struct sink *sink, struct error *error)
{
    if (!sink)
        return true;
    pthread_mutex_lock(&sink->lock);
    sink->closing = true;
    sink->closing_since = clock_steady();
    pthread_cond_broadcast(&sink->changed);
    pthread_mutex_unlock(&sink->lock);
    bool ended = join(sink);

    pthread_mutex_lock(&sink->lock);
    lose(sink, transport_count(sink->transport, sink->unsent) +
                   transport_count(sink->transport, text_slice(&sink->queue)));
    uint64_t losses = take_losses(sink);
    bool failed = sink->broken && !sink->live;
    sink->broken = true;
    sink->counters = NULL;
    pthread_mutex_unlock(&sink->lock);
    warn_of_losses(sink, losses);
    if (failed)
        *error = sink->transport->error;
    /* A thread that is stuck in a write keeps its memory. */
    if (ended)
        free_sink(sink);
    else
        pthread_detach(sink->thread);
    return !failed;
}

/* The length of the records at the front that a live queue has room for. */
static size_t fitting_length(const struct sink *sink, struct slice records)
{
    uint64_t room = sink->queue_size - MIN_OF(sink->queue_size, sink->queue.length);
    if (records.length <= room)
        return records.length;
    size_t length = 0;
    while (length < room)
        length += sink->transport->framing->first_length(slice_from(records, length));
    return length;
}

void sink_submit(struct sink *sink, struct text *records)
{
    struct slice all = text_slice(records);
    records->length = 0;
    pthread_mutex_lock(&sink->lock);
    while (!sink->live && !sink->broken && sink->queue.length > sink->queue_size)
        pthread_cond_wait(&sink->changed, &sink->lock);
    size_t taken = sink->broken ? 0 : sink->live ? fitting_length(sink, all) : all.length;
    if (taken == all.length && taken >= WORTH_SWAPPING && !sink->queue.length) {
        struct text emptied = sink->queue;
        sink->queue = (struct text){records->data, taken, records->capacity};
        *records = emptied;
    } else {
        text_add(&sink->queue, slice_head(all, taken));
    }
    lose(sink, transport_count(sink->transport, slice_from(all, taken)));
    pthread_mutex_unlock(&sink->lock);
    if (taken)
        pthread_cond_broadcast(&sink->changed);
}

void sink_reopen(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    sink->reopening = true;
    pthread_cond_broadcast(&sink->changed);
    pthread_mutex_unlock(&sink->lock);
}

struct memory_use sink_queue(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    struct memory_use queue = {sink->queue.length, sink->queue_size};
    pthread_mutex_unlock(&sink->lock);
    return queue;
}

bool sink_is_stdout(const struct sink *sink)
{
    return sink && sink->transport->type == &transport_stdout;
}
