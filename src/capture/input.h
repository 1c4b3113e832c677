/* The bytes of a file or a pipe, unpacked if they are compressed. */
#pragma once

#include "decompress.h"
#include "mapping.h"

enum input_status {
    INPUT_DATA,
    INPUT_IDLE,
    INPUT_END,
    INPUT_CUT,     /* the end, inside a compressed stream */
    INPUT_DAMAGED, /* this and the next set the error */
    INPUT_FAILED,
};

struct input;

/* "-" is standard input. */
struct input *input_open(const char *path, struct error *error);
void input_close(struct input *input);
/* Waits for a pipe at most *patience milliseconds, and sets that to 0 once it has. */
enum input_status input_read(struct input *input, uint8_t *out, size_t room, size_t *got,
                             int *patience, struct error *error);
/* Bytes taken from the file itself. */
uint64_t input_position(const struct input *input);
/* Those of the file that input_read has yet to come to. Of a pipe, only what was taken ahead. */
uint64_t input_left(const struct input *input);

/* Where a regular file that is not packed ends, or 0 for any other input. The rest is for those. */
uint64_t input_plain_size(const struct input *input);
uint64_t input_offset(const struct input *input);
bool input_seek(struct input *input, uint64_t offset, struct error *error);
/* The file in memory, with these bytes ready. Once that has failed, it is NULL for good. */
struct mapping *input_map(struct input *input, uint64_t start, uint64_t end);
/* Any thread. False unless all the bytes were there. */
bool input_read_at(const struct input *input, uint64_t offset, uint8_t *out, size_t length);
