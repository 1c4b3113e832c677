/* The lines of a log, plain or gzipped, as often as they are wanted. */
#pragma once

#include "sounder/error.h"
#include "sounder/slice.h"

enum { LOG_LONGEST_LINE = 8 << 20 };

struct log_file {
    const char *path;
    char *folder; /* from the root; NULL for a pipe or the standard input */
    int descriptor;
    uint64_t lines; /* that the first reading found; later ones stop there, as a log may grow */
    bool was_read;
};

struct log_line {
    struct slice text;
    uint64_t number; /* from 1 */
    bool lost;       /* too long, or where a compressed file breaks off; it has no text */
};

typedef void log_visitor(void *context, const struct log_line *line);

/* What cannot be read twice, such as a pipe, is copied to a temporary file. */
bool log_file_open(struct log_file *file, const char *path, struct error *error);
bool log_file_read(struct log_file *file, log_visitor *visit, void *context, struct error *error);
void log_file_close(struct log_file *file);
