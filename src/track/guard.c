/*
 * Inline, the receiver must get only bytes that have been inspected in their place in the stream.
 * The first copy of a byte is the one that counts, and it is kept until it is acknowledged, so a
 * later copy can be compared with it. The tracker only objects: the merge gives the verdict.
 */
#include "tracker.h"

enum { MOST_UNACKNOWLEDGED = 8 << 20 };

void guard_object(struct tracker *tracker, enum objection objection)
{
    tracker->objections |= OBJECTION_BIT(objection);
}

static uint64_t memory_failures(const struct counters *counters)
{
    return counter_value(counters, COUNTER_STREAM_MEMCAP) +
           counter_value(counters, COUNTER_PROTO_MEMCAP) +
           counter_value(counters, COUNTER_DETECT_MEMCAP);
}

/* Memory runs out in many places, and each of them counts that. */
unsigned tracker_take_objections(struct tracker *tracker)
{
    unsigned objections = tracker->objections;
    uint64_t failures = memory_failures(tracker->counters);
    if (failures != tracker->memory_failures &&
        !(objections & OBJECTION_BIT(OBJECTION_SESSION_MEMCAP)))
        objections |= OBJECTION_BIT(OBJECTION_REASSEMBLY_MEMCAP);
    tracker->memory_failures = failures;
    tracker->objections = 0;
    return objections;
}

uint64_t guard_kept_from(const struct half *half, uint64_t wanted)
{
    uint64_t next = half->stream.next;
    return MIN_OF(wanted, MAX_OF(half->acknowledged, next - MIN_OF(next, MOST_UNACKNOWLEDGED)));
}

/* A forged SYN could otherwise start the stream afresh, in the middle of an open connection. */
void guard_handshake(struct tracker *tracker)
{
    const struct flow_track *track = tracker->track;
    const struct packet *packet = tracker->packet;
    bool answered = track->tcp_flags[!track->client_side] & TCP_SYN ||
                    track->state & TRACK_MIDSTREAM || tracker->tracking->one_sided;
    if (packet->tcp_flags & TCP_SYN ? tracker->anomaly == COUNTER_STREAM_LATE_SYN
                                    : packet->payload_length && !answered)
        guard_object(tracker, OBJECTION_STREAM_ERROR);
}

static void compare_repeat(struct tracker *tracker, const struct half *half, int64_t offset)
{
    int64_t next = (int64_t)half->stream.next;
    struct slice repeated = slice_head(packet_payload(tracker->packet), (size_t)(next - offset));
    struct stream_window kept = stream_kept(&half->stream, half->stream.next);
    int64_t start = kept.bytes.length ? (int64_t)kept.start : next;
    struct slice known = slice_from(repeated, (size_t)MAX_OF(start - offset, 0));
    int64_t forgotten_until = offset + (int64_t)(repeated.length - known.length);
    if (!slice_starts_with(slice_from(kept.bytes, (size_t)MAX_OF(offset - start, 0)), known))
        guard_object(tracker, OBJECTION_STREAM_ERROR);
    else if (offset < start && forgotten_until > (int64_t)half->acknowledged)
        guard_object(tracker, OBJECTION_REASSEMBLY_MEMCAP);
}

bool guard_admits(struct tracker *tracker, const struct half *half, int64_t offset,
                  bool checksum_valid)
{
    const struct packet *packet = tracker->packet;
    const struct flow_track *track = tracker->track;
    int64_t next = (int64_t)half->stream.next;
    bool keep_alive = packet->payload_length == 1 && offset + 1 == next &&
                      half->acknowledged >= half->stream.next;
    if (keep_alive)
        return true;
    if (offset < next)
        guard_object(tracker, OBJECTION_REPEAT);
    /* A forged acknowledgement can make a gap, so what lies before one never passes. */
    if (offset < (int64_t)half->whole_since &&
        (half->whole_since || !(track->state & TRACK_MIDSTREAM))) {
        guard_object(tracker, OBJECTION_STREAM_ERROR);
    } else if (half->stopped) {
        return true;
    } else if (!checksum_valid && track->state & TRACK_GOOD_CHECKSUM << tracker->side) {
        /* If these bytes counted, the good copy that follows would conflict with them. */
        tracker_anomaly(tracker, COUNTER_STREAM_BAD_CHECKSUM);
        guard_object(tracker, OBJECTION_STREAM_ERROR);
        return false;
    } else if (offset < next) {
        compare_repeat(tracker, half, offset);
    } else if (offset > next && tcp_backlog_is_full(tracker, half)) {
        guard_object(tracker, OBJECTION_STREAM_ERROR);
        return false;
    }
    return true;
}

void guard_early_segment(struct tracker *tracker, struct half *half, uint64_t offset, uint64_t end)
{
    guard_object(tracker, OBJECTION_EARLY_SEGMENT);
    if (!half->stream.backlog)
        return;
    uint64_t from = offset - MIN_OF(offset, STREAM_SHORT_MATCH), to = end + STREAM_SHORT_MATCH;
    struct job job;
    tracker_begin_job(tracker, tracker->side, &job);
    uint8_t *copy = arena_take(&tracker->scratch, to - from);
    size_t length = stream_copy_held(&half->stream, from, offset, to, copy, &job.payload_end);
    if (length > end - offset) {
        /* A job's payload has to live as long as a packet's. */
        const struct packet run = {copy, .frame_length = (uint32_t)length};
        job.payload = slice_of(tracker->sink->keep(tracker->sink, &run)->frame, length);
        job.flags = JOB_APART | JOB_STREAMED;
        tracker->sink->take(tracker->sink, tracker->flow, &job);
    }
    arena_reset(&tracker->scratch);
}
