/* malloc and free for libraries, from a pool, so that what they hold counts against the cap. */
#pragma once

#include "sounder/pool.h"

enum { LIBRARY_MAX_BLOCK = 9 << 20 };

struct library_memory {
    struct pool *pool; /* the current thread's: set it before each call of the library */
    bool too_large, exhausted;
};

/* `memory` is a struct library_memory. */
void *library_take(void *memory, size_t size);
void library_give(void *memory, void *block);
void *library_resize(void *memory, void *block, size_t size);
