/*
 * Steering turns a block of frames into a batch of items, each with its flow and its worker. A
 * batch takes these steps in turn, and many batches can be on their way at once:
 *
 *   classify   any thread                  decodes, and makes keys and hashes
 *   sequence   one batch at a time         numbers frames, chains the clock, and defragments
 *   arrange    any thread                  lists each shard's packets, and where a second ticks
 *   shard 0..  one batch at a time, each   finds flows, ends old ones, and chooses workers
 *   finish     any thread                  puts the flows' ends among the packets, and makes shares
 *
 * The steps that take one batch at a time take them in capture order. A shard owns the flows of
 * some pairs of addresses. What becomes of a flow depends only on its own packets and on the clock,
 * and flows that end together are ordered by their first packets. So short of a memory cap, the
 * items come in the same order under any number of shards. No function here waits or locks for
 * long: the caller keeps the order.
 */
#pragma once

#include "sounder/flow.h"
#include "sounder/overflow_plan.h"
#include "sounder/pool.h"
#include "sounder/shard.h"

enum { MAX_SHARDS = 32 };

/* A worker's part of a batch. */
struct share {
    uint32_t first, count; /* in `orders` */
    uint32_t weight;
};

/* Valid from steering_finish on. */
struct item_batch {
    struct item *items; /* in capture order */
    size_t count;
    struct share *shares; /* by worker */
    uint32_t *orders;     /* indexes into the items, share by share */
    uint64_t first_frame;
    const struct batch_places *places; /* NULL without --shard */
};

struct steering;
struct digests;

/* `shards` is a power of two. */
struct steering *steering_new(const struct settings *settings, const struct scheduler *scheduler,
                              unsigned shards, struct error *error);
void steering_free(struct steering *steering);
/* Before the first batch. Under --shard, other sensors' packets will then become no items. */
bool steering_keep_to_shard(struct steering *steering, const struct settings *settings, bool live,
                            struct error *error);
/* The shard of this flow among MAX_SHARDS. Among fewer, it is the remainder of that. */
unsigned steering_shard_of(const struct flow_key *key);

/* For a device that makes the same hashes, and knows the same tunnels. */
const uint64_t *steering_hash_seeds(const struct steering *steering);
const struct tunnel_ports *steering_tunnel_ports(const struct steering *steering);

/* While no batch is in flight. It looks at every flow. NULL if none has this ID. */
const struct flow *steering_find_flow(const struct steering *steering, uint64_t flow_id);
/* Before the first batch: reserves addresses for as many flows as the machine has memory for. */
void steering_reserve_more(struct steering *steering);
/* These three are for any thread. The flows' cap cannot be raised past what is reserved. */
struct memory_use steering_flow_memory(const struct steering *steering);
bool steering_limit_flows(struct steering *steering, uint64_t memory_cap, struct error *error);
struct budget *steering_fragment_budget(struct steering *steering);

struct item_batch *item_batch_new(unsigned workers);
/* Once its items are no longer needed, to use it again. */
void item_batch_clear(struct item_batch *batch);
void item_batch_free(struct item_batch *batch);

/* One of these four fills an empty batch. */
void steering_classify(struct steering *steering, struct item_batch *batch,
                       const struct capture_block *block, struct counters *counters);
/* The same, with the decoding and the hashes of a device. */
void steering_classify_digested(struct steering *steering, struct item_batch *batch,
                                const struct digests *digests, struct counters *counters);
void item_batch_advance_clock(struct item_batch *batch, uint64_t time);
void item_batch_end_all(struct item_batch *batch);

/* One tick can end a million flows, which is too many for one batch. */
enum sequence_status {
    SEQUENCE_DONE,
    SEQUENCE_NEEDS_QUIET, /* call again when the shards have finished all earlier batches */
    SEQUENCE_NEEDS_PART,  /* call steering_cut_part, and then this again */
};

enum sequence_status steering_sequence(struct steering *steering, struct item_batch *batch,
                                       bool quiet, struct counters *counters);
/* Moves the first of the batch's work to the empty `part`, which then counts as sequenced. */
void steering_cut_part(struct steering *steering, struct item_batch *batch,
                       struct item_batch *part);
/* Under overflow, every batch takes these two before it is arranged. The caller fills the plan. */
void steering_open_envelopes(struct item_batch *batch, struct envelope_judge *judge,
                             struct counters *counters);
struct overflow_plan *item_batch_overflow_plan(struct item_batch *batch);
void steering_arrange(const struct steering *steering, struct item_batch *batch);
/* `view` belongs to the batch, and goes with it from shard to shard. */
void steering_run_shard(struct steering *steering, unsigned shard, struct item_batch *batch,
                        struct sched_view *view, struct counters *counters);
void steering_finish(struct item_batch *batch);
