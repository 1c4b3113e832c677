/* The serial part of output: applying shared state to events in order, and feeding the sinks. */
#include "merge.h"

#include "inline/verdicts.h"
#include "shard/log.h"

enum { WRITE_SIZE = 256 << 10 };

void write_event(struct outputs *outputs, const struct event *event, const struct match *match)
{
    if (UNLIKELY(event->file) && !event->match.rule)
        files_merge(outputs->files, event);
    for (uint32_t i = 0; i < event->piece_count; i++) {
        const struct piece *piece = &event->list->pieces.items[event->first_piece + i];
        text_add(&outputs->members[piece->output].pending,
                 slice_of(event->list->texts[piece->output].data + piece->start, piece->length));
    }
    for (uint8_t i = 0; event->deferred && i < outputs->output_count; i++) {
        struct output *output = &outputs->members[i];
        if (output->alerts)
            output->type->alert(output, page_of(outputs, output), match);
    }
}

static void remember_alert(struct outputs *outputs, const struct match *match)
{
    const struct rule *rule = match->rule;
    struct recent_alert alert = {
        .time = match->sighting->time,
        .gid = rule->gid,
        .sid = rule->sid,
        .priority = rule->priority,
        .key = *match->sighting->key,
        .side = match->sighting->side,
    };
    if (rule->message.length)
        memcpy(alert.message, rule->message.data,
               MIN_OF(rule->message.length, sizeof alert.message - 1));
    pthread_mutex_lock(&outputs->recent_lock);
    outputs->recent[outputs->recent_count++ % RECENT_ALERTS] = alert;
    pthread_mutex_unlock(&outputs->recent_lock);
}

/* Applies a match's shared options. `pass` is a pass rule that matched the same item, or NULL. */
static struct judgement judge(struct outputs *outputs, const struct event *event,
                              const struct rule *pass)
{
    const struct rule *rule = event->match.rule;
    const struct sighting *sighting = event->match.sighting;
    if (rule->shared_options) {
        struct judgement tested =
            shared_state_apply(&outputs->shared, rule, sighting, event->values);
        if (tested.fate != FATE_ALERTED)
            return tested;
    }
    if (UNLIKELY(event->file)) /* a threshold limits alerts, and not what is stored */
        files_merge(outputs->files, event);
    if (pass) {
        counter_add(&outputs->counters, COUNTER_ALERTS_PASSED, rule_alerts(rule));
        return (struct judgement){rule_alerts(rule) ? FATE_PASSED : FATE_SILENT, .pass = pass};
    }
    struct judgement judgement = {FATE_ALERTED, .acts = true, .action = rule->action};
    if (rule->shared_options) {
        judgement = shared_state_admit(&outputs->shared, rule, sighting);
        if (judgement.fate != FATE_ALERTED) {
            counter_add(&outputs->counters, COUNTER_ALERTS_SUPPRESSED, rule_alerts(rule));
            return judgement;
        }
        if (outputs->needs.tags && rule->shared_options->tags) {
            shared_state_tag(&outputs->shared, rule, sighting);
            outputs->marks |= NOTE_TAGGED;
        }
    }
    judgement.fate = rule_alerts(rule) ? FATE_ALERTED : FATE_SILENT;
    return judgement;
}

/* As in Suricata, a pass rule that matches a message does not silence the packet's own alerts. */
const struct rule *merge_silencer(const struct outputs *outputs, const struct event *pass,
                                  const struct rule *rule)
{
    if (outputs->before_pass >> rule->action & 1)
        return NULL;
    bool own = rule->flags & RULE_PACKET_ONLY && rule->apps == APPS_ANY;
    return !pass || (pass->match.rule == rule && rule_alerts(rule)) || (pass->on_message && own)
               ? NULL
               : pass->match.rule;
}

struct judgement merge_match(struct outputs *outputs, const struct event *event,
                             const struct event *pass, uint64_t *alerts)
{
    struct judgement judgement =
        judge(outputs, event, merge_silencer(outputs, pass, event->match.rule));
    if (judgement.fate == FATE_ALERTED && ++*alerts > outputs->packet_alert_max) {
        counter_bump(&outputs->counters, COUNTER_ALERTS_OVERFLOW);
        judgement.fate = FATE_OVERFLOW;
    }
    if (UNLIKELY(outputs->options.observer))
        outputs->options.observer->judged(outputs->options.observer, event->match.rule, &judgement);
    if (judgement.fate != FATE_ALERTED)
        return judgement;
    counter_bump(&outputs->counters, COUNTER_ALERTS);
    if (outputs->options.live)
        remember_alert(outputs, &event->match);
    return judgement;
}

const struct event *find_pass(const struct queued_event *events, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = events[i].event->match.rule;
        if (rule && rule->action == ACTION_PASS)
            return events[i].event;
    }
    return NULL;
}

/* The events of one packet, or of a flow's end. Says whether they raised an alert. */
static bool merge_packet(struct outputs *outputs, const struct queued_event *events, size_t count)
{
    const struct event *pass = find_pass(events, count);
    outputs->marks |= pass && pass->whole_flow ? NOTE_PASSED : 0;
    if (UNLIKELY(outputs->shard_log))
        return shard_log_merge_packet(outputs, events, count, pass);
    uint64_t alerts = 0;
    for (size_t i = 0; i < count; i++) {
        const struct event *event = events[i].event;
        if (!event->match.rule || merge_match(outputs, event, pass, &alerts).fate == FATE_ALERTED)
            write_event(outputs, event, &event->match);
    }
    return alerts > 0;
}

/* An item may release packets that were held back for it. Each of them is judged by itself. */
static bool merge_item(struct outputs *outputs, const struct queued_event *events, size_t count)
{
    const struct event *last = NULL;
    bool alerted = false;
    size_t first = 0;
    for (size_t i = 0; i < count; i++) {
        const struct event *event = events[i].event;
        if (!event->match.rule)
            continue;
        if (last && last->frame != event->frame) {
            alerted |= merge_packet(outputs, events + first, i - first);
            first = i;
        }
        last = event;
    }
    return (count && merge_packet(outputs, events + first, count - first)) || alerted;
}

struct flow_key key_of_packet(const struct packet *packet)
{
    return (struct flow_key){
        .addresses = {packet_source(packet), packet_destination(packet)},
        .ports = {packet->source_port, packet->destination_port},
        .protocol = packet->protocol,
        .ip_version = packet->ip_version,
    };
}

/* The packet at `index` if a tag covers it, and else NULL. */
static const struct packet *charge_tags(struct outputs *outputs, struct packet_run packets,
                                        size_t index, struct flow_key *key, uint64_t *flow_id)
{
    if (index >= packets.count || !outputs->shared.tags_expiry)
        return NULL;
    const struct packet *packet = packet_run_at(packets, index);
    if (!packet->frame || !packet->ip_version || packet->time >= outputs->shared.tags_expiry)
        return NULL;
    *key = key_of_packet(packet);
    return shared_state_tagged(&outputs->shared, packet, key, flow_id) ? packet : NULL;
}

/* A packet that raises an alert is logged as that, not as a tagged one. */
static void merge_with_tags(struct outputs *outputs, struct packet_run packets, size_t order,
                            const struct queued_event *events, size_t count)
{
    struct flow_key key;
    uint64_t flow_id = 0;
    const struct packet *tagged = charge_tags(outputs, packets, order, &key, &flow_id);
    outputs->marks = tagged ? NOTE_TAGGED : 0;
    bool alerted = outputs->verdicts ? merge_inline(outputs, packets, order, events, count)
                                     : merge_item(outputs, events, count);
    if (packets.notes)
        packets.notes[order].marks |= outputs->marks | (alerted ? NOTE_ALERTED : 0);
    if (alerted || !tagged)
        return;
    struct sighting sighting = {.packet = tagged, .key = &key, .time = tagged->time};
    counter_bump(&outputs->counters, COUNTER_TAGGED_PACKETS);
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        struct output *output = &outputs->members[i];
        if (output->tagged_packets)
            output->type->tagged(output, page_of(outputs, output), &sighting, flow_id);
    }
}

static void merge_order(struct outputs *outputs, struct packet_run packets, size_t order,
                        const struct queued_event *events, size_t count)
{
    if (UNLIKELY(outputs->shard_log))
        shard_log_begin_item(outputs, packets.places->of_items.items[order]);
    merge_with_tags(outputs, packets, order, events, count);
    if (UNLIKELY(outputs->shard_log))
        shard_log_end_item(outputs);
}

static void merge_quiet_packets(struct outputs *outputs, struct packet_run packets, size_t first,
                                size_t end)
{
    for (size_t order = first;
         (outputs->shared.tags_expiry || outputs->verdicts) && order < MIN_OF(end, packets.count);
         order++)
        merge_order(outputs, packets, order, NULL, 0);
}

static void hand_over(struct outputs *outputs, struct output *output, bool batch_is_done)
{
    if (!output->sink) {
        struct slice lines = text_slice(&output->pending);
        while (output->type == &output_eve && lines.length)
            outputs->digest = hash_bytes(slice_split(&lines, '\n'), outputs->digest);
        output->pending.length = 0;
        return;
    }
    bool urgent = batch_is_done && (outputs->options.live || outputs->options.prompt ||
                                    sink_is_stdout(output->sink));
    if (output->pending.length >= (urgent ? 1 : WRITE_SIZE))
        sink_submit(output->sink, &output->pending);
}

static void hand_over_all(struct outputs *outputs, bool batch_is_done)
{
    for (uint8_t i = 0; i < outputs->output_count; i++)
        hand_over(outputs, &outputs->members[i], batch_is_done);
}

void outputs_merge(struct outputs *outputs, struct event_list *const lists[], size_t count,
                   struct packet_run packets)
{
    struct event_list *head = lists[0];
    if (!head->is_sorted)
        outputs_order(lists, count);
    const struct queued_event *events = head->sorted.items;
    size_t next_order = 0;
    pthread_mutex_lock(&outputs->shared.lock);
    for (size_t first = 0, end = 0; first < head->sorted.count; first = end) {
        size_t order = events[first].order;
        while (end < head->sorted.count && events[end].order == order)
            end++;
        merge_quiet_packets(outputs, packets, next_order, order);
        merge_order(outputs, packets, order, events + first, end - first);
        next_order = order + 1;
        /* Now, or a burst of alerts would be held twice: in the lists and as text. */
        hand_over_all(outputs, false);
    }
    merge_quiet_packets(outputs, packets, next_order, packets.count);
    if (UNLIKELY(packets.places))
        shard_log_end_batch(outputs, packets.places);
    if (outputs->verdicts)
        verdicts_hand_over(outputs->verdicts, packets);
    else if (packets.block && packets.source->source->forward)
        packets.source->source->forward(packets.source, packets.block, NULL);
    for (uint8_t i = 0; packets.notes && i < outputs->output_count; i++)
        if (outputs->members[i].type->batch)
            outputs->members[i].type->batch(&outputs->members[i], packets);
    pthread_mutex_unlock(&outputs->shared.lock);
    head->is_sorted = false;
    for (struct event_list *list = head, *next = NULL; list; list = next) {
        next = list->next_used;
        event_list_clear(list);
    }
    hand_over_all(outputs, true);
}
