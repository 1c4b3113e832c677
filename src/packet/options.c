/* The options of IPv4 and TCP, which share one layout. */
#include "layers.h"

enum { OPTION_END = 0, OPTION_PAD = 1 };
enum option_step { OPTION_FOUND, OPTIONS_DONE, OPTIONS_BROKEN, OPTIONS_UNENDED };

static enum option_step option_next(struct slice *options, uint8_t *kind, struct slice *value)
{
    if (!cursor_u8(options, kind))
        return OPTIONS_DONE;
    if (*kind == OPTION_END || *kind == OPTION_PAD) {
        *value = slice_head(*options, 0);
        if (*kind == OPTION_END)
            options->length = 0;
        return OPTION_FOUND;
    }
    if (!options->length)
        return OPTIONS_UNENDED;
    uint8_t length;
    bool whole =
        cursor_u8(options, &length) && length >= 2 && cursor_take(options, length - 2U, value);
    return whole ? OPTION_FOUND : OPTIONS_BROKEN;
}

static bool option_find(struct slice options, uint8_t wanted, struct slice *value)
{
    uint8_t kind;
    while (option_next(&options, &kind, value) == OPTION_FOUND)
        if (kind == wanted)
            return true;
    return false;
}

bool packet_tcp_option(const struct packet *packet, uint8_t kind, struct slice *value)
{
    if (!packet_is(packet, IP_TCP))
        return false;
    struct slice header = slice_of(packet->frame, packet->payload);
    return option_find(slice_from(header, packet->transport + (size_t)TCP_HEADER), kind, value);
}

bool packet_has_ipv4_option(const struct packet *packet, uint8_t kind)
{
    if (packet->ip_version != 4)
        return false;
    struct slice header = slice_of(packet->frame, packet->transport), value;
    return option_find(slice_from(header, packet->network + (size_t)IPV4_HEADER), kind, &value);
}

/* The low five bits tell the known kinds of each protocol apart. */
static bool met_before(uint32_t *met, uint8_t kind)
{
    uint32_t bit = 1U << (kind & 31), before = *met & bit;
    *met |= bit;
    return before;
}

static bool ipv4_option_known(uint8_t kind)
{
    /* Record route, quick start, timestamp, the three of security, the two source routes, stream
     * ID and router alert. */
    return slice_find_byte(SLICE("\x07\x19\x44\x82\x85\x86\x83\x89\x88\x94"), kind) !=
           SLICE_NOT_FOUND;
}

/* A route or a timestamp option points, counting from 1, at its next entry or just past its end. */
static enum counter pointer_fault(uint8_t kind, struct slice value)
{
    enum { RECORD_ROUTE = 0x07, TIMESTAMP = 0x44, LOOSE_ROUTE = 0x83, STRICT_ROUTE = 0x89 };
    bool stamps = kind == TIMESTAMP;
    if (!stamps && kind != RECORD_ROUTE && kind != LOOSE_ROUTE && kind != STRICT_ROUTE)
        return COUNTER_NONE;
    if (value.length < 1U + stamps)
        return COUNTER_IPV4_OPT_INVALID_LEN;
    unsigned first = 4U + stamps, pointer = value.data[0], flags = stamps ? value.data[1] & 15 : 0;
    if (flags == 2 || flags > 3)
        return COUNTER_IPV4_OPT_INVALID;
    bool inside =
        pointer >= first && pointer <= value.length + 3 && (pointer - first) % (flags ? 8 : 4) == 0;
    return inside ? COUNTER_NONE : COUNTER_IPV4_OPT_MALFORMED;
}

static bool has_possible_length(uint8_t kind, struct slice value)
{
    enum { QUICK_START = 0x19, CIPSO = 0x86, STREAM_ID = 0x88, ROUTER_ALERT = 0x94 };
    if (kind == STREAM_ID || kind == ROUTER_ALERT)
        return value.length == 2;
    return value.length >= (kind == QUICK_START ? 6U : kind == CIPSO ? 8U : 1U);
}

static size_t list_ipv4_faults(struct slice options, enum counter faults[MOST_OPTION_FAULTS])
{
    bool unpadded = options.length % 8;
    size_t count = 0;
    uint32_t met = 0;
    uint8_t kind;
    struct slice value;
    enum option_step step;
    while ((step = option_next(&options, &kind, &value)) == OPTION_FOUND) {
        if (kind <= OPTION_PAD)
            continue;
        faults[count] = !ipv4_option_known(kind)            ? COUNTER_IPV4_OPT_UNKNOWN
                        : met_before(&met, kind)            ? COUNTER_IPV4_OPT_DUPLICATE
                        : !has_possible_length(kind, value) ? COUNTER_IPV4_OPT_INVALID_LEN
                                                            : pointer_fault(kind, value);
        count += faults[count] != COUNTER_NONE;
    }
    if (step != OPTIONS_DONE)
        faults[count++] =
            step == OPTIONS_BROKEN ? COUNTER_IPV4_OPT_INVALID_LEN : COUNTER_IPV4_OPT_EOL_REQUIRED;
    if (unpadded)
        faults[count++] = COUNTER_IPV4_OPT_PAD_REQUIRED;
    return count;
}

void options_check_ipv4(struct decoding decoding, struct slice options)
{
    enum counter faults[MOST_OPTION_FAULTS];
    for (size_t i = 0, count = list_ipv4_faults(options, faults); i < count; i++)
        decoding_anomaly(decoding, faults[i]);
}

size_t packet_option_faults(const struct packet *packet, enum counter faults[MOST_OPTION_FAULTS])
{
    if (packet->ip_version != 4 || !packet->anomaly)
        return 0;
    struct slice header = slice_of(packet->frame, packet->transport);
    return list_ipv4_faults(slice_from(header, packet->network + (size_t)IPV4_HEADER), faults);
}

void options_check_tcp(struct decoding decoding, struct slice options)
{
    /* By kind, a bit for each length that the value may have: segment size, window scale, SACK
     * permitted, one to four SACK blocks, and timestamps. */
    static const uint64_t lengths[] = {
        [2] = 1 << 2, [3] = 1 << 1, [4] = 1 << 0, [5] = 0x101010100, [8] = 1 << 8};
    uint32_t met = 0;
    uint8_t kind;
    struct slice value;
    enum option_step step;
    while ((step = option_next(&options, &kind, &value)) == OPTION_FOUND) {
        if (kind >= COUNT_OF(lengths) || !lengths[kind])
            continue;
        if (!(lengths[kind] >> value.length & 1))
            decoding_anomaly(decoding, COUNTER_TCP_OPT_INVALID_LEN);
        else if (met_before(&met, kind))
            decoding_anomaly(decoding, COUNTER_TCP_OPT_DUPLICATE);
    }
    if (step != OPTIONS_DONE)
        decoding_anomaly(decoding, COUNTER_TCP_OPT_INVALID_LEN);
}
