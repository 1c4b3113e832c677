/*
 * Overflow: a live sensor whose ring has passed a mark hands new flows to its peers, in VXLAN.
 *
 * Steering gives each new flow a home, by the batch's plan, and the flow keeps it. A packet of a
 * flow that lives elsewhere still goes to the flow's worker, whose courier sends it. So sending is
 * as parallel as tracking, and keeps the same order.
 *
 * There is no thread here. Whoever reads the next block also probes the peers and reads their
 * reports. A peer answers only the probes that it finds among its captured packets, so a report
 * shows that the whole way works: the link, the peer's filter and ring, and its engine.
 */
#pragma once

#include "sounder/flow.h"
#include "sounder/overflow_plan.h"

struct overflow;

bool overflow_check_settings(const struct settings *settings, struct error *error);
/* If the settings ask for overflow, and this kind of run cannot have it. */
void overflow_warn_if_unused(const struct settings *settings, const struct capture_source *source,
                             bool in_line);
/* Leaves NULL in *overflow if the settings ask for none, or the run cannot have it. */
bool overflow_open(struct overflow **overflow, const struct settings *settings,
                   const struct capture_source *source, bool in_line, struct error *error);
void overflow_close(struct overflow *overflow);

struct sensor_load {
    unsigned ring_percent;
    bool short_of_memory;
};

/* One thread at a time, before each block and a few times a second on a silent link. */
void overflow_tend(struct overflow *overflow, struct sensor_load load, struct counters *counters);

/* These three are for any thread. */
void overflow_make_plan(const struct overflow *overflow, struct overflow_plan *plan);
struct envelope_judge *overflow_judge(struct overflow *overflow);

struct peer_statistics {
    const char *name;
    bool alive, takes_trains;
    unsigned room;
    uint64_t packets, bytes;
};

/* False past the last peer. `overflow` may be NULL. */
bool overflow_peer(const struct overflow *overflow, size_t index,
                   struct peer_statistics *statistics);

/* One worker's packets on their way to the peers. */
struct courier;

struct courier *courier_new(struct overflow *overflow, struct counters *counters);
void courier_free(struct courier *courier);
/*
 * For an item with ITEM_HANDED, whose bytes must last until the next flush. False if the packet has
 * an anomaly that the peer will not see, and so must be inspected here too.
 */
bool courier_take(struct courier *courier, const struct item *item);
void courier_flush(struct courier *courier);
