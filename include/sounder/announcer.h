/*
 * A protocol that announces later flows needs their first data tracked after its own. So it tells
 * the producer which packets may announce one. A false yes changes no result.
 */
#pragma once

#include "sounder/packet.h"

struct announcer {
    uint8_t transport; /* of its control flows: IP_TCP or IP_UDP */
    /* Given a flow's first data, each way: whether it may be such a control flow. */
    bool (*may_control)(const struct packet *packet);
    /* Given any data of a flow that may be one: whether an announcement may follow. */
    bool (*negotiates)(const struct packet *packet);
};

/* Ends with NULL. */
extern const struct announcer *const announcer_table[];
