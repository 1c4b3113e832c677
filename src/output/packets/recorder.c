/* pcap-log's numbered files. The merge decides which frames are kept, so any run keeps the same. */
#include <stdlib.h>

#include "../output.h"
#include "chunk.h"
#include "formats.h"
#include "history.h"
#include "settings.h"
#include "sounder/clock.h"
#include "sounder/hash.h"
#include "sounder/number_map.h"

enum {
    DATAGRAMS = 4096, /* whose fragments are remembered at once */
    DATAGRAM_SECONDS = 300,
    CHUNKS_IN_A_FILE = 8, /* at least, so that a file comes close to its limit */
};

struct chunk {
    struct chunk_head head;
    struct text bytes; /* with room for the head */
    ARRAY_OF(struct chunk_owner) owners;
};

struct recorded_flow {
    struct trail trail;
    bool alerted, passed;
};

/* Its fragments get their flow only when the last has come. */
struct datagram {
    uint64_t name, first_time, id;
    struct trail trail;
};

struct recorder {
    struct packet_log_settings settings;
    struct output *output;
    struct counters *counters;
    size_t chunk_size;
    uint64_t next_flush; /* by the machine's clock, when live */
    struct chunk chunks[LINK_TYPES];
    struct number_map flows;
    struct history history;
    struct datagram *datagrams;
};

/* The items of one frame: the outermost packet, and all that was found in it. */
struct span_of_items {
    struct packet_run packets;
    size_t first, end;
};

static bool configure(struct output *output, const struct setting *node, struct error *error)
{
    struct packet_log_settings settings;
    if (!packet_log_read(node, &settings, error))
        return false;
    bool holds = settings.condition != KEEP_ALL;
    struct recorder *recorder = output->config = must_allocate(1, sizeof *recorder);
    *recorder = (struct recorder){
        .settings = settings,
        .output = output,
        .counters = output->counters,
        .chunk_size = MIN_OF(CHUNK_SIZE, settings.limit / CHUNKS_IN_A_FILE),
        .flows = number_map_of(sizeof(struct recorded_flow)),
        .history = history_of(holds ? settings.memcap : 0),
    };
    output->held.limit = holds ? settings.memcap : 0;
    output->needs.notes = true;
    output->needs.tags = holds;
    return true;
}

static void send_chunk(struct recorder *recorder, struct chunk *chunk)
{
    if (!chunk->head.packet_count)
        return;
    chunk->head.length = (uint32_t)(chunk->bytes.length - sizeof chunk->head);
    chunk->head.owner_count = (uint32_t)chunk->owners.count;
    memcpy(chunk->bytes.data, &chunk->head, sizeof chunk->head);
    text_add(&chunk->bytes,
             slice_of(chunk->owners.items, chunk->owners.count * sizeof *chunk->owners.items));
    if (recorder->output->sink)
        sink_submit(recorder->output->sink, &chunk->bytes);
    chunk->bytes.length = chunk->owners.count = chunk->head.packet_count = 0;
}

static void flush(struct output *output)
{
    struct recorder *recorder = output->config;
    for (size_t link = 0; link < LINK_TYPES; link++)
        send_chunk(recorder, &recorder->chunks[link]);
}

static void release(struct output *output)
{
    struct recorder *recorder = output->config;
    for (size_t link = 0; link < LINK_TYPES; link++) {
        text_free(&recorder->chunks[link].bytes);
        free(recorder->chunks[link].owners.items);
    }
    number_map_free(&recorder->flows);
    history_free(&recorder->history);
    free(recorder->datagrams);
}

/* Gives the record's offset in its chunk. */
static uint64_t store_frame(struct recorder *recorder, const struct frame *frame)
{
    struct chunk *chunk = &recorder->chunks[frame->link];
    if (chunk->bytes.length + frame->length > recorder->chunk_size)
        send_chunk(recorder, chunk);
    if (!chunk->head.packet_count++) {
        chunk->head.first_time = frame->time;
        chunk->head.link = frame->link;
        text_add(&chunk->bytes, slice_of(&chunk->head, sizeof chunk->head));
    }
    uint64_t offset = chunk->bytes.length - sizeof chunk->head;
    pcap_add_frame(&chunk->bytes, frame);
    counter_bump(recorder->counters, COUNTER_PCAP_LOG_WRITTEN);
    return offset;
}

/* For the frame that was stored last. */
static void add_owner(struct recorder *recorder, const struct frame *frame, uint64_t id,
                      uint64_t owned)
{
    if (id)
        *ARRAY_PUSH(&recorder->chunks[frame->link].owners) = (struct chunk_owner){id, owned};
}

static bool is_fragment(const struct packet *packet)
{
    return packet->flags & PACKET_FRAGMENT && packet->ip_version;
}

static struct datagram *datagram_of(struct recorder *recorder, const struct packet *fragment)
{
    const struct address ends[] = {packet_source(fragment), packet_destination(fragment)};
    uint64_t protocol = fragment->ip_version == 4 ? fragment->protocol : 0;
    uint64_t name = hash_bytes(slice_of(ends, sizeof ends),
                               protocol << 32 | packet_fragment_place(fragment).id);
    if (!recorder->datagrams)
        recorder->datagrams = must_allocate(DATAGRAMS, sizeof *recorder->datagrams);
    struct datagram *datagram = &recorder->datagrams[name % DATAGRAMS];
    bool waits =
        datagram->id && fragment->time < datagram->first_time + DATAGRAM_SECONDS * NANOSECONDS;
    if (waits && datagram->name == name)
        return datagram;
    counter_add(recorder->counters, COUNTER_PCAP_LOG_FRAGMENTS_FORGOTTEN, waits);
    *datagram = (struct datagram){name, fragment->time,
                                  .id = hash_mix(name, fragment->time | 1) | ID_OF_FRAGMENTS};
    return datagram;
}

static bool completes_datagram(struct span_of_items items, size_t at)
{
    if (!is_fragment(packet_run_at(items.packets, at)))
        return false;
    while (++at < items.end && !packet_run_at(items.packets, at)->frame)
        continue;
    return at < items.end && packet_run_at(items.packets, at)->flags & PACKET_REASSEMBLED;
}

/* Stores the frame under each of its flows, and each datagram that it completes under those in it.
 */
static void store_items(struct recorder *recorder, struct span_of_items items,
                        const struct frame *frame)
{
    uint64_t offset = store_frame(recorder, frame), completed = 0;
    for (size_t at = items.first; at < items.end; at++) {
        const struct packet *packet = packet_run_at(items.packets, at);
        if (!packet->frame)
            continue;
        struct datagram *datagram = is_fragment(packet) ? datagram_of(recorder, packet) : NULL;
        uint64_t id = datagram ? datagram->id : items.packets.notes[at].flow_id;
        add_owner(recorder, frame, id, offset);
        if (completed)
            add_owner(recorder, frame, id, completed);
        if (datagram && completes_datagram(items, at)) {
            completed = id;
            datagram->id = 0;
        }
    }
}

/* Where recalled frames go: into `trail`, or if that is NULL into the file, under `id`. */
struct destination {
    struct recorder *recorder;
    struct trail *trail;
    uint64_t id;
};

static void deliver(void *context, const struct frame *frame)
{
    const struct destination *to = context;
    if (to->trail)
        history_add(&to->recorder->history, to->trail, frame);
    else
        add_owner(to->recorder, frame, to->id, store_frame(to->recorder, frame));
}

static void recall(struct trail *trail, struct destination to)
{
    uint32_t lost = history_recall(&to.recorder->history, *trail, deliver, &to);
    if (to.trail)
        to.trail->packets += lost;
    else
        counter_add(to.recorder->counters, COUNTER_PCAP_LOG_HISTORY_LOST, lost);
    *trail = (struct trail){0};
}

/* Applies what the merge found of one item. Says whether that is a reason to keep its frame. */
static bool is_wanted(struct recorder *recorder, const struct packet_note *note)
{
    bool by_alert = recorder->settings.condition == KEEP_ALERTED;
    bool marked = note->marks & (by_alert ? NOTE_ALERTED | NOTE_TAGGED : NOTE_TAGGED);
    if (!note->flow_id)
        return marked;
    if (marked && by_alert && note->marks & NOTE_ALERTED)
        ((struct recorded_flow *)number_map_claim(&recorder->flows, note->flow_id))->alerted = true;
    struct recorded_flow *flow = number_map_find(&recorder->flows, note->flow_id);
    if (flow && marked)
        recall(&flow->trail, (struct destination){recorder, NULL, note->flow_id});
    return marked || (flow && flow->alerted);
}

static bool is_left_out(struct recorder *recorder, const struct packet_note *note)
{
    if (recorder->settings.honours_depth && note->marks & NOTE_PAST_DEPTH)
        return true;
    if (!recorder->settings.honours_pass)
        return false;
    if (note->marks & NOTE_PASSED && note->flow_id)
        ((struct recorded_flow *)number_map_claim(&recorder->flows, note->flow_id))->passed = true;
    const struct recorded_flow *flow = number_map_find(&recorder->flows, note->flow_id);
    return note->marks & NOTE_PASSED || (flow && flow->passed);
}

/* A frame waits with its innermost flow or datagram, as do the fragments that it completes. */
static void store_or_hold(struct recorder *recorder, struct span_of_items items,
                          const struct frame *frame, bool wanted)
{
    size_t last = items.end - 1;
    while (!packet_run_at(items.packets, last)->frame)
        last--;
    const struct packet *innermost = packet_run_at(items.packets, last);
    struct destination to = {recorder, NULL, items.packets.notes[last].flow_id};
    if (!wanted && is_fragment(innermost))
        to.trail = &datagram_of(recorder, innermost)->trail;
    else if (!wanted && to.id)
        to.trail = &((struct recorded_flow *)number_map_claim(&recorder->flows, to.id))->trail;
    for (size_t at = items.first; at < last; at++) {
        if (!completes_datagram(items, at))
            continue;
        struct datagram *datagram = datagram_of(recorder, packet_run_at(items.packets, at));
        if ((wanted || to.trail) && to.trail != &datagram->trail)
            recall(&datagram->trail, to);
        datagram->id = wanted ? datagram->id : 0;
    }
    if (wanted)
        store_items(recorder, items, frame);
    else if (to.trail)
        history_add(&recorder->history, to.trail, frame);
}

static void take_frame(struct recorder *recorder, struct span_of_items items)
{
    bool keeps_all = recorder->settings.condition == KEEP_ALL, wanted = false, left_out = false;
    for (size_t at = items.first; at < items.end; at++) {
        const struct packet_note *note = &items.packets.notes[at];
        bool is_packet = packet_run_at(items.packets, at)->frame;
        wanted |= !keeps_all && is_wanted(recorder, note) && is_packet;
        left_out |= is_packet && is_left_out(recorder, note);
        if (note->marks & NOTE_FLOW_END)
            number_map_remove(&recorder->flows, note->flow_id);
    }
    struct frame frame = frame_of(packet_run_at(items.packets, items.first));
    if (!frame.data)
        return;
    if (left_out)
        counter_bump(recorder->counters, COUNTER_PCAP_LOG_LEFT_OUT);
    else if (keeps_all)
        store_items(recorder, items, &frame);
    else
        store_or_hold(recorder, items, &frame, wanted);
}

static void take_batch(struct output *output, struct packet_run packets)
{
    struct recorder *recorder = output->config;
    for (size_t first = 0, end = 0; first < packets.count; first = end) {
        end = packet_run_frame_end(packets, first);
        take_frame(recorder, (struct span_of_items){packets, first, end});
    }
    output->held.used = history_bytes(&recorder->history);
    uint64_t now = output->options->live ? clock_steady() : 0;
    if (now > recorder->next_flush) {
        flush(output);
        recorder->next_flush = now + NANOSECONDS;
    }
}

const struct output_type output_recorder = {
    .name = "pcap-log",
    .help = "All packets, or those of flows with an alert or a tag, as numbered pcap files",
    .transport = &transport_captures,
    .framing = &framing_chunks,
    .configure = configure,
    .batch = take_batch,
    .flush = flush,
    .release = release,
};
