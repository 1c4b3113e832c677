/*
 * Linux's TPACKET_V2 ring, which shows each frame as it comes, where V3 waits for a block to fill.
 * A frame has a slot, and one that is larger than that comes through the socket's queue as well.
 */
#pragma once

#include "outbox.h"
#include "transit.h"

/* A port's state under `slots_driver`. */
struct slots {
    uint8_t *memory;
    size_t size, count; /* of the slots; the size is a power of two */
    size_t read, out;   /* the next slot to read, and how many before it are not released */
    bool promiscuous;
    struct outbox outbox;
};

/* It has no `take` and no `give_back`. These do their work. */
extern const struct live_driver slots_driver;

/* The time of the next frame, or 0 if none has come. */
uint64_t slots_next_time(const struct port *port);
/* Adds that frame to a block that has room. */
void slots_take(struct port *port, struct transit *transit, struct transit_block *block);
/* The oldest that was taken. */
void slots_release(struct port *port);
