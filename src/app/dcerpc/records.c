/* The calls that wait for a response, and what is logged of them. */
#include "numbers/dcerpc.h"
#include "rpc.h"
#include "wire/snapshot.h"

void rpc_begin_message(struct proto_context *context, const struct rpc_carrier *carrier,
                       const struct rpc_call *call, enum direction direction)
{
    message_begin(context, direction, call->transaction);
    message_add_known(context, BUFFER_DCERPC_RECORD, slice_of(call, sizeof *call));
    if (carrier->add_fields)
        carrier->add_fields(carrier, context, &call->envelope);
}

void rpc_log(struct proto_context *context, const struct rpc_carrier *carrier,
             struct rpc_call *call, struct slice offers)
{
    if (!call->unlogged)
        return;
    call->unlogged = false;
    rpc_begin_message(context, carrier, call,
                      call->halves[TO_CLIENT].fragments ? TO_CLIENT : TO_SERVER);
    if (offers.length)
        message_add_known(context, BUFFER_DCERPC_OFFERS, offers);
    message_send(context, MESSAGE_LOG);
}

void rpc_count_fragment(struct rpc_call *call, const struct rpc_carrier *carrier,
                        enum direction direction, uint8_t type, size_t stub_length)
{
    struct rpc_half *half = &call->halves[direction];
    const struct rpc_envelope *envelope = &carrier->envelopes[direction];
    if (!half->fragments && !call->halves[!direction].fragments) {
        call->envelope = *envelope;
    } else if (direction == TO_CLIENT) {
        call->envelope.status = envelope->status;
        call->envelope.status_form = envelope->status_form;
    }
    half->type = type;
    half->fragments += half->fragments < UINT32_MAX;
    half->stub_length += stub_length;
}

struct rpc_call *rpc_calls_find(struct rpc_calls *calls, uint32_t identifier,
                                const uint8_t *activity)
{
    for (uint32_t age = 1; age <= MIN_OF(calls->count, RPC_RECENT_CALLS); age++) {
        struct rpc_call *call = &calls->recent[(calls->count - age) % RPC_RECENT_CALLS];
        if (call->identifier == identifier &&
            (!activity || memcmp(call->activity, activity, UUID_LENGTH) == 0))
            return call;
    }
    return NULL;
}

void rpc_calls_add(struct rpc_calls *calls, struct proto_context *context,
                   const struct rpc_carrier *carrier, const struct rpc_call *call)
{
    struct rpc_call *oldest = &calls->recent[calls->count++ % RPC_RECENT_CALLS];
    rpc_log(context, carrier, oldest, (struct slice){0});
    *oldest = *call;
}

void rpc_calls_log(struct rpc_calls *calls, struct proto_context *context,
                   const struct rpc_carrier *carrier)
{
    for (uint32_t i = 0; i < RPC_RECENT_CALLS; i++)
        rpc_log(context, carrier, &calls->recent[(calls->count + i) % RPC_RECENT_CALLS],
                (struct slice){0});
}

static void describe_uuid(struct text *json, const char *key, const uint8_t *uuid)
{
    static const uint8_t groups[] = {4, 2, 2, 2, 6};
    json_raw(json, key, SLICE("\""));
    for (size_t i = 0; i < COUNT_OF(groups); uuid += groups[i++]) {
        text_add_hex(json, slice_of(uuid, groups[i]));
        text_add_char(json, i + 1 < COUNT_OF(groups) ? '-' : '"');
    }
}

static void describe_version(struct text *json, const char *key, unsigned major, unsigned minor)
{
    json_raw(json, key, SLICE("\""));
    text_add_number(json, major);
    text_add_char(json, '.');
    text_add_number(json, minor);
    text_add_char(json, '"');
}

static void describe_interface(struct text *json, const struct rpc_binding *binding)
{
    json_open_object(json, NULL);
    describe_uuid(json, "uuid", binding->interface);
    describe_version(json, "version", binding->version, binding->minor_version);
    if (binding->answered) {
        json_number(json, "ack_result", binding->result);
        json_number(json, "ack_reason", binding->reason);
    }
    json_close_object(json);
}

static void describe_interfaces(struct text *json, const struct rpc_call *call,
                                const struct field *offers)
{
    if (!offers && !(call->flags & CALL_HAS_INTERFACE))
        return;
    struct rpc_binding binding = {.version = call->version, .minor_version = call->minor_version};
    memcpy(binding.interface, call->interface, UUID_LENGTH);
    struct slice rest = offers ? offers->value : slice_of(&binding, sizeof binding), offer;
    json_open_array(json, "interfaces");
    while (cursor_take(&rest, sizeof binding, &offer)) {
        memmove(&binding, offer.data, sizeof binding);
        describe_interface(json, &binding);
    }
    json_close_array(json);
}

static void describe_half(struct text *json, const struct rpc_call *call, enum direction direction)
{
    static const char *const types[] = {
        "REQUEST",   "PING",     "RESPONSE",      "FAULT",
        "WORKING",   "NOCALL",   "REJECT",        "ACK",
        "CL_CANCEL", "FACK",     "CANCEL_ACK",    "BIND",
        "BINDACK",   "BINDNAK",  "ALTER_CONTEXT", "ALTER_CONTEXT_RESP",
        "AUTH3",     "SHUTDOWN", "CO_CANCEL",     "ORPHANED",
        "RTS"};
    const struct rpc_half *half = &call->halves[direction];
    bool request = direction == TO_SERVER;
    const char *key = request ? "request" : "response";
    if (!half->fragments) {
        json_string(json, key, request ? "REQUEST_LOST" : "UNREPLIED");
        return;
    }
    json_named(json, key, types, COUNT_OF(types), half->type);
    if (half->type != PDU_REQUEST && half->type != PDU_RESPONSE)
        return;
    json_open_object(json, request ? "req" : "res");
    if (request)
        json_number(json, "opnum", call->operation);
    json_number(json, "frag_cnt", half->fragments);
    json_number(json, "stub_data_size", half->stub_length);
    json_close_object(json);
}

void rpc_describe(const struct message *message, struct text *json)
{
    struct rpc_call call;
    if (!snapshot_read(message, BUFFER_DCERPC_RECORD, &call, sizeof call))
        return;
    json_open_object(json, "dcerpc");
    describe_half(json, &call, TO_SERVER);
    describe_interfaces(json, &call, message_find(message, BUFFER_DCERPC_OFFERS));
    describe_half(json, &call, TO_CLIENT);
    json_number(json, "call_id", call.identifier);
    if (call.rpc_version[0] == RPC_DATAGRAM_VERSION) {
        describe_uuid(json, "activityuuid", call.activity);
        json_number(json, "seqnum", call.identifier);
    }
    if (!call.envelope.version)
        describe_version(json, "rpc_version", call.rpc_version[0], call.rpc_version[1]);
    else if (call.flags & CALL_HAS_OPERATION)
        json_number(json, "opnum", call.operation);
    json_close_object(json);
}
