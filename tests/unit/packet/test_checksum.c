#include "frames.h"

/* A TCP segment of random bytes, with the checksum that the plain method gives. */
static struct draft *begin_sealed(struct bench *bench, unsigned ip_version, size_t length)
{
    static uint8_t payload[65000];
    uint64_t seed = length;
    for (size_t i = 0; i < length; i++)
        payload[i] = length % 3 ? (uint8_t)chance_below(&seed, 256) : 0xff;
    struct draft *draft = bench_begin(bench, slice_of(payload, length));
    draft_tcp(draft, "");
    uint32_t segment = (uint32_t)draft->length;
    (ip_version == 4 ? draft_ipv4 : draft_ipv6)(draft, IP_TCP);
    /* The addresses end the IP header, so they and the segment lie together. */
    struct slice covered =
        slice_from(slice_of(draft->start, draft->length), ip_version == 4 ? 12 : 8);
    draft_set16(draft, draft->length - segment + 16, plain_checksum(covered, segment + IP_TCP));
    return draft;
}

TEST(agrees_with_the_plain_method_at_any_length)
{
    for (size_t length = 0; length < 65000; length += 1 + length / 100) {
        for (unsigned ip_version = 4; ip_version <= 6; ip_version += 2) {
            struct draft *draft = begin_sealed(*state, ip_version, length);
            assert_true(packet_checksums_valid(bench_decode(*state, LINK_RAW_IP)));
            draft->start[draft->length - 1 - length / 2] ^= 0x10;
            assert_false(packet_checksums_valid(bench_decode(*state, LINK_RAW_IP)));
        }
    }
}

TEST(the_ip_header_has_its_own)
{
    begin_sealed(*state, 4, 10)->start[8]--;
    const struct packet *packet = bench_decode(*state, LINK_RAW_IP);
    assert_true(packet_transport_checksum_valid(packet));
    assert_false(packet_checksums_valid(packet));
}

TEST(what_cannot_be_checked_is_not_called_wrong)
{
    begin_sealed(*state, 4, 10)->length--;
    assert_true(packet_checksums_valid(bench_decode(*state, LINK_RAW_IP)));

    draft_set16(begin_sealed(*state, 4, 10), 2, 0);
    assert_true(packet_checksums_valid(bench_decode(*state, LINK_RAW_IP)));

    struct draft *draft = bench_begin(*state, SLICE("no checksum"));
    draft_udp(draft, 53);
    draft_ipv4(draft, IP_UDP);
    assert_true(packet_checksums_valid(bench_decode(*state, LINK_RAW_IP)));
}

TEST(the_cards_verdict_is_believed)
{
    struct bench *bench = *state;
    for (unsigned ip_version = 4; ip_version <= 6; ip_version += 2) {
        struct draft *draft = begin_sealed(bench, ip_version, 10);
        draft->start[draft->length - 1]++;
        draft_hex(draft, ip_version == 4 ? MACS "0800" : MACS "86dd");
        struct frame frame = {.data = draft->start, .length = (uint32_t)draft->length};
        packet_decode(&bench->decoder, &frame, &bench->packet);
        assert_false(packet_checksums_valid(&bench->packet));
        frame.checksum = FRAME_CHECKSUM_VERIFIED;
        packet_decode(&bench->decoder, &frame, &bench->packet);
        assert_true(packet_checksums_valid(&bench->packet));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(agrees_with_the_plain_method_at_any_length),
        BENCH_TEST(the_ip_header_has_its_own),
        BENCH_TEST(what_cannot_be_checked_is_not_called_wrong),
        BENCH_TEST(the_cards_verdict_is_believed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
