/* The serial step: it numbers frames, chains the clock, defragments, and cuts up large ticks. */
#include <stdlib.h>

#include "steering.h"

enum {
    MANY_VISITS = 16384, /* more are not made in one batch */
    SAMPLE_STRIDE = 64,
    SAMPLES_PER_PART = 24, /* so a part has about 1,500 visits */
};

static bool is_fragment(const struct item *item)
{
    return item->packet.flags & PACKET_FRAGMENT && !packet_is_aggregate(&item->packet);
}

/* Each datagram follows the fragment that completes it, and may hold fragments in its turn. */
static void reassemble(struct steering *steering, struct worksheet *sheet, uint64_t now,
                       struct counters *counters)
{
    struct packet_list *list = &sheet->packets, found = {0};
    size_t first = list->count;
    classify_fragment(steering, sheet, now, counters);
    size_t nested = first;
    while (nested < list->count && !is_fragment(&list->items[nested]))
        nested++;
    if (LIKELY(nested == list->count))
        return;
    packet_list_append(&found, list, nested, list->count - nested);
    list->count = nested;
    for (size_t at = 0; at < found.count; at++) {
        packet_list_append(list, &found, at, 1);
        if (is_fragment(&found.items[at]))
            reassemble(steering, sheet, now, counters);
    }
    packet_list_free(&found);
}

static void defragment(struct steering *steering, struct worksheet *sheet,
                       struct counters *counters)
{
    struct sequencer *sequencer = &steering->sequencer;
    struct packet_list from = sheet->packets;
    sheet->packets = sequencer->scratch;
    sheet->packets.count = 0;
    sequencer->scratch = from;
    uint64_t now = sequencer->clock;
    size_t copied = 0;
    for (size_t at = 0; at < from.count; at++) {
        now = MAX_OF(now, from.items[at].packet.time);
        if (is_fragment(&from.items[at])) {
            packet_list_append(&sheet->packets, &from, copied, at + 1 - copied);
            copied = at + 1;
            reassemble(steering, sheet, now, counters);
        }
    }
    packet_list_append(&sheet->packets, &from, copied, from.count - copied);
}

static void number_frames(struct steering *steering, struct worksheet *sheet,
                          struct counters *counters)
{
    struct sequencer *sequencer = &steering->sequencer;
    sheet->numbered = true;
    sheet->finished.first_frame = sequencer->frames + 1;
    sequencer->frames += sheet->frames;
    if (sheet->has_fragments)
        defragment(steering, sheet, counters);
    if (sheet->ends_all)
        defrag_finish(sequencer->defrag, counters);
}

static void chain(struct sequencer *sequencer, struct worksheet *sheet)
{
    sheet->clock = sequencer->clock;
    sheet->first_packet = sequencer->packets;
    sequencer->packets += sheet->packets.count;
    /* Each part of a tick sees the second change. */
    if (!sequencer->horizons.count)
        sequencer->clock = MAX_OF(sequencer->clock, sheet->latest);
}

static uint64_t first_time(const struct worksheet *sheet)
{
    return sheet->packets.count ? sheet->packets.items[0].packet.time : sheet->latest;
}

/* The shards must be quiet for this and the next two. */
static size_t count_visits(struct steering *steering, uint32_t until)
{
    size_t count = 0;
    for (unsigned i = 0; i < steering->shard_count; i++)
        count += visit_queue_sort(&steering->shards[i].young, until) +
                 visit_queue_sort(&steering->shards[i].established, until);
    return count;
}

static void sample_visits(struct sequencer *sequencer, const struct visit_queue *queue,
                          uint32_t until)
{
    size_t skip = SAMPLE_STRIDE;
    for (unsigned i = 0; i < queue->count && queue->cohorts[i].due <= until; i++) {
        const struct cohort *cohort = &queue->cohorts[i];
        size_t at = cohort->head + skip;
        for (; at < cohort->tickets.count; at += SAMPLE_STRIDE)
            *ARRAY_PUSH(&sequencer->horizons) =
                (struct visit){cohort->tickets.items[at], cohort->due};
        skip = at - cohort->tickets.count;
    }
}

static int later_first(const void *left, const void *right)
{
    struct visit a = *(const struct visit *)left, b = *(const struct visit *)right;
    return visit_precedes(a, b) - visit_precedes(b, a);
}

/* Where the parts end changes no event and no order, so a sample is enough to choose by. */
static void plan_parts(struct steering *steering, uint32_t until)
{
    struct sequencer *sequencer = &steering->sequencer;
    *ARRAY_PUSH(&sequencer->horizons) = VISIT_NEVER;
    for (unsigned i = 0; i < steering->shard_count; i++) {
        sample_visits(sequencer, &steering->shards[i].young, until);
        sample_visits(sequencer, &steering->shards[i].established, until);
    }
    struct visit *horizons = sequencer->horizons.items;
    qsort(horizons, sequencer->horizons.count, sizeof *horizons, later_first);
    size_t parts = 0;
    for (size_t at = 0; at < sequencer->horizons.count; at += SAMPLES_PER_PART)
        horizons[parts++] = horizons[at];
    sequencer->horizons.count = parts;
}

enum sequence_status steering_sequence(struct steering *steering, struct item_batch *batch,
                                       bool quiet, struct counters *counters)
{
    struct sequencer *sequencer = &steering->sequencer;
    struct worksheet *sheet = sheet_of(batch);
    if (!sheet->numbered)
        number_frames(steering, sheet, counters);
    if (UNLIKELY(sequencer->horizons.count))
        return SEQUENCE_NEEDS_PART;
    uint32_t now = second_of(sequencer->clock);
    uint32_t until = sheet->ends_all ? UINT32_MAX : second_of(sheet->latest);
    if (UNLIKELY(until > now) &&
        atomic_load_explicit(&steering->store.count, memory_order_relaxed) > MANY_VISITS) {
        if (!quiet)
            return SEQUENCE_NEEDS_QUIET;
        if (count_visits(steering, until) > MANY_VISITS) {
            uint32_t first = sheet->ends_all ? until : second_of(first_time(sheet));
            if (first > now)
                plan_parts(steering, first);
            return SEQUENCE_NEEDS_PART;
        }
    }
    chain(sequencer, sheet);
    return SEQUENCE_DONE;
}

static void cut_before_tick(struct worksheet *sheet, struct worksheet *part, uint32_t now)
{
    struct packet_list *list = &sheet->packets;
    size_t count = 0;
    for (; count < list->count && second_of(list->items[count].packet.time) <= now; count++)
        part->latest = MAX_OF(part->latest, list->items[count].packet.time);
    packet_list_append(&part->packets, list, 0, count);
    list->count -= count;
    memmove(list->items, list->items + count, list->count * sizeof *list->items);
    memmove(list->routes, list->routes + count, list->count * sizeof *list->routes);
}

void steering_cut_part(struct steering *steering, struct item_batch *batch, struct item_batch *part)
{
    struct sequencer *sequencer = &steering->sequencer;
    struct worksheet *sheet = sheet_of(batch), *front = sheet_of(part);
    part->first_frame = batch->first_frame;
    if (sequencer->horizons.count) {
        part->first_frame += sheet->packets.count ? sheet->packets.items[0].frame : 0;
        front->visits_only = true;
        front->horizon = sequencer->horizons.items[--sequencer->horizons.count];
        front->latest = first_time(sheet);
        front->ends_all = sheet->ends_all;
    } else {
        cut_before_tick(sheet, front, second_of(sequencer->clock));
    }
    chain(sequencer, front);
}
