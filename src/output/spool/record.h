/* The bytes of a spool's files, in version 1 of the format. */
#pragma once

#include "sounder/text.h"

enum { SPOOL_VERSION = 1, SPOOL_RECORD_HEADER = 32, SPOOL_STATE_SIZE = 40 };

/* Far beyond any count of lines, and far from overflow. */
#define SPOOL_SEQUENCE_LIMIT (UINT64_C(1) << 62)

struct spool_record {
    uint64_t run, sequence;
    struct slice line;
};

void spool_record_write(const struct spool_record *record, struct text *out);
/* Takes the next sound record from `bytes`, and all that is before it. */
bool spool_record_find(struct slice *bytes, struct spool_record *record);

struct spool_state {
    uint64_t delivered, added; /* the numbers of the next line to deliver, and to add */
};

void spool_state_write(struct spool_state state, uint8_t bytes[SPOOL_STATE_SIZE]);
/* False if it is damaged. */
bool spool_state_read(struct slice bytes, struct spool_state *state);
/* The version that a state file names, or 0. */
uint64_t spool_state_version(struct slice bytes);
