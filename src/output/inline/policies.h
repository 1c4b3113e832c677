/* What an inline sensor does with a packet that it cannot vouch for. */
#pragma once

#include "sounder/counters.h"
#include "sounder/objections.h"
#include "sounder/settings.h"

enum policy {
    POLICY_IGNORE, /* the rules decide, on what could be inspected */
    POLICY_PASS_PACKET,
    POLICY_PASS_FLOW,
    POLICY_BYPASS,
    POLICY_DROP_PACKET,
    POLICY_DROP_FLOW,
    POLICY_REJECT,
    POLICY_REJECT_BOTH,
};

extern const char *const policy_names[];

/* Reasons for a drop. The first are the objections. */
enum { REASON_RULES = OBJECTIONS, REASON_RATE_FILTER, REASON_FLOW_DROP, REASONS };

struct reason {
    const char *name;   /* in drop events */
    const char *target; /* of an exception, in flow events */
    enum counter drops, cases;
};

extern const struct reason reason_table[REASONS];

/* Fills in the policy of each objection. A passive sensor only warns of those that it cannot
 * follow. */
bool policies_read(const struct setting *root, bool in_line, uint8_t policies[OBJECTIONS],
                   struct error *error);
