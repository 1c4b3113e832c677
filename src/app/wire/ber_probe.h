/* Recognising BER in bytes that may be cut short. */
#pragma once

#include "sounder/ber.h"
#include "sounder/proto.h"

/* Steps into elements one after another. After a failure it keeps its result, and does nothing. */
struct ber_probe {
    struct slice rest;
    enum probe_result result; /* start it as PROBE_EITHER */
};

static inline void ber_probe_require(struct ber_probe *probe, bool condition)
{
    if (probe->result == PROBE_EITHER && !condition)
        probe->result = PROBE_NO;
}

/* The next byte, which stays; 0 after a failure. */
static inline uint8_t ber_probe_peek(struct ber_probe *probe)
{
    if (probe->result == PROBE_EITHER && !probe->rest.length)
        probe->result = PROBE_MORE;
    return probe->result == PROBE_EITHER ? probe->rest.data[0] : 0;
}

static inline uint8_t ber_probe_byte(struct ber_probe *probe)
{
    uint8_t byte = ber_probe_peek(probe);
    probe->rest = slice_from(probe->rest, 1);
    return byte;
}

/* Passes the header of an element that must have this identifier, and gives its length. */
static inline uint64_t ber_probe_enter(struct ber_probe *probe, uint8_t identifier)
{
    ber_probe_require(probe, ber_probe_byte(probe) == identifier);
    uint64_t length = ber_probe_byte(probe);
    if (length < BER_MORE)
        return length;
    unsigned count = (unsigned)length - BER_MORE;
    ber_probe_require(probe, count && count <= BER_MOST_LENGTH_BYTES);
    for (length = 0; count && probe->result == PROBE_EITHER; count--)
        length = length << 8 | ber_probe_byte(probe);
    return length;
}
