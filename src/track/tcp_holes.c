/*
 * Bytes that a stream lacks: when to go on without them, and whether they count as lost. Late bytes
 * cannot join a stream that has gone on, so one end's word alone never moves it past its last
 * segment, and a hole that the receiver says it has too is waited for.
 */
#include "tracker.h"

enum {
    MOST_HELD_BYTES = 4 << 20,
    MOST_HELD_SEGMENTS = 8192,
    /* A mirror port can deliver an ACK before its data, so an acknowledged hole gets some time. */
    HOLE_PATIENCE_BYTES = 128 << 10,
};

/* The offset nearest to the stream's position that has these low bits, but not one before it. */
static uint64_t at_or_after_next(const struct half *half, uint32_t low_bits)
{
    int32_t ahead = (int32_t)(low_bits - (uint32_t)half->stream.next);
    return half->stream.next + (uint64_t)MAX_OF(ahead, 0);
}

/* How far the sender says that it has got. */
static uint64_t sent_until(const struct half *half)
{
    uint64_t claimed = MAX_OF(at_or_after_next(half, half->claimed), half->highest);
    return half->has_fin ? MAX_OF(half->fin_at, half->highest) : claimed;
}

void tcp_confirm_loss(struct tracker *tracker, struct half *half)
{
    if (half->acknowledged < half->whole_since)
        return;
    counter_add(tracker->counters, COUNTER_TCP_GAP_BYTES, half->unconfirmed);
    half->unconfirmed = 0;
    half->presumed = false;
}

void tcp_reopen_hole(struct tracker *tracker, uint32_t sequence)
{
    struct half *half = half_of(tracker, tracker->side);
    int64_t offset = stream_offset(&half->stream, sequence);
    if (offset < (int64_t)half->acknowledged || offset >= (int64_t)half->whole_since ||
        half->stopped || half->stream.backlog)
        return;
    counter_bump(tracker->counters, COUNTER_TCP_HOLE_REOPENED);
    /* Offsets never go back, so the numbers are moved to after a gap. */
    uint64_t next = half->stream.next + 1;
    tcp_skip_to(tracker, tracker->side, next);
    half->stream.base = sequence - (uint32_t)next;
    half->highest = half->acknowledged = next;
    half->claimed = half->last_acknowledged = (uint32_t)next;
    half->unconfirmed = 0;
    half->presumed = false;
}

/* `may_be_fin`: the last number before `end` need not be a byte's. */
static void skip_hole(struct tracker *tracker, unsigned side, uint64_t end, bool may_be_fin)
{
    struct half *half = half_of(tracker, side);
    uint64_t start = half->stream.next;
    uint64_t acknowledged = MAX_OF(MIN_OF(end, half->acknowledged), start);
    counter_bump(tracker->counters, COUNTER_TCP_GAPS);
    /* A wider one is a jump in the numbers, and would drown the estimate of upstream loss. */
    if (end - start <= WIDEST_WINDOW) {
        counter_add(tracker->counters, COUNTER_TCP_GAP_BYTES,
                    acknowledged - start + half->may_lack_fin - may_be_fin);
        half->may_lack_fin = may_be_fin;
        half->unconfirmed += (uint32_t)MIN_OF(end - acknowledged, UINT32_MAX - half->unconfirmed);
    }
    tcp_skip_to(tracker, side, end);
}

bool tcp_give_up_hole(struct tracker *tracker, unsigned side)
{
    struct half *half = half_of(tracker, side);
    struct early_segment held;
    if (!stream_first_held(&half->stream, &held))
        return false;
    if (held.offset > half->stream.next)
        skip_hole(tracker, side, held.offset, false);
    if (!(tracker->track->state & TRACK_ENCRYPTED))
        tcp_deliver_held(tracker, side, &held);
    tcp_catch_up(tracker, side);
    return true;
}

/* Whether segments have waited too long for any word from the receiver. */
static bool receiver_is_silent(struct tracker *tracker, unsigned side)
{
    struct half *half = half_of(tracker, side);
    uint32_t now = (uint32_t)(tracker_now(tracker) / NANOSECONDS) + 1;
    bool just_heard = tracker->packet && tracker->side != side;
    if (!half->unheard_since && tracker->packet && !just_heard)
        half->unheard_since = now;
    int32_t patience =
        tracker->track->tcp_flags[!side] ? SILENT_HOLE_SECONDS : ONE_SIDED_HOLE_SECONDS;
    return half->unheard_since && (int32_t)(now - half->unheard_since) > patience;
}

bool tcp_backlog_is_full(const struct tracker *tracker, const struct half *half)
{
    return stream_held_bytes(&half->stream) > MOST_HELD_BYTES ||
           stream_held_segments(&half->stream) > MOST_HELD_SEGMENTS ||
           budget_exceeds(&tracker->tracking->budget, BACKLOG_EIGHTHS);
}

void tcp_give_up_lost_holes(struct tracker *tracker, unsigned side, bool answered)
{
    struct half *half = half_of(tracker, side);
    uint64_t now = tracker_now(tracker);
    struct early_segment held;
    while (stream_first_held(&half->stream, &held)) {
        size_t waiting = stream_held_bytes(&half->stream);
        if (tracker->tracking->in_line) {
            /* What the receiver lacks will be sent again, and must then be inspected in its place.
             */
            if (half->acknowledged < held.offset)
                return;
        } else if (waiting > MOST_HELD_BYTES ||
                   stream_held_segments(&half->stream) > MOST_HELD_SEGMENTS) {
            counter_bump(tracker->counters, COUNTER_TCP_BACKLOG_FULL);
        } else if (waiting > HOLE_PATIENCE_BYTES &&
                   budget_exceeds(&tracker->tracking->budget, BACKLOG_EIGHTHS)) {
            counter_bump(tracker->counters, COUNTER_TCP_BACKLOG_MEMCAP);
        } else if (half->acknowledged < held.offset + held.suspect) {
            /* A receiver that has ignored a suspect segment has nothing to say. */
            bool two_sided = tracker->track->tcp_flags[!side];
            if (!receiver_is_silent(tracker, side) || (held.suspect && two_sided))
                return;
            half->presumed = two_sided;
            counter_bump(tracker->counters, COUNTER_TCP_HOLE_TIMEOUT);
        } else {
            /* In a flow that is woken, the last packet acknowledged it at the latest. */
            if (!half->hole_noticed)
                half->hole_noticed = tracker->packet ? now : tracker->track->totals.last;
            if (!answered && waiting <= HOLE_PATIENCE_BYTES &&
                now <= half->hole_noticed + MIRROR_LAG_NANOSECONDS)
                return;
        }
        tcp_give_up_hole(tracker, side);
    }
}

/* Whether a stream is being put together, so that it can lack something. */
static bool is_followed(const struct tracker *tracker, unsigned side)
{
    const struct flow_track *track = tracker->track;
    return !half_of(tracker, side)->stopped && track->tcp_flags[side] &&
           track->state & TRACK_HAS_BASE << side && !(track->state & TRACK_ENCRYPTED);
}

static void skip_tail(struct tracker *tracker, unsigned side, uint64_t end)
{
    struct half *half = half_of(tracker, side);
    bool may_be_fin = !half->has_fin && end > half->highest;
    if (end <= half->stream.next + may_be_fin || end > half->stream.next + WIDEST_WINDOW)
        return;
    skip_hole(tracker, side, end, may_be_fin);
    half->highest = MAX_OF(half->highest, end);
    half->overdue = false;
}

void tcp_give_up_tail(struct tracker *tracker, unsigned side)
{
    const struct half *half = half_of(tracker, side);
    if (is_followed(tracker, side) && !half->stream.backlog)
        skip_tail(tracker, side,
                  MIN_OF(at_or_after_next(half, half->last_acknowledged), sent_until(half)));
}

/* Whether the last gap ended with a FIN. In a flow that closed, a side without one has lost it. */
static bool gap_ended_with_fin(const struct tracker *tracker, unsigned side)
{
    const struct half *half = half_of(tracker, side);
    const uint8_t *flags = tracker->track->tcp_flags;
    if (half->stream.next != half->whole_since)
        return false;
    return half->has_fin ? half->fin_at < half->stream.next : (flags[0] | flags[1]) & TCP_FIN;
}

void tcp_give_up_all(struct tracker *tracker, unsigned side)
{
    struct half *half = half_of(tracker, side);
    while (tcp_give_up_hole(tracker, side))
        continue;
    if (is_followed(tracker, side)) {
        /* No bytes can come late now, so the receiver's last acknowledgement is enough. */
        uint64_t agreed = MIN_OF(half->acknowledged, sent_until(half));
        uint64_t last = at_or_after_next(half, half->last_acknowledged);
        skip_tail(tracker, side, half->has_fin ? agreed : MAX_OF(agreed, last));
    }
    counter_add(tracker->counters, COUNTER_TCP_GAP_BYTES,
                half->may_lack_fin && !gap_ended_with_fin(tracker, side));
}
