/* The roll call: a merged log is one run's only if every shard has all of the same capture. */
#include "parts.h"
#include "sounder/text.h"

enum { MOST_NAMED = 8 };

bool roll_note(struct roll *roll, const struct log_stream *stream, struct error *error)
{
    const struct sensor_shard *shard = &stream->line.shard;
    if (!roll->entries) {
        roll->count = shard->count;
        roll->entries = must_allocate(roll->count, sizeof *roll->entries);
    }
    if (shard->count == roll->count)
        roll->entries[shard->index].was_heard |= stream->line.live;
    /* Live sensors may watch different links, or have been restarted with another count. */
    return shard->count == roll->count || stream->line.live ||
           error_set(error,
                     "%s:%llu: this is shard %u/%u, and another line is of one of %u; merge the "
                     "logs of one division of the traffic",
                     stream->name, (unsigned long long)stream->line_number, shard->index + 1,
                     shard->count, roll->count);
}

bool roll_admit(struct roll *roll, struct log_stream *stream)
{
    struct roll_entry *entry = &roll->entries[stream->line.shard.index];
    if (entry->reader && entry->reader != stream) {
        struct log_stream **last = &entry->waiting;
        while (*last)
            last = &(*last)->next_waiting;
        *last = stream;
        return false;
    }
    /* After a run that was killed, only its numbers show that another has begun. */
    if (!entry->is_running || place_compare(&stream->line.place, &entry->last) < 0)
        entry->runs++;
    entry->is_running = stream->line.kind != LINE_END;
    entry->last = stream->line.place;
    entry->reader = stream;
    stream->entry = entry;
    stream->run = entry->runs;
    return true;
}

struct log_stream *roll_leave(struct log_stream *stream)
{
    struct roll_entry *entry = stream->entry;
    struct log_stream *next = entry ? entry->waiting : NULL;
    stream->entry = NULL;
    if (entry)
        entry->reader = NULL;
    if (next) {
        entry->waiting = next->next_waiting;
        next->next_waiting = NULL;
    }
    return next;
}

void roll_note_end(struct roll *roll, const struct log_stream *stream)
{
    const struct shard_line *line = &stream->line;
    uint64_t packets = line->place.moment - 1;
    if (line->live)
        return;
    if (!roll->ended++)
        roll->packets = packets;
    roll->entries[line->shard.index].has_ended = true;
    if (packets == roll->packets)
        return;
    roll->is_amiss = true;
    log_warning("%s: shard %u/%u read %llu packets and another %llu; give all the same captures, "
                "filter and settings",
                stream->name, line->shard.index + 1, roll->count, (unsigned long long)packets,
                (unsigned long long)roll->packets);
}

void roll_end_run(struct roll *roll, uint64_t run)
{
    struct text names = {0};
    uint32_t missing = 0;
    bool any = run > 0;
    for (uint32_t i = 0; i < roll->count; i++) {
        struct roll_entry *entry = &roll->entries[i];
        any |= entry->was_heard;
        if (!(run ? entry->has_ended : entry->was_heard) && ++missing <= MOST_NAMED)
            text_format(&names, "%s%u/%u", missing > 1 ? ", " : "", i + 1, roll->count);
        entry->has_ended = false;
    }
    roll->ended = 0;
    if (any && missing) {
        roll->is_amiss = true;
        if (missing > MOST_NAMED)
            text_format(&names, " and %u more", missing - MOST_NAMED);
        if (run > 1)
            text_format(&names, " in replay %llu", (unsigned long long)run);
        log_warning("%s shard %.*s; events may be missing, and others decided differently",
                    run ? "no log reaches the end of" : "no log has a line of",
                    SLICE_FORMAT(text_slice(&names)));
    }
    text_free(&names);
}
