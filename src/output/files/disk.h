/*
 * A folder of stored files. Each is written under a temporary name and renamed when it is complete,
 * so a final name never has less than a whole file. One thread at a time.
 */
#pragma once

#include "chunks.h"
#include "sounder/counters.h"
#include "sounder/error.h"

enum { STORED_NAME_SIZE = 128 };

struct disk_options {
    const char *path;
    bool by_digest;      /* it has a folder for each first byte, and one for unfinished files */
    uint64_t most_open;  /* unfinished files that stay open between writes */
    uint64_t most_bytes; /* 0 for no limit */
};

/* An unfinished file. Start it zeroed. */
struct spool {
    uint64_t number; /* in its name; 0 until it exists */
    uint64_t size;
    int descriptor;
    bool is_open;
    enum counter failure; /* why it was given up */
};

struct disk {
    char *path;
    bool by_digest;
    int root, temporary;
    uint64_t most_open, most_bytes;
    uint64_t tag, spools; /* what makes the temporary names unique */
    uint64_t open_count;
    struct counters counters;
    uint64_t next_warning;

    /* With `most_bytes`. */
    bool measured;
    uint64_t stored_bytes, spooled_bytes;
    uint64_t last_stamp;
};

/* Makes the folder, and deletes the unfinished files of sensors that have died. */
bool disk_open(struct disk *disk, const struct disk_options *options, struct error *error);
void disk_close(struct disk *disk);
void disk_append(struct disk *disk, struct spool *spool, const struct chunks *chunks);
/* Appends the last bytes, and gives the file its name. False if it is lost, which is counted. */
bool disk_finish(struct disk *disk, struct spool *spool, const struct chunks *chunks,
                 const char *name);
void disk_discard(struct disk *disk, struct spool *spool);
/* Whether a file of this name and size is there. If so it becomes the newest. */
bool disk_renew(struct disk *disk, const char *name, uint64_t size);

/* eviction.c */

/* What a file of this size counts for. */
static inline uint64_t size_on_disk(uint64_t size)
{
    enum { BLOCK = 4096 };
    return (size + BLOCK - 1) / BLOCK * BLOCK;
}

/* Deletes the oldest files until `size` more bytes are within the limit. False if they cannot be.
 */
bool disk_make_room(struct disk *disk, uint64_t size);
