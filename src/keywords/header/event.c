/* Tests of what is wrong with a packet: its checksums, and the anomalies that it raised. */
#include <stdio.h>

#include "header.h"
#include "sounder/tcp_audit.h"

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
    bool found = sighting->anomaly == anomaly;
    for (size_t i = 0; i < COUNT_OF(sighting->audited); i++)
        found |= sighting->audited[i] == anomaly;
    enum counter faults[MOST_OPTION_FAULTS];
    for (size_t i = sighting->packet ? packet_option_faults(sighting->packet, faults) : 0; i--;)
        found |= faults[i] == anomaly;
    return sighting->packet && (found || sighting->packet->anomaly == anomaly);
}

static bool has_impossible_fault(const void *data, const struct sighting *sighting)
{
    (void)data, (void)sighting;
    return false;
}

struct excused_event {
    const char *name, *reason;
};

/* These cannot arise, so a rule for one rightly matches no packet. */
static const struct excused_event impossible_events[] = {
    {"decoder.ipv6.exthdr_dupl_eh", "nothing can be read after the first ESP header"},
    {"decoder.afpacket.trunc_pkt", "a cut packet raises ipv4.trunc_pkt or ipv6.trunc_pkt instead"},
    {"stream.wrong_thread", "a flow's packets never reach a wrong thread"},
    {"stream.reassembly_urgent_oob_limit_reached", "urgent data always stays in the stream"},
};

static const struct excused_event foreign_events[] = {
    {"stream.reassembly_no_segment",
     "it names a state of Suricata's memory; see the counter stream.memcap"},
    {"stream.reassembly_insert_memcap",
     "it names a state of Suricata's memory; see the counter stream.memcap"},
};

static const struct {
    const char *other, *name;
} synonyms[] = {
    {"decoder.tcp.invalid_optlen", "decoder.tcp.hlen_too_small"}, /* a length below zero */
    {"stream.3whs_synack_resend_with_different_ack", "stream.3whs_synack_resend_with_diff_ack"},
    {"stream.est_synack_resend_with_different_ack", "stream.est_synack_resend_with_diff_ack"},
};

static bool add_named_event(struct rule_builder *builder, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(foreign_events); i++)
        if (strcmp(name, foreign_events[i].name) == 0)
            return error_set(builder->error, "Sounder does not raise %s: %s", name,
                             foreign_events[i].reason);
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        name = strcmp(name, synonyms[i].other) ? name : synonyms[i].name;
    struct rule *rule = builder->rule;
    struct slice text = slice_of_string(name);
    bool of_decoder = slice_starts_with(text, SLICE("decoder."));
    rule->flags |= RULE_NEEDS_ANOMALY | (of_decoder ? RULE_NEEDS_NO_IP : 0);
    for (size_t i = 0; i < COUNT_OF(impossible_events); i++) {
        if (strcmp(name, impossible_events[i].name) == 0) {
            rule->never_fires = impossible_events[i].reason;
            header_add_test(builder, has_impossible_fault, NULL);
            return true;
        }
    }
    enum counter event = counter_find(text);
    if (counter_is_audited(event))
        rule->flags |= RULE_NEEDS_AUDIT;
    else if ((counter_table[event].kind != COUNTS_ANOMALY && event != COUNTER_TOO_MANY_LAYERS) ||
             !(of_decoder || slice_starts_with(text, SLICE("stream.")) ||
               slice_starts_with(text, SLICE("app_layer."))))
        return error_set(builder->error, "Sounder raises no event named \"%s\"", name);
    header_add_test(builder, has_anomaly, &counter_table[event]);
    return true;
}

static bool add_event(struct rule_builder *builder, const char *prefix, struct slice value)
{
    char joined[96];
    (void)snprintf(joined, sizeof joined, "%s%.*s", prefix, SLICE_FORMAT(value));
    return add_named_event(builder, joined);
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
