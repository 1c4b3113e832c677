/* The bits of single hosts, from outside the rules. Any thread. Times are those of packets. */
#pragma once

#include "sounder/outputs.h"

struct host {
    struct address address;
    uint8_t ip_version;
};

/* `name` is a number of the rule set's `xbits`. False at host.memcap. */
bool host_bit_set(struct outputs *outputs, struct host host, uint32_t name, uint64_t now,
                  uint64_t expiry);
void host_bit_unset(struct outputs *outputs, struct host host, uint32_t name);
/* When it ends, or 0 if it is not set. */
uint64_t host_bit_expiry(struct outputs *outputs, struct host host, uint32_t name, uint64_t now);
/* When a rule last changed a bit: a replay's nearest thing to the present. */
uint64_t host_bits_last_change(struct outputs *outputs);
/* Those that are set at `now`. Nothing else may be using either of the outputs. */
void host_bits_copy(const struct outputs *from, struct outputs *to, uint64_t now);
