/*
 * Detection. A detector is a rule set compiled into groups, each with a prefilter that names the
 * few rules worth verifying. Inspection is a pure function from jobs to findings, and can run on
 * any thread in any order. Commit then applies what the flow remembers, in the flow's order.
 */
#pragma once

#include "sounder/app_table.h"
#include "sounder/job.h"
#include "sounder/long_matches.h"
#include "sounder/match.h"
#include "sounder/proto.h"
#include "sounder/state.h"

/* Immutable. It refers to the rule set, which must outlive it. */
struct detector;

struct detector *detector_new(const struct ruleset *ruleset, const struct compile_options *options,
                              struct error *error);
void detector_free(struct detector *detector);
const struct buffer_needs *detector_buffers(const struct detector *detector);
struct storage_needs detector_storage(const struct detector *detector);
const struct long_matches *detector_long_matches(const struct detector *detector);
/* Whether a rule tests an event of tcp_audit.h. */
bool detector_needs_audit(const struct detector *detector);
app_set detector_apps(const struct detector *detector);
const struct address_set *detector_home_net(const struct detector *detector);
const struct ruleset *detector_ruleset(const struct detector *detector);
/* Rules are numbered from 0 in the order in which they take effect. */
const struct rule *detector_rule(const struct detector *detector, uint32_t number);

/* Whether a rule or a tag may need what a driver would drop of this TCP flow: see bypass.h. */
bool detector_needs_bare_packets(const struct detector *detector, const struct sighting *sighting,
                                 bool tags_are_logged);

/* The literals are those that need a scan, counted in each table that holds them. */
struct detector_size {
    size_t rules, tables, literals, largest_table;
};

struct detector_size detector_measure(const struct ruleset *ruleset);

struct rule_cost {
    uint64_t verified, matched, nanoseconds;
};

/* One thread's working memory. It serves any detector. */
struct inspector;

struct verify_watcher;

struct inspector *inspector_new(struct counters *counters);
/* `costs` is filled in by rule number. Either may be NULL. */
void inspector_watch(struct inspector *inspector, struct rule_cost *costs,
                     struct verify_watcher *watcher);
void inspector_free(struct inspector *inspector);

struct finding {
    uint32_t job, rule;
    uint8_t outcome;
};

typedef ARRAY_OF(struct finding) finding_list;

/* Replaces `findings` with those of the jobs, by job and then in the order of the rules. */
void detect_inspect(const struct detector *detector, struct inspector *inspector,
                    const struct job *jobs, size_t count, finding_list *findings);

struct digests;

/* The same, with what a device has found of the jobs' packets. `digests` may be NULL. */
void detect_inspect_digested(const struct detector *detector, struct inspector *inspector,
                             const struct digests *digests, const struct job *jobs, size_t count,
                             finding_list *findings);
/* Whether the digests are about this detector's rules, as these functions need them to be. */
bool detector_can_use(const struct detector *detector, const struct digests *digests);
/*
 * Whether they show that a job without a message has no findings, which then counts as inspected.
 * Of its window, this reads only the few bytes before the payload, and takes those from the end of
 * `owed` if that is not empty.
 */
bool detect_dismiss(const struct detector *detector, struct inspector *inspector,
                    const struct digests *digests, const struct job *job, struct slice owed);

/* What commit remembers of a flow. Start it zeroed. */
struct flow_memory {
    struct bytes watched[2]; /* by side: stream rules that have fired, or may yet */
    struct bytes begun;      /* long rules whose fast pattern is in a file that is still open */
    struct flow_variables variables;
    struct bytes early;    /* inline: rules that are tried as a file grows */
    uint64_t swept[2];     /* inline, by side: the end of the last sweep */
    struct bytes captures; /* see captures.h */
    struct bytes fired;    /* rules that have fired in transactions that may go on */
    uint64_t verified[2];  /* by side: how far the watched rules have been verified */
    uint64_t detector;     /* which one's rule numbers `watched` holds */
    /* A drop rule has matched the whole flow, while `dropper` sent. It holds once the other
     * direction has sent more than this many packets. */
    uint32_t drop_after;
    uint32_t last_inspected[2]; /* by direction: `bypass` holds once either has more packets */
    uint8_t dropper;
    bool dropped, passed, alerted, bypassed;
    uint8_t stores; /* the EFFECTS_OF_STORING of its matches; with any, the merge knows the flow */
    bool awaits_bytes[2], awaits_sweep[2]; /* by side: some watched rule does */
};

void flow_memory_free(struct flow_memory *memory, struct pool *pool);

/* Whether a drop rule has ended the inspection of the flow by the time of this job. */
static inline bool flow_memory_drops(const struct flow_memory *memory, const struct job *job)
{
    return memory->dropped &&
           job->sighting.totals->packets[!memory->dropper] > memory->drop_after &&
           job->sighting.packet;
}

/* The same for a rule with `bypass`, which ends the flow's protocol events too. */
static inline bool flow_memory_bypasses(const struct flow_memory *memory, const struct job *job)
{
    const struct flow_totals *totals = job->sighting.totals;
    return memory->bypassed && (totals->packets[0] > memory->last_inspected[0] ||
                                totals->packets[1] > memory->last_inspected[1]);
}

/* Whether `bypass` or `config` keeps the job's message out of the log. */
static inline bool flow_memory_hides(const struct flow_memory *memory, const struct job *job)
{
    return flow_memory_bypasses(memory, job) ||
           (memory->variables.of_transactions.length &&
            flow_variables_unlogged(&memory->variables, job->sighting.message));
}

struct commit {
    const struct detector *detector;
    struct inspector *inspector;
    struct pool *pool;
    /* Takes each match that has an effect beyond its flow. `payload` is what the rule saw. */
    void (*matched)(void *context, const struct rule *rule, const struct sighting *sighting,
                    struct slice payload, bool whole_flow);
    void *context;
    bool in_line; /* the merge decides what is passed and dropped */
};

/* False if a job without findings would change nothing, so that detect_commit can be left out. */
static inline bool flow_memory_watches(const struct flow_memory *memory, const struct job *job)
{
    if (job->sighting.message)
        return (memory->begun.length || memory->early.length) && job->sighting.message->has_window;
    unsigned side = job->sighting.side;
    return job->window.bytes.length &&
           (job->flags & JOB_SWEEP ? memory->awaits_sweep[side] : memory->awaits_bytes[side]);
}

void detect_commit(const struct commit *commit, struct flow_memory *memory, const struct job *job,
                   const struct finding *findings, size_t count);
