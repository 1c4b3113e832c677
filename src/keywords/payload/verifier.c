#include <stdlib.h>

#include "expression.h"
#include "step.h"

/*
 * What one rule may spend once it has begun to retry. A step costs 1, or SEARCH_WORK if it may read
 * the same bytes again. Suricata stops after 3,000 steps of any kind.
 */
enum { RETRY_WORK_LIMIT = 65536, SEARCH_WORK = 16 };

struct verifier *verifier_new(struct counters *counters)
{
    struct verifier *verifier = must_allocate(1, sizeof *verifier);
    verifier->counters = counters;
    verifier->expression_memory = expression_memory_new(counters);
    verifier_start(verifier, NULL);
    return verifier;
}

void verifier_watch(struct verifier *verifier, struct verify_watcher *watcher)
{
    expression_memory_watch(verifier->expression_memory, watcher);
}

void verifier_free(struct verifier *verifier)
{
    if (!verifier)
        return;
    expression_memory_free(verifier->expression_memory);
    text_free(&verifier->decoded);
    text_free(&verifier->captured);
    free(verifier);
}

void verifier_start(struct verifier *verifier, const struct sighting *sighting)
{
    verifier->sighting = sighting;
    verifier->work_left = RETRY_WORK_LIMIT;
    verifier->decoded.length = verifier->captured.length = 0;
    memset(verifier->variables, 0, sizeof verifier->variables);
}

static bool afford_retry(struct verifier *verifier, const struct op *op)
{
    const struct step *step = op->data;
    bool remembers = op->type->first_is_best && step->repeatable;
    int32_t work = op->type->cost > 1 && !remembers ? SEARCH_WORK : 1;
    if (LIKELY(verifier->work_left >= work)) {
        verifier->work_left -= work;
        return true;
    }
    counter_bump(verifier->counters, COUNTER_VERIFY_RETRY_LIMIT);
    return false;
}

/* Moves `at` from a failed step to the one to retry. False if there is none. */
static inline bool go_back(const struct op *ops, size_t *at)
{
    const struct step *step = ops[*at].data;
    if (step->decisive)
        return false;
    while (*at) {
        step = ops[--*at].data;
        if (step->comeback != COMEBACK_PASS_ON)
            return step->comeback == COMEBACK_NEXT_MATCH;
    }
    return false;
}

static struct step_range range_within(struct range range, const struct place *place)
{
    uint32_t end = bound_of(MIN_OF(range.end, place_end(place)));
    return (struct step_range){MIN_OF(bound_of(range.start), end), end};
}

static void trace_progress(struct section_trace *trace, const struct section *section,
                           const struct verifier *verifier, size_t passed,
                           const struct place *place)
{
    trace->passed = (uint32_t)passed;
    trace->cursor = bound_of(place->cursor);
    for (size_t i = 0; i < passed; i++)
        trace->matched[i] =
            range_within(verifier->attempts[i].matched, &verifier->attempts[i].before);
    struct range window = {0, 0};
    if (passed < section->op_count) {
        const struct op *op = &section->ops[passed];
        window = op->type->window ? op->type->window(op->data, verifier, place)
                                  : (struct range){place_base(place, op->data), FAR_AWAY};
    }
    trace->searched = range_within(window, place);
}

/* Inlined twice, so that the copy without a trace has no test for one. */
__attribute__((always_inline)) static inline bool walk(const struct section *section,
                                                       struct verifier *verifier,
                                                       struct place place,
                                                       struct section_trace *trace)
{
    size_t at = 0;
    size_t reached = 0;
    bool again = false;
    bool retrying = false;
    while (at < section->op_count) {
        const struct op *op = &section->ops[at];
        struct attempt *attempt = &verifier->attempts[at];
        if (UNLIKELY(((const struct step *)op->data)->leaves_decoded))
            place = verifier->attempts[0].before;
        if (at == reached) {
            reached++;
            attempt->barren = (struct range){0, 0};
            if (trace)
                trace_progress(trace, section, verifier, at, &place);
        }
        if (trace && !again)
            attempt->matched = (struct range){place.cursor, place.cursor};
        if (again)
            place = attempt->before;
        else
            attempt->before = place;
        attempt->again = again;
        if (retrying && !afford_retry(verifier, op))
            return false;

        again = !op->type->run(op->data, verifier, attempt, &place);
        if (!again)
            at++;
        else if (go_back(section->ops, &at))
            retrying = true;
        else
            return false;
    }
    if (trace)
        trace_progress(trace, section, verifier, at, &place);
    return true;
}

bool section_matches(const struct section *section, struct verifier *verifier, struct slice data,
                     uint32_t origin)
{
    return walk(section, verifier, (struct place){data, origin, -(int64_t)origin}, NULL);
}

bool section_trace(const struct section *section, struct verifier *verifier, struct slice data,
                   uint32_t origin, struct section_trace *trace)
{
    *trace = (struct section_trace){0};
    while (trace->first_decoded < section->op_count &&
           !((const struct step *)section->ops[trace->first_decoded].data)->decoded)
        trace->first_decoded++;
    return walk(section, verifier, (struct place){data, origin, -(int64_t)origin}, trace);
}
