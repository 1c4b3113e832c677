/*
 * A card's receive offloads, which are off while a sensor runs. Turning them on again takes
 * CAP_NET_ADMIN, which the sensor gives up. So a small process of its own, the restorer, keeps
 * that one capability, reads nothing, and acts when the sensor ends, also by a crash.
 */
#pragma once

#include "sounder/error.h"

enum offload { OFFLOAD_MERGING = 1 << 0, OFFLOAD_TAG_STRIPPING = 1 << 1 };

/* Start it zeroed. */
struct offloads {
    int restorer; /* a socket to it, or 0 */
};

/* Whether the interface merges the segments that it receives. */
bool offloads_merge(const char *interface);
/* Before any thread starts. `kinds` is of enum offload. What stays on gets a warning. */
void offloads_disable(struct offloads *offloads, const char *const *interfaces, size_t count,
                      unsigned kinds);
void offloads_restore(struct offloads *offloads);
