/* The workers' side: events that carry pieces, requests and chains to the merge. */
#include "parts.h"

/* One packet can inflate to any size, so pieces may overdraw `event-memcap` only so far. */
enum { OVERDRAFT = 16 << 20 };

static struct file_event *new_event(struct event_list *list, enum file_event_kind kind,
                                    const struct sighting *sighting)
{
    struct file_event *event = ARENA_NEW(&list->copies, struct file_event);
    const struct message *message = sighting->message;
    event->kind = kind;
    event->flow_id = flow_id_of(sighting);
    event->time = sighting->time;
    event->choice.directions =
        (uint8_t)(1U << (message ? message->direction : sighting->direction));
    if (message) {
        event->choice.transaction = message->transaction;
        event->choice.part = message->part;
        event->choice.parser_number = message->parser_number;
    }
    return event;
}

struct file_event *files_request(const struct outputs *outputs, struct event_list *list,
                                 const struct rule *rule, const struct sighting *sighting)
{
    unsigned effects = rule->effects & ((outputs->needs.stores_files ? EFFECT_STORES_FILES : 0U) |
                                        (outputs->needs.stores_chains ? EFFECT_STORES_CHAIN : 0U));
    if (!effects || !sighting->totals)
        return NULL;
    struct file_event *event = new_event(list, EVENT_REQUEST, sighting);
    struct file_choice *choice = &event->choice;
    event->effects = (uint8_t)effects;
    choice->sid = rule->sid;
    choice->scope = rule->store_scope;
    if (rule->store_directions)
        choice->directions = choice->scope == SCOPE_FILE
                                 ? choice->directions & rule->store_directions
                                 : rule->store_directions;
    return event;
}

static void drop_bytes(struct file_piece *piece)
{
    free(piece->data);
    piece->data = NULL;
    piece->length = piece->capacity = 0;
}

void outputs_file_piece(const struct outputs *outputs, struct event_list *list,
                        const struct sighting *sighting, bool hidden)
{
    const struct message *message = sighting->message;
    struct file_event *event = new_event(list, EVENT_PIECE, sighting);
    struct file_piece *piece = &event->piece;
    memcpy(piece, message_find(message, BUFFER_FILE_PIECE)->value.data, sizeof *piece);
    event->is_last = message->flags & MESSAGE_FILE_END;
    event->hidden = hidden;
    event->app = message->app;
    event->client = sighting->key->addresses[client_side_of(sighting)];
    if (hidden || list->budget->used > list->budget->limit + OVERDRAFT) {
        event->overdrawn = !hidden && piece->length;
        drop_bytes(piece);
    }
    atomic_fetch_add_explicit(&list->budget->used, piece->capacity, memory_order_relaxed);
    if (event->is_last && !hidden)
        event->sighting = event_list_copy(list, sighting,
                                          outputs->needs.buffers.by_app[message->app] |
                                              FILE_END_BUFFERS | BUFFER_BIT(BUFFER_FILE_MAGIC));
    event_list_add_file(list, sighting, event);
}

void files_abandon(const struct event *event)
{
    struct file_piece *piece = &event->file->piece;
    if (piece->data)
        atomic_fetch_sub_explicit(&event->list->budget->used, piece->capacity,
                                  memory_order_relaxed);
    drop_bytes(piece);
}

void outputs_certificates(const struct outputs *outputs, struct event_list *list,
                          const struct sighting *sighting)
{
    enum buffer buffer = protocol_table[sighting->message->app]->certificates;
    if (!outputs->needs.stores_chains || !buffer || !message_find(sighting->message, buffer))
        return;
    struct file_event *event = new_event(list, EVENT_CHAIN, sighting);
    event->sighting = event_list_copy(list, sighting, BUFFER_BIT(buffer));
    event_list_add_file(list, sighting, event);
}

void outputs_forget_flow(struct event_list *list, const struct sighting *sighting)
{
    event_list_add_file(list, sighting, new_event(list, EVENT_FLOW_END, sighting));
}
