/* Inspection: find the fast patterns in a batch of jobs, and verify the rules that they name. */
#include <stdlib.h>

#include "inspection.h"

struct inspector *inspector_new(struct counters *counters)
{
    struct inspector *inspector = must_allocate_aligned(1, sizeof *inspector);
    inspector->counters = counters;
    inspector->verifier = verifier_new(counters);
    return inspector;
}

void inspector_watch(struct inspector *inspector, struct rule_cost *costs,
                     struct verify_watcher *watcher)
{
    inspector->costs = costs;
    inspector->watcher = watcher;
    inspector->watches_rules = costs || (watcher && watcher->rule);
    verifier_watch(inspector->verifier, watcher);
}

void inspector_free(struct inspector *inspector)
{
    if (!inspector)
        return;
    if (inspector->matcher)
        inspector->matcher->free_scratch(inspector->matcher_scratch);
    verifier_free(inspector->verifier);
    arena_free(&inspector->scratch);
    free(inspector->scans.items);
    free(inspector->owners.items);
    free(inspector->hits.items);
    free(inspector->triggered.items);
    free(inspector->turns.items);
    free(inspector);
}

static bool has_buffers(const struct plan *plan, const struct message *message)
{
    const buffer_set raw = BUFFER_BIT(BUFFER_APP_EVENT) - 1; /* the payload and the headers */
    buffer_set needed = plan->rule->buffers & ~raw;
    if (UNLIKELY(needed & ~message->present))
        return plan->rule->flags & RULE_ABSENT && absence_fits(plan->rule, message);
    return (needed & message->fresh || plan->flags & PLAN_RETRIED);
}

static void consider_screened(const struct inspection *inspection, uint32_t index, uint32_t number)
{
    const struct sighting *sighting = &inspection->jobs[index].sighting;
    const struct plan *plan = &inspection->detector->plans[number];
    if ((!sighting->message || has_buffers(plan, sighting->message)) &&
        rule_applies(plan->rule, sighting)) {
        *ARRAY_PUSH(inspection->findings) = (struct finding){index, number, OUTCOME_UNTRIED};
        __builtin_prefetch(plan->rule->sections);
    }
}

static inline void consider(const struct inspection *inspection, uint32_t index, uint32_t number)
{
    struct screening *screening = &inspection->inspector->screening;
    const struct sighting *sighting = &inspection->jobs[index].sighting;
    if (screening->sighting != sighting)
        *screening = screening_of(sighting);
    if (screen_passes(&inspection->detector->screens, number, screening))
        consider_screened(inspection, index, number);
}

static inline void consider_all(const struct inspection *inspection, uint32_t index,
                                struct rule_list list)
{
    for (size_t i = 0; i < list.count; i++)
        consider(inspection, index, list.rules[i]);
}

static inline void consider_triggered(const struct inspection *inspection, uint32_t index)
{
    rule_array *triggered = &inspection->inspector->triggered;
    consider_all(inspection, index, (struct rule_list){triggered->items, triggered->count});
    triggered->count = 0;
}

static inline void plan_scan(struct inspector *inspector, const struct prefilter *prefilter,
                             uint32_t index, struct slice data)
{
    if (!prefilter->floating || !data.length)
        return;
    *ARRAY_PUSH(&inspector->scans) = (struct scan){prefilter->floating, data};
    *ARRAY_PUSH(&inspector->owners) = (struct scan_owner){prefilter, index};
    counter_add(inspector->counters, COUNTER_SCANNED_BYTES, data.length);
}

static void search_buffer(const struct inspection *inspection, uint32_t index,
                          const struct buffer_group *group, const struct prefilter *prefilter,
                          const struct field *field)
{
    struct inspector *inspector = inspection->inspector;
    struct slice data = field->value;
    consider_all(inspection, index, prefilter->always);
    if (group->transforms &&
        !transforms_apply(group->transforms, inspector->verifier, data, &inspector->scratch, &data))
        return;
    if (prefilter->anchors.count)
        anchors_find(&prefilter->anchors, data, field->origin, &inspector->triggered);
    if (prefilter->suffixes.lengths)
        suffixes_find(&prefilter->suffixes, data, &inspector->triggered);
    /* A literal may have begun in the bytes that an earlier message brought. */
    const struct message *message = inspection->jobs[index].sighting.message;
    uint32_t scanned = message->scanned;
    if (UNLIKELY(scanned) && !group->transforms && message->fresh & BUFFER_BIT(field->buffer) &&
        buffer_table[field->buffer].flags & BUFFER_WINDOWED)
        data = slice_from(data, scanned - MIN_OF(scanned, LITERAL_MAX_LENGTH - 1U));
    plan_scan(inspector, prefilter, index, data);
}

/* The rules whose fast pattern is in the raw bytes that came with the message. */
static void search_beside_message(const struct inspection *inspection, uint32_t index,
                                  const struct prefilter *prefilter)
{
    const struct job *job = &inspection->jobs[index];
    struct slice raw = job_message_bytes(job);
    struct slice chunk = slice_from(job_raw_bytes(job), job->window.chunk);
    consider_all(inspection, index, prefilter->always);
    if (prefilter->anchors.count)
        anchors_find(&prefilter->anchors, chunk, 0, &inspection->inspector->triggered);
    if (prefilter->anchors.count && job->window.continues)
        anchors_find(&prefilter->anchors, raw, 0, &inspection->inspector->triggered);
    plan_scan(inspection->inspector, prefilter, index, job->window.continues ? raw : chunk);
}

static void search_message(const struct inspection *inspection, uint32_t index)
{
    const struct message *message = inspection->jobs[index].sighting.message;
    const struct buffer_groups *list =
        &inspection->detector->buffer_groups[message->direction][message->app];
    buffer_set fresh = message->fresh | BUFFER_BIT(BUFFER_PAYLOAD);
    if (!message->fresh)
        return; /* it only asks for a log event */
    for (const struct buffer_group *group = list->beside; group < list->beside + list->beside_count;
         group++)
        if (group->later & message->present)
            search_beside_message(inspection, index, group->all);
    for (const struct field *field = message->fields; field < message->fields + message->count;
         field++) {
        for (const struct buffer_group *group = list->by_buffer[BUFFER_PLACE(field->buffer)]; group;
             group = group->next) {
            const struct prefilter *prefilter = message->fresh & BUFFER_BIT(field->buffer)
                                                    ? group->all
                                                : group->later & fresh ? group->late
                                                                       : NULL;
            if (prefilter)
                search_buffer(inspection, index, group, prefilter, field);
        }
    }
}

static void search_raw(const struct inspection *inspection, uint32_t index, enum transport over)
{
    const struct job *job = &inspection->jobs[index];
    const struct stream_window *window = &job->window;
    const struct prefilter *prefilter = raw_group_of(inspection->detector, job, over);
    if (!prefilter)
        return;
    struct inspector *inspector = inspection->inspector;
    struct slice unscanned = job_unscanned(job);
    if (LIKELY(!inspection->digests) ||
        !digests_search_raw(inspection, job, prefilter, &unscanned)) {
        consider_all(inspection, index, prefilter->always);
        anchors_find(&prefilter->anchors, job->payload, 0, &inspector->triggered);
    }
    struct slice chunk = slice_from(window->bytes, window->chunk);
    if (window->bytes.length && chunk.length != job->payload.length) {
        /* Only where new bytes complete a literal: commit watches the rules found earlier. */
        size_t seen = window_seen_of_chunk(window);
        anchors_find(&prefilter->anchors, slice_from(chunk, seen), seen, &inspector->triggered);
    }
    plan_scan(inspector, prefilter, index, unscanned);
}

static void consider_anomaly_rules(const struct inspection *inspection, uint32_t index,
                                   enum transport over)
{
    struct rule_list list = inspection->detector->anomaly_rules;
    for (size_t i = 0; i < list.count; i++)
        if (rule_runs_over(inspection->detector->plans[list.rules[i]].rule, over))
            consider(inspection, index, list.rules[i]);
}

static inline void search_headers(const struct inspection *inspection, uint32_t index,
                                  enum transport over)
{
    const struct detector *detector = inspection->detector;
    const struct job *job = &inspection->jobs[index];
    const struct header_rules *list = detector->header_rules[over][job->sighting.direction];
    if (UNLIKELY(inspection->digests) && digests_search_headers(inspection, job))
        list = NULL;
    for (; list; list = list->next)
        for (uint64_t allowed = header_rules_allowed(list, job->sighting.packet, job->sighting.app);
             allowed; allowed &= allowed - 1)
            consider(inspection, index, list->rules[__builtin_ctzll(allowed)]);
    if (UNLIKELY(job->sighting.packet->anomaly | job->sighting.anomaly | job->sighting.audited[0]))
        consider_anomaly_rules(inspection, index, over);
    const struct keyed_rules *keyed = detector->keyed_rules[over][job->sighting.direction];
    if (keyed && over != OVER_NOTHING)
        keyed_rules_find(keyed, &job->sighting, &inspection->inspector->triggered);
    if (job->flags & JOB_FIRST && over != OVER_NOTHING) {
        consider_all(inspection, index, detector->wide_address_rules);
        address_index_find(&detector->address_index, job->sighting.key,
                           &inspection->inspector->triggered);
    }
}

static inline void search_job(const struct inspection *inspection, uint32_t index)
{
    const struct job *job = &inspection->jobs[index];
    const struct packet *packet = job->sighting.packet;
    if (job->sighting.message) {
        search_message(inspection, index);
    } else if (job->flags & JOB_PACKET) {
        enum transport over = packet->ip_version ? transport_of(packet->protocol) : OVER_NOTHING;
        search_headers(inspection, index, over);
        if (job->payload.length && over != OVER_NOTHING)
            search_raw(inspection, index, over);
    } else if (job_has_fresh_bytes(job)) {
        search_raw(inspection, index, OVER_TCP);
    }
    consider_triggered(inspection, index);
}

inline void inspection_plan(const struct inspection *inspection, size_t jobs)
{
    inspection->inspector->screening.sighting = NULL;
    for (uint32_t index = 0; index < jobs; index++)
        search_job(inspection, index);
}

/*
 * A scan starts a little before the new bytes, so with tiny segments it finds the same literal many
 * times. This tells whether a hit lies wholly in the bytes that were scanned before.
 */
static bool is_old_news(const struct job *job, const struct literal *literal)
{
    const struct stream_window *window = &job->window;
    if (LIKELY(window->bytes.length - window->fresh > LITERAL_MAX_LENGTH) || !window->fresh ||
        job->sighting.message)
        return false;
    struct slice wanted = slice_of(literal->bytes, literal->length);
    struct slice rest =
        slice_from(window->bytes, window->fresh - MIN_OF(window->fresh, wanted.length - 1));
    for (; rest.length >= wanted.length; rest = slice_from(rest, 1))
        if (slice_starts_with_nocase(rest, wanted))
            return false;
    return true;
}

inline void inspection_take_hits(const struct inspection *inspection, const hit_list *hits,
                                 const struct scan_owner *owners)
{
    inspection->inspector->screening.sighting = NULL;
    for (size_t i = 0; i < hits->count; i++) {
        struct hit hit = hits->items[i];
        struct scan_owner owner = owners[hit.scan];
        if (is_old_news(&inspection->jobs[owner.job],
                        &owner.prefilter->floating->literals[hit.literal]))
            continue;
        const uint32_t *run = &owner.prefilter->runs[hit.literal];
        consider_all(inspection, owner.job,
                     (struct rule_list){owner.prefilter->floating_rules + run[0], run[1] - run[0]});
    }
}

static void run_scans(const struct inspection *inspection)
{
    const struct detector *detector = inspection->detector;
    struct inspector *inspector = inspection->inspector;
    if (UNLIKELY(inspector->detector != detector->identity)) {
        if (inspector->matcher)
            inspector->matcher->free_scratch(inspector->matcher_scratch);
        inspector->detector = detector->identity;
        inspector->matcher = detector->matcher;
        inspector->matcher_scratch =
            detector->matcher->new_scratch(detector->tables, detector->table_count);
    }
    inspector->hits.count = 0;
    detector->matcher->scan(inspector->matcher_scratch, inspector->scans.items,
                            inspector->scans.count, &inspector->hits);
    inspection_take_hits(inspection, &inspector->hits, inspector->owners.items);
    inspector->scans.count = inspector->owners.count = 0;
}

void inspection_verify(const struct inspection *inspection)
{
    finding_list *findings = inspection->findings;
    findings_put_in_order(findings);
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++) {
        struct finding finding = findings->items[i];
        const struct plan *plan = &inspection->detector->plans[finding.rule];
        const struct job *job = &inspection->jobs[finding.job];
        const struct message *message = job->sighting.message;
        if (!(plan->flags & PLAN_GATED) && !(message && message->is_early))
            finding.outcome =
                (uint8_t)plan_verify(plan, inspection->inspector, job, plan_fresh_start(plan, job));
        if (finding.outcome != OUTCOME_NO || may_match_later(plan, job))
            findings->items[kept++] = finding;
    }
    findings->count = kept;
}

void detect_inspect_digested(const struct detector *detector, struct inspector *inspector,
                             const struct digests *digests, const struct job *jobs, size_t count,
                             finding_list *findings)
{
    const struct inspection inspection = {detector, inspector, jobs, findings, digests};
    findings->count = 0;
    inspection_plan(&inspection, count);
    if (inspector->scans.count)
        run_scans(&inspection);
    if (findings->count)
        inspection_verify(&inspection);
    if (inspector->scratch.blocks)
        arena_reset(&inspector->scratch);
}

void detect_inspect(const struct detector *detector, struct inspector *inspector,
                    const struct job *jobs, size_t count, finding_list *findings)
{
    detect_inspect_digested(detector, inspector, NULL, jobs, count, findings);
}
