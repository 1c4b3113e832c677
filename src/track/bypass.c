/* Letting the driver drop the encrypted rest of a TCP flow, and accounting for what it dropped. */
#include "tracker.h"

static uint32_t next_sequence(const struct half *half)
{
    return half->stream.base + (uint32_t)half->highest;
}

static void add_to_totals(struct tracker *tracker, const struct bypass_tally *tally)
{
    struct flow_track *track = tracker->track;
    track->totals.last = MAX_OF(track->totals.last, tally->last_time);
    for (unsigned side = 0; side < 2; side++) {
        enum direction direction = tracker_direction(tracker, side);
        uint64_t packets = track->totals.packets[direction] + tally->packets[side];
        track->totals.packets[direction] = (uint32_t)MIN_OF(packets, UINT32_MAX);
        track->totals.bytes[direction] += tally->bytes[side];
        track->tcp_flags[side] |= tally->tcp_flags[side];
        counter_add(tracker->counters, COUNTER_XDP_DROPPED_PACKETS, tally->packets[side]);
        counter_add(tracker->counters, COUNTER_XDP_DROPPED_BYTES, tally->bytes[side]);
    }
}

/*
 * Moves the streams past the dropped bytes, or the packet at hand would be out of their windows.
 * Not if it is far from there: it may have waited in a ring while the driver went on.
 */
static void skip_dropped(struct tracker *tracker, const struct bypass_tally *tally)
{
    const struct packet *packet = tracker->packet;
    for (unsigned side = 0; side < 2; side++) {
        struct half *half = &tracker->track->session->halves[side];
        uint32_t reached = tally->next_sequence[side];
        uint32_t named =
            side == tracker->side ? packet_tcp_sequence(packet) : packet_tcp_acknowledged(packet);
        int32_t dropped = (int32_t)(reached - next_sequence(half));
        if (dropped > 0 && named - reached + BYPASS_REACH <= 2U * BYPASS_REACH)
            half->stream.next = half->highest += (uint32_t)dropped;
    }
}

static bool is_needed(struct tracker *tracker)
{
    /* The payload of a packet with a wrong checksum is then inspected. */
    if (tracker->tracking->checksums == CHECKSUMS_STRICT)
        return true;
    struct job job;
    tracker_begin_job(tracker, tracker->side, &job);
    return tracker->sink->needs_bare_packets(tracker->sink, &job.sighting);
}

static bool may_be_dropped(struct tracker *tracker)
{
    const struct flow_track *track = tracker->track;
    struct session *session = track->session;
    /* Each side has to have been seen, and to have nothing left to inspect. */
    if (!(track->state & TRACK_ESTABLISHED) || !track->tcp_flags[0] || !track->tcp_flags[1] ||
        !session->halves[0].stopped || !session->halves[1].stopped)
        return false;
    uint16_t generation = tracker->bypass->generation;
    if (session->judged_by != generation) {
        session->judged_by = generation;
        session->unneeded = tracker->bypass->mode == BYPASS_ALWAYS || !is_needed(tracker);
        counter_bump(tracker->counters,
                     session->unneeded ? COUNTER_XDP_FLOWS : COUNTER_XDP_FLOWS_NEEDED);
    }
    return session->unneeded;
}

static struct bypass_tally take_tally(struct tracker *tracker, bool last)
{
    struct bypass *bypass = tracker->bypass;
    struct session *session = tracker->track->session;
    struct bypass_tally tally = (last ? bypass->release : bypass->collect)(bypass, session->place);
    add_to_totals(tracker, &tally);
    if (last)
        session->place = 0;
    return tally;
}

void bypass_follow(struct tracker *tracker)
{
    struct bypass *bypass = tracker->bypass;
    const struct packet *packet = tracker->packet;
    struct session *session = tracker->track->session;
    bool goes_on = may_be_dropped(tracker) && !(packet->tcp_flags & (TCP_FIN | TCP_RST));
    if (session->place) {
        struct bypass_tally tally = take_tally(tracker, !goes_on);
        skip_dropped(tracker, &tally);
    }
    if (!goes_on || packet->flags & (PACKET_INNER | PACKET_REASSEMBLED))
        return;
    /* A connection's last acknowledgement is not worth a place in the driver's table. */
    if (!session->place && packet->payload_length) {
        session->place = bypass->claim(bypass, &tracker->flow->key, packet);
        counter_add(tracker->counters, COUNTER_XDP_TABLE_FULL, !session->place);
    }
    const uint32_t next[] = {next_sequence(&session->halves[0]),
                             next_sequence(&session->halves[1])};
    if (session->place)
        bypass->lease(bypass, session->place, packet, next);
}

void bypass_end(struct tracker *tracker)
{
    if (tracker->track->session->place)
        take_tally(tracker, true);
}
