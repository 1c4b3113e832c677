/*
 * TCP's opening: who the client is, where each stream starts, and when the flow is established.
 * It is lenient, since a sensor misses packets: any data makes a flow established.
 */
#include "tracker.h"

enum { FURTHEST_EARLY_ACK = 1 << 20, FURTHEST_FIRST_DATA = 128 << 10 };

void tcp_begin(struct tracker *tracker)
{
    struct flow_track *track = tracker->track;
    unsigned opening = tracker->packet->tcp_flags & (TCP_SYN | TCP_ACK);
    if (opening == (TCP_SYN | TCP_ACK))
        track->client_side = !tracker->side;
    if (opening != TCP_SYN)
        guard_object(tracker, OBJECTION_MIDSTREAM);
    if (!(opening & TCP_SYN)) {
        track->state |= TRACK_MIDSTREAM;
        counter_add(tracker->counters, COUNTER_TCP_MIDSTREAM, tracker->tracking->midstream);
    }
}

static uint32_t *base_of(struct tracker *tracker, unsigned side)
{
    struct session *session = tracker_session(tracker);
    return session ? &session->halves[side].stream.base : &tracker->track->bases[side];
}

static bool has_base(const struct tracker *tracker, unsigned side)
{
    return tracker->track->state & TRACK_HAS_BASE << side;
}

static bool is_agreed(const struct tracker *tracker, unsigned side)
{
    return tracker->track->state & TRACK_AGREED_BASE << side;
}

/* Once a flow is established and a side has sent data, its start is fixed. */
static void set_base(struct tracker *tracker, unsigned side, uint32_t base)
{
    struct flow_track *track = tracker->track;
    if (has_base(tracker, side) && base == *base_of(tracker, side))
        return;
    struct half *half = track->state & TRACK_SESSION ? &track->session->halves[side] : NULL;
    if (half && half->highest && (half->stream.next || track->state & TRACK_ESTABLISHED)) {
        if (side == tracker->side)
            tracker_anomaly(tracker, COUNTER_STREAM_LATE_SYN);
        return;
    }
    if (half) {
        /* The data of a SYN that the receiver did not take was inspected as a packet. */
        stream_release(&half->stream, tracker->streams.pool);
        *half = (struct half){0};
    }
    *base_of(tracker, side) = base;
    track->state |= (uint16_t)(TRACK_HAS_BASE << side);
    track->state &= (uint16_t) ~(TRACK_AGREED_BASE << side);
}

/* Whether this acknowledges the SYN of `side`, with any part of its data. */
static bool answers_syn(struct tracker *tracker, unsigned side, uint32_t acknowledged)
{
    const struct session *session = tracker_session(tracker);
    return has_base(tracker, side) &&
           acknowledged - *base_of(tracker, side) <= (session ? session->halves[side].highest : 0);
}

static void follow_syn(struct tracker *tracker)
{
    const struct packet *packet = tracker->packet;
    struct flow_track *track = tracker->track;
    unsigned side = tracker->side;
    uint32_t base = packet_tcp_sequence(packet) + 1;
    bool changed = has_base(tracker, side) && base != *base_of(tracker, side);
    if (changed && track->state & TRACK_ESTABLISHED && !(track->state & TRACK_MIDSTREAM)) {
        tracker_anomaly(tracker, COUNTER_STREAM_LATE_SYN);
        return;
    }
    if (changed)
        tracker_anomaly(tracker, COUNTER_STREAM_SYN_RESENT);
    if (!is_agreed(tracker, side) || packet->tcp_flags & TCP_ACK)
        set_base(tracker, side, base);
    if (packet->tcp_flags & TCP_ACK &&
        (!(track->state & TRACK_ESTABLISHED) || !has_base(tracker, !side))) {
        /* Of several SYNs, the receiver's acknowledgement shows which it took. */
        uint32_t acknowledged = packet_tcp_acknowledged(packet);
        if (answers_syn(tracker, !side, acknowledged))
            track->state |= (uint16_t)(TRACK_AGREED_BASE << !side);
        else
            set_base(tracker, !side, acknowledged);
    }
}

void tcp_check_start(struct tracker *tracker)
{
    const struct packet *packet = tracker->packet;
    unsigned side = tracker->side;
    uint32_t sequence = packet_tcp_sequence(packet), ahead = sequence - *base_of(tracker, side);
    bool keep_alive = ahead == UINT32_MAX && packet->payload_length == 1;
    if (ahead <= FURTHEST_FIRST_DATA || keep_alive || is_agreed(tracker, side) ||
        packet->tcp_flags & TCP_SYN || !tracker->tracking->midstream)
        return;
    if (!(tracker->track->state & TRACK_MIDSTREAM))
        tracker_anomaly(tracker, COUNTER_STREAM_WRONG_START);
    tracker->track->state |= TRACK_MIDSTREAM;
    set_base(tracker, side, sequence);
}

bool tcp_is_unanswered(const struct tracker *tracker)
{
    const struct flow_track *track = tracker->track;
    return !tracker->tracking->one_sided && tracker->side == track->client_side &&
           !track->tcp_flags[!tracker->side] && !(track->state & TRACK_MIDSTREAM) &&
           !(tracker->packet->tcp_flags & TCP_SYN);
}

void tcp_follow_handshake(struct tracker *tracker)
{
    const struct packet *packet = tracker->packet;
    struct flow_track *track = tracker->track;
    unsigned side = tracker->side, flags = packet->tcp_flags;
    if (flags & TCP_RST)
        return;
    if (flags & TCP_SYN) {
        counter_bump(tracker->counters, flags & TCP_ACK ? COUNTER_TCP_SYNACKS : COUNTER_TCP_SYNS);
        follow_syn(tracker);
        return;
    }
    if ((track->state & TRACK_MIDSTREAM && !tracker->tracking->midstream) ||
        tcp_is_unanswered(tracker))
        return;
    if (!has_base(tracker, side))
        set_base(tracker, side, packet_tcp_sequence(packet));
    bool opening = !(track->state & TRACK_ESTABLISHED);
    if (flags & TCP_ACK) {
        uint32_t acknowledged = packet_tcp_acknowledged(packet);
        if (!has_base(tracker, !side) ||
            (opening && acknowledged - *base_of(tracker, !side) > FURTHEST_EARLY_ACK))
            set_base(tracker, !side, acknowledged);
        else if (opening && track->tcp_flags[!side] & TCP_SYN &&
                 answers_syn(tracker, !side, acknowledged))
            track->state |= (uint16_t)(TRACK_AGREED_BASE << !side);
    }
    tracker->ends_handshake =
        opening && !packet->payload_length && !(track->state & TRACK_MIDSTREAM);
    if (flags & TCP_ACK || packet->payload_length)
        track->state |= TRACK_ESTABLISHED;
}
