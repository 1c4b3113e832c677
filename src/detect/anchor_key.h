/* How literals at known offsets are filed. This is both C and OpenCL C. */
#ifndef __OPENCL_VERSION__
#pragma once
#include <stdint.h>
#endif

enum { KEY_BYTES = 4 };

struct anchor_place {
    uint32_t offset;
    uint32_t mask; /* of the key's bytes, without the bit that tells case */
};

struct anchor {
    uint64_t bytes, mask;
    uint32_t rule;
    uint16_t offset; /* of its key */
    uint8_t key_length;
    uint8_t back; /* how far before its key the literal starts */
};

static inline uint32_t anchor_key_mask(uint8_t key_length)
{
    return 0xdfdfdfdfU >> 8 * (KEY_BYTES - key_length);
}

/* Its top bits pick a bucket. */
static inline uint64_t hash_at(struct anchor_place place, uint32_t bytes)
{
    return ((uint64_t)(bytes & place.mask) << 10 | place.offset) * 0x9e3779b97f4a7c15U;
}

/* Two bits of the bucket's word in the filter. */
static inline uint32_t marks_of(uint64_t hash)
{
    return 1U << (hash >> 32 & 31) | 1U << (hash >> 37 & 31);
}
