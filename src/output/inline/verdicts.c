#include "verdicts.h"

#include <stdlib.h>

#include "../output.h"
#include "../packets/formats.h"
#include "passed.h"
#include "sounder/number_map.h"
#include "sounder/state.h"

enum {
    FRAGMENT_SECONDS = 120, /* for which a receiver may keep the fragments that it has got */
    EVICTION_SECONDS = 600, /* for which a flow that is met late may be one that was evicted */
    REJECTS = VERDICT_REJECT_SENDER | VERDICT_REJECT_RECEIVER,
};

struct verdicts {
    uint8_t policies[OBJECTIONS];
    struct counters *counters;
    struct state_table *table;
    struct passed_file *passed; /* or NULL */
    struct number_map flows;    /* only those with something decided */
    /* Packet times before which these may have been forgotten for lack of memory. */
    uint64_t flows_in_doubt, fragments_in_doubt;
    uint64_t datagrams_dropped; /* none is remembered past this time */

    /* Of the block at hand, which may come in several batches. */
    ARRAY_OF(struct verdict) frames;
    struct arena rejected;
    bool any_is_set;
};

struct verdicts *verdicts_open(const struct outputs_options *options, const uint8_t policies[],
                               struct state_table *table, struct counters *counters,
                               struct error *error)
{
    bool writes = options->passed_file && !options->discard;
    struct passed_file *passed = writes ? passed_file_open(options->passed_file, error) : NULL;
    if (writes && !passed)
        return NULL;
    struct verdicts *verdicts = must_allocate(1, sizeof *verdicts);
    *verdicts = (struct verdicts){.counters = counters,
                                  .table = table,
                                  .passed = passed,
                                  .flows = number_map_of(sizeof(struct flow_fate))};
    memcpy(verdicts->policies, policies, sizeof verdicts->policies);
    return verdicts;
}

bool verdicts_close(struct verdicts *verdicts, struct error *error)
{
    if (!verdicts)
        return true;
    bool written = !verdicts->passed || passed_file_close(verdicts->passed, error);
    number_map_free(&verdicts->flows);
    arena_free(&verdicts->rejected);
    free(verdicts->frames.items);
    free(verdicts);
    return written;
}

static void drop(struct decision *decision, unsigned reason, unsigned rejects)
{
    if (!(decision->verdict.flags & VERDICT_DROP))
        decision->reason = (uint8_t)reason;
    decision->verdict.flags |= VERDICT_DROP | rejects;
}

static bool is_fragment(const struct packet *packet)
{
    return packet->flags & PACKET_FRAGMENT && packet->ip_version;
}

static struct state_key datagram_key(const struct packet *fragment)
{
    return (struct state_key){.addresses = {packet_source(fragment), packet_destination(fragment)},
                              .flow = packet_fragment_place(fragment).id,
                              .kind = STATE_DATAGRAM,
                              .ip_version = fragment->ip_version};
}

/* Adds those that follow from what earlier items met. */
static unsigned objections_to(struct verdicts *verdicts, const struct packet *packet,
                              const struct packet_note *note)
{
    unsigned objections = note->objections;
    if (note->marks & NOTE_EVICTED)
        verdicts->flows_in_doubt = packet->time + EVICTION_SECONDS * NANOSECONDS;
    if (objections & OBJECTION_BIT(OBJECTION_MIDSTREAM) && packet->time < verdicts->flows_in_doubt)
        objections |= OBJECTION_BIT(OBJECTION_FLOW_MEMCAP);
    if (LIKELY(!is_fragment(packet)))
        return objections;
    if (objections & OBJECTION_BIT(OBJECTION_DEFRAG_MEMCAP))
        verdicts->fragments_in_doubt = packet->time + FRAGMENT_SECONDS * NANOSECONDS;
    if (packet->time < verdicts->fragments_in_doubt)
        objections |= OBJECTION_BIT(OBJECTION_DEFRAG_MEMCAP);
    struct state_key key = datagram_key(packet);
    if (packet->time < verdicts->datagrams_dropped &&
        state_table_find(verdicts->table, &key, packet->time))
        objections |= OBJECTION_BIT(OBJECTION_DEFRAG_ERROR);
    return objections;
}

static void follow_policy(struct decision *decision, enum objection objection, enum policy policy)
{
    struct flow_fate *flow = &decision->flow;
    /* Only a flow's first packet brings this one. */
    bool whole_flow = objection == OBJECTION_MIDSTREAM ||
                      (policy != POLICY_PASS_PACKET && policy != POLICY_DROP_PACKET);
    if (policy >= POLICY_DROP_PACKET) {
        drop(decision, objection,
             policy == POLICY_REJECT_BOTH ? REJECTS
             : policy == POLICY_REJECT    ? VERDICT_REJECT_SENDER
                                          : 0);
        flow->dropped |= whole_flow;
        decision->is_settled |= whole_flow;
    } else if (policy != POLICY_IGNORE) {
        decision->passes = decision->is_settled = true;
        flow->passed |= whole_flow;
        flow->bypassed |= policy == POLICY_BYPASS;
    }
}

static void follow_policies(struct verdicts *verdicts, struct decision *decision,
                            unsigned objections)
{
    for (; objections; objections &= objections - 1) {
        enum objection objection = (enum objection)__builtin_ctz(objections);
        enum policy policy = verdicts->policies[objection];
        if (objection < EXCEPTIONS) {
            counter_bump(verdicts->counters, reason_table[objection].cases);
            decision->flow.policies[objection] = (uint8_t)(policy + 1);
            decision->flow.unguarded |=
                policy < POLICY_DROP_PACKET &&
                (objection == OBJECTION_REASSEMBLY_MEMCAP ||
                 objection == OBJECTION_SESSION_MEMCAP || objection == OBJECTION_OVERLOAD);
        } else if ((decision->flow.unguarded && objection != OBJECTION_REPEAT) ||
                   decision->passes) {
            continue;
        }
        follow_policy(decision, objection, policy);
    }
}

static uint8_t direction_bit(const struct packet_note *note)
{
    return note->marks & NOTE_TO_CLIENT ? DIRECTIONS_TO_CLIENT : DIRECTIONS_TO_SERVER;
}

struct decision verdicts_begin(struct verdicts *verdicts, struct packet_run packets, size_t order)
{
    const struct packet *packet = packet_run_at(packets, order);
    const struct packet_note *note = &packets.notes[order];
    const struct flow_fate *known = number_map_find(&verdicts->flows, note->flow_id);
    struct decision decision = {.flow = known ? *known : (struct flow_fate){0}};
    unsigned objections = objections_to(verdicts, packet, note);
    if (!(decision.flow.severed & direction_bit(note)))
        objections &= ~OBJECTION_BIT(OBJECTION_REPEAT);
    decision.is_settled = decision.flow.dropped || decision.flow.passed;
    if (decision.flow.dropped)
        drop(&decision, REASON_FLOW_DROP, 0);
    else if (UNLIKELY(objections) && packet->frame && !decision.flow.passed)
        follow_policies(verdicts, &decision, objections);
    return decision;
}

void decision_apply(struct decision *decision, const struct match *match, bool whole_flow)
{
    const struct rule *rule = match->rule;
    const struct shared_options *options = rule->shared_options;
    struct verdict *verdict = &decision->verdict;
    if (options && options->mark_mask) {
        verdict->mark =
            (verdict->mark & ~options->mark_mask) | (options->mark & options->mark_mask);
        verdict->mark_mask |= options->mark_mask;
    }
    decision->flow.bypassed |= (rule->effects & EFFECT_BYPASS) != 0;
    if (match->action == ACTION_PASS) {
        decision->passes = true;
        decision->flow.passed |= whole_flow && !decision->cause;
    } else if (match->action != ACTION_ALERT) {
        unsigned rejects = rule->rejects ? rule->rejects : VERDICT_REJECT_SENDER;
        if (!decision->cause) {
            decision->cause = match;
            decision->reason = match->action == rule->action ? REASON_RULES : REASON_RATE_FILTER;
        }
        verdict->flags |= VERDICT_DROP | (match->action == ACTION_REJECT ? rejects : 0);
        decision->flow.dropped |= whole_flow;
        decision->flow.passed = false;
    }
}

/*
 * The receiver may hold a datagram's other fragments, and here they are forgotten once it is whole.
 * So a fragment that is dropped takes all later ones of its datagram with it.
 */
static void drop_datagrams(struct verdicts *verdicts, struct packet_run packets, size_t order)
{
    for (size_t at = order + 1; at--;) {
        const struct packet *packet = packet_run_at(packets, at);
        if (is_fragment(packet)) {
            struct state_key key = datagram_key(packet);
            struct state_entry *entry = state_table_claim(verdicts->table, &key, packet->time);
            verdicts->datagrams_dropped = packet->time + FRAGMENT_SECONDS * NANOSECONDS;
            if (!entry)
                verdicts->fragments_in_doubt = verdicts->datagrams_dropped;
            else if (!entry->expiry)
                entry->expiry = verdicts->datagrams_dropped;
        }
        if (packet->frame && !packet_is_within_frame(packet))
            return;
    }
}

static void add_to_frame(struct verdicts *verdicts, const struct packet *packet,
                         const struct decision *decision)
{
    if (!packet_is_within_frame(packet))
        *ARRAY_PUSH(&verdicts->frames) = (struct verdict){0};
    struct verdict *frame = &verdicts->frames.items[verdicts->frames.count - 1];
    const struct verdict *own = &decision->verdict;
    if (LIKELY(!own->flags && !own->mark_mask))
        return;
    verdicts->any_is_set = true;
    if (own->flags & ~frame->flags & VERDICT_DROP) {
        counter_bump(verdicts->counters, COUNTER_IPS_BLOCKED);
        counter_bump(verdicts->counters, reason_table[decision->reason].drops);
    }
    if (own->flags & REJECTS && !frame->rejected) {
        struct packet *copy = arena_copy(&verdicts->rejected, packet, sizeof *packet);
        copy->frame = arena_copy(&verdicts->rejected, packet->frame, packet->frame_length);
        frame->rejected = copy;
        counter_bump(verdicts->counters, COUNTER_IPS_REJECTED);
    }
    frame->flags |= own->flags;
    frame->mark = (frame->mark & ~own->mark_mask) | own->mark;
    frame->mark_mask |= own->mark_mask;
}

void verdicts_end(struct verdicts *verdicts, struct packet_run packets, size_t order,
                  struct decision *decision)
{
    const struct packet *packet = packet_run_at(packets, order);
    struct packet_note *note = &packets.notes[order];
    struct flow_fate *flow = &decision->flow;
    bool drops = decision->verdict.flags & VERDICT_DROP;
    if (UNLIKELY(drops) && packet->frame) {
        uint8_t direction = direction_bit(note);
        if (decision->cause && packet_is(packet, IP_TCP) && packet->payload_length)
            flow->severed |= direction;
        flow->stillborn |= flow->dropped && !flow->logged && packet_is(packet, IP_TCP) &&
                           (packet->tcp_flags & (TCP_SYN | TCP_ACK)) == TCP_SYN;
        decision->is_repeat = flow->logged & direction;
        if (flow->dropped && note->flow_id)
            flow->logged |= direction;
        note->marks |= NOTE_DROPPED;
        drop_datagrams(verdicts, packets, order);
    } else if (UNLIKELY(decision->cause)) {
        counter_bump(verdicts->counters, COUNTER_IPS_LATE_MATCHES);
    } else if (flow->bypassed && !packet_is_within_frame(packet)) {
        decision->verdict.flags |= VERDICT_BYPASS;
    }
    if (packet->frame)
        add_to_frame(verdicts, packet, decision);
    if (note->marks & NOTE_FLOW_END)
        number_map_remove(&verdicts->flows, note->flow_id);
    else if (note->flow_id && memcmp(flow, &(struct flow_fate){0}, sizeof *flow) != 0)
        *(struct flow_fate *)number_map_claim(&verdicts->flows, note->flow_id) = *flow;
}

static void take_passed(struct verdicts *verdicts, struct packet_run packets)
{
    uint64_t accepted = 0;
    for (size_t first = 0, end = 0; first < packets.count; first = end) {
        unsigned marks = 0;
        end = packet_run_frame_end(packets, first);
        for (size_t at = first; at < end; at++)
            marks |= packets.notes[at].marks;
        struct frame frame = frame_of(packet_run_at(packets, first));
        if (!frame.data || marks & NOTE_DROPPED)
            continue;
        accepted++;
        if (verdicts->passed)
            passed_file_add(verdicts->passed, &frame);
    }
    counter_add(verdicts->counters, COUNTER_IPS_ACCEPTED, accepted);
}

void verdicts_hand_over(struct verdicts *verdicts, struct packet_run packets)
{
    if (packets.block) {
        struct capture *source = packets.source;
        INVARIANT(verdicts->frames.count == packets.block->count);
        if (source->source->forward)
            source->source->forward(source, packets.block,
                                    verdicts->any_is_set ? verdicts->frames.items : NULL);
        verdicts->frames.count = 0;
        verdicts->any_is_set = false;
        arena_reset(&verdicts->rejected);
    }
    take_passed(verdicts, packets);
}
