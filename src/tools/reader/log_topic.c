/*
 * A Kafka topic. A sensor's events are spread over the partitions, and those of other sensors lie
 * between them. So the topic is fetched once onto a shelf, which sorts it by the records' headers.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "reader.h"
#include "shelf.h"
#include "sounder/hash.h"
#include "topic.h"

enum { MOST_STREAMS = 1 << 16, LONGEST_NAME = 255 };

/* One run of a sensor's output, or one partition's records from other writers. */
struct stream {
    const char *sensor; /* NULL for the latter */
    uint64_t run;
    size_t first, next, end; /* on the shelf */
    struct text line;
};

struct log_topic {
    struct log_reader reader;
    struct shelf shelf;
    struct names runs; /* numbered as the streams are, until those are sorted */
    ARRAY_OF(struct stream) streams;
};

struct place {
    struct slice sensor;
    uint64_t run, sequence;
    bool is_foreign;
};

static struct slice header_of(const struct kafka *kafka, const rd_kafka_message_t *record,
                              const char *name)
{
    rd_kafka_headers_t *headers = NULL;
    const void *value = NULL;
    size_t size = 0;
    bool is_missing = kafka->call.message_headers(record, &headers) ||
                      kafka->call.header_get_last(headers, name, &value, &size) || !value;
    return is_missing ? SLICE("") : slice_of(value, size);
}

static struct place place_of(const struct kafka *kafka, const rd_kafka_message_t *record)
{
    struct place place = {.sensor = header_of(kafka, record, KAFKA_SENSOR_HEADER)};
    if (slice_to_number(header_of(kafka, record, KAFKA_RUN_HEADER), 16, &place.run) &&
        slice_to_number(header_of(kafka, record, KAFKA_SEQUENCE_HEADER), 10, &place.sequence))
        return place;
    return (struct place){SLICE(""), (uint64_t)record->partition, (uint64_t)record->offset, true};
}

static bool shelve(void *context, const struct kafka *kafka, const rd_kafka_message_t *record,
                   struct error *error)
{
    struct log_topic *self = context;
    struct place place = place_of(kafka, record);
    const uint64_t key[] = {place.run, place.is_foreign};
    uint32_t stream = names_intern(&self->runs, slice_of(key, sizeof key));
    if (stream == MOST_STREAMS)
        return error_set(
            error, "it holds more than %d runs of sensors; read less with ?since=", MOST_STREAMS);
    if (stream == self->streams.count) {
        struct slice name = slice_head(place.sensor, LONGEST_NAME);
        *ARRAY_PUSH(&self->streams) = (struct stream){
            name.length ? arena_string(&self->runs.storage, name) : NULL, .run = place.run};
    }
    /* One byte too many shows that it was too long. */
    struct slice value = slice_head(slice_of(record->payload, record->len), LOG_LONGEST_LINE + 1);
    return shelf_add(&self->shelf, stream, place.sequence, value, error);
}

static int compare_streams(const void *one, const void *other)
{
    const struct stream *a = one, *b = other;
    int by_name = strcmp(a->sensor ? a->sensor : "", b->sensor ? b->sensor : "");
    return by_name ? by_name : (a->run > b->run) - (a->run < b->run);
}

static void divide_into_streams(struct log_topic *self)
{
    const struct shelf_entry *entries = self->shelf.entries;
    uint64_t missing = 0;
    for (size_t i = 0; i < self->shelf.count; i++) {
        struct stream *stream = &self->streams.items[entries[i].stream];
        if (!stream->end)
            stream->first = stream->next = i;
        else if (stream->sensor)
            missing += entries[i].sequence - entries[i - 1].sequence - 1;
        stream->end = i + 1;
    }
    self->reader.streams = self->streams.count;
    if (self->streams.count)
        qsort(self->streams.items, self->streams.count, sizeof(struct stream), compare_streams);
    if (self->shelf.duplicates)
        log_notice("%s: passed over %" PRIu64 " duplicates", self->reader.name,
                   self->shelf.duplicates);
    if (missing)
        log_warning("%s: the sensors' numbers show that %" PRIu64 " events are missing; they may "
                    "be on their way, or past the topic's retention",
                    self->reader.name, missing);
}

static bool open_topic(struct log_reader *reader, const char *source, enum log_passes passes,
                       struct error *error)
{
    (void)passes;
    struct log_topic *self = (struct log_topic *)reader;
    reader->name = must_copy_string(source);
    reader->name[strcspn(source, "?")] = '\0';
    struct topic topic = {0};
    bool opened = topic_configure(&topic, slice_of_string(source + strlen(TOPIC_PREFIX)), error) &&
                  shelf_open(&self->shelf, error) && topic_fetch(&topic, shelve, self, error) &&
                  shelf_sort(&self->shelf, error);
    /* An address that could not be understood may have a secret anywhere. */
    if (!opened && topic.name)
        error_prefix(error, "cannot read %s: ", reader->name);
    topic_free(&topic);
    if (opened)
        divide_into_streams(self);
    return opened;
}

/* Other writers may spread JSON over several lines. */
static void make_one_line(struct text *line)
{
    for (char *at = line->data, *end = at + line->length;
         (at = memchr(at, '\n', (size_t)(end - at)));)
        *at = ' ';
}

static enum log_step next_line(struct log_reader *reader, size_t index, struct log_line *line,
                               struct error *error)
{
    struct log_topic *self = (struct log_topic *)reader;
    struct stream *stream = &self->streams.items[index];
    if (stream->next == stream->end) {
        text_free(&stream->line);
        return LOG_END;
    }
    if (!shelf_read(&self->shelf, stream->next++, &stream->line, error))
        return LOG_FAILED;
    make_one_line(&stream->line);
    line->lost = stream->line.length > LOG_LONGEST_LINE;
    line->text = line->lost ? SLICE("") : slice_trim(text_slice(&stream->line));
    line->number = stream->next - stream->first;
    return LOG_LINE;
}

static bool rewind_topic(struct log_reader *reader, struct error *error)
{
    (void)error;
    struct log_topic *self = (struct log_topic *)reader;
    for (size_t i = 0; i < self->streams.count; i++)
        self->streams.items[i].next = self->streams.items[i].first;
    return true;
}

static const char *sensor_of(const struct log_reader *reader, size_t stream)
{
    return ((const struct log_topic *)reader)->streams.items[stream].sensor;
}

static void close_topic(struct log_reader *reader)
{
    struct log_topic *self = (struct log_topic *)reader;
    for (size_t i = 0; i < self->streams.count; i++)
        text_free(&self->streams.items[i].line);
    free(self->streams.items);
    names_free(&self->runs);
    shelf_close(&self->shelf);
}

const struct reader_type reader_topic = {
    .size = sizeof(struct log_topic),
    .open = open_topic,
    .next = next_line,
    .rewind = rewind_topic,
    .sensor = sensor_of,
    .close = close_topic,
};
