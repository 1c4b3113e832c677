#include "numbers/dcerpc.h"
#include "numbers/smb.h"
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

static void send_view(struct rpc_stub *stub, struct proto_context *context,
                      const struct rpc_carrier *carrier, struct slice data, unsigned flags)
{
    const struct rpc_call *call = &stub->call;
    uint8_t encoded[CALL_LENGTH];
    memcpy(encoded + CALL_INTERFACE, call->interface, UUID_LENGTH);
    store_big_endian(encoded + CALL_VERSION, call->version, 2);
    store_big_endian(encoded + CALL_OPERATION, call->operation, 2);
    store_big_endian(encoded + CALL_IDENTIFIER, call->identifier, 4);
    encoded[CALL_FLAGS] = call->flags;

    message_begin(context, call->flags & CALL_RESPONSE ? TO_CLIENT : TO_SERVER, call->transaction);
    message_add(context, BUFFER_DCERPC_CALL, slice_of(encoded, sizeof encoded));
    if (data.length)
        message_add(context, BUFFER_DCERPC_STUB_DATA, data);
    message_add_known(context, BUFFER_BYTE_ORDER, slice_of(&stub->little_endian, 1));
    if (carrier->smb_version)
        message_add_known(context, BUFFER_SMB_VERSION, slice_of(&carrier->smb_version, 1));
    message_send(context, flags);
}

/* Suricata's rules count offsets from before the prefix, and Snort's from after it. */
static void deliver(struct rpc_stub *stub, struct proto_context *context,
                    const struct rpc_carrier *carrier, struct slice data, unsigned flags)
{
    send_view(stub, context, carrier, data, flags);
    if (stub->prefix && proto_wants(context, BUFFER_DCERPC_STUB_DATA))
        send_view(stub, context, carrier, slice_from(data, stub->prefix), 0);
    stub->prefix = 0;
}

static void end(struct rpc_stub *stub, struct proto_context *context,
                const struct rpc_carrier *carrier, struct slice data)
{
    deliver(stub, context, carrier, data, stub->call.flags & CALL_RESPONSE ? 0 : MESSAGE_LOG);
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

void rpc_stub_add(struct rpc_stub *stub, struct proto_context *context,
                  const struct rpc_carrier *carrier, struct slice fragment, bool last)
{
    if (last && !stub->data.length) {
        end(stub, context, carrier, fragment);
        return;
    }
    if (stub->data.length + fragment.length > MAX_STUB) {
        counter_bump(context->counters, COUNTER_DCERPC_LONG_STUB);
        deliver(stub, context, carrier, bytes_slice(&stub->data), 0);
        stub->data.length = 0;
        stub->call.flags &= (uint8_t)~CALL_FIRST_FRAGMENT;
    }
    if (proto_wants(context, BUFFER_DCERPC_STUB_DATA))
        framing_keep(&stub->data, context, fragment);
    if (last)
        rpc_stub_flush(stub, context, carrier);
}

static void describe_interface(struct slice call, struct text *json)
{
    static const char digits[] = "0123456789abcdef";
    char uuid[2 * UUID_LENGTH + 4];
    size_t length = 0;
    for (size_t i = 0; i < UUID_LENGTH; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            uuid[length++] = '-';
        uuid[length++] = digits[call.data[CALL_INTERFACE + i] >> 4];
        uuid[length++] = digits[call.data[CALL_INTERFACE + i] & 15];
    }
    json_open_array(json, "interfaces");
    json_open_object(json, NULL);
    json_bytes(json, "uuid", slice_of(uuid, length));
    json_close_object(json);
    json_close_array(json);
}

void rpc_describe(struct slice call, struct text *json)
{
    uint8_t flags = call.data[CALL_FLAGS];
    if (flags & CALL_HAS_OPERATION) {
        json_string(json, "request", "REQUEST");
        json_open_object(json, "req");
        json_number(json, "opnum", load_be16(call.data + CALL_OPERATION));
        json_close_object(json);
    }
    if (flags & CALL_HAS_INTERFACE)
        describe_interface(call, json);
    if (flags & CALL_RESPONSE)
        json_string(json, "response", "RESPONSE");
    json_number(json, "call_id", load_be32(call.data + CALL_IDENTIFIER));
}
