#include "rig.h"
#include "sounder/keyword_table.h"

#include <stdlib.h>

#include "numbers/tls.h"
#include "sounder/capture.h"

static struct rig *rig_of_log(struct proto_log *log)
{
    return (struct rig *)((char *)log - offsetof(struct rig, log));
}

static struct text *begin_event(struct proto_log *log)
{
    return &rig_of_log(log)->events;
}

static void end_event(struct proto_log *log)
{
    text_add_char(&rig_of_log(log)->events, '\n');
}

static bool rule_matches(struct rig *rig, const struct rule *rule, const struct message *message)
{
    struct sighting sighting = {.message = message, .time = RIG_TIME * NANOSECONDS};
    struct verifier *verifier = verifier_new(&rig->counters);
    verifier_start(verifier, &sighting);
    bool matches = (rule->buffers & message->fresh) != 0;
    for (size_t i = 0; matches && i < rule->section_count; i++) {
        const struct section *section = &rule->sections[i];
        const struct field *field = message_find(message, section->buffer);
        while (field && !section_matches(section, verifier, field->value, 0))
            field = message_next(message, section->buffer, field);
        matches = field != NULL;
    }
    for (size_t i = 0; matches && i < rule->test_count; i++)
        matches = rule->tests[i].passes(rule->tests[i].data, &sighting);
    verifier_free(verifier);
    return matches;
}

static void deliver(struct proto_context *context, const struct message *message)
{
    struct rig *rig = (struct rig *)context;
    const struct protocol *protocol = protocol_table[context->app];
    for (const struct field *at = message->fields; at < message->fields + message->count; at++) {
        const struct buffer_info *info = &buffer_table[at->buffer];
        if (!(message->fresh & BUFFER_BIT(at->buffer)) || (info->flags & BUFFER_INTERNAL))
            continue;
        assert_true(info->directions >> message->direction & 1);
        text_format(&rig->buffers, "%s=", info->name);
        text_add_printable(&rig->buffers, at->value);
        text_add_char(&rig->buffers, '\n');
    }
    protocol->describe(message, &rig->config, &rig->alerts);
    text_add_char(&rig->alerts, '\n');
    if ((message->flags & MESSAGE_LOG) && protocol->log) {
        protocol->log(message, &rig->config, &rig->log);
    } else if (message->flags & MESSAGE_LOG) {
        protocol->describe(message, &rig->config, &rig->events);
        end_event(&rig->log);
    }
    if (rig->rules)
        rig->matched |= rule_matches(rig, rig->rules->rules[0], message);
}

struct rig *rig_new(enum app app, uint8_t protocol, size_t cut)
{
    struct rig *rig = must_allocate(1, sizeof *rig);
    rig->budget.limit = SIZE_MAX / 2;
    rig->pool.budget = &rig->budget;
    rig->key.protocol = protocol;
    rig->log = (struct proto_log){begin_event, end_event};
    rig->cut = cut ? cut : SIZE_MAX;
    rig->context = (struct proto_context){
        .config = &rig->config,
        .wanted = ~(buffer_set)0,
        .logged = APPS_ANY,
        .counters = &rig->counters,
        .pool = &rig->pool,
        .scratch = &rig->scratch,
        .thread_state = rig->thread_state,
        .key = &rig->key,
        .app = app,
        .deliver = deliver,
    };
    rig->state = protocol_table[app]->open(&rig->context);
    return rig;
}

void rig_free(struct rig *rig)
{
    const struct protocol *protocol = protocol_table[rig->context.app];
    protocol->close(rig->state, &rig->pool);
    if (protocol->free_thread_state)
        protocol->free_thread_state(rig->thread_state[rig->context.app]);
    pool_drain(&rig->pool);
    assert_int_equal(rig->budget.used, 0);
    ruleset_free(rig->rules);
    arena_free(&rig->scratch);
    text_free(&rig->buffers);
    text_free(&rig->events);
    text_free(&rig->alerts);
    free(rig);
}

void rig_send(struct rig *rig, enum direction direction, struct slice data)
{
    rig->context.direction = direction;
    for (; data.length && !rig->context.encrypted; data = slice_from(data, rig->cut)) {
        /* A copy of exactly this size shows reads past its end, and pointers kept into it. */
        struct slice piece = slice_head(data, rig->cut);
        void *copy = memcpy(must_allocate(piece.length, 1), piece.data, piece.length);
        protocol_table[rig->context.app]->parse(rig->state, &rig->context,
                                                slice_of(copy, piece.length));
        proto_flush_anomalies(&rig->context);
        arena_reset(&rig->scratch);
        free(copy);
    }
}

void rig_gap(struct rig *rig, enum direction direction, uint64_t length)
{
    rig->context.direction = direction;
    protocol_table[rig->context.app]->gap(rig->state, &rig->context, length);
}

void rig_finish(struct rig *rig)
{
    for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
        rig->context.direction = direction;
        protocol_table[rig->context.app]->finish(rig->state, &rig->context);
    }
}

uint64_t rig_count(const struct rig *rig, enum counter counter)
{
    return counter_value(&rig->counters, counter);
}

void rig_send_spoilt(enum app app, uint8_t protocol, enum direction direction, struct slice data)
{
    static const uint8_t values[] = {0x00, 0x01, 0x7f, 0x84, 0xc0, 0xff};
    uint8_t *copy = must_allocate(data.length, 1);
    for (size_t i = 0; i < data.length * sizeof values; i++) {
        memcpy(copy, data.data, data.length);
        copy[i / sizeof values] = values[i % sizeof values];
        struct rig *rig = rig_new(app, protocol, 0);
        rig_send(rig, direction, slice_of(copy, data.length));
        rig_free(rig);
    }
    free(copy);
}

void rig_check_rules(enum app app, uint8_t protocol, const struct rule_case *cases, size_t count,
                     void (*traffic)(struct rig *rig))
{
    struct settings *settings = settings_new();
    for (const struct rule_case *at = cases; at < cases + count; at++) {
        struct rig *rig = rig_new(app, protocol, 0);
        struct ruleset_options options = {.dialect = DIALECT_SURICATA,
                                          .settings = settings,
                                          .state_names = &rig->names,
                                          .language = &rule_language};
        struct text rule = {0};
        struct error error;
        text_format(&rule, "alert ip any any -> any any (%s sid:1;)\n", at->options);
        rig->rules = ruleset_parse(&options, "test.rules", text_slice(&rule), &error);
        if (rig->rules->count)
            traffic(rig);
        unsigned result = !rig->rules->count ? REFUSED : rig->matched ? MATCHES : MISSES;
        if (result != at->result)
            fail_msg("%s gives %u, not %u", at->options, result, at->result);
        rig_free(rig);
        text_free(&rule);
    }
    settings_free(settings);
}

enum probe_result probe(enum app app, uint8_t protocol, uint16_t port, struct slice data)
{
    struct probe_input input = {
        .data = data, .protocol = protocol, .source_port = 40000, .destination_port = port};
    return protocol_table[app]->probe(&input);
}

bool text_has(const struct text *text, const char *part)
{
    return text->length && memmem(text->data, text->length, part, strlen(part));
}

void assert_has_at(const struct text *text, const char *part, const char *file, int line)
{
    if (!text_has(text, part)) {
        print_error("%s\nis not in\n%.*s\n", part, SLICE_FORMAT(text_slice(text)));
        _fail(file, line);
    }
}
