/*
 * A client of librdkafka, which is loaded only when one is made. What the library says goes to the
 * log or into errors, without the secrets that it was given.
 */
#pragma once

#include <librdkafka/rdkafka.h>

#include "sounder/error.h"
#include "sounder/text.h"

/* The headers of each record. Within a run, the sequence numbers give the sensor's own order. */
#define KAFKA_SENSOR_HEADER "sounder-sensor"
#define KAFKA_RUN_HEADER "sounder-run"
#define KAFKA_SEQUENCE_HEADER "sounder-sequence"

/* clang-format off */
#define KAFKA_FUNCTIONS(X)                                                                         \
    X(conf_destroy) X(conf_dup) X(conf_new) X(conf_set) X(conf_set_dr_msg_cb)                      \
    X(conf_set_error_cb) X(conf_set_log_cb) X(conf_set_opaque) X(consume_queue)                    \
    X(consume_start_queue) X(consume_stop) X(destroy) X(err2str) X(fatal_error) X(flush)           \
    X(header_get_last) X(last_error) X(message_destroy) X(message_headers) X(metadata)             \
    X(metadata_destroy) X(new) X(poll) X(producev) X(purge) X(query_watermark_offsets)             \
    X(offsets_for_times) X(queue_destroy) X(queue_new) X(topic_destroy) X(topic_new)               \
    X(topic_partition_list_add) X(topic_partition_list_destroy) X(topic_partition_list_new)
/* clang-format on */

struct kafka {
    struct {
#define MEMBER(name) __typeof__(rd_kafka_##name) *(name);
        KAFKA_FUNCTIONS(MEMBER)
#undef MEMBER
    } call;
    rd_kafka_conf_t *conf;
    rd_kafka_t *client;     /* NULL until it is started */
    struct text secrets;    /* each ended by NUL */
    struct error complaint; /* the last that polling brought, or empty */
};

/* Start it zeroed, and do not move it. Free it also if this fails. */
bool kafka_prepare(struct kafka *kafka, struct error *error);
void kafka_free(struct kafka *kafka);
bool kafka_set(struct kafka *kafka, const char *property, const char *value, struct error *error);
/* Pairs of a property and its value, ended by NULL. */
bool kafka_set_all(struct kafka *kafka, const char *const *pairs, struct error *error);
bool kafka_start(struct kafka *kafka, rd_kafka_type_t type, struct error *error);
void kafka_stop(struct kafka *kafka);
/* NULL if they are good, or else what is expected. */
const char *kafka_check_topic(struct slice topic);
const char *kafka_check_brokers(struct slice brokers);
