/* Tests of what is wrong with a packet: its checksums, and the anomalies that it raised. */
#include <stdio.h>

#include "header.h"

struct checksum_test {
    uint8_t ip_version;
    uint8_t protocol; /* 0 for the IP header itself */
    bool valid;
};

static bool checksum_passes(const void *data, const struct sighting *sighting)
{
    const struct checksum_test *test = data;
    const struct packet *packet = sighting->packet;
    if (!packet || packet->ip_version != test->ip_version)
        return false;
    if (!test->protocol)
        return packet_ip_checksum_valid(packet) == test->valid;
    return packet_is(packet, test->protocol) &&
           packet_transport_checksum_valid(packet) == test->valid;
}

static bool add_checksum(struct rule_builder *builder, struct slice value, uint8_t ip_version,
                         uint8_t protocol)
{
    bool valid = header_word_is(value, "valid");
    if (!valid && !header_word_is(value, "invalid"))
        return error_set(builder->error, "expected valid or invalid, not \"%.*s\"",
                         SLICE_FORMAT(value));
    struct checksum_test *test = ARENA_NEW(builder->arena, struct checksum_test);
    *test = (struct checksum_test){ip_version, protocol, valid};
    header_add_test(builder, checksum_passes, test);
    return true;
}

bool header_ipv4_csum(struct rule_builder *builder, struct slice value)
{
    return add_checksum(builder, value, 4, 0);
}

bool header_tcpv4_csum(struct rule_builder *builder, struct slice value)
{
    return add_checksum(builder, value, 4, IP_TCP);
}

bool header_tcpv6_csum(struct rule_builder *builder, struct slice value)
{
    return add_checksum(builder, value, 6, IP_TCP);
}

bool header_udpv4_csum(struct rule_builder *builder, struct slice value)
{
    return add_checksum(builder, value, 4, IP_UDP);
}

bool header_udpv6_csum(struct rule_builder *builder, struct slice value)
{
    return add_checksum(builder, value, 6, IP_UDP);
}

bool header_icmpv4_csum(struct rule_builder *builder, struct slice value)
{
    return add_checksum(builder, value, 4, IP_ICMP);
}

bool header_icmpv6_csum(struct rule_builder *builder, struct slice value)
{
    return add_checksum(builder, value, 6, IP_ICMP6);
}

static bool has_anomaly(const void *data, const struct sighting *sighting)
{
    ptrdiff_t anomaly = (const struct counter_info *)data - counter_table;
    return sighting->packet &&
           (sighting->packet->anomaly == anomaly || sighting->anomaly == anomaly);
}

static bool add_event(struct rule_builder *builder, const char *prefix, struct slice value)
{
    char joined[96];
    (void)snprintf(joined, sizeof joined, "%s%.*s", prefix, SLICE_FORMAT(value));
    struct slice name = slice_of_string(joined);
    const struct counter_info *event = &counter_table[counter_find(name)];
    bool of_decoder = slice_starts_with(name, SLICE("decoder."));
    if (event->kind != COUNTS_ANOMALY ||
        !(of_decoder || slice_starts_with(name, SLICE("stream.")) ||
          slice_starts_with(name, SLICE("app_layer."))))
        return error_set(builder->error, "Sounder raises no event named \"%s\"", joined);
    if (of_decoder)
        builder->rule->flags |= RULE_NEEDS_NO_IP;
    header_add_test(builder, has_anomaly, event);
    return true;
}

bool header_decode_event(struct rule_builder *builder, struct slice value)
{
    return add_event(builder, "decoder.", value);
}

bool header_stream_event(struct rule_builder *builder, struct slice value)
{
    return add_event(builder, "stream.", value);
}

bool header_engine_event(struct rule_builder *builder, struct slice value)
{
    return add_event(builder, "", value);
}

bool header_recognition_event(struct rule_builder *builder, struct slice value)
{
    return add_event(builder, "app_layer.", value);
}
