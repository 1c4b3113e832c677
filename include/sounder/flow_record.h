/* What rules and outputs learn of a flow as a whole. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct flow_totals {
    uint64_t start, last;
    uint64_t bytes[2];   /* by direction */
    uint32_t packets[2]; /* these stop at UINT32_MAX */
};

enum flow_end_reason { FLOW_END_TIMEOUT, FLOW_END_REUSE, FLOW_END_EVICTED, FLOW_END_SHUTDOWN };

struct flow_record {
    uint8_t reason;
    uint8_t tcp_flags[2]; /* all that were seen, by direction */
    bool established, closed, alerted;
};
