/*
 * A programmable Ethernet controller, after Schuff, Pai, Willmann and Rixner. Its cores issue one
 * instruction a cycle, and keep the frames' metadata in a banked scratchpad that runs at their
 * clock. Any core takes any frame, so the frames are played through the model as packets without
 * a flow, with the scratchpad as the shared memory. Assists move the frames themselves.
 */
#include <math.h>
#include <stdlib.h>

#include "memory.h"
#include "model.h"
#include "present.h"

enum { BANKS = 4, WORD_BYTES = 4, STALL_CYCLES = 1 /* of an access that meets no other */ };
enum { FRAME_BYTES = 1518, FRAME_OVERHEAD = 20 /* the preamble and the gap */ };
enum { BUNDLES = 256, BUNDLE_FRAMES = 16 /* for each core */ };

static const double LINE_GIGABITS = 10;

static double line_frames_per_second(void)
{
    return LINE_GIGABITS * 1e9 / 8 / (FRAME_BYTES + FRAME_OVERHEAD);
}

/* Costs are in cycles, which are nanoseconds at 1 GHz. */
static void record_frames(const struct firmware *firmware, unsigned cores,
                          struct recording *recording, struct traffic_map *traffic)
{
    size_t each = (size_t)BUNDLE_FRAMES * cores;
    traffic->items = must_allocate(BUNDLES * each, sizeof *traffic->items);
    traffic->batches = must_allocate(BUNDLES, sizeof *traffic->batches);
    *ARRAY_PUSH(&recording->flows) = (struct recorded_flow){0};
    for (size_t i = 0; i < BUNDLES; i++)
        *ARRAY_PUSH(&recording->batches) =
            (struct recorded_batch){.first = i * each, .count = each};
    for (size_t i = 0; i < BUNDLES * each; i++) {
        *ARRAY_PUSH(&recording->items) =
            (struct recorded_item){.weight = 1, .track = (float)firmware->instructions};
        traffic->items[i][0] =
            (struct traffic){(float)firmware->bytes / WORD_BYTES, (float)firmware->bytes};
    }
}

double controller_capacity(const struct firmware *firmware, unsigned cores, unsigned megahertz)
{
    struct recording recording = {.loops = 1};
    struct traffic_map traffic = {0};
    record_frames(firmware, cores, &recording, &traffic);
    double cycle = 1e3 / megahertz;
    struct memory_model scratchpad = {.traffic = &traffic, .processor_share[PHASE_TRACK] = 1};
    /* The banks count as one memory that is as fast as all. An access's turn is in its stall. */
    memory_model_change(&scratchpad, cycle * (STALL_CYCLES - 1.0 / BANKS),
                        8.0 * BANKS * WORD_BYTES / cycle);
    const struct model_options options = {
        .scheduler = scheduler_default,
        .threads = cores,
        .reassign_threshold = UINT16_MAX,
        .ring_size = choose_ring_size((struct crew){.workers = cores}),
        .core_speed = 1 / cycle,
        .matcher_speedup = 1,
        .memory = &scratchpad,
    };
    double rate = (double)recording.items.count / model_play(&recording, &options).time * 1e9;
    traffic_map_free(&traffic);
    recording_free(&recording);
    return rate / line_frames_per_second();
}

void controller_text(const struct firmware *firmware, struct text *out)
{
    text_format(out,
                "Share of %g Gb/s in both directions, at %u instructions and %u bytes of metadata\n"
                "for each pair of %d-byte frames. Modelled, not measured.\n\n  Cores",
                LINE_GIGABITS, firmware->instructions, firmware->bytes, FRAME_BYTES);
    for (size_t j = 0; j < firmware->clock_count; j++)
        text_format(out, " %5u MHz", firmware->clocks[j]);
    for (size_t i = 0; i < firmware->cores.count; i++) {
        unsigned cores = firmware->cores.items[i];
        text_format(out, "\n  %5u", cores);
        for (size_t j = 0; j < firmware->clock_count; j++)
            text_format(out, " %8.1f%%",
                        100 * fmin(controller_capacity(firmware, cores, firmware->clocks[j]), 1));
    }
    text_add_char(out, '\n');
}

void controller_json(const struct firmware *firmware, struct text *json)
{
    json_open_object(json, NULL);
    json_number(json, "instructions", firmware->instructions);
    json_number(json, "metadata_bytes", firmware->bytes);
    json_real(json, "line_frames_per_second", line_frames_per_second());
    json_open_array(json, "predicted");
    for (size_t i = 0; i < firmware->cores.count; i++) {
        for (size_t j = 0; j < firmware->clock_count; j++) {
            unsigned cores = firmware->cores.items[i];
            double capacity = controller_capacity(firmware, cores, firmware->clocks[j]);
            json_open_object(json, NULL);
            json_number(json, "cores", cores);
            json_number(json, "megahertz", firmware->clocks[j]);
            json_real(json, "capacity", capacity);
            json_real(json, "share_of_line_rate", fmin(capacity, 1));
            json_close_object(json);
        }
    }
    json_close_array(json);
    json_close_object(json);
    text_add_char(json, '\n');
}
