/*
 * Frames through a whole engine, with every output. The options are a byte of flags, a byte whose
 * bits turn on settings, and the number of frames in a block.
 */
#include <stdlib.h>
#include <unistd.h>

#include "fuzz.h"

enum option {
    WRITTEN = 1 << 0,  /* write the events, and check that they are JSON */
    COMPARED = 1 << 1, /* run again on several threads, and expect the same events */
};

static const char *const variations[8] = {
    "stream.checksum-strict=yes",        "stream.midstream=no",
    "stream.reassembly.depth=3000",      "host-os-policy.linux.0=10.0.0.0/24",
    "host-os-policy.solaris.0=10.0.0.2", "stream.reassembly.memcap=8kb",
    "stream.checksum-validation=no",     "flow-timeouts.tcp.established=1",
};

struct list_capture {
    struct capture capture;
    const frame_list *frames;
    size_t next, block_size;
};

static enum capture_status list_next(struct capture *capture, __attribute__((unused)) bool wait,
                                     struct capture_block **block,
                                     __attribute__((unused)) struct error *error)
{
    struct list_capture *list = (struct list_capture *)capture;
    size_t count = MIN_OF(list->frames->count - list->next, list->block_size);
    if (!count)
        return CAPTURE_END;
    *block = must_allocate(1, sizeof **block);
    **block = (struct capture_block){list->frames->items + list->next, count};
    list->next += count;
    return CAPTURE_BLOCK;
}

static void list_release(__attribute__((unused)) struct capture *capture,
                         struct capture_block *block)
{
    free(block);
}

static const struct settings *settings_of(uint8_t bits)
{
    static struct settings *all[1 << COUNT_OF(variations)];
    if (all[bits])
        return all[bits];
    struct error error;
    all[bits] = settings_new();
    INVARIANT(settings_read_file(all[bits], FUZZ_FOLDER "/every.yaml", &error));
    for (unsigned i = 0; i < COUNT_OF(variations); i++)
        INVARIANT(!(bits >> i & 1) || settings_assign(all[bits], variations[i], &error));
    return all[bits];
}

struct outcome {
    uint64_t digest;
    bool at_cap; /* so another run may differ */
};

static bool reached_a_cap(const struct engine *engine)
{
    static struct engine_statistics statistics;
    engine_statistics(engine, &statistics);
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter))
        if (counter_table[counter].kind == COUNTS_MEMCAP &&
            counter_value(&statistics.counters, counter))
            return true;
    return false;
}

static struct outcome run(struct engine_options options, struct list_capture list, bool written)
{
    static const struct capture_source source = {.next = list_next, .release = list_release};
    struct error error;
    struct proto_config protocols;
    INVARIANT(proto_config_read(&protocols, options.settings, &error) &&
              outputs_configure_protocols(options.settings, &protocols, &error));
    const struct outputs_options outputs = {.settings = options.settings,
                                            .proto_config = &protocols,
                                            .log_folder = scratch_folder(),
                                            .discard = !written};
    list.capture.source = &source;
    options.capture = &list.capture;
    options.protocols = &protocols;
    options.outputs = outputs_open(&outputs, &error);
    INVARIANT(options.outputs);
    struct engine *engine = engine_new(&options, &error);
    INVARIANT(engine && engine_start(engine, &error) && engine_join(engine, &error));
    struct outcome outcome = {outputs_digest(options.outputs), reached_a_cap(engine)};
    INVARIANT(outputs_close(options.outputs, &error));
    engine_free(engine);
    return outcome;
}

static void check_written_events(void)
{
    struct text events = {0};
    read_whole(scratch_path("eve.json"), &events);
    for (struct slice rest = text_slice(&events); rest.length;)
        require_json(slice_split(&rest, '\n'));
    text_free(&events);
    unlink(scratch_path("eve.json"));
    unlink(scratch_path("fast.log"));
    unlink(scratch_path("alerts.pcapng"));
}

void play_frames(const frame_list *frames, const struct detector *detector, struct slice options)
{
    uint8_t flags = script_byte(&options);
    struct engine_options engine = {.settings = settings_of(script_byte(&options)),
                                    .detector = detector,
                                    .scheduler = scheduler_default,
                                    .threads = 1,
                                    .reassign_threshold = 1};
    uint8_t block_size = script_byte(&options);
    const struct list_capture list = {.frames = frames,
                                      .block_size = block_size ? block_size : BLOCK_MAX_FRAMES};
    struct outcome alone = run(engine, list, flags & WRITTEN);
    if (flags & WRITTEN) {
        check_written_events();
    } else if (flags & COMPARED) {
        engine.threads = 3;
        struct outcome together = run(engine, list, false);
        INVARIANT(alone.digest == together.digest || alone.at_cap || together.at_cap);
    }
}

void fuzz_engine(__attribute__((unused)) const struct target *target, struct slice input)
{
    struct slice options = script_step(&input);
    frame_list frames = {0};
    frames_from_script(&frames, input);
    play_frames(&frames, fixture_detector(), options);
    frames_free(&frames);
}
