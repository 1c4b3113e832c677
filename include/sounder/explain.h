/*
 * Rules, explained to people. Whether a rule fires is always what the real engine says: this module
 * watches a run through its observers, and beside it tries each of the rule's conditions on each
 * job, to tell how close a flow came. A limit is blamed only if the rule matches in another run
 * without it. Each function appends to a text, in which no byte of a packet or a rule is raw.
 */
#pragma once

#include "sounder/engine.h"

struct loaded_rules {
    const struct ruleset *ruleset;
    const struct detector *detector; /* NULL if no rule was loaded */
    const struct state_names *names;
    uint64_t reach;
};

enum presentation { AS_TEXT, AS_COLOURED_TEXT, AS_JSON, AS_MARKDOWN };

/* One run over a capture, on one thread, that writes nothing. */
struct trial {
    const char *const *assignments; /* KEY=VALUE, on top of the user's settings */
    size_t assignment_count;
    struct engine_observer *engine_observer;
    struct outputs_observer *outputs_observer;
    uint64_t packets; /* set by the run */
};

struct trial_runner {
    bool (*run)(struct trial_runner *runner, struct trial *trial, struct error *error);
    bool repeatable; /* the capture is not a pipe */
};

struct question {
    struct loaded_rules rules;
    struct rule *rule; /* its `noalert` is lifted during the runs, so that its matches show */
    struct trial_runner *runner;
    unsigned most_flows;
};

bool explain_rule(const struct question *question, enum presentation presentation, struct text *out,
                  struct error *error);

/* Lists at most `most_listed` rules under each heading; JSON lists all. */
void rules_review(const struct loaded_rules *rules, size_t most_listed,
                  enum presentation presentation, struct text *out);
void rule_show(const struct loaded_rules *rules, const struct rule *rule,
               enum presentation presentation, struct text *out);
/* `costs` is by the detector's rule number. */
void rules_profile(const struct loaded_rules *rules, const struct rule_cost *costs,
                   size_t most_listed, enum presentation presentation, struct text *out);

/* Suricata's rules_analysis.txt, rules_fast_pattern.txt and rules.json. */
struct rules_analysis {
    struct text rules, fast_patterns, json;
};

void rules_analyse(const struct loaded_rules *rules, struct rules_analysis *out);

/* As Suricata's --list-keywords: "short", "all", "csv" or a keyword. False if it is none of them.
 */
bool reference_list_keywords(const char *choice, const char *manual, struct text *out);
/* The rows whose name or help holds `word`, or all for NULL. */
void reference_keywords(const char *word, enum presentation presentation, struct text *out);
void reference_counters(const char *word, enum presentation presentation, struct text *out);
