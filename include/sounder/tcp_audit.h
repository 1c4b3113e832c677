/*
 * The audit behind `stream-event`. Reassembly is lenient, and
 * keeps no account of TCP's states and windows. This does, beside it and only while a rule asks. It
 * names what a strict endpoint would object to, and changes nothing that is inspected.
 */
#pragma once

#include "sounder/counters.h"

/* One side's sequence numbers. */
struct audited_side {
    uint32_t first, next;
    uint32_t acknowledged, window_end; /* by the other side */
    uint32_t window;                   /* the last that this side offered, scaled */
    uint8_t scale;
    bool known, offers_scale;
};

/* Start it zeroed. Only the flow's tracker uses it. */
struct tcp_audit {
    struct audited_side sides[2];
    uint16_t pending; /* an enum counter that waits for the next packet */
    uint8_t state, client, repeats;
    uint8_t resetters; /* a bit for each side */
};

static inline bool counter_is_audited(enum counter counter)
{
    return (counter >= COUNTER_AUDIT_3WHS_ACK_IN_WRONG_DIR &&
            counter <= COUNTER_AUDIT_REASSEMBLY_SEQ_GAP) ||
           counter == COUNTER_STREAM_OUT_OF_WINDOW;
}
