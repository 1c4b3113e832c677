/* Fetching a Kafka topic once, up to where it ends now. */
#pragma once

#include "sounder/kafka.h"

struct topic {
    struct kafka kafka;
    char *name;
    uint64_t timeout; /* seconds that the brokers may be silent */
    uint64_t since;   /* seconds before now, or 0 for all */
};

/* From BROKERS/TOPIC?NAME=VALUE&... Start it zeroed, and free it also if this fails. */
bool topic_configure(struct topic *topic, struct slice address, struct error *error);
void topic_free(struct topic *topic);

typedef bool topic_visitor(void *context, const struct kafka *kafka,
                           const rd_kafka_message_t *record, struct error *error);

bool topic_fetch(struct topic *topic, topic_visitor *visit, void *context, struct error *error);
