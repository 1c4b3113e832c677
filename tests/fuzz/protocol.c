/*
 * One flow through one parser. The options are a byte of flags, the size of the pieces in which
 * streams are cut (0 for whole), and a byte that chooses the buffers that are not wanted. A step
 * begins with a byte whose lowest bit is the direction, and whose next three say what it does.
 */
#include <stdlib.h>

#include "dns/eve.h"
#include "fuzz.h"
#include "http/config.h"
#include "numbers/dns.h"
#include "sounder/file.h"

enum option {
    OVER_UDP = 1 << 0,
    MIDSTREAM = 1 << 1,
    SMALL_WINDOWS = 1 << 2,
    SMALL_LIMITS = 1 << 3,
    OTHER_SETTINGS = 1 << 4,
    NOT_LOGGED = 1 << 5,
};

enum step_kind {
    STEP_GAP = 3,      /* a count of bytes, to be shifted left by the next byte */
    STEP_FINISH = 4,   /* of a direction */
    STEP_MEMORY = 5,   /* how many pieces of 16 bytes are left under the cap; 255 lifts it */
    STEP_REPEATED = 6, /* a count, and data that is sent so many times four */
    STEP_UNSEEN = 7,   /* how many of the server's bytes the client has not confirmed */
};

enum { MOST_SWITCHES = 8, MOST_REPEATED_BYTES = 300 << 10, MOST_CALLS = 3000 };

struct player {
    struct proto_context context; /* first, so that callbacks find the rest */
    struct proto_log log;
    struct proto_config config;
    struct counters counters;
    struct budget budget;
    struct pool pool;
    struct arena scratch;
    struct flow_key key;
    struct text json;
    struct verifier *verifier;
    void *thread_state[APP_COUNT], *state;
    size_t cut, calls, repeated_bytes;
    unsigned switches;
    bool finished[2];
};

static struct text *begin_json(struct proto_log *log)
{
    struct text *json = &((struct player *)((char *)log - offsetof(struct player, log)))->json;
    json->length = 0;
    json_open_object(json, NULL);
    return json;
}

static void end_json(struct proto_log *log)
{
    struct text *json = &((struct player *)((char *)log - offsetof(struct player, log)))->json;
    json_close_object(json);
    require_json(text_slice(json));
}

static void write_events(struct player *player, const struct message *message)
{
    const struct protocol *protocol = protocol_table[message->app];
    if (protocol->describe) {
        protocol->describe(message, &player->config, begin_json(&player->log));
        end_json(&player->log);
    }
    if (protocol->describe_alert) {
        protocol->describe_alert(message, &player->config, begin_json(&player->log));
        end_json(&player->log);
    }
    if (protocol->log && message->flags & MESSAGE_LOG)
        protocol->log(message, &player->config, &player->log);
    if (message->flags & MESSAGE_FILE_END) {
        file_describe(message, &(struct file_storage){0}, begin_json(&player->log));
        end_json(&player->log);
    }
}

/* Without a prefilter, so that every keyword gets to read what the parser made. */
static void try_rule(struct player *player, const struct rule *rule, const struct message *message)
{
    verifier_start(player->verifier, &(struct sighting){.message = message, .key = &player->key});
    for (size_t i = 0; i < rule->section_count; i++) {
        const struct field *field = message_find(message, rule->sections[i].buffer);
        if (field)
            try_section(&rule->sections[i], player->verifier, field->value, field->origin);
    }
}

static void deliver(struct proto_context *context, const struct message *message)
{
    struct player *player = (struct player *)context;
    INVARIANT(message->count <= COUNT_OF(context->fields) && !(message->fresh & ~message->present));
    for (uint32_t i = 0; i < message->count; i++)
        touch(message->fields[i].value);
    write_events(player, message);
    const struct ruleset *rules = fixture_rules();
    for (size_t i = 0; i < rules->count; i++)
        if (rules->rules[i]->buffers & message->fresh)
            try_rule(player, rules->rules[i], message);
}

static void expect(__attribute__((unused)) struct proto_context *context,
                   const struct expectation *expectation)
{
    INVARIANT(expectation->command_length <= sizeof expectation->command);
}

static const struct protocol *begin_call(struct player *player, enum direction direction)
{
    struct proto_context *context = &player->context;
    context->direction = direction;
    context->boundary = context->encrypted = context->switched = false;
    context->unread = (struct slice){0};
    player->calls++;
    return protocol_table[context->app];
}

static void end_call(struct player *player)
{
    proto_flush_anomalies(&player->context);
    arena_reset(&player->scratch);
}

static void open_parser(struct player *player, enum app app)
{
    const struct expectation expectation = {20, APP_UNKNOWN, player->cut % 2, 4,
                                            5,  "RETR",      "a.exe",         0};
    struct proto_context *context = &player->context;
    context->app = app;
    context->wanted |= protocol_table[app]->described;
    context->wanted |= context->logged ? protocol_table[app]->logged | file_described() : 0;
    context->expectation = protocol_table[app]->traits & TRAIT_ANNOUNCED ? &expectation : NULL;
    const struct protocol *protocol = begin_call(player, TO_SERVER);
    player->state = protocol->open ? protocol->open(context) : NULL;
    context->expectation = NULL;
    player->finished[TO_SERVER] = player->finished[TO_CLIENT] = false;
    end_call(player);
}

static bool is_open(const struct player *player, enum direction direction)
{
    return player->state && !player->finished[direction];
}

static void finish(struct player *player, enum direction direction)
{
    const struct protocol *protocol = begin_call(player, direction);
    if (is_open(player, direction) && protocol->finish)
        protocol->finish(player->state, &player->context);
    player->finished[direction] = true;
    end_call(player);
}

static void close_parser(struct player *player)
{
    finish(player, TO_SERVER);
    finish(player, TO_CLIENT);
    if (player->state)
        protocol_table[player->context.app]->close(player->state, &player->pool);
    player->state = NULL;
}

/* Gives how many bytes were left for the next protocol. */
static size_t parse(struct player *player, enum direction direction, struct slice data)
{
    struct proto_context *context = &player->context;
    struct slice copy = exact_copy(data);
    begin_call(player, direction)->parse(player->state, context, copy);
    end_call(player);
    free_copy(copy);
    size_t unread = context->switched ? context->unread.length : 0;
    enum app next = context->switched ? context->next_app : APP_FAILED;
    INVARIANT(unread <= data.length);
    if (context->switched || context->encrypted)
        close_parser(player);
    if (next > APP_FAILED && ++player->switches <= MOST_SWITCHES)
        open_parser(player, next);
    return unread;
}

static void send_data(struct player *player, enum direction direction, struct slice data)
{
    while (data.length && is_open(player, direction)) {
        bool whole = !player->cut || player->key.protocol == IP_UDP || player->calls > MOST_CALLS;
        struct slice piece = slice_head(data, whole ? UINT16_MAX : player->cut);
        data = slice_from(data, piece.length - parse(player, direction, piece));
    }
}

/* Lets a short input reach the limits on sizes and counts. */
static void send_repeated(struct player *player, enum direction direction, struct slice step)
{
    struct text data = {0};
    for (unsigned count = 4U * script_byte(&step);
         count && player->repeated_bytes < MOST_REPEATED_BYTES; count--) {
        player->repeated_bytes += step.length;
        if (player->key.protocol == IP_UDP)
            send_data(player, direction, step);
        else
            text_add(&data, step);
    }
    send_data(player, direction, text_slice(&data));
    text_free(&data);
}

static void send_gap(struct player *player, enum direction direction, struct slice step)
{
    const struct protocol *protocol = begin_call(player, direction);
    uint64_t length = 1 + (uint64_t)script_byte(&step);
    if (is_open(player, direction) && protocol->gap && player->key.protocol == IP_TCP)
        protocol->gap(player->state, &player->context, length << script_byte(&step) % 26);
    end_call(player);
}

/* A pool asks its budget only when its credit runs out. */
static void limit_memory(struct player *player, uint8_t pieces)
{
    pool_drain(&player->pool);
    player->budget.limit = pieces == UINT8_MAX ? SIZE_MAX / 2 : 0;
    player->pool.credit = 16 * (size_t)pieces;
    player->budget.used += player->pool.credit;
}

static void probe_all(const struct player *player, enum direction direction, struct slice data)
{
    struct probe_input input = {
        .data = exact_copy(slice_head(data, player->cut ? player->cut : SIZE_MAX)),
        .protocol = player->key.protocol,
        .direction = direction,
        .midstream = player->context.midstream,
        .source_port = player->key.ports[direction],
        .destination_port = player->key.ports[!direction],
    };
    for (enum app app = APP_FAILED + 1; data.length && app < APP_COUNT && protocol_table[app];
         app++) {
        const struct protocol *protocol = protocol_table[app];
        if (protocol->probe && (input.protocol == IP_TCP ? protocol->over_tcp : protocol->over_udp))
            protocol->probe(&input);
        if (protocol->search && input.protocol == IP_TCP)
            protocol->search(&input);
    }
    free_copy(input.data);
}

static void play_step(struct player *player, struct slice step, bool first)
{
    uint8_t head = script_byte(&step);
    enum direction direction = head & 1;
    switch (head >> 1 & 7) {
    case STEP_GAP:
        send_gap(player, direction, step);
        break;
    case STEP_FINISH:
        if (player->key.protocol == IP_TCP)
            finish(player, direction);
        break;
    case STEP_MEMORY:
        limit_memory(player, script_byte(&step));
        break;
    case STEP_REPEATED:
        send_repeated(player, direction, step);
        break;
    case STEP_UNSEEN:
        player->context.unacknowledged = script_byte(&step);
        break;
    default:
        if (first)
            probe_all(player, direction, step);
        send_data(player, direction, step);
    }
}

static struct proto_config config_of(const struct protocol *protocol, uint8_t options)
{
    struct body_limits limits = {options & SMALL_LIMITS ? 100 : 100 << 10, 32 << 10, 4 << 10};
    if (options & SMALL_WINDOWS)
        limits.first_window = limits.window = 8;
    bool other = options & OTHER_SETTINGS;
    struct proto_config config = {
        .enabled = APPS_ANY,
        .own = {[APP_DNS] = {[DNS_LOG_VERSION] = other ? 3 : 2}},
    };
    struct error error;
    if (protocol->configure)
        protocol->configure(&config, NULL, &error); /* its defaults */
    config.files = limits;
    config.inspect_encrypted = other;
    http_set_body_limits(&config, TO_SERVER, limits);
    http_set_body_limits(&config, TO_CLIENT, limits);
    for (size_t i = HTTP_DECODE_PATH_TWICE; i <= HTTP_BODIES_LOGGED; i++)
        config.own[APP_HTTP1][i] = other;
    return config;
}

static buffer_set wanted_by(uint8_t unwanted)
{
    buffer_set wanted = 0;
    for (unsigned buffer = 0; buffer < BUFFER_PLACES; buffer++)
        wanted |= unwanted >> buffer % 8 & 1 ? 0 : BUFFER_BIT(buffer);
    return wanted;
}

static struct player *player_new(const struct protocol *protocol, struct slice options)
{
    struct player *player = must_allocate(1, sizeof *player);
    uint8_t flags = script_byte(&options);
    bool udp = protocol->over_udp && (!protocol->over_tcp || flags & OVER_UDP);
    player->cut = script_byte(&options);
    player->log = (struct proto_log){begin_json, end_json};
    player->config = config_of(protocol, flags);
    player->budget.limit = SIZE_MAX / 2;
    player->pool.budget = &player->budget;
    player->key = (struct flow_key){.addresses = {{0, 0x0a000001}, {0, 0x0a000002}},
                                    .ports = {40000, flags & MIDSTREAM ? 1 : protocol->usual_port},
                                    .protocol = udp ? IP_UDP : IP_TCP,
                                    .ip_version = 4};
    player->verifier = verifier_new(&player->counters);
    player->context = (struct proto_context){
        .config = &player->config,
        .wanted = wanted_by(script_byte(&options)),
        .logged = flags & NOT_LOGGED ? 0 : APPS_ANY,
        .files_logged = !(flags & NOT_LOGGED),
        .counters = &player->counters,
        .pool = &player->pool,
        .scratch = &player->scratch,
        .thread_state = player->thread_state,
        .key = &player->key,
        .midstream = flags & MIDSTREAM,
        .deliver = deliver,
        .expect = expect,
    };
    return player;
}

static void player_free(struct player *player)
{
    for (enum app app = 0; app < APP_COUNT; app++)
        if (player->thread_state[app])
            protocol_table[app]->free_thread_state(player->thread_state[app]);
    pool_drain(&player->pool);
    INVARIANT(player->budget.used == 0);
    verifier_free(player->verifier);
    arena_free(&player->scratch);
    text_free(&player->json);
    free(player);
}

void fuzz_protocol(const struct target *target, struct slice input)
{
    struct player *player = player_new(protocol_table[target->variant], script_step(&input));
    open_parser(player, target->variant);
    for (unsigned steps = 0; input.length; steps++)
        play_step(player, script_step(&input), steps < 2);
    close_parser(player);
    player_free(player);
}
