#include "layers.h"

enum { ICMP_ROUTER_ADVERTISEMENT = 9, ICMP_TIMESTAMP = 13, ICMP_TIMESTAMP_REPLY = 14 };

struct icmp_type {
    uint16_t code_count; /* 0 for an unknown type */
    bool quotes;         /* its body is the start of the packet that caused it */
};

static const struct icmp_type icmpv4_types[] = {
    [0] = {1, false},  [3] = {16, true},  [4] = {1, true},   [5] = {4, true},   [8] = {1, false},
    [9] = {17, false}, [10] = {1, false}, [11] = {2, true},  [12] = {3, true},  [13] = {1, false},
    [14] = {1, false}, [15] = {1, false}, [16] = {1, false}, [17] = {1, false}, [18] = {1, false},
};

static const struct icmp_type icmpv6_errors[] = {
    [1] = {9, true}, [2] = {1, true}, [3] = {2, true}, [4] = {11, true}};

/* Timestamps and advertised routers count as header, not payload. */
static size_t icmpv4_header_length(const uint8_t *icmp)
{
    if (icmp[0] == ICMP_TIMESTAMP || icmp[0] == ICMP_TIMESTAMP_REPLY)
        return ICMP_HEADER + 12;
    if (icmp[0] == ICMP_ROUTER_ADVERTISEMENT)
        return ICMP_HEADER + (size_t)icmp[4] * icmp[5] * 4;
    return ICMP_HEADER;
}

static enum counter icmpv4_fault(struct slice message)
{
    uint8_t type = message.data[0];
    if (type >= COUNT_OF(icmpv4_types) || !icmpv4_types[type].code_count)
        return COUNTER_ICMPV4_UNKNOWN_TYPE;
    if (message.data[1] >= icmpv4_types[type].code_count)
        return COUNTER_ICMPV4_UNKNOWN_CODE;
    struct slice quoted = slice_from(message, ICMP_HEADER);
    if (!icmpv4_types[type].quotes || !quoted.length)
        return COUNTER_NONE;
    if (quoted.length < IPV4_HEADER)
        return COUNTER_ICMPV4_IPV4_TRUNC_PKT;
    return quoted.data[0] >> 4 == 4 ? COUNTER_NONE : COUNTER_ICMPV4_IPV4_UNKNOWN_VER;
}

void icmpv4_decode(struct decoding decoding, struct slice rest)
{
    decoding_count(decoding, COUNTER_DECODER_ICMPV4);
    if (rest.length < ICMP_HEADER) {
        decoding_anomaly(decoding, COUNTER_ICMPV4_PKT_TOO_SMALL);
        return;
    }
    enum counter fault = icmpv4_fault(rest);
    size_t header = icmpv4_header_length(rest.data);
    if (header > rest.length || decoding.packet->transport + header > UINT16_MAX) {
        fault = COUNTER_ICMPV4_IPV4_TRUNC_PKT;
        header = ICMP_HEADER;
    }
    if (fault)
        decoding_anomaly(decoding, fault);
    decoding.packet->flags |= PACKET_TRANSPORT;
    decoding_set_payload(decoding, rest, header);
}

static enum counter icmpv6_fault(struct slice message)
{
    enum { ECHO = 128, REDIRECT = 137, LAST_ASSIGNED = 161 };
    uint8_t type = message.data[0], code = message.data[1];
    if (type >= ECHO && type <= LAST_ASSIGNED)
        return type <= REDIRECT && code ? COUNTER_ICMPV6_UNKNOWN_CODE : COUNTER_NONE;
    if (type == 0 || type == 127 || type == 255)
        return COUNTER_ICMPV6_UNKNOWN_TYPE;
    if (type == 100 || type == 101 || type == 200 || type == 201)
        return COUNTER_ICMPV6_EXPERIMENTATION_TYPE;
    if (type >= COUNT_OF(icmpv6_errors) || !icmpv6_errors[type].code_count)
        return COUNTER_ICMPV6_UNASSIGNED_TYPE;
    if (code >= icmpv6_errors[type].code_count)
        return COUNTER_ICMPV6_UNKNOWN_CODE;
    struct slice quoted = slice_from(message, ICMP_HEADER);
    if (quoted.length < IPV6_HEADER)
        return COUNTER_ICMPV6_IPV6_TRUNC_PKT;
    return quoted.data[0] >> 4 == 6 ? COUNTER_NONE : COUNTER_ICMPV6_IPV6_UNKNOWN_VERSION;
}

void icmpv6_decode(struct decoding decoding, struct slice rest)
{
    decoding_count(decoding, COUNTER_DECODER_ICMPV6);
    if (rest.length < ICMP_HEADER) {
        decoding_anomaly(decoding, COUNTER_ICMPV6_PKT_TOO_SMALL);
        return;
    }
    enum { MLD_QUERY = 130, MLD_DONE = 132, HOP_LIMIT_AT = 7 };
    const struct packet *packet = decoding.packet;
    enum counter fault = icmpv6_fault(rest);
    if (!fault && rest.data[0] >= MLD_QUERY && rest.data[0] <= MLD_DONE &&
        packet->frame[packet->network + HOP_LIMIT_AT] != 1)
        fault = COUNTER_ICMPV6_MLD_INVALID_HL;
    if (fault)
        decoding_anomaly(decoding, fault);
    decoding.packet->flags |= PACKET_TRANSPORT;
    decoding_set_payload(decoding, rest, ICMP_HEADER);
}
