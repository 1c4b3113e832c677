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
    PDU_BIND = 11,
    PDU_BIND_ACK = 12,
    PDU_BIND_NAK = 13,
    PDU_ALTER_CONTEXT = 14,
    PDU_ALTER_CONTEXT_RESPONSE = 15,
    PDU_AUTH3 = 16,
    PDU_LAST = 20,
};

/* The flow that carries the calls. */
struct rpc_carrier {
    uint64_t transactions;
    uint8_t smb_version; /* 0 without SMB */
};

struct rpc_call {
    uint64_t transaction;
    uint32_t identifier;
    uint16_t version, operation;
    uint8_t interface[UUID_LENGTH];
    uint8_t flags; /* enum call_flag */
};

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
void rpc_stub_add(struct rpc_stub *stub, struct proto_context *context,
                  const struct rpc_carrier *carrier, struct slice fragment, bool last);
/* Delivers the stub data of a call whose last fragment will not come. */
void rpc_stub_flush(struct rpc_stub *stub, struct proto_context *context,
                    const struct rpc_carrier *carrier);
/* Writes the members of EVE's dcerpc object. */
void rpc_describe(struct slice call, struct text *json);

/* A connection or a pipe. The functions work on context->direction. */
enum { RPC_HEADER = 16, RPC_RECENT_CALLS = 8 };

struct rpc_association {
    struct rpc_carrier *carrier;
    struct bytes bindings; /* an array, oldest first */
    struct rpc_call recent[RPC_RECENT_CALLS];
    uint32_t call_count;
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
enum { RPC_DATAGRAM_HEADER = 80 };

struct rpc_datagrams {
    struct rpc_activity {
        struct rpc_stub stub;
        uint8_t activity[UUID_LENGTH];
        uint32_t next_fragment;
    } sides[2];
};

bool rpc_datagram_valid(struct slice datagram);
void rpc_datagrams_parse(struct rpc_datagrams *datagrams, struct proto_context *context,
                         struct rpc_carrier *carrier, struct slice datagram);
