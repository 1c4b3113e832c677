/*
 * The source behind -q. One socket serves all queues, so packets are read in the order in which the
 * kernel queued them. Each queue is a port, for the statistics.
 */
#pragma once

#include <sys/socket.h>

#include "../transit.h"
#include "injector.h"
#include "settings.h"

/* A message holds a packet of up to 64 KB. */
enum { NFQ_MESSAGE_BYTES = 68 << 10, NFQ_MESSAGES_AT_ONCE = 32 };

struct queue {
    uint16_t number;
    /* The reader's. The kernel numbers a queue's packets, also those that it had no room for. */
    uint32_t last_id;
    uint64_t new_drops;
    /* The forwarder's. */
    uint32_t last_answered;
    bool verdicts_lost;
};

struct queues {
    struct transit transit;
    struct nfq_config config;
    struct queue queues[CAPTURE_MAX_INTERFACES];
    struct injector injector;
    int socket;
    _Atomic uint64_t errors; /* both threads meet them, and the reader counts them */

    /* The reader's: messages that were received together, and not all put into a block yet. */
    struct mmsghdr messages[NFQ_MESSAGES_AT_ONCE];
    struct iovec parts[NFQ_MESSAGES_AT_ONCE];
    unsigned received, used, percent;
    uint64_t received_at;
    _Alignas(uint64_t) uint8_t inbox[NFQ_MESSAGES_AT_ONCE][NFQ_MESSAGE_BYTES];

    /* The forwarder's: messages to be sent together. */
    size_t outgoing_length;
    char outgoing[2 * NFQ_MESSAGE_BYTES];
};

void queues_forward(struct capture *capture, struct capture_block *block,
                    const struct verdict *verdicts);
