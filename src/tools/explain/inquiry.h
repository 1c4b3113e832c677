/* What the files behind `sounder explain` share. */
#pragma once

#include "sounder/describe.h"
#include "sounder/verify.h"
#include "words.h"

/* What can stop a rule. Of several, the first is the main one. */
enum cause {
    CAUSE_NONE, /* it fired */
    CAUSE_TRANSPORT,
    CAUSE_PROTOCOL,
    CAUSE_ADDRESS,
    CAUSE_PORT,
    CAUSE_DIRECTION,
    CAUSE_FLOW_STATE,
    CAUSE_STREAM_DEPTH,
    CAUSE_BODY_LIMIT,
    CAUSE_REACH,
    CAUSE_ENCRYPTED,
    CAUSE_BUFFER,
    CAUSE_OPTION,
    CAUSE_FLOWBIT,
    CAUSE_PASS,
    CAUSE_DROP,
    CAUSE_XBIT,
    CAUSE_DATASET,
    CAUSE_SUPPRESS,
    CAUSE_THRESHOLD,
    CAUSE_ALERT_LIMIT,
    CAUSE_NOALERT,
    CAUSE_UNKNOWN,
    CAUSE_COUNT
};

typedef uint32_t cause_set;
#define CAUSE_BIT(cause) ((cause_set)1 << (cause))

struct cause_info {
    const char *name, *summary;
    unsigned distance; /* what it adds to a flow's distance from firing */
};

extern const struct cause_info cause_table[CAUSE_COUNT];

/* The rule in question. */
struct subject {
    struct loaded_rules rules;
    const struct rule *rule;
    uint32_t number;
    enum rule_scope scope;
    bool silent;
    struct verifier *verifier;
    struct arena scratch, views;
};

/* One section of the rule, and what it met. */
struct exhibit {
    const struct section *section; /* NULL for bytes that no section looked at */
    struct text bytes;
    uint32_t origin;
    bool present;
    struct section_trace trace;
    struct step_range stray; /* where the content that failed is, all the same; or empty */
};

typedef ARRAY_OF(struct exhibit) exhibit_list;

/* How a job stands against the rule. */
struct reading {
    cause_set causes;
    unsigned distance;
    bool tried;           /* the rule looks at such a job */
    bool reversed;        /* of a `<>` rule: it fits better with the receiver as its source */
    struct job_view view; /* the closest one; it lasts until the next job is measured */
    const struct test *failed_test;
    size_t failed_use;
};

/* measure.c */
struct reading measure_job(struct subject *subject, const struct job *job,
                           const struct flow_memory *memory);
/* Adds what the flow's memory holds against the rule. */
void measure_memory(const struct subject *subject, const struct flow_memory *memory, bool has_flow,
                    struct reading *reading);
void collect_exhibits(struct subject *subject, const struct reading *reading,
                      exhibit_list *exhibits);

struct obstacle {
    enum cause cause;
    struct text detail, remedy; /* untrusted */
};

/* What happened at the moment at which a flow came closest. */
struct account {
    uint64_t flow; /* numbered in the order of their first packets */
    unsigned distance;
    struct flow_key key;
    uint64_t frame_number;
    uint8_t side, direction, app;
    ARRAY_OF(struct obstacle) obstacles; /* by cause */
    exhibit_list exhibits;
};

/* account.c */
struct account *account_new(struct subject *subject, uint64_t flow, const struct job *job,
                            const struct reading *reading);
void account_free(struct account *account);
/* It lasts until the next one is added. */
struct obstacle *account_add(struct account *account, enum cause cause);
enum cause account_cause(const struct account *account);

/* The closest flows, the closest first. Start it zeroed, but for `most`. */
struct shortlist {
    ARRAY_OF(struct account *) accounts;
    size_t most;
};

bool shortlist_would_take(const struct shortlist *list, unsigned distance);
/* Takes the account over, in place of any other of its flow. */
void shortlist_add(struct shortlist *list, struct account *account);
void shortlist_remove(struct shortlist *list, uint64_t flow);
struct account *shortlist_find(const struct shortlist *list, uint64_t flow);
void shortlist_free(struct shortlist *list);

/* obstacles.c: what kept the rule from matching. */
void word_obstacles(const struct subject *subject, const struct job *job,
                    const struct reading *reading, struct account *account);

/* The latest rules of these actions that matched in a flow, or NULL. */
struct enders {
    const struct rule *pass, *drop;
};

/* fates.c: what other rules and other flows had to do with it. */
void word_memory(const struct subject *subject, const struct reading *reading, struct enders enders,
                 struct account *account);
enum cause cause_of_fate(const struct subject *subject, enum match_fate fate);
void word_judgement(const struct subject *subject, const struct judgement *judgement,
                    struct account *account);

struct findings {
    struct shortlist closest;
    uint64_t packets, flows, matches, alerts;
    uint64_t flows_by_cause[CAUSE_COUNT];
    uint64_t flowless_by_cause[CAUSE_COUNT]; /* packets that belong to no flow */
    uint64_t flows_beyond_limits; /* that match in a run without the limits that were blamed */
    bool limits_untested;         /* the capture could not be read again */
};

/* watch.c: adds to `findings`. With `matches_only`, flows that do not match are passed over. */
bool watch_trial(struct subject *subject, struct trial_runner *runner, struct trial trial,
                 bool matches_only, struct findings *findings, struct error *error);

/* answer.c and answer_json.c */
void answer_print(const struct subject *subject, const struct findings *findings,
                  enum presentation presentation, struct text *out);
void answer_json(const struct subject *subject, const struct findings *findings, struct text *json);

/* excerpt.c: the rows of a buffer that matter, with their marks. */
void excerpt_print(const struct exhibit *exhibit, size_t indent, enum presentation presentation,
                   struct text *out);

static inline bool exhibit_failed(const struct exhibit *exhibit)
{
    return exhibit->section && exhibit->present &&
           exhibit->trace.passed < exhibit->section->op_count;
}

/* Whether a step's positions refer to the exhibit's bytes, and not to decoded ones. */
static inline bool exhibit_places(const struct exhibit *exhibit, uint32_t step)
{
    return step < exhibit->trace.first_decoded;
}

static inline const char *exhibit_name(const struct exhibit *exhibit)
{
    return !exhibit->section || exhibit->section->buffer == BUFFER_PAYLOAD
               ? "payload"
               : buffer_table[exhibit->section->buffer].name;
}
