/*
 * The buffers of a request's or a response's head, for HTTP/1 and HTTP/2 alike. They live in one
 * block, and most are slices of one normalised text, so keeping them for the body costs nothing.
 */
#pragma once

#include "headers.h"

enum { HEAD_MAX_BYTES = 128 << 10 };

/* A part that is absent has NULL data. */
struct first_line {
    struct slice text, version;
    struct slice method, target; /* of a request */
    struct slice code, reason;   /* of a response */
};

struct head {
    size_t size;
    struct slice raw; /* HTTP/1: as sent. HTTP/2: the headers, as lines */
    struct first_line line;
    struct slice path;                 /* normalised */
    struct slice values[HEADER_KINDS]; /* with their repeats joined */
    uint32_t field_count;
    uint32_t summary_count; /* a request's first fields, which its response repeats */
    struct field fields[];
};

/*
 * `raw` is an HTTP/1 head, and `line` lies in it. For HTTP/2 both are empty, and the first line is
 * made up from the headers. NULL at the memory cap, which is counted.
 */
struct head *head_new(struct proto_context *context, const struct headers *headers,
                      struct slice raw, const struct first_line *line);
/* These accept NULL. */
void head_free(struct head *head, struct pool *pool);
void head_add_fresh(const struct head *head, struct proto_context *context);
void head_add_known(const struct head *head, struct proto_context *context);
void head_add_summary(const struct head *head, struct proto_context *context);
/* From 100 to 999, or 0. */
unsigned head_status(const struct head *head);
