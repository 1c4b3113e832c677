/* Inspection in steps, for a matcher that scans on a device. */
#include "sounder/search.h"

#include <stdlib.h>

#include "inspection.h"
#include "sounder/expression_filter.h"

/* A rarer fast pattern leaves a filter too little to rule out. */
enum { WEAK_FAST_PATTERN_BITS = 32 };

struct rule_filter {
    struct literal_table *table; /* or NULL */
    enum buffer buffer;
};

struct device_rules {
    _Atomic unsigned holders;
    uint64_t detector;
    struct resident *resident;
    struct rule_filter *filters; /* by rule */
    size_t rule_count, least_length;
};

const struct driver_type *detector_driver(const struct detector *detector)
{
    return detector->matcher->driver;
}

static struct rule_filter filter_for(const struct plan *plan, const struct fast_pattern *fast)
{
    struct rule_filter filter = {0};
    if (plan->flags & PLAN_GATED ||
        (fast->kind != FAST_PATTERN_NONE && fast->bits >= WEAK_FAST_PATTERN_BITS))
        return filter;
    for (size_t i = 0; !filter.table && i < plan->rule->section_count; i++) {
        const struct section *section = &plan->rule->sections[i];
        filter.buffer = section->buffer;
        if (filter.buffer == BUFFER_PAYLOAD || buffer_table[filter.buffer].flags & BUFFER_WINDOWED)
            filter.table = section_filter_new(section);
    }
    return filter;
}

struct device_rules *device_rules_new(const struct detector *detector, struct devices *devices,
                                      unsigned threads)
{
    struct device_rules *rules = must_allocate(1, sizeof *rules);
    rules->detector = detector->identity;
    rules->rule_count = detector->rule_count;
    rules->least_length = devices_least_length(devices);
    rules->filters = must_allocate(rules->rule_count, sizeof *rules->filters);
    size_t count = 0;
    struct literal_table **tables =
        must_allocate(detector->table_count + rules->rule_count, sizeof(struct literal_table *));
    for (; count < detector->table_count; count++)
        tables[count] = detector->tables[count];
    for (size_t i = 0; i < rules->rule_count; i++) {
        rules->filters[i] = filter_for(&detector->plans[i], &detector->fast_patterns[i]);
        if (rules->filters[i].table)
            tables[count++] = rules->filters[i].table;
    }
    rules->resident = resident_new(devices, tables, count, threads);
    free(tables);
    return device_rules_hold(rules);
}

struct device_rules *device_rules_hold(struct device_rules *rules)
{
    rules->holders++;
    return rules;
}

void device_rules_release(struct device_rules *rules)
{
    if (!rules || --rules->holders)
        return;
    resident_free(rules->resident);
    for (size_t i = 0; i < rules->rule_count; i++)
        expression_filter_free(rules->filters[i].table);
    free(rules->filters);
    free(rules);
}

bool device_rules_serve(const struct device_rules *rules, const struct detector *detector)
{
    return rules->detector == detector->identity;
}

const struct resident *device_rules_resident(const struct device_rules *rules)
{
    return rules->resident;
}

static void send_scans(struct search *search, struct inspector *inspector,
                       struct device_queue *device_queue, bool expressions)
{
    search->request.expressions = expressions;
    device_queue_add(device_queue, &search->request, inspector->scans.items,
                     inspector->scans.count);
    inspector->scans.count = inspector->owners.count = 0;
    arena_reset(&inspector->scratch);
}

void search_begin(struct search *search, struct inspector *inspector,
                  struct device_queue *device_queue)
{
    const struct inspection inspection = {search->detector, inspector, search->jobs,
                                          search->findings, search->digests};
    search->findings->count = search->owners.count = search->doubted.count = 0;
    inspection_plan(&inspection, search->job_count);
    for (size_t i = 0; i < inspector->owners.count; i++)
        *ARRAY_PUSH(&search->owners) = inspector->owners.items[i];
    send_scans(search, inspector, device_queue, false);
}

/* Bytes that hold all that a rule can see of the buffer. Empty if no one run of bytes does. */
static struct slice subject_of(const struct job *job, enum buffer buffer)
{
    if (buffer == BUFFER_PAYLOAD) {
        struct slice raw = job->sighting.message ? job_message_bytes(job) : job_raw_bytes(job);
        struct slice end = slice_from(raw, raw.length - job->payload.length);
        return slice_equal(end, job->payload) ? raw : (struct slice){0};
    }
    const struct field *field = message_find(job->sighting.message, buffer);
    return field && !message_next(job->sighting.message, buffer, field) ? field->value
                                                                        : (struct slice){0};
}

/* Moves to `doubted` the findings that a filter may rule out, and plans a scan for each. */
static void plan_filters(struct search *search, struct inspector *inspector)
{
    finding_list *findings = search->findings;
    findings_put_in_order(findings);
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++) {
        struct finding finding = findings->items[i];
        const struct rule_filter *filter = &search->rules->filters[finding.rule];
        struct slice subject = {0};
        if (filter->table)
            subject = subject_of(&search->jobs[finding.job], filter->buffer);
        if (subject.length < search->rules->least_length) {
            findings->items[kept++] = finding;
            continue;
        }
        finding.outcome = OUTCOME_NO;
        *ARRAY_PUSH(&search->doubted) = finding;
        *ARRAY_PUSH(&inspector->scans) = (struct scan){.table = filter->table, .data = subject};
    }
    findings->count = kept;
}

/* Findings that a filter passed are verified with the rest. The others count as not matched. */
static void verify_filtered(struct search *search, const struct inspection *inspection)
{
    finding_list *findings = search->findings;
    const hit_list *passed = &search->request.hits;
    for (size_t i = 0; i < passed->count; i++) {
        struct finding *finding = &search->doubted.items[passed->items[i].scan];
        finding->outcome = OUTCOME_UNTRIED;
        *ARRAY_PUSH(findings) = *finding;
    }
    inspection_verify(inspection);
    for (size_t i = 0; i < search->doubted.count; i++) {
        struct finding finding = search->doubted.items[i];
        if (finding.outcome == OUTCOME_NO &&
            may_match_later(&search->detector->plans[finding.rule], &search->jobs[finding.job]))
            *ARRAY_PUSH(findings) = finding;
    }
    findings_put_in_order(findings);
    counter_add(inspection->inspector->counters, COUNTER_DEVICE_RULED_OUT,
                search->doubted.count - passed->count);
}

bool search_continue(struct search *search, struct inspector *inspector,
                     struct device_queue *device_queue)
{
    const struct inspection inspection = {search->detector, inspector, search->jobs,
                                          search->findings, search->digests};
    if (search->doubted.count) {
        verify_filtered(search, &inspection);
    } else {
        inspection_take_hits(&inspection, &search->request.hits, search->owners.items);
        plan_filters(search, inspector);
        if (search->doubted.count) {
            send_scans(search, inspector, device_queue, true);
            return false;
        }
        inspection_verify(&inspection);
    }
    arena_reset(&inspector->scratch);
    return true;
}

void search_free(struct search *search)
{
    free(search->request.hits.items);
    free(search->owners.items);
    free(search->doubted.items);
}
