/*
 * The hash by which --shard divides traffic. docs/shards.md states it, and sensors of different
 * releases rely on it, so it never changes. It differs from fan-out's, or a shard's packets would
 * all reach the same few rings. The XDP program includes this too.
 */
#pragma once

#include <linux/types.h>

#define SHARD_FOLD 0x01000193U
#define SHARD_MIX_FIRST 0x85ebca6bU
#define SHARD_MIX_SECOND 0xc2b2ae35U

/* Adds the next 32 bits of an address, to 0 at first. */
static inline __u32 shard_fold(__u32 folded, __u32 word)
{
    return folded * SHARD_FOLD + word;
}

/* The finaliser of MurmurHash3. */
static inline __u32 shard_mix(__u32 value)
{
    value = (value ^ value >> 16) * SHARD_MIX_FIRST;
    value = (value ^ value >> 13) * SHARD_MIX_SECOND;
    return value ^ value >> 16;
}

/* Of two folded addresses, in either order. */
static inline __u32 shard_hash(__u32 one, __u32 other)
{
    return shard_mix(shard_mix(one) + shard_mix(other));
}
