#include "transit.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "sounder/clock.h"

void transit_size_queue(int socket, uint64_t bytes)
{
    const int halved = (int)(bytes / 2); /* the kernel doubles it */
    if (setsockopt(socket, SOL_SOCKET, SO_RCVBUFFORCE, &halved, sizeof halved) != 0)
        (void)setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &halved, sizeof halved);
}

bool transit_prepare_filters(struct transit *transit, uint8_t link, struct error *error)
{
    for (size_t i = 0; i < transit->live.port_count; i++) {
        struct filter *filter = &transit->filters[i];
        filter->expression = transit->live.ports[i].filter;
        if (filter->expression && !filter_prepare(filter, link, error))
            return false;
    }
    return true;
}

enum capture_status transit_reserve(struct transit *transit, transit_fill *fill, bool wait,
                                    struct capture_block **block, struct error *error)
{
    struct live *live = &transit->live;
    uint64_t start = clock_steady();
    live_tend_if_due(live, start);
    if (!transit->spare)
        transit->spare = must_allocate(1, sizeof *transit->spare);
    struct transit_block *fresh = transit->spare;
    fresh->passage_count = fresh->bytes = fresh->batch.count = 0;

    for (uint64_t waited = 0;; waited = (clock_steady() - start) / MILLISECONDS) {
        uint64_t stop_time = live->stop_time;
        fill(transit, fresh, stop_time);
        if (fresh->passage_count)
            break;
        if (stop_time) {
            live_tend(live, start);
            return CAPTURE_END;
        }
        if (!wait || waited >= IDLE_WAIT_MILLISECONDS)
            return CAPTURE_IDLE;
        if (!live_wait(live, IDLE_WAIT_MILLISECONDS - (int)waited, error))
            return CAPTURE_FAILED;
    }
    transit->spare = fresh->next_spare;
    fresh->block = (struct capture_block){fresh->batch.frames, fresh->batch.count};
    *block = &fresh->block;
    return CAPTURE_BLOCK;
}

void transit_release(struct capture *capture, struct capture_block *block)
{
    struct transit *transit = (struct transit *)capture;
    struct transit_block *used = (struct transit_block *)block;
    arena_reset(&used->copies);
    used->next_spare = transit->spare;
    transit->spare = used;
}

void transit_close(struct capture *capture)
{
    struct transit *transit = (struct transit *)capture;
    while (transit->spare) {
        struct transit_block *block = transit->spare;
        transit->spare = block->next_spare;
        arena_free(&block->copies);
        free(block);
    }
    for (size_t i = 0; i < transit->live.port_count; i++)
        filter_free(&transit->filters[i]);
    live_close(capture);
}

static void split(struct transit *transit, struct transit_block *block, struct frame frame,
                  unsigned mtu, struct passage *passage)
{
    /* Segments so tiny that they would not fit the block are shown several at a time. */
    if (frame.segment_size)
        frame.segment_size =
            (uint16_t)MAX_OF(frame.segment_size, frame.length / (BLOCK_MAX_FRAMES / 2) + 1);
    size_t done = 0;
    bool in_tunnel =
        splitter_split(&transit->live.splitter, &frame, mtu, &done, &block->copies, &block->batch);
    INVARIANT(!done);
    if (in_tunnel && frame.segment_size)
        passage->kind = PASSAGE_IN_TUNNEL;
}

struct passage *transit_add(struct transit *transit, struct transit_block *block,
                            struct frame frame, enum passage_kind kind, unsigned mtu)
{
    struct batch *batch = &block->batch;
    struct passage *passage = &block->passages[block->passage_count++];
    *passage = (struct passage){.bytes = slice_of(frame.data, frame.length),
                                .first = (uint16_t)batch->count,
                                .port = frame.interface,
                                .kind = (uint8_t)kind};
    block->bytes += frame.length;
    const struct filter *filter = &transit->filters[frame.interface];
    struct counters *counters = &transit->live.capture.counters;
    if (UNLIKELY(kind == PASSAGE_CUT || kind == PASSAGE_OWN))
        counter_add(counters, COUNTER_FORWARD_CUT, kind == PASSAGE_CUT);
    else if (filter->expression &&
             !filter_passes(filter, frame.link, passage->bytes, frame.wire_length))
        counter_bump(counters, COUNTER_CAPTURE_FILTERED);
    else if (frame.segment_size || frame.checksum >= FRAME_CHECKSUM_UNFINISHED)
        split(transit, block, frame, mtu, passage);
    else
        batch->frames[batch->count++] = frame;
    passage->count = (uint16_t)(batch->count - passage->first);
    transit->live.ports[frame.interface].taken += MAX_OF(passage->count, 1U);
    return passage;
}

bool transit_reject(struct transit *transit, const struct verdict *verdict, enum reject_side side,
                    uint32_t withheld, struct reject *reject)
{
    if (!(verdict->flags &
          (side == REJECT_SENDER ? VERDICT_REJECT_SENDER : VERDICT_REJECT_RECEIVER)))
        return false;
    enum reject_outcome outcome = reject_build(verdict->rejected, side, withheld, reject);
    if (outcome != REJECT_BUILT)
        counter_bump(&transit->live.capture.counters, outcome == REJECT_BARRED
                                                          ? COUNTER_FORWARD_REJECTS_BARRED
                                                          : COUNTER_FORWARD_REJECTS_UNSENT);
    return outcome == REJECT_BUILT;
}
