#include "sounder/proto.h"

void buffer_needs_add(struct buffer_needs *needs, enum buffer buffer)
{
    for (app_set apps = buffer_table[buffer].apps; apps; apps &= apps - 1)
        needs->by_app[__builtin_ctzll(apps)] |= BUFFER_BIT(buffer);
}

void json_field(struct text *json, const char *key, const struct message *message,
                enum buffer buffer)
{
    const struct field *field = message_find(message, buffer);
    if (field)
        json_bytes(json, key, field->value);
}

void message_begin(struct proto_context *context, enum direction direction, uint64_t transaction)
{
    context->message = (struct message){
        .fields = context->fields,
        .app = (uint8_t)context->app,
        .direction = (uint8_t)direction,
        .parser_number = context->parser_number,
        .transaction = transaction,
    };
}

static void add_field(struct proto_context *context, struct field field, bool fresh)
{
    if (!proto_wants(context, field.buffer))
        return;
    struct message *message = &context->message;
    buffer_set bit = BUFFER_BIT(field.buffer);
    /* The last places are kept for first values, so that many of one buffer hide no other. */
    if (message->count >= MESSAGE_MAX_FIELDS - BUFFER_PLACES && (message->present & bit) &&
        field.buffer != BUFFER_APP_EVENT) {
        counter_bump(context->counters, COUNTER_PROTO_TOO_MANY_FIELDS);
        return;
    }
    context->fields[message->count++] = field;
    message->present |= bit;
    if (fresh)
        message->fresh |= bit;
}

void message_add(struct proto_context *context, enum buffer buffer, struct slice value)
{
    add_field(context, (struct field){value, 0, (uint16_t)buffer}, true);
}

void message_add_window(struct proto_context *context, enum buffer buffer, struct slice value,
                        uint64_t origin)
{
    uint32_t capped = (uint32_t)MIN_OF(origin, UINT32_MAX);
    add_field(context, (struct field){value, capped, (uint16_t)buffer}, true);
}

void message_add_known(struct proto_context *context, enum buffer buffer, struct slice value)
{
    add_field(context, (struct field){value, 0, (uint16_t)buffer}, false);
}

void message_add_number(struct proto_context *context, enum buffer buffer, uint64_t number,
                        bool fresh)
{
    if (!proto_wants(context, buffer))
        return;
    uint8_t *bytes = arena_take(context->scratch, sizeof number);
    for (unsigned i = 0; i < sizeof number; i++)
        bytes[i] = (uint8_t)(number >> (56 - 8 * i));
    add_field(context, (struct field){slice_of(bytes, sizeof number), 0, (uint16_t)buffer}, fresh);
}

void message_send(struct proto_context *context, unsigned flags)
{
    for (uint32_t i = 0; i < context->event_count; i++)
        message_add(context, BUFFER_APP_EVENT,
                    slice_of_string(counter_table[context->events[i]].name));
    context->event_count = 0;
    if (!(context->logged & APP_BIT(context->app)))
        flags &= ~(unsigned)MESSAGE_LOG;
    if (!context->files_logged)
        flags &= ~(unsigned)MESSAGE_FILE_END;
    context->message.flags = (uint8_t)flags;
    if (context->message.fresh || flags || context->message.earlier ||
        context->message.present & BUFFER_BIT(BUFFER_FILE_PIECE)) {
        counter_bump(context->counters, COUNTER_PROTO_MESSAGES);
        context->deliver(context, &context->message);
    }
}

void proto_anomaly(struct proto_context *context, enum counter anomaly)
{
    counter_bump(context->counters, anomaly);
    for (uint32_t i = 0; i < context->event_count; i++)
        if (context->events[i] == anomaly)
            return;
    if (context->event_count < MESSAGE_MAX_EVENTS)
        context->events[context->event_count++] = (uint16_t)anomaly;
}

void proto_flush_anomalies(struct proto_context *context)
{
    if (context->event_count) {
        message_begin(context, context->direction, TRANSACTION_NONE);
        message_send(context, 0);
    }
}
