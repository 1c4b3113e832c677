/* Which rules need the packets of a flow whose payload is no longer inspected. */
#include <stdlib.h>

#include "detector.h"
#include "sounder/bypass.h"

static const struct tag *tags_of(const struct rule *rule)
{
    return rule->shared_options ? rule->shared_options->tags : NULL;
}

/* Tests that the filter does not sum up are taken to pass. */
static bool may_match_bare_packet(const struct plan *plan)
{
    const struct rule *rule = plan->rule;
    const struct packet_filter *filter = &rule->filter;
    bool needs_kept_flag = filter->tcp_flags & BYPASS_KEPT_FLAGS ||
                           filter->tcp_flags_mask & ~filter->tcp_flags & TCP_ACK;
    return plan->kind == KIND_HEADERS && !needs_kept_flag &&
           !(rule->flags & (RULE_NEEDS_NO_IP | RULE_NEEDS_IP_OPTIONS));
}

struct rule_list bare_packet_rules_build(struct detector *detector)
{
    rule_array rules = {0};
    for (uint32_t number = 0; number < detector->rule_count; number++) {
        const struct plan *plan = &detector->plans[number];
        if (tags_of(plan->rule) ||
            (may_match_bare_packet(plan) && rule_runs_over(plan->rule, OVER_TCP)))
            *ARRAY_PUSH(&rules) = number;
    }
    struct rule_list list = rule_list_keep(&detector->arena, &rules);
    free(rules.items);
    return list;
}

/* Whether the rule may apply to either direction of the flow, leaving its tests aside. */
static bool may_apply(struct rule rule, struct sighting sighting)
{
    rule.test_count = 0;
    sighting.facts = FACT_FLOW | FACT_ESTABLISHED | FACT_NOT_REASSEMBLED;
    if (rule_applies(&rule, &sighting))
        return true;
    sighting.side ^= 1;
    sighting.direction ^= 1;
    return rule_applies(&rule, &sighting);
}

/* A host's tag can cover any flow. A session's may date from when the flow was something else. */
static bool may_tag(struct rule rule, const struct sighting *sighting)
{
    for (const struct tag *tag = tags_of(&rule); tag; tag = tag->next)
        if (tag->track != TRACK_FLOW)
            return true;
    if (rule.services)
        rule.source_ports = rule.destination_ports = NULL;
    rule.apps = APPS_ANY;
    rule.services = rule.facts = 0;
    return tags_of(&rule) && may_apply(rule, *sighting);
}

bool detector_needs_bare_packets(const struct detector *detector, const struct sighting *sighting,
                                 bool tags_are_logged)
{
    for (size_t i = 0; i < detector->bare_packet_rules.count; i++) {
        const struct plan *plan = &detector->plans[detector->bare_packet_rules.rules[i]];
        if ((may_match_bare_packet(plan) && may_apply(*plan->rule, *sighting)) ||
            (tags_are_logged && may_tag(*plan->rule, sighting)))
            return true;
    }
    return false;
}
