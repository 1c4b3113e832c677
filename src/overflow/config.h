/* The settings under `overflow`. */
#pragma once

#include "sounder/overflow_plan.h"

enum { MOST_SENDERS = 64, ENDPOINT_NAME_SIZE = 56 };

struct peer_config {
    struct endpoint endpoint;
    char name[ENDPOINT_NAME_SIZE];
    bool reports, midstream;
    unsigned trains;        /* SWITCH_CHOICE for "after a trial" */
    uint64_t most_megabits; /* a second; 0 for no limit */
};

struct overflow_config {
    unsigned mark; /* in percent of the ring */
    unsigned padding_percent;
    uint64_t timeout; /* in nanoseconds */
    size_t peer_count, sender_count;
    struct peer_config peers[MOST_PEERS];
    struct endpoint listen; /* its `ip_version` is 0 if there is none */
    struct endpoint senders[MOST_SENDERS];
};

bool overflow_config_read(struct overflow_config *config, const struct settings *settings,
                          struct error *error);
