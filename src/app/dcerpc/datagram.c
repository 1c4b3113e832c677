/* The connectionless protocol, in which every datagram names its interface and operation. */
#include "numbers/dcerpc.h"
#include "rpc.h"

enum { FLAG_LAST_FRAGMENT = 0x02, FLAG_FRAGMENT = 0x04, LAST_DATAGRAM_TYPE = 10 };

enum {
    AT_TYPE = 1,
    AT_FLAGS = 2,
    AT_REPRESENTATION = 4,
    AT_INTERFACE = 24,
    AT_ACTIVITY = 40,
    AT_VERSION = 60,
    AT_SEQUENCE = 64,
    AT_OPERATION = 68,
    AT_LENGTH = 74,
    AT_FRAGMENT = 76,
};

bool rpc_datagram_valid(struct slice datagram)
{
    const uint8_t *header = datagram.data;
    return datagram.length >= RPC_DATAGRAM_HEADER && header[0] == 4 &&
           header[AT_TYPE] <= LAST_DATAGRAM_TYPE &&
           rpc_representation_valid(header + AT_REPRESENTATION);
}

static bool same_call(const struct rpc_activity *side, const uint8_t *header, uint32_t sequence)
{
    return side->stub.call.flags && side->stub.call.identifier == sequence &&
           memcmp(side->activity, header + AT_ACTIVITY, UUID_LENGTH) == 0;
}

static struct rpc_call identify_call(const struct rpc_datagrams *datagrams,
                                     struct rpc_carrier *carrier, const uint8_t *header)
{
    bool little_endian = rpc_is_little_endian(header[AT_REPRESENTATION]);
    struct rpc_call call = {
        .identifier = rpc_load32(header + AT_SEQUENCE, little_endian),
        .version = (uint16_t)rpc_load32(header + AT_VERSION, little_endian),
        .operation = rpc_load16(header + AT_OPERATION, little_endian),
        .flags = CALL_HAS_INTERFACE | CALL_HAS_OPERATION,
    };
    rpc_load_uuid(header + AT_INTERFACE, little_endian, call.interface);
    const struct rpc_activity *request = &datagrams->sides[TO_SERVER];
    call.transaction = same_call(request, header, call.identifier) ? request->stub.call.transaction
                                                                   : carrier->transactions++;
    return call;
}

/* Fragments are joined while they come in order. One that does not begins a new piece. */
void rpc_datagrams_parse(struct rpc_datagrams *datagrams, struct proto_context *context,
                         struct rpc_carrier *carrier, struct slice datagram)
{
    if (!rpc_datagram_valid(datagram)) {
        proto_anomaly(context, COUNTER_DCERPC_MALFORMED);
        return;
    }
    const uint8_t *header = datagram.data;
    bool response = header[AT_TYPE] == PDU_RESPONSE;
    if (header[AT_TYPE] != PDU_REQUEST && !response)
        return;
    bool little_endian = rpc_is_little_endian(header[AT_REPRESENTATION]);
    bool fragmented = header[AT_FLAGS] & FLAG_FRAGMENT;
    uint16_t fragment = fragmented ? rpc_load16(header + AT_FRAGMENT, little_endian) : 0;
    struct rpc_activity *side = &datagrams->sides[response ? TO_CLIENT : TO_SERVER];
    bool continues = fragmented && side->stub.open &&
                     same_call(side, header, rpc_load32(header + AT_SEQUENCE, little_endian));
    if (continues && fragment < side->next_fragment &&
        (side->stub.call.flags & CALL_FIRST_FRAGMENT))
        return; /* a retransmission */
    if (!continues || fragment != side->next_fragment) {
        struct rpc_call call = identify_call(datagrams, carrier, header);
        call.flags |= (fragment ? 0 : CALL_FIRST_FRAGMENT) | (response ? CALL_RESPONSE : 0);
        rpc_stub_begin(&side->stub, context, carrier, &call, little_endian);
        memcpy(side->activity, header + AT_ACTIVITY, UUID_LENGTH);
    }
    side->next_fragment = fragment + 1U;
    struct slice stub = slice_head(slice_from(datagram, RPC_DATAGRAM_HEADER),
                                   rpc_load16(header + AT_LENGTH, little_endian));
    rpc_stub_add(&side->stub, context, carrier, stub,
                 !fragmented || (header[AT_FLAGS] & FLAG_LAST_FRAGMENT));
}
