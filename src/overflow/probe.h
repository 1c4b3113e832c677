/* A probe, and the report that answers it. docs/overflow.md has their one form. */
#pragma once

#include "sounder/slice.h"

enum { PROBE_LENGTH = 40 };

enum probe_kind { PROBE_ASKS = 1, PROBE_REPORTS };

struct probe {
    /* A report repeats these three. */
    uint64_t token;  /* random, so that only who saw the probe can answer */
    uint64_t serial; /* from 1 */
    uint64_t sent;   /* packets for this peer so far */

    uint64_t received; /* packets from the sender's address so far */
    uint8_t room;      /* in percent */
};

void probe_write(const struct probe *probe, enum probe_kind kind, uint8_t bytes[PROBE_LENGTH]);
bool probe_read(struct slice bytes, enum probe_kind kind, struct probe *probe);
