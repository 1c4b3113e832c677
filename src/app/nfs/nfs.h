/*
 * NFS 2, 3 and 4 over ONC RPC (RFC 5531). A transaction is a call with its reply, or all that is
 * read from or written to a file. nfs.c gathers a record, and calls.c reads its RPC header. A
 * file's data that lies beyond what was gathered streams to the file.
 */
#pragma once

#include "../file/ordered.h"
#include "wire/framing.h"
#include "xdr.h"

enum { NFS_PROGRAM = 100003, RPC_VERSION = 2, RPC_CALL = 0, RPC_REPLY = 1 };
enum { AUTH_UNIX = 1, AUTH_GSS = 6 };
enum { NFS_MAX_HANDLE = 128, NFS_NAME_BUCKETS = 64 };
enum nfs_setting { NFS_MOST_CALLS };

enum nfs_name { NAME_FILE, NAME_NEW, NAME_MACHINE, NAME_COUNT };

/* The bytes of BUFFER_NFS_RECORD. BUFFER_NFS_NAMES holds the names, one after the other. */
struct nfs_record {
    uint32_t xid, version, procedure;
    uint32_t flavor, uid, gid;
    uint32_t status, handle_hash;
    uint32_t chunks, last_xid; /* of a file */
    uint16_t name_lengths[NAME_COUNT];
    bool answered, denied, has_status, has_handle, renames;
    bool is_file, writes, last;
};

struct nfs_transaction {
    struct nfs_record record;
    struct bytes names;
    uint64_t number;
};

/* A call, or an operation of a compound, that waits for its reply. */
struct nfs_call {
    struct nfs_call *next;
    struct nfs_transaction logged;
    uint64_t file; /* the serial number of a file, or 0 */
    uint64_t offset;
    bool is_transaction; /* and so is logged by itself */
    bool wrapped;        /* for integrity, by RPCSEC_GSS */
};

struct nfs_handle {
    uint32_t length;
    uint8_t bytes[NFS_MAX_HANDLE];
};

/* What is read from a handle, or what is written to it. */
struct nfs_file {
    struct ordered_file ordered;
    struct nfs_file *next; /* the most recently used is first */
    struct nfs_transaction logged;
    struct nfs_handle handle;
    uint64_t serial;
    uint32_t waiting; /* calls, and data that is still to come */
    uint32_t parts;
};

struct nfs_side {
    struct bytes mark, held;
    uint32_t fragment_left;
    uint64_t tail; /* the serial number of the file that takes the bytes after those gathered */
    bool last_fragment;
    bool delivered; /* the current record has been read as far as it will be */
    bool lost;      /* looking for a record */
};

struct nfs {
    struct nfs_side sides[2];
    struct nfs_call *calls, **calls_end; /* oldest first */
    struct nfs_file *files;
    struct nfs_known_name *names[NFS_NAME_BUCKETS];
    struct early_total early;
    uint64_t transactions, serials;
    uint32_t call_count, file_count;
    bool server_finished;
};

/* One call or reply, while it is read. */
struct nfs_message {
    struct nfs *nfs;
    struct proto_context *context;
    struct xdr xdr;
    bool partial; /* more of it is to come, or is lost */
    bool wrapped;
    struct nfs_record record; /* what the RPC header says */
    struct slice machine;
};

/* What a call names. Each may be empty. */
struct nfs_subject {
    struct slice handle, name, new_name;
};

/* calls.c */
void nfs_read_message(struct nfs *nfs, struct proto_context *context, struct slice bytes,
                      bool partial);
void nfs_transaction_fill(struct nfs_transaction *transaction, const struct nfs_message *message,
                          struct nfs_subject subject);
/* Shows it to rules. */
void nfs_transaction_start(struct nfs_transaction *transaction, const struct nfs_message *message);
void nfs_begin_message(const struct nfs_transaction *transaction, struct proto_context *context,
                       enum direction direction, bool fresh);
/* Queues a call of message->record.procedure. NULL at the memory cap. */
struct nfs_call *nfs_call_begin(const struct nfs_message *message, struct nfs_subject subject,
                                bool is_transaction);
/* The link to the oldest call with the reply's number, and with `procedure` unless that is
 * NFS_ANY_PROCEDURE. It points to NULL if there is none. */
#define NFS_ANY_PROCEDURE UINT32_MAX
struct nfs_call **nfs_call_find(const struct nfs_message *message, uint32_t procedure);
/* `reply` says how it was answered, and is NULL if it was not. */
void nfs_call_end(struct nfs *nfs, struct proto_context *context, struct nfs_call **link,
                  const struct nfs_record *reply);
void nfs_calls_free(struct nfs *nfs, struct pool *pool);

/* The first failure stays. */
static inline void nfs_record_answer(struct nfs_record *record, const struct nfs_record *reply)
{
    if (record->denied || record->status)
        return;
    record->answered = true;
    record->denied = reply->denied;
    record->has_status = reply->has_status;
    record->status = reply->status;
}

static inline struct slice nfs_file_name(const struct nfs_transaction *transaction)
{
    return slice_head(bytes_slice(&transaction->names),
                      transaction->record.name_lengths[NAME_FILE]);
}

/* nfs3.c, which has version 2 too, and nfs4.c. A reply's readers may leave its calls to be ended.
 */
void nfs3_read_call(struct nfs_message *message);
void nfs3_read_reply(struct nfs_message *message, struct nfs_call *call);
void nfs4_read_call(struct nfs_message *message);
void nfs4_read_reply(struct nfs_message *message);

/* files.c */
uint32_t nfs_hash(struct slice handle);
void nfs_name_learn(const struct nfs_message *message, struct slice handle, struct slice name);
/* Empty if it is not known. */
struct slice nfs_name_of(const struct nfs *nfs, struct slice handle);
void nfs_read_requested(const struct nfs_message *message, struct slice handle, uint64_t offset);
/* These two take the data from message->xdr. `stable` data needs no COMMIT. */
void nfs_read_answered(struct nfs_message *message, const struct nfs_call *call, bool at_end);
void nfs_write_requested(struct nfs_message *message, struct slice handle, uint64_t offset,
                         bool stable);
void nfs_commit_requested(const struct nfs_message *message, struct slice handle);
/* NULL if it has been ended. */
struct nfs_file *nfs_file_by_serial(const struct nfs *nfs, uint64_t serial);
/* A call of the file is over. Ends the file if that was its last. */
void nfs_file_answered(struct nfs *nfs, struct proto_context *context, struct nfs_file *file,
                       const struct nfs_record *reply);
void nfs_files_end(struct nfs *nfs, struct proto_context *context);
void nfs_files_free(struct nfs *nfs, struct pool *pool);

/* describe.c */
void nfs_describe(const struct message *message, const struct proto_config *config,
                  struct text *json);
