/*
 * Reads a plain file on several threads. The file is cut into chunks at arbitrary offsets, and a
 * record belongs to the chunk in which it ends. Any thread copies a chunk from the kernel, guesses
 * where its first record begins, and parses from there. Settling, which is serial, then only has to
 * see that the chunk before ended at that place. A wrong guess costs time and nothing else.
 *
 * Whatever is unusual, such as damage, a huge record or a failed read, stops the run of chunks. The
 * reader then goes on from that record, and so is the only one that has to deal with it.
 *
 * The chunks of a mapped file are not copied, so each record's header comes from memory, and tells
 * where the next one is. Several chunks are then parsed in step, so that those waits overlap.
 */
#pragma once

#include "reader.h"

struct chunk {
    struct capture_block block;
    struct chunk *next_spare;
    uint64_t start, end; /* in the file */
    uint64_t from;       /* the bytes are loaded from here on */
    bool loaded;
    /* The frames so far are those of the records from `first` to `parsed`, if `first` is right. */
    uint64_t first, parsed;
    struct frame_room room;
    uint8_t *memory;
    struct mapping *mapping; /* which holds its bytes instead, or NULL */
};

enum { GUESSING_INTERFACES = 8 };

/* Start it zeroed. */
struct chunks {
    /* Fixed while any chunk is unsettled. */
    struct reader *reader;
    struct format assumed; /* by every guess */
    struct pcapng_interface interfaces[GUESSING_INTERFACES];
    uint64_t size;

    /* For whoever reserves and releases. */
    bool running;
    uint64_t next_start, reserved;
    struct chunk *spare;
    bool maps;
    struct chunk *ahead; /* mapped and loaded, and the next to be reserved */

    /* For whoever settles. Raising `settled` releases it, and the reader's format. */
    uint64_t position; /* of the first record that no chunk has had */
    atomic_bool stopped;
    _Atomic uint32_t length; /* of the next chunks, for them to hold about BLOCK_MAX_FRAMES */
    _Atomic uint64_t settled;
};

/* Takes over from the reader, which has just given frames, if that is possible and worth it. */
void chunks_begin(struct chunks *chunks, struct reader *reader);
/* NULL if the run is over. */
struct chunk *chunks_reserve(struct chunks *chunks);
bool chunks_are_settled(const struct chunks *chunks);
/* Once they are: hands the file back to the reader. */
bool chunks_end(struct chunks *chunks, struct error *error);
void chunks_load(const struct chunks *chunks, struct chunk *chunk);
/* Completes the chunk's frames. Call chunks_confirm when done with the reader's state. */
void chunks_settle(struct chunks *chunks, struct chunk *chunk);
void chunks_confirm(struct chunks *chunks, bool stop);
void chunks_release(struct chunks *chunks, struct chunk *chunk);
void chunks_free(struct chunks *chunks);
