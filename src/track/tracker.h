/* What the parts of tracking share. */
#pragma once

#include <pthread.h>

#include "sounder/track.h"

enum {
    WIDEST_WINDOW = 32 << 20,
    BACKLOG_EIGHTHS = 4, /* of the memory cap: past that, what waits goes before any flow does */
    MIRROR_LAG_NANOSECONDS = 200000000, /* by which one direction may be behind the other */
};

enum checksum_mode { CHECKSUMS_IGNORED, CHECKSUMS_COUNTED, CHECKSUMS_STRICT };

struct tracking {
    const struct proto_config *protocols;
    uint64_t depth;    /* UINT64_MAX for none */
    uint32_t lookback; /* of every long rule, however the bytes are acknowledged */
    enum checksum_mode checksums;
    bool midstream, one_sided;
    bool bypasses; /* stream.bypass */
    bool as_suricata, in_line;
    struct host_policies host_policies;
    _Alignas(CACHE_LINE) struct budget budget;

    _Alignas(CACHE_LINE) pthread_mutex_t announcements_lock;
    struct announcements *announcements;
};

enum overlap_policy tracking_policy_for(const struct tracking *tracking, struct address receiver,
                                        unsigned ip_version);

/* flow_track.state. The pairs are shifted by side. */
enum track_state {
    TRACK_SESSION = 1 << 0,
    TRACK_ESTABLISHED = 1 << 1,
    TRACK_MIDSTREAM = 1 << 2,
    TRACK_ENCRYPTED = 1 << 3,
    TRACK_HISTORY = 1 << 4, /* the session has a `history` or a `parent_id` */
    TRACK_HAS_BASE = 1 << 5,
    TRACK_GOOD_CHECKSUM = 1 << 7,
    TRACK_ONE_SIDED = 1 << 9,    /* and counted as that */
    TRACK_AGREED_BASE = 1 << 10, /* the receiver has acknowledged the SYN that gave it */
    TRACK_BYPASSED = 1 << 12,    /* the settings ask that no more of its payload be inspected */
    TRACK_OVERTAKERS = 1 << 15,  /* the session has some */
};

/* How far recognition has come with one direction. */
struct opening {
    uint16_t undecided; /* the last bytes, which may begin a message */
    uint16_t run_size;  /* of the latest segments, or 0 if the other side has spoken since */
    uint8_t run_count;
    uint8_t preamble, step, note; /* see sounder/preamble.h; `preamble` is 0 outside one */
    uint8_t offered;              /* the enum app that the next bytes may begin */
    bool answering : 1;           /* the other side began the preamble */
    bool begun : 1;               /* no more preambles come */
    bool headless : 1;            /* its first bytes were lost */
    bool probe_failed : 1;
    bool recognised : 1; /* its bytes told the protocol, or have been compared with it */
};

/* One direction of a TCP flow. */
struct half {
    struct stream stream;
    uint64_t parsed;        /* a parser has had the bytes before this; probing starts here */
    uint64_t highest;       /* the end of the furthest segment */
    uint64_t acknowledged;  /* by the other side */
    uint64_t whole_since;   /* where the last hole ended */
    uint64_t burst_start;   /* the bytes before this are acknowledged and swept */
    uint64_t message_start; /* where the parser last said that a message had ended */
    uint64_t swept;         /* the end of the last sweep */
    uint64_t fin_at;
    uint64_t hole_noticed; /* the time at which the first hole was found to be acknowledged */
    uint32_t newest;       /* the length of the last bytes appended */
    uint32_t timestamp;    /* of the last segment in order, if `has_timestamp` */
    /* The low bits of offsets. Each is the latest, so that a bogus one does not last. */
    uint32_t claimed; /* where a packet without data says that its sender is */
    uint32_t last_acknowledged;
    uint32_t unheard_since; /* the second, from 1, since which segments wait with no ACK seen */
    uint32_t unconfirmed;   /* bytes given up that will count as lost once they are acknowledged */
    bool presumed : 1;      /* ...and they were given up because the receiver had fallen silent */
    bool overdue : 1;       /* bytes were waited for in vain, and none have come since */
    bool may_lack_fin : 1;  /* the last number given up is not counted yet, as it may be a FIN's */
    bool has_fin : 1, has_timestamp : 1, unsettled : 1, stopped : 1;
    bool body_inspected : 1; /* the message has had its first window, with its raw bytes */
    bool parser_finished : 1;
    struct opening opening;
};

/* A flow gets one with its first TCP data, or when a parser takes its datagrams. */
struct session {
    void *parser;
    uint8_t switches, parsers; /* how many the flow has had */
    bool unneeded;             /* the driver may drop its packets... */
    uint16_t judged_by;        /* ...by this generation of the rules */
    uint32_t place;            /* in the driver's table, or 0 */
    struct app_history history;
    uint32_t transactions; /* that the parser has begun */
    uint64_t parent_id;
    struct overtaker *last_overtaker; /* in a ring, so its `next` is the oldest; TCP only */
    struct half halves[];             /* by side; TCP only */
};

#define TCP_SESSION_SIZE (sizeof(struct session) + 2 * sizeof(struct half))

struct tracker {
    struct proto_context proto; /* first, so that its callbacks can find the tracker */
    struct tracking *tracking;
    struct job_sink *sink;
    struct bypass *bypass; /* or NULL */
    struct counters *counters;
    struct stream_context streams;
    struct arena scratch;
    app_set enabled, searched_in_streams, probed_in_every_datagram, past_depth;
    app_set guiding;    /* TRAIT_GUIDES_TRACKING */
    app_set parsed;     /* the others are only recognised */
    app_set cut_chunks; /* those whose messages end the chunks of raw rules, whatever is logged */
    const struct buffer_needs *rule_buffers, *output_buffers;
    uint64_t shed_after;
    bool audits, all_flow_ends, owes_bytes;
    const struct digests *digests;
    const struct address_set *home_net;
    const struct long_matches *long_matches;
    void *thread_state[APP_COUNT];

    /* The item at hand. */
    const struct item *item;
    struct flow *flow;
    struct flow_track *track;
    const struct packet *packet; /* NULL when a flow ends or is woken */
    const uint8_t *header_copy;  /* of its TCP header, from a device; or NULL */
    uint64_t frame_number;
    uint32_t order;
    unsigned side;
    uint16_t anomaly;
    bool ends_handshake; /* a bare ACK, which in Suricata is not established yet */
    unsigned objections;
    uint64_t memory_failures; /* when objections were last taken */

    app_set by_first_byte[2][UINT8_MAX + 1]; /* whose probes to try, over UDP and over TCP */
    app_set by_port[UINT8_MAX + 1];          /* by the low byte of their usual port */
};

static inline struct session *tracker_session(const struct tracker *tracker)
{
    return tracker->track->state & TRACK_SESSION ? tracker->track->session : NULL;
}

static inline enum direction tracker_direction(const struct tracker *tracker, unsigned side)
{
    return side == tracker->track->client_side ? TO_SERVER : TO_CLIENT;
}

static inline struct half *half_of(const struct tracker *tracker, unsigned side)
{
    return &tracker->track->session->halves[side];
}

/* Before the stream's bytes are read. What it owed was its own all along, so that changes nothing.
 */
static inline struct stream *tracker_filled_stream(const struct tracker *tracker, unsigned side)
{
    struct stream *stream = &half_of(tracker, side)->stream;
    if (UNLIKELY(stream->debt))
        stream_pay(stream, (struct stream_context *)&tracker->streams);
    return stream;
}

/* Of the packet at hand, up to the end of a timestamp that is its only option. */
static inline const uint8_t *tracker_tcp_header(const struct tracker *tracker)
{
    return UNLIKELY(tracker->header_copy) ? tracker->header_copy
                                          : tracker->packet->frame + tracker->packet->transport;
}

static inline uint32_t tracker_sequence(const struct tracker *tracker)
{
    return load_be32(tracker_tcp_header(tracker) + 4);
}

static inline uint32_t tracker_acknowledged(const struct tracker *tracker)
{
    return load_be32(tracker_tcp_header(tracker) + 8);
}

/* The item's time, which is later than that of a packet that has waited. */
static inline uint64_t tracker_now(const struct tracker *tracker)
{
    return tracker->item->packet.time;
}

/* Tracks the packet at hand, whose turn has come. */
void tracker_take_packet(struct tracker *tracker);
/* A job about what `side` sent, with no bytes yet. */
void tracker_begin_job(struct tracker *tracker, unsigned side, struct job *job);
/* The job for the packet at hand. `window` is NULL unless the payload is its end. */
void tracker_send_packet(struct tracker *tracker, unsigned flags, struct slice payload,
                         const struct stream_window *window, uint64_t payload_end);
void tracker_send_window(struct tracker *tracker, unsigned side, unsigned flags,
                         struct stream_window window);
void tracker_anomaly(struct tracker *tracker, enum counter anomaly);

/* Whether overload takes the payload at hand, which is then counted. */
bool tracker_sheds(struct tracker *tracker);

/* tcp_state.c */
void tcp_begin(struct tracker *tracker);
void tcp_follow_handshake(struct tracker *tracker);
/* Whether the packet at hand follows a SYN that needs an answer before it makes a connection. */
bool tcp_is_unanswered(const struct tracker *tracker);
/* Before a side's first data: starts its stream there, if the start so far cannot be right. */
void tcp_check_start(struct tracker *tracker);

/* guard.c */
void guard_object(struct tracker *tracker, enum objection objection);
/* The rest is for inline only. After the handshake has been followed: */
void guard_handshake(struct tracker *tracker);
/* For data at `offset`, before it joins its stream. False if it must not. */
bool guard_admits(struct tracker *tracker, const struct half *half, int64_t offset,
                  bool checksum_valid);
/* For data that has to wait: has it inspected together with its neighbours that wait too. */
void guard_early_segment(struct tracker *tracker, struct half *half, uint64_t offset, uint64_t end);
/* `wanted`, or the start of the bytes that may still be sent again if that is earlier. */
uint64_t guard_kept_from(const struct half *half, uint64_t wanted);

/* tcp_audit.c */
void tcp_audit_packet(struct tracker *tracker, struct sighting *sighting);
/* Raises an event of reassembly with the flow's next job for a packet, if rules ask. */
void tcp_audit_note(struct tracker *tracker, enum counter event);

/* tcp_data.c */
void tcp_packet(struct tracker *tracker, bool checksum_valid);
bool tcp_open_session(struct tracker *tracker);
/* Gives up what a quiet flow has waited for too long. */
void tcp_wake(struct tracker *tracker);
/* Flushes both directions. */
void tcp_end(struct tracker *tracker);
void tcp_deliver_held(struct tracker *tracker, unsigned side, const struct early_segment *held);
/* Delivers the segments that have come into order, and stops streams that are no longer needed. */
void tcp_catch_up(struct tracker *tracker, unsigned side);
void tcp_skip_to(struct tracker *tracker, unsigned side, uint64_t offset);

/* tcp_holes.c */
bool tcp_backlog_is_full(const struct tracker *tracker, const struct half *half);
/* Skips to the first segment that waits. False if none does. */
bool tcp_give_up_hole(struct tracker *tracker, unsigned side);
/* `answered`: the receiver is sending data, which has to be inspected after what it answers. */
void tcp_give_up_lost_holes(struct tracker *tracker, unsigned side, bool answered);
/* Skips lost bytes that no segment follows, as far as both ends agree that they were sent. */
void tcp_give_up_tail(struct tracker *tracker, unsigned side);
/* At the flow's end. */
void tcp_give_up_all(struct tracker *tracker, unsigned side);
/* Counts the bytes that were given up before they were acknowledged, if they now are. */
void tcp_confirm_loss(struct tracker *tracker, struct half *half);
/*
 * For data of a `presumed` half. If it lies in the hole, the segments after that may have been
 * forged to lead the stream astray, so the stream goes on from `sequence`.
 */
void tcp_reopen_hole(struct tracker *tracker, uint32_t sequence);

/* For a packet of a flow with a session: notes what the sender says of its own position. */
static inline void tcp_note_claim(const struct tracker *tracker)
{
    struct half *half = half_of(tracker, tracker->side);
    half->claimed = tracker_sequence(tracker) - half->stream.base;
}

/* tcp_order.c */
/* Tracks the packet at hand now or later, and those that wait if their turn has come. */
void tcp_order_packet(struct tracker *tracker);
/* Tracks the packets that have waited too long, or `all`. */
void tcp_order_flush(struct tracker *tracker, bool all);

/* How far an acknowledgement lies past the bytes of `side` that are in order. */
static inline int32_t tcp_acknowledged_ahead(const struct flow_track *track, unsigned side,
                                             uint32_t acknowledged)
{
    const struct stream *stream =
        track->state & TRACK_SESSION ? &track->session->halves[side].stream : NULL;
    uint32_t next = stream ? stream->base + (uint32_t)stream->next : track->bases[side];
    return (int32_t)(acknowledged - next);
}

/* recognise.c */
/* For an ITEM_ANNOUNCED, before its data: starts the parser if a control flow has announced it. */
void app_recognise_announced(struct tracker *tracker);
/* For new bytes of `side`, if app_is_undecided. True if they gave the flow its first protocol. */
bool app_recognise_stream(struct tracker *tracker, unsigned side);

/* For the first bytes of `side`, if the protocol was known before: notes when they are not of it.
 */
void app_compare_opening(struct tracker *tracker, unsigned side, struct slice data);

static inline bool app_is_undecided(const struct tracker *tracker, const struct half *half)
{
    return tracker->track->app <= APP_FAILED || half->opening.offered;
}

/* sweep.c */
/* After bytes of `side` have been appended, inspected and parsed. */
void sweep_after_data(struct tracker *tracker, unsigned side, bool pushed);
/* After the other side has acknowledged more of them. */
void sweep_acknowledged(struct tracker *tracker, unsigned side);
/* How many of the last bytes belong to the message that is being parsed, and are kept. */
uint32_t sweep_kept_of_message(const struct half *half);
/* For a flow that has been silent for seconds: no acknowledgement is on its way. */
void sweep_quiet(struct tracker *tracker, unsigned side);
/* Before the stream lets all its bytes go. */
void sweep_at_end(struct tracker *tracker, unsigned side);

/* app.c */
void app_init(struct tracker *tracker);
void app_set_needs(struct tracker *tracker, const struct track_needs *needs);
/* Gives the parser what `side` has sent since. True if a message ended in it. */
bool app_parse_stream(struct tracker *tracker, unsigned side);
/* The stream of `side` is about to skip to `offset`. */
void app_gap(struct tracker *tracker, unsigned side, uint64_t offset);
void app_finish(struct tracker *tracker, unsigned side);
/* `side` sends on after its end. If the parser was told of that end, starts another. */
void app_resume(struct tracker *tracker, unsigned side);
/* Finishes both directions and closes the parser. */
void app_close(struct tracker *tracker);
void app_datagram(struct tracker *tracker);

/* bypass.c, for encrypted TCP flows */
/* Before the packet at hand is tracked. */
void bypass_follow(struct tracker *tracker);
void bypass_end(struct tracker *tracker);

/* record.c */
/* At the flow's end, while it still has its session. */
struct flow_record tracker_record(const struct tracker *tracker);

/* announce.c */
void announce(struct tracker *tracker, const struct expectation *expectation);
bool announced(struct tracker *tracker, struct expectation *expectation);
