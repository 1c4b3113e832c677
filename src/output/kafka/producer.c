/*
 * Events as records of a Kafka topic. They go a window at a time, and count as sent when the
 * brokers have confirmed the whole window. The producer lives through failures, because it is the
 * producer's own numbering that lets a broker drop what is sent twice.
 */
#include "producer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "sounder/clock.h"
#include "sounder/kafka.h"

enum {
    WINDOW_EVENTS = 8192, /* which bounds the duplicates after a restart */
    WINDOW_BYTES = 8 << 20,
    LIVE_TIMEOUT_SECONDS = 3, /* until the warning; a live sensor never gives up */
};

enum fate { TO_SEND, IN_FLIGHT, SETTLED };

struct slot {
    struct producer *producer;
    enum fate fate;
};

struct producer {
    struct transport transport;
    struct kafka kafka;
    char topic[256], sensor[256];
    uint64_t patience; /* in nanoseconds */
    bool has_warned_of_refusal;

    /* The window is the front of the records that the sink offers until they are sent. */
    size_t events, bytes, in_flight, settled;
    uint64_t refused, last_progress;
    rd_kafka_resp_err_t failure; /* of an event that is to be sent again */
    struct slot slots[WINDOW_EVENTS];
};

static bool is_fault_of_event(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
           code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
           code == RD_KAFKA_RESP_ERR_INVALID_RECORD;
}

static void decide(struct slot *slot, rd_kafka_resp_err_t code)
{
    struct producer *self = slot->producer;
    if (code && !is_fault_of_event(code)) {
        slot->fate = TO_SEND;
        self->failure = code;
        return;
    }
    if (code && !self->has_warned_of_refusal)
        log_warning("%s refuses events: %s", self->transport.name, self->kafka.call.err2str(code));
    self->has_warned_of_refusal |= code != 0;
    self->refused += code != 0;
    slot->fate = SETTLED;
    self->settled++;
    self->last_progress = clock_steady();
}

static void take_report(rd_kafka_t *client, const rd_kafka_message_t *message, void *opaque)
{
    (void)client;
    (void)opaque;
    struct slot *slot = message->_private;
    slot->producer->in_flight--;
    decide(slot, message->err);
}

/* The flow's number. Events without a flow share the sensor's name, and so stay in order too. */
static struct slice key_of(const struct producer *self, struct slice event)
{
    const struct slice name = SLICE("\"flow_id\":");
    const uint8_t *found = memmem(event.data, event.length, name.data, name.length);
    struct slice rest = slice_from(event, found ? (size_t)(found - event.data) + name.length : 0);
    size_t digits = 0;
    while (found && digits < rest.length && ascii_is_digit(rest.data[digits]))
        digits++;
    return digits ? slice_head(rest, digits) : slice_of_string(self->sensor);
}

static rd_kafka_resp_err_t produce(struct producer *self, size_t index, struct slice event,
                                   const char *run)
{
    char sequence[24];
    (void)snprintf(sequence, sizeof sequence, "%" PRIu64, self->transport.sequence + index);
    struct slice key = key_of(self, event);
    return self->kafka.call.producev(
        self->kafka.client, RD_KAFKA_V_TOPIC(self->topic), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_KEY(key.data, key.length), RD_KAFKA_V_VALUE((void *)event.data, event.length),
        RD_KAFKA_V_HEADER(KAFKA_SENSOR_HEADER, self->sensor, -1),
        RD_KAFKA_V_HEADER(KAFKA_RUN_HEADER, run, -1),
        RD_KAFKA_V_HEADER(KAFKA_SEQUENCE_HEADER, sequence, -1),
        RD_KAFKA_V_OPAQUE(&self->slots[index]), RD_KAFKA_V_END);
}

/* Stops at the first that the library does not take, so that none overtakes it. */
static void produce_unsent(struct producer *self, struct slice records)
{
    char run[24];
    (void)snprintf(run, sizeof run, "%016" PRIx64, self->transport.run);
    self->failure = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (size_t i = 0; i < self->events && !self->failure; i++) {
        struct slice event = slice_split(&records, '\n');
        if (self->slots[i].fate != TO_SEND)
            continue;
        rd_kafka_resp_err_t code = produce(self, i, event, run);
        if (code) {
            decide(&self->slots[i], code);
        } else {
            self->slots[i].fate = IN_FLIGHT;
            self->in_flight++;
        }
    }
}

static void open_window(struct producer *self, struct slice records)
{
    while (self->bytes < MIN_OF(records.length, WINDOW_BYTES) && self->events < WINDOW_EVENTS) {
        self->bytes += framing_lines.first_length(slice_from(records, self->bytes));
        self->slots[self->events++] = (struct slot){self, TO_SEND};
    }
    self->last_progress = clock_steady();
}

static void close_window(struct producer *self, struct slice *records)
{
    *records = slice_from(*records, self->bytes);
    self->transport.sequence += self->events;
    self->transport.refused += self->refused;
    self->events = self->bytes = self->settled = self->refused = 0;
    self->kafka.complaint.text[0] = '\0';
}

static void stop_producer(struct producer *self)
{
    struct kafka *kafka = &self->kafka;
    if (!kafka->client)
        return;
    (void)kafka->call.purge(kafka->client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                               RD_KAFKA_PURGE_F_NON_BLOCKING);
    (void)kafka->call.flush(kafka->client, SEND_WAIT_MILLISECONDS);
    kafka_stop(kafka);
    for (size_t i = 0; i < self->events; i++)
        if (self->slots[i].fate == IN_FLIGHT)
            self->slots[i].fate = TO_SEND;
    self->in_flight = 0;
}

static enum send_result fail(const struct producer *self, const char *cause, struct error *error)
{
    error_set(error, "cannot write to %s: %s", self->transport.name, cause);
    return SEND_FAILED;
}

static enum send_result send_to_kafka(struct transport *transport, struct slice *records,
                                      struct error *error)
{
    struct producer *self = (struct producer *)transport;
    struct kafka *kafka = &self->kafka;
    if (!self->events)
        open_window(self, *records);
    size_t settled_before = self->settled;
    if (!self->in_flight)
        produce_unsent(self, *records);
    (void)kafka->call.flush(kafka->client, SEND_WAIT_MILLISECONDS);
    if (self->settled == self->events) {
        close_window(self, records);
        return SEND_DONE;
    }
    const char *complaint = kafka->complaint.text;
    rd_kafka_resp_err_t fatal = kafka->call.fatal_error(kafka->client, NULL, 0);
    if (fatal) /* the next try is a new producer's */
        stop_producer(self);
    if (clock_steady() - self->last_progress > self->patience)
        return fail(self,
                    fatal || self->failure ? kafka->call.err2str(fatal ? fatal : self->failure)
                    : complaint[0]         ? complaint
                                           : "no broker confirms events; does the topic exist?",
                    error);
    if (!self->in_flight && self->settled == settled_before)
        clock_sleep(RETRY_MILLISECONDS * UINT64_C(1000000));
    return SEND_SLOW;
}

static bool start_producer(struct transport *transport, struct error *error)
{
    struct kafka *kafka = &((struct producer *)transport)->kafka;
    return kafka->client || kafka_start(kafka, RD_KAFKA_PRODUCER, error) ||
           error_prefix(error, "cannot use %s: ", transport->name);
}

static enum send_result start_and_send(struct transport *transport, struct slice *records,
                                       struct error *error)
{
    return start_producer(transport, error) ? send_to_kafka(transport, records, error)
                                            : SEND_FAILED;
}

static void release_producer(struct transport *transport)
{
    struct producer *self = (struct producer *)transport;
    stop_producer(self);
    kafka_free(&self->kafka);
}

static bool read_names(struct producer *self, const struct sink_options *options,
                       struct error *error)
{
    const struct setting_row *row = &kafka_rows[KAFKA_TOPIC];
    const char *topic = setting_read_text(options->node, row);
    const char *why = kafka_check_topic(slice_of_string(topic));
    if (why)
        return setting_refuse(setting_at(options->node, row), why, error);
    (void)snprintf(self->topic, sizeof self->topic, "%s", topic);
    self->transport.topic = self->topic;
    if (options->sensor_name && options->sensor_name[0])
        (void)snprintf(self->sensor, sizeof self->sensor, "%s", options->sensor_name);
    else
        (void)gethostname(self->sensor, sizeof self->sensor - 1);
    return true;
}

/* Only a new producer tests the properties together, and reads the files that they name. */
static bool configure_producer(struct transport *transport, const struct sink_options *options,
                               struct error *error)
{
    static const char *const presets[] = {
        "enable.idempotence", "true", "message.timeout.ms", "0", "partitioner",
        "murmur2_random",     NULL};
    struct producer *self = (struct producer *)transport;
    struct kafka *kafka = &self->kafka;
    uint64_t timeout = 0;
    if (!read_names(self, options, error) ||
        !setting_read_number(options->node, &kafka_rows[KAFKA_TIMEOUT], &timeout, error) ||
        !kafka_prepare(kafka, error))
        return false;
    self->patience = (options->live ? LIVE_TIMEOUT_SECONDS : timeout) * 1000000000U;
    kafka->call.conf_set_dr_msg_cb(kafka->conf, take_report);
    struct text brokers = {0};
    bool only_checks = !transport->sink;
    bool accepted = kafka_set_all(kafka, presets, error) &&
                    kafka_read_properties(kafka, options->node, &brokers, error) &&
                    (only_checks || kafka_set(kafka, "bootstrap.servers", brokers.data, error));
    if (accepted)
        (void)snprintf(transport->name, sizeof transport->name, "kafka://%s/%s", brokers.data,
                       self->topic);
    text_free(&brokers);
    return accepted && start_producer(transport, error);
}

const struct transport_type transport_kafka = {
    .name = "kafka",
    .size = sizeof(struct producer),
    .may_be_down = true,
    .spools_when_live = true,
    .configure = configure_producer,
    .connect = start_producer,
    .send = start_and_send,
    .release = release_producer,
};
