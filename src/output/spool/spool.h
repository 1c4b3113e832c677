/*
 * A spool is a bounded queue of lines in a folder, which outlasts the process. Lines are numbered
 * and appended to segment files, and a segment is removed once all of it has been delivered. Each
 * record has its own checksum, so damage costs only the records that it touches, and the gap in the
 * numbers tells how many. docs/kafka.md has the format. One thread at a time may use a spool.
 */
#pragma once

#include "sounder/error.h"
#include "sounder/text.h"

enum { SPOOL_LONGEST_LINE = 16 << 20 };

struct spool;

/* Makes and locks the folder. `run` is stored with each line that this process adds. */
struct spool *spool_open(const char *folder, uint64_t limit, uint64_t run, struct error *error);
/* Accepts NULL. */
void spool_close(struct spool *spool);
/* The lines that have been added and not delivered. */
uint64_t spool_waiting(const struct spool *spool);

enum spool_answer {
    SPOOL_ADDED,
    SPOOL_FULL,
    SPOOL_NEVER, /* the first line would not fit in an empty spool */
    SPOOL_FAILED,
};

/* Takes what it adds from the front of `lines`, and need not add all. */
enum spool_answer spool_add(struct spool *spool, struct slice *lines, struct error *error);

/* Lines of one run, with numbers that follow each other. */
struct spool_batch {
    struct text lines;
    uint64_t run, sequence;
    uint64_t damaged; /* lines before these that are gone */
};

/* The oldest lines, if any wait. Call it again only when they have all been delivered. */
bool spool_read(struct spool *spool, struct spool_batch *batch, struct error *error);
void spool_delivered(struct spool *spool, uint64_t lines);
