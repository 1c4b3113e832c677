#include "history.h"

#include <stdlib.h>

enum { FLOW_START_BYTES = 256 << 10 };

/* Its frame's bytes follow. */
struct record {
    uint64_t earlier; /* as in a trail */
    uint64_t time;
    uint32_t length, wire_length : 24, link : 8;
};

struct history history_of(uint64_t memcap)
{
    struct history history = {.ring_size = memcap / HISTORY_RINGS};
    for (size_t i = 0; history.ring_size && i < HISTORY_RINGS; i++)
        history.rings[i].bytes = must_resize(NULL, history.ring_size, 1);
    return history;
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < HISTORY_RINGS; i++)
        free(history->rings[i].bytes);
    free(history->found.items);
}

uint64_t history_bytes(const struct history *history)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < HISTORY_RINGS; i++)
        bytes += MIN_OF(history->rings[i].end, history->ring_size);
    return bytes;
}

void history_add(struct history *history, struct trail *trail, const struct frame *frame)
{
    size_t which = trail->bytes >= FLOW_START_BYTES, size = sizeof(struct record) + frame->length;
    trail->bytes += which ? 0 : frame->length;
    trail->packets += trail->packets < UINT32_MAX;
    if (size > history->ring_size)
        return;
    struct history_ring *ring = &history->rings[which];
    size_t at = ring->end % history->ring_size;
    if (size > history->ring_size - at) {
        ring->end += history->ring_size - at;
        at = 0;
    }
    struct record record = {trail->latest[which], frame->time, frame->length,
                            frame->wire_length & 0xffffff, frame->link};
    /* The frame may lie in this ring. */
    memmove(ring->bytes + at + sizeof record, frame->data, frame->length);
    memcpy(ring->bytes + at, &record, sizeof record);
    trail->latest[which] = ring->end + 1;
    ring->end += size;
}

/* Gives the frame's bytes, or NULL if there is no such record any more. */
static const uint8_t *read_record(const struct history *history, const struct history_ring *ring,
                                  uint64_t mark, struct record *record)
{
    if (!mark || mark - 1 + history->ring_size < ring->end)
        return NULL;
    const uint8_t *at = ring->bytes + (mark - 1) % history->ring_size;
    memcpy(record, at, sizeof *record);
    return at + sizeof *record;
}

uint32_t history_recall(struct history *history, struct trail trail, frame_taker *take,
                        void *context)
{
    for (size_t i = 0; i < HISTORY_RINGS; i++) {
        const struct history_ring *ring = &history->rings[i];
        struct record record;
        for (uint64_t mark = trail.latest[i]; read_record(history, ring, mark, &record);
             mark = record.earlier)
            *ARRAY_PUSH(&history->found) = mark;
        while (history->found.count) {
            const uint8_t *data =
                read_record(history, ring, history->found.items[--history->found.count], &record);
            if (!data)
                continue;
            take(context, &(struct frame){data, record.time, record.length, record.wire_length,
                                          .link = (uint8_t)record.link});
            trail.packets--;
        }
    }
    return trail.packets;
}
