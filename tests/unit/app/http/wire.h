/* One connection to a parser, with a record of what it delivers. */
#pragma once

#include "../../unit.h"
#include "http/config.h"
#include "numbers/http.h"
#include "sounder/file.h"
#include "sounder/text.h"

#define ONLY(buffer) BUFFER_BIT(BUFFER_##buffer)
#define SEND(wire, direction, literal) wire_send(wire, direction, SLICE(literal))
#define assert_record(wire, literal) assert_slice_equal(text_slice(&(wire)->record), SLICE(literal))
#define assert_count(wire, counter, count)                                                         \
    assert_int_equal(counter_value(&(wire)->counters, COUNTER_##counter), count)

enum { LONGEST_RECORDED = 200 };

struct wire {
    struct proto_context context; /* first, so that a delivery finds its wire */
    struct proto_config config;
    struct counters counters;
    struct budget budget;
    struct pool pool;
    struct arena scratch;
    void *state;
    size_t cut;
    /* "[value]" for each fresh one of the buffers `shown`; "[origin+length]" for a long one. */
    buffer_set shown;
    struct text record;
    struct text events; /* the JSON of log and fileinfo events */
    const uint8_t *last_window;
};

/* From 1: by the byte, in odd pieces, whole, then 0. */
size_t wire_next_cut(size_t cut);
/* Every buffer is wanted. */
struct wire *wire_open(enum app app, buffer_set shown, size_t cut);
void wire_send(struct wire *wire, enum direction direction, struct slice bytes);
void wire_gap(struct wire *wire, enum direction direction, uint64_t length);
void wire_finish(struct wire *wire);
/* Fails if the parser kept memory. */
void wire_close(struct wire *wire);
/* Appends `plain` in the gzip, zlib or raw form that ISA-L's flag names. */
void add_compressed(struct text *text, struct slice plain, uint16_t form);
