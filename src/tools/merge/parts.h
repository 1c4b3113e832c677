/* The inside of `sounder merge`. */
#pragma once

#include "sounder/log_merge.h"
#include "sounder/log_reader.h"
#include "sounder/shard_log.h"

/* The lines of one sensor's output, in its order. */
struct log_stream {
    struct log_reader *reader;
    size_t index;      /* in its reader */
    const char *name;  /* its sensor's, or else its file's */
    struct slice text; /* of the next line */
    uint64_t line_number;
    struct shard_line line;
    /* Lines come by these. Run 0 has all that go by time; replays are numbered from 1. */
    uint64_t run;
    struct item_place place;
    struct roll_entry *entry; /* of the shard of a replay that it is reading, or NULL */
    struct log_stream *next_waiting;
    uint64_t events, damaged, first_damaged;
};

/* One shard. Streams that claim the same one are taken for its runs, one after the other. */
struct roll_entry {
    struct log_stream *reader, *waiting;
    uint64_t runs;
    struct item_place last;
    bool is_running;
    bool has_ended; /* in the run that is being written */
    bool was_heard; /* live */
};

/* Which shards there are, and whether each has the whole of each replay. */
struct roll {
    struct roll_entry *entries; /* NULL until a shard's line comes */
    uint32_t count;
    uint32_t ended;   /* in the present run */
    uint64_t packets; /* by the first of those */
    bool is_amiss;
};

struct merger {
    const struct log_merge_options *options;
    ARRAY_OF(struct log_reader *) readers;
    ARRAY_OF(struct log_stream) streams;
    ARRAY_OF(struct log_stream *) heap; /* those with a line, the earliest first */
    struct roll roll;
};

static inline int place_compare(const struct item_place *a, const struct item_place *b)
{
    if (a->moment != b->moment)
        return a->moment < b->moment ? -1 : 1;
    if (a->due != b->due)
        return a->due < b->due ? -1 : 1;
    return (a->birth > b->birth) - (a->birth < b->birth);
}

/* streams.c */
bool streams_open(struct merger *merger, struct error *error);
void streams_close(struct merger *merger);
/* Takes the stream with the earliest line. NULL at the end. */
struct log_stream *streams_take(struct merger *merger);
/* Reads its next line, and lets it take part again. */
bool streams_advance(struct merger *merger, struct log_stream *stream, struct error *error);
void stream_note_damage(struct log_stream *stream);

/* roll.c */
/* For a stream's line with a place. Fails if it counts other shards than those before. */
bool roll_note(struct roll *roll, const struct log_stream *stream, struct error *error);
/* Gives a replay's line its run. False if the stream must wait for another of its shard. */
bool roll_admit(struct roll *roll, struct log_stream *stream);
/* The stream has no more of its shard. Gives the next that waited for that, or NULL. */
struct log_stream *roll_leave(struct log_stream *stream);
/* As the lines are written. */
void roll_note_end(struct roll *roll, const struct log_stream *stream);
void roll_end_run(struct roll *roll, uint64_t run);
