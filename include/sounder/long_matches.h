/*
 * Where rules need more bytes at once than a window holds. Streams and files keep older bytes only
 * there. The detector works this out when rules load, and tracking reads it.
 */
#pragma once

#include "sounder/message.h"

/* A rule that states how long its match is, and needs more than the usual look-back for it. */
struct long_look {
    const struct port_set *server_ports;
    app_set apps;
    uint32_t lookback;
};

enum { MOST_LONG_LOOKS = 32 };

struct long_matches {
    buffer_set buffers; /* the windowed ones that a long rule inspects */
    struct long_stream_matches {
        bool any;
        app_set whole_messages; /* where a rule tests both a body and the raw bytes that bring it */
        size_t count;
        struct long_look looks[MOST_LONG_LOOKS]; /* the longest first */
    } streams[2];                                /* by direction */
};

/* How many bytes such a stream keeps before those that are not acknowledged. 0 if no rule says. */
static inline uint32_t long_matches_lookback(const struct long_stream_matches *matches,
                                             enum app app, uint16_t server_port)
{
    for (const struct long_look *look = matches->looks; look < matches->looks + matches->count;
         look++)
        if (look->apps & APP_BIT(app) && port_set_has(look->server_ports, server_port))
            return look->lookback;
    return 0;
}

/* A long look-back is tried once in an eighth of its length, and so is kept that much longer. */
enum { LOOKBACK_STRIDES = 8 };

static inline uint64_t lookback_with_stride(uint64_t lookback)
{
    return lookback + lookback / LOOKBACK_STRIDES;
}
