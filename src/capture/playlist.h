/*
 * The files to read, checked before the first is played. A folder's captures go in the order of
 * their first packets, which survives copying and any naming scheme; ties go by name.
 */
#pragma once

#include "filter.h"

struct playlist_entry {
    char *path;
    uint64_t first_time;
    _Atomic uint64_t end; /* one more than the number of its last frame; 0 until it is played */
};

/* Start it zeroed. */
struct playlist {
    ARRAY_OF(struct playlist_entry) entries;
    uint64_t bytes;
    bool has_pipe;
};

/* `filter` may be NULL. */
bool playlist_add(struct playlist *playlist, const char *path, struct filter *filter,
                  struct counters *counters, struct error *error);
void playlist_free(struct playlist *playlist);
