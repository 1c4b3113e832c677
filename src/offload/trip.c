/* Filling a batch with frames, and reading its results. */
#include <stdlib.h>

#include "parts.h"

enum {
    /* Below a page, so that all between two frames lies in pages that the frames are in. */
    WIDEST_GAP = 2048,
    SPARSEST = 3, /* bytes for each that is a frame's, in a block that is moved as it lies */
    LONGEST_FRAME = UINT16_MAX,
};

struct trip *trip_new(struct station *station)
{
    const struct lane *lane = &station->transfers;
    struct trip *trip = must_allocate(1, sizeof *trip);
    trip->input_used = station->first_byte;
    if (lane->device->failed)
        return trip;
    cl_int status = mirror_init(lane, &trip->input, CL_MEM_READ_ONLY, station->input_size);
    if (!status)
        status = mirror_init(lane, &trip->results, CL_MEM_READ_WRITE,
                             station->facts.result_words * sizeof(uint32_t));
    if (status)
        device_fail(lane->device, "make room for a batch", status);
    return trip;
}

void trip_clear(const struct station *station, struct trip *trip)
{
    edition_release(station, trip->edition);
    trip->edition = NULL;
    trip->views.count = trip->transfers.count = trip->late.count = 0;
    trip->handed = trip->released = trip->words_asked = trip->latest = trip->frame_count = 0;
    trip->input_used = station->first_byte;
}

void trip_free(const struct station *station, struct trip *trip)
{
    mirror_destroy(&station->transfers, &trip->results);
    mirror_destroy(&station->transfers, &trip->input);
    free(trip->views.items);
    free(trip->transfers.items);
    free(trip->late.items);
    free(trip);
}

static uint32_t length_for_device(const struct frame *frame)
{
    return frame->link == LINK_ETHERNET && frame->length <= LONGEST_FRAME ? frame->length : 0;
}

/* The first frames of a block, as many as fit packed. */
struct survey {
    size_t count, bytes;
    size_t
        span; /* from the first one's start to the last one's end, or SIZE_MAX if they are apart */
};

static struct survey survey_of(const struct capture_block *block, size_t most, size_t room)
{
    struct survey survey = {0};
    uintptr_t first = (uintptr_t)block->frames->data, end = first;
    bool together = true;
    for (; survey.count < MIN_OF(block->count, most); survey.count++) {
        const struct frame *frame = &block->frames[survey.count];
        uintptr_t start = (uintptr_t)frame->data;
        together &= start - end <= WIDEST_GAP;
        if (survey.bytes + length_for_device(frame) > room ||
            (together && survey.count && start + frame->length - first > room))
            break;
        survey.bytes += length_for_device(frame);
        end = start + frame->length;
    }
    survey.span = together ? end - first : SIZE_MAX;
    return survey;
}

/* Bytes that follow the last ones closely go in the same transfer. Gives their offset. */
static size_t add_transfer(struct trip *trip, const uint8_t *from, size_t length, size_t room)
{
    size_t count = trip->transfers.count;
    struct transfer last = count ? trip->transfers.items[count - 1] : (struct transfer){0};
    uintptr_t gap = (uintptr_t)from - (uintptr_t)last.from - last.length;
    if (count && gap <= WIDEST_GAP && gap + length <= room) {
        trip->transfers.items[count - 1].length += gap + length;
        trip->input_used += gap;
    } else if (length) {
        *ARRAY_PUSH(&trip->transfers) = (struct transfer){from, trip->input_used, length};
    }
    trip->input_used += length;
    return trip->input_used - length;
}

static struct frame_place *next_places(const struct trip *trip)
{
    return (struct frame_place *)((struct batch_facts *)trip->input.mapped + 1) + trip->frame_count;
}

static void map_frames(struct trip *trip, const struct frame *frames, struct survey survey,
                       size_t room)
{
    struct frame_place *places = next_places(trip);
    uintptr_t base = (uintptr_t)frames->data - add_transfer(trip, frames->data, survey.span, room);
    for (size_t i = 0; i < survey.count; i++)
        places[i] = (struct frame_place){(uint32_t)((uintptr_t)frames[i].data - base),
                                         length_for_device(&frames[i])};
}

static void pack_frames(struct trip *trip, const struct frame *frames, struct survey survey)
{
    struct frame_place *places = next_places(trip);
    uint8_t *pinned = trip->input.mapped;
    size_t at = add_transfer(trip, pinned + trip->input_used, survey.bytes, survey.bytes);
    for (size_t i = 0; i < survey.count; at += places[i++].length) {
        places[i] = (struct frame_place){(uint32_t)at, length_for_device(&frames[i])};
        memcpy(pinned + at, frames[i].data, places[i].length);
    }
}

/* Gives how many frames it took. */
static size_t add_frames(const struct station *station, struct trip *trip,
                         const struct capture_block *block)
{
    size_t room = station->input_size - READ_PAST_END - trip->input_used;
    struct survey survey = survey_of(block, station->facts.most_frames - trip->frame_count, room);
    if (!survey.count || station->kernels.device->failed)
        return survey.count;
    bool maps = survey.span <= MIN_OF(SPARSEST * survey.bytes, room);
    counter_bump(station->counters, maps ? COUNTER_OFFLOAD_MAPPED : COUNTER_OFFLOAD_PACKED);
    if (maps)
        map_frames(trip, block->frames, survey, room);
    else
        pack_frames(trip, block->frames, survey);
    trip->latest = MAX_OF(trip->latest, block->frames[survey.count - 1].time);
    return survey.count;
}

bool trip_load(const struct station *station, struct trip *trip, struct capture_block *rest,
               struct capture_block *whole)
{
    size_t count = rest->count ? add_frames(station, trip, rest) : 0;
    if (!count && rest->count)
        return false;
    *ARRAY_PUSH(&trip->views) =
        (struct view){.head.block = {.frames = rest->frames, .count = count},
                      .trip = trip,
                      .finishes = count == rest->count ? whole : NULL};
    trip->frame_count += (uint32_t)count;
    rest->frames = count ? rest->frames + count : rest->frames;
    rest->count -= count;
    return !rest->count &&
           MAX_OF(trip->frame_count, trip->views.count) < station->facts.most_frames;
}

/* A faulty device must not steer memory accesses. */
static bool list_late_scans(struct trip *trip, size_t words, size_t most)
{
    const uint32_t *results = trip->results.mapped;
    for (size_t place = ((const struct batch_results *)results)->last_late; place;) {
        size_t bytes_at = place * sizeof(uint32_t) + sizeof(struct late_record);
        if (trip->late.count == most || bytes_at > words * sizeof(uint32_t))
            return false;
        const struct late_record *record = (const struct late_record *)(results + place);
        const struct digest *digest = &record->digest;
        if (bytes_at + digest->payload_length > words * sizeof(uint32_t) ||
            digest->context_length > CONTEXT_BYTES)
            return false;
        *ARRAY_PUSH(&trip->late) =
            (struct late_scan){digest_context(digest), slice_of(record + 1, digest->payload_length),
                               digest->group, digest->first_found, digest->found_count};
        place = record->previous;
    }
    if (trip->late.count)
        qsort(trip->late.items, trip->late.count, sizeof *trip->late.items, late_scan_compare);
    return true;
}

static void count_tallies(struct counters *counters, const struct trip *trip)
{
    static const enum counter named[DEVICE_TALLIES] = {
        [DEVICE_RESUMED] = COUNTER_OFFLOAD_RESUMED,
        [DEVICE_WAITED] = COUNTER_OFFLOAD_WAITED,
        [DEVICE_FLOWS] = COUNTER_OFFLOAD_FLOWS,
        [DEVICE_RECOGNISED] = COUNTER_OFFLOAD_RECOGNISED,
        [DEVICE_EXPIRED] = COUNTER_OFFLOAD_EXPIRED,
        [DEVICE_BUSY_LANES] = COUNTER_OFFLOAD_BUSY_LANES,
        [DEVICE_LANES] = COUNTER_OFFLOAD_LANES,
        [DEVICE_UNDECODED] = COUNTER_OFFLOAD_UNDECODED,
        [DEVICE_FRAGMENTS] = COUNTER_OFFLOAD_FRAGMENTS,
        [DEVICE_TABLE_FULL] = COUNTER_OFFLOAD_TABLE_FULL,
        [DEVICE_HOLES] = COUNTER_OFFLOAD_HOLES,
        [DEVICE_OVERLAPS] = COUNTER_OFFLOAD_OVERLAPS,
        [DEVICE_RESULTS_FULL] = COUNTER_OFFLOAD_RESULTS_FULL,
    };
    const struct batch_results *results = trip->results.mapped;
    for (enum device_tally tally = 0; tally < DEVICE_TALLIES; tally++)
        counter_add(counters, named[tally],
                    (uint64_t)results->tallies[tally] * (tally == DEVICE_LANES ? LANES : 1));
    counter_bump(counters, COUNTER_OFFLOAD_BATCHES);
    counter_add(counters, COUNTER_OFFLOAD_PACKETS, trip->frame_count);
}

bool trip_unload(const struct station *station, struct trip *trip, size_t words)
{
    if (words < trip_digest_words(trip) ||
        !list_late_scans(trip, words, 2 * (size_t)station->facts.most_frames))
        return false;
    count_tallies(station->counters, trip);
    const struct edition *edition = trip->edition;
    const struct digest *digest =
        (const struct digest *)((const struct batch_results *)trip->results.mapped + 1);
    for (struct view *view = trip->views.items; view < trip->views.items + trip->views.count;
         digest += view++->head.block.count)
        if (view->head.block.count)
            view->head.digests = (struct digests){.by_frame = digest,
                                                  .block = &view->head.block,
                                                  .found = trip->results.mapped,
                                                  .found_count = words,
                                                  .late = trip->late.items,
                                                  .late_count = trip->late.count,
                                                  .detector = edition->detector,
                                                  .groups = edition->groups.items,
                                                  .group_count = edition->groups.count};
    return true;
}
