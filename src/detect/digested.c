/* Taking over what a device has found, as far as the tracker's view of the stream bears it out. */
#include <stdlib.h>

#include "inspection.h"

bool detector_can_use(const struct detector *detector, const struct digests *digests)
{
    return digests->by_frame && digests->detector == detector->identity;
}

/* Those of `count` found rules from `first` whose flags, under the mask, are as wanted. */
static inline void trigger(const struct inspection *inspection, size_t first, size_t count,
                           uint32_t mask, uint32_t wanted)
{
    const struct digests *digests = inspection->digests;
    for (size_t at = first; at < MIN_OF(first + count, digests->found_count); at++) {
        uint32_t found = digests->found[at], rule = found & FOUND_RULE;
        if ((found & mask) == wanted && rule < inspection->detector->rule_count)
            *ARRAY_PUSH(&inspection->inspector->triggered) = rule;
    }
}

static inline const struct digest *digest_for(const struct digests *digests, const struct job *job)
{
    return job->flags & JOB_PACKET
               ? digests_find(digests, job->sighting.packet, job->sighting.frame_number)
               : NULL;
}

static inline bool has_direction_of(const struct digest *digest, const struct job *job)
{
    return !(digest->flags & DIGEST_TO_CLIENT) == (job->sighting.direction == TO_SERVER);
}

static inline bool has_group(const struct digests *digests, uint32_t number,
                             const struct prefilter *prefilter)
{
    return number < digests->group_count && digests->groups[number] == prefilter;
}

bool digests_search_headers(const struct inspection *inspection, const struct job *job)
{
    const struct digest *digest = digest_for(inspection->digests, job);
    if (!digest || !has_direction_of(digest, job))
        return false;
    counter_bump(inspection->inspector->counters, COUNTER_OFFLOAD_HEADERS);
    trigger(inspection, digest->first_found, digest->found_count, FOUND_BY_HEADER, FOUND_BY_HEADER);
    return true;
}

/* For a tiny segment the scan's hits are thinned out by literal, which a digest does not name. */
static inline bool is_tiny(const struct job *job)
{
    const struct stream_window *window = &job->window;
    return window->fresh && window->bytes.length - window->fresh <= LITERAL_MAX_LENGTH;
}

static inline void count_spared(struct counters *counters, const struct prefilter *prefilter,
                                size_t bytes)
{
    counter_add(counters, COUNTER_OFFLOAD_BYTES, prefilter->floating ? bytes : 0);
    counter_add(counters, COUNTER_SCANNED_BYTES, prefilter->floating ? bytes : 0);
}

static inline bool has_scanned(const struct digests *digests, const struct digest *digest,
                               const struct job *job, const struct prefilter *prefilter)
{
    struct slice payload = packet_payload(job->sighting.packet);
    return digest->flags & DIGEST_SCANNED && has_group(digests, digest->group, prefilter) &&
           job->payload.data == payload.data && job->payload.length == payload.length;
}

/* Of the bytes to scan, those that precede the payload. */
static inline struct slice seam_of(const struct job *job, struct slice unscanned)
{
    return slice_head(unscanned, unscanned.length - job->payload.length);
}

static void take_scan(const struct inspection *inspection, const struct job *job,
                      const struct digest *digest, struct slice *unscanned)
{
    struct counters *counters = inspection->inspector->counters;
    struct slice before = seam_of(job, *unscanned);
    bool chained = before.length && slice_equal(before, digest_context(digest));
    trigger(inspection, digest->first_found, digest->found_count,
            FOUND_BY_HEADER | (chained ? 0 : FOUND_WITH_CONTEXT), 0);
    bool has_seam = before.length && !chained;
    *unscanned = slice_head(*unscanned, has_seam ? before.length + CONTEXT_BYTES : 0);
    counter_add(counters, COUNTER_OFFLOAD_CHAINED, chained);
    counter_add(counters, COUNTER_OFFLOAD_SEAMS, has_seam);
}

/* For a segment that the tracker has held. */
static void take_late_scan(const struct inspection *inspection, const struct job *job,
                           const struct prefilter *prefilter, struct slice *unscanned)
{
    const struct digests *digests = inspection->digests;
    struct slice fresh = slice_from(job->window.bytes, job->window.fresh);
    if (!digests->late_count || !fresh.length)
        return;
    struct late_scan wanted = {.context = slice_head(*unscanned, unscanned->length - fresh.length),
                               .bytes = fresh};
    while (wanted.group < digests->group_count && !has_group(digests, wanted.group, prefilter))
        wanted.group++;
    const struct late_scan *scan =
        bsearch(&wanted, digests->late, digests->late_count, sizeof wanted, late_scan_compare);
    if (!scan)
        return;
    trigger(inspection, scan->first_found, scan->found_count, 0, 0);
    counter_bump(inspection->inspector->counters, COUNTER_OFFLOAD_REORDERED);
    unscanned->length = 0;
}

bool digests_search_raw(const struct inspection *inspection, const struct job *job,
                        const struct prefilter *prefilter, struct slice *unscanned)
{
    struct counters *counters = inspection->inspector->counters;
    const struct digest *digest = digest_for(inspection->digests, job);
    size_t all = unscanned->length;
    bool scanned =
        digest && has_scanned(inspection->digests, digest, job, prefilter) && !is_tiny(job);
    if (scanned)
        take_scan(inspection, job, digest, unscanned);
    else if (!(job->flags & JOB_PACKET) && !is_tiny(job))
        take_late_scan(inspection, job, prefilter, unscanned);
    count_spared(counters, prefilter, all - unscanned->length);
    counter_add(counters, COUNTER_OFFLOAD_RESCANNED, prefilter->floating ? unscanned->length : 0);
    return scanned;
}

/* Whether the payload may complete a literal that is anchored in its chunk. */
static inline bool may_hold_anchor(const struct job *job, const struct prefilter *prefilter)
{
    const struct stream_window *window = &job->window;
    const struct anchors *anchors = &prefilter->anchors;
    return window->bytes.length && window->bytes.length - window->chunk != job->payload.length &&
           anchors->count &&
           anchors->places[anchors->count - 1].offset >= window_seen_of_chunk(window);
}

static inline bool dismiss_payload(struct counters *counters, const struct digests *digests,
                                   const struct digest *digest, const struct job *job,
                                   const struct prefilter *prefilter, struct slice owed)
{
    struct slice unscanned = job_unscanned(job), before = seam_of(job, unscanned);
    if (owed.length >= before.length)
        before = slice_from(owed, owed.length - before.length);
    if (!has_scanned(digests, digest, job, prefilter) || may_hold_anchor(job, prefilter) ||
        before.length > CONTEXT_BYTES ||
        (before.length && !digest_follows(digests, digest, before)))
        return false;
    counter_add(counters, COUNTER_OFFLOAD_CHAINED, before.length > 0);
    count_spared(counters, prefilter, unscanned.length);
    return true;
}

bool detect_dismiss(const struct detector *detector, struct inspector *inspector,
                    const struct digests *digests, const struct job *job, struct slice owed)
{
    const struct sighting *sighting = &job->sighting;
    if (!(job->flags & JOB_PACKET))
        return !job_has_fresh_bytes(job);
    const struct digest *digest = digest_for(digests, job);
    if (!digest || digest->found_count || !has_direction_of(digest, job) ||
        job->flags & JOB_FIRST ||
        sighting->packet->anomaly | sighting->anomaly | sighting->audited[0])
        return false;
    enum transport over = digest->flags & DIGEST_TCP ? OVER_TCP : OVER_UDP;
    const struct keyed_rules *keyed = detector->keyed_rules[over][sighting->direction];
    if (keyed)
        keyed_rules_find(keyed, sighting, &inspector->triggered);
    bool triggered = inspector->triggered.count;
    inspector->triggered.count = 0;
    const struct prefilter *prefilter =
        job->payload.length ? raw_group_of(detector, job, over) : NULL;
    if (triggered ||
        (prefilter && !dismiss_payload(inspector->counters, digests, digest, job, prefilter, owed)))
        return false;
    counter_bump(inspector->counters, COUNTER_OFFLOAD_HEADERS);
    counter_bump(inspector->counters, COUNTER_OFFLOAD_IDLE);
    return true;
}
