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
    return datagram.length >= RPC_DATAGRAM_HEADER && header[0] == RPC_DATAGRAM_VERSION &&
           header[AT_TYPE] <= LAST_DATAGRAM_TYPE &&
           rpc_representation_valid(header + AT_REPRESENTATION);
}

static struct rpc_call read_header(const uint8_t *header)
{
    bool little_endian = rpc_is_little_endian(header[AT_REPRESENTATION]);
    uint32_t version = rpc_load32(header + AT_VERSION, little_endian);
    struct rpc_call call = {
        .identifier = rpc_load32(header + AT_SEQUENCE, little_endian),
        .version = (uint16_t)version,
        .minor_version = (uint16_t)(version >> 16),
        .operation = rpc_load16(header + AT_OPERATION, little_endian),
        .rpc_version = {RPC_DATAGRAM_VERSION},
        .flags = CALL_HAS_INTERFACE | CALL_HAS_OPERATION,
        .unlogged = true,
    };
    rpc_load_uuid(header + AT_INTERFACE, little_endian, call.interface);
    rpc_load_uuid(header + AT_ACTIVITY, little_endian, call.activity);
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
    struct rpc_call call = read_header(header);
    struct rpc_call *waiting = rpc_calls_find(&datagrams->calls, call.identifier, call.activity);
    if (waiting && (header[AT_TYPE] == PDU_FAULT || header[AT_TYPE] == PDU_REJECT)) {
        rpc_count_fragment(waiting, carrier, TO_CLIENT, header[AT_TYPE], 0);
        rpc_log(context, carrier, waiting, (struct slice){0});
    }
    if (header[AT_TYPE] != PDU_REQUEST && !response)
        return;
    bool little_endian = rpc_is_little_endian(header[AT_REPRESENTATION]);
    bool fragmented = header[AT_FLAGS] & FLAG_FRAGMENT;
    uint16_t fragment = fragmented ? rpc_load16(header + AT_FRAGMENT, little_endian) : 0;
    struct rpc_activity *side = &datagrams->sides[response ? TO_CLIENT : TO_SERVER];
    bool continues = fragmented && side->stub.open &&
                     side->stub.call.identifier == call.identifier &&
                     memcmp(side->stub.call.activity, call.activity, UUID_LENGTH) == 0;
    if (continues && fragment < side->next_fragment &&
        (side->stub.call.flags & CALL_FIRST_FRAGMENT))
        return; /* a retransmission */
    if (!continues || fragment != side->next_fragment) {
        /* Only a response, or a request's later fragment, belongs to a call that is known. */
        bool known = waiting && (response || fragment);
        call.transaction = known ? waiting->transaction : carrier->transactions++;
        if (!known && !response) {
            rpc_calls_add(&datagrams->calls, context, carrier, &call);
            waiting = rpc_calls_find(&datagrams->calls, call.identifier, call.activity);
        }
        call.flags |= (fragment ? 0 : CALL_FIRST_FRAGMENT) | (response ? CALL_RESPONSE : 0);
        rpc_stub_begin(&side->stub, context, carrier, &call, little_endian);
    }
    side->next_fragment = fragment + 1U;
    struct slice stub = slice_head(slice_from(datagram, RPC_DATAGRAM_HEADER),
                                   rpc_load16(header + AT_LENGTH, little_endian));
    bool last = !fragmented || (header[AT_FLAGS] & FLAG_LAST_FRAGMENT);
    waiting = rpc_stub_count(&side->stub, waiting, carrier, header[AT_TYPE], stub.length);
    rpc_stub_add(&side->stub, context, carrier, stub, last);
    if (response && last)
        rpc_log(context, carrier, waiting, (struct slice){0});
}
