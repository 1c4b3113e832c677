/*
 * SMB 1, 2 and 3. A transaction is a command with its response, a call on a pipe, or all that is
 * read from or written to a file. smb.c cuts the stream into units: an SMB 1 record, or one command
 * of an SMB 2 record. Only a unit's head is gathered for smb1.c or smb2.c; data beyond it streams
 * to its handle.
 */
#pragma once

#include "../file/ordered.h"
#include "record.h"

enum { SMB_TREES = 32, SMB1_NEGOTIATE = 0x72 };
enum { SMB1_HEADER = 32, SMB2_HEADER = 64 };

enum smb_kind { KIND_UNKNOWN, KIND_DISK, KIND_PIPE };

/* A request whose response matters. */
struct smb_request {
    struct smb_request *next;
    uint64_t message, transaction;
    uint64_t handle; /* a serial number, or 0 */
    uint64_t offset;
    struct smb_record record;
    struct bytes notes;
    enum { SEQUEL_USUAL, SEQUEL_NO_RESPONSE, SEQUEL_ANOTHER_RESPONSE } sequel;
};

/* What travels of a handle's contents in one direction. */
struct smb_file {
    struct ordered_file ordered;
    struct smb_handle *handle;
    struct smb_request logged;
    uint64_t messages[2]; /* the numbers of the first write and of the latest */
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
    uint32_t tree;
    uint8_t kind;
    uint8_t id_length; /* 0 until it is known */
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
    struct smb_request *requests, **requests_end; /* oldest first */
    struct smb_request unconfirmed;               /* a tree of pipes, until the server agrees */
    struct bytes unconfirmed_path;
    struct smb_dialect dialect;
    struct early_total early[2]; /* by direction */
    uint64_t serials;
    uint16_t handle_count, request_count;
    uint8_t told[2];     /* the version that rules last saw, by direction */
    uint8_t negotiating; /* the version of an unanswered negotiation, or 0 */
    bool overflowed, server_finished;
    uint32_t tree_count;
    struct smb_tree {
        struct bytes path;
        uint32_t id;
        uint8_t kind;
    } trees[SMB_TREES]; /* the latest */
};

struct smb_unit {
    struct smb *smb;
    struct proto_context *context;
    struct smb_request *request; /* of the current command, or the one that it answers */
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
/* Keeps the header, and checks the direction. False if the unit is to be ignored. */
bool smb_begin_unit(const struct smb_unit *unit, struct rpc_envelope header, bool response);
void smb_tree_requested(const struct smb_unit *unit, struct slice path, struct slice service);
/* As in Suricata, a tree also counts as a share unless the server says in time that it is not. */
void smb_tree_unconfirmed(struct smb *smb, struct proto_context *context);
void smb_tree_connected(const struct smb_unit *unit, enum smb_kind kind);
enum smb_kind smb_tree_kind(const struct smb_unit *unit);
/* Empty if it is not known. */
struct slice smb_tree_path(const struct smb *smb, uint32_t id);
/* Begins the record of a change to a file, which is named by `handle` if that is not NULL. */
struct smb_record *smb_change_begin(const struct smb_unit *unit, enum smb_record_kind kind,
                                    const struct smb_handle *handle, struct slice id);

/* login.c */
void smb_negotiation_begin(const struct smb_unit *unit);
void smb_login(const struct smb_unit *unit, struct slice security);

/* requests.c. Each command is read between these two. The second queues a request, and logs a
 * response. */
void smb_command_begin(const struct smb_unit *unit, uint16_t command);
void smb_command_end(const struct smb_unit *unit);
/* Makes the waiting request with the unit's message number the unit's own. False if there is none.
 */
bool smb_take_request(const struct smb_unit *unit, uint16_t command);
/* Makes the unit's request a transaction, which will be logged. */
struct smb_record *smb_record_begin(const struct smb_unit *unit, enum smb_record_kind kind);
void smb_note(struct bytes *notes, struct proto_context *context, unsigned tag, struct slice text);
void smb_add_record(const struct smb *smb, struct proto_context *context, struct smb_record *record,
                    struct slice notes);
void smb_begin_message(const struct smb *smb, struct proto_context *context,
                       enum direction direction, struct smb_request *request);
/* Has smb.version rules try the message that is being built. */
void smb_renew_version(struct smb *smb, struct proto_context *context);
/* Logs them without a response. */
void smb_requests_give_up(struct smb *smb, struct proto_context *context);
void smb_requests_free(struct smb *smb, struct pool *pool);

static inline void smb_unit_note(const struct smb_unit *unit, unsigned tag, struct slice text)
{
    smb_note(&unit->request->notes, unit->context, tag, text);
}

static inline void smb_record_id(struct smb_record *record, struct slice id)
{
    record->id_length = (uint8_t)MIN_OF(id.length, sizeof record->id);
    if (id.length)
        memcpy(record->id, id.data, record->id_length);
}

/* From the CreateOptions and the CreateDisposition that both versions have. */
static inline void smb_create_requested(const struct smb_unit *unit, uint32_t disposition,
                                        uint32_t options)
{
    enum { DIRECTORY = 1, DELETE_ON_CLOSE = 0x1000 };
    struct smb_record *record = smb_record_begin(unit, RECORD_CREATE);
    record->detail = disposition;
    record->directory = options & DIRECTORY;
    record->deletes = options & DELETE_ON_CLOSE;
}

/* `at` has the four times, in both versions. */
static inline void smb_create_answered(const struct smb_unit *unit, struct slice id,
                                       const uint8_t *at, uint64_t size)
{
    struct smb_record *record = &unit->request->record;
    smb_record_id(record, id);
    for (size_t i = 0; i < COUNT_OF(record->times); i++)
        record->times[i] = load_le64(at + 8 * i);
    record->size = size;
}

/* handles.c. Each accepts a NULL handle, which is what the memory cap gives. */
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
/* The server has no bytes at the offset that the unit's request asked for. */
void smb_read_at_end(const struct smb_unit *unit, struct smb_handle *handle);
void smb_handle_add(struct smb_handle *handle, struct proto_context *context, struct slice data);
void smb_handle_gap(struct smb_handle *handle, struct proto_context *context, uint32_t length);
/* Delivers what is pending in one direction. */
void smb_handle_finish(struct smb_handle *handle, struct proto_context *context,
                       enum direction direction, bool whole);
/* The client asks to close it. Reads that it sent before may still be answered. */
void smb_handle_closing(const struct smb_unit *unit, struct smb_handle *handle);
void smb_handle_close(struct smb_handle *handle, struct proto_context *context, bool whole);
void smb_handles_free(struct smb *smb, struct pool *pool);

/* files.c */
void smb_files_start(struct smb_handle *handle);
/* Gives a response's status to the file whose writes had its message number. */
void smb_write_answered(const struct smb_unit *unit);
/* Raises `anomaly` if a transfer in `direction` is larger than the server or the settings allow. */
void smb_check_size(const struct smb_unit *unit, enum direction direction, uint32_t length,
                    enum counter anomaly);
