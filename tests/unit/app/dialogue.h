/* Plays both ends of a flow to a parser, and writes down what comes out, a line for each thing. */
#pragma once

#include "../unit.h"
#include "sounder/packet.h"
#include "sounder/proto.h"

struct turn {
    enum direction direction;
    size_t start, length;
    bool lost;
};

struct dialogue {
    enum app app;
    bool over_udp;
    bool described; /* write the EVE object of each logged message */
    buffer_set wanted;
    buffer_set in_hex; /* those of them that are not text */
    const struct expectation *expectation;
    ARRAY_OF(struct turn) turns;
    struct text bytes;
};

void dialogue_add(struct dialogue *dialogue, enum direction direction, struct slice bytes);
void dialogue_gap(struct dialogue *dialogue, enum direction direction, size_t length);
#define CLIENT(dialogue, literal) dialogue_add(dialogue, TO_SERVER, SLICE(literal))
#define SERVER(dialogue, literal) dialogue_add(dialogue, TO_CLIENT, SLICE(literal))

/*
 * The transcript must be `expected` however the stream is cut. Damaged anywhere, it must still not
 * depend on the cuts, and all memory must come back. Frees the dialogue.
 */
void dialogue_expect(struct dialogue *dialogue, const char *expected);
/* For large dialogues: plays once, and gives a counter. Frees the dialogue. */
uint64_t dialogue_count(struct dialogue *dialogue, enum counter counter);
enum probe_result probe_of(enum app app, uint8_t protocol, enum direction direction, uint16_t port,
                           struct slice data);
