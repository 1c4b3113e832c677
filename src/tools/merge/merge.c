/* Writing the lines as they come, and saying what was amiss. */
#include <errno.h>
#include <stdlib.h>

#include "../report/skim.h"
#include "parts.h"
#include "sounder/figure.h"
#include "sounder/text.h"

enum { WRITE_SIZE = 64 << 10 };

struct writer {
    struct merger merger;
    FILE *out;
    struct text pending;
    struct arbiter *arbiter;
    struct counters counters;
    uint64_t run, matches, alerts;
    struct item_place place; /* the latest in that run */
    bool is_disordered;
};

static bool flush(struct writer *writer, struct error *error)
{
    size_t length = writer->pending.length;
    writer->pending.length = 0;
    return !length ||
           (fwrite(writer->pending.data, 1, length, writer->out) == length &&
            fflush(writer->out) == 0) ||
           error_set(error, "cannot write the merged log: %s", strerror(errno));
}

/* `event` lacks its closing brace. */
static void write_event(struct writer *writer, struct log_stream *stream, struct slice event)
{
    struct text *pending = &writer->pending;
    size_t start = pending->length + MIN_OF(slice_find_byte(event, '{'), event.length);
    text_add(pending, event);
    text_add_char(pending, '}');
    struct skimmed skimmed;
    if (writer->merger.options->names_sensors &&
        skim_event(slice_from(text_slice(pending), start), &skimmed) && !skimmed.sensor.length) {
        pending->length--;
        json_string(pending, "host", stream->name);
        json_close_object(pending);
    }
    text_add_char(pending, '\n');
    stream->events++;
}

static void write_match(struct writer *writer, struct log_stream *stream)
{
    struct slice alert;
    if (!writer->arbiter)
        writer->arbiter = arbiter_new(writer->merger.options->memory_cap, &writer->counters);
    enum ruling ruling = arbiter_decide(writer->arbiter, &stream->line, &alert);
    writer->matches += ruling != RULING_DAMAGED;
    writer->alerts += ruling == RULING_ALERTS;
    if (ruling == RULING_ALERTS)
        write_event(writer, stream, alert);
    else if (ruling == RULING_DAMAGED)
        stream_note_damage(stream);
}

/* Each replay begins with no state, as it did in its sensors. */
static void end_run(struct writer *writer)
{
    roll_end_run(&writer->merger.roll, writer->run);
    arbiter_free(writer->arbiter);
    writer->arbiter = NULL;
}

/* Only a log that holds several shards can be behind. */
static void check_order(struct writer *writer, const struct log_stream *stream)
{
    if (stream->run == writer->run && place_compare(&stream->place, &writer->place) >= 0) {
        writer->place = stream->place;
    } else if (!writer->is_disordered) {
        writer->is_disordered = true;
        log_warning("%s:%llu: this line comes out of order, so matches may be decided differently; "
                    "give each shard a log of its own",
                    stream->name, (unsigned long long)stream->line_number);
    }
}

static void write_line(struct writer *writer, struct log_stream *stream)
{
    const struct shard_line *line = &stream->line;
    if (stream->run > writer->run) {
        end_run(writer);
        writer->run = stream->run;
        writer->place = stream->place;
    }
    if (stream->run)
        check_order(writer, stream);
    if (line->kind == LINE_MATCH)
        write_match(writer, stream);
    else if (line->kind == LINE_END)
        roll_note_end(&writer->merger.roll, stream);
    else
        write_event(writer, stream,
                    line->kind == LINE_EVENT ? line->event
                                             : slice_head(stream->text, stream->text.length - 1));
}

static bool check_streams(const struct merger *merger, bool *whole, struct error *error)
{
    for (size_t i = 0; i < merger->streams.count; i++) {
        const struct log_stream *stream = &merger->streams.items[i];
        if (!stream->damaged)
            continue;
        *whole = false;
        if (stream->damaged == stream->line_number)
            return error_set(error, "%s holds no event; expected EVE JSON, plain or gzipped",
                             stream->name);
        log_warning("%s damaged %s passed over, the first at %s:%llu",
                    figure_count(stream->damaged).text, stream->damaged == 1 ? "line" : "lines",
                    stream->name, (unsigned long long)stream->first_damaged);
    }
    return true;
}

static void check_memory(const struct counters *counters, bool *whole)
{
    uint64_t refused = counter_value(counters, COUNTER_HOST_MEMCAP);
    *whole &= !refused;
    if (refused)
        log_warning("thresholds, xbits and datasets had no room %s times, so one run may have "
                    "raised other alerts; raise --memcap",
                    figure_count(refused).text);
}

static void summarise(const struct writer *writer)
{
    const struct log_stream *streams = writer->merger.streams.items;
    size_t count = writer->merger.streams.count;
    uint64_t all = 0, own = 0;
    for (size_t i = 0; i < count; i++) {
        all += streams[i].events;
        own += streams[i].events;
        /* A topic lists a sensor's runs side by side. */
        if (i + 1 < count && strcmp(streams[i].name, streams[i + 1].name) == 0)
            continue;
        if (log_reader_sensor(streams[i].reader, streams[i].index))
            log_notice("sensor %s: events %s", streams[i].name, figure_count(own).text);
        own = 0;
    }
    log_notice("merged: events %s, matches decided %s, alerts from those %s",
               figure_count(all).text, figure_count(writer->matches).text,
               figure_count(writer->alerts).text);
}

bool log_merge(const struct log_merge_options *options, FILE *out, bool *whole, struct error *error)
{
    struct writer *writer = must_allocate(1, sizeof *writer);
    struct merger *merger = &writer->merger;
    merger->options = options;
    writer->out = out;
    bool done = streams_open(merger, error);
    for (struct log_stream *stream; done && (stream = streams_take(merger));) {
        write_line(writer, stream);
        done = (writer->pending.length < WRITE_SIZE || flush(writer, error)) &&
               streams_advance(merger, stream, error);
    }
    done = flush(writer, done ? error : &(struct error){0}) && done;
    if (done) {
        end_run(writer);
        *whole = !merger->roll.is_amiss && !writer->is_disordered;
        check_memory(&writer->counters, whole);
        done = check_streams(merger, whole, error);
    }
    if (done && !options->quiet)
        summarise(writer);
    arbiter_free(writer->arbiter);
    streams_close(merger);
    text_free(&writer->pending);
    free(writer);
    return done;
}
