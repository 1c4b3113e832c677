/* What is told of a flow at its end. */
#include "tracker.h"

/* Without a session nothing follows the acknowledgements, so any is taken to cover the FIN. */
static bool fin_is_acknowledged(const struct tracker *tracker, unsigned side)
{
    if (!tracker_session(tracker))
        return tracker->track->tcp_flags[!side] & TCP_ACK;
    const struct half *half = half_of(tracker, side);
    return half->acknowledged > half->fin_at;
}

static enum tcp_ending ending_of(const struct tracker *tracker)
{
    const uint8_t *flags = tracker->track->tcp_flags;
    unsigned client = tracker->track->client_side, server = !client;
    if ((flags[0] | flags[1]) & TCP_RST)
        return ENDING_CLOSED;
    if (flags[0] & flags[1] & TCP_FIN) {
        if (!fin_is_acknowledged(tracker, server))
            return ENDING_LAST_ACK;
        return fin_is_acknowledged(tracker, client) ? ENDING_CLOSED : ENDING_TIME_WAIT;
    }
    if (flags[server] & TCP_FIN)
        return fin_is_acknowledged(tracker, server) ? ENDING_FIN_WAIT2 : ENDING_FIN_WAIT1;
    return flags[client] & TCP_FIN && flags[server] ? ENDING_CLOSE_WAIT : ENDING_NONE;
}

/* Suricata tells nothing of a connection that it has not picked up. */
static bool is_left_out(const struct tracker *tracker)
{
    const struct flow_track *track = tracker->track;
    return tracker->tracking->as_suricata && !tracker->tracking->midstream &&
           !((track->tcp_flags[0] | track->tcp_flags[1]) & TCP_SYN);
}

struct flow_record tracker_record(const struct tracker *tracker)
{
    const struct flow_track *track = tracker->track;
    const struct session *session = tracker_session(tracker);
    struct flow_record record = {
        .reason = tracker->item->end_reason,
        .established = track->state & TRACK_ESTABLISHED,
        .bypassed = track->state & TRACK_BYPASSED,
        .transactions = session ? session->transactions : 0,
    };
    if (tracker->flow->key.protocol != IP_TCP || is_left_out(tracker))
        return record;
    for (unsigned side = 0; side < 2; side++) {
        enum direction direction = tracker_direction(tracker, side);
        record.tcp_flags[direction] = track->tcp_flags[side];
        record.gaps[direction] = session && session->halves[side].whole_since;
    }
    record.tcp_ending = (uint8_t)ending_of(tracker);
    record.closed = record.tcp_ending >= ENDING_LAST_ACK;
    return record;
}
