/* Modbus/TCP. A transaction is a request, and the response with its number, unit and function. */
#include "numbers/modbus.h"
#include "pdu.h"
#include "wire/records.h"
#include "wire/waiting.h"

enum { MODBUS_PORT = 502, PREFIX_SIZE = 6, LENGTH_AT = 4, SHORTEST = 2, LONGEST = 254 };
enum { FIRST_RESERVED_UNIT = 248, LAST_RESERVED_UNIT = 254 };
enum { MOST_WAITING };

struct modbus {
    struct record_stream streams[2];
    struct waiting waiting;
    uint64_t transactions;
    bool flooded;
};

static enum probe_result header_begins(struct slice data)
{
    if (data.length < MODBUS_HEADER_SIZE)
        return PROBE_MORE;
    size_t length = load_be16(data.data + LENGTH_AT);
    return length >= SHORTEST && length <= LONGEST && !load_be16(data.data + 2) ? PROBE_EITHER
                                                                                : PROBE_NO;
}

/* Registers hold many small numbers, so after a gap the function must be a defined one too. */
static enum probe_result message_begins(struct slice data)
{
    enum probe_result result = header_begins(data);
    if (result != PROBE_EITHER)
        return result;
    uint8_t function = data.data[MODBUS_HEADER_SIZE - 1] & (uint8_t)~MODBUS_EXCEPTION;
    return modbus_function_name(function) ? PROBE_EITHER : PROBE_NO;
}

static enum probe_result modbus_probe(const struct probe_input *input)
{
    return probe_has_port(input, MODBUS_PORT) ? header_begins(input->data) : PROBE_NO;
}

static enum probe_result modbus_search(const struct probe_input *input)
{
    return probe_has_port(input, MODBUS_PORT) ? message_begins(input->data) : PROBE_NO;
}

static void report_faults(struct proto_context *context, const struct modbus_pdu *pdu)
{
    static const enum counter by_bit[] = {
        COUNTER_MODBUS_INVALID_VALUE, COUNTER_MODBUS_INVALID_LENGTH,
        COUNTER_MODBUS_INVALID_EXCEPTION_CODE, COUNTER_MODBUS_INVALID_FUNCTION_CODE,
        COUNTER_MODBUS_INVALID_PROTOCOL_ID};
    for (size_t bit = 0; bit < COUNT_OF(by_bit); bit++)
        if (pdu->faults >> bit & 1U)
            proto_anomaly(context, by_bit[bit]);
    if (pdu->unit >= FIRST_RESERVED_UNIT && pdu->unit <= LAST_RESERVED_UNIT)
        proto_anomaly(context, COUNTER_MODBUS_INVALID_UNIT_IDENTIFIER);
}

static void give_up_oldest(struct modbus *modbus, struct proto_context *context)
{
    struct waiting_request *request = modbus->waiting.oldest;
    message_begin(context, context->direction, request->transaction);
    message_add_known(context, BUFFER_MODBUS_REQUEST, bytes_slice(&request->bytes));
    message_send(context, MESSAGE_LOG);
    waiting_remove(&modbus->waiting, context->pool, request);
}

static uint32_t key_of(const struct modbus_pdu *pdu)
{
    return (uint32_t)pdu->transaction << 16 | (uint32_t)pdu->unit << 8 | pdu->function;
}

static void begin_pdu(struct proto_context *context, uint64_t transaction,
                      const struct modbus_pdu *pdu)
{
    report_faults(context, pdu);
    message_begin(context, context->direction, transaction);
    message_add_number(context, BUFFER_MODBUS_FUNCTION, pdu->raw_function, true);
    message_add_number(context, BUFFER_MODBUS_UNIT, pdu->unit, true);
    message_add(context, BUFFER_MODBUS_DATA, pdu->data);
}

static void read_request(struct modbus *modbus, struct proto_context *context, struct slice wire)
{
    struct modbus_pdu pdu = modbus_read(wire, TO_SERVER);
    uint64_t transaction = modbus->transactions++;
    bool waits = waiting_add(&modbus->waiting, context, transaction, key_of(&pdu), wire);
    bool crowded = modbus->waiting.count > context->config->own[APP_MODBUS][MOST_WAITING];
    if (crowded && !modbus->flooded)
        proto_anomaly(context, COUNTER_MODBUS_FLOODED);
    modbus->flooded = crowded;
    begin_pdu(context, transaction, &pdu);
    message_add(context, BUFFER_MODBUS_REQUEST, wire);
    message_send(context, waits ? 0 : MESSAGE_LOG);
    if (crowded)
        give_up_oldest(modbus, context);
}

static void read_response(struct modbus *modbus, struct proto_context *context, struct slice wire)
{
    struct modbus_pdu pdu = modbus_read(wire, TO_CLIENT);
    struct waiting_request *request = waiting_find(&modbus->waiting, key_of(&pdu));
    begin_pdu(context, request ? request->transaction : modbus->transactions++, &pdu);
    if (request) {
        struct modbus_pdu asked = modbus_read(bytes_slice(&request->bytes), TO_SERVER);
        if (!modbus_response_fits(&asked, &pdu))
            proto_anomaly(context, COUNTER_MODBUS_VALUE_MISMATCH);
        message_add_known(context, BUFFER_MODBUS_REQUEST, bytes_slice(&request->bytes));
    } else {
        proto_anomaly(context, COUNTER_MODBUS_UNSOLICITED_RESPONSE);
    }
    message_add(context, BUFFER_MODBUS_RESPONSE, wire);
    message_send(context, MESSAGE_LOG);
    if (request)
        waiting_remove(&modbus->waiting, context->pool, request);
}

static void read_message(void *state, struct proto_context *context, struct slice wire,
                         uint64_t whole)
{
    (void)whole;
    (context->direction == TO_SERVER ? read_request : read_response)(state, context, wire);
}

static struct record_extent measure_message(void *state, struct proto_context *context,
                                            struct slice head)
{
    (void)state;
    size_t length = load_be16(head.data + LENGTH_AT);
    if (length >= SHORTEST && length <= LONGEST)
        return (struct record_extent){PREFIX_SIZE + length, PREFIX_SIZE + length};
    proto_anomaly(context, COUNTER_MODBUS_INVALID_LENGTH);
    return (struct record_extent){0};
}

static const struct record_format format = {PREFIX_SIZE, measure_message, read_message,
                                            message_begins, COUNTER_MODBUS_LOST_BYTES};

static void *modbus_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct modbus));
}

static void modbus_parse(void *state, struct proto_context *context, struct slice data)
{
    struct modbus *modbus = state;
    records_parse(&modbus->streams[context->direction], &format, modbus, context, data);
}

static void modbus_gap(void *state, struct proto_context *context, uint64_t length)
{
    records_gap(&((struct modbus *)state)->streams[context->direction], &format, context, length);
}

static void modbus_finish(void *state, struct proto_context *context)
{
    struct modbus *modbus = state;
    if (waiting_finish(&modbus->waiting, context))
        while (modbus->waiting.oldest)
            give_up_oldest(modbus, context);
}

static void modbus_close(void *state, struct pool *pool)
{
    struct modbus *modbus = state;
    records_free(modbus->streams, pool);
    waiting_free(&modbus->waiting, pool);
    pool_give(pool, modbus, sizeof *modbus);
}

static const struct setting_row settings[] = {
    [MOST_WAITING] = {"request-flood", SETTING_NUMBER, "500",
                      "More unanswered requests than this are a flood", .least = 1,
                      .most = UINT16_MAX},
    {"stream-depth", SETTING_FIXED, "0", .help = "Modbus streams are read to their ends"},
    {0},
};

static bool modbus_configure(struct proto_config *config, const struct setting *node,
                             struct error *error)
{
    return own_numbers_read(config->own[APP_MODBUS], settings, node, error);
}

const struct protocol protocol_modbus = {
    .name = "modbus",
    .passed_over = COUNTER_MODBUS_LOST_BYTES,
    .help = "Modbus/TCP, on port 502",
    .setting = "modbus",
    .traits = TRAIT_NO_TX_ID | TRAIT_PAST_DEPTH | TRAIT_OFF_BY_DEFAULT,
    .over_tcp = true,
    .usual_port = MODBUS_PORT,
    .settings = settings,
    .configure = modbus_configure,
    .probe = modbus_probe,
    .search = modbus_search,
    .open = modbus_open,
    .parse = modbus_parse,
    .gap = modbus_gap,
    .finish = modbus_finish,
    .close = modbus_close,
    .described = BUFFER_BIT(BUFFER_MODBUS_REQUEST) | BUFFER_BIT(BUFFER_MODBUS_RESPONSE),
    .describe = modbus_describe,
};
