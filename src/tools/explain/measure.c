/*
 * How far a job is from matching. The engine stops at the first condition that fails. Here each one
 * is tried, since the flow that has the rule's content and the wrong address is the one to show.
 */
#include <stdlib.h>

#include "inquiry.h"
#include "sounder/section_values.h"

/* What is added to the distance for all of a rule's options, shared out among those that fail. */
enum { ALL_OPTIONS = 60, STRAY_CONTENT_BONUS = 20, NO_BYTES = 40, MOST_LITERALS = 16 };

static void blame(struct reading *reading, enum cause cause)
{
    if (!(reading->causes & CAUSE_BIT(cause)))
        reading->distance += cause_table[cause].distance;
    reading->causes |= CAUSE_BIT(cause);
}

static cause_set misfit_of_ends(const struct rule *rule, const struct sighting *sighting,
                                unsigned source)
{
    if (!sighting->key->ip_version)
        return 0;
    return (rule_fits_addresses(rule, sighting->key, source) ? 0 : CAUSE_BIT(CAUSE_ADDRESS)) |
           (rule_fits_ports(rule, sighting, source) ? 0 : CAUSE_BIT(CAUSE_PORT));
}

static void measure_ends(const struct rule *rule, const struct sighting *sighting,
                         struct reading *reading)
{
    bool wrong_way = !rule_fits_direction(rule, sighting);
    cause_set misfit = misfit_of_ends(rule, sighting, sighting->side);
    cause_set opposite = misfit_of_ends(rule, sighting, !sighting->side);
    if (rule->flags & RULE_BOTH_WAYS) {
        reading->reversed = __builtin_popcount(opposite) < __builtin_popcount(misfit);
        misfit = reading->reversed ? opposite : misfit;
    } else if (!opposite && (wrong_way || misfit & CAUSE_BIT(CAUSE_PORT))) {
        /* A reply to what the rule is for has one fault, not three. */
        wrong_way = true;
        misfit = 0;
    }
    if (misfit & CAUSE_BIT(CAUSE_ADDRESS))
        blame(reading, CAUSE_ADDRESS);
    if (misfit & CAUSE_BIT(CAUSE_PORT))
        blame(reading, CAUSE_PORT);
    if (wrong_way)
        blame(reading, CAUSE_DIRECTION);
}

static struct step_range find_nocase(struct slice bytes, struct slice literal)
{
    for (size_t at = 0; at + literal.length <= bytes.length; at++)
        if (slice_starts_with_nocase(slice_from(bytes, at), literal))
            return (struct step_range){(uint32_t)at, (uint32_t)(at + literal.length)};
    return (struct step_range){0};
}

/* Where the content that failed is, if case and position do not count. */
static struct step_range find_stray(const struct exhibit *exhibit, struct slice bytes)
{
    uint32_t failed = exhibit->trace.passed;
    const struct section alone = {.buffer = exhibit->section->buffer,
                                  .op_count = 1,
                                  .transforms = NULL,
                                  .ops = &exhibit->section->ops[failed]};
    struct required_literal literal;
    if (!exhibit_places(exhibit, failed) || !section_literals(&alone, &literal, 1))
        return (struct step_range){0};
    /* One that the search has passed tells more than one that an earlier option has used. */
    uint32_t from = exhibit->trace.searched.start;
    struct step_range later = find_nocase(slice_from(bytes, from), literal.bytes);
    return later.end ? (struct step_range){from + later.start, from + later.end}
                     : find_nocase(bytes, literal.bytes);
}

/* The value on which a section has come furthest. */
struct best_value {
    struct subject *subject;
    struct exhibit *exhibit;
    struct slice bytes;
};

static bool trace_value(void *context, const struct section *section, struct slice value,
                        uint32_t origin)
{
    struct best_value *best = context;
    struct subject *subject = best->subject;
    struct exhibit *exhibit = best->exhibit;
    struct section_trace trace;
    if (section->transforms &&
        !transforms_apply(section->transforms, subject->verifier, value, &subject->scratch, &value))
        return false;
    bool matched = section_trace(section, subject->verifier, value, origin, &trace);
    if (!exhibit->present || trace.passed > exhibit->trace.passed) {
        exhibit->present = true;
        exhibit->origin = origin;
        exhibit->trace = trace;
        best->bytes = value;
    }
    return matched;
}

/* Returns the bytes that the exhibit is about. */
static struct slice try_section(struct subject *subject, struct job_view view,
                                struct exhibit *exhibit)
{
    struct best_value best = {.subject = subject, .exhibit = exhibit};
    section_try_values(exhibit->section, view.sighting, view.raw, trace_value, &best);
    if (exhibit_failed(exhibit))
        exhibit->stray = find_stray(exhibit, best.bytes);
    return best.bytes;
}

/* `exhibits` may be NULL. */
static void measure_sections(struct subject *subject, struct reading *reading,
                             exhibit_list *exhibits)
{
    const struct rule *rule = subject->rule;
    unsigned steps = 0, missed = 0;
    bool strays = false;
    verifier_start(subject->verifier, reading->view.sighting);
    for (size_t i = 0; i < rule->section_count; i++) {
        struct exhibit exhibit = {.section = &rule->sections[i]};
        struct slice bytes = try_section(subject, reading->view, &exhibit);
        steps += exhibit.section->op_count;
        missed += exhibit.section->op_count - exhibit.trace.passed;
        strays |= exhibit.stray.end > 0;
        if (!exhibit.present || exhibit_failed(&exhibit))
            blame(reading, exhibit.present ? CAUSE_OPTION : CAUSE_BUFFER);
        if (exhibits) {
            text_add(&exhibit.bytes, bytes);
            *ARRAY_PUSH(exhibits) = exhibit;
        }
    }
    if (missed)
        reading->distance += ALL_OPTIONS * missed / steps + (strays ? 0 : STRAY_CONTENT_BONUS);
    arena_reset(&subject->scratch);
}

/* Of flows that no parser reads, those that have the rule's literals are the closer. */
static unsigned distance_of_unparsed(const struct rule *rule, struct slice raw)
{
    size_t wanted = 0, absent = 0;
    for (size_t i = 0; i < rule->section_count; i++) {
        struct required_literal literals[MOST_LITERALS];
        size_t count = section_literals(&rule->sections[i], literals, MOST_LITERALS);
        for (size_t each = 0; each < count; each++, wanted++)
            absent += !find_nocase(raw, literals[each].bytes).end;
    }
    if (wanted && !absent)
        return 0;
    return cause_table[CAUSE_BUFFER].distance + ALL_OPTIONS + STRAY_CONTENT_BONUS +
           (raw.length ? 0 : NO_BYTES);
}

static void measure_buffers(struct subject *subject, const struct job *job, struct reading *reading)
{
    arena_reset(&subject->views);
    struct job_views views =
        detector_views(subject->rules.detector, subject->number, job, &subject->views);
    const struct reading before = *reading;
    for (size_t i = 0; i < views.count; i++) {
        struct reading attempt = before;
        attempt.view = views.items[i];
        attempt.tried = true;
        measure_sections(subject, &attempt, NULL);
        if (!i || attempt.distance < reading->distance)
            *reading = attempt;
    }
    if (reading->tried)
        return;
    reading->view.raw = job_raw_bytes(job);
    if (subject->scope == SCOPE_MESSAGES && reading->causes & CAUSE_BIT(CAUSE_PROTOCOL)) {
        reading->distance += distance_of_unparsed(subject->rule, reading->view.raw);
    } else {
        blame(reading, CAUSE_BUFFER);
        reading->distance += ALL_OPTIONS + STRAY_CONTENT_BONUS + NO_BYTES;
    }
}

void measure_memory(const struct subject *subject, const struct flow_memory *memory, bool has_flow,
                    struct reading *reading)
{
    static const struct flow_memory blank;
    const struct flow_options *options = subject->rule->flow_options;
    memory = memory ? memory : &blank;
    if (memory->passed)
        blame(reading, CAUSE_PASS);
    if (!options || !flow_options_test(options))
        return;
    reading->failed_use = flow_options_obstacle(options, &memory->variables);
    if (!has_flow)
        blame(reading, CAUSE_FLOW_STATE);
    else if (reading->failed_use != SIZE_MAX)
        blame(reading, CAUSE_FLOWBIT);
}

struct reading measure_job(struct subject *subject, const struct job *job,
                           const struct flow_memory *memory)
{
    const struct rule *rule = subject->rule;
    const struct sighting *sighting = &job->sighting;
    struct reading reading = {0};
    if (!detector_takes_frame(rule, sighting->key) || !rule_fits_transport(rule, sighting->key)) {
        blame(&reading, CAUSE_TRANSPORT);
        return reading;
    }
    if (!rule_fits_app(rule, sighting->app))
        blame(&reading, CAUSE_PROTOCOL);
    measure_ends(rule, sighting, &reading);
    if (!rule_fits_flow_state(rule, sighting))
        blame(&reading, CAUSE_FLOW_STATE);
    measure_memory(subject, memory, sighting->facts & FACT_FLOW, &reading);
    if (memory && flow_memory_drops(memory, job))
        blame(&reading, CAUSE_DROP);
    measure_buffers(subject, job, &reading);
    for (size_t i = rule->test_count; reading.tried && i--;) {
        if (rule->tests[i].passes(rule->tests[i].data, sighting))
            continue;
        blame(&reading, CAUSE_OPTION);
        reading.failed_test = &rule->tests[i];
        reading.distance++;
    }
    return reading;
}

void collect_exhibits(struct subject *subject, const struct reading *reading,
                      exhibit_list *exhibits)
{
    if (reading->tried) {
        measure_sections(subject, &(struct reading){.view = reading->view}, exhibits);
    } else if (reading->view.raw.length) {
        struct exhibit *exhibit = ARRAY_PUSH(exhibits);
        *exhibit = (struct exhibit){.present = true};
        text_add(&exhibit->bytes, reading->view.raw);
    }
}
