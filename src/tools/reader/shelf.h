/*
 * Lines that come in any order, each with its stream and its number there, and are read back in
 * order. They and their index are in temporary files, so memory does not grow with them.
 */
#pragma once

#include "sounder/error.h"
#include "sounder/text.h"

struct shelf_entry {
    uint64_t sequence, offset;
    uint32_t stream, length;
};

struct shelf {
    int lines_file, index_file;
    struct text lines, index; /* not yet written */
    uint64_t size;            /* of all lines */
    size_t count;
    /* Once it is sorted. */
    void *mapping;
    size_t mapped;
    struct shelf_entry *entries; /* by stream and number, without duplicates */
    uint64_t duplicates;
};

/* Close it also if this fails. */
bool shelf_open(struct shelf *shelf, struct error *error);
/* Also one that is zeroed. */
void shelf_close(struct shelf *shelf);
bool shelf_add(struct shelf *shelf, uint32_t stream, uint64_t sequence, struct slice line,
               struct error *error);
bool shelf_sort(struct shelf *shelf, struct error *error);
bool shelf_read(const struct shelf *shelf, size_t entry, struct text *line, struct error *error);
