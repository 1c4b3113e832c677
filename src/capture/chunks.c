#include "chunks.h"

#include <stdlib.h>

enum {
    LEAD = 2 << 10,      /* read before a chunk's start, for the record that began there */
    HEADROOM = 96 << 10, /* for a longer one; resident only if it is used */
    SHORTEST = 32 << 10,
    PAGE = 4 << 10,
    RECORD_HEADER = 16,
    STRANDS = 12,      /* of mapped chunks, which are parsed in step */
    STRAND_CHUNKS = 4, /* only the first of them needs a guess */
};

static uint8_t *byte_at(const struct chunk *chunk, uint64_t offset)
{
    return chunk->memory + (offset + HEADROOM - chunk->start);
}

static struct slice bytes_from(const struct chunk *chunk, uint64_t offset)
{
    return slice_of(chunk->mapping ? chunk->mapping->bytes + offset : byte_at(chunk, offset),
                    chunk->end - offset);
}

void chunks_begin(struct chunks *chunks, struct reader *reader)
{
    uint64_t size = input_plain_size(reader->input), position = reader_position(reader);
    const struct format *format = &reader->format;
    if (size < position + 2 * (uint64_t)BLOCK_BYTES || format->kind == FORMAT_UNKNOWN)
        return;
    chunks->reader = reader;
    chunks->assumed = *format;
    chunks->assumed.counters = NULL;
    chunks->assumed.pcapng.interfaces.items = chunks->interfaces;
    chunks->assumed.pcapng.interfaces.count =
        MIN_OF(format->pcapng.interfaces.count, GUESSING_INTERFACES);
    for (size_t i = 0; i < chunks->assumed.pcapng.interfaces.count; i++)
        chunks->interfaces[i] = format->pcapng.interfaces.items[i];
    chunks->size = size;
    chunks->running = true;
    chunks->next_start = chunks->position = position;
    atomic_store_explicit(&chunks->stopped, false, memory_order_relaxed);
    atomic_store_explicit(&chunks->length, SHORTEST, memory_order_relaxed);
}

bool chunks_are_settled(const struct chunks *chunks)
{
    return atomic_load_explicit(&chunks->settled, memory_order_acquire) == chunks->reserved;
}

static struct chunk *cut_chunk(struct chunks *chunks, bool settled)
{
    struct chunk *chunk = chunks->spare;
    if (chunk) {
        chunks->spare = chunk->next_spare;
    } else {
        chunk = must_allocate(1, sizeof *chunk);
        chunk->memory = must_resize(NULL, 1, HEADROOM + BLOCK_BYTES);
    }
    uint64_t start = chunks->next_start;
    uint64_t end =
        (start + atomic_load_explicit(&chunks->length, memory_order_relaxed)) / PAGE * PAGE;
    chunk->start = start;
    chunk->end = chunks->next_start = MIN_OF(end, chunks->size);
    /* Behind a settled chunk there is nothing to guess, as is always so with one thread. */
    chunk->first = settled ? chunks->position : 0;
    chunk->from = settled ? chunks->position : start - MIN_OF(start, LEAD);
    return chunk;
}

bool chunks_end(struct chunks *chunks, struct error *error)
{
    chunks->running = false;
    return reader_seek(chunks->reader, chunks->position, error);
}

static inline void make_room(struct frame_room *room)
{
    if (room->count < room->capacity)
        return;
    room->capacity += BLOCK_MAX_FRAMES + BLOCK_MAX_FRAMES / 4;
    room->frames = must_resize(room->frames, room->capacity, sizeof *room->frames);
}

static enum parse_status parse(struct chunk *chunk, struct format *format, bool guessing)
{
    struct frame_room *room = &chunk->room;
    struct slice bytes = bytes_from(chunk, chunk->parsed);
    enum parse_status status = PARSE_PAUSED;
    struct error untold;
    do {
        make_room(room);
        if (guessing)
            format_parse_plain(format, &bytes, room);
        else
            status = format_parse(format, &bytes, room, &untold);
    } while (status == PARSE_PAUSED && room->count == room->capacity);
    chunk->parsed = chunk->end - bytes.length;
    return status;
}

/* The first record that ends within the chunk, or 0. */
static uint64_t guess_first(const struct chunks *chunks, const struct chunk *chunk)
{
    enum { WITNESSES = 4 }; /* records in a row that have to look right */
    for (uint64_t at = chunk->from; at < MIN_OF(chunk->start + LEAD, chunk->end); at++) {
        uint64_t next = at, first = 0;
        size_t length = 0;
        unsigned seen = 0;
        while (next < chunk->end && (seen < WITNESSES || !first) &&
               (length = format_likely_record(&chunks->assumed, bytes_from(chunk, next)))) {
            first = !first && next + length > chunk->start ? next : first;
            next += length;
            seen++;
        }
        if (first && seen >= WITNESSES)
            return first;
    }
    return 0;
}

struct strand {
    struct chunk *chunk; /* the one at hand */
    size_t chunks_left;
    struct slice bytes;
};

/* False at its end. */
static inline bool parse_next(struct strand *strand, struct format *format)
{
    struct chunk *chunk = strand->chunk;
    make_room(&chunk->room);
    struct frame_room one = {chunk->room.frames + chunk->room.count, 0, 1};
    format_parse_plain(format, &strand->bytes, &one);
    __builtin_prefetch(strand->bytes.data + RECORD_HEADER - 1);
    __builtin_prefetch(strand->bytes.data);
    chunk->room.count += one.count;
    if (LIKELY(one.count))
        return true;
    chunk->parsed = chunk->end - strand->bytes.length;
    if (!--strand->chunks_left || !chunk->next_spare)
        return false;
    strand->chunk = chunk->next_spare;
    strand->chunk->first = chunk->parsed;
    strand->bytes = bytes_from(strand->chunk, chunk->parsed);
    return true;
}

static void load_ahead(struct chunks *chunks)
{
    enum { MOST = STRANDS * STRAND_CHUNKS };
    uint64_t start = chunks->next_start;
    uint64_t end = MIN_OF(start + (uint64_t)MOST * BLOCK_BYTES, chunks->size);
    struct mapping *mapping = input_map(chunks->reader->input, start, end);
    struct chunk **link = &chunks->ahead;
    struct strand strands[STRANDS];
    size_t count = 0;
    for (size_t i = 0; mapping && i < MOST && chunks->next_start < chunks->size; i++) {
        struct chunk *chunk = *link = cut_chunk(chunks, !i && chunks_are_settled(chunks));
        link = &chunk->next_spare;
        chunk->mapping = mapping;
        mapping->users++;
        chunk->loaded = true;
        chunk->room.count = 0;
        if (i % STRAND_CHUNKS == 0 && !chunk->first)
            chunk->first = guess_first(chunks, chunk);
        if (chunk->first)
            strands[count++] =
                (struct strand){chunk, STRAND_CHUNKS, bytes_from(chunk, chunk->first)};
    }
    *link = NULL;
    struct format format = chunks->assumed;
    while (count)
        for (size_t i = 0; i < count; i++)
            if (!parse_next(&strands[i], &format))
                strands[i] = strands[--count];
}

static struct chunk *take_ahead(struct chunks *chunks)
{
    struct chunk *chunk = chunks->ahead;
    chunks->ahead = chunk->next_spare;
    return chunk;
}

static void release_ahead(struct chunks *chunks)
{
    while (chunks->ahead)
        chunks_release(chunks, take_ahead(chunks));
}

struct chunk *chunks_reserve(struct chunks *chunks)
{
    bool settled = chunks_are_settled(chunks);
    if (atomic_load_explicit(&chunks->stopped, memory_order_relaxed)) {
        release_ahead(chunks);
        return NULL;
    }
    if (!chunks->ahead && chunks->next_start == chunks->size)
        return NULL;
    if (chunks->maps && !chunks->ahead)
        load_ahead(chunks);
    struct chunk *chunk = chunks->ahead ? take_ahead(chunks) : cut_chunk(chunks, settled);
    chunks->reserved++;
    return chunk;
}

void chunks_load(const struct chunks *chunks, struct chunk *chunk)
{
    if (chunk->mapping)
        return;
    chunk->room.count = 0;
    chunk->loaded = input_read_at(chunks->reader->input, chunk->from, byte_at(chunk, chunk->from),
                                  chunk->end - chunk->from);
    if (chunk->loaded && !chunk->first)
        chunk->first = guess_first(chunks, chunk);
    chunk->parsed = chunk->first;
    struct format format = chunks->assumed;
    if (chunk->loaded && chunk->first)
        parse(chunk, &format, true);
}

/* False if the run has to stop. */
static bool complete(struct chunks *chunks, struct chunk *chunk)
{
    struct format *format = &chunks->reader->format;
    uint64_t position = chunks->position;
    if (!chunk->loaded || chunk->first != position || !format_parses_as(format, &chunks->assumed)) {
        chunk->room.count = 0;
        chunk->parsed = position;
    }
    if (!chunk->loaded || (position < chunk->from && !chunk->mapping &&
                           !input_read_at(chunks->reader->input, position, byte_at(chunk, position),
                                          chunk->from - position)))
        return false;
    if (chunk->room.count && format->kind == FORMAT_PCAPNG)
        format->pcapng.last_time = chunk->room.frames[chunk->room.count - 1].time;
    enum parse_status status = parse(chunk, format, false);
    chunks->position = chunk->parsed;
    /* A new run assumes the new format. */
    return status == PARSE_PAUSED && chunk->end - chunk->parsed <= HEADROOM &&
           format_parses_as(format, &chunks->assumed);
}

void chunks_settle(struct chunks *chunks, struct chunk *chunk)
{
    if (atomic_load_explicit(&chunks->stopped, memory_order_relaxed))
        chunk->room.count = 0;
    else if (!complete(chunks, chunk))
        atomic_store_explicit(&chunks->stopped, true, memory_order_relaxed);
    chunk->block = (struct capture_block){chunk->room.frames, chunk->room.count};
    uint64_t length = (chunk->end - chunk->start) * BLOCK_MAX_FRAMES / (chunk->room.count + 1);
    atomic_store_explicit(&chunks->length, (uint32_t)MIN_OF(MAX_OF(length, SHORTEST), BLOCK_BYTES),
                          memory_order_relaxed);
}

void chunks_confirm(struct chunks *chunks, bool stop)
{
    if (stop)
        atomic_store_explicit(&chunks->stopped, true, memory_order_relaxed);
    atomic_fetch_add_explicit(&chunks->settled, 1, memory_order_release);
}

void chunks_release(struct chunks *chunks, struct chunk *chunk)
{
    if (chunk->mapping)
        mapping_forget_before(chunk->mapping, chunk->start);
    mapping_drop(chunk->mapping);
    chunk->mapping = NULL;
    chunk->next_spare = chunks->spare;
    chunks->spare = chunk;
}

void chunks_free(struct chunks *chunks)
{
    release_ahead(chunks);
    while (chunks->spare) {
        struct chunk *chunk = chunks->spare;
        chunks->spare = chunk->next_spare;
        free(chunk->room.frames);
        free(chunk->memory);
        free(chunk);
    }
}
