/* Inline, an item's matches are all judged before any is written, since each tells the verdict. */
#include "../merge.h"

#include "sounder/flow_notes.h"
#include "verdicts.h"

/* Fills in `outputs->judged`, by event. Says whether a match raises an alert. */
static bool judge_matches(struct outputs *outputs, const struct queued_event *events, size_t count,
                          struct decision *decision)
{
    const struct event *pass = find_pass(events, count);
    uint64_t alerts = 0;
    outputs->judged.count = 0;
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(&outputs->judged) = (struct judged_match){events[i].event->match, false};
    for (size_t i = 0; i < count && !decision->is_settled; i++) {
        const struct event *event = events[i].event;
        struct judged_match *judged = &outputs->judged.items[i];
        if (!event->match.rule)
            continue;
        struct judgement judgement = merge_match(outputs, event, pass, &alerts);
        judged->alerts = judgement.fate == FATE_ALERTED;
        judged->match.action = judgement.acts ? judgement.action : event->match.rule->action;
        judged->match.decision = decision;
        if (judgement.acts || event->match.rule->action == ACTION_PASS)
            decision_apply(decision, &judged->match, event->whole_flow);
    }
    decision->flow.alerted |= alerts > 0;
    outputs->marks |= decision->flow.passed ? NOTE_PASSED : 0;
    return alerts > 0;
}

/* The tracker has also followed the packets that were dropped, but their receiver has not. */
static void write_flow(struct outputs *outputs, const struct event *event,
                       const struct flow_fate *fate)
{
    struct flow_record record = *event->record;
    struct sighting sighting = *event->match.sighting;
    struct flow_notes notes = sighting.notes ? *sighting.notes : (struct flow_notes){0};
    notes.dropped = fate->dropped;
    notes.passed = fate->passed && !fate->bypassed;
    notes.policies = fate->policies;
    sighting.notes = &notes;
    record.alerted = fate->alerted;
    record.bypassed |= fate->bypassed;
    if (fate->stillborn) {
        record.established = record.closed = false;
        record.tcp_flags[TO_CLIENT] = 0;
    }
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        struct output *output = &outputs->members[i];
        if (output->needs.flows)
            output->type->flow(output, page_of(outputs, output), &sighting, &record);
    }
}

static void write_drop(struct outputs *outputs, const struct packet *packet,
                       const struct packet_note *note, const struct decision *decision)
{
    struct flow_key key = packet->ip_version ? key_of_packet(packet) : (struct flow_key){0};
    struct sighting sighting = {.packet = packet,
                                .key = &key,
                                .time = packet->time,
                                .frame_number = note->frame_number,
                                .direction = note->marks & NOTE_TO_CLIENT ? TO_CLIENT : TO_SERVER};
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        struct output *output = &outputs->members[i];
        if (output->type->drop)
            output->type->drop(output, page_of(outputs, output), &sighting, note->flow_id,
                               decision);
    }
}

bool merge_inline(struct outputs *outputs, struct packet_run packets, size_t order,
                  const struct queued_event *events, size_t count)
{
    const struct packet *packet = packet_run_at(packets, order);
    struct decision decision = verdicts_begin(outputs->verdicts, packets, order);
    /* Its receiver never gets the transactions in it. */
    bool is_unheard = decision.flow.dropped && packet->frame;
    bool alerted = judge_matches(outputs, events, count, &decision);
    verdicts_end(outputs->verdicts, packets, order, &decision);
    for (size_t i = 0; i < count; i++) {
        const struct event *event = events[i].event;
        const struct judged_match *judged = &outputs->judged.items[i];
        if (event->record)
            write_flow(outputs, event, &decision.flow);
        else if (event->match.rule ? judged->alerts : !is_unheard || event->file)
            write_event(outputs, event, &judged->match);
    }
    if (decision.verdict.flags & VERDICT_DROP && packet->frame)
        write_drop(outputs, packet, &packets.notes[order], &decision);
    return alerted;
}
