/*
 * Bodies and files, for every protocol that carries them: gathers decoded bytes into overlapping
 * windows, stops at the limit, and keeps the size and digests. Where a window begins and ends
 * depends on the file's bytes and gaps alone, not on how they were cut. Where a rule's match can be
 * longer than the overlap, earlier bytes are kept too, and the last window brings them for a sweep.
 */
#pragma once

#include "sounder/proto.h"

struct file_owner {
    /* Calls message_begin, and adds the transaction's other buffers as known. */
    void (*begin_message)(void *owner, struct proto_context *context);
    void *owner;
};

enum {
    FILE_OVERLAP = 4 << 10,     /* bytes that a window repeats of the one before */
    FILE_LEAST_STEP = 32 << 10, /* new bytes in each later window, so that little is rescanned */
    FILE_MAX_WINDOW = 16 << 20, /* whatever the settings say */
    FILE_MAX_NAME = 4096,
};

/* BUFFER_FILE_SIZE has the size in eight bytes, then this, and then a range if there is one. */
enum file_state { FILE_CLOSED = 1 << 0, FILE_TRUNCATED = 1 << 1, FILE_HAS_GAPS = 1 << 2 };
enum { FILE_SIZE_LENGTH = 9 };

#define FILE_BUFFERS                                                                               \
    (BUFFER_BIT(BUFFER_FILE_DATA) | BUFFER_BIT(BUFFER_FILE_NAME) | BUFFER_BIT(BUFFER_FILE_SIZE) |  \
     BUFFER_BIT(BUFFER_FILE_MD5) | BUFFER_BIT(BUFFER_FILE_SHA1) | BUFFER_BIT(BUFFER_FILE_SHA256))

struct file;

/*
 * Each window is delivered as all of `buffers`. If they include BUFFER_FILE_DATA it is a file, and
 * its messages carry `name` (copied; NULL data for none). NULL at the memory cap, which is counted.
 * The other functions accept a NULL file.
 */
struct file *file_open(struct proto_context *context, const struct body_limits *limits,
                       buffer_set buffers, struct slice name, uint32_t part);
/* False once no rule or output needs more bytes, so that the caller can stop decoding. */
bool file_wants_more(const struct file *file);
void file_add(struct file *file, struct proto_context *context, struct file_owner owner,
              struct slice data);
/* Says how many bytes are to come, so that the window is allocated once. */
void file_expect(struct file *file, uint64_t length);
/* Says that these are the bytes from `start` to `end` of a longer file. */
void file_set_range(struct file *file, uint64_t start, uint64_t end);
/* For a decoder to write at most *room bytes in place, then call file_commit. NULL if no more is
 * wanted. */
uint8_t *file_space(struct file *file, struct proto_context *context, size_t *room);
void file_commit(struct file *file, struct proto_context *context, struct file_owner owner,
                 size_t length);
/* The bytes of the latest window. */
struct slice file_window(const struct file *file);
void file_gap(struct file *file, struct proto_context *context, struct file_owner owner,
              uint64_t length);
/* Delivers the rest and frees the file. `whole` is false if it was cut short. */
void file_close(struct file *file, struct proto_context *context, struct file_owner owner,
                bool whole);
/* As file_add and file_close of a whole file, but a small one is inspected where it lies. */
void file_close_with(struct file *file, struct proto_context *context, struct file_owner owner,
                     struct slice last);
void file_free(struct file *file, struct pool *pool);
/* Writes the members of EVE's fileinfo object, from a message that carries a file. */
void file_describe(const struct message *message, struct text *json);
/* The buffers that file_describe needs. It also writes the digests that something else wanted. */
buffer_set file_described(void);
