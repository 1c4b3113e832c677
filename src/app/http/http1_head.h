/* The syntax of an HTTP/1 head, and what it says about the length of the body. */
#pragma once

#include "head.h"

/* Lines without their ends. Those past the most are only part of `raw`. */
struct lines {
    struct slice raw;
    uint32_t count;
    bool too_many;
    struct slice list[HEADERS_MAX + 1];
};

/* Splits up to the first empty line. False if there is none. */
bool lines_split_head(struct lines *lines, struct slice data);
/* Splits all, as for a head that was cut short or is followed by its trailers. */
void lines_split_all(struct lines *lines, struct slice data);
/* NULL at the memory cap. */
struct head *http1_read_head(const struct lines *lines, struct proto_context *context);

enum framing { FRAMING_NONE, FRAMING_LENGTH, FRAMING_CHUNKS, FRAMING_UNTIL_CLOSE };

enum framing http1_framing(const struct head *head, struct proto_context *context,
                           uint64_t *length);
