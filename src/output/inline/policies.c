#include "policies.h"

const char *const policy_names[] = {"ignore",      "pass-packet", "pass-flow", "bypass",
                                    "drop-packet", "drop-flow",   "reject",    "reject-both",
                                    "auto",        NULL};

enum { POLICY_AUTO = POLICY_REJECT_BOTH + 1, POLICY_UNSET };

const struct reason reason_table[REASONS] = {
    [OBJECTION_FLOW_MEMCAP] = {"flow memcap", "flow_memcap", COUNTER_DROP_FLOW_MEMCAP,
                               COUNTER_EXCEPTION_FLOW_MEMCAP},
    [OBJECTION_SESSION_MEMCAP] = {"stream memcap", "stream_memcap", COUNTER_DROP_SESSION_MEMCAP,
                                  COUNTER_EXCEPTION_SESSION_MEMCAP},
    [OBJECTION_REASSEMBLY_MEMCAP] = {"stream reassembly", "stream_reassembly_memcap",
                                     COUNTER_DROP_REASSEMBLY_MEMCAP,
                                     COUNTER_EXCEPTION_REASSEMBLY_MEMCAP},
    [OBJECTION_DEFRAG_MEMCAP] = {"defrag memcap", "defrag_memcap", COUNTER_DROP_DEFRAG_MEMCAP,
                                 COUNTER_EXCEPTION_DEFRAG_MEMCAP},
    [OBJECTION_MIDSTREAM] = {"stream midstream", "stream_midstream", COUNTER_DROP_MIDSTREAM,
                             COUNTER_EXCEPTION_MIDSTREAM},
    [OBJECTION_PARSER_ERROR] = {"applayer error", "app_layer_error", COUNTER_DROP_PARSER_ERROR,
                                COUNTER_EXCEPTION_PARSER_ERROR},
    [OBJECTION_OVERLOAD] = {"overload", "overload", COUNTER_DROP_OVERLOAD,
                            COUNTER_EXCEPTION_OVERLOAD},
    [OBJECTION_STREAM_ERROR] = {"stream error", .drops = COUNTER_DROP_STREAM_ERROR},
    [OBJECTION_EARLY_SEGMENT] = {"stream early segment", .drops = COUNTER_DROP_EARLY_SEGMENT},
    [OBJECTION_DEFRAG_ERROR] = {"defrag error", .drops = COUNTER_DROP_DEFRAG_ERROR},
    [OBJECTION_REPEAT] = {"retransmission", .drops = COUNTER_DROP_REPEAT},
    [REASON_RULES] = {"rules", .drops = COUNTER_DROP_RULES},
    [REASON_RATE_FILTER] = {"threshold detection_filter", .drops = COUNTER_DROP_RATE_FILTER},
    [REASON_FLOW_DROP] = {"flow drop", .drops = COUNTER_DROP_FLOW},
};

enum { MASTER = EXCEPTIONS, DROP_INVALID, EARLY_SEGMENTS };

#define POLICY_ROW(key, help)                                                                      \
    {                                                                                              \
        key, SETTING_CHOICE, NULL, help, .choices = policy_names                                   \
    }

static const struct setting_row rows[] = {
    [OBJECTION_FLOW_MEMCAP] =
        POLICY_ROW("flow.memcap-policy", "For a flow that has no room, or has lost it"),
    [OBJECTION_SESSION_MEMCAP] =
        POLICY_ROW("stream.memcap-policy", "For a TCP flow that gets no memory for its streams"),
    [OBJECTION_REASSEMBLY_MEMCAP] =
        POLICY_ROW("stream.reassembly.memcap-policy",
                   "For a stream, a parser or a rule that runs out of memory"),
    [OBJECTION_DEFRAG_MEMCAP] = POLICY_ROW(
        "defrag.memcap-policy", "For fragments, once some have been given up for memory"),
    [OBJECTION_MIDSTREAM] =
        POLICY_ROW("stream.midstream-policy", "For a TCP flow whose SYN was not seen"),
    [OBJECTION_PARSER_ERROR] =
        POLICY_ROW("app-layer.error-policy", "For a flow whose parser has to pass over bytes"),
    [OBJECTION_OVERLOAD] = POLICY_ROW(
        "capture.overload-policy",
        "A policy that passes lets a full ring shed load. Under the others it overflows"),
    [MASTER] = POLICY_ROW("exception-policy",
                          "The default of the seven above: see [exceptions](inline.md#exceptions)"),
    [DROP_INVALID] = {"stream.drop-invalid", SETTING_BOOL, "yes",
                      .help = "Drop a segment that disagrees with the bytes that were inspected"},
    [EARLY_SEGMENTS] = {"stream.early-segments", SETTING_CHOICE, "drop",
                        "What becomes of a segment [ahead of a hole](inline.md#streams)",
                        .choices = (const char *const[]){"pass", "drop", NULL}},
    {0},
};

const struct setting_table policy_settings = {"", rows};

/* A sensor that is to pick up flows late would otherwise cut them all when it starts. */
static unsigned automatic(const struct setting *root, enum objection objection, bool asked_for)
{
    const struct setting_row midstream = {"stream.midstream", SETTING_BOOL, "yes", .help = ""};
    bool picks_up = true;
    if (objection != OBJECTION_MIDSTREAM)
        return POLICY_DROP_FLOW;
    (void)setting_read_bool(root, &midstream, &picks_up,
                            &(struct error){0}); /* tracking checks it */
    return asked_for && !picks_up ? POLICY_DROP_FLOW : POLICY_IGNORE;
}

static bool read_policy(const struct setting *root, const struct setting_row *row, bool in_line,
                        unsigned *policy, struct error *error)
{
    unsigned given = POLICY_UNSET;
    if (!setting_read_choice(root, row, &given, error))
        return false;
    if (!in_line && given != POLICY_IGNORE && given < POLICY_AUTO)
        log_warning("%s: %s applies only inline; a passive sensor counts trouble and goes on",
                    row->key, policy_names[given]);
    if (given != POLICY_UNSET)
        *policy = given;
    return true;
}

bool policies_read(const struct setting *root, bool in_line, uint8_t policies[OBJECTIONS],
                   struct error *error)
{
    unsigned master = POLICY_UNSET, drops_early = 0;
    bool drops_invalid = false;
    if (!read_policy(root, &rows[MASTER], in_line, &master, error) ||
        !setting_read_bool(root, &rows[DROP_INVALID], &drops_invalid, error) ||
        !setting_read_choice(root, &rows[EARLY_SEGMENTS], &drops_early, error))
        return false;
    for (enum objection objection = 0; objection < EXCEPTIONS; objection++) {
        unsigned policy = master;
        if (!read_policy(root, &rows[objection], in_line, &policy, error))
            return false;
        policies[objection] =
            (uint8_t)(policy < POLICY_AUTO ? policy
                                           : automatic(root, objection, policy == POLICY_AUTO));
    }
    policies[OBJECTION_STREAM_ERROR] = drops_invalid ? POLICY_DROP_PACKET : POLICY_IGNORE;
    policies[OBJECTION_EARLY_SEGMENT] = drops_early ? POLICY_DROP_PACKET : POLICY_IGNORE;
    policies[OBJECTION_DEFRAG_ERROR] = policies[OBJECTION_REPEAT] = POLICY_DROP_PACKET;
    return true;
}
