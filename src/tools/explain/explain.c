/* The runs behind an answer: one as the user set it up, then others to see if a limit matters. */
#include <stdlib.h>

#include "inquiry.h"

static const struct limit {
    enum cause cause;
    const char *lifted, *detail;
} limits[] = {
    {CAUSE_REACH, "detect.look-back=64mb",
     "The parts of this match lie beyond each other's reach: the receiver had acknowledged the "
     "first ones, and the stream had let them go, when the last one came."},
    {CAUSE_REACH, "detect.reach=64mb",
     "The parts of this match lie further apart than the bytes that a stream or a file keeps."},
    {CAUSE_ENCRYPTED, "app-layer.protocols.tls.encryption-handling=full",
     "These bytes come after the handshake, where inspection of an encrypted flow ends."},
    {CAUSE_BODY_LIMIT, "app-layer.protocols.smtp.inspected-tracker.content-limit=0",
     "These bytes lie beyond the limit on files."},
    {CAUSE_BODY_LIMIT, "app-layer.protocols.http.libhtp.default-config.request-body-limit=0",
     "These bytes lie beyond the limit on request bodies."},
    {CAUSE_BODY_LIMIT, "app-layer.protocols.http.libhtp.default-config.response-body-limit=0",
     "These bytes lie beyond the limit on response bodies."},
    {CAUSE_STREAM_DEPTH, "stream.reassembly.depth=0",
     "These bytes lie beyond the depth to which streams are reassembled."},
};

typedef unsigned limit_set;

/* Replaces `best` if the rule matches with these limits lifted, and says so in *matched. */
static bool try_without(struct subject *subject, struct trial_runner *runner, limit_set lifted,
                        struct findings *best, bool *matched, struct error *error)
{
    const char *assignments[COUNT_OF(limits)];
    struct trial trial = {.assignments = assignments};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (lifted >> i & 1)
            assignments[trial.assignment_count++] = limits[i].lifted;
    struct findings findings = {.closest.most = best->closest.most};
    bool done = watch_trial(subject, runner, trial, true, &findings, error);
    *matched = done && findings.matches;
    shortlist_free(*matched ? &best->closest : &findings.closest);
    if (*matched)
        *best = findings;
    return done;
}

static void blame_limits(limit_set lifted, struct findings *beyond, struct findings *findings)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        findings->flows_beyond_limits += beyond->flows_by_cause[cause];
    for (size_t at = 0; at < beyond->closest.accounts.count; at++) {
        struct account *account = beyond->closest.accounts.items[at];
        for (size_t i = 0; i < COUNT_OF(limits); i++) {
            if (!(lifted >> i & 1))
                continue;
            struct obstacle *obstacle = account_add(account, limits[i].cause);
            text_add_string(&obstacle->detail, limits[i].detail);
            text_format(&obstacle->remedy, "The rule matched in another run, with --set %s",
                        limits[i].lifted);
        }
        shortlist_add(&findings->closest, account);
    }
    beyond->closest.accounts.count = 0;
}

/* Lifts every limit. If the rule then matches, puts back each that it can do without. */
static bool test_limits(struct subject *subject, struct trial_runner *runner,
                        struct findings *findings, struct error *error)
{
    struct findings beyond = {.closest.most = findings->closest.most};
    limit_set lifted = (1U << COUNT_OF(limits)) - 1;
    bool matched = false, done = try_without(subject, runner, lifted, &beyond, &matched, error);
    for (size_t i = 0; done && beyond.matches && i < COUNT_OF(limits); i++) {
        limit_set fewer = lifted & ~(1U << i);
        if (fewer && (done = try_without(subject, runner, fewer, &beyond, &matched, error)) &&
            matched)
            lifted = fewer;
    }
    blame_limits(lifted, &beyond, findings);
    shortlist_free(&beyond.closest);
    return done;
}

bool explain_rule(const struct question *question, enum presentation presentation, struct text *out,
                  struct error *error)
{
    struct rule *rule = question->rule;
    struct counters *counters = must_allocate(1, sizeof *counters);
    struct subject subject = {
        .rules = question->rules,
        .rule = rule,
        .number = detector_number_of(question->rules.detector, rule),
        .silent = rule->flags & RULE_NO_ALERT,
        .verifier = verifier_new(counters),
    };
    subject.scope = detector_describe(question->rules.detector, subject.number).scope;
    struct findings findings = {.closest.most = question->most_flows};

    uint16_t flags = rule->flags;
    rule->flags &= (uint16_t)~RULE_NO_ALERT;
    bool done = watch_trial(&subject, question->runner, (struct trial){0}, false, &findings, error);
    if (done && !findings.matches && rule->section_count) {
        findings.limits_untested = !question->runner->repeatable;
        done =
            findings.limits_untested || test_limits(&subject, question->runner, &findings, error);
    }
    rule->flags = flags;

    if (done && presentation == AS_JSON)
        answer_json(&subject, &findings, out);
    else if (done)
        answer_print(&subject, &findings, presentation, out);
    shortlist_free(&findings.closest);
    verifier_free(subject.verifier);
    arena_free(&subject.scratch);
    arena_free(&subject.views);
    free(counters);
    return done;
}
