#include "frames.h"

#include <stdlib.h>

int bench_set_up(void **state)
{
    struct bench *bench = must_allocate(1, sizeof *bench);
    bench->decoder.counters = &bench->counters;
    bench->decoder.ports = &bench->ports;
    struct settings *settings = settings_new();
    struct error error;
    assert_true(tunnel_ports_read(&bench->ports, settings, &error));
    settings_free(settings);
    *state = bench;
    return 0;
}

int bench_tear_down(void **state)
{
    struct bench *bench = *state;
    free(bench->frame);
    free(bench);
    return 0;
}

static uint8_t *draft_grow(struct draft *draft, size_t length)
{
    INVARIANT(draft->length + length <= DRAFT_MAX_LENGTH);
    draft->length += length;
    draft->start = draft->room + DRAFT_MAX_LENGTH - draft->length;
    return draft->start;
}

struct draft *bench_begin(struct bench *bench, struct slice payload)
{
    bench->draft.length = 0;
    memcpy(draft_grow(&bench->draft, payload.length), payload.data, payload.length);
    return &bench->draft;
}

const struct packet *bench_decode(struct bench *bench, enum link_type link)
{
    uint32_t length = (uint32_t)bench->draft.length;
    free(bench->frame);
    bench->frame = must_allocate(MAX_OF(length, 1), 1);
    memcpy(bench->frame, bench->draft.start, length);
    struct frame frame = {bench->frame, 5, length, length, (uint8_t)link, .interface = 3};
    packet_decode(&bench->decoder, &frame, &bench->packet);
    return &bench->packet;
}

void draft_hex(struct draft *draft, const char *hex)
{
    for (size_t at = strlen(hex); at;) {
        if (hex[--at] == ' ')
            continue;
        int low = ascii_hex_value((uint8_t)hex[at]), high = ascii_hex_value((uint8_t)hex[--at]);
        *draft_grow(draft, 1) = (uint8_t)(high * 16 + low);
    }
}

void draft_set16(struct draft *draft, size_t at, size_t value)
{
    draft->start[at] = (uint8_t)(value >> 8);
    draft->start[at + 1] = (uint8_t)value;
}

void draft_udp(struct draft *draft, uint16_t destination_port)
{
    draft_hex(draft, "03e8 0000 0000 0000");
    draft_set16(draft, 2, destination_port);
    draft_set16(draft, 4, draft->length);
}

void draft_tcp(struct draft *draft, const char *options)
{
    size_t payload = draft->length;
    draft_hex(draft, options);
    draft_hex(draft, "03e8 0050 00000007 00000009 0018 2000 0000 0000");
    draft->start[12] = (uint8_t)((draft->length - payload) / 4 << 4);
}

void draft_ipv4(struct draft *draft, uint8_t protocol)
{
    draft_hex(draft, "4500 0000 0001 0000 4000 0000 0a000001 0a000002");
    draft_set16(draft, 2, draft->length);
    draft->start[9] = protocol;
    draft_set16(draft, 10, plain_checksum(slice_of(draft->start, 20), 0));
}

void draft_ipv6(struct draft *draft, uint8_t protocol)
{
    draft_hex(draft, "60000000 0000 0040 20010db8000000000000000000000001 "
                     "20010db8000000000000000000000002");
    draft_set16(draft, 4, draft->length - 40);
    draft->start[6] = protocol;
}

uint16_t plain_checksum(struct slice bytes, uint32_t sum)
{
    for (size_t i = 0; i < bytes.length; i++)
        sum += (uint32_t)bytes.data[i] << (i % 2 ? 0 : 8);
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t)~sum;
}

uint32_t chance_below(uint64_t *seed, uint32_t bound)
{
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(*seed >> 33) % bound;
}
