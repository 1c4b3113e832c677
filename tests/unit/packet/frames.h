/* Frames built from the inside out: each call puts a header before the bytes so far. */
#pragma once

#include "sounder/packet.h"

#include "../unit.h"

#define MACS "020000000002 020000000001"

enum { DRAFT_MAX_LENGTH = 70000 };

struct draft {
    uint8_t room[DRAFT_MAX_LENGTH];
    uint8_t *start;
    size_t length;
};

/* Decodes frames, each from a heap block of its exact size so that any over-read is caught. */
struct bench {
    struct counters counters;
    struct tunnel_ports ports;
    struct decoder decoder;
    struct draft draft;
    struct packet packet;
    uint8_t *frame;
};

int bench_set_up(void **state);
int bench_tear_down(void **state);
#define BENCH_TEST(name) cmocka_unit_test_setup_teardown(name, bench_set_up, bench_tear_down)

struct draft *bench_begin(struct bench *bench, struct slice payload);
const struct packet *bench_decode(struct bench *bench, enum link_type link);

void draft_hex(struct draft *draft, const char *hex);
void draft_set16(struct draft *draft, size_t at, size_t value);
/* From port 1000. Transport checksums are left zero. */
void draft_udp(struct draft *draft, uint16_t destination_port);
void draft_tcp(struct draft *draft, const char *options);
/* From 10.0.0.1 to 10.0.0.2, and from 2001:db8::1 to 2001:db8::2. */
void draft_ipv4(struct draft *draft, uint8_t protocol);
void draft_ipv6(struct draft *draft, uint8_t protocol);

/* The Internet checksum, computed the plain way. */
uint16_t plain_checksum(struct slice bytes, uint32_t sum);
/* A number below `bound` from a seeded sequence. */
uint32_t chance_below(uint64_t *seed, uint32_t bound);
