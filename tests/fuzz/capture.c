/* A capture file, plain or compressed. Its length chooses a filter and how often it is played. */
#include "fuzz.h"

enum { MOST_BLOCKS = 64 };

static void read_blocks(struct capture *capture)
{
    struct error error;
    for (unsigned count = 0; count < MOST_BLOCKS; count++) {
        struct capture_block *block = NULL;
        enum capture_status status = capture->source->next(capture, true, &block, &error);
        if (status == CAPTURE_IDLE)
            continue;
        if (status != CAPTURE_BLOCK)
            return;
        INVARIANT(block->count && block->count <= BLOCK_MAX_FRAMES);
        for (const struct frame *at = block->frames; at < block->frames + block->count; at++) {
            INVARIANT(at->length <= at->wire_length && at->link < LINK_TYPES);
            touch(slice_of(at->data, at->length));
        }
        capture->source->release(capture, block);
    }
}

void fuzz_capture(__attribute__((unused)) const struct target *target, struct slice input)
{
    const char *path = scratch_write("capture", input);
    const struct capture_options options = {.inputs = &path,
                                            .input_count = 1,
                                            .filter = input.length % 7 ? NULL : "tcp",
                                            .loops = input.length % 5 ? 1 : 2};
    struct error error;
    struct capture *capture = capture_files.open(&options, &error);
    if (!capture)
        return;
    read_blocks(capture);
    capture->source->close(capture);
}
