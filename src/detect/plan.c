/* Trying one rule on one job. */
#include "sounder/clock.h"
#include "sounder/rule_header.h"
#include "sounder/section_values.h"
#include "views.h"

static inline bool ends_fit(const struct rule *rule, const struct sighting *sighting,
                            unsigned source)
{
    return rule_fits_ports(rule, sighting, source) &&
           rule_fits_addresses(rule, sighting->key, source);
}

bool rule_applies(const struct rule *rule, const struct sighting *sighting)
{
    if (!rule_fits_direction(rule, sighting) || !rule_fits_flow_state(rule, sighting) ||
        !rule_fits_app(rule, sighting->app) || !rule_fits_transport(rule, sighting->key))
        return false;
    if (LIKELY(sighting->key->ip_version) && !ends_fit(rule, sighting, sighting->side) &&
        !(rule->flags & RULE_BOTH_WAYS && ends_fit(rule, sighting, !sighting->side)))
        return false;
    for (size_t i = 0; i < rule->test_count; i++)
        if (!rule->tests[i].passes(rule->tests[i].data, sighting))
            return false;
    return true;
}

static bool value_matches(void *context, const struct section *section, struct slice bytes,
                          uint32_t origin)
{
    struct inspector *inspector = context;
    return (!section->transforms || transforms_apply(section->transforms, inspector->verifier,
                                                     bytes, &inspector->scratch, &bytes)) &&
           section_matches(section, inspector->verifier, bytes, origin);
}

static bool run_sections(const struct plan *plan, struct inspector *inspector,
                         const struct job *job, struct slice raw)
{
    const struct rule *rule = plan->rule;
    if (!rule->section_count)
        return true;
    counter_bump(inspector->counters, COUNTER_VERIFIED);
    verifier_start(inspector->verifier, &job->sighting);
    for (size_t i = 0; i < rule->section_count; i++)
        if (!section_try_values(&rule->sections[plan->order ? plan->order[i] : i], &job->sighting,
                                raw, value_matches, inspector))
            return false;
    return true;
}

static bool sections_hold(void *context, const struct plan *plan, const struct job *job,
                          struct slice raw)
{
    struct inspector *inspector = context;
    if (LIKELY(!inspector->watches_rules))
        return run_sections(plan, inspector, job, raw);
    if (inspector->watcher && inspector->watcher->rule)
        inspector->watcher->rule(inspector->watcher, plan->number);
    if (!inspector->costs)
        return run_sections(plan, inspector, job, raw);
    struct rule_cost *cost = &inspector->costs[plan->number];
    uint64_t start = clock_steady();
    bool held = run_sections(plan, inspector, job, raw);
    cost->nanoseconds += clock_steady() - start;
    cost->verified++;
    cost->matched += held;
    return held;
}

bool plan_matches_stream(const struct plan *plan, struct inspector *inspector,
                         const struct job *job, uint64_t from)
{
    return try_stream(plan, job, from, 0, sections_hold, inspector);
}

enum outcome plan_verify(const struct plan *plan, struct inspector *inspector,
                         const struct job *job, uint64_t from)
{
    return try_views(plan, job, from, sections_hold, inspector);
}
