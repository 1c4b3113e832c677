#include "frames.h"

#define PAYLOAD SLICE("payload")
#define SNAP "aaaa03 000000 0800"
#define QOS_DATA "8801 0000" MACS "020000000003 0000 0000"

struct wrapping {
    const char *header;
    enum link_type link;
    uint8_t carrier; /* the IP protocol of a tunnel, else 0 */
    uint16_t port;
};

/* Each goes before an IPv4 packet. */
static const struct wrapping wrappings[] = {
    {MACS "0800", LINK_ETHERNET, 0, 0},
    {"", LINK_RAW_IP, 0, 0},
    {"02000000", LINK_LOOPBACK, 0, 0},
    {"00000002", LINK_LOOPBACK, 0, 0},
    {"0000 0001 0006 0000000000000000 0800", LINK_COOKED, 0, 0},
    {"0800 0000 00000002 0001 0006 0000000000000000", LINK_COOKED2, 0, 0},
    {"ff03 0021", LINK_PPP, 0, 0},
    {"21", LINK_PPP, 0, 0},
    {MACS "88a8 000a 8100 0014 8100 001e 0800", LINK_ETHERNET, 0, 0},
    {MACS "8926 00000000 0800", LINK_ETHERNET, 0, 0},
    {MACS "88e7 00000001" MACS "0800", LINK_ETHERNET, 0, 0},
    {MACS "8903 0000" MACS "0800", LINK_ETHERNET, 0, 0},
    {MACS "8864 1100 0001 0030 0021", LINK_ETHERNET, 0, 0},
    {MACS "8847 00064040 00065140", LINK_ETHERNET, 0, 0},
    {MACS "8847 00065140 00000000" MACS "0800", LINK_ETHERNET, 0, 0},
    {MACS "894f 0fc3 0203 000001ff 00000000" MACS "0800", LINK_ETHERNET, 0, 0},
    {"0f00 0800", LINK_HDLC, 0, 0},
    {MACS "8100 0005 0043" SNAP, LINK_ETHERNET, 0, 0},
    {"8883 0000" MACS "020000000003 0000 020000000004 0000 00000000" SNAP, LINK_WIFI, 0, 0},
    {"0000 0900 02000000 20" QOS_DATA "0000" SNAP, LINK_RADIOTAP, 0, 0},
    {"0001 1000 69000000 0900 0100 aa000000" QOS_DATA SNAP, LINK_PPI, 0, 0},
    {"02000001 0800 0100 08000100 3f00 0900", LINK_NFLOG, 0, 0},
    {"05020000 00000000", LINK_PFLOG, 0, 0},
    {"", LINK_RAW_IP, 4, 0},
    {"0000 8210" QOS_DATA SNAP, LINK_RAW_IP, IP_GRE, 0},
    {"00000009 aabbccdd" MACS "0800", LINK_RAW_IP, 115, 0},
    {"4202 0000 0001 0002 0001 00 ff03 0021", LINK_RAW_IP, IP_UDP, 1701},
    {"34ff 0043 00000001 00000085 01000900", LINK_RAW_IP, IP_UDP, 2152},
    {"0100 0001 00 0a01ff 01" MACS "0800", LINK_RAW_IP, IP_UDP, 37008},
    {"00100300 00000000" QOS_DATA SNAP, LINK_RAW_IP, IP_UDP, 5247},
    {"0000 0800", LINK_RAW_IP, IP_GRE, 0},
    {"b000 6558 00000000 00000001 00000002" MACS "0800", LINK_RAW_IP, IP_GRE, 0},
    {"4000 0800 00000000 08000004 0a000009 00000000", LINK_RAW_IP, IP_GRE, 0},
    {"3081 880b 00300001 00000001 00000001 ff03 0021", LINK_RAW_IP, IP_GRE, 0},
    {"0000 88be" MACS "0800", LINK_RAW_IP, IP_GRE, 0},
    {"1000 88be 00000001 10000001 00000000" MACS "0800", LINK_RAW_IP, IP_GRE, 0},
    {"0000 22eb 20000001 00000000 00000001 0000000000000000" MACS "0800", LINK_RAW_IP, IP_GRE, 0},
    {"0000 22eb 20000001 00000000 00000800", LINK_RAW_IP, IP_GRE, 0},
    {"08000000 00002a00" MACS "0800", LINK_RAW_IP, IP_UDP, 4789},
    {"0100 0800 00002a00 ffff0100", LINK_RAW_IP, IP_UDP, 6081},
};

static struct draft *begin_wrapped(struct bench *bench, const struct wrapping *wrapping)
{
    struct draft *draft = bench_begin(bench, PAYLOAD);
    draft_tcp(draft, "0101080a 00000001 00000002");
    draft_ipv4(draft, IP_TCP);
    draft_hex(draft, wrapping->header);
    if (wrapping->port)
        draft_udp(draft, wrapping->port);
    if (wrapping->carrier)
        draft_ipv4(draft, wrapping->carrier);
    return draft;
}

TEST(every_wrapping_gives_the_same_segment)
{
    struct bench *bench = *state;
    for (size_t i = 0; i < COUNT_OF(wrappings); i++) {
        begin_wrapped(bench, &wrappings[i]);
        bench->decoder.vni = 0;
        struct packet packet = *bench_decode(bench, wrappings[i].link);
        assert_int_equal(packet_decode_inner(&bench->decoder, &bench->packet, &packet),
                         wrappings[i].carrier != 0);
        assert_int_equal(packet.flags,
                         PACKET_TRANSPORT | (wrappings[i].carrier ? PACKET_INNER : 0));
        bool has_vni = wrappings[i].port == 4789 || wrappings[i].port == 6081;
        assert_int_equal(bench->decoder.vni, has_vni ? 42 : 0);
        assert_int_equal(packet.anomaly, COUNTER_NONE);
        assert_int_equal(packet_source(&packet).low, 0x0a000001);
        assert_int_equal(packet.source_port, 1000);
        assert_int_equal(packet.destination_port, 80);
        assert_int_equal(packet.tcp_flags, TCP_PSH | TCP_ACK);
        assert_int_equal(packet_tcp_sequence(&packet), 7);
        assert_int_equal(packet.time, 5);
        assert_int_equal(packet.interface, 3);
        assert_slice_equal(packet_payload(&packet), PAYLOAD);
    }
    assert_int_equal(counter_value(&bench->counters, COUNTER_DECODER_TCP), COUNT_OF(wrappings));
}

TEST(the_outer_two_vlans_are_kept)
{
    begin_wrapped(*state, &(struct wrapping){.header = MACS "88a8 e00a 8100 0014 8100 001e 0800"});
    const struct packet *packet = bench_decode(*state, LINK_ETHERNET);
    assert_int_equal(packet->vlans[0], 10);
    assert_int_equal(packet->vlans[1], 20);
}

TEST(padding_is_not_payload_and_a_cut_is_measured)
{
    struct draft *draft = begin_wrapped(*state, &wrappings[0]);
    size_t total = draft->length - 14;
    draft_set16(draft, 16, total - 4);
    assert_slice_equal(packet_payload(bench_decode(*state, LINK_ETHERNET)), SLICE("pay"));

    draft_set16(draft, 16, 0);
    const struct packet *packet = bench_decode(*state, LINK_ETHERNET);
    assert_slice_equal(packet_payload(packet), PAYLOAD);
    assert_int_equal(packet->anomaly, COUNTER_NONE);

    draft_set16(draft, 16, total + 100);
    packet = bench_decode(*state, LINK_ETHERNET);
    assert_slice_equal(packet_payload(packet), PAYLOAD);
    assert_int_equal(packet->anomaly, COUNTER_IPV4_TRUNC_PKT);
    assert_int_equal(packet_missing_length(packet), 100);
}

struct body_case {
    const char *body;
    enum counter anomaly;
    uint8_t ip_version, protocol, payload_length;
};

#define TCP_UP_TO_OFFSET "03e8 0050 00000000 00000000"

static const struct body_case body_cases[] = {
    {"0800 0000 00010001 aabb", COUNTER_NONE, 4, IP_ICMP, 2},
    {"0d00 0000 00010001 000000000000000000000000 aa", COUNTER_NONE, 4, IP_ICMP, 1},
    {"0d00 0000 00010001 aa", COUNTER_ICMPV4_IPV4_TRUNC_PKT, 4, IP_ICMP, 1},
    {"0800 0000 0001", COUNTER_ICMPV4_PKT_TOO_SMALL, 4, IP_ICMP, 0},
    {"0809 0000 00010001", COUNTER_ICMPV4_UNKNOWN_CODE, 4, IP_ICMP, 0},
    {"8000 0000 00010001 aabb", COUNTER_NONE, 6, IP_ICMP6, 2},
    {"8000 0000 00010001 aabb", COUNTER_IPV4_ICMPV6, 4, IP_ICMP6, 0},
    {"0100 0000 00000000 60", COUNTER_ICMPV6_IPV6_TRUNC_PKT, 6, IP_ICMP6, 1},
    {"0001 0002 00000000 00000000 aabb", COUNTER_NONE, 4, IP_SCTP, 2},
    {"00000001 00000001 aabb", COUNTER_NONE, 4, 50, 2},
    {"aabb", COUNTER_NONE, 4, 99, 0},
    {"aabb", COUNTER_IPV6_UNKNOWN_NEXT_HEADER, 6, 99, 0},
    {"0002 0800 aabb", COUNTER_GRE_WRONG_VERSION, 4, IP_GRE, 0},
    {"0001 0002 0009 0000 aabb", COUNTER_NONE, 4, IP_UDP, 1},
    {"0001 0002 000b 0000 aabb", COUNTER_UDP_PKT_TOO_SMALL, 4, IP_UDP, 0},
    {"0001 0002 0007 0000 aabb", COUNTER_UDP_LEN_INVALID, 4, IP_UDP, 0},
    {TCP_UP_TO_OFFSET "4002 0000 00000000", COUNTER_TCP_HLEN_TOO_SMALL, 4, IP_TCP, 0},
    {TCP_UP_TO_OFFSET "8002 0000 00000000", COUNTER_TCP_PKT_TOO_SMALL, 4, IP_TCP, 0},
    {TCP_UP_TO_OFFSET "6002 0000 00000000 02090000 aa", COUNTER_TCP_OPT_INVALID_LEN, 4, IP_TCP, 1},
    {TCP_UP_TO_OFFSET "6002 0000 00000000 04020402", COUNTER_TCP_OPT_DUPLICATE, 4, IP_TCP, 0},
    {"3300 010400000000 1101 0000 00000001 00000001 0001 0002 0009 0000 aa",
     COUNTER_IPV6_HOPOPTS_ONLY_PADDING, 6, 0, 1},
    {"1100 0000 00000001 0001 0002 0009 0000 aa", COUNTER_IPV6_EXTHDR_USELESS_FH, 6, 44, 1},
    {"1100 0001 00000001 0001 0002 0009 0000 aa", COUNTER_IPV6_FRAG_INVALID_LENGTH, 6, 44, 0},
    {"1101 010400000000", COUNTER_IPV6_TRUNC_EXTHDR, 6, 60, 0},
    {"3b00 010900000000", COUNTER_IPV6_EXTHDR_INVALID_OPTLEN, 6, 60, 0},
};

static void begin_body_case(struct bench *bench, const struct body_case *test)
{
    struct draft *draft = bench_begin(bench, SLICE(""));
    draft_hex(draft, test->body);
    (test->ip_version == 4 ? draft_ipv4 : draft_ipv6)(draft, test->protocol);
    draft_hex(draft, test->ip_version == 4 ? MACS "0800" : MACS "86dd");
}

TEST(payloads_and_anomalies)
{
    for (size_t i = 0; i < COUNT_OF(body_cases); i++) {
        begin_body_case(*state, &body_cases[i]);
        const struct packet *packet = bench_decode(*state, LINK_ETHERNET);
        assert_int_equal(packet->anomaly, body_cases[i].anomaly);
        assert_int_equal(packet->payload_length, body_cases[i].payload_length);
    }
}

static bool is_tunnel_after(struct bench *bench, const char *prefix, size_t at, uint8_t byte)
{
    struct draft *draft = bench_begin(bench, PAYLOAD);
    draft_ipv6(draft, 99);
    draft->start[at] = byte;
    draft_hex(draft, prefix);
    draft_udp(draft, 40000);
    draft_ipv4(draft, IP_UDP);
    draft_hex(draft, MACS "0800");
    return bench_decode(bench, LINK_ETHERNET)->flags & PACKET_TUNNEL;
}

TEST(teredo_must_look_exactly_like_ipv6)
{
    assert_true(is_tunnel_after(*state, "", 0, 0x60));
    assert_true(is_tunnel_after(*state, "0000 1234 01020304", 0, 0x60));
    assert_false(is_tunnel_after(*state, "", 0, 0x70));
    assert_false(is_tunnel_after(*state, "", 5, 6)); /* another length */
    assert_false(is_tunnel_after(*state, "", 6, 0)); /* hop-by-hop, with no room for it */
    assert_false(is_tunnel_after(*state, "", 7, 0)); /* no hops left */
}

TEST(headers_past_the_reach_of_an_offset_are_counted)
{
    struct draft *draft = begin_wrapped(*state, &(struct wrapping){.header = "0001 0800"});
    while (draft->length < 66000)
        draft_hex(draft, "0001 8100");
    draft_hex(draft, MACS "8100");
    assert_int_equal(bench_decode(*state, LINK_ETHERNET)->ip_version, 0);
    struct bench *bench = *state;
    assert_int_equal(counter_value(&bench->counters, COUNTER_DECODER_HEADERS_TOO_LONG), 1);
}

static void check_bounds(struct bench *bench, enum link_type link)
{
    struct packet packet = *bench_decode(bench, link), outer;
    do {
        outer = packet;
        assert_true(outer.network <= outer.transport && outer.transport <= outer.payload);
        assert_true(outer.payload + outer.payload_length <= outer.frame_length);
        assert_true(outer.frame_length <= bench->draft.length);
        struct slice option;
        if (packet_tcp_option(&outer, 8, &option))
            assert_true(option.data + option.length <= outer.frame + outer.payload);
        (void)packet_checksums_valid(&outer);
    } while (packet_decode_inner(&bench->decoder, &outer, &packet));
}

static void check_bounds_when_damaged(struct bench *bench, enum link_type link)
{
    struct draft *draft = &bench->draft;
    uint64_t seed = 1;
    for (unsigned round = 0; round < 2000; round++) {
        size_t length = draft->length;
        uint8_t *victim = draft->start + chance_below(&seed, (uint32_t)length), was = *victim;
        *victim = (uint8_t)chance_below(&seed, 256);
        if (round % 2)
            draft->length = chance_below(&seed, (uint32_t)length);
        check_bounds(bench, link);
        *victim = was;
        draft->length = length;
    }
}

TEST(offsets_stay_within_damaged_frames)
{
    for (size_t i = 0; i < COUNT_OF(wrappings); i++) {
        begin_wrapped(*state, &wrappings[i]);
        check_bounds_when_damaged(*state, wrappings[i].link);
    }
    for (size_t i = 0; i < COUNT_OF(body_cases); i++) {
        begin_body_case(*state, &body_cases[i]);
        check_bounds_when_damaged(*state, LINK_ETHERNET);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(every_wrapping_gives_the_same_segment),
        BENCH_TEST(the_outer_two_vlans_are_kept),
        BENCH_TEST(padding_is_not_payload_and_a_cut_is_measured),
        BENCH_TEST(payloads_and_anomalies),
        BENCH_TEST(teredo_must_look_exactly_like_ipv6),
        BENCH_TEST(headers_past_the_reach_of_an_offset_are_counted),
        BENCH_TEST(offsets_stay_within_damaged_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
