/*
 * What a sender believes of one peer, from its reports and from how sending goes. It uses no socket
 * and no clock. Times are in nanoseconds, and never 0.
 */
#pragma once

#include "config.h"
#include "probe.h"

/* Start it zeroed, but for the first three. */
struct standing {
    const struct peer_config *config;
    uint64_t timeout, token;

    bool alive;
    uint8_t reported_room;
    uint64_t last_probe, last_answered; /* serials */
    uint64_t trial;                     /* the serial at the end of a train, or 0 */
    bool passed_trial;
    uint64_t unanswered_since; /* or 0 */
    uint64_t barred_until, crowded_until;
    struct {
        uint64_t since, bytes_before;
    } rate;

    /* Packets. A report may overtake some, so only the least shortfall of a while counts. */
    uint64_t last_received, arrived, unconfirmed;
    struct {
        uint64_t since, least;
    } shortfall;
};

struct sent_totals {
    uint64_t packets, bytes;
};

struct probe standing_next_probe(struct standing *standing, uint64_t now, struct sent_totals sent);
/* False unless it answers a probe that is later than any answered before. */
bool standing_take_report(struct standing *standing, const struct probe *report, uint64_t now,
                          struct sent_totals sent);
/* The way to the peer is full: it gets no new flows for a while. */
void standing_note_congestion(struct standing *standing, uint64_t now);
/* The peer cannot be reached, or no longer listens. */
void standing_note_failure(struct standing *standing, uint64_t now, struct sent_totals sent);
/* After the reports that wait were taken, so that a sender that stalled does not blame its peer. */
void standing_advance(struct standing *standing, uint64_t now, struct sent_totals sent);
unsigned standing_room(const struct standing *standing, uint64_t now);
