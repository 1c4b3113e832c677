#pragma once

#include "sounder/address.h"
#include "sounder/hash.h"

/* The same in every replay, and below 2^53, so that JavaScript reads it exactly. */
static inline uint64_t flow_id_from(const struct flow_key *key, uint64_t start)
{
    uint64_t hash = hash_bytes(slice_of(key, sizeof *key), start);
    return MAX_OF(hash >> 12, 1);
}
