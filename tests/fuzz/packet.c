/* Frames through the decoder, its tunnels and defragmentation, and then to the header keywords. */
#include <stdlib.h>

#include "fuzz.h"

enum { MOST_LAYERS = 8, MOST_FRAMES = 2000, MILLISECOND = 1000000, LONG_DELAYS = 192 };

struct frame *frames_add(frame_list *frames, enum link_type link, uint8_t delay, struct slice bytes)
{
    uint64_t time =
        frames->count ? frames->items[frames->count - 1].time : 1700000000 * NANOSECONDS;
    int64_t minutes = (int64_t)delay - LONG_DELAYS - 8;
    time += delay < LONG_DELAYS ? delay * (uint64_t)MILLISECOND
                                : (uint64_t)(minutes * 60 * (int64_t)NANOSECONDS);
    struct frame *frame = ARRAY_PUSH(frames);
    *frame = (struct frame){.data = exact_copy(bytes).data,
                            .time = time,
                            .length = (uint32_t)bytes.length,
                            .wire_length = (uint32_t)bytes.length,
                            .link = (uint8_t)link};
    return frame;
}

void frames_from_script(frame_list *frames, struct slice script)
{
    while (script.length && frames->count < MOST_FRAMES) {
        struct slice step = script_step(&script);
        uint8_t link = script_byte(&step) % LINK_TYPES, delay = script_byte(&step);
        uint8_t missing = script_byte(&step);
        frames_add(frames, link, delay, step)->wire_length += (uint32_t)(missing * missing);
    }
}

void frames_free(frame_list *frames)
{
    for (size_t i = 0; i < frames->count; i++)
        free((void *)frames->items[i].data);
    free(frames->items);
}

static void try_header_rules(const struct packet *packet)
{
    const struct ruleset *rules = fixture_rules();
    const struct flow_key key = {.protocol = packet->protocol, .ip_version = packet->ip_version};
    const struct sighting sighting = {.packet = packet, .key = &key, .time = packet->time};
    for (size_t i = 0; i < rules->count; i++)
        for (size_t k = 0; k < rules->rules[i]->test_count; k++)
            rules->rules[i]->tests[k].passes(rules->rules[i]->tests[k].data, &sighting);
}

static void read_packet(const struct packet *packet)
{
    INVARIANT(packet->payload + packet->payload_length <= packet->frame_length);
    touch(slice_of(packet->frame, packet->frame_length));
    packet_checksums_valid(packet);
    packet_missing_length(packet);
    try_header_rules(packet);
    struct slice bytes;
    for (enum buffer buffer = 0; buffer < BUFFER_APP_EVENT; buffer++)
        if (packet_header_buffer(packet, buffer, &bytes))
            touch(bytes);
    for (uint8_t kind = 2; packet_is(packet, IP_TCP) && kind <= 34; kind += 2)
        if (packet_tcp_option(packet, kind, &bytes))
            touch(bytes);
}

static void follow(struct decoder *decoder, struct defrag *defrag, const struct packet *packet,
                   uint64_t now, unsigned layers)
{
    struct packet next, aggregate = *packet;
    while (packet_is_aggregate(packet) && packet_take_subframe(decoder, &aggregate, &next))
        follow(decoder, defrag, &next, now, layers);
    if (!packet->ip_version || layers == MOST_LAYERS)
        return;
    read_packet(packet);
    if (packet->flags & PACKET_FRAGMENT) {
        void *memory = defrag_add(defrag, decoder, packet, packet->vlans[0], now, &next);
        INVARIANT(!memory || !(next.flags & PACKET_FRAGMENT));
        if (memory)
            follow(decoder, defrag, &next, now, layers + 1);
        free(memory);
    } else if (packet->flags & PACKET_TUNNEL && packet_decode_inner(decoder, packet, &next)) {
        follow(decoder, defrag, &next, now, layers + 1);
    }
}

static struct defrag *defrag_of(uint8_t option)
{
    static const char *const choices[] = {"defrag.timeout=60", "defrag.memcap=4kb",
                                          "defrag.policy=first", "defrag.policy=last",
                                          "defrag.policy=linux"};
    static struct settings *all[COUNT_OF(choices)];
    size_t choice = option % COUNT_OF(choices);
    struct error error;
    if (!all[choice]) {
        all[choice] = settings_new();
        INVARIANT(settings_assign(all[choice], choices[choice], &error));
    }
    struct defrag *defrag = defrag_new(all[choice], &error);
    INVARIANT(defrag);
    return defrag;
}

static const struct tunnel_ports *usual_ports(void)
{
    static struct tunnel_ports ports;
    static bool ready;
    if (!ready) {
        struct settings *settings = settings_new();
        struct error error;
        ready = tunnel_ports_read(&ports, settings, &error);
        INVARIANT(ready);
        settings_free(settings);
    }
    return &ports;
}

void fuzz_packet(__attribute__((unused)) const struct target *target, struct slice input)
{
    struct slice options = script_step(&input);
    struct defrag *defrag = defrag_of(script_byte(&options));
    struct counters counters = {0};
    frame_list frames = {0};
    frames_from_script(&frames, input);
    uint64_t now = 0;
    for (size_t i = 0; i < frames.count; i++) {
        struct decoder decoder = {.counters = &counters, .ports = usual_ports()};
        struct packet packet;
        now = MAX_OF(now, frames.items[i].time);
        packet_decode(&decoder, &frames.items[i], &packet);
        follow(&decoder, defrag, &packet, now, 0);
    }
    defrag_finish(defrag, &counters);
    defrag_free(defrag);
    frames_free(&frames);
}
