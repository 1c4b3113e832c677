#include "numbers/dcerpc.h"
#include "rpc.h"

enum { MAX_STUB = 1 << 20 };

void rpc_load_uuid(const uint8_t *at, bool little_endian, uint8_t uuid[UUID_LENGTH])
{
    static const uint8_t swapped[] = {3, 2, 1, 0, 5, 4, 7, 6};
    for (size_t i = 0; i < UUID_LENGTH; i++)
        uuid[i] = at[little_endian && i < sizeof swapped ? swapped[i] : i];
}

static void store_big_endian(uint8_t *at, uint32_t number, size_t length)
{
    for (size_t i = 0; i < length; i++)
        at[i] = (uint8_t)(number >> 8 * (length - 1 - i));
}

static void deliver(struct rpc_stub *stub, struct proto_context *context,
                    const struct rpc_carrier *carrier, struct slice data)
{
    const struct rpc_call *call = &stub->call;
    uint8_t encoded[CALL_LENGTH];
    memcpy(encoded + CALL_INTERFACE, call->interface, UUID_LENGTH);
    store_big_endian(encoded + CALL_VERSION, call->version, 2);
    store_big_endian(encoded + CALL_OPERATION, call->operation, 2);
    store_big_endian(encoded + CALL_IDENTIFIER, call->identifier, 4);
    encoded[CALL_FLAGS] = call->flags;

    rpc_begin_message(context, carrier, call, call->flags & CALL_RESPONSE ? TO_CLIENT : TO_SERVER);
    message_add(context, BUFFER_DCERPC_CALL, slice_of(encoded, sizeof encoded));
    if (data.length)
        message_add(context, BUFFER_DCERPC_STUB_DATA, data);
    /* Suricata's rules count offsets from before the prefix, and Snort's from after it. */
    if (stub->prefix && data.length > stub->prefix)
        message_add(context, BUFFER_DCERPC_STUB_DATA, slice_from(data, stub->prefix));
    stub->prefix = 0;
    message_add_known(context, BUFFER_BYTE_ORDER, slice_of(&stub->little_endian, 1));
    message_send(context, 0);
}

static void end(struct rpc_stub *stub, struct proto_context *context,
                const struct rpc_carrier *carrier, struct slice data)
{
    deliver(stub, context, carrier, data);
    bytes_free(&stub->data, context->pool);
    stub->open = false;
}

void rpc_stub_flush(struct rpc_stub *stub, struct proto_context *context,
                    const struct rpc_carrier *carrier)
{
    if (stub->open)
        end(stub, context, carrier, bytes_slice(&stub->data));
}

void rpc_stub_begin(struct rpc_stub *stub, struct proto_context *context,
                    const struct rpc_carrier *carrier, const struct rpc_call *call,
                    bool little_endian)
{
    rpc_stub_flush(stub, context, carrier);
    *stub = (struct rpc_stub){.call = *call, .little_endian = little_endian, .open = true};
}

struct rpc_call *rpc_stub_count(struct rpc_stub *stub, struct rpc_call *waiting,
                                const struct rpc_carrier *carrier, uint8_t type, size_t length)
{
    struct rpc_call *call = waiting ? waiting : &stub->call;
    rpc_count_fragment(call, carrier, type == PDU_RESPONSE ? TO_CLIENT : TO_SERVER, type, length);
    stub->call.envelope = call->envelope;
    memmove(stub->call.halves, call->halves, sizeof call->halves);
    return call;
}

void rpc_stub_add(struct rpc_stub *stub, struct proto_context *context,
                  const struct rpc_carrier *carrier, struct slice fragment, bool last)
{
    if (last && !stub->data.length) {
        end(stub, context, carrier, fragment);
        return;
    }
    if (stub->data.length + fragment.length > MAX_STUB) {
        counter_bump(context->counters, COUNTER_DCERPC_LONG_STUB);
        deliver(stub, context, carrier, bytes_slice(&stub->data));
        stub->data.length = 0;
        stub->call.flags &= (uint8_t)~CALL_FIRST_FRAGMENT;
    }
    if (proto_wants(context, BUFFER_DCERPC_STUB_DATA))
        framing_keep(&stub->data, context, fragment);
    if (last)
        rpc_stub_flush(stub, context, carrier);
}
