/* MQTT. A transaction is a packet with those that acknowledge it. */
#include "numbers/mqtt.h"
#include "packet.h"
#include "wire/waiting.h"

enum { MQTT_PORT = 1883, SHORTEST_PACKET = 2, INVALID_QOS = 3, FIRST_FAILURE = 0x80 };

struct mqtt {
    struct record_stream streams[2];
    struct waiting waiting; /* each holds its packets so far, after their lengths */
    uint64_t transactions;
    uint8_t version;
    bool accepted, connect_seen;
    bool answer_lost; /* a gap may have held CONNACK, so its absence is reported only once */
};

/* Recognition. */

static enum probe_result connect_begins(struct slice body)
{
    static const struct slice names[] = {{(const uint8_t *)"\0\4MQTT", 6},
                                         {(const uint8_t *)"\0\6MQIsdp", 8}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (slice_starts_with(body, names[i]))
            return PROBE_CLIENT;
        if (slice_starts_with(names[i], body))
            return PROBE_MORE;
    }
    return PROBE_NO;
}

/* A short topic of plain text, in a packet that has room for it. */
static enum probe_result topic_begins(struct slice body, size_t room)
{
    enum { SHORTEST_TOPIC = 3 };
    if (body.length < 2)
        return PROBE_MORE;
    size_t length = load_be16(body.data);
    if (length < SHORTEST_TOPIC || length > UINT8_MAX || 2 + length > room)
        return PROBE_NO;
    struct slice topic = slice_head(slice_from(body, 2), length);
    for (size_t i = 0; i < topic.length; i++)
        if (topic.data[i] < ' ' || topic.data[i] > '~')
            return PROBE_NO;
    return topic.length < length ? PROBE_MORE : PROBE_EITHER;
}

/* Only the packets that carry a name can be told from other bytes. */
static enum probe_result packet_begins(struct slice data)
{
    unsigned type = data.data[0] >> 4, flags = data.data[0] & 0x0fU;
    bool filters = (type == MQTT_SUBSCRIBE || type == MQTT_UNSUBSCRIBE) && flags == 2;
    if (!filters && type != MQTT_PUBLISH && !(type == MQTT_CONNECT && !flags))
        return PROBE_NO;
    struct record_extent header = mqtt_header_extent(data);
    if (!header.whole)
        return header.needed ? PROBE_MORE : PROBE_NO;
    if (type == MQTT_CONNECT)
        return connect_begins(slice_from(data, header.needed));
    size_t topic_at = header.needed + (filters ? 2 : 0);
    return topic_begins(slice_from(data, topic_at), header.whole - MIN_OF(topic_at, header.whole));
}

static enum probe_result mqtt_search(const struct probe_input *input)
{
    return probe_has_port(input, MQTT_PORT) ? packet_begins(input->data) : PROBE_NO;
}

/* CONNECT is known anywhere. On the usual port, so is any packet that is well formed. */
static enum probe_result mqtt_probe(const struct probe_input *input)
{
    if (!input->data.length)
        return PROBE_MORE;
    if (input->data.data[0] == MQTT_CONNECT << 4) {
        enum probe_result result = packet_begins(input->data);
        if (result != PROBE_NO)
            return result == PROBE_MORE ? result : probe_sent_by(input, TO_SERVER);
    }
    if (!probe_has_port(input, MQTT_PORT))
        return PROBE_NO;
    struct record_extent header = mqtt_header_extent(input->data);
    if (!header.whole)
        return header.needed ? PROBE_MORE : PROBE_NO;
    if (input->data.length < header.whole)
        return packet_begins(input->data) > PROBE_MORE ? PROBE_EITHER : PROBE_MORE;
    struct mqtt_packet packet = mqtt_packet_read(slice_head(input->data, header.whole), 0);
    return packet.type && packet.qos != INVALID_QOS && !packet.malformed ? PROBE_EITHER : PROBE_NO;
}

/* Messages. */

static void add_string(struct proto_context *context, enum buffer buffer, struct slice value,
                       bool fresh)
{
    if (value.data)
        (fresh ? message_add : message_add_known)(context, buffer, value);
}

static void add_connect(struct proto_context *context, const struct mqtt_packet *packet, bool fresh)
{
    message_add_number(context, BUFFER_MQTT_CONNECT_FLAGS, packet->connect_flags, fresh);
    add_string(context, BUFFER_MQTT_PROTOCOL_STRING, packet->protocol, fresh);
    add_string(context, BUFFER_MQTT_CLIENT_ID, packet->client_id, fresh);
    add_string(context, BUFFER_MQTT_USERNAME, packet->username, fresh);
    add_string(context, BUFFER_MQTT_PASSWORD, packet->password, fresh);
    add_string(context, BUFFER_MQTT_WILL_TOPIC, packet->topic, fresh);
    add_string(context, BUFFER_MQTT_WILL_MESSAGE, packet->message, fresh);
}

static void add_packet(struct proto_context *context, struct slice wire,
                       const struct mqtt_packet *packet, bool fresh)
{
    message_add_known(context, BUFFER_MQTT_WIRE, wire);
    message_add_number(context, BUFFER_MQTT_TYPE, packet->type, fresh);
    message_add_number(context, BUFFER_MQTT_FLAGS, packet->flags, fresh);
    message_add_number(context, BUFFER_MQTT_QOS, packet->qos, fresh);
    if (packet->type == MQTT_CONNECT) {
        add_connect(context, packet, fresh);
    } else if (packet->type == MQTT_CONNACK) {
        message_add_number(context, BUFFER_MQTT_SESSION_PRESENT, packet->connect_flags & 1U, fresh);
    } else if (packet->type == MQTT_PUBLISH) {
        add_string(context, BUFFER_MQTT_TOPIC, packet->topic, fresh);
        add_string(context, BUFFER_MQTT_MESSAGE, packet->message, fresh);
    }
    bool seen[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < packet->reasons.length; i++) {
        uint8_t reason = packet->reasons.data[i];
        if (!seen[reason])
            message_add_number(context, BUFFER_MQTT_REASON, reason, fresh);
        seen[reason] = true;
    }
    enum buffer buffer = packet->type == MQTT_SUBSCRIBE ? BUFFER_MQTT_SUBSCRIBE_TOPIC
                                                        : BUFFER_MQTT_UNSUBSCRIBE_TOPIC;
    struct slice filters = packet->filters, topic;
    for (uint8_t options; mqtt_next_filter(&filters, packet->type, &topic, &options);)
        add_string(context, buffer, topic, fresh);
}

static void add_earlier(const struct mqtt *mqtt, struct proto_context *context,
                        const struct waiting_request *request)
{
    struct slice rest = bytes_slice(&request->bytes), wire;
    for (uint32_t length; cursor_be32(&rest, &length) && cursor_take(&rest, length, &wire);) {
        struct mqtt_packet packet = mqtt_packet_read(wire, mqtt->version);
        add_packet(context, wire, &packet, false);
    }
}

/* The event's source is whoever began the transaction. */
static void end_transaction(struct mqtt *mqtt, struct proto_context *context,
                            struct waiting_request *request)
{
    if (context->logged & APP_BIT(APP_MQTT)) {
        message_begin(context, request->direction, request->transaction);
        message_add_number(context, BUFFER_MQTT_VERSION, mqtt->version, false);
        add_earlier(mqtt, context, request);
        message_send(context, MESSAGE_LOG);
    }
    waiting_remove(&mqtt->waiting, context->pool, request);
}

/* Transactions. */

/* The type of the packet that must follow, or MQTT_UNASSIGNED. */
static enum mqtt_type answer_to(const struct mqtt_packet *packet)
{
    switch (packet->type) {
    case MQTT_PUBLISH:
        return packet->qos == 1 ? MQTT_PUBACK : packet->qos == 2 ? MQTT_PUBREC : MQTT_UNASSIGNED;
    case MQTT_PUBREC:
        return packet->reasons.length && packet->reasons.data[0] >= FIRST_FAILURE ? MQTT_UNASSIGNED
                                                                                  : MQTT_PUBREL;
    case MQTT_CONNECT:
    case MQTT_PUBREL:
    case MQTT_SUBSCRIBE:
    case MQTT_UNSUBSCRIBE:
        return packet->type + 1;
    default:
        return MQTT_UNASSIGNED;
    }
}

static uint32_t key_of(enum mqtt_type type, unsigned direction, uint16_t id)
{
    return (uint32_t)type << 17 | direction << 16 | id;
}

/* What it is if a packet of this type answers nothing. */
static enum counter anomaly_if_unasked(enum mqtt_type type)
{
    if (type >= MQTT_PUBACK && type <= MQTT_PUBCOMP)
        return COUNTER_MQTT_MISSING_PUBLISH;
    return type == MQTT_CONNACK    ? COUNTER_MQTT_MISSING_CONNECT
           : type == MQTT_SUBACK   ? COUNTER_MQTT_MISSING_SUBSCRIBE
           : type == MQTT_UNSUBACK ? COUNTER_MQTT_MISSING_UNSUBSCRIBE
                                   : COUNTER_NONE;
}

static void check_packet(struct mqtt *mqtt, struct proto_context *context,
                         const struct mqtt_packet *packet)
{
    if (packet->malformed)
        proto_anomaly(context, COUNTER_MQTT_MALFORMED_TRAFFIC);
    if (packet->truncated)
        counter_bump(context->counters, COUNTER_MQTT_TRUNCATED);
    if (packet->qos == INVALID_QOS)
        proto_anomaly(context, COUNTER_MQTT_INVALID_QOS_LEVEL);
    if (packet->type == MQTT_CONNECT) {
        if (mqtt->accepted)
            proto_anomaly(context, COUNTER_MQTT_DOUBLE_CONNECT);
        else
            mqtt->version = packet->version;
        mqtt->connect_seen = true;
    } else if (packet->type == MQTT_CONNACK) {
        mqtt->accepted = true;
    } else if (packet->type == MQTT_UNASSIGNED) {
        proto_anomaly(context, COUNTER_MQTT_UNASSIGNED_MSG_TYPE);
    } else if (packet->type != MQTT_AUTH && !mqtt->accepted &&
               (mqtt->connect_seen || !context->midstream)) {
        proto_anomaly(context, COUNTER_MQTT_UNINTRODUCED_MESSAGE);
        mqtt->accepted = mqtt->answer_lost;
    }
    if (packet->type != MQTT_CONNECT && answer_to(packet) && !packet->id && !packet->truncated)
        proto_anomaly(context, COUNTER_MQTT_MISSING_MSG_ID);
}

static void keep_packet(struct waiting_request *request, struct proto_context *context,
                        struct slice wire)
{
    uint32_t length = __builtin_bswap32((uint32_t)wire.length), before = request->bytes.length;
    if (!framing_keep(&request->bytes, context, slice_of(&length, sizeof length)) ||
        !framing_keep(&request->bytes, context, wire))
        request->bytes.length = before;
}

static void read_packet(void *state, struct proto_context *context, struct slice wire,
                        uint64_t whole)
{
    (void)whole;
    struct mqtt *mqtt = state;
    struct mqtt_packet packet = mqtt_packet_read(wire, mqtt->version);
    enum mqtt_type answer = answer_to(&packet);
    struct waiting_request *request = NULL;
    if (anomaly_if_unasked(packet.type) != COUNTER_NONE) {
        request = waiting_find(&mqtt->waiting, key_of(packet.type, context->direction, packet.id));
        if (!request)
            proto_anomaly(context, anomaly_if_unasked(packet.type));
    }
    check_packet(mqtt, context, &packet);
    uint64_t transaction = request ? request->transaction : mqtt->transactions++;
    if (!request && answer)
        request = waiting_add(&mqtt->waiting, context, transaction, 0, SLICE(""));
    bool crowded = mqtt->waiting.count > context->config->own[APP_MQTT][MQTT_MOST_WAITING];
    if (crowded)
        proto_anomaly(context, COUNTER_MQTT_TOO_MANY_TRANSACTIONS);

    message_begin(context, context->direction, transaction);
    message_add_number(context, BUFFER_MQTT_VERSION, mqtt->version,
                       !request || !request->bytes.length);
    if (request)
        add_earlier(mqtt, context, request);
    add_packet(context, wire, &packet, true);
    message_send(context, request ? 0 : MESSAGE_LOG);
    if (!request)
        return;
    keep_packet(request, context, wire);
    request->key = key_of(answer, !context->direction, packet.id);
    if (!answer || crowded)
        end_transaction(mqtt, context, answer ? mqtt->waiting.oldest : request);
}

static struct record_extent measure_packet(void *state, struct proto_context *context,
                                           struct slice head)
{
    (void)state;
    struct record_extent extent = mqtt_header_extent(head);
    if (extent.whole)
        extent.needed =
            MIN_OF(extent.whole, extent.needed + context->config->own[APP_MQTT][MQTT_LONGEST]);
    else if (!extent.needed)
        proto_anomaly(context, COUNTER_MQTT_MALFORMED_TRAFFIC);
    return extent;
}

static const struct record_format format = {SHORTEST_PACKET, measure_packet, read_packet,
                                            packet_begins, COUNTER_MQTT_LOST_BYTES};

static void *mqtt_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct mqtt));
}

static void mqtt_parse(void *state, struct proto_context *context, struct slice data)
{
    struct mqtt *mqtt = state;
    records_parse(&mqtt->streams[context->direction], &format, mqtt, context, data);
}

static void mqtt_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct mqtt *mqtt = state;
    mqtt->answer_lost |= context->direction == TO_CLIENT;
    records_gap(&mqtt->streams[context->direction], &format, context, length);
}

static void mqtt_finish(void *state, struct proto_context *context)
{
    struct mqtt *mqtt = state;
    if (waiting_finish(&mqtt->waiting, context))
        while (mqtt->waiting.oldest)
            end_transaction(mqtt, context, mqtt->waiting.oldest);
}

static void mqtt_close(void *state, struct pool *pool)
{
    struct mqtt *mqtt = state;
    records_free(mqtt->streams, pool);
    waiting_free(&mqtt->waiting, pool);
    pool_give(pool, mqtt, sizeof *mqtt);
}

/* Settings. */

static const struct setting_row settings[] = {
    [MQTT_LONGEST] = {"max-msg-length", SETTING_SIZE, "1mb", "How much of an MQTT packet is read",
                      .most = 256 << 20},
    [MQTT_MOST_WAITING] = {"max-tx", SETTING_NUMBER, "1024",
                           "How many of a flow's packets may wait for their acknowledgements",
                           .least = 1, .most = UINT16_MAX},
    {0},
};

enum { PASSWORDS, STRING_LIMIT };

static const struct setting_row log_settings[] = {
    [PASSWORDS] = {"passwords", SETTING_BOOL, "yes", .help = "Log the password in CONNECT"},
    [STRING_LIMIT] = {"string-log-limit", SETTING_SIZE, "1kb",
                      .help = "How much of a message, a name or a list of topics is logged"},
    {0},
};

static bool mqtt_configure_log(struct proto_config *config, const struct setting *node,
                               struct error *error)
{
    uint64_t *own = config->own[APP_MQTT];
    bool passwords = true;
    bool read =
        setting_read_bool(node, &log_settings[PASSWORDS], &passwords, error) &&
        setting_read_number(node, &log_settings[STRING_LIMIT], &own[MQTT_LONGEST_LOGGED], error);
    own[MQTT_HIDES_PASSWORDS] |= !passwords;
    return read;
}

static bool mqtt_configure(struct proto_config *config, const struct setting *node,
                           struct error *error)
{
    /* Alerts follow the log's defaults, even if the log has no entry. */
    return own_numbers_read(config->own[APP_MQTT], settings, node, error) &&
           mqtt_configure_log(config, NULL, error);
}

const struct protocol protocol_mqtt = {
    .name = "mqtt",
    .passed_over = COUNTER_MQTT_LOST_BYTES,
    .help = "MQTT 3.1, 3.1.1 and 5",
    .setting = "mqtt",
    .traits = TRAIT_NO_TX_ID | TRAIT_FIRES_ONCE,
    .over_tcp = true,
    .usual_port = MQTT_PORT,
    .settings = settings,
    .log_settings = log_settings,
    .configure = mqtt_configure,
    .configure_log = mqtt_configure_log,
    .probe = mqtt_probe,
    .search = mqtt_search,
    .open = mqtt_open,
    .parse = mqtt_parse,
    .gap = mqtt_gap,
    .finish = mqtt_finish,
    .close = mqtt_close,
    .described = BUFFER_BIT(BUFFER_MQTT_WIRE) | BUFFER_BIT(BUFFER_MQTT_VERSION),
    .logs_sender = proto_always_logs_sender,
    .describe = mqtt_describe,
};
