/* What the kinds of source share. */
#pragma once

#include "sounder/log_reader.h"

/* The first member of each kind's own state, which is one allocation. */
struct log_reader {
    const struct reader_type *type;
    char *name, *folder;
    size_t streams;
};

struct reader_type {
    size_t size;
    bool (*open)(struct log_reader *reader, const char *source, enum log_passes passes,
                 struct error *error);
    enum log_step (*next)(struct log_reader *reader, size_t stream, struct log_line *line,
                          struct error *error);
    bool (*rewind)(struct log_reader *reader, struct error *error);
    const char *(*sensor)(const struct log_reader *reader, size_t stream); /* may be NULL */
    /* Also after `open` has failed. May be NULL. */
    void (*close)(struct log_reader *reader);
};

#define TOPIC_PREFIX "kafka://"

extern const struct reader_type reader_file, reader_topic;

/* A file without a name in TMPDIR, or -1. */
int scratch_create(struct error *error);
bool scratch_append(int file, struct slice bytes, struct error *error);
/* Gives `errno` as the cause. */
bool scratch_fail(struct error *error);
