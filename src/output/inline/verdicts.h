/*
 * Verdicts are given in the ordered merge, since only that knows thresholds and xbits. It also owns
 * what has been decided of each flow. Workers go on inspecting a flow that is dropped or passed, so
 * how far ahead they are changes nothing.
 */
#pragma once

#include "../state_table.h"
#include "policies.h"
#include "sounder/outputs.h"

/* What has been decided of a flow. */
struct flow_fate {
    bool dropped, passed, bypassed, alerted;
    bool stillborn;  /* dropped at its SYN */
    bool unguarded;  /* an exception was let through, so its stream can no longer be compared */
    uint8_t severed; /* a bit for each direction of which a rule has dropped a segment */
    uint8_t logged;  /* a bit for each direction that has had a drop */
    uint8_t policies[EXCEPTIONS]; /* one more than the policy that it has met, or 0 */
};

/* What is decided of one item. */
struct decision {
    struct flow_fate flow;
    struct verdict verdict;
    bool is_settled; /* before its matches, which are not judged */
    bool passes;     /* by a rule or a policy */
    bool is_repeat;  /* an earlier packet of its flow and direction has been dropped too */
    uint8_t reason;
    const struct match *cause; /* or NULL */
};

struct verdicts;

/* `table` and `counters` are the merge's. */
struct verdicts *verdicts_open(const struct outputs_options *options, const uint8_t policies[],
                               struct state_table *table, struct counters *counters,
                               struct error *error);
/* False if the passed packets could not be written. Accepts NULL. */
bool verdicts_close(struct verdicts *verdicts, struct error *error);

/* For each item in turn: begin, apply each match that acts, and end. */
struct decision verdicts_begin(struct verdicts *verdicts, struct packet_run packets, size_t order);
void decision_apply(struct decision *decision, const struct match *match, bool whole_flow);
void verdicts_end(struct verdicts *verdicts, struct packet_run packets, size_t order,
                  struct decision *decision);
/* After a batch's last item. */
void verdicts_hand_over(struct verdicts *verdicts, struct packet_run packets);
