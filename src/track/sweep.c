/*
 * Sweeps find matches that are longer than a stream's look-back. A burst is what one
 * acknowledgement covers, and Suricata inspects each as one buffer. The stream keeps its bytes
 * until then, and a sweep hands them all to commit. Nothing is scanned again: commit tries only the
 * long rules whose literal it has seen, and that have not matched yet.
 */
#include "tracker.h"

enum {
    MESSAGE_KEPT = 64 << 10, /* a head and the first window of a body */
    BURST_EIGHTHS = 4,       /* of the memory cap: past that, bursts are cut short... */
    SMALL_BURST = 8 << 10,   /* ...unless they are no longer than this */
};

static const struct long_stream_matches *matches_for(const struct tracker *tracker, unsigned side)
{
    return &tracker->long_matches->streams[tracker_direction(tracker, side)];
}

static uint32_t place_in(const struct stream_window *window, uint64_t offset)
{
    return (uint32_t)MIN_OF(offset - MIN_OF(offset, window->start), window->bytes.length);
}

static void sweep(struct tracker *tracker, unsigned side, uint64_t end, unsigned flags)
{
    struct half *half = half_of(tracker, side);
    if (tracker->tracking->in_line && end < half->swept)
        return; /* each segment has had its sweep */
    bool repeated = end == half->swept;
    half->swept = end;
    if (end <= STREAM_SHORT_MATCH || (repeated && !flags))
        return;
    struct stream_window window = stream_kept(&half->stream, end);
    window.chunk = place_in(&window, half->burst_start);
    window.fresh = place_in(&window, repeated ? end : half->burst_start);
    window.lookback = tracker->tracking->lookback;
    tracker_send_window(tracker, side, JOB_SWEEP | JOB_SETTLED | flags, window);
}

static uint64_t lookback_for(const struct tracker *tracker, unsigned side)
{
    uint16_t server_port = tracker->flow->key.ports[!tracker->track->client_side];
    uint64_t stated =
        long_matches_lookback(matches_for(tracker, side), tracker->track->app, server_port);
    uint64_t lookback =
        MAX_OF(MIN_OF(stated, tracker->tracking->protocols->reach), tracker->tracking->lookback);
    return lookback > STREAM_LOOKBACK ? lookback_with_stride(lookback) : lookback;
}

/* With `frugal`, the stream keeps nothing but the least look-back. */
static void end_burst(struct tracker *tracker, unsigned side, uint64_t end, bool frugal)
{
    struct half *half = half_of(tracker, side);
    uint64_t lookback = frugal ? STREAM_LOOKBACK : lookback_for(tracker, side);
    bool whole_messages = !frugal && !half->body_inspected &&
                          matches_for(tracker, side)->whole_messages & APP_BIT(tracker->track->app);
    sweep(tracker, side, end, 0);
    half->burst_start = end;
    uint64_t needed_from = end - MIN_OF(end, lookback);
    if (whole_messages && end - MIN_OF(end, half->message_start) < MESSAGE_KEPT)
        needed_from = MIN_OF(needed_from, half->message_start);
    if (tracker->tracking->in_line && !frugal)
        needed_from = guard_kept_from(half, needed_from);
    stream_forget_before(&half->stream, &tracker->streams,
                         MAX_OF(needed_from, half->stream.kept_from));
}

void sweep_after_data(struct tracker *tracker, unsigned side, bool pushed)
{
    struct half *half = half_of(tracker, side);
    uint64_t next = half->stream.next, burst = next - half->burst_start;
    bool in_line = tracker->tracking->in_line;
    if (!matches_for(tracker, side)->any && !in_line) {
        half->stream.kept_from = half->burst_start = half->swept = next;
    } else if (next - half->stream.kept_from > STREAM_LOOKBACK + SMALL_BURST &&
               UNLIKELY(budget_exceeds(&tracker->tracking->budget, BURST_EIGHTHS))) {
        counter_bump(tracker->counters, COUNTER_REACH_MEMCAP);
        end_burst(tracker, side, next, true);
    } else if (UNLIKELY(burst >= tracker->tracking->protocols->reach)) {
        end_burst(tracker, side, next, false);
    } else if (next - half->stream.kept_from <= (uint64_t)half->newest + STREAM_LOOKBACK &&
               burst == half->newest) {
        half->swept = pushed ? next : half->swept; /* the segment's own window held it all */
    } else if (in_line || (pushed && 2 * (half->swept - half->burst_start) <= burst)) {
        /* A long burst is swept before it is acknowledged. Doubling keeps the work linear. */
        sweep(tracker, side, next, 0);
    }
}

void sweep_acknowledged(struct tracker *tracker, unsigned side)
{
    const struct half *half = half_of(tracker, side);
    uint64_t end = MIN_OF(half->acknowledged, half->stream.next);
    bool message_ended = half->message_start > half->burst_start;
    if (end >= half->burst_start + (message_ended ? 1 : STREAM_CHUNK) && half->stream.page)
        end_burst(tracker, side, end, false);
}

void sweep_quiet(struct tracker *tracker, unsigned side)
{
    struct half *half = half_of(tracker, side);
    if (half->stream.page && half->stream.next >= half->burst_start + STREAM_CHUNK)
        end_burst(tracker, side, half->stream.next, false);
    stream_shrink(&half->stream, tracker->streams.pool);
}

void sweep_at_end(struct tracker *tracker, unsigned side)
{
    struct half *half = half_of(tracker, side);
    if (half->stream.page)
        sweep(tracker, side, half->stream.next, JOB_STREAM_END);
    half->burst_start = half->swept = half->stream.next;
}

uint32_t sweep_kept_of_message(const struct half *half)
{
    uint64_t start = MAX_OF(half->message_start, half->stream.kept_from);
    return (uint32_t)MIN_OF(half->stream.next - MIN_OF(start, half->stream.next),
                            half->stream.length);
}
