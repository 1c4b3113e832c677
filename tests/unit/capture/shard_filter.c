/* The kernel's filter, the glance that XDP and steering take, and the decoder must agree. */
#include "../../../src/capture/shard_filter.h"

#include <stdlib.h>

#include "../unit.h"
#include "sounder/packet.h"
#include "sounder/shard_glance.h"

#define MACS "020000000002 020000000001 "
#define FOUR(protocol) "4500 0000 0001 0000 40" protocol "0000 c0000201 c0000202 "
#define SIX(protocol)                                                                              \
    "6000 0000 0014 " protocol "40 20010db8000000010000000000000005 "                              \
    "20010db8000100000000000900000007 "
#define TCP "9c40 1f40 00000001 00000000 5002 ffff 00000000 "
#define INNER "4500 0028 0001 0000 4006 0000 0a000005 c6336407 " TCP
#define UDP_TO(port) FOUR("11") "c350 " port "0000 0000 "
#define IP4 MACS "0800 "

enum { SHARDS = 3, LONGEST = 256, MUTANTS = 1500 };

static const struct sample {
    const char *hex;
    enum { PLAIN, TUNNEL, UNKNOWN } kind;
} samples[] = {
    {IP4 INNER, PLAIN},
    {MACS "86dd " SIX("06") TCP, PLAIN},
    {MACS "88a8 0001 8100 0002 0800 " INNER, PLAIN},
    {MACS "8847 00064040 000c8140 " INNER, PLAIN},
    {MACS "8864 1100 0001 003e 0057 " SIX("06") TCP, PLAIN},
    {IP4 UDP_TO("0035") "6000 0000 0001 0000 0000 0000 0000 0000", PLAIN},
    {IP4 FOUR("01") "0800 0000 0000 0000", PLAIN},
    {IP4 "4500 0028 0001 2000 4006 0000 0a000005 c6336407 " TCP, PLAIN},
    {IP4 FOUR("04") INNER, TUNNEL},
    {IP4 FOUR("29") SIX("06") TCP, TUNNEL},
    {IP4 FOUR("2f") "b000 0800 00000000 00000007 00000001 " INNER, TUNNEL},
    {IP4 FOUR("2f") "0000 88be " IP4 INNER, TUNNEL},
    {IP4 FOUR("2f") "1000 88be 00000001 10000001 00000000 " IP4 INNER, TUNNEL},
    {IP4 FOUR("2f") "1000 22eb 00000001 20000001 00000000 00000000 " IP4 INNER, TUNNEL},
    {IP4 UDP_TO("12b5") "08000000 00000100 " MACS "8100 0005 0800 " INNER, TUNNEL},
    {IP4 UDP_TO("17c1") "0000 6558 00000100 " IP4 INNER, TUNNEL},
    {IP4 UDP_TO("17c1") "0100 6558 00000100 ffff0100 " IP4 INNER, TUNNEL},
    {IP4 UDP_TO("0868") "30ff 0028 00000007 " INNER, TUNNEL},
    {IP4 UDP_TO("0868") "32ff 002c 00000007 00010000 " INNER, TUNNEL},
    {IP4 UDP_TO("0868") "34ff 0030 00000007 00000085 01000900 " INNER, TUNNEL},
    {MACS "0806 0001 0800 0604 0001 020000000001 0a000005 000000000000 0a000001", UNKNOWN},
    {IP4 FOUR("01") "0303 0000 00000000 " INNER, UNKNOWN},
    {IP4 "4500 0028 0001 2000 4011 0000 0a000005 c6336407 " TCP, UNKNOWN},
    {IP4 UDP_TO("0dd8") SIX("06") TCP, UNKNOWN},
    {IP4 UDP_TO("0dd8") "0000 0001 00000001 " SIX("06") TCP, UNKNOWN},
    {IP4 FOUR("11") "12b5 c350 0000 0000 08000000 00000100 " IP4 INNER, UNKNOWN},
    {IP4 UDP_TO("9090") "0100 0001 01 " IP4 INNER, UNKNOWN},
    {IP4 FOUR("04") FOUR("04") INNER, UNKNOWN},
};

struct bench {
    struct tunnel_ports ports;
    struct counters counters;
    bpf_code filters[SHARDS];
    bool by_frame;
    uint8_t frame[LONGEST];
    uint32_t length;
};

static struct bench *bench_new(bool by_frame)
{
    struct bench *bench = must_allocate(1, sizeof *bench);
    struct settings *settings = settings_new();
    assert_true(tunnel_ports_read(&bench->ports, settings, &(struct error){0}));
    settings_free(settings);
    bench->by_frame = by_frame;
    for (uint32_t i = 0; i < SHARDS; i++) {
        shard_filter_write(&bench->filters[i],
                           &(struct sensor_shard){i, SHARDS, .kernel_enters_tunnels = by_frame},
                           true, &bench->ports);
        code_add(&bench->filters[i], BPF_RET | BPF_K, 1);
    }
    return bench;
}

static void bench_free(struct bench *bench)
{
    for (size_t i = 0; i < SHARDS; i++)
        free(bench->filters[i].items);
    free(bench);
}

static void load(struct bench *bench, const char *hex)
{
    for (bench->length = 0; *hex; hex++) {
        if (*hex == ' ')
            continue;
        int high = ascii_hex_value((uint8_t)*hex++);
        bench->frame[bench->length++] = (uint8_t)(high * 16 + ascii_hex_value((uint8_t)*hex));
    }
    /* The lengths that FOUR and UDP_TO leave open. */
    uint8_t *ip = bench->frame + ETH_HLEN;
    if (ip[0] == 0x45 && !load_be16(ip + 2)) {
        store_be16(ip + 2, bench->length - ETH_HLEN);
        if (ip[9] == IP_UDP)
            store_be16(ip + 24, bench->length - ETH_HLEN - 20);
    }
}

/* A bit for each shard whose filter keeps the frame. */
static unsigned keepers(const struct bench *bench)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < SHARDS; i++)
        kept |= bpf_filter((const struct bpf_insn *)bench->filters[i].items, bench->frame,
                           bench->length, bench->length)
                << i;
    return kept;
}

static bool read_bench(const void *frame, __u32 at, __u8 *bytes, __u32 count)
{
    const struct bench *bench = frame;
    return at + count <= bench->length && memcpy(bytes, bench->frame + at, count);
}

enum { ALL = (1 << SHARDS) - 1 };

static unsigned keepers_at_a_glance(const struct bench *bench)
{
    struct glance glance = {.frame = bench, .tunnels = bench->ports.tunnels};
    return glance_at_frame(&glance, read_bench, ETH_P_TEB, bench->by_frame)
               ? 1U << glance.hash % SHARDS
               : ALL;
}

/* The innermost packet that would have a flow. False if there is none. */
static bool decode(struct bench *bench, unsigned *keeper)
{
    struct decoder decoder = {.counters = &bench->counters, .ports = &bench->ports};
    const struct frame frame = {bench->frame, .length = bench->length,
                                .wire_length = bench->length};
    struct packet packet, inner;
    packet_decode(&decoder, &frame, &packet);
    if (packet.flags & PACKET_CUT) /* live, that is a false length, and no host takes it */
        return false;
    bool is_inner = false;
    for (; packet_decode_inner(&decoder, &packet, &inner); is_inner = true)
        packet = inner;
    if (!(packet.flags & (PACKET_TRANSPORT | PACKET_FRAGMENT)) ||
        (!is_inner && packet.protocol == IP_UDP &&
         bench->ports.tunnels[packet.destination_port] & GLANCE_PORT_TUNNELS))
        return false;
    uint32_t size = packet.ip_version == 4 ? 4 : 16;
    const uint8_t *source = packet.frame + packet.network + (size == 4 ? 12 : 8);
    *keeper =
        1U << shard_hash(glance_fold(source, size), glance_fold(source + size, size)) % SHARDS;
    return true;
}

static void check_samples(bool by_frame)
{
    struct bench *bench = bench_new(by_frame);
    for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
        unsigned expected = ALL;
        load(bench, sample->hex);
        if (sample->kind == PLAIN || (sample->kind == TUNNEL && by_frame))
            assert_true(decode(bench, &expected));
        if (keepers(bench) != expected || keepers_at_a_glance(bench) != expected)
            fail_msg("%s: %x and %x, not %x", sample->hex, keepers(bench),
                     keepers_at_a_glance(bench), expected);
    }
    bench_free(bench);
}

TEST(common_frames_are_dealt_and_the_rest_go_to_all)
{
    check_samples(false);
    check_samples(true);
}

static void check_mutant(struct bench *bench, const char *hex)
{
    unsigned by_filter = keepers(bench), by_glance = keepers_at_a_glance(bench), by_decoder = 0;
    if (by_filter != ALL && by_filter != by_glance)
        fail_msg("from %s: the filter says %x and the glance %x", hex, by_filter, by_glance);
    if (by_glance != ALL && decode(bench, &by_decoder) && by_decoder != by_glance)
        fail_msg("from %s: the glance says %x and the decoder %x", hex, by_glance, by_decoder);
}

TEST(no_damaged_frame_is_lost_or_parted_from_its_flow)
{
    uint32_t random = 1;
    for (int by_frame = 0; by_frame < 2; by_frame++) {
        struct bench *bench = bench_new(by_frame);
        for (size_t i = 0; i < COUNT_OF(samples); i++) {
            for (load(bench, samples[i].hex); bench->length; bench->length--)
                check_mutant(bench, samples[i].hex);
            for (int mutant = 0; mutant < MUTANTS; mutant++) {
                load(bench, samples[i].hex);
                for (int change = 0; change <= mutant % 3; change++) {
                    random = shard_mix(random + 1);
                    bench->frame[(random >> 16) % bench->length] ^=
                        (uint8_t)(mutant % 2 ? random : 1U << random % 8);
                }
                check_mutant(bench, samples[i].hex);
            }
        }
        bench_free(bench);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(common_frames_are_dealt_and_the_rest_go_to_all),
        cmocka_unit_test(no_damaged_frame_is_lost_or_parted_from_its_flow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
