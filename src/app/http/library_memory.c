#include "library_memory.h"

#include "sounder/check.h"

/* Stands before each block, since a pool wants to be told sizes. */
union label {
    size_t size;
    max_align_t alignment;
};

void *library_take(void *memory, size_t size)
{
    struct library_memory *from = memory;
    if (size > LIBRARY_MAX_BLOCK) {
        from->too_large = true;
        return NULL;
    }
    union label *label = pool_take(from->pool, sizeof *label + size);
    if (!label) {
        from->exhausted = true;
        return NULL;
    }
    label->size = size;
    return label + 1;
}

void library_give(void *memory, void *block)
{
    if (!block)
        return;
    union label *label = (union label *)block - 1;
    pool_give(((struct library_memory *)memory)->pool, label, sizeof *label + label->size);
}

void *library_resize(void *memory, void *block, size_t size)
{
    void *resized = library_take(memory, size);
    if (resized && block) {
        memcpy(resized, block, MIN_OF(size, ((union label *)block - 1)->size));
        library_give(memory, block);
    }
    return resized;
}
