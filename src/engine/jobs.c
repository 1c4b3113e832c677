/* Where a tracker's jobs go: straight through inspection and commit, or into a parcel. */
#include "notes.h"

static void emit_stored(struct worker *worker, const struct batch *batch, struct flow_commit *flow,
                        const struct job *job)
{
    const struct outputs *outputs = worker->engine->options.outputs;
    struct event_list *events = batch->events[worker->index];
    struct noted_sighting room;
    const struct sighting *sighting = notes_attach(batch, flow, &job->sighting, &room);
    if (sighting->message->present & BUFFER_BIT(BUFFER_FILE_PIECE))
        outputs_file_piece(outputs, events, sighting,
                           flow && flow_memory_hides(&flow->memory, job));
    if (flow && flow->memory.stores & EFFECT_STORES_CHAIN)
        outputs_certificates(outputs, events, sighting);
}

/* The merge keeps the pieces until the last one, or else until the flow's end. */
static bool leaves_file_open(const struct job *job)
{
    const struct message *message = job->sighting.message;
    return message && message->present & BUFFER_BIT(BUFFER_FILE_PIECE) &&
           !(message->flags & MESSAGE_FILE_END);
}

static void emit_events(struct worker *worker, const struct batch *batch, struct flow_commit *flow,
                        const struct job *job)
{
    const struct outputs_needs *needs = &worker->engine->outputs_needs;
    const struct outputs *outputs = worker->engine->options.outputs;
    const struct sighting *sighting = &job->sighting;
    const struct message *message = sighting->message;
    struct event_list *events = batch->events[worker->index];
    struct noted_sighting room;
    if (message) {
        if (flow && UNLIKELY(flow->raw_match_frame == sighting->frame_number) && sighting->packet)
            outputs_attach_message(outputs, events, sighting);
        if ((message->flags ||
             (needs->anomalies && message->present & BUFFER_BIT(BUFFER_APP_EVENT))) &&
            !(flow && flow_memory_hides(&flow->memory, job)))
            outputs_message(outputs, events, notes_attach(batch, flow, sighting, &room));
        if (UNLIKELY(message->present & BUFFER_BIT(BUFFER_FILE_PIECE) ||
                     (flow && flow->memory.stores)))
            emit_stored(worker, batch, flow, job);
        if (UNLIKELY(leaves_file_open(job)) && flow)
            flow->memory.stores |= EFFECT_STORES_FILES;
    } else if (job->flags & JOB_PACKET) {
        if (needs->flows && flow && notes_want_packet(needs, job))
            notes_add_packet(worker, flow, sighting);
        if (needs->anomalies && (sighting->anomaly || sighting->packet->anomaly ||
                                 sighting->packet->flags & PACKET_ARP))
            outputs_anomaly(outputs, events, notes_attach(batch, flow, sighting, &room));
    } else if (job->flags & JOB_FLOW_END && needs->flows) {
        struct flow_record record = job->record;
        record.alerted = flow && flow->memory.alerted;
        record.bypassed |= flow && flow->memory.bypassed;
        outputs_flow(outputs, events, notes_attach(batch, flow, sighting, &room), &record);
    }
}

struct match_destination {
    const struct outputs *outputs;
    struct event_list *events;
    const struct batch *batch;
    struct flow_commit *flow;
};

static void emit_match(void *context, const struct rule *rule, const struct sighting *sighting,
                       struct slice payload, bool whole_flow)
{
    const struct match_destination *to = context;
    struct noted_sighting room;
    if (match_awaits_message(rule, sighting))
        to->flow->raw_match_frame = sighting->frame_number;
    outputs_match(to->outputs, to->events, rule, notes_attach(to->batch, to->flow, sighting, &room),
                  payload, whole_flow);
}

static void commit_findings(struct worker *worker, const struct batch *batch,
                            struct flow_commit *flow, const struct job *job,
                            const struct finding *findings, size_t count)
{
    struct match_destination to = {worker->engine->options.outputs, batch->events[worker->index],
                                   batch, flow};
    const struct commit commit = {batch->detector,
                                  worker->inspector,
                                  &worker->pool,
                                  emit_match,
                                  &to,
                                  worker->engine->options.protocols->in_line};
    detect_commit(&commit, &flow->memory, job, findings, count);
}

static void commit_without_flow(struct worker *worker, const struct batch *batch,
                                const struct job *job, const struct finding *findings, size_t count)
{
    struct flow_commit forgotten = {0};
    commit_findings(worker, batch, &forgotten, job, findings, count);
    flow_memory_free(&forgotten.memory, &worker->pool);
}

void jobs_commit(struct worker *worker, const struct batch *batch, struct flow_commit *flow,
                 const struct job *job, const struct finding *findings, size_t count)
{
    if (flow && (count || flow_memory_watches(&flow->memory, job)))
        commit_findings(worker, batch, flow, job, findings, count);
    else if (count)
        commit_without_flow(worker, batch, job, findings, count);
    emit_events(worker, batch, flow, job);
    if (job->flags & JOB_FLOW_END && flow) {
        if (UNLIKELY(flow->memory.stores))
            outputs_forget_flow(batch->events[worker->index], &job->sighting);
        flow_memory_free(&flow->memory, &worker->pool);
        if (flow->link)
            pool_give(&worker->pool, flow->link, sizeof *flow->link);
        pool_give(&worker->pool, flow, sizeof *flow);
    }
}

static struct flow_commit *ensure_commit(struct worker *worker, struct flow *flow)
{
    if (!flow->track.commit) {
        flow->track.commit = pool_zeroed(&worker->pool, sizeof *flow->track.commit);
        counter_add(&worker->counters, COUNTER_DETECT_MEMCAP, !flow->track.commit);
    }
    return flow->track.commit;
}

static inline bool has_jobs_out(const struct flow_commit *flow)
{
    return flow && flow->reorder && (flow->open || !reorder_idle(flow->reorder));
}

static struct worker *worker_of(struct job_sink *sink)
{
    return (struct worker *)(void *)((char *)sink - offsetof(struct worker, sink));
}

bool jobs_need_bare_packets(struct job_sink *sink, const struct sighting *sighting)
{
    const struct worker *worker = worker_of(sink);
    return detector_needs_bare_packets(worker->batch->detector, sighting,
                                       worker->engine->outputs_needs.tags);
}

struct tcp_audit *jobs_audit_of(struct job_sink *sink, struct flow *flow)
{
    struct flow_commit *commit = ensure_commit(worker_of(sink), flow);
    return commit ? &commit->audit : NULL;
}

const struct packet *jobs_keep_packet(struct job_sink *sink, const struct packet *packet)
{
    const struct worker *worker = worker_of(sink);
    struct arena *arena = &worker->batch->late_packets[worker->index];
    atomic_store_explicit(&worker->batch->has_late_packets, true, memory_order_relaxed);
    struct packet *copy = arena_copy(arena, packet, sizeof *packet);
    copy->frame = arena_copy(arena, packet->frame, packet->frame_length);
    return copy;
}

void jobs_take(struct job_sink *sink, struct flow *flow, const struct job *job)
{
    struct worker *worker = worker_of(sink);
    struct flow_commit *commit = flow ? flow->track.commit : NULL;
    if (job->flags & JOB_SWEEP && !has_jobs_out(commit) && !worker->engine->options.observer &&
        !(commit && flow_memory_watches(&commit->memory, job)))
        return;
    /* A job without bytes goes into the parcel too, so that one worker lists all the item's events.
     */
    if (UNLIKELY(has_jobs_out(commit) || worker->spread) && flow && ensure_commit(worker, flow)) {
        parcel_add(worker, flow->track.commit, job);
        return;
    }
    struct engine_observer *observer = worker->engine->options.observer;
    if (UNLIKELY(observer) && observer->job)
        observer->job(observer, flow, job, commit ? &commit->memory : NULL);
    observe_stage(worker->engine, STAGE_INSPECT);
    detect_inspect_digested(worker->batch->detector, worker->inspector, worker->batch->digests, job,
                            1, &worker->findings);
    observe_stage(worker->engine, STAGE_COMMIT);
    const struct outputs_needs *needs = &worker->engine->outputs_needs;
    if ((worker->findings.count || (needs->flows && notes_want_packet(needs, job)) ||
         leaves_file_open(job)) &&
        flow)
        commit = ensure_commit(worker, flow);
    if (job->flags & JOB_FLOW_END && commit)
        reorder_free(commit->reorder);
    jobs_commit(worker, worker->batch, commit, job, worker->findings.items, worker->findings.count);
    observe_stage(worker->engine, STAGE_TRACK);
}

/* Whether commit and the outputs would do nothing with the job if it had no findings. */
static inline bool is_only_for_rules(const struct worker *worker, const struct flow_commit *flow,
                                     const struct job *job)
{
    const struct outputs_needs *needs = &worker->engine->outputs_needs;
    return !job->sighting.message && !(job->flags & JOB_FLOW_END) && !has_jobs_out(flow) &&
           !(flow && flow_memory_watches(&flow->memory, job)) &&
           !(needs->flows && notes_want_packet(needs, job));
}

void jobs_take_digested(struct job_sink *sink, struct flow *flow, const struct job *job)
{
    struct worker *worker = worker_of(sink);
    const struct batch *batch = worker->batch;
    if (is_only_for_rules(worker, flow ? flow->track.commit : NULL, job) &&
        detect_dismiss(batch->detector, worker->inspector, batch->digests, job,
                       tracker_owed_before(worker->tracker, job)))
        return;
    tracker_fill_window(worker->tracker, job);
    jobs_take(sink, flow, job);
}
