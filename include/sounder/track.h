/*
 * Tracking turns a flow's packets into jobs: it follows TCP's state, reassembles, recognises the
 * protocol and runs its parser. Where jobs begin and end depends on the packets alone. A flow has
 * one tracker at a time, and its state moves with it.
 */
#pragma once

#include "sounder/bypass.h"
#include "sounder/digest.h"
#include "sounder/flow.h"
#include "sounder/job.h"
#include "sounder/long_matches.h"
#include "sounder/objections.h"
#include "sounder/proto.h"
#include "sounder/tcp_audit.h"

/* What all of an engine's trackers share. */
struct tracking;

struct tracking *tracking_new(const struct settings *settings, const struct proto_config *protocols,
                              struct error *error);
void tracking_free(struct tracking *tracking);
/* The cap on all that flows hold. */
struct budget *tracking_budget(struct tracking *tracking);
/* What a TCP flow takes once it has data, without that data. */
size_t tracking_session_size(void);

/* What rules and outputs need. It changes when rules are reloaded. */
struct track_needs {
    const struct buffer_needs *rule_buffers, *output_buffers;
    const struct long_matches *long_matches;
    app_set apps; /* parsed even if the settings turn them off */
    app_set logged;
    bool files_logged;
    const struct address_set *home_net;
    uint64_t shed_after; /* in overload, payload after this many bytes of its direction is let go */
    bool audits;
    bool all_flow_ends; /* otherwise only those of flows for which the engine keeps something */
    struct storage_needs storage;
    /* Of the items, or NULL. With them, streams without a parser owe their bytes. The sink calls
     * tracker_fill_window to read those, and the caller tracker_fill_streams after the last item.
     */
    const struct digests *digests;
};

struct job_sink {
    /* The job and its bytes live for the call. `flow` is NULL for a packet without one. */
    void (*take)(struct job_sink *sink, struct flow *flow, const struct job *job);
    /* Whether anything needs the packets of this encrypted flow. Asked only with a bypass. */
    bool (*needs_bare_packets)(struct job_sink *sink, const struct sighting *sighting);
    /* A copy of a packet and its frame that lives as long as the item at hand. */
    const struct packet *(*keep)(struct job_sink *sink, const struct packet *packet);
    /* Where a flow's audit is kept until its last job, or NULL at the memory cap. */
    struct tcp_audit *(*audit_of)(struct job_sink *sink, struct flow *flow);
};

/* One thread's. */
struct tracker;

struct tracker *tracker_new(struct tracking *tracking, struct pool *pool, struct counters *counters,
                            struct job_sink *sink);
void tracker_free(struct tracker *tracker);
/* Lets the driver drop encrypted flows. `bypass` may be NULL. */
void tracker_set_bypass(struct tracker *tracker, struct bypass *bypass);
void tracker_set_needs(struct tracker *tracker, const struct track_needs *needs);
void tracker_run(struct tracker *tracker, const struct item *item, uint32_t order,
                 uint64_t frame_number);
/* The owed segment that precedes the payload in the window of the job at hand; or nothing. */
struct slice tracker_owed_before(const struct tracker *tracker, const struct job *job);
void tracker_fill_window(struct tracker *tracker, const struct job *job);
void tracker_fill_streams(struct tracker *tracker);
/* Whether a parser or a probe is likely to read the bytes of the item, whose turn is near. */
bool tracker_parses(const struct item *item);
/* Whether the flow of the last item is encrypted, or has a stream that is no longer reassembled. */
bool tracker_is_past_depth(const struct tracker *tracker);
/* Inline: those to the last item, as bits. */
unsigned tracker_take_objections(struct tracker *tracker);
/* Starts loading what tracker_run will need: the session of `later`, whose flow is in the cache by
 * now, and what the session of `sooner` points to. */
void tracker_prefetch(const struct item *later, const struct item *sooner);
/* The payload may lie in memory, or in the cache of the core that read it. */
void tracker_prefetch_payload(const struct item *item);
