/*
 * How far a job is from matching. The engine stops at the first condition that fails. Here each one
 * is tried, since the flow that has the rule's content and the wrong address is the one to show.
 */
#include <stdlib.h>

#include "inquiry.h"

/* What is added to the distance for all of a rule's options, shared out among those that fail. */
enum { ALL_OPTIONS = 60, STRAY_CONTENT_BONUS = 20, NO_BYTES = 40, MOST_LITERALS = 16 };

static void blame(struct reading *reading, enum cause cause)
{
    if (!(reading->causes & CAUSE_BIT(cause)))
        reading->distance += cause_table[cause].distance;
    reading->causes |= CAUSE_BIT(cause);
}

static bool transport_fits(const struct rule *rule, const struct flow_key *key)
{
    if (!key->ip_version)
        return rule->flags & RULE_NEEDS_NO_IP;
    return (!rule->ip_version || rule->ip_version == key->ip_version) &&
           (rule->protocol == ANY_PROTOCOL || rule->protocol == key->protocol ||
            (rule->protocol == IP_ICMP && key->protocol == IP_ICMP6));
}

static bool app_fits(const struct rule *rule, enum app app)
{
    return rule->apps & APP_BIT(app) &&
           (!rule->services || rule->services & APP_BIT(app) || app <= APP_FAILED ||
            rule->flags & RULE_ANY_SERVICE_BY_PORT);
}

static cause_set misfit_of_ends(const struct rule *rule, const struct sighting *sighting,
                                unsigned source)
{
    const struct flow_key *key = sighting->key;
    bool addresses = address_set_has(rule->source, key->addresses[source], key->ip_version) &&
                     address_set_has(rule->destination, key->addresses[!source], key->ip_version);
    bool ports = (!rule->source_ports && !rule->destination_ports) ||
                 (carries_ports(key->protocol) &&
                  (rule->services & APP_BIT(sighting->app) ||
                   (port_set_has(rule->source_ports, key->ports[source]) &&
                    port_set_has(rule->destination_ports, key->ports[!source]))));
    return (addresses ? 0 : CAUSE_BIT(CAUSE_ADDRESS)) | (ports ? 0 : CAUSE_BIT(CAUSE_PORT));
}

static void measure_ends(const struct rule *rule, const struct sighting *sighting,
                         struct reading *reading)
{
    unsigned directions = sighting->facts & FACT_FLOW ? 1U << sighting->direction : DIRECTIONS_BOTH;
    bool wrong_way = (rule->directions & directions) != directions;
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
    const struct section alone = {exhibit->section->buffer, 1, NULL,
                                  &exhibit->section->ops[failed]};
    struct required_literal literal;
    if (!exhibit_places(exhibit, failed) || !section_literals(&alone, &literal, 1))
        return (struct step_range){0};
    /* One that the search has passed tells more than one that an earlier option has used. */
    uint32_t from = exhibit->trace.searched.start;
    struct step_range later = find_nocase(slice_from(bytes, from), literal.bytes);
    return later.end ? (struct step_range){from + later.start, from + later.end}
                     : find_nocase(bytes, literal.bytes);
}

/* Keeps in `exhibit` and `kept` the value on which its section comes furthest. */
static void try_value(struct subject *subject, struct slice value, uint32_t origin,
                      struct exhibit *exhibit, struct slice *kept)
{
    const struct section *section = exhibit->section;
    struct section_trace trace;
    if ((exhibit->present && !exhibit_failed(exhibit)) ||
        (section->transforms && !transforms_apply(section->transforms, subject->verifier, value,
                                                  &subject->scratch, &value)))
        return;
    section_trace(section, subject->verifier, value, origin, &trace);
    if (exhibit->present && trace.passed <= exhibit->trace.passed)
        return;
    exhibit->present = true;
    exhibit->origin = origin;
    exhibit->trace = trace;
    *kept = value;
}

/* Gives the bytes that the exhibit is about. */
static struct slice try_section(struct subject *subject, const struct sighting *sighting,
                                struct slice raw, struct exhibit *exhibit)
{
    enum buffer buffer = exhibit->section->buffer;
    struct slice kept = {0}, header;
    if (buffer == BUFFER_PAYLOAD) {
        if (raw.length)
            try_value(subject, raw, 0, exhibit, &kept);
    } else if (buffer_table[buffer].flags & BUFFER_HEADER) {
        if (sighting->packet && packet_header_buffer(sighting->packet, buffer, &header))
            try_value(subject, header, 0, exhibit, &kept);
    } else if (sighting->message) {
        for (const struct field *field = message_find(sighting->message, buffer); field;
             field = message_next(sighting->message, buffer, field)) {
            struct field wide = field_widened(sighting->message, *field);
            try_value(subject, field->value, field->origin, exhibit, &kept);
            if (wide.origin < field->origin)
                try_value(subject, wide.value, wide.origin, exhibit, &kept);
        }
    }
    if (exhibit_failed(exhibit))
        exhibit->stray = find_stray(exhibit, kept);
    return kept;
}

/* `exhibits` may be NULL. */
static void measure_sections(struct subject *subject, const struct sighting *sighting,
                             struct reading *reading, exhibit_list *exhibits)
{
    const struct rule *rule = subject->rule;
    unsigned steps = 0, missed = 0;
    bool strays = false;
    verifier_start(subject->verifier, sighting);
    for (size_t i = 0; i < rule->section_count; i++) {
        struct exhibit exhibit = {.section = &rule->sections[i]};
        struct slice bytes = try_section(subject, sighting, reading->raw, &exhibit);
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

static struct slice raw_bytes_of(const struct job *job)
{
    return job->window.bytes.length ? job->window.bytes : job->payload;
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
    struct job_views views = detector_views(subject->rules.detector, subject->number, job);
    const struct reading before = *reading;
    for (size_t i = 0; i < views.count; i++) {
        struct reading attempt = before;
        attempt.raw = views.raw[i];
        attempt.tried = true;
        measure_sections(subject, &job->sighting, &attempt, NULL);
        if (!i || attempt.distance < reading->distance)
            *reading = attempt;
    }
    if (reading->tried)
        return;
    reading->raw = raw_bytes_of(job);
    if (subject->scope == SCOPE_MESSAGES && reading->causes & CAUSE_BIT(CAUSE_PROTOCOL)) {
        reading->distance += distance_of_unparsed(subject->rule, reading->raw);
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
    if (!transport_fits(rule, sighting->key)) {
        blame(&reading, CAUSE_TRANSPORT);
        return reading;
    }
    if (!app_fits(rule, sighting->app))
        blame(&reading, CAUSE_PROTOCOL);
    measure_ends(rule, sighting, &reading);
    if (rule->facts & ~sighting->facts)
        blame(&reading, CAUSE_FLOW_STATE);
    measure_memory(subject, memory, sighting->facts & FACT_FLOW, &reading);
    if (memory && detector_drops(memory, job))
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

void collect_exhibits(struct subject *subject, const struct job *job, const struct reading *reading,
                      exhibit_list *exhibits)
{
    if (reading->tried) {
        measure_sections(subject, &job->sighting, &(struct reading){.raw = reading->raw}, exhibits);
    } else if (reading->raw.length) {
        struct exhibit *exhibit = ARRAY_PUSH(exhibits);
        *exhibit = (struct exhibit){.present = true};
        text_add(&exhibit->bytes, reading->raw);
    }
}
