/*
 * What the engine's threads decide, as functions of what they see. No thread, lock or clock is
 * involved, so the model behind `compare --predict` makes its choices with the same code.
 */
#pragma once

#include "sounder/steering.h"

enum {
    BATCHES_PER_THREAD = 16,
    ENOUGH_SHARES = 2,      /* in a worker's queue; with fewer it produces */
    FULL_WEIGHT = 56 << 10, /* of a parcel, in bytes to scan: it makes the locks negligible */
    WEIGHT_OF_A_JOB = 128,
    WAITING_PER_HELPER = 2, /* parcels; with more waiting, a tracker inspects its own */
};

struct crew {
    unsigned workers;
    bool dedicated_producer; /* it is the thread after the last worker */
};

/* In batches, unless `memory` allows fewer. */
static inline uint32_t choose_ring_size(struct crew crew)
{
    _Static_assert(BATCHES_PER_THREAD * (MAX_WORKERS + 1) <= MOST_BATCHES, "any crew has its ring");
    return BATCHES_PER_THREAD * (crew.workers + 1);
}

/* How many blocks may be read and not yet sequenced. */
static inline unsigned choose_most_unsequenced(struct crew crew)
{
    return crew.dedicated_producer ? 1 : crew.workers + 1;
}

/* Blocks that are read and not yet sequenced count against the ring too. */
static inline bool may_read_block(struct crew crew, uint32_t ring_size, uint64_t unsequenced,
                                  uint64_t in_ring)
{
    return unsequenced < choose_most_unsequenced(crew) && unsequenced + in_ring < ring_size;
}

/* Each shard costs a batch a few cache misses, so there are no more than keep the threads apart. */
static inline unsigned choose_shards(struct crew crew)
{
    if (crew.workers == 1 || crew.dedicated_producer)
        return 1;
    unsigned shards = 4;
    while (shards < MIN_OF(crew.workers, MAX_SHARDS))
        shards *= 2;
    return shards;
}

static inline bool may_produce(struct crew crew, unsigned thread)
{
    return thread == crew.workers || !crew.dedicated_producer;
}

/*
 * A worker produces while it still has a share queued, so that the others need not run dry.
 * Packets that are read early may leave the cache, though. So a lone worker, and one that will
 * track what it reads in a relay, first empties its queue.
 */
static inline bool is_short_of_work(struct crew crew, unsigned thread, uint32_t queued_shares,
                                    bool relaying)
{
    return may_produce(crew, thread) &&
           queued_shares < (crew.workers > 1 && !relaying ? ENOUGH_SHARES : 1U);
}

/* Whether a worker may begin its share. `finished` is that of the handover's `from`. */
static inline bool handover_allows(const struct handover *handover, unsigned worker,
                                   uint64_t finished)
{
    return !handover->needed || handover->to != worker || finished > handover->after;
}

/* With enough waiting to keep the others busy, a parcel is inspected where its bytes are cached. */
static inline bool tracker_inspects_parcel(struct crew crew, size_t waiting_parcels)
{
    return waiting_parcels >= (size_t)WAITING_PER_HELPER * (crew.workers - 1);
}
