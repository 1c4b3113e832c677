/*
 * Sends a queue's rejects through the host's own routes. The firewall may queue them in turn, and
 * they belong to a flow that is being dropped, so the injector also knows them again.
 */
#pragma once

#include "sounder/reject.h"

enum { INJECTOR_REMEMBERED = 4096 };

struct injector {
    int senders[2]; /* IPv4, then IPv6; -1 without CAP_NET_RAW or that protocol */
    int prober;
    uint64_t seed;
    /* The sender writes these, and the queues' reader reads them. */
    atomic_bool has_sent;
    _Atomic uint64_t fingerprints[INJECTOR_REMEMBERED];
};

void injector_open(struct injector *injector);
void injector_close(struct injector *injector);
/* Only the host's routes tell a subnet's broadcast address from any other. */
bool injector_is_broadcast(const struct injector *injector, const struct packet *packet);
bool injector_send(struct injector *injector, const struct reject *reject);
bool injector_has_sent(const struct injector *injector, struct slice packet);
