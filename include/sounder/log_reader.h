/*
 * The lines of an EVE log, from a file, plain or gzipped, from standard input ("-"), or from a
 * Kafka topic ("kafka://BROKERS/TOPIC").
 *
 * A source is one or more streams, each in the order in which one sensor wrote it. A file is one
 * stream. A topic has one for each sensor's output, without duplicates, and ends where the topic
 * ended when it was opened. Streams are read independently of each other, in bounded memory.
 */
#pragma once

#include "sounder/error.h"
#include "sounder/slice.h"

enum { LOG_LONGEST_LINE = 8 << 20 };

struct log_line {
    struct slice text; /* without the newline; good until the next line of the same stream */
    uint64_t number;   /* in its stream, from 1 */
    bool lost;         /* too long, or where a compressed file breaks off; it has no text */
};

enum log_passes {
    LOG_ONE_PASS,
    LOG_MANY_PASSES, /* a pipe is then copied to a temporary file */
};

enum log_step { LOG_LINE, LOG_END, LOG_FAILED };

struct log_reader;

struct log_reader *log_reader_open(const char *source, enum log_passes passes, struct error *error);
/* Accepts NULL. */
void log_reader_close(struct log_reader *reader);
/* For messages. It holds no secret, as `source` may, and lasts as long as the reader. */
const char *log_reader_name(const struct log_reader *reader);
/* A file's folder, from the root; else NULL. */
const char *log_reader_folder(const struct log_reader *reader);
/* An empty topic has none. */
size_t log_reader_streams(const struct log_reader *reader);
/* Who wrote a stream, if the source tells; else NULL. Untrusted. Streams may share a sensor. */
const char *log_reader_sensor(const struct log_reader *reader, size_t stream);
enum log_step log_reader_next(struct log_reader *reader, size_t stream, struct log_line *line,
                              struct error *error);
/* Starts all streams again. They end where they ended before, though the log may have grown. */
bool log_reader_rewind(struct log_reader *reader, struct error *error);
