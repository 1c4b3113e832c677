/*
 * What the host and the device exchange. This is both C and OpenCL C. A place is an index into the
 * 32-bit words of its buffer.
 */
#ifndef __OPENCL_VERSION__
#pragma once
#include "../detect/anchor_key.h"
#include "sounder/digest.h"
#endif

struct run_of {
    uint32_t at, count;
};

/* The book: all that the device knows of the rules and the protocols. */

enum { BOOK_APPS = 64, BOOK_PORT_CLASSES = 16, BOOK_PORTS = 1 << 16 };
enum { GUESS_UNKNOWN, GUESS_FAILED }; /* as enum app */

enum { TEST_SOURCE_PORT, TEST_DESTINATION_PORT, TEST_SOURCE, TEST_DESTINATION, RULE_TESTS };

/* What a packet's headers must be for a rule to apply. */
struct book_rule {
    struct run_of sets[RULE_TESTS]; /* sorted pairs of first and last; any value if at 0 */
    uint16_t least_payload, most_payload;
    uint8_t tcp_flags_mask, tcp_flags;
    uint16_t unused;
};

struct book_literal {
    struct run_of rules;
    uint32_t length;
};

/* A struct prefilter. */
struct book_group {
    uint32_t automaton, literals; /* 0 if it has none */
    struct run_of always, anchor_places;
    uint32_t anchor_filter, anchor_runs, anchors, anchor_shift;
};

enum { SIGN_OF_CLIENT = 1, SIGN_OF_SERVER = 2, SIGN_OF_CIPHERTEXT = 4 };

struct book_sign {
    uint64_t bytes, mask;
    uint8_t length, app, kinds;
    uint8_t unused[5];
};

/* Arrays of two are by whether it is TCP, and then by direction. */
struct book {
    uint64_t seeds[6]; /* of the flows' hash */
    uint32_t rules;
    struct run_of groups, signs, header_rules[2][2];
    uint32_t unused;
    uint16_t group_of[2][2][BOOK_APPS][BOOK_PORT_CLASSES];
    uint8_t port_classes[2][2][BOOK_PORTS];
    uint8_t usual_app[2][BOOK_PORTS]; /* of those that have no sign */
    uint8_t first_bytes[BOOK_APPS][256];
    uint8_t tunnel_ports[BOOK_PORTS];
};

/* The input: these facts, a frame_place for each frame, and the frames. */

struct batch_facts {
    uint32_t frame_count;
    uint32_t edition;     /* of the book */
    uint32_t most_frames; /* of a batch, and of the segments that wait */
    uint32_t flow_count, most_waiting_bytes, start_mask;
    uint32_t result_words;
    uint32_t sorts;
};

struct frame_place {
    uint32_t offset, length; /* of length 0 if it is not for the device */
};

/* The results: these tallies, a digest for each frame, and rules and late records. */

enum device_tally {
    DEVICE_RESUMED,
    DEVICE_WAITED,
    DEVICE_FLOWS,
    DEVICE_RECOGNISED,
    DEVICE_EXPIRED,
    DEVICE_BUSY_LANES,
    DEVICE_LANES, /* in units of 32 */
    DEVICE_UNDECODED,
    DEVICE_FRAGMENTS,
    DEVICE_TABLE_FULL,
    DEVICE_HOLES,
    DEVICE_OVERLAPS,
    DEVICE_RESULTS_FULL,
    DEVICE_TALLIES
};

struct batch_results {
    uint32_t tallies[DEVICE_TALLIES];
    uint32_t used;      /* words, which may be more than there are */
    uint32_t last_late; /* the place of a late_record, or 0 */
    uint32_t unused;
};

/* The segment's bytes follow it, so that the host can tell that it holds the same. */
struct late_record {
    struct digest digest;
    uint32_t previous;
};

/* The sizes of what only the device reads: see state.cl. */
enum { SEGMENT_SIZE = 128, FLOW_SLOT_SIZE = 224, WAITING_HEAD_SIZE = 16 };
enum { FLOW_WINDOW = 8, LENGTH_CLASSES = 32, LANES = 32 };
