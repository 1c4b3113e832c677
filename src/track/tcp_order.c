/*
 * Putting the two directions back in order. A mirror can deliver one of them late, so that data
 * overtakes what it answers. Its acknowledgement number shows that. Such a packet is copied and
 * waits, with all that its sender sends after it, and is then tracked as if it had just come. So
 * rules and parsers see what they would have seen on the wire.
 */
#include "tracker.h"

enum {
    MOST_WAITING_BYTES = 256 << 10,
    /*
     * For a peer that was never seen. On one-sided traffic every flow waits once in vain, so this
     * is only a first window's worth.
     */
    MOST_WAITING_FOR_A_STRANGER = 32 << 10,
};

/* Those of a flow are all from one side. */
struct overtaker {
    struct overtaker *next;
    struct packet packet;
    uint64_t frame_number;
    uint32_t bytes_before; /* a running sum of sizes, so that the ends give the size of the ring */
    uint8_t side;
    uint8_t frame[];
};

static uint32_t size_for(const struct packet *packet)
{
    return (uint32_t)sizeof(struct overtaker) + packet->frame_length;
}

static uint32_t bytes_after(const struct overtaker *overtaker)
{
    return overtaker->bytes_before + size_for(&overtaker->packet);
}

static struct overtaker *first_overtaker(const struct tracker *tracker)
{
    const struct flow_track *track = tracker->track;
    return track->state & TRACK_OVERTAKERS ? track->session->last_overtaker->next : NULL;
}

static bool acknowledges(const struct packet *packet)
{
    return (packet->tcp_flags & (TCP_ACK | TCP_SYN | TCP_RST)) == TCP_ACK;
}

/* Whether this packet from `side` acknowledges bytes that may yet come. */
static bool is_ahead(const struct tracker *tracker, unsigned side, const struct packet *packet)
{
    const struct flow_track *track = tracker->track;
    if (!acknowledges(packet) || !(track->state & TRACK_HAS_BASE << !side) ||
        track->state & TRACK_ENCRYPTED)
        return false;
    int32_t ahead = tcp_acknowledged_ahead(track, !side, packet_tcp_acknowledged(packet));
    if (ahead <= 0 || ahead > WIDEST_WINDOW)
        return false;
    if (!(track->state & TRACK_SESSION))
        return true;
    const struct half *half = half_of(tracker, !side);
    uint64_t next = half->stream.next;
    struct early_segment held;
    if (half->overdue || (half->has_fin && half->fin_at == next))
        return false;
    /* A suspect segment has come, and waits for this very acknowledgement. */
    return !stream_first_held(&half->stream, &held) || held.offset > next ||
           next + (uint32_t)ahead > half->highest;
}

static bool overtakes(const struct tracker *tracker, unsigned side, const struct packet *packet)
{
    return packet->payload_length && is_ahead(tracker, side, packet);
}

static void release_first(struct tracker *tracker)
{
    struct session *session = tracker->track->session;
    struct overtaker *first = session->last_overtaker->next;
    session->last_overtaker->next = first->next;
    if (first == session->last_overtaker) {
        session->last_overtaker = NULL;
        tracker->track->state &= (uint16_t)~TRACK_OVERTAKERS;
    }
    const struct packet *packet = tracker->packet;
    uint64_t frame_number = tracker->frame_number;
    unsigned side = tracker->side;
    tracker->packet = tracker->sink->keep(tracker->sink, &first->packet);
    tracker->frame_number = first->frame_number;
    tracker->side = first->side;
    tracker->anomaly = COUNTER_NONE;
    pool_give(tracker->streams.pool, first, size_for(&first->packet));
    tracker_take_packet(tracker);
    tracker->packet = packet;
    tracker->frame_number = frame_number;
    tracker->side = side;
    tracker->anomaly = COUNTER_NONE;
}

/* Releases all. No more of them wait until the other side has sent data again. */
static void stop_waiting(struct tracker *tracker)
{
    half_of(tracker, !first_overtaker(tracker)->side)->overdue = true;
    while (first_overtaker(tracker))
        release_first(tracker);
}

void tcp_order_flush(struct tracker *tracker, bool all)
{
    const struct overtaker *first = first_overtaker(tracker);
    bool late = first && tracker_now(tracker) > first->packet.time + MIRROR_LAG_NANOSECONDS;
    counter_add(tracker->counters, COUNTER_TCP_OVERTAKING_TIMEOUT, late);
    if (late || (first && all))
        stop_waiting(tracker);
}

static bool memory_is_short(const struct tracker *tracker)
{
    return budget_exceeds(&tracker->tracking->budget, BACKLOG_EIGHTHS);
}

static bool ensure_session(struct tracker *tracker)
{
    if (tracker->track->state & TRACK_SESSION)
        return true;
    counter_add(tracker->counters, COUNTER_TCP_OVERTAKING_MEMCAP, memory_is_short(tracker));
    return !memory_is_short(tracker) && tcp_open_session(tracker);
}

/* Puts the packet at hand last in the ring. False if it cannot wait. */
static bool hold(struct tracker *tracker)
{
    const struct packet *packet = tracker->packet;
    struct flow_track *track = tracker->track;
    struct overtaker *last = track->session->last_overtaker;
    uint32_t most =
        track->tcp_flags[!tracker->side] ? MOST_WAITING_BYTES : MOST_WAITING_FOR_A_STRANGER;
    if (last && bytes_after(last) - last->next->bytes_before >= most) {
        counter_bump(tracker->counters, COUNTER_TCP_OVERTAKING_FULL);
        return false;
    }
    struct overtaker *added =
        memory_is_short(tracker) ? NULL : pool_take(tracker->streams.pool, size_for(packet));
    counter_bump(tracker->counters, added ? COUNTER_TCP_OVERTAKING : COUNTER_TCP_OVERTAKING_MEMCAP);
    if (!added)
        return false;
    *added = (struct overtaker){.next = last ? last->next : added,
                                .packet = *packet,
                                .frame_number = tracker->frame_number,
                                .bytes_before = last ? bytes_after(last) : 0,
                                .side = (uint8_t)tracker->side};
    added->packet.frame = memcpy(added->frame, packet->frame, packet->frame_length);
    if (last)
        last->next = added;
    track->session->last_overtaker = added;
    track->state |= TRACK_OVERTAKERS;
    return true;
}

/* Whether the packet at hand was sent after `first` had arrived, so that what it awaits is lost. */
static bool has_received(const struct tracker *tracker, const struct overtaker *first)
{
    const struct packet *packet = tracker->packet;
    return acknowledges(packet) &&
           (int32_t)(packet_tcp_acknowledged(packet) - packet_tcp_sequence(&first->packet)) > 0;
}

/* For a packet from the side that is waited for. */
static void release_received(struct tracker *tracker)
{
    for (const struct overtaker *first; (first = first_overtaker(tracker));) {
        if (overtakes(tracker, first->side, &first->packet) && !has_received(tracker, first))
            return;
        tcp_note_claim(tracker);
        release_first(tracker);
    }
}

static void release_ready(struct tracker *tracker)
{
    for (const struct overtaker *first;
         (first = first_overtaker(tracker)) && !overtakes(tracker, first->side, &first->packet);)
        release_first(tracker);
}

/*
 * An FTP transfer has to be tracked after the command that announces it. The reply to that command
 * ends its wait in time, unless the server is never seen. Steering also marks flows whose hosts
 * only share a hash with those that negotiated, and they must not be treated differently for that.
 */
static bool may_wait(struct tracker *tracker)
{
    unsigned marks = tracker->item->marks;
    return !(marks & ITEM_ANNOUNCED && announced(tracker, &(struct expectation){0})) &&
           (!(marks & ITEM_CONTROL) || tracker->track->tcp_flags[!tracker->side]);
}

/* Whether the packet at hand is the first that has to wait. */
static bool begins_a_wait(struct tracker *tracker)
{
    const struct packet *packet = tracker->packet;
    const struct flow_track *track = tracker->track;
    if (!is_ahead(tracker, tracker->side, packet))
        return false;
    if (packet->payload_length)
        return may_wait(tracker) && ensure_session(tracker);
    /* This may be all that is ever seen of the flow's data, and a session counts that as lost. */
    bool genuine = track->tcp_flags[!tracker->side] || track->tcp_flags[tracker->side] & TCP_SYN;
    if (genuine &&
        tcp_acknowledged_ahead(track, !tracker->side, packet_tcp_acknowledged(packet)) > 1)
        ensure_session(tracker);
    return false;
}

void tcp_order_packet(struct tracker *tracker)
{
    tracker->header_copy = NULL; /* other packets will be at hand */
    tcp_order_flush(tracker, false);
    const struct overtaker *first = first_overtaker(tracker);
    if (first && first->side == tracker->side) {
        if (may_wait(tracker) && hold(tracker))
            return;
        stop_waiting(tracker);
    } else {
        release_received(tracker);
        if (!first_overtaker(tracker) && begins_a_wait(tracker) && hold(tracker))
            return;
    }
    tracker_take_packet(tracker);
    release_ready(tracker);
}
