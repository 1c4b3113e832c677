/*
 * Reads one capture into buffers, where its frames stay. The record that a buffer's end cuts is
 * the only thing copied.
 */
#pragma once

#include "buffer.h"
#include "format.h"
#include "input.h"

enum read_status {
    READ_FRAMES,
    READ_NOTHING, /* not yet: call again */
    READ_END,
    READ_CUT,
    READ_DAMAGED, /* this and the next set the error */
    READ_FAILED,
};

struct reader {
    struct input *input; /* NULL while closed */
    struct format format;
    struct read_buffers *buffers;
    struct read_buffer *buffer; /* holds the frames of the last batch */
    struct slice unparsed;
};

bool reader_open(struct reader *reader, const char *path, struct read_buffers *buffers,
                 struct counters *counters, struct error *error);
void reader_close(struct reader *reader);
/* Reads at most once. `patience` is as for input_read, and becomes negative if a pipe is dry. */
enum read_status reader_next(struct reader *reader, struct batch *batch, int *patience,
                             struct error *error);
/* For a plain file: where its next record begins, and going on with the one at `offset`. */
uint64_t reader_position(const struct reader *reader);
bool reader_seek(struct reader *reader, uint64_t offset, struct error *error);
