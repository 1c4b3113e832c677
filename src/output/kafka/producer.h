/* What the Kafka transport's settings and its sending share. */
#pragma once

#include "../sink.h"

enum { KAFKA_BROKERS, KAFKA_TOPIC, KAFKA_PROPERTIES, KAFKA_TIMEOUT };

extern const struct setting_row kafka_rows[];

struct kafka;

/* Passes on the properties under `node`, and gives the brokers, ended by NUL, without doing so. */
bool kafka_read_properties(struct kafka *kafka, const struct setting *node, struct text *brokers,
                           struct error *error);
