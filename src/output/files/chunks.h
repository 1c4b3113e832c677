/* A file's bytes in memory, in the blocks in which its parser gathered them. */
#pragma once

#include <stdlib.h>

#include "sounder/check.h"
#include "sounder/slice.h"

struct chunk {
    struct chunk *next;
    uint8_t *data;
    size_t length;
};

/* Start it zeroed. */
struct chunks {
    struct chunk *first, *last;
    size_t length, memory;
};

/* Takes `data`, which came from malloc. */
static inline void chunks_add(struct chunks *chunks, void *data, size_t length, size_t capacity)
{
    if (!length) {
        free(data);
        return;
    }
    struct chunk *chunk = must_allocate(1, sizeof *chunk);
    *chunk = (struct chunk){NULL, data, length};
    *(chunks->first ? &chunks->last->next : &chunks->first) = chunk;
    chunks->last = chunk;
    chunks->length += length;
    chunks->memory += capacity + sizeof *chunk;
}

static inline void chunks_free(struct chunks *chunks)
{
    for (struct chunk *chunk = chunks->first, *next = NULL; chunk; chunk = next) {
        next = chunk->next;
        free(chunk->data);
        free(chunk);
    }
    *chunks = (struct chunks){0};
}
