/*
 * A capture that is mapped into memory, for a reader that leaves most bytes to a device. A file
 * that shrank would then end the process, and one that changed would undo what decoding has
 * checked. So it is mapped only under a lease, which keeps writers waiting until the last user has
 * let go. One thread at a time.
 */
#pragma once

#include "sounder/check.h"
#include "sounder/slice.h"

struct mapping {
    const uint8_t *bytes;
    uint64_t size;
    uint64_t ready, forgotten; /* the pages between these have been asked for */
    size_t users;
    int descriptor;
};

/* NULL if there is no lease to be had, or the file no longer has this size. It has one user. */
struct mapping *mapping_new(int descriptor, uint64_t size);
/* Brings in these bytes. False if they cannot be read, or a writer waits. */
bool mapping_prepare(struct mapping *mapping, uint64_t start, uint64_t end);
/* Lets the pages before `offset` go, in time. They can still be read. */
void mapping_forget_before(struct mapping *mapping, uint64_t offset);
/* It accepts NULL. */
void mapping_drop(struct mapping *mapping);
