#include "sounder/tcp_audit.h"

#include "tracker.h"

enum { SCALE_OPTION = 3, GREATEST_SCALE = 14, MOST_SYN_REPEATS = 10, MOST_OTHER_SYNACKS = 5 };

/* As in Suricata, the closing states are those of the server. */
enum state {
    UNSEEN,
    SYN_SENT,
    SPLIT_SYN,
    SPLIT_SYNACK,
    SYN_RECEIVED,
    OPEN,
    FIN_WAIT_1,
    FIN_WAIT_2,
    CLOSE_WAIT,
    CLOSING,
    LAST_ACK,
    TIME_WAIT,
    CLOSED
};

/* What each state calls a wrong acknowledgement, a packet outside the window, and a FIN there. */
static const struct faults {
    uint16_t ack, sequence, fin;
} faults[] = {
    [OPEN] = {COUNTER_AUDIT_EST_INVALID_ACK, COUNTER_STREAM_OUT_OF_WINDOW,
              COUNTER_AUDIT_FIN_OUT_OF_WINDOW},
    [FIN_WAIT_1] = {COUNTER_AUDIT_FIN1_INVALID_ACK, COUNTER_AUDIT_FIN1_ACK_WRONG_SEQ,
                    COUNTER_AUDIT_FIN1_FIN_WRONG_SEQ},
    [FIN_WAIT_2] = {COUNTER_AUDIT_FIN2_INVALID_ACK, COUNTER_AUDIT_FIN2_ACK_WRONG_SEQ,
                    COUNTER_AUDIT_FIN2_FIN_WRONG_SEQ},
    [CLOSE_WAIT] = {COUNTER_AUDIT_CLOSEWAIT_INVALID_ACK, COUNTER_AUDIT_CLOSEWAIT_ACK_OUT_OF_WINDOW,
                    COUNTER_AUDIT_CLOSEWAIT_FIN_OUT_OF_WINDOW},
    [CLOSING] = {COUNTER_AUDIT_CLOSING_INVALID_ACK, COUNTER_AUDIT_CLOSING_ACK_WRONG_SEQ,
                 COUNTER_AUDIT_CLOSING_ACK_WRONG_SEQ},
    [LAST_ACK] = {COUNTER_AUDIT_LASTACK_INVALID_ACK, COUNTER_AUDIT_LASTACK_ACK_WRONG_SEQ,
                  COUNTER_AUDIT_LASTACK_ACK_WRONG_SEQ},
    [TIME_WAIT] = {COUNTER_AUDIT_TIMEWAIT_INVALID_ACK, COUNTER_AUDIT_TIMEWAIT_ACK_WRONG_SEQ,
                   COUNTER_AUDIT_TIMEWAIT_ACK_WRONG_SEQ},
};

/* The packet at hand. */
struct hearing {
    struct tcp_audit *audit;
    struct audited_side *own, *other;
    struct sighting *sighting;
    struct counters *counters;
    uint32_t sequence, acknowledged, length;
    unsigned flags;
    bool from_client;
};

static bool is_after(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) > 0;
}

static uint32_t later_of(uint32_t a, uint32_t b)
{
    return is_after(a, b) ? a : b;
}

static void object(const struct hearing *hearing, enum counter event)
{
    struct sighting *sighting = hearing->sighting;
    if (sighting->anomaly == event)
        return;
    counter_bump(hearing->counters, event);
    for (size_t i = 0; i < COUNT_OF(sighting->audited); i++) {
        if (!sighting->audited[i]) {
            sighting->audited[i] = (uint16_t)event;
            return;
        }
    }
}

static void begin_side(struct audited_side *side, uint32_t next)
{
    side->first = side->next = side->acknowledged = side->window_end = next;
    side->known = true;
}

static void take_syn(const struct hearing *hearing)
{
    struct audited_side *own = hearing->own, *other = hearing->other;
    struct slice scale;
    begin_side(own, hearing->sequence + 1);
    own->next += hearing->length;
    own->window = packet_tcp_window(hearing->sighting->packet);
    own->offers_scale =
        packet_tcp_option(hearing->sighting->packet, SCALE_OPTION, &scale) && scale.length == 1;
    own->scale = own->offers_scale ? MIN_OF(scale.data[0], GREATEST_SCALE) : 0;
    own->window_end = own->first + other->window;
    other->window_end = other->first + own->window;
}

/* Takes the numbers of a packet that was found right. */
static void advance(const struct hearing *hearing)
{
    struct audited_side *own = hearing->own, *other = hearing->other;
    own->next =
        later_of(own->next, hearing->sequence + hearing->length + (hearing->flags & TCP_FIN));
    if (!(hearing->flags & TCP_ACK))
        return;
    own->window = (uint32_t)packet_tcp_window(hearing->sighting->packet)
                  << (other->offers_scale ? own->scale : 0);
    other->acknowledged = later_of(other->acknowledged, hearing->acknowledged);
    other->next = later_of(other->next, hearing->acknowledged);
    other->window_end = later_of(other->window_end, other->acknowledged + own->window);
}

/* A FIN takes a number that the window need not have room for. */
static bool acknowledges_too_much(const struct hearing *hearing)
{
    return hearing->flags & TCP_ACK &&
           is_after(hearing->acknowledged,
                    later_of(hearing->other->window_end, hearing->other->next));
}

static bool acknowledges_syn(const struct hearing *hearing)
{
    return hearing->acknowledged - hearing->other->first <=
           hearing->other->next - hearing->other->first;
}

/* Without a handshake the scales are unknown, so the greatest is assumed. */
static void pick_up(const struct hearing *hearing)
{
    begin_side(hearing->own, hearing->sequence + !!(hearing->flags & TCP_SYN));
    begin_side(hearing->other, hearing->acknowledged);
    for (struct audited_side *side = hearing->audit->sides; side < hearing->audit->sides + 2;
         side++) {
        side->offers_scale = true;
        side->scale = GREATEST_SCALE;
        side->window_end += (uint32_t)UINT16_MAX << GREATEST_SCALE;
    }
    hearing->audit->state = OPEN;
    advance(hearing);
}

static void hear_first(const struct hearing *hearing, bool midstream)
{
    if (hearing->flags & TCP_RST) {
        object(hearing, COUNTER_AUDIT_RST_BUT_NO_SESSION);
    } else if (hearing->flags & TCP_FIN) {
        object(hearing, COUNTER_AUDIT_FIN_BUT_NO_SESSION);
    } else if ((hearing->flags & (TCP_SYN | TCP_ACK)) == TCP_SYN) {
        take_syn(hearing);
        hearing->audit->client = hearing->sighting->side;
        hearing->audit->state = SYN_SENT;
    } else if (hearing->flags & TCP_ACK && midstream) {
        hearing->audit->client = hearing->sighting->side ^ hearing->sighting->direction;
        pick_up(hearing);
    }
}

static void hear_syn(const struct hearing *hearing)
{
    struct tcp_audit *audit = hearing->audit;
    bool same = hearing->sequence + 1 == hearing->own->first;
    if (audit->state > OPEN) {
        object(hearing, COUNTER_AUDIT_SHUTDOWN_SYN_RESEND);
    } else if (audit->state == OPEN) {
        if (!hearing->from_client || same) /* reassembly tells of another number */
            object(hearing, hearing->from_client ? COUNTER_AUDIT_EST_SYN_RESEND
                                                 : COUNTER_AUDIT_EST_SYN_TOCLIENT);
    } else if (audit->state == SYN_RECEIVED) {
        if (!hearing->from_client)
            object(hearing, COUNTER_AUDIT_3WHS_SYN_TOCLIENT_ON_SYN_RECV);
    } else if (!hearing->from_client) {
        take_syn(hearing);
        audit->state = SPLIT_SYN;
    } else if (audit->repeats == MOST_SYN_REPEATS) {
        object(hearing, COUNTER_AUDIT_3WHS_SYN_FLOOD);
    } else {
        audit->repeats++;
        take_syn(hearing);
    }
}

static void hear_split_synack(const struct hearing *hearing)
{
    if (!acknowledges_syn(hearing))
        object(hearing, COUNTER_AUDIT_4WHS_SYNACK_WITH_WRONG_ACK);
    else if (hearing->sequence + 1 != hearing->own->first)
        object(hearing, COUNTER_AUDIT_4WHS_SYNACK_WITH_WRONG_SYN);
    else
        hearing->audit->state = SPLIT_SYNACK;
}

static void hear_first_synack(const struct hearing *hearing)
{
    if (!acknowledges_syn(hearing)) {
        object(hearing, COUNTER_AUDIT_3WHS_SYNACK_WITH_WRONG_ACK);
        return;
    }
    if (hearing->acknowledged != hearing->other->next)
        object(hearing, COUNTER_AUDIT_3WHS_SYNACK_TFO_DATA_IGNORED);
    hearing->other->next = hearing->other->acknowledged = hearing->acknowledged;
    take_syn(hearing);
    hearing->audit->state = SYN_RECEIVED;
    hearing->audit->repeats = 0;
}

static void hear_synack(const struct hearing *hearing)
{
    struct tcp_audit *audit = hearing->audit;
    bool open = audit->state == OPEN;
    if (audit->state > OPEN) {
        object(hearing, COUNTER_AUDIT_SHUTDOWN_SYN_RESEND);
    } else if (hearing->from_client &&
               (audit->state == SPLIT_SYN || audit->state == SPLIT_SYNACK)) {
        hear_split_synack(hearing);
    } else if (hearing->from_client) {
        object(hearing, open ? COUNTER_AUDIT_EST_SYNACK_TOSERVER
                        : audit->state == SYN_SENT
                            ? COUNTER_AUDIT_3WHS_SYNACK_IN_WRONG_DIRECTION
                            : COUNTER_AUDIT_3WHS_SYNACK_TOSERVER_ON_SYN_RECV);
    } else if (audit->state < SYN_RECEIVED) {
        hear_first_synack(hearing);
    } else if (!acknowledges_syn(hearing)) {
        object(hearing, open ? COUNTER_AUDIT_EST_SYNACK_RESEND_WITH_DIFF_ACK
                             : COUNTER_AUDIT_3WHS_SYNACK_RESEND_WITH_DIFF_ACK);
    } else if (hearing->sequence + 1 == hearing->own->first) {
        if (open && hearing->own->next != hearing->own->first)
            object(hearing, COUNTER_AUDIT_EST_SYNACK_RESEND);
    } else if (open) {
        object(hearing, COUNTER_AUDIT_EST_SYNACK_RESEND_WITH_DIFF_SEQ);
    } else if (audit->repeats == MOST_OTHER_SYNACKS) {
        object(hearing, COUNTER_AUDIT_3WHS_SYNACK_FLOOD);
    } else {
        audit->repeats++;
        object(hearing, COUNTER_AUDIT_3WHS_SYNACK_RESEND_WITH_DIFF_SEQ);
        take_syn(hearing);
    }
}

/* What is wrong with a packet that would complete the handshake. */
static enum counter opening_fault(const struct hearing *hearing)
{
    const struct audited_side *own = hearing->own;
    bool in_place = hearing->sequence - own->first <= own->next - own->first;
    if (hearing->audit->state == SPLIT_SYNACK && !hearing->from_client)
        return !in_place                        ? COUNTER_AUDIT_4WHS_WRONG_SEQ
               : acknowledges_too_much(hearing) ? COUNTER_AUDIT_4WHS_INVALID_ACK
                                                : COUNTER_NONE;
    if (!hearing->other->known)
        return in_place ? COUNTER_NONE : COUNTER_AUDIT_3WHS_ASYNC_WRONG_SEQ;
    if (!hearing->from_client && hearing->audit->state == SYN_RECEIVED)
        return hearing->length && in_place ? COUNTER_AUDIT_3WHS_ACK_DATA_INJECT
                                           : COUNTER_AUDIT_3WHS_ACK_IN_WRONG_DIR;
    if (acknowledges_syn(hearing) && !is_after(hearing->sequence, own->window_end) &&
        !is_after(own->first, hearing->sequence))
        return COUNTER_NONE;
    return in_place ? COUNTER_AUDIT_3WHS_RIGHT_SEQ_WRONG_ACK_EVASION
                    : COUNTER_AUDIT_3WHS_WRONG_SEQ_WRONG_ACK;
}

/* True if the connection is now open. */
static bool hear_opening(const struct hearing *hearing)
{
    if (!(hearing->flags & TCP_ACK) || !hearing->own->known)
        return false;
    enum counter fault = opening_fault(hearing);
    if (fault)
        object(hearing, fault);
    else if (!hearing->other->known)
        pick_up(hearing);
    else
        hearing->audit->state = OPEN;
    return !fault;
}

static void hear_reset(const struct hearing *hearing)
{
    const struct audited_side *own = hearing->own;
    if (hearing->other->known && hearing->acknowledged && acknowledges_too_much(hearing)) {
        object(hearing, COUNTER_AUDIT_PKT_INVALID_ACK);
        object(hearing, COUNTER_AUDIT_RST_INVALID_ACK);
    } else if (!own->known ||
               !(is_after(own->acknowledged, hearing->sequence) ||
                 is_after(hearing->sequence, later_of(own->window_end, own->next)))) {
        hearing->audit->resetters |= (uint8_t)(own->known << hearing->sighting->side);
        hearing->audit->state = CLOSED;
    }
}

/* False if the packet brings nothing new. */
static bool hear_repeat(const struct hearing *hearing)
{
    const struct audited_side *own = hearing->own;
    enum state state = hearing->audit->state;
    uint32_t end = hearing->sequence + hearing->length + (hearing->flags & TCP_FIN);
    if (hearing->length <= 1 && !(hearing->flags & TCP_FIN) && hearing->sequence + 1 == own->next)
        return false; /* a keep-alive */
    if (hearing->length && !is_after(end, own->acknowledged)) {
        object(hearing, COUNTER_AUDIT_PKT_SPURIOUS_RETRANSMISSION);
        return false;
    }
    if (is_after(own->acknowledged, end)) {
        if (state == OPEN || state == CLOSE_WAIT)
            object(hearing, state == OPEN ? COUNTER_AUDIT_EST_PKT_BEFORE_LAST_ACK
                                          : COUNTER_AUDIT_CLOSEWAIT_PKT_BEFORE_LAST_ACK);
        return false;
    }
    if (hearing->length && state > OPEN && !is_after(end, own->next))
        object(hearing, COUNTER_AUDIT_PKT_RETRANSMISSION);
    return true;
}

static bool shrinks_window(const struct hearing *hearing)
{
    const struct audited_side *own = hearing->own, *other = hearing->other;
    uint32_t window = (uint32_t)packet_tcp_window(hearing->sighting->packet)
                      << (other->offers_scale ? own->scale : 0);
    return hearing->audit->state == OPEN && (hearing->flags & (TCP_ACK | TCP_FIN)) == TCP_ACK &&
           is_after(hearing->sequence, own->next) && is_after(hearing->acknowledged, other->next) &&
           window < own->window &&
           own->window - window > hearing->acknowledged - other->acknowledged;
}

static enum state state_after(const struct hearing *hearing)
{
    bool fin = hearing->flags & TCP_FIN, client = hearing->from_client;
    bool all_acknowledged = hearing->other->acknowledged == hearing->other->next;
    enum state state = hearing->audit->state;
    switch (state) {
    case OPEN:
        return !fin ? OPEN : client ? CLOSE_WAIT : FIN_WAIT_1;
    case FIN_WAIT_1:
    case FIN_WAIT_2:
        if (client && all_acknowledged)
            return fin ? TIME_WAIT : FIN_WAIT_2;
        return client && fin ? CLOSING : state;
    case CLOSE_WAIT:
        return fin && !client ? LAST_ACK : state;
    default:
        return all_acknowledged && hearing->own->acknowledged == hearing->own->next ? CLOSED
                                                                                    : state;
    }
}

static void hear_open(const struct hearing *hearing)
{
    const struct faults *names = &faults[hearing->audit->state];
    const struct audited_side *own = hearing->own;
    bool fin = hearing->flags & TCP_FIN;
    if (!hear_repeat(hearing))
        return;
    bool probe = hearing->length == 1 && hearing->sequence == own->window_end;
    if (acknowledges_too_much(hearing)) {
        object(hearing, COUNTER_AUDIT_PKT_INVALID_ACK);
        object(hearing,
               fin && hearing->audit->state == OPEN ? COUNTER_AUDIT_FIN_INVALID_ACK : names->ack);
    } else if (!probe && is_after(hearing->sequence + hearing->length,
                                  later_of(own->window_end, own->next))) {
        object(hearing, fin ? names->fin : names->sequence);
    } else if (shrinks_window(hearing)) {
        object(hearing, COUNTER_AUDIT_PKT_BAD_WINDOW_UPDATE);
    } else {
        advance(hearing);
        hearing->audit->state = (uint8_t)state_after(hearing);
    }
}

static void hear_packet(const struct hearing *hearing, bool midstream)
{
    struct tcp_audit *audit = hearing->audit;
    unsigned flags = hearing->flags;
    if (!(flags & TCP_ACK) && hearing->acknowledged)
        object(hearing, COUNTER_AUDIT_PKT_BROKEN_ACK);
    if (flags & TCP_SYN && flags & TCP_FIN) {
        object(hearing, COUNTER_AUDIT_FIN_SYN);
    } else if (audit->state == UNSEEN) {
        hear_first(hearing, midstream);
    } else if (audit->state == CLOSED) {
        if (audit->resetters >> hearing->sighting->side & 1 && !(flags & (TCP_RST | TCP_SYN))) {
            object(hearing, COUNTER_AUDIT_SUSPECTED_RST_INJECT);
            audit->resetters = 0;
        }
    } else if (flags & TCP_RST) {
        hear_reset(hearing);
    } else if (flags & TCP_SYN) {
        (flags & TCP_ACK ? hear_synack : hear_syn)(hearing);
    } else if (audit->state >= OPEN || hear_opening(hearing)) {
        hear_open(hearing);
    }
}

void tcp_audit_packet(struct tracker *tracker, struct sighting *sighting)
{
    const struct packet *packet = tracker->packet;
    struct tcp_audit *audit =
        packet_is(packet, IP_TCP) ? tracker->sink->audit_of(tracker->sink, tracker->flow) : NULL;
    if (!audit)
        return;
    const struct hearing hearing = {
        .audit = audit,
        .own = &audit->sides[tracker->side],
        .other = &audit->sides[!tracker->side],
        .sighting = sighting,
        .counters = tracker->counters,
        .sequence = packet_tcp_sequence(packet),
        .acknowledged = packet_tcp_acknowledged(packet),
        .length = packet->payload_length + packet_missing_length(packet),
        .flags = packet->tcp_flags,
        .from_client = tracker->side == audit->client,
    };
    if (audit->pending)
        object(&hearing, audit->pending);
    audit->pending = COUNTER_NONE;
    /* Rules that began to ask in the middle of a flow have missed its handshake. */
    hear_packet(&hearing,
                tracker->tracking->midstream || !(tracker->track->state & TRACK_MIDSTREAM));
}

void tcp_audit_note(struct tracker *tracker, enum counter event)
{
    struct tcp_audit *audit =
        tracker->audits ? tracker->sink->audit_of(tracker->sink, tracker->flow) : NULL;
    if (audit)
        audit->pending = (uint16_t)event;
}
