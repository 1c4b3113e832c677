/* What rules and outputs learn of a flow as a whole. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct flow_totals {
    uint64_t start, last;
    uint64_t bytes[2];   /* by direction */
    uint32_t packets[2]; /* these stop at UINT32_MAX */
};

/* Each is an enum app, and APP_UNKNOWN if there is nothing to tell. */
struct app_history {
    uint8_t by_direction[2];    /* what a direction was found to be, if not the flow's protocol */
    uint8_t original, expected; /* before the last change of protocol, and what it was to bring */
};

enum flow_end_reason { FLOW_END_TIMEOUT, FLOW_END_REUSE, FLOW_END_EVICTED, FLOW_END_SHUTDOWN };

enum tcp_ending {
    ENDING_NONE,
    ENDING_FIN_WAIT1,  /* the server has sent its FIN */
    ENDING_FIN_WAIT2,  /* one FIN, and it is acknowledged */
    ENDING_CLOSE_WAIT, /* the client has sent its FIN */
    ENDING_LAST_ACK,   /* both have, and the server's is not acknowledged */
    ENDING_TIME_WAIT,  /* ...or the client's */
    ENDING_CLOSED,
};

struct flow_record {
    uint8_t reason;
    uint8_t tcp_flags[2]; /* all that were seen, by direction */
    bool established, closed, alerted, bypassed;
    bool gaps[2];       /* TCP, by direction: bytes were lost */
    uint8_t tcp_ending; /* enum tcp_ending */
    uint32_t transactions;
};
