/*
 * The files to read, each checked before it is played. A folder's captures go in the order of
 * their first packets, which survives copying and any naming scheme; ties go by name.
 */
#pragma once

#include <pthread.h>

#include "filter.h"
#include "sounder/hash.h"

/* It changes when the file is written to or replaced. Zero for a pipe. */
struct file_version {
    uint64_t inode, size, modified;
};

struct playlist_entry {
    char *path;
    uint64_t first_time;
    struct file_version version;
    _Atomic uint64_t end; /* one more than the number of its last frame; 0 until it is played */
};

/* Start it with the first part. */
struct playlist {
    struct file_options options;
    struct filter *filter; /* may be NULL */
    struct counters *counters;
    pthread_mutex_t lock; /* while it watches folders, for the place and number of the entries */

    ARRAY_OF(struct playlist_entry) entries;
    uint64_t bytes;
    bool has_pipe;
    ARRAY_OF(char *) watched;
    struct names known; /* the paths and versions that the last look found */
    uint64_t next_look;
};

bool playlist_add(struct playlist *playlist, const char *path, struct error *error);
/* Adds what has come into the watched folders, if it is time to look. */
void playlist_watch(struct playlist *playlist);
/* Removes a file that has been read, unless it has changed since it was listed. */
void playlist_delete(const struct playlist_entry *entry);
void playlist_free(struct playlist *playlist);
