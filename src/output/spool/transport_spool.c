/*
 * A spool between a sink and its transport. The sink's thread adds events to the spool, and a
 * second thread sends them on, so that no wait for the receiver holds up the first.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../sink.h"
#include "sounder/clock.h"
#include "spool.h"

struct spooled {
    struct transport transport;
    struct transport *receiver; /* the sender's own */
    char folder[4096];
    uint64_t size;
    bool has_sender;
    pthread_t sender;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct spool *spool;
    bool reopening, closing, receiver_fails;
    uint64_t closing_since;
    struct error receiver_error;
};

enum { ENABLED, FOLDER, SIZE };

static const struct setting_row rows[] = {
    [ENABLED] = {"spool.enabled", SETTING_BOOL, NULL,
                 .help =
                     "Let records for a socket or server wait in a [spool](kafka.md#the-spool) "
                     "on disk. It is on if another of its keys is set, and for Kafka when live"},
    [FOLDER] = {"spool.dir", SETTING_TEXT, NULL,
                .help = "Its folder, relative to the log folder: `spool/FILETYPE`, or "
                        "`spool/kafka-TOPIC`"},
    [SIZE] = {"spool.size", SETTING_SIZE, "1gb", "The most that it holds", .least = 64 << 10,
              .most = UINT64_C(1) << 40},
    {0},
};

const struct setting_table spool_settings = {LINE_OUTPUTS, rows};

static void wait_a_while(struct spooled *self)
{
    struct timespec limit = time_from_now(CLOCK_MONOTONIC, SEND_WAIT_MILLISECONDS);
    (void)pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &limit);
}

/* The functions of the sender are called with the lock. */

static void note_failure(struct spooled *self, const struct error *error)
{
    sink_count(self->transport.sink, COUNTER_OUTPUT_FAILURES, !self->receiver_fails);
    self->receiver_fails = true;
    self->receiver_error = *error;
    pthread_cond_broadcast(&self->changed);
}

static bool read_batch(struct spooled *self, struct spool_batch *batch)
{
    struct error error;
    bool read = spool_read(self->spool, batch, &error);
    if (batch->damaged)
        log_warning("the spool %s is damaged, which cost %" PRIu64 " events", self->folder,
                    batch->damaged);
    sink_count(self->transport.sink, COUNTER_SPOOL_DAMAGED, batch->damaged);
    sink_lose(self->transport.sink, batch->damaged);
    if (!read && !self->receiver_fails)
        log_warning("%s", error.text);
    if (!read)
        note_failure(self, &error);
    return read;
}

/* Releases the lock while it sends. */
static enum send_result send_batch(struct spooled *self, struct spool_batch *batch,
                                   struct slice *unsent)
{
    struct transport *receiver = self->receiver;
    bool reopen = self->reopening && !receiver->partly_sent;
    self->reopening &= !reopen;
    pthread_mutex_unlock(&self->lock);
    struct slice before = *unsent;
    receiver->run = batch->run;
    receiver->sequence = batch->sequence;
    enum send_result result = transport_send(receiver, unsent, reopen);
    uint64_t sent = transport_count(receiver, slice_head(before, before.length - unsent->length));
    batch->sequence += sent;
    sink_count(self->transport.sink, COUNTER_SPOOL_SENT, sent);
    sink_lose(self->transport.sink, receiver->refused);
    receiver->refused = 0;
    pthread_mutex_lock(&self->lock);

    if (sent)
        spool_delivered(self->spool, sent);
    if (result == SEND_FAILED)
        note_failure(self, &receiver->error);
    self->receiver_fails = receiver->failing;
    pthread_cond_broadcast(&self->changed);
    return result;
}

static bool is_out_of_time(const struct spooled *self)
{
    return self->closing && self->transport.live &&
           clock_steady() - self->closing_since > CLOSE_GRACE_NANOSECONDS;
}

static void *run_sender(void *argument)
{
    struct spooled *self = argument;
    struct spool_batch batch = {0};
    struct slice unsent = SLICE("");
    pthread_mutex_lock(&self->lock);
    (void)send_batch(self, &batch, &unsent); /* connects, or warns at once */
    while (!is_out_of_time(self) && (spool_waiting(self->spool) || !self->closing)) {
        bool last_try = self->closing, failed = false;
        if (unsent.length) {
            failed = send_batch(self, &batch, &unsent) == SEND_FAILED;
        } else if (spool_waiting(self->spool)) {
            failed = !read_batch(self, &batch);
            unsent = text_slice(&batch.lines);
        } else {
            pthread_cond_wait(&self->changed, &self->lock);
        }
        if (failed && last_try)
            break;
        struct timespec retry = time_from_now(CLOCK_MONOTONIC, RETRY_MILLISECONDS);
        while (failed && !self->closing &&
               pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &retry) == 0)
            continue;
    }
    pthread_mutex_unlock(&self->lock);
    text_free(&batch.lines);
    return NULL;
}

static void lose_first(struct spooled *self, struct slice *records, size_t length)
{
    uint64_t lost = transport_count(&self->transport, slice_head(*records, length));
    sink_count(self->transport.sink, COUNTER_SPOOL_FULL, lost);
    self->transport.refused += lost;
    *records = slice_from(*records, length);
}

/* A replay waits for room as long as the receiver works. */
static enum send_result wait_for_room(struct spooled *self, struct error *error)
{
    if (self->receiver_fails) {
        *error = self->receiver_error;
        error_prefix(error, "the spool %s is full, and ", self->folder);
        return SEND_FAILED;
    }
    wait_a_while(self);
    return SEND_SLOW;
}

static enum send_result add_to_spool(struct transport *transport, struct slice *records,
                                     struct error *error)
{
    struct spooled *self = (struct spooled *)transport;
    enum send_result result = SEND_DONE;
    pthread_mutex_lock(&self->lock);
    uint64_t before = spool_waiting(self->spool);
    enum spool_answer answer = spool_add(self->spool, records, error);
    sink_count(transport->sink, COUNTER_SPOOL_WRITTEN, spool_waiting(self->spool) - before);
    if (answer == SPOOL_ADDED)
        pthread_cond_broadcast(&self->changed);
    else if (answer == SPOOL_FAILED)
        result = SEND_FAILED;
    else if (answer == SPOOL_NEVER)
        lose_first(self, records, framing_lines.first_length(*records));
    else if (transport->live)
        lose_first(self, records, records->length);
    else
        result = wait_for_room(self, error);
    pthread_mutex_unlock(&self->lock);
    return result;
}

static bool start_sender(struct transport *transport, struct error *error)
{
    struct spooled *self = (struct spooled *)transport;
    if (self->has_sender)
        return true;
    self->spool = spool_open(self->folder, self->size, transport->run, error);
    if (!self->spool)
        return false;
    uint64_t found = spool_waiting(self->spool);
    sink_count(transport->sink, COUNTER_SPOOL_FOUND, found);
    if (found)
        log_notice("%" PRIu64 " events wait in the spool %s", found, self->folder);
    self->has_sender = transport_start_thread(transport, &self->sender, run_sender, self, error);
    return self->has_sender;
}

static void reopen_receiver(struct transport *transport)
{
    struct spooled *self = (struct spooled *)transport;
    pthread_mutex_lock(&self->lock);
    self->reopening = !transport->ended;
    pthread_mutex_unlock(&self->lock);
}

static void stop_sender(struct spooled *self)
{
    pthread_mutex_lock(&self->lock);
    self->closing = true;
    self->closing_since = clock_steady();
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->sender, NULL);
    uint64_t left = spool_waiting(self->spool);
    if (left)
        log_warning("%" PRIu64 " events for %s wait in the spool %s until the next start", left,
                    self->receiver->name, self->folder);
}

static void release_spool(struct transport *transport)
{
    struct spooled *self = (struct spooled *)transport;
    if (self->has_sender)
        stop_sender(self);
    spool_close(self->spool);
    transport_end(self->receiver);
    free(self->receiver);
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->changed);
}

static bool configure_spool(struct transport *transport, const struct sink_options *options,
                            struct error *error)
{
    struct spooled *self = (struct spooled *)transport;
    const char *given = setting_read_text(options->node, &rows[FOLDER]);
    const char *topic = self->receiver->topic;
    char *folder = self->folder;
    int length = 0;
    if (!given)
        length = snprintf(folder, sizeof self->folder, "%s/spool/%s%s%s", options->folder,
                          self->receiver->type->name, topic ? "-" : "", topic ? topic : "");
    else if (given[0] == '/')
        length = snprintf(folder, sizeof self->folder, "%s", given);
    else
        length = snprintf(folder, sizeof self->folder, "%s/%s", options->folder, given);
    if ((size_t)length >= sizeof self->folder)
        return setting_refuse(setting_at(options->node, &rows[FOLDER]), "it is too long", error);
    return setting_read_number(options->node, &rows[SIZE], &self->size, error);
}

static const struct transport_type transport_spool = {
    .name = "spool",
    .size = sizeof(struct spooled),
    .connect = start_sender,
    .send = add_to_spool,
    .disconnect = reopen_receiver,
    .release = release_spool,
};

bool transport_add_spool(struct transport **transport, const struct sink_options *options,
                         struct error *error)
{
    struct transport *receiver = *transport;
    const struct setting *node = options->node;
    if (options->framing != &framing_lines)
        return true;
    bool wanted = (receiver->type->spools_when_live && options->live) ||
                  setting_is_given(node, &rows[FOLDER]) || setting_is_given(node, &rows[SIZE]);
    if (!setting_read_bool(node, &rows[ENABLED], &wanted, error))
        return false;
    if (wanted && !receiver->type->may_be_down)
        log_warning("ignoring the spool of %s: only a socket or a server has one", receiver->name);
    if (!wanted || !receiver->type->may_be_down)
        return true;
    *transport = transport_new(&transport_spool, options, receiver->sink);
    struct spooled *self = (struct spooled *)*transport;
    self->receiver = receiver;
    receiver->is_patient = true;
    memcpy(self->transport.name, receiver->name, sizeof receiver->name);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    return configure_spool(*transport, options, error);
}
