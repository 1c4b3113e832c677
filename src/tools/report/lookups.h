/*
 * Finds the DNS look-up before each listed alert: the latest answer that gave the flow's client the
 * other end's address. It goes by time, so logs may come in any order, and DNS in a log of its own.
 * Memory grows with the alerts, and not with the answers.
 */
#pragma once

#include "skim.h"
#include "sounder/hash.h"

/* Zero if the alert has no addresses. Times are in microseconds. */
struct meeting {
    uint8_t ends[2][16];  /* the client's address first, if `has_client` */
    uint64_t start, time; /* of the flow and of the alert */
    bool has_client;
};

struct sought {
    uint32_t pair; /* of a client and an address */
    uint64_t deadline;
    uint64_t time, position; /* of the best answer; the position is 0 without one */
};

/* Start it zeroed, and call the functions in this order. */
struct lookups {
    struct names pairs;
    ARRAY_OF(struct sought) sought;
};

struct meeting meeting_of(const struct skimmed *alert);

void lookups_seek(struct lookups *lookups, const struct meeting *meeting);
void lookups_begin(struct lookups *lookups);
void lookups_offer(struct lookups *lookups, const struct skimmed *dns, uint64_t position);
void lookups_end(struct lookups *lookups);
/* The position of the last answer before the flow, or else before the alert; or 0. */
uint64_t lookups_find(const struct lookups *lookups, const struct meeting *meeting);
void lookups_free(struct lookups *lookups);
