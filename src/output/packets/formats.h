/* What the writers of packets share. */
#pragma once

#include "sounder/packet.h"

enum { BLOCK_SECTION = 0x0a0d0d0a, BYTE_ORDER_MARK = 0x1a2b3c4d };

static inline struct frame frame_of(const struct packet *packet)
{
    return (struct frame){packet->frame, packet->time, packet->frame_length, packet->wire_length,
                          .link = (uint8_t)packet->link};
}
