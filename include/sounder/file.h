/*
 * Bodies and files, for every protocol that carries them: gathers decoded bytes into overlapping
 * windows, stops at the limit, and keeps the size and digests. Where a window begins and ends
 * depends on the file's bytes and gaps alone, not on how they were cut. Where a rule's match can be
 * longer than the overlap, earlier bytes are kept too, and the last window brings them for a sweep.
 *
 * Which files are stored is known only to the merge, which the parser may be far ahead of. So every
 * file that might be stored, or that is a range of a longer one, is also handed on in pieces.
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
    FILE_MAGIC_BYTES = 4 << 10, /* that libmagic sees; its time grows with them */
    FILE_PIECE_SIZE = 128 << 10,
};

/* BUFFER_FILE_SIZE has the size in eight bytes, then this, and then a range if there is one. */
enum file_state { FILE_CLOSED = 1 << 0, FILE_TRUNCATED = 1 << 1, FILE_HAS_GAPS = 1 << 2 };
enum { FILE_SIZE_LENGTH = 9 };

static inline void file_write_size(uint8_t value[FILE_SIZE_LENGTH], uint64_t size, uint8_t state)
{
    for (unsigned i = 0; i < sizeof size; i++)
        value[i] = (uint8_t)(size >> (56 - 8 * i));
    value[FILE_SIZE_LENGTH - 1] = state;
}

/* Those that are known only at a file's end. */
#define FILE_END_BUFFERS                                                                           \
    (BUFFER_BIT(BUFFER_FILE_SIZE) | BUFFER_BIT(BUFFER_FILE_MD5) | BUFFER_BIT(BUFFER_FILE_SHA1) |   \
     BUFFER_BIT(BUFFER_FILE_SHA256))
#define FILE_BUFFERS                                                                               \
    (FILE_END_BUFFERS | BUFFER_BIT(BUFFER_FILE_DATA) | BUFFER_BIT(BUFFER_FILE_NAME) |              \
     BUFFER_BIT(BUFFER_FILE_MAGIC) | BUFFER_BIT(BUFFER_FILE_BEGUN))

/* The bytes from `start` to `end` of a longer file. */
struct file_range {
    uint64_t start, end;
    uint64_t total;    /* the longer file's size; 0 if its ranges cannot be joined */
    uint64_t identity; /* a hash of what names it */
};

/* The value of BUFFER_FILE_PIECE. The last piece comes in the message with MESSAGE_FILE_END. */
struct file_piece {
    uint8_t *data; /* whoever takes the message frees it, with free() */
    uint32_t length, capacity;
    uint64_t offset;
    uint64_t file; /* tells the open files of a flow apart, and has no other meaning */
    struct file_range range;
    bool first;
    bool storable;
    bool may_match_later; /* a rule may yet ask for the file */
    bool lost;            /* bytes are missing for want of memory, and no more will come */
};

struct file;

/*
 * Each window is delivered as all of `buffers`. If they include BUFFER_FILE_DATA it is a file, and
 * its messages carry `name` (copied; NULL data for none). NULL at the memory cap, which is counted.
 * The other functions accept a NULL file.
 */
struct file *file_open(struct proto_context *context, const struct body_limits *limits,
                       buffer_set buffers, struct slice name, uint32_t part);
/* Another file of the same name and transaction. `number` tells those apart, and is not 0. */
struct file *file_open_beside(const struct file *file, struct proto_context *context,
                              uint16_t number);
/* False once no rule or output needs more bytes, so that the caller can stop decoding. */
bool file_wants_more(const struct file *file);
void file_add(struct file *file, struct proto_context *context, struct file_owner owner,
              struct slice data);
/* Says how many bytes are to come, so that the window is allocated once. */
void file_expect(struct file *file, uint64_t length);
/* Before its first byte. */
void file_set_range(struct file *file, struct proto_context *context, struct file_range range);
/* How much of a body with this limit has to be decoded, since the store may want more. 0 is all. */
uint64_t file_read_limit(const struct proto_context *context, uint64_t limit);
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

enum { FILE_MOST_SIDS = 8 };

/* What the store has made of a file. */
struct file_storage {
    uint64_t id; /* from 1; 0 if it is not stored */
    uint32_t sid_count, sids[FILE_MOST_SIDS];
};

/* Writes the members of EVE's fileinfo object, from a message that carries a file. */
void file_describe(const struct message *message, const struct file_storage *storage,
                   struct text *json);
/* The buffers that file_describe needs. It also writes the digests that something else wanted. */
buffer_set file_described(void);
/* The SHA-256 of the bytes that were seen, in a file's last message; or NULL. */
const struct field *file_sha256(const struct message *message);

/* The running digests of one file: only those that are wanted. */
struct digests;

/* NULL at the memory cap. */
struct digests *digests_new(struct pool *pool, buffer_set wanted);
void digests_add(struct digests *digests, struct slice data);
void digests_free(struct digests *digests, struct pool *pool);

/* A file that was joined from ranges. */
struct joined_file {
    struct digests *digests;
    uint64_t size;
    struct slice magic; /* of its first range; NULL data for none */
};

/* Ends its digests. Gives a copy of the last message of one of its ranges that describes it. */
const struct message *file_joined_message(const struct joined_file *file,
                                          const struct message *of_range, struct arena *arena);

/* One thread's libmagic. The database is opened when the first file needs it. */
struct file_magic;

struct file_magic *file_magic_new(void);
void file_magic_free(struct file_magic *magic);
/* Whether this build has libmagic, and can read the database that the settings name. */
bool file_magic_check(const struct settings *settings, struct error *error);
