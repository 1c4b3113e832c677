#include "sounder/reject.h"

#include "frames.h"

struct answer {
    struct reject reject;
    struct packet packet;
};

/* Builds a reject for the frame that was decoded last, and decodes that in turn. */
static const struct packet *answer_to(struct bench *bench, enum reject_side side, uint32_t withheld,
                                      struct answer *answer)
{
    assert_int_equal(reject_build(&bench->packet, side, withheld, &answer->reject), REJECT_BUILT);
    uint32_t length = (uint32_t)answer->reject.length;
    const struct frame frame = {answer->reject.bytes, 0, length, length,
                                .link = bench->packet.link};
    packet_decode(&bench->decoder, &frame, &answer->packet);
    const struct packet *made = &answer->packet, *cause = &bench->packet;
    assert_true(made->flags & PACKET_TRANSPORT && !made->anomaly && packet_checksums_valid(made));
    bool back = side == REJECT_SENDER;
    assert_true(address_equal(packet_source(made),
                              back ? packet_destination(cause) : packet_source(cause)));
    assert_true(address_equal(packet_destination(made),
                              back ? packet_source(cause) : packet_destination(cause)));
    return made;
}

static void draft_ip(struct draft *draft, unsigned version, uint8_t protocol)
{
    (version == 4 ? draft_ipv4 : draft_ipv6)(draft, protocol);
}

static void assert_reset(const struct packet *reset, uint16_t source_port, uint8_t flags,
                         uint32_t sequence, uint32_t acknowledged)
{
    assert_int_equal(reset->source_port, source_port);
    assert_int_equal(reset->tcp_flags, flags);
    assert_int_equal(packet_tcp_sequence(reset), sequence);
    assert_int_equal(packet_tcp_acknowledged(reset), acknowledged);
    assert_int_equal(reset->payload_length, 0);
}

static void resets_carry_the_numbers_that_each_side_expects(void **state)
{
    struct bench *bench = *state;
    struct answer answer;
    for (unsigned version = 4; version <= 6; version += 2) {
        struct draft *draft = bench_begin(bench, slice_of_string("hello"));
        draft_tcp(draft, "0101080a 00000001 00000002");
        draft_ip(draft, version, IP_TCP);
        bench_decode(bench, LINK_RAW_IP);
        const uint8_t both = TCP_RST | TCP_ACK;
        assert_reset(answer_to(bench, REJECT_SENDER, 0, &answer), 80, both, 9, 12);
        assert_reset(answer_to(bench, REJECT_RECEIVER, 0, &answer), 1000, both, 7, 9);
        assert_reset(answer_to(bench, REJECT_RECEIVER, 8, &answer), 1000, both, UINT32_MAX, 9);

        draft->start[bench->packet.transport + 13] = TCP_SYN;
        bench_decode(bench, LINK_RAW_IP);
        assert_reset(answer_to(bench, REJECT_SENDER, 0, &answer), 80, both, 0, 13);
        assert_reset(answer_to(bench, REJECT_RECEIVER, 0, &answer), 1000, TCP_RST, 7, 0);
    }
}

static void errors_quote_what_fits_and_give_the_receiver_no_payload(void **state)
{
    static const uint8_t payload[3001] = {1};
    struct bench *bench = *state;
    struct answer answer;
    for (unsigned version = 4; version <= 6; version += 2) {
        struct draft *draft = bench_begin(bench, slice_of(payload, sizeof payload));
        draft_udp(draft, 53);
        draft_ip(draft, version, IP_UDP);
        size_t header = bench_decode(bench, LINK_RAW_IP)->transport;
        const struct packet *error = answer_to(bench, REJECT_SENDER, 0, &answer);
        assert_int_equal(packet_icmp_type(error), version == 4 ? 3 : 1);
        assert_int_equal(packet_icmp_code(error), version == 4 ? 10 : 1);
        assert_int_equal(error->frame_length, version == 4 ? 576 : 1280);
        const uint8_t *quote = answer.reject.bytes + header + 8;
        assert_memory_equal(quote, draft->start, error->frame_length - header - 8);

        assert_int_equal(answer_to(bench, REJECT_RECEIVER, 0, &answer)->frame_length,
                         2 * (header + 8));
        assert_int_equal(quote[header - 1], 1); /* to the sender's address */
        assert_int_equal(load_be32(quote + header), 53 << 16 | 1000);
    }
}

static void tags_are_kept_and_stations_swapped(void **state)
{
    struct bench *bench = *state;
    struct draft *draft = bench_begin(bench, slice_of_string("odd"));
    draft_udp(draft, 53);
    draft_ipv4(draft, IP_UDP);
    draft_hex(draft, MACS "88a8 a007 8100 0008 0800");
    bench_decode(bench, LINK_ETHERNET);
    struct answer answer;
    assert_memory_equal(answer_to(bench, REJECT_RECEIVER, 0, &answer)->frame, draft->start, 22);
    const uint8_t *back = answer_to(bench, REJECT_SENDER, 0, &answer)->frame;
    assert_memory_equal(back, draft->start + 6, 6);
    assert_memory_equal(back + 6, draft->start, 6);
    assert_memory_equal(back + 12, draft->start + 12, 10);
}

static void some_packets_get_no_answer(void **state)
{
    enum { IP = 14, BODY = IP + 20, BODY6 = IP + 40 };
    static const struct {
        uint8_t version, protocol, at, byte, outcome;
    } cases[] = {
        {4, IP_TCP, BODY + 13, TCP_RST, REJECT_BARRED},
        {4, IP_TCP, 0, 0xff, REJECT_BARRED},
        {4, IP_TCP, IP + 16, 224, REJECT_BARRED},
        {4, IP_TCP, IP + 12, 239, REJECT_BARRED},
        {6, IP_TCP, IP + 24, 0xff, REJECT_BARRED},
        {4, IP_TCP, IP + 7, 1, REJECT_BARRED}, /* a later fragment */
        {4, IP_TCP, IP + 6, 0x20, REJECT_BUILT},
        {4, IP_ICMP, BODY, 3, REJECT_BARRED},
        {4, IP_ICMP, BODY, 11, REJECT_BARRED},
        {4, IP_ICMP, BODY, 8, REJECT_BUILT},
        {6, IP_ICMP6, BODY6, 2, REJECT_BARRED},
        {6, IP_ICMP6, BODY6, 128, REJECT_BUILT},
        {4, IP_TCP, 13, 6, REJECT_IMPOSSIBLE}, /* ARP */
    };
    struct bench *bench = *state;
    struct reject reject;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct draft *draft = bench_begin(bench, slice_of_string("hello"));
        draft_tcp(draft, "");
        draft_ip(draft, cases[i].version, cases[i].protocol);
        draft_hex(draft, cases[i].version == 4 ? MACS "0800" : MACS "86dd");
        draft->start[cases[i].at] = cases[i].byte;
        assert_int_equal(
            reject_build(bench_decode(bench, LINK_ETHERNET), REJECT_SENDER, 0, &reject),
            cases[i].outcome);
    }
}

static void no_answer_goes_into_a_tunnel_or_behind_labels(void **state)
{
    struct bench *bench = *state;
    struct draft *draft = bench_begin(bench, slice_of_string("hello"));
    draft_tcp(draft, "");
    draft_ipv4(draft, IP_TCP);
    draft_ipv4(draft, 4);
    struct packet inner;
    struct reject reject;
    assert_true(packet_decode_inner(&bench->decoder, bench_decode(bench, LINK_RAW_IP), &inner));
    assert_int_equal(reject_build(&inner, REJECT_SENDER, 0, &reject), REJECT_IMPOSSIBLE);

    draft_hex(draft, MACS "8847 00010140");
    assert_int_equal(bench_decode(bench, LINK_ETHERNET)->ip_version, 4);
    assert_int_equal(reject_build(&bench->packet, REJECT_SENDER, 0, &reject), REJECT_IMPOSSIBLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(resets_carry_the_numbers_that_each_side_expects),
        BENCH_TEST(errors_quote_what_fits_and_give_the_receiver_no_payload),
        BENCH_TEST(tags_are_kept_and_stations_swapped),
        BENCH_TEST(some_packets_get_no_answer),
        BENCH_TEST(no_answer_goes_into_a_tunnel_or_behind_labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
