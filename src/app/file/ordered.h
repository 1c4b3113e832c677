/*
 * Puts reads and writes in the file's order. Clients of file servers send several at once, in any
 * order. Bytes that come again may differ, so they make a second file while the first goes on. Only
 * going back to the start ends the first.
 */
#pragma once

#include "sounder/file.h"

enum { ORDERED_USUAL_PIECES = 64, ORDERED_USUAL_BYTES = 4 << 20 };

/* What waits for earlier bytes, in all the files that share it. */
struct early_total {
    uint64_t bytes;
    uint32_t pieces;
};

struct ordered_file;

/* The protocol's part. Its own struct begins with the struct ordered_file. */
struct ordered_owner {
    /* Calls file_open. */
    struct file *(*open)(struct ordered_file *file, struct proto_context *context);
    /* As in struct file_owner, with the struct ordered_file. */
    void (*begin_message)(void *file, struct proto_context *context);
    /* Whether one more piece, of file->left bytes, may wait. If not, it counts that. */
    bool (*may_wait)(const struct ordered_file *file, struct proto_context *context);
    enum counter overlap;
};

/* Start it zeroed, with `owner` and `total` set. */
struct ordered_file {
    const struct ordered_owner *owner;
    struct early_total *total;
    struct file *file;
    struct early_piece *early;   /* pieces that came before their turn, by offset */
    struct early_piece *filling; /* the one that takes the current read or write, or NULL */
    uint64_t offset;             /* of the next byte that `file` takes */
    uint64_t position;           /* of the next byte of the current read or write */
    uint32_t left;               /* of the current read or write */
    struct {
        struct file *file;
        uint64_t offset, end; /* of the bytes that it still takes */
        uint16_t number;
    } again;
};

/* A read or write is one seek, and then adds and gaps that make up its length. */
void ordered_file_seek(struct ordered_file *file, struct proto_context *context, uint64_t offset,
                       uint32_t length);
void ordered_file_add(struct ordered_file *file, struct proto_context *context, struct slice data);
void ordered_file_gap(struct ordered_file *file, struct proto_context *context, uint32_t length);
/* Delivers the rest, and then the log event. The next seek begins a new file. */
void ordered_file_close(struct ordered_file *file, struct proto_context *context, bool whole);
void ordered_file_free(struct ordered_file *file, struct pool *pool);
