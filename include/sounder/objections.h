/* Why an inline sensor cannot vouch for a packet, whatever the rules say of it. */
#pragma once

enum objection {
    /* For these the settings choose a policy. */
    OBJECTION_FLOW_MEMCAP,
    OBJECTION_SESSION_MEMCAP,
    OBJECTION_REASSEMBLY_MEMCAP,
    OBJECTION_DEFRAG_MEMCAP,
    OBJECTION_MIDSTREAM,
    OBJECTION_PARSER_ERROR,
    OBJECTION_OVERLOAD,
    EXCEPTIONS,
    /* With these the receiver could get bytes other than those that were inspected. */
    OBJECTION_STREAM_ERROR = EXCEPTIONS,
    OBJECTION_EARLY_SEGMENT,
    OBJECTION_DEFRAG_ERROR,
    OBJECTION_REPEAT, /* only after a rule has dropped a segment of its stream */
    OBJECTIONS
};

#define OBJECTION_BIT(objection) (1U << (objection))
