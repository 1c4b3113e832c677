#include "dialogue.h"

#include <stdlib.h>

struct player {
    struct proto_context context; /* first, so that callbacks find the rest */
    const struct dialogue *dialogue;
    struct counters counters;
    struct text transcript;
};

void dialogue_add(struct dialogue *dialogue, enum direction direction, struct slice bytes)
{
    *ARRAY_PUSH(&dialogue->turns) =
        (struct turn){direction, dialogue->bytes.length, bytes.length, false};
    text_add(&dialogue->bytes, bytes);
}

void dialogue_gap(struct dialogue *dialogue, enum direction direction, size_t length)
{
    *ARRAY_PUSH(&dialogue->turns) = (struct turn){direction, 0, length, true};
}

static void write_field(struct text *text, const struct dialogue *dialogue,
                        const struct field *field)
{
    text_format(text, " %s", buffer_table[field->buffer].name);
    if (field->origin)
        text_format(text, "@%u", field->origin);
    text_add_char(text, '=');
    if (dialogue->in_hex & BUFFER_BIT(field->buffer))
        text_add_hex(text, field->value);
    else
        text_add_printable(text, field->value);
}

static void write_message(struct proto_context *context, const struct message *message)
{
    struct player *player = (struct player *)context;
    struct text *text = &player->transcript;
    if (message->fresh & player->dialogue->wanted) {
        text_add_char(text, message->direction == TO_SERVER ? '>' : '<');
        for (uint32_t i = 0; i < message->count; i++)
            if (player->dialogue->wanted & BUFFER_BIT(message->fields[i].buffer))
                write_field(text, player->dialogue, &message->fields[i]);
        text_add_char(text, '\n');
    }
    if (message->flags & MESSAGE_LOG) {
        struct text json = {0};
        json_open_object(&json, NULL);
        protocol_table[context->app]->describe(message, context->config, &json);
        json_close_object(&json);
        for (size_t i = 0; i < json.length; i++) /* so that tests need few backslashes */
            text_add_char(text, (char)(json.data[i] == '"' ? '\'' : json.data[i]));
        text_add_char(text, '\n');
        text_free(&json);
    }
}

static void write_expectation(struct proto_context *context, const struct expectation *expectation)
{
    text_format(&((struct player *)context)->transcript, "expect %u %c %.*s %.*s\n",
                expectation->port, expectation->direction == TO_SERVER ? '>' : '<',
                expectation->command_length, (const char *)expectation->command,
                expectation->name_length, (const char *)expectation->name);
}

static void play_turn(struct player *player, void *state, const struct turn *turn, size_t cut)
{
    struct proto_context *context = &player->context;
    const struct protocol *protocol = protocol_table[context->app];
    context->direction = turn->direction;
    if (turn->lost) {
        if (protocol->gap)
            protocol->gap(state, context, turn->length);
        return;
    }
    struct slice rest = slice_of(player->dialogue->bytes.data + turn->start, turn->length);
    while (rest.length && !context->switched) {
        /* A copy of the exact size lets the sanitizer see reads beyond it. */
        size_t length = MIN_OF(cut, rest.length);
        uint8_t *piece = memcpy(must_allocate(length, 1), rest.data, length);
        protocol->parse(state, context, slice_of(piece, length));
        rest = slice_from(rest, length);
        if (context->switched)
            text_format(&player->transcript, "switch to %s with %zu\n",
                        protocol_table[context->next_app]->name,
                        context->unread.length + rest.length);
        free(piece);
        arena_reset(context->scratch);
    }
}

static void play(struct player *player, const struct dialogue *dialogue, size_t cut)
{
    struct proto_config config = {.files = {0, 32 << 10, 4 << 10}};
    const struct protocol *protocol = protocol_table[dialogue->app];
    struct error error;
    assert_true(!protocol->configure || protocol->configure(&config, NULL, &error));
    struct budget budget = {.limit = SIZE_MAX / 2};
    struct pool pool = {.budget = &budget};
    struct arena scratch = {0};
    void *thread_state[APP_COUNT] = {0};
    struct flow_key key = {.protocol = dialogue->over_udp ? IP_UDP : IP_TCP};
    *player = (struct player){.dialogue = dialogue};
    struct proto_context *context = &player->context;
    *context = (struct proto_context){
        .config = &config,
        .wanted = dialogue->wanted | protocol->described | protocol->logged,
        .logged = dialogue->described ? APPS_ANY : 0,
        .counters = &player->counters,
        .pool = &pool,
        .scratch = &scratch,
        .key = &key,
        .app = dialogue->app,
        .thread_state = thread_state,
        .expectation = dialogue->expectation,
        .deliver = write_message,
        .expect = write_expectation,
    };
    void *state = protocol->open(context);
    assert_non_null(state);
    for (size_t i = 0; i < dialogue->turns.count; i++)
        play_turn(player, state, &dialogue->turns.items[i], dialogue->over_udp ? SIZE_MAX : cut);
    for (context->direction = TO_SERVER; context->direction <= TO_CLIENT; context->direction++)
        if (protocol->finish)
            protocol->finish(state, context);
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter))
        if (counter_table[counter].kind != COUNTS_WORK && counter_value(&player->counters, counter))
            text_format(&player->transcript, "! %s\n", counter_table[counter].name);
    protocol->close(state, &pool);
    if (thread_state[dialogue->app])
        protocol->free_thread_state(thread_state[dialogue->app]);
    pool_drain(&pool);
    arena_free(&scratch);
    assert_int_equal(budget.used, 0);
}

static struct text transcript_of(const struct dialogue *dialogue, size_t cut)
{
    struct player player;
    play(&player, dialogue, cut);
    return player.transcript;
}

static void expect_transcript(const struct dialogue *dialogue, size_t cut, struct slice expected)
{
    struct text transcript = transcript_of(dialogue, cut);
    assert_slice_equal(text_slice(&transcript), expected);
    text_free(&transcript);
}

static void dialogue_free(struct dialogue *dialogue)
{
    free(dialogue->turns.items);
    text_free(&dialogue->bytes);
}

void dialogue_expect(struct dialogue *dialogue, const char *expected)
{
    static const size_t cuts[] = {SIZE_MAX, 1, 2, 3, 7, 61};
    static const char damages[] = {0, '\n', 0x21, (char)0xff};
    for (size_t i = 0; i < COUNT_OF(cuts); i++)
        expect_transcript(dialogue, cuts[i], slice_of_string(expected));
    for (size_t at = 0; at < dialogue->bytes.length; at++) {
        char original = dialogue->bytes.data[at];
        for (size_t i = 0; i < sizeof damages; i++) {
            dialogue->bytes.data[at] = damages[i];
            struct text whole = transcript_of(dialogue, SIZE_MAX);
            expect_transcript(dialogue, 13, text_slice(&whole));
            text_free(&whole);
        }
        dialogue->bytes.data[at] = original;
    }
    dialogue_free(dialogue);
}

uint64_t dialogue_count(struct dialogue *dialogue, enum counter counter)
{
    struct player player;
    play(&player, dialogue, 1400);
    text_free(&player.transcript);
    dialogue_free(dialogue);
    return counter_value(&player.counters, counter);
}

enum probe_result probe_of(enum app app, uint8_t protocol, enum direction direction, uint16_t port,
                           struct slice data)
{
    return protocol_table[app]->probe(&(struct probe_input){
        .data = data, .protocol = protocol, .direction = direction, .destination_port = port});
}
