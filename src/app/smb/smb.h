/*
 * SMB, as far as rules need it: logins, trees, and what is read from and written to files and
 * pipes. smb.c cuts the stream into units: an SMB 1 record, or one command of an SMB 2 record. Only
 * a unit's head is gathered for smb1.c or smb2.c; data beyond it streams to its handle.
 */
#pragma once

#include "../dcerpc/rpc.h"
#include "sounder/file.h"

enum { SMB_FILE_ID = 16, SMB_TREES = 32 };
enum { SMB1_HEADER = 32, SMB2_HEADER = 64 };

enum smb_kind { KIND_UNKNOWN, KIND_DISK, KIND_PIPE };

/* What travels of a handle's contents in one direction. */
struct smb_file {
    struct smb_handle *handle;
    struct file *file;
    struct smb_piece *early;   /* pieces that came before their turn, by offset */
    struct smb_piece *filling; /* the one that takes the current read or write, or NULL */
    uint64_t transaction;
    uint64_t offset;   /* of the next byte that `file` takes */
    uint64_t position; /* of the next byte of the current read or write */
    uint32_t left;     /* of the current read or write */
};

/* An open file or pipe. Others hold its serial number, since it may be closed at any time. */
struct smb_handle {
    struct smb_handle *next; /* the most recently used is first */
    struct smb *smb;
    uint64_t serial;
    uint64_t size; /* when it was opened */
    uint8_t id[SMB_FILE_ID];
    struct bytes name;
    struct rpc_association *pipe;
    struct smb_file files[2]; /* by direction */
    uint8_t kind;
    bool has_id;
};

/* A request whose response matters. */
struct smb_request {
    struct smb_request *next;
    uint64_t message;
    uint64_t handle; /* a serial number, or 0 */
    uint64_t offset;
};

struct smb_side {
    struct bytes held;
    uint32_t record_left; /* after the current unit */
    uint32_t unit_left;   /* after its head */
    struct smb_tail {
        uint64_t handle;
        uint32_t skip, length; /* within unit_left */
    } tail;
    bool lost;       /* looking for a record */
    uint64_t recent; /* the last eight bytes, while lost */
};

struct smb {
    struct rpc_carrier carrier;
    struct smb_side sides[2];
    struct smb_handle *handles;
    struct smb_request *requests; /* oldest first */
    struct bytes unconfirmed;     /* the path of a tree of pipes, until the server agrees */
    uint64_t serials;
    uint16_t handle_count, request_count;
    uint32_t early_count, early_bytes; /* of all files */
    uint32_t tree_count;
    struct smb_tree {
        uint32_t id;
        uint8_t kind;
    } trees[SMB_TREES]; /* the latest */
};

struct smb_unit {
    struct smb *smb;
    struct proto_context *context;
    struct slice head;
    size_t length;
    uint64_t message; /* the same in a request and its response */
    uint32_t tree;
};

/* smb1.c and smb2.c. The head's length follows from the header and, in SMB 1, two more bytes. */
size_t smb1_head_length(const uint8_t *header);
size_t smb2_head_length(const uint8_t *header);
/* False if the unit is malformed. */
bool smb1_read(struct smb_unit *unit);
bool smb2_read(struct smb_unit *unit);

/* names.c. Text comes as ASCII or UTF-16, and loses its zero bytes, as in Suricata. */
struct slice smb_text(struct proto_context *context, struct slice raw);
/* Checks the direction, and tells smb.version rules of the unit. False if it is to be ignored. */
bool smb_begin_unit(const struct smb_unit *unit, uint8_t version, bool response);
void smb_begin_message(struct smb *smb, struct proto_context *context, enum direction direction,
                       uint64_t transaction);
void smb_login(const struct smb_unit *unit, struct slice security);
void smb_tree_requested(const struct smb_unit *unit, struct slice path, bool pipes);
/* As in Suricata, a tree also counts as a share unless the server says in time that it is not. */
void smb_tree_unconfirmed(struct smb *smb, struct proto_context *context);
void smb_tree_connected(struct smb *smb, uint32_t id, enum smb_kind kind);
enum smb_kind smb_tree_kind(const struct smb_unit *unit);

/* handles.c. Each accepts a NULL handle, which is what the memory cap gives. */
void smb_expect_response(const struct smb_unit *unit, struct smb_request request);
/* Removes the request that a response answers. It is zeroed if there is none. */
struct smb_request smb_take_request(const struct smb_unit *unit);
/* A handle whose identifier the response will bring. */
void smb_handle_requested(const struct smb_unit *unit, struct slice name);
void smb_handle_opened(struct smb_handle *handle, struct slice id, uint64_t size);
/* One that was opened unseen is made now. An identifier of all ones means the latest handle. */
struct smb_handle *smb_handle_by_id(const struct smb_unit *unit, struct slice id);
struct smb_handle *smb_handle_by_serial(struct smb *smb, uint64_t serial);

static inline uint64_t smb_handle_serial(const struct smb_handle *handle)
{
    return handle ? handle->serial : 0;
}

/* `length` bytes at `start` in the unit belong at `offset` in the file. False if it lacks them. */
bool smb_transfer(const struct smb_unit *unit, struct smb_handle *handle, uint64_t offset,
                  size_t start, size_t length);
void smb_handle_add(struct smb_handle *handle, struct proto_context *context, struct slice data);
void smb_handle_gap(struct smb_handle *handle, struct proto_context *context, uint32_t length);
/* Delivers what is pending in one direction. */
void smb_handle_finish(struct smb_handle *handle, struct proto_context *context,
                       enum direction direction, bool whole);
/* The client asks to close it. Reads that it sent before may still be answered. */
void smb_handle_closing(const struct smb_unit *unit, struct smb_handle *handle);
void smb_handle_close(struct smb_handle *handle, struct proto_context *context, bool whole);
void smb_handles_free(struct smb *smb, struct pool *pool);

/* files.c. A read or write is one seek, and then adds and gaps that make up its length. */
void smb_file_seek(struct smb_file *file, struct proto_context *context, uint64_t offset,
                   uint32_t length);
void smb_file_add(struct smb_file *file, struct proto_context *context, struct slice data);
void smb_file_gap(struct smb_file *file, struct proto_context *context, uint32_t length);
void smb_file_close(struct smb_file *file, struct proto_context *context, bool whole);
void smb_file_free(struct smb_file *file, struct pool *pool);
