/* The workers' side of reporting. */
#include "events.h"

#include <stdlib.h>

#include "sounder/flow_notes.h"
#include "sounder/verify.h"

enum { MOST_IDLE_EVENTS = 256, MOST_IDLE_EIGHTHS = 4 };

struct event_list *event_list_new(struct budget *budget)
{
    struct event_list *list = must_allocate(1, sizeof *list);
    list->budget = budget;
    return list;
}

void event_list_charge(struct event_list *list)
{
    if (!list->events.count)
        return;
    size_t size = list->events.capacity * sizeof *list->events.items +
                  list->pieces.capacity * sizeof *list->pieces.items + arena_size(&list->copies);
    for (size_t i = 0; i < MAX_OUTPUTS; i++)
        size += list->texts[i].capacity;
    if (size != list->charged)
        atomic_fetch_add_explicit(&list->budget->used, size - list->charged, memory_order_relaxed);
    list->charged = size;
}

static void free_contents(struct event_list *list)
{
    atomic_fetch_sub_explicit(&list->budget->used, list->charged, memory_order_relaxed);
    free(list->events.items);
    free(list->pieces.items);
    free(list->sorted.items);
    free(list->places.items);
    for (size_t i = 0; i < MAX_OUTPUTS; i++)
        text_free(&list->texts[i]);
    arena_free(&list->copies);
    verifier_free(list->verifier);
    free(list->uncounted);
    *list = (struct event_list){.budget = list->budget};
}

/*
 * A list gives back room that it no longer uses, or each would keep what its worst burst of alerts
 * took.
 */
static bool holds_too_much(const struct event_list *list)
{
    return (list->events.capacity > MOST_IDLE_EVENTS &&
            list->events.count < list->events.capacity / 8) ||
           (list->sorted.capacity > 16 * (size_t)MOST_IDLE_EVENTS &&
            list->sorted.count < list->sorted.capacity / 8) ||
           (list->charged && budget_exceeds(list->budget, MOST_IDLE_EIGHTHS));
}

void event_list_clear(struct event_list *list)
{
    if (UNLIKELY(holds_too_much(list)))
        free_contents(list);
    if (!list->events.count)
        return;
    list->events.count = list->pieces.count = 0;
    for (size_t i = 0; i < MAX_OUTPUTS; i++)
        list->texts[i].length = 0;
    arena_reset(&list->copies);
}

void event_list_free(struct event_list *list)
{
    if (!list)
        return;
    for (size_t i = 0; i < list->events.count; i++)
        if (list->events.items[i].file)
            files_abandon(&list->events.items[i]);
    free_contents(list);
    free(list);
}

static struct event begin_event(const struct event_list *list, const struct sighting *sighting)
{
    return (struct event){
        .list = list, .order = sighting->order, .first_piece = (uint32_t)list->pieces.count};
}

static void end_event(struct event_list *list, struct event event)
{
    event.piece_count = (uint32_t)list->pieces.count - event.first_piece;
    if (event.piece_count || event.match.rule || event.file || event.record)
        *ARRAY_PUSH(&list->events) = event;
}

static struct page begin_piece(struct event_list *list, uint8_t output)
{
    *ARRAY_PUSH(&list->pieces) = (struct piece){list->texts[output].length, 0, output};
    return (struct page){&list->texts[output], &list->calendar};
}

static void end_piece(struct event_list *list)
{
    struct piece *piece = &list->pieces.items[list->pieces.count - 1];
    piece->length = list->texts[piece->output].length - piece->start;
    if (!piece->length)
        list->pieces.count--;
}

static const struct message *copy_message(struct arena *arena, const struct message *message,
                                          buffer_set kept)
{
    struct message *copy = arena_copy(arena, message, sizeof *message);
    struct field *fields = arena_take(arena, (message->count + 1) * sizeof *fields);
    copy->fields = fields;
    copy->count = 0;
    copy->present &= kept;
    for (uint32_t i = 0; i < message->count; i++) {
        struct field field = message->fields[i];
        if (kept & BUFFER_BIT(field.buffer)) {
            field.value = arena_slice(arena, field.value);
            fields[copy->count++] = field;
        }
    }
    return copy;
}

static const struct flow_notes *copy_notes(struct arena *arena, const struct flow_notes *notes)
{
    struct flow_notes *copy = arena_copy(arena, notes, sizeof *notes);
    struct bytes *entries = &copy->variables.entries;
    if (entries->length)
        entries->data = arena_copy(arena, entries->data, entries->length);
    copy->captures = arena_slice(arena, notes->captures);
    if (notes->link)
        copy->link = arena_copy(arena, notes->link, sizeof *notes->link);
    return copy;
}

/* Without its message. */
static struct sighting *copy_sighting(struct arena *arena, const struct sighting *sighting)
{
    struct {
        struct sighting sighting;
        struct flow_key key;
        struct flow_totals totals;
        struct packet packet;
    } *copy = arena_take(arena, sizeof *copy);
    copy->sighting = *sighting;
    copy->sighting.message = NULL;
    copy->sighting.key = memcpy(&copy->key, sighting->key, sizeof copy->key);
    if (sighting->totals)
        copy->sighting.totals = memcpy(&copy->totals, sighting->totals, sizeof copy->totals);
    if (sighting->packet)
        copy->sighting.packet = memcpy(&copy->packet, sighting->packet, sizeof copy->packet);
    if (sighting->notes)
        copy->sighting.notes = copy_notes(arena, sighting->notes);
    return &copy->sighting;
}

const struct sighting *event_list_copy(struct event_list *list, const struct sighting *sighting,
                                       buffer_set kept)
{
    struct sighting *copy = copy_sighting(&list->copies, sighting);
    copy->message = copy_message(&list->copies, sighting->message, kept);
    return copy;
}

void event_list_add_file(struct event_list *list, const struct sighting *sighting,
                         struct file_event *file)
{
    struct event event = begin_event(list, sighting);
    event.file = file;
    end_event(list, event);
}

static void format_alert(const struct outputs *outputs, struct event_list *list,
                         const struct match *match)
{
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        const struct output *output = &outputs->members[i];
        if (output->alerts) {
            output->type->alert(output, begin_piece(list, i), match);
            end_piece(list);
        }
    }
}

static struct verifier *verifier_of(struct event_list *list)
{
    if (!list->verifier) {
        list->uncounted = must_allocate(1, sizeof *list->uncounted);
        list->verifier = verifier_new(list->uncounted);
    }
    return list->verifier;
}

void outputs_match(const struct outputs *outputs, struct event_list *list, const struct rule *rule,
                   const struct sighting *sighting, struct slice payload, bool whole_flow)
{
    struct event event = begin_event(list, sighting);
    event.match.rule = rule;
    event.frame = (uint32_t)sighting->frame_number;
    if (UNLIKELY(outputs->options.observer))
        outputs->options.observer->matched(outputs->options.observer, rule);
    if (UNLIKELY(rule->effects & EFFECTS_OF_STORING))
        event.file = files_request(outputs, list, rule, sighting);
    event.on_message = sighting->message != NULL;
    event.whole_flow = whole_flow;
    event.awaits_message = match_awaits_message(rule, sighting);
    event.deferred =
        event.awaits_message || outputs->verdicts ||
        (rule_alerts(rule) && rule->shared_options && shared_options_test(rule->shared_options));
    if (event.deferred || rule->shared_options || outputs->options.live) {
        struct sighting *copy = copy_sighting(&list->copies, sighting);
        if (event.deferred && sighting->message)
            copy->message = copy_message(&list->copies, sighting->message,
                                         outputs->needs.buffers.by_app[sighting->message->app]);
        event.match.sighting = copy;
    }
    if (rule->shared_options && rule->shared_options->datasets)
        event.values = shared_sets_offer(rule->shared_options->datasets, sighting,
                                         verifier_of(list), &list->copies);
    if (event.deferred)
        event.match.payload =
            arena_slice(&list->copies, slice_head(payload, outputs->payload_limit));
    else if (rule_alerts(rule))
        format_alert(outputs, list, &(struct match){rule, sighting, .payload = payload});
    end_event(list, event);
}

/* A frame that holds several transactions gives none, since the rule may have matched any. */
void outputs_attach_message(const struct outputs *outputs, struct event_list *list,
                            const struct sighting *sighting)
{
    const struct message *message = sighting->message, *copy = NULL;
    bool found = false;
    for (size_t at = list->events.count; at && message->transaction != TRANSACTION_NONE; at--) {
        struct event *event = &list->events.items[at - 1];
        if (event->order != sighting->order && found)
            break;
        if (event->order != sighting->order || event->frame != (uint32_t)sighting->frame_number)
            continue;
        found = true;
        if (!event->awaits_message || event->match.sighting->direction != message->direction)
            continue;
        if (!event->match.likely) {
            copy = copy ? copy
                        : copy_message(&list->copies, message,
                                       outputs->needs.buffers.by_app[message->app]);
            event->match.likely = copy;
        } else if (event->match.likely->transaction != message->transaction) {
            event->match.likely = NULL;
            event->awaits_message = false;
        }
    }
}

void outputs_message(const struct outputs *outputs, struct event_list *list,
                     const struct sighting *sighting)
{
    struct event event = begin_event(list, sighting);
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        const struct output *output = &outputs->members[i];
        if (output->type->message) {
            output->type->message(output, begin_piece(list, i), sighting);
            end_piece(list);
        }
    }
    end_event(list, event);
}

void outputs_anomaly(const struct outputs *outputs, struct event_list *list,
                     const struct sighting *sighting)
{
    struct event event = begin_event(list, sighting);
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        const struct output *output = &outputs->members[i];
        if (output->needs.anomalies) {
            output->type->anomaly(output, begin_piece(list, i), sighting);
            end_piece(list);
        }
    }
    end_event(list, event);
}

void outputs_flow(const struct outputs *outputs, struct event_list *list,
                  const struct sighting *sighting, const struct flow_record *record)
{
    struct event event = begin_event(list, sighting);
    if (outputs->verdicts) {
        event.match.sighting = copy_sighting(&list->copies, sighting);
        event.record = arena_copy(&list->copies, record, sizeof *record);
    }
    for (uint8_t i = 0; !event.record && i < outputs->output_count; i++) {
        const struct output *output = &outputs->members[i];
        if (output->needs.flows) {
            output->type->flow(output, begin_piece(list, i), sighting, record);
            end_piece(list);
        }
    }
    end_event(list, event);
}
