/* Trying one rule on one job. */
#include "detector.h"
#include "sounder/clock.h"

static bool ends_match(const struct rule *rule, const struct sighting *sighting, unsigned source,
                       bool any_ports)
{
    const struct flow_key *key = sighting->key;
    return (any_ports || (port_set_has(rule->destination_ports, key->ports[!source]) &&
                          port_set_has(rule->source_ports, key->ports[source]))) &&
           address_set_has(rule->source, key->addresses[source], key->ip_version) &&
           address_set_has(rule->destination, key->addresses[!source], key->ip_version);
}

static bool has_ports(const struct sighting *sighting)
{
    uint8_t protocol = sighting->key->protocol;
    return (protocol == IP_TCP || protocol == IP_UDP || protocol == IP_SCTP) &&
           (!sighting->packet || sighting->packet->flags & PACKET_TRANSPORT);
}

static bool header_matches(const struct rule *rule, const struct sighting *sighting)
{
    const struct flow_key *key = sighting->key;
    if (UNLIKELY(!key->ip_version))
        return !rule->source && !rule->destination;
    if (rule->protocol != ANY_PROTOCOL && rule->protocol != key->protocol &&
        !(rule->protocol == IP_ICMP && key->protocol == IP_ICMP6))
        return false;
    if (rule->ip_version && rule->ip_version != key->ip_version)
        return false;
    bool by_service = rule->services & APP_BIT(sighting->app);
    if (rule->services && !by_service && sighting->app > APP_FAILED &&
        !(rule->flags & RULE_ANY_SERVICE_BY_PORT))
        return false;
    if ((rule->source_ports || rule->destination_ports) && !has_ports(sighting))
        return false;
    return ends_match(rule, sighting, sighting->side, by_service) ||
           (rule->flags & RULE_BOTH_WAYS &&
            ends_match(rule, sighting, !sighting->side, by_service));
}

bool rule_applies(const struct rule *rule, const struct sighting *sighting)
{
    unsigned directions = sighting->facts & FACT_FLOW ? 1U << sighting->direction : DIRECTIONS_BOTH;
    if ((rule->directions & directions) != directions || rule->facts & ~sighting->facts ||
        !(rule->apps & APP_BIT(sighting->app)) || !header_matches(rule, sighting))
        return false;
    for (size_t i = 0; i < rule->test_count; i++)
        if (!rule->tests[i].passes(rule->tests[i].data, sighting))
            return false;
    return true;
}

static bool bytes_match(const struct section *section, struct inspector *inspector,
                        struct slice bytes, uint32_t origin)
{
    return (!section->transforms || transforms_apply(section->transforms, inspector->verifier,
                                                     bytes, &inspector->scratch, &bytes)) &&
           section_matches(section, inspector->verifier, bytes, origin);
}

static bool section_holds(const struct section *section, struct inspector *inspector,
                          const struct sighting *sighting, struct slice raw)
{
    if (section->buffer == BUFFER_PAYLOAD)
        return raw.length && bytes_match(section, inspector, raw, 0);
    struct slice header;
    if (buffer_table[section->buffer].flags & BUFFER_HEADER)
        return sighting->packet &&
               packet_header_buffer(sighting->packet, section->buffer, &header) &&
               bytes_match(section, inspector, header, 0);
    for (const struct field *field = message_find(sighting->message, section->buffer); field;
         field = message_next(sighting->message, section->buffer, field))
        if (bytes_match(section, inspector, field->value, field->origin))
            return true;
    return false;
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
        if (!section_holds(&rule->sections[plan->order ? plan->order[i] : i], inspector,
                           &job->sighting, raw))
            return false;
    return true;
}

static bool sections_hold(const struct plan *plan, struct inspector *inspector,
                          const struct job *job, struct slice raw)
{
    if (LIKELY(!inspector->costs))
        return run_sections(plan, inspector, job, raw);
    struct rule_cost *cost = &inspector->costs[plan->number];
    uint64_t start = clock_steady();
    bool held = run_sections(plan, inspector, job, raw);
    cost->nanoseconds += clock_steady() - start;
    cost->verified++;
    cost->matched += held;
    return held;
}

/* `tried` is how many of the window's last bytes have been tried by themselves already. */
static bool window_matches(const struct plan *plan, struct inspector *inspector,
                           const struct job *job, uint64_t from, size_t tried)
{
    const struct stream_window *window = &job->window;
    size_t skip = (size_t)MIN_OF(from - MIN_OF(from, window->start), window->bytes.length);
    struct slice allowed = slice_from(window->bytes, skip);
    struct slice chunk = slice_from(window->bytes, window->chunk);
    if (plan->flags & (PLAN_ANCHORED | PLAN_NEEDS_END)) {
        bool whole_chunk = chunk.length <= allowed.length;
        if (whole_chunk && chunk.length != tried && sections_hold(plan, inspector, job, chunk))
            return true;
        if (plan->flags & PLAN_ANCHORED || allowed.length == chunk.length)
            return false;
    }
    return allowed.length && allowed.length != tried &&
           sections_hold(plan, inspector, job, allowed);
}

static bool is_ready(const struct plan *plan, const struct job *job)
{
    return plan->flags & PLAN_ON_STREAM && job->window.bytes.length &&
           (!(plan->flags & PLAN_NEEDS_END) || job->flags & JOB_SETTLED);
}

bool plan_matches_stream(const struct plan *plan, struct inspector *inspector,
                         const struct job *job, uint64_t from)
{
    return is_ready(plan, job) && window_matches(plan, inspector, job, from, 0);
}

static bool sees_packet(const struct plan *plan, const struct job *job)
{
    if (!(job->flags & JOB_PACKET) || plan->rule->flags & RULE_STREAM_ONLY)
        return false;
    return plan->flags & PLAN_ON_PACKET || !(job->flags & JOB_STREAMED) ||
           (job->flags & JOB_APART && !(plan->flags & (PLAN_NEEDS_END | PLAN_GATED)));
}

static bool message_matches(const struct plan *plan, struct inspector *inspector,
                            const struct job *job)
{
    if (!(plan->rule->buffers & BUFFER_BIT(BUFFER_PAYLOAD)) || !job->window.bytes.length)
        return sections_hold(plan, inspector, job, job->payload);
    /* The raw part of such a rule belongs to this message, so it sees no earlier one. */
    struct slice chunk = slice_from(job->window.bytes, job->window.chunk);
    if (sections_hold(plan, inspector, job, chunk))
        return true;
    struct slice whole = job_message_bytes(job);
    bool has_start = whole.length == job->window.message_length;
    return job->window.continues && whole.length > chunk.length &&
           (has_start || !(plan->flags & PLAN_ANCHORED)) &&
           sections_hold(plan, inspector, job, whole);
}

enum outcome plan_verify(const struct plan *plan, struct inspector *inspector,
                         const struct job *job, uint64_t from)
{
    if (plan->kind != KIND_RAW)
        return message_matches(plan, inspector, job) ? OUTCOME_PACKET : OUTCOME_NO;
    bool on_packet = sees_packet(plan, job);
    if (on_packet && sections_hold(plan, inspector, job, job->payload))
        return OUTCOME_PACKET;
    return is_ready(plan, job) &&
                   window_matches(plan, inspector, job, from, on_packet ? job->payload.length : 0)
               ? OUTCOME_STREAM
               : OUTCOME_NO;
}
