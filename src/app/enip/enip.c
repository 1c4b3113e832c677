/* EtherNet/IP. A transaction is a request and the next response with its command. */
#include "numbers/enip.h"
#include "cip.h"
#include "sounder/packet.h"
#include "wire/records.h"
#include "wire/waiting.h"

enum { ENIP_PORT = 44818, LENGTH_AT = 2, OPTIONS_AT = 20 };
enum { MOST_WAITING };

struct enip {
    struct record_stream streams[2];
    struct waiting waiting;
    uint64_t transactions;
};

static enum probe_result header_begins(struct slice data)
{
    if (data.length >= 2 && !number_name(enip_commands, load_le16(data.data)))
        return PROBE_NO;
    if (data.length < ENIP_HEADER_SIZE)
        return PROBE_MORE;
    bool sound = number_name(enip_statuses, load_le32(data.data + ENIP_STATUS_AT)) &&
                 !load_le32(data.data + OPTIONS_AT);
    return sound ? PROBE_EITHER : PROBE_NO;
}

/* Zeros would pass for NOP. */
static enum probe_result command_begins(struct slice data)
{
    return data.length && data.data[0] == ENIP_NOP ? PROBE_NO : header_begins(data);
}

static enum probe_result enip_probe(const struct probe_input *input)
{
    enum probe_result result =
        probe_has_port(input, ENIP_PORT) ? header_begins(input->data) : PROBE_NO;
    bool answer = input->protocol == IP_UDP && input->destination_port != ENIP_PORT;
    return result == PROBE_EITHER && answer ? PROBE_SERVER : result;
}

static enum probe_result enip_search(const struct probe_input *input)
{
    return probe_has_port(input, ENIP_PORT) ? command_begins(input->data) : PROBE_NO;
}

/* A packet of many services repeats its values, and a message has room for only so many. */
static void add_once(struct proto_context *context, enum buffer buffer, struct slice value)
{
    if (!proto_wants(context, buffer))
        return;
    for (const struct field *at = NULL; (at = message_next(&context->message, buffer, at));)
        if (slice_equal(at->value, value))
            return;
    message_add(context, buffer, arena_slice(context->scratch, value));
}

static void add_number(struct proto_context *context, enum buffer buffer, uint64_t number)
{
    number = __builtin_bswap64(number);
    add_once(context, buffer, slice_of(&number, sizeof number));
}

static void add_call(struct proto_context *context, const struct cip_message *cip,
                     int64_t attribute)
{
    struct cip_call call = {cip->service, cip->class, attribute};
    add_once(context, BUFFER_ENIP_CIP_CALL, slice_of(&call, sizeof call));
    if (attribute != CIP_ABSENT)
        add_number(context, BUFFER_ENIP_CIP_ATTRIBUTE, (uint64_t)attribute);
}

static void add_path(struct proto_context *context, const struct cip_message *cip)
{
    enum cip_segment type;
    uint32_t value;
    for (struct slice path = cip->path; cip_next_segment(&path, &type, &value);) {
        if (type == CIP_ATTRIBUTE)
            add_call(context, cip, value);
        else if (type == CIP_CLASS)
            add_number(context, BUFFER_ENIP_CIP_CLASS, value);
        else if (type == CIP_INSTANCE)
            add_number(context, BUFFER_ENIP_CIP_INSTANCE, value);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): CIP_DEEPEST bounds it */
static void add_cip(struct proto_context *context, struct slice wire, unsigned depth)
{
    struct cip_message cip;
    if (depth > CIP_DEEPEST) {
        counter_bump(context->counters, COUNTER_ENIP_NESTED_TOO_DEEP);
        return;
    }
    if (!cip_read(wire, &cip)) {
        proto_anomaly(context, COUNTER_ENIP_INVALID_PDU);
        return;
    }
    add_call(context, &cip, CIP_ABSENT);
    add_path(context, &cip);
    uint16_t number;
    for (size_t place = 0; cip_listed_attribute(&cip, place, &number); place++)
        add_call(context, &cip, number);
    if (cip.response)
        add_number(context, BUFFER_ENIP_CIP_STATUS, cip.status);
    if (cursor_le16(&cip.extended_status, &number))
        add_number(context, BUFFER_ENIP_CIP_EXTENDED, number);
    for (struct cip_inner inner = {0}; cip_next_inner(&cip, &inner);)
        add_cip(context, inner.wire, depth + 1);
}

static void add_item(struct proto_context *context, const struct enip_item *item)
{
    if (item->kind == ENIP_BROKEN)
        proto_anomaly(context, COUNTER_ENIP_INVALID_PDU);
    else if (item->kind == ENIP_CIP)
        add_cip(context, item->text, 1);
    else if (item->kind != ENIP_OTHER)
        add_number(context, BUFFER_ENIP_VERSION, item->version);
    if (item->kind == ENIP_SERVICE) {
        add_number(context, BUFFER_ENIP_CAPABILITIES, item->flags);
        message_add(context, BUFFER_ENIP_SERVICE_NAME, item->text);
    } else if (item->kind == ENIP_IDENTITY) {
        add_number(context, BUFFER_ENIP_VENDOR, item->vendor);
        add_number(context, BUFFER_ENIP_DEVICE_TYPE, item->device_type);
        add_number(context, BUFFER_ENIP_PRODUCT_CODE, item->product);
        add_number(context, BUFFER_ENIP_REVISION, item->revision);
        add_number(context, BUFFER_ENIP_IDENTITY_STATUS, item->status);
        add_number(context, BUFFER_ENIP_SERIAL, item->serial);
        add_number(context, BUFFER_ENIP_STATE, item->state);
        message_add(context, BUFFER_ENIP_PRODUCT_NAME, item->text);
    }
}

static void give_up_oldest(struct enip *enip, struct proto_context *context)
{
    struct waiting_request *request = enip->waiting.oldest;
    message_begin(context, context->direction, request->transaction);
    message_add_known(context, BUFFER_ENIP_REQUEST, bytes_slice(&request->bytes));
    message_send(context, MESSAGE_LOG);
    waiting_remove(&enip->waiting, context->pool, request);
}

static void read_message(void *state, struct proto_context *context, struct slice wire,
                         uint64_t whole)
{
    (void)whole;
    struct enip *enip = state;
    uint16_t command = load_le16(wire.data);
    bool asks = context->direction == TO_SERVER;
    struct waiting_request *request = asks ? NULL : waiting_find(&enip->waiting, command);
    uint64_t transaction = request ? request->transaction : enip->transactions++;
    bool waits = asks && command != ENIP_NOP && command != ENIP_UNREGISTER_SESSION &&
                 waiting_add(&enip->waiting, context, transaction, command, wire);
    bool crowded = enip->waiting.count > context->config->own[APP_ENIP][MOST_WAITING];
    if (crowded)
        proto_anomaly(context, COUNTER_ENIP_TOO_MANY_TRANSACTIONS);
    message_begin(context, context->direction, transaction);
    if (request)
        message_add_known(context, BUFFER_ENIP_REQUEST, bytes_slice(&request->bytes));
    message_add_known(context, asks ? BUFFER_ENIP_REQUEST : BUFFER_ENIP_RESPONSE, wire);
    add_number(context, BUFFER_ENIP_COMMAND, command);
    add_number(context, BUFFER_ENIP_STATUS, load_le32(wire.data + ENIP_STATUS_AT));
    struct enip_items items = enip_items_of(wire);
    for (struct enip_item item; enip_next_item(&items, &item);)
        add_item(context, &item);
    message_send(context, waits ? 0 : MESSAGE_LOG);
    if (request)
        waiting_remove(&enip->waiting, context->pool, request);
    if (crowded)
        give_up_oldest(enip, context);
}

static struct record_extent measure_message(void *state, struct proto_context *context,
                                            struct slice head)
{
    (void)state;
    (void)context;
    size_t whole = ENIP_HEADER_SIZE + (size_t)load_le16(head.data + LENGTH_AT);
    return (struct record_extent){whole, whole};
}

static const struct record_format format = {ENIP_HEADER_SIZE, measure_message, read_message,
                                            command_begins, COUNTER_ENIP_LOST_BYTES};

static void *enip_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct enip));
}

static void enip_parse(void *state, struct proto_context *context, struct slice data)
{
    struct enip *enip = state;
    if (!records_parse(&enip->streams[context->direction], &format, enip, context, data))
        proto_anomaly(context, COUNTER_ENIP_INVALID_PDU);
}

static void enip_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct enip *enip = state;
    records_gap(&enip->streams[context->direction], &format, context, length);
    /* Only their order pairs requests with responses. */
    while (context->direction == TO_CLIENT && enip->waiting.oldest)
        give_up_oldest(enip, context);
}

static void enip_finish(void *state, struct proto_context *context)
{
    struct enip *enip = state;
    if (waiting_finish(&enip->waiting, context))
        while (enip->waiting.oldest)
            give_up_oldest(enip, context);
}

static void enip_close(void *state, struct pool *pool)
{
    struct enip *enip = state;
    records_free(enip->streams, pool);
    waiting_free(&enip->waiting, pool);
    pool_give(pool, enip, sizeof *enip);
}

static const struct setting_row settings[] = {
    [MOST_WAITING] = {"max-tx", SETTING_NUMBER, "1024",
                      "How many of a flow's requests may wait for their responses", .least = 1,
                      .most = UINT16_MAX},
    {0},
};

static bool enip_configure(struct proto_config *config, const struct setting *node,
                           struct error *error)
{
    return own_numbers_read(config->own[APP_ENIP], settings, node, error);
}

const struct protocol protocol_enip = {
    .name = "enip",
    .passed_over = COUNTER_ENIP_LOST_BYTES,
    .help = "EtherNet/IP with CIP, on port 44818",
    .setting = "enip",
    .traits = TRAIT_NO_TX_ID | TRAIT_PAST_DEPTH | TRAIT_OFF_BY_DEFAULT,
    .over_tcp = true,
    .over_udp = true,
    .usual_port = ENIP_PORT,
    .settings = settings,
    .configure = enip_configure,
    .probe = enip_probe,
    .search = enip_search,
    .open = enip_open,
    .parse = enip_parse,
    .gap = enip_gap,
    .finish = enip_finish,
    .close = enip_close,
    .described = BUFFER_BIT(BUFFER_ENIP_REQUEST) | BUFFER_BIT(BUFFER_ENIP_RESPONSE),
    .describe = enip_describe,
};
