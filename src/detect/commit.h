/* What the files of commit share. */
#pragma once

#include "detector.h"

/* Whether the flow's bits and integers allow the rule. */
static inline bool gate_is_open(const struct plan *plan, const struct flow_memory *memory,
                                const struct job *job)
{
    return !(plan->flags & PLAN_GATED) ||
           (job->sighting.totals &&
            flow_options_allow(plan->rule->flow_options, &memory->variables));
}

/* Names one direction of one file or part. With the transaction, it is unique in its flow. */
static inline uint64_t part_key(const struct message *message, uint32_t part)
{
    return (uint64_t)part << 16 | (uint64_t)message->parser_number << 8 | message->direction;
}

/* commit.c */
void commit_fire(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                 const struct plan *plan, enum outcome outcome);
/*
 * Fires a rule that needs no watch, if it matches. True if it matched, now or earlier in the
 * transaction.
 */
bool commit_plain(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                  const struct finding *finding);

/* stream_watch.c */
void commit_stream(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                   const struct finding *findings, size_t count);
void commit_sweep(const struct commit *commit, struct flow_memory *memory, const struct job *job);
/* Keeps the watches of the rules that a reload has left as they were. */
void stream_watches_renumber(const struct detector *detector, struct bytes *watched);

/* file_watch.c */
struct file_sweep {
    struct job job;
    struct message message;
    bool whole; /* it begins with the file */
};

/* Copies a job that holds a window of a file, and widens that to all the bytes that were kept. */
void file_sweep_widen(struct file_sweep *sweep, const struct job *job, struct arena *scratch);
void commit_message(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                    const struct finding *findings, size_t count);
void file_watches_renumber(const struct detector *detector, struct bytes *begun);

/* early_watch.c */
void commit_early(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                  const struct finding *findings, size_t count);
/* For a message with a whole window. */
void early_watches_follow(struct bytes *early, const struct message *message);
void early_watches_renumber(const struct detector *detector, struct bytes *early);

/*
 * progress.c. False if `bytes`, of which the last `fresh` are new since the last call, lack a
 * content that the rule needs in one of `buffers`. `awaited` starts at 0.
 */
bool progress_allows(const struct rule *rule, buffer_set buffers, struct slice bytes, size_t fresh,
                     uint8_t *awaited);
