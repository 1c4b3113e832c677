/* The streams' next lines, in a heap. */
#include <stdlib.h>

#include "../report/skim.h"
#include "parts.h"

/* Ties go by the shard, so that the order of the arguments does not matter to shards' logs. */
static bool precedes(const struct log_stream *a, const struct log_stream *b)
{
    if (a->run != b->run)
        return a->run < b->run;
    int order = place_compare(&a->place, &b->place);
    if (order || a->line.shard.index == b->line.shard.index)
        return order ? order < 0 : a < b;
    return a->line.shard.index < b->line.shard.index;
}

static void push(struct merger *merger, struct log_stream *stream)
{
    size_t at = merger->heap.count;
    (void)ARRAY_PUSH(&merger->heap);
    struct log_stream **heap = merger->heap.items;
    for (; at && precedes(stream, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = stream;
}

struct log_stream *streams_take(struct merger *merger)
{
    if (!merger->heap.count)
        return NULL;
    struct log_stream **heap = merger->heap.items, *first = heap[0];
    size_t count = --merger->heap.count, at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return first;
}

void stream_note_damage(struct log_stream *stream)
{
    if (!stream->damaged++)
        stream->first_damaged = stream->line_number;
}

/*
 * An event may bear an earlier time than the one before, as that of a packet that was held back.
 * A stream keeps its order, so its greatest time counts.
 */
static bool place_by_time(struct log_stream *stream)
{
    struct skimmed event;
    uint64_t time = 0;
    if (!skim_event(slice_from(stream->text, slice_find_byte(stream->text, '{')), &event))
        return false;
    if (stream->run)
        stream->place.moment = 0;
    /* A replay's statistics bear the time of day. */
    if (!slice_equal(event.type, SLICE("stats")) && skim_time(event.timestamp, &time))
        stream->place = place_of_packet(MAX_OF(stream->place.moment, time));
    stream->run = 0;
    return true;
}

/* For a line with a place. */
static void enter(struct merger *merger, struct log_stream *stream)
{
    stream->place = stream->line.place;
    if (stream->line.live)
        stream->run = 0;
    if (stream->line.live || roll_admit(&merger->roll, stream))
        push(merger, stream);
}

static void leave_shard(struct merger *merger, struct log_stream *stream)
{
    struct log_stream *next = roll_leave(stream);
    if (next)
        enter(merger, next);
}

static enum log_step read_line(struct log_stream *stream, struct error *error)
{
    struct log_line line;
    enum log_step step;
    while ((step = log_reader_next(stream->reader, stream->index, &line, error)) == LOG_LINE) {
        stream->line_number = line.number;
        stream->text = line.text;
        while (stream->text.length && ascii_is_space(stream->text.data[stream->text.length - 1]))
            stream->text.length--;
        if (!stream->text.length && !line.lost)
            continue;
        stream->line = shard_line_read(stream->text);
        enum shard_line_kind kind = stream->line.kind;
        if (kind == LINE_UNMARKED ? place_by_time(stream) : kind != LINE_DAMAGED)
            break;
        stream_note_damage(stream);
    }
    return step;
}

bool streams_advance(struct merger *merger, struct log_stream *stream, struct error *error)
{
    enum log_step step = read_line(stream, error);
    const struct shard_line *line = &stream->line;
    if (step != LOG_LINE) {
        leave_shard(merger, stream);
        return step == LOG_END;
    }
    if (line->kind == LINE_OF_LATER_VERSION)
        return error_set(error, "%s:%llu: a later release of Sounder wrote this; merge with that",
                         stream->name, (unsigned long long)stream->line_number);
    if (line->kind == LINE_UNMARKED || line->kind == LINE_ASIDE) {
        push(merger, stream);
        return true;
    }
    if (!roll_note(&merger->roll, stream, error))
        return false;
    if (line->live || stream->entry != &merger->roll.entries[line->shard.index])
        leave_shard(merger, stream);
    enter(merger, stream);
    return true;
}

bool streams_open(struct merger *merger, struct error *error)
{
    for (size_t i = 0; i < merger->options->source_count; i++) {
        struct log_reader *reader =
            log_reader_open(merger->options->sources[i], LOG_ONE_PASS, error);
        if (!reader)
            return false;
        *ARRAY_PUSH(&merger->readers) = reader;
        for (size_t index = 0; index < log_reader_streams(reader); index++) {
            const char *sensor = log_reader_sensor(reader, index);
            *ARRAY_PUSH(&merger->streams) = (struct log_stream){
                reader, index, .name = sensor ? sensor : log_reader_name(reader)};
        }
    }
    for (size_t i = 0; i < merger->streams.count; i++)
        if (!streams_advance(merger, &merger->streams.items[i], error))
            return false;
    return true;
}

void streams_close(struct merger *merger)
{
    for (size_t i = 0; i < merger->readers.count; i++)
        log_reader_close(merger->readers.items[i]);
    free(merger->readers.items);
    free(merger->streams.items);
    free(merger->heap.items);
    free(merger->roll.entries);
}
