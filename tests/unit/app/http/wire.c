#include "wire.h"
#include "numbers/http.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>

size_t wire_next_cut(size_t cut)
{
    if (cut == 1)
        return 7;
    return cut == 7 ? SIZE_MAX : 0;
}

static void record_field(struct wire *wire, const struct field *field)
{
    wire->last_window = field->value.data;
    text_add_char(&wire->record, '[');
    if (field->value.length > LONGEST_RECORDED)
        text_format(&wire->record, "%u+%zu", field->origin, field->value.length);
    else
        text_add(&wire->record, field->value);
    text_add_char(&wire->record, ']');
}

static void record(struct proto_context *context, const struct message *message)
{
    struct wire *wire = (struct wire *)context;
    for (uint32_t i = 0; i < message->count; i++)
        if (wire->shown & message->fresh & BUFFER_BIT(message->fields[i].buffer))
            record_field(wire, &message->fields[i]);
    if (message->flags & MESSAGE_LOG)
        protocol_table[message->app]->describe(message, &wire->config, &wire->events);
    if (message->flags & MESSAGE_FILE_END)
        file_describe(message, &(struct file_storage){0}, &wire->events);
}

struct wire *wire_open(enum app app, buffer_set shown, size_t cut)
{
    struct wire *wire = must_allocate(1, sizeof *wire);
    http_set_body_limits(&wire->config, TO_SERVER,
                         (struct body_limits){100 << 10, 32 << 10, 4 << 10});
    http_set_body_limits(&wire->config, TO_CLIENT,
                         (struct body_limits){100 << 10, 40 << 10, 16 << 10});
    wire->budget.limit = 64 << 20;
    wire->pool.budget = &wire->budget;
    wire->context.config = &wire->config;
    wire->context.wanted = ~(buffer_set)0;
    wire->context.counters = &wire->counters;
    wire->context.pool = &wire->pool;
    wire->context.scratch = &wire->scratch;
    wire->context.app = app;
    wire->context.deliver = record;
    wire->shown = shown;
    wire->cut = cut;
    wire->state = protocol_table[app]->open(&wire->context);
    assert_non_null(wire->state);
    return wire;
}

static void end_call(struct wire *wire)
{
    proto_flush_anomalies(&wire->context);
    arena_reset(&wire->scratch);
}

void wire_send(struct wire *wire, enum direction direction, struct slice bytes)
{
    wire->context.direction = direction;
    for (; bytes.length && !wire->context.switched; bytes = slice_from(bytes, wire->cut)) {
        protocol_table[wire->context.app]->parse(wire->state, &wire->context,
                                                 slice_head(bytes, wire->cut));
        end_call(wire);
    }
}

void wire_gap(struct wire *wire, enum direction direction, uint64_t length)
{
    wire->context.direction = direction;
    protocol_table[wire->context.app]->gap(wire->state, &wire->context, length);
    end_call(wire);
}

void wire_finish(struct wire *wire)
{
    for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
        wire->context.direction = direction;
        protocol_table[wire->context.app]->finish(wire->state, &wire->context);
        end_call(wire);
    }
}

void wire_close(struct wire *wire)
{
    protocol_table[wire->context.app]->close(wire->state, &wire->pool);
    pool_drain(&wire->pool);
    assert_int_equal(wire->budget.used, 0);
    arena_free(&wire->scratch);
    text_free(&wire->record);
    text_free(&wire->events);
    free(wire);
}

void add_compressed(struct text *text, struct slice plain, uint16_t form)
{
    struct isal_zstream *stream = must_allocate(1, sizeof *stream);
    isal_deflate_stateless_init(stream);
    stream->gzip_flag = form;
    stream->next_in = (uint8_t *)plain.data;
    stream->avail_in = (uint32_t)plain.length;
    stream->avail_out = 2 * stream->avail_in + 1024;
    stream->next_out = (uint8_t *)text_reserve(text, stream->avail_out);
    assert_int_equal(isal_deflate_stateless(stream), COMP_OK);
    text->length += stream->total_out;
    free(stream);
}
