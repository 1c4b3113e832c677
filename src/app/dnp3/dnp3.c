/* DNP3's link and transport layers (IEEE 1815). Each application fragment is a transaction. */
#include "numbers/dnp3.h"
#include "objects.h"
#include "wire/records.h"

enum { DNP3_PORT = 20000, CRC_SIZE = 2, BLOCK_SIZE = 16, LENGTH_AT = 2, EMPTY_LENGTH = 5 };
enum { LAST_SEGMENT = 0x80, FIRST_SEGMENT = 0x40, LONGEST_FRAGMENT = 63 * UINT8_MAX };

struct dnp3 {
    struct record_stream streams[2];
    struct bytes fragments[2];
    bool begun[2]; /* a first segment has come, which may have been empty */
    uint64_t transactions;
    uint32_t unanswered;
};

/* Whether the last two bytes are the checksum of the others. */
static bool crc_holds(struct slice block)
{
    enum { POLYNOMIAL = 0xa6bc };
    unsigned crc = 0;
    for (size_t i = 0; i < block.length - CRC_SIZE; i++) {
        crc ^= block.data[i];
        for (unsigned bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1U ? POLYNOMIAL : 0);
    }
    return (uint16_t)~crc == load_le16(block.data + block.length - CRC_SIZE);
}

static enum probe_result frame_begins(struct slice data)
{
    if (!slice_starts_with(SLICE("\x05\x64"), slice_head(data, 2)))
        return PROBE_NO;
    if (data.length < DNP3_LINK_SIZE)
        return PROBE_MORE;
    if (!crc_holds(slice_head(data, DNP3_LINK_SIZE)))
        return PROBE_NO;
    return data.data[DNP3_CONTROL_AT] & DNP3_FROM_MASTER ? PROBE_CLIENT : PROBE_SERVER;
}

/* An outstation may be the one that connects. */
static enum probe_result dnp3_probe(const struct probe_input *input)
{
    enum probe_result result = frame_begins(input->data);
    bool on_port = probe_has_port(input, DNP3_PORT);
    if (result == PROBE_NO && on_port && slice_starts_with(input->data, SLICE("\x05\x64")))
        return PROBE_EITHER; /* so that a wrong checksum is reported */
    return result > PROBE_MORE && !input->midstream ? PROBE_EITHER : result;
}

static void count_unanswered(struct dnp3 *dnp3, struct proto_context *context, uint8_t function)
{
    static const char without_answers[] = {DNP3_CONFIRM, 6, 8, 10, 12, 33};
    if (function >= DNP3_RESPONSE) {
        dnp3->unanswered -= dnp3->unanswered && function != DNP3_UNSOLICITED;
    } else if (!memchr(without_answers, function, sizeof without_answers) &&
               ++dnp3->unanswered > context->config->own[APP_DNP3][DNP3_MOST_UNANSWERED]) {
        proto_anomaly(context, COUNTER_DNP3_FLOODED);
        dnp3->unanswered = 0;
    }
}

/* The limits are the log's. Rules see every object, which costs a step for each bit at most. */
static void add_objects(struct proto_context *context, struct dnp3_fragment fragment)
{
    uint64_t most_objects = fragment.objects_left, most_points = fragment.points_left;
    uint64_t most_per_object = fragment.most_per_object;
    fragment.objects_left = fragment.points_left = fragment.most_per_object = UINT64_MAX;
    uint8_t seen[(UINT16_MAX + 1) / 8] = {0};
    uint64_t objects = 0, points = 0;
    struct dnp3_point point;
    for (struct dnp3_object object; dnp3_next_object(&fragment, &object); objects++) {
        unsigned kind = (unsigned)object.group << 8 | object.variation;
        if (!(seen[kind / 8] >> kind % 8 & 1))
            message_add_number(context, BUFFER_DNP3_OBJECT, kind, true);
        seen[kind / 8] |= (uint8_t)(1U << kind % 8);
        points += object.point_count;
        if (object.point_count > most_per_object)
            proto_anomaly(context, COUNTER_DNP3_MAX_POINTS_PER_OBJECT);
        while (dnp3_next_point(&fragment, &object, &point))
            continue;
    }
    if (objects > most_objects)
        proto_anomaly(context, COUNTER_DNP3_TOO_MANY_OBJECTS);
    if (points > most_points)
        proto_anomaly(context, COUNTER_DNP3_TOO_MANY_POINTS);
    if (fragment.fault != COUNTER_NONE)
        proto_anomaly(context, fragment.fault);
}

static void deliver_fragment(struct dnp3 *dnp3, struct proto_context *context, struct slice link,
                             struct slice data)
{
    struct dnp3_fragment fragment;
    if (!dnp3_fragment_open(data, context->config, &fragment)) {
        proto_anomaly(context, COUNTER_DNP3_LEN_TOO_SMALL);
        return;
    }
    count_unanswered(dnp3, context, fragment.function);
    message_begin(context, context->direction, dnp3->transactions++);
    message_add_known(context, BUFFER_DNP3_LINK, link);
    message_add(context, BUFFER_DNP3_DATA, data);
    message_add_number(context, BUFFER_DNP3_FUNCTION, fragment.function, true);
    if (fragment.function >= DNP3_RESPONSE)
        message_add_number(context, BUFFER_DNP3_INDICATORS, fragment.indicators, true);
    add_objects(context, fragment);
    message_send(context, MESSAGE_LOG);
}

static void drop_fragment(struct dnp3 *dnp3, struct proto_context *context)
{
    counter_add(context->counters, COUNTER_DNP3_LOST_BYTES,
                dnp3->fragments[context->direction].length);
    dnp3->fragments[context->direction].length = 0;
    dnp3->begun[context->direction] = false;
}

static void read_segment(struct dnp3 *dnp3, struct proto_context *context, struct slice link,
                         struct slice segment)
{
    struct bytes *fragment = &dnp3->fragments[context->direction];
    uint8_t header = segment.data[0];
    if (header & FIRST_SEGMENT) {
        drop_fragment(dnp3, context);
        dnp3->begun[context->direction] = true;
    } else if (!dnp3->begun[context->direction]) {
        counter_add(context->counters, COUNTER_DNP3_LOST_BYTES, segment.length);
        return;
    }
    framing_keep(fragment, context, slice_from(segment, 1));
    if (fragment->length > LONGEST_FRAGMENT)
        proto_anomaly(context, COUNTER_DNP3_TOO_LONG_REASSEMBLY);
    if (header & LAST_SEGMENT || fragment->length > LONGEST_FRAGMENT) {
        deliver_fragment(dnp3, context, link, bytes_slice(fragment));
        fragment->length = 0;
        dnp3->begun[context->direction] = false;
    }
}

/* A receiver drops a frame with a wrong checksum, and so does this. */
static void read_frame(void *state, struct proto_context *context, struct slice frame,
                       uint64_t whole)
{
    (void)whole;
    uint8_t segment[UINT8_MAX];
    size_t length = 0;
    for (struct slice rest = slice_from(frame, DNP3_LINK_SIZE); rest.length;) {
        struct slice block = slice_head(rest, BLOCK_SIZE + CRC_SIZE);
        if (!crc_holds(block)) {
            proto_anomaly(context, COUNTER_DNP3_BAD_TRANSPORT_CRC);
            return;
        }
        memcpy(segment + length, block.data, block.length - CRC_SIZE);
        length += block.length - CRC_SIZE;
        rest = slice_from(rest, block.length);
    }
    if (length)
        read_segment(state, context, slice_head(frame, DNP3_LINK_SIZE), slice_of(segment, length));
}

static struct record_extent measure_frame(void *state, struct proto_context *context,
                                          struct slice head)
{
    (void)state;
    bool sound = frame_begins(head) != PROBE_NO;
    if (!sound || head.data[LENGTH_AT] < EMPTY_LENGTH) {
        proto_anomaly(context, sound ? COUNTER_DNP3_LEN_TOO_SMALL : COUNTER_DNP3_BAD_LINK_CRC);
        return (struct record_extent){0};
    }
    size_t carried = (size_t)head.data[LENGTH_AT] - EMPTY_LENGTH;
    size_t whole = DNP3_LINK_SIZE + carried + (carried + BLOCK_SIZE - 1) / BLOCK_SIZE * CRC_SIZE;
    return (struct record_extent){whole, whole};
}

static const struct record_format format = {DNP3_LINK_SIZE, measure_frame, read_frame, frame_begins,
                                            COUNTER_DNP3_LOST_BYTES};

static void *dnp3_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct dnp3));
}

static void dnp3_parse(void *state, struct proto_context *context, struct slice data)
{
    struct dnp3 *dnp3 = state;
    if (!records_parse(&dnp3->streams[context->direction], &format, dnp3, context, data))
        proto_anomaly(context, COUNTER_DNP3_LEN_TOO_SMALL);
}

static void dnp3_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct dnp3 *dnp3 = state;
    drop_fragment(dnp3, context);
    records_gap(&dnp3->streams[context->direction], &format, context, length);
}

static void dnp3_close(void *state, struct pool *pool)
{
    struct dnp3 *dnp3 = state;
    records_free(dnp3->streams, pool);
    bytes_free(&dnp3->fragments[TO_SERVER], pool);
    bytes_free(&dnp3->fragments[TO_CLIENT], pool);
    pool_give(pool, dnp3, sizeof *dnp3);
}

static const struct setting_row settings[] = {
    [DNP3_MOST_UNANSWERED] = {"max-tx", SETTING_NUMBER, "32",
                              "More unanswered requests than this are a flood", .least = 1,
                              .most = INT32_MAX},
    [DNP3_MOST_POINTS] = {"max-points", SETTING_NUMBER, "16384",
                          "How many of a fragment's points are logged", .most = INT32_MAX},
    [DNP3_MOST_OBJECTS] = {"max-objects", SETTING_NUMBER, "2048",
                           "How many of a fragment's objects are logged", .most = INT32_MAX},
    [DNP3_MOST_PER_OBJECT] = {"max-points-per-object", SETTING_NUMBER, "65535",
                              "How many of one object's points are logged", .most = INT32_MAX},
    {0},
};

static bool dnp3_configure(struct proto_config *config, const struct setting *node,
                           struct error *error)
{
    return own_numbers_read(config->own[APP_DNP3], settings, node, error);
}

const struct protocol protocol_dnp3 = {
    .name = "dnp3",
    .passed_over = COUNTER_DNP3_LOST_BYTES,
    .help = "DNP3 over TCP and UDP",
    .setting = "dnp3",
    .traits = TRAIT_NO_TX_ID | TRAIT_CAPITAL_EVENTS | TRAIT_PAST_DEPTH | TRAIT_OFF_BY_DEFAULT,
    .over_tcp = true,
    .over_udp = true,
    .usual_port = DNP3_PORT,
    .settings = settings,
    .configure = dnp3_configure,
    .first_bytes = BYTE_RANGES("\x05\x05"),
    .probe = dnp3_probe,
    .search = dnp3_probe,
    .open = dnp3_open,
    .parse = dnp3_parse,
    .gap = dnp3_gap,
    .close = dnp3_close,
    .described = BUFFER_BIT(BUFFER_DNP3_LINK) | BUFFER_BIT(BUFFER_DNP3_DATA),
    .describe = dnp3_describe,
    .describe_alert = dnp3_describe_alert,
};
