/* Keywords that test a packet's headers or its flow's totals. header.c lists them. */
#pragma once

#include "sounder/keyword.h"

typedef bool keyword_parser(struct rule_builder *builder, struct slice value);

/* Like builder_add_test, and keeps the rule to packets. */
void header_add_test(struct rule_builder *builder,
                     bool (*passes)(const void *data, const struct sighting *sighting),
                     const void *data);
/* Adds a test of a field, and gives its comparison; or NULL if `value` is none. */
const struct comparison *number_add_test(struct rule_builder *builder, struct slice value,
                                         uint64_t most, field_reader *read);
/* The same for a field of a packet: `read` is called only when there is one. */
const struct comparison *number_add_packet_test(struct rule_builder *builder, struct slice value,
                                                uint64_t most, field_reader *read);

/* Letters that stand for bits, with one of the signs + * ! before or after them. */
enum bits_mode { BITS_EXACTLY, BITS_AT_LEAST, BITS_ANY, BITS_NOT_ALL, BITS_NONE };

struct bits_test {
    enum bits_mode mode;
    uint8_t bits, ignored;
};

struct bit_letters {
    const char *letters;
    const uint8_t *bits; /* one a letter */
};

bool bits_parse(struct rule_builder *builder, struct slice value, struct bit_letters alphabet,
                struct bits_test *test);
bool bits_match(const struct bits_test *test, uint8_t bits);

static inline bool header_is_snort(const struct rule_builder *builder)
{
    return builder->dialect == DIALECT_SNORT2 || builder->dialect == DIALECT_SNORT3;
}

static inline bool header_word_is(struct slice word, const char *name)
{
    return slice_equal_nocase(word, slice_of_string(name));
}

keyword_parser header_ttl, header_tos, header_id, header_ipopts, header_ip_proto, header_l3_proto,
    header_sameip, header_fragbits, header_fragoffset;
keyword_parser header_dsize, header_flags, header_seq, header_ack, header_window, header_mss,
    header_wscale, header_itype, header_icode, header_icmp_id, header_icmp_seq, header_icmpv6_mtu;
keyword_parser header_stream_size, header_flow_age, header_flow_pkts, header_flow_pkts_toserver,
    header_flow_pkts_toclient, header_flow_bytes, header_flow_bytes_toserver,
    header_flow_bytes_toclient;
keyword_parser header_ipv4_csum, header_tcpv4_csum, header_tcpv6_csum, header_udpv4_csum,
    header_udpv6_csum, header_icmpv4_csum, header_icmpv6_csum;
keyword_parser header_vlan_id, header_vlan_layers, header_flow_rate;
keyword_parser header_decode_event, header_stream_event, header_engine_event,
    header_recognition_event;
