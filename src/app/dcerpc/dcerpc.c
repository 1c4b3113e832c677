/* DCE/RPC on a flow of its own. */
#include "numbers/dcerpc.h"
#include "rpc.h"
#include "sounder/packet.h"

struct dcerpc {
    struct rpc_carrier carrier;
    bool over_udp;
    union {
        struct rpc_association association;
        struct rpc_datagrams datagrams;
    };
};

static void *dcerpc_open(struct proto_context *context)
{
    struct dcerpc *dcerpc = pool_zeroed(context->pool, sizeof *dcerpc);
    if (!dcerpc)
        return NULL;
    dcerpc->over_udp = context->key->protocol == IP_UDP;
    if (!dcerpc->over_udp)
        dcerpc->association.carrier = &dcerpc->carrier;
    return dcerpc;
}

static void dcerpc_parse(void *state, struct proto_context *context, struct slice data)
{
    struct dcerpc *dcerpc = state;
    if (dcerpc->over_udp)
        rpc_datagrams_parse(&dcerpc->datagrams, context, &dcerpc->carrier, data);
    else
        rpc_association_parse(&dcerpc->association, context, data);
}

static void dcerpc_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct dcerpc *dcerpc = state;
    if (!dcerpc->over_udp)
        rpc_association_gap(&dcerpc->association, context, length);
}

static void dcerpc_finish(void *state, struct proto_context *context)
{
    struct dcerpc *dcerpc = state;
    if (!dcerpc->over_udp) {
        rpc_association_finish(&dcerpc->association, context, context->direction);
        return;
    }
    rpc_stub_flush(&dcerpc->datagrams.sides[context->direction].stub, context, &dcerpc->carrier);
    rpc_calls_log(&dcerpc->datagrams.calls, context, &dcerpc->carrier);
}

static void dcerpc_close(void *state, struct pool *pool)
{
    struct dcerpc *dcerpc = state;
    if (dcerpc->over_udp) {
        bytes_free(&dcerpc->datagrams.sides[TO_SERVER].stub.data, pool);
        bytes_free(&dcerpc->datagrams.sides[TO_CLIENT].stub.data, pool);
    } else {
        rpc_association_clear(&dcerpc->association, pool);
    }
    pool_give(pool, dcerpc, sizeof *dcerpc);
}

static enum probe_result probe_datagram(struct slice data)
{
    enum { RESERVED_FLAGS = 0xfc };
    if (!rpc_datagram_valid(data) || (data.data[3] & RESERVED_FLAGS))
        return PROBE_NO;
    if (data.data[1] == PDU_REQUEST)
        return PROBE_CLIENT;
    return data.data[1] == PDU_RESPONSE ? PROBE_SERVER : PROBE_EITHER;
}

static enum probe_result dcerpc_probe(const struct probe_input *input)
{
    struct slice data = input->data;
    if (input->protocol == IP_UDP)
        return probe_datagram(data);
    if (!slice_starts_with(SLICE("\x05\x00"), slice_head(data, 2)))
        return PROBE_NO;
    if (data.length < RPC_HEADER)
        return PROBE_MORE;
    if (!rpc_header_valid(data.data))
        return PROBE_NO;
    if (!input->midstream)
        return PROBE_EITHER;
    uint8_t type = data.data[2];
    bool from_client =
        type == PDU_REQUEST || type == PDU_BIND || type == PDU_ALTER_CONTEXT || type == PDU_AUTH3;
    return from_client ? PROBE_CLIENT : PROBE_SERVER;
}

static enum probe_result dcerpc_search(const struct probe_input *input)
{
    enum probe_result result = dcerpc_probe(input);
    return result > PROBE_MORE && !rpc_header_typical(input->data.data) ? PROBE_NO : result;
}

static void dcerpc_describe(const struct message *message, const struct proto_config *config,
                            struct text *json)
{
    (void)config;
    rpc_describe(message, json);
}

const struct protocol protocol_dcerpc = {
    .name = "dcerpc",
    .help = "DCE/RPC over TCP and UDP",
    .setting = "dcerpc",
    .rule_names = "dcerpc netbios-ssn",
    .services = "smb",
    .over_tcp = true,
    .over_udp = true,
    .traits = TRAIT_GUIDES_TRACKING | TRAIT_PROBES_BOTH_SIDES,
    .usual_port = 135,
    .first_bytes = BYTE_RANGES("\x04\x05"),
    .probe = dcerpc_probe,
    .search = dcerpc_search,
    .open = dcerpc_open,
    .parse = dcerpc_parse,
    .gap = dcerpc_gap,
    .finish = dcerpc_finish,
    .close = dcerpc_close,
    .described = RPC_DESCRIBED,
    .describe = dcerpc_describe,
};
