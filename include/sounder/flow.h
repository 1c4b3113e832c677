/*
 * Flows, and the items that carry their packets to workers. A flow is two cache lines: one that
 * steering writes, and one that its tracker writes.
 */
#pragma once

#include "sounder/flow_record.h"
#include "sounder/packet.h"
#include "sounder/sched.h"

/* The tracker's line. Steering never reads it; the first packet's worker initialises it. */
struct flow_track {
    struct flow_totals totals;
    union {
        uint32_t bases[2]; /* TCP, by side, until there is a session */
        struct session *session;
    };
    struct flow_commit *commit; /* the engine's, once a rule remembers something */
    uint16_t state;
    uint8_t client_side, app;
    union {
        uint8_t tcp_flags[2]; /* by side */
        uint8_t icmp[2];      /* the first packet's type and code */
    };
    uint8_t probed;       /* UDP: sides whose first datagram was probed */
    uint8_t early_errors; /* ICMP errors about it that came before the server's first packet */
};

struct flow {
    _Alignas(CACHE_LINE) struct flow_key key; /* does not change while any item refers to it */
    uint32_t last_seen;                       /* seconds */
    uint32_t syn_sequence;
    struct sched_flow sched;
    uint16_t seen; /* enum seen_bit; 0 once the flow is removed */
    _Alignas(CACHE_LINE) struct flow_track track;
};
_Static_assert(sizeof(struct flow) == 2 * (size_t)CACHE_LINE, "a flow is two cache lines");

/*
 * How long a TCP hole waits for an acknowledgement, if its receiver was never seen and if that has
 * fallen silent. The producer cannot know which flows wait, so it wakes all that were quiet so
 * long.
 */
enum { ONE_SIDED_HOLE_SECONDS = 5, SILENT_HOLE_SECONDS = 30 };

enum item_mark {
    ITEM_SIDE = 1 << 0, /* the sender is end 1 of the key */
    ITEM_NEW = 1 << 1,
    ITEM_NO_PACKET = 1 << 2, /* the flow `ends`, or else is woken to look at the time */
    ITEM_SPREAD = 1 << 3,
    ITEM_CONTROL = 1 << 4,   /* of a flow that may announce later flows */
    ITEM_ANNOUNCED = 1 << 5, /* the first data of a flow that may be one */
    ITEM_WAITS = 1 << 6,   /* until all earlier items are tracked, since a control flow is behind */
    ITEM_RELAYED = 1 << 7, /* see struct placement */
    ITEM_QUOTES = 1 << 8,  /* an ICMP error that only counts in the flow that it quotes */
    ITEM_HANDED = 1 << 15, /* of a flow that a peer inspects; its `flow` is NULL */
};

/* What came of adding a fragment to its datagram. */
enum fragment_fault { FRAGMENT_FINE, FRAGMENT_AMBIGUOUS, FRAGMENT_MEMCAP };

/* A unit of work. Its place in its batch orders its events. */
struct item {
    struct packet packet;
    struct flow *flow; /* NULL for a packet without one */
    uint16_t frame;    /* counted from the batch's first */
    uint16_t marks;    /* enum item_mark */
    uint8_t worker;
    union {
        uint8_t end_reason;
        uint8_t fragment_fault;
        uint8_t peer; /* with ITEM_HANDED */
    };
    bool ends;
    uint8_t tenant; /* with ITEM_HANDED: the low byte of its VNI */
};
_Static_assert(sizeof(struct item) == CACHE_LINE, "an item is one cache line");

/* Gives the key and the sender's side. Ports are zero if the packet has none. */
unsigned flow_key_of(const struct packet *packet, uint64_t tenant, struct flow_key *key);
