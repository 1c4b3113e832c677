/* What is sent of a packet decodes, at the peer, to that packet. */
#include "../../../src/overflow/envelope.h"
#include "../unit.h"

#include <stdlib.h>

enum { LARGEST = 66000 };

#define MACS "\1\2\3\4\5\6\7\10\11\12\13\14"

struct bench {
    struct counters counters;
    struct tunnel_ports ports;
    uint8_t captured[LARGEST], received[MOST_ENVELOPES][LARGEST];
};

static struct packet decode(struct bench *bench, struct slice bytes, uint8_t link)
{
    struct packet packet;
    const struct frame frame = {bytes.data, 1, (uint32_t)bytes.length, (uint32_t)bytes.length,
                                .link = link};
    packet_decode(&(struct decoder){&bench->counters, &bench->ports, 0}, &frame, &packet);
    return packet;
}

/* UDP with a payload of `size`, behind `link_header`. */
static struct packet capture(struct bench *bench, struct slice link_header, uint8_t link,
                             unsigned ip_version, size_t size)
{
    memset(bench->captured, 0, sizeof bench->captured);
    uint8_t *ip = mempcpy(bench->captured, link_header.data, link_header.length);
    uint8_t *udp = ip + (ip_version == 4 ? 24 : 40);
    if (ip_version == 4) {
        memcpy(ip, "\x46\0\0\0\0\7\0\0\x40\x11\0\0\12\0\0\1\12\0\0\2\1\1\1", 24);
        store_be16(ip + 2, 32 + size);
    } else {
        memcpy(ip, "\x60\0\0\0\0\0\x11\x40\x20\1", 11);
        store_be16(ip + 4, 8 + size);
    }
    store_be16(udp, 1000);
    store_be16(udp + 2, 2000);
    store_be16(udp + 4, 8 + size);
    for (size_t i = 0; i < size; i++)
        udp[8 + i] = (uint8_t)(i % 251);
    return decode(bench, slice_of(bench->captured, (size_t)(udp - bench->captured) + 8 + size),
                  link);
}

static struct packet deliver(struct bench *bench, const struct envelope *envelope, size_t index)
{
    assert_slice_equal(slice_of(envelope->head, VXLAN_HEADER_LENGTH),
                       SLICE("\x08\0\0\0\xf1\x0f\x05\0"));
    size_t length = envelope->head_length + envelope->body.length;
    assert_true(length <= LARGEST_UDP_PAYLOAD);
    uint8_t *bytes = bench->received[index];
    memcpy(mempcpy(bytes, envelope->head, envelope->head_length), envelope->body.data,
           envelope->body.length);
    return decode(bench, slice_from(slice_of(bytes, length), VXLAN_HEADER_LENGTH), LINK_ETHERNET);
}

static void assert_arrives(struct bench *bench, const struct packet *sent, size_t count)
{
    struct envelope envelopes[MOST_ENVELOPES];
    assert_int_equal(envelopes_make(sent, 5, 9, envelopes), count);
    struct settings *settings = settings_new();
    struct defrag *defrag = defrag_new(settings, &(struct error){0});
    struct packet whole = deliver(bench, envelopes, 0);
    void *datagram = NULL;
    for (size_t i = 0; count > 1 && i < count; i++) {
        struct packet piece = deliver(bench, &envelopes[i], i);
        assert_true(piece.flags & PACKET_FRAGMENT && packet_ip_checksum_valid(&piece));
        datagram = defrag_add(defrag, &(struct decoder){&bench->counters, &bench->ports, 0}, &piece,
                              0, 1, &whole);
    }
    assert_true(packet_is(&whole, IP_UDP));
    assert_true(!whole.anomaly || whole.anomaly == sent->anomaly);
    assert_slice_equal(packet_payload(&whole), packet_payload(sent));
    assert_memory_equal(whole.vlans, sent->vlans, sizeof whole.vlans);
    assert_int_equal(whole.network, 14 + 4 * (!!sent->vlans[0] + !!sent->vlans[1]));
    free(datagram);
    defrag_free(defrag);
    settings_free(settings);
}

TEST(only_ethernet_and_tags_go_as_they_came)
{
    const struct {
        struct slice header;
        uint8_t link;
        bool unchanged;
    } cases[] = {
        {SLICE(MACS "\x08\0"), LINK_ETHERNET, true},
        {SLICE(MACS "\x88\xa8\xe0\7\x81\0\0\11\x08\0"), LINK_ETHERNET, true},
        {SLICE(MACS "\x91\0\0\7\x08\0"), LINK_ETHERNET, false},
        {SLICE(MACS "\x81\0\0\1\x81\0\0\2\x81\0\0\3\x08\0"), LINK_ETHERNET, false},
        {SLICE(MACS "\x81\0\0\7\x88\x47\0\2\1\x40"), LINK_ETHERNET, false},
        {SLICE(MACS "\x88\x64\x11\0\0\1\0\x2c\0\x21"), LINK_ETHERNET, false},
        {SLICE(""), LINK_RAW_IP, false},
    };
    struct bench *bench = must_allocate(1, sizeof *bench);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct packet packet = capture(bench, cases[i].header, cases[i].link, 4, 10);
        assert_int_equal(envelope_holds_frame(&packet), cases[i].unchanged);
        assert_arrives(bench, &packet, 1);
    }
    free(bench);
}

TEST(what_was_reassembled_or_is_too_large_goes_in_two_fragments)
{
    struct bench *bench = must_allocate(1, sizeof *bench);
    for (unsigned version = 4; version <= 6; version += 2) {
        struct slice header = version == 4 ? SLICE(MACS "\x81\0\0\1\x81\0\0\2\x08\0")
                                           : SLICE(MACS "\x81\0\0\1\x81\0\0\2\x86\xdd");
        for (size_t size = 0; size < 40; size++) {
            struct packet packet = capture(bench, header, LINK_ETHERNET, version, size);
            packet.flags |= PACKET_REASSEMBLED;
            assert_arrives(bench, &packet, size ? 2 : 1);
        }
        for (size_t size = 65420; size <= (version == 4 ? 65503 : 65527); size++) {
            struct packet packet = capture(bench, header, LINK_ETHERNET, version, size);
            bool fits = packet.frame_length + VXLAN_HEADER_LENGTH <= LARGEST_UDP_PAYLOAD;
            assert_arrives(bench, &packet, fits ? 1 : 2);
        }
    }
    free(bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_ethernet_and_tags_go_as_they_came),
        cmocka_unit_test(what_was_reassembled_or_is_too_large_goes_in_two_fragments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
