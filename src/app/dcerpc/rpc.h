/*
 * DCE/RPC, for flows of its own and for SMB's named pipes. A transaction is a call. Its request and
 * its response are each delivered once their fragments are joined, with the interface and the
 * operation that the request named.
 */
#pragma once

#include "call.h"
#include "wire/framing.h"

enum pdu_type {
    PDU_REQUEST = 0,
    PDU_RESPONSE = 2,
    PDU_FAULT = 3,
    PDU_REJECT = 6,
    PDU_BIND = 11,
    PDU_BIND_ACK = 12,
    PDU_BIND_NAK = 13,
    PDU_ALTER_CONTEXT = 14,
    PDU_ALTER_CONTEXT_RESPONSE = 15,
    PDU_AUTH3 = 16,
    PDU_LAST = 20,
};

/* The SMB header around a PDU. All zeros without SMB. */
struct rpc_envelope {
    uint64_t session;
    uint32_t tree, status;
    uint16_t command;
    uint8_t version;
    uint8_t status_form; /* enum smb_status_form */
};

/* The flow that carries the calls. */
struct rpc_carrier {
    uint64_t transactions;
    struct rpc_envelope envelopes[2]; /* the latest, by direction */
    /* Adds the carrier's own buffers to the message of a call. May be NULL. */
    void (*add_fields)(const struct rpc_carrier *carrier, struct proto_context *context,
                       const struct rpc_envelope *envelope);
};

/* A call or a bind. It is also the bytes of BUFFER_DCERPC_RECORD. */
struct rpc_call {
    uint64_t transaction;
    struct rpc_envelope envelope; /* of the request, with the status of the response */
    struct rpc_half {
        uint64_t stub_length;
        uint32_t fragments;
        uint8_t type;
    } halves[2];
    uint32_t identifier;
    uint16_t version, minor_version, operation;
    uint8_t interface[UUID_LENGTH], activity[UUID_LENGTH];
    uint8_t rpc_version[2];
    uint8_t flags; /* enum call_flag */
    bool unlogged;
};

/* An interface that a bind offers. BUFFER_DCERPC_OFFERS is an array of them. */
struct rpc_binding {
    uint8_t interface[UUID_LENGTH];
    uint32_t bound_by; /* the call */
    uint16_t context, version, minor_version;
    uint16_t result, reason;
    bool answered;
};

enum { RPC_RECENT_CALLS = 8 };

struct rpc_calls {
    struct rpc_call recent[RPC_RECENT_CALLS];
    uint32_t count;
};

#define RPC_DESCRIBED (BUFFER_BIT(BUFFER_DCERPC_RECORD) | BUFFER_BIT(BUFFER_DCERPC_OFFERS))

void rpc_begin_message(struct proto_context *context, const struct rpc_carrier *carrier,
                       const struct rpc_call *call, enum direction direction);
/* Does nothing if the call has been logged. `offers` are those of a bind. */
void rpc_log(struct proto_context *context, const struct rpc_carrier *carrier,
             struct rpc_call *call, struct slice offers);
void rpc_count_fragment(struct rpc_call *call, const struct rpc_carrier *carrier,
                        enum direction direction, uint8_t type, size_t stub_length);
/* `activity` is NULL on a connection. */
struct rpc_call *rpc_calls_find(struct rpc_calls *calls, uint32_t identifier,
                                const uint8_t *activity);
/* The call that it displaces is logged without a response. */
void rpc_calls_add(struct rpc_calls *calls, struct proto_context *context,
                   const struct rpc_carrier *carrier, const struct rpc_call *call);
void rpc_calls_log(struct rpc_calls *calls, struct proto_context *context,
                   const struct rpc_carrier *carrier);
/* Writes EVE's dcerpc object, if the message has a call. */
void rpc_describe(const struct message *message, struct text *json);

/* One direction's stub data, while its fragments come. */
struct rpc_stub {
    struct bytes data;
    struct rpc_call call;
    uint8_t little_endian;
    bool open;
    uint8_t prefix; /* bytes of the PDU's header with which the data begins */
};

static inline uint16_t rpc_load16(const uint8_t *at, bool little_endian)
{
    return little_endian ? load_le16(at) : load_be16(at);
}

static inline uint32_t rpc_load32(const uint8_t *at, bool little_endian)
{
    return little_endian ? load_le32(at) : load_be32(at);
}

/* Whether the two bytes name known formats for integers, characters and reals. */
static inline bool rpc_representation_valid(const uint8_t *at)
{
    return !(at[0] & 0xee) && at[1] <= 3;
}

static inline bool rpc_is_little_endian(uint8_t representation)
{
    return representation & 0x10;
}

void rpc_load_uuid(const uint8_t *at, bool little_endian, uint8_t uuid[UUID_LENGTH]);

/* Delivers what was gathered for another call, then begins this one. */
void rpc_stub_begin(struct rpc_stub *stub, struct proto_context *context,
                    const struct rpc_carrier *carrier, const struct rpc_call *call,
                    bool little_endian);
/* Counts a fragment in `waiting`, or in the stub's own call if that is NULL, and gives that call.
 */
struct rpc_call *rpc_stub_count(struct rpc_stub *stub, struct rpc_call *waiting,
                                const struct rpc_carrier *carrier, uint8_t type, size_t length);
void rpc_stub_add(struct rpc_stub *stub, struct proto_context *context,
                  const struct rpc_carrier *carrier, struct slice fragment, bool last);
/* Delivers the stub data of a call whose last fragment will not come. */
void rpc_stub_flush(struct rpc_stub *stub, struct proto_context *context,
                    const struct rpc_carrier *carrier);

/* A connection or a pipe. The functions work on context->direction. */
enum { RPC_HEADER = 16 };

struct rpc_association {
    struct rpc_carrier *carrier;
    struct bytes bindings; /* an array, oldest first */
    struct rpc_calls calls;
    struct rpc_call bind; /* the latest */
    uint8_t offer_count;  /* of that bind, until it is logged */
    bool server_finished;
    struct rpc_side {
        struct bytes held;
        struct rpc_stub stub;
        uint32_t skip;
        bool lost; /* looking for a header */
    } sides[2];
};

/* Whether RPC_HEADER bytes can begin a PDU of a connection. */
bool rpc_header_valid(const uint8_t *header);
/* A search needs this stricter test besides, or other data would pass by chance. */
bool rpc_header_typical(const uint8_t *header);
void rpc_association_parse(struct rpc_association *association, struct proto_context *context,
                           struct slice data);
void rpc_association_gap(struct rpc_association *association, struct proto_context *context,
                         uint64_t length);
void rpc_association_finish(struct rpc_association *association, struct proto_context *context,
                            enum direction direction);
void rpc_association_clear(struct rpc_association *association, struct pool *pool);

/* Calls over UDP. */
enum { RPC_DATAGRAM_HEADER = 80, RPC_DATAGRAM_VERSION = 4 };

struct rpc_datagrams {
    struct rpc_calls calls;
    struct rpc_activity {
        struct rpc_stub stub;
        uint32_t next_fragment;
    } sides[2];
};

bool rpc_datagram_valid(struct slice datagram);
void rpc_datagrams_parse(struct rpc_datagrams *datagrams, struct proto_context *context,
                         struct rpc_carrier *carrier, struct slice datagram);
