#include "topic.h"

#include <limits.h>
#include <stdlib.h>

#include "sounder/clock.h"

struct partition {
    int64_t start, end;
    bool is_open;
};

struct fetch {
    struct topic *topic;
    struct kafka *kafka;
    int patience; /* in milliseconds */
    rd_kafka_topic_t *handle;
    rd_kafka_queue_t *queue;
    struct partition *partitions;
    int32_t count, open;
};

/* The client's own complaint says more than that a request timed out. */
static bool fail(const struct fetch *fetch, rd_kafka_resp_err_t code, struct error *error)
{
    struct kafka *kafka = fetch->kafka;
    (void)kafka->call.poll(kafka->client, 0);
    const char *complaint = kafka->complaint.text;
    error_set(error, "%s%s%s", kafka->call.err2str(code), complaint[0] ? ": " : "", complaint);
    return false;
}

static bool count_partitions(struct fetch *fetch, struct error *error)
{
    struct kafka *kafka = fetch->kafka;
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code =
        kafka->call.metadata(kafka->client, 0, fetch->handle, &metadata, fetch->patience);
    if (code)
        return fail(fetch, code, error);
    code = metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    fetch->count = code ? 0 : metadata->topics[0].partition_cnt;
    kafka->call.metadata_destroy(metadata);
    fetch->partitions = must_allocate((size_t)fetch->count + 1, sizeof *fetch->partitions);
    return !code || fail(fetch, code, error);
}

static bool find_ends(struct fetch *fetch, struct error *error)
{
    struct kafka *kafka = fetch->kafka;
    for (int32_t i = 0; i < fetch->count; i++) {
        struct partition *partition = &fetch->partitions[i];
        rd_kafka_resp_err_t code = kafka->call.query_watermark_offsets(
            kafka->client, fetch->topic->name, i, &partition->start, &partition->end,
            fetch->patience);
        if (code)
            return fail(fetch, code, error);
    }
    return true;
}

static bool skip_old_records(struct fetch *fetch, struct error *error)
{
    struct kafka *kafka = fetch->kafka;
    if (!fetch->topic->since)
        return true;
    int64_t time = (int64_t)(clock_wall() / 1000000) - (int64_t)fetch->topic->since * 1000;
    rd_kafka_topic_partition_list_t *list = kafka->call.topic_partition_list_new(fetch->count);
    for (int32_t i = 0; i < fetch->count; i++)
        kafka->call.topic_partition_list_add(list, fetch->topic->name, i)->offset = time;
    rd_kafka_resp_err_t code = kafka->call.offsets_for_times(kafka->client, list, fetch->patience);
    for (int i = 0; !code && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *answer = &list->elems[i];
        struct partition *partition = &fetch->partitions[answer->partition];
        partition->start = answer->offset < 0 ? partition->end : answer->offset;
        code = answer->err;
    }
    kafka->call.topic_partition_list_destroy(list);
    return !code || fail(fetch, code, error);
}

static bool open_partitions(struct fetch *fetch, struct error *error)
{
    struct kafka *kafka = fetch->kafka;
    for (int32_t i = 0; i < fetch->count; i++) {
        struct partition *partition = &fetch->partitions[i];
        if (partition->start >= partition->end)
            continue;
        if (kafka->call.consume_start_queue(fetch->handle, i, partition->start, fetch->queue) < 0)
            return fail(fetch, kafka->call.last_error(), error);
        partition->is_open = true;
        fetch->open++;
    }
    return true;
}

static void close_partition(struct fetch *fetch, int32_t index)
{
    if (!fetch->partitions[index].is_open)
        return;
    (void)fetch->kafka->call.consume_stop(fetch->handle, index);
    fetch->partitions[index].is_open = false;
    fetch->open--;
}

static bool take_record(struct fetch *fetch, const rd_kafka_message_t *record, topic_visitor *visit,
                        void *context, struct error *error)
{
    bool is_end = record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (record->err && !is_end)
        return fail(fetch, record->err, error);
    if (record->partition < 0 || record->partition >= fetch->count)
        return true;
    /* Compaction and transactions leave offsets without a record. */
    const struct partition *partition = &fetch->partitions[record->partition];
    bool is_wanted = !is_end && partition->is_open && record->offset < partition->end;
    if (is_end || record->offset >= partition->end - 1)
        close_partition(fetch, record->partition);
    return !is_wanted || visit(context, fetch->kafka, record, error);
}

static bool take_records(struct fetch *fetch, topic_visitor *visit, void *context,
                         struct error *error)
{
    bool taken = true;
    while (taken && fetch->open) {
        rd_kafka_message_t *record =
            fetch->kafka->call.consume_queue(fetch->queue, fetch->patience);
        if (!record)
            return fail(fetch, RD_KAFKA_RESP_ERR__TIMED_OUT, error);
        taken = take_record(fetch, record, visit, context, error);
        fetch->kafka->call.message_destroy(record);
    }
    return taken;
}

bool topic_fetch(struct topic *topic, topic_visitor *visit, void *context, struct error *error)
{
    struct kafka *kafka = &topic->kafka;
    if (!kafka_start(kafka, RD_KAFKA_CONSUMER, error))
        return false;
    struct fetch fetch = {topic, kafka, (int)MIN_OF(topic->timeout * 1000, INT_MAX),
                          .handle = kafka->call.topic_new(kafka->client, topic->name, NULL)};
    if (!fetch.handle)
        return fail(&fetch, kafka->call.last_error(), error);
    fetch.queue = kafka->call.queue_new(kafka->client);
    bool fetched = count_partitions(&fetch, error) && find_ends(&fetch, error) &&
                   skip_old_records(&fetch, error) && open_partitions(&fetch, error) &&
                   take_records(&fetch, visit, context, error);
    for (int32_t i = 0; i < fetch.count; i++)
        close_partition(&fetch, i);
    kafka->call.queue_destroy(fetch.queue);
    kafka->call.topic_destroy(fetch.handle);
    free(fetch.partitions);
    return fetched;
}
