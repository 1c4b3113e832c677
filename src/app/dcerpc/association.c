/* The connection-oriented protocol: chapter 12 of the DCE 1.1 RPC specification. */
#include "numbers/dcerpc.h"
#include "rpc.h"

enum { MAX_BINDINGS = 512 };
enum { FLAG_FIRST = 0x01, FLAG_LAST = 0x02, FLAG_OBJECT = 0x80 };
enum { CALL_HEADER = 24, SYNTAX_LENGTH = 20, AUTHENTICATION_HEADER = 8 };

struct binding {
    uint8_t interface[UUID_LENGTH];
    uint32_t bound_by; /* the call */
    uint16_t context, version;
    bool accepted;
};

struct pdu {
    struct slice bytes;
    uint32_t call;
    uint8_t type, flags;
    bool little_endian;
};

static struct binding *bindings_of(const struct rpc_association *association, size_t *count)
{
    *count = association->bindings.length / sizeof(struct binding);
    return (void *)association->bindings.data;
}

/* A request may overtake the answer to its bind, so an unanswered one is better than none. */
static const struct binding *find_binding(const struct rpc_association *association,
                                          uint16_t context)
{
    size_t count;
    const struct binding *bindings = bindings_of(association, &count), *unanswered = NULL;
    while (count--) {
        if (bindings[count].context != context)
            continue;
        if (bindings[count].accepted)
            return &bindings[count];
        unanswered = &bindings[count];
    }
    return unanswered;
}

static void add_binding(struct rpc_association *association, struct proto_context *context,
                        const struct binding *binding)
{
    enum { DROPPED = MAX_BINDINGS / 8 };
    if (association->bindings.length == (MAX_BINDINGS + DROPPED) * sizeof *binding) {
        counter_add(context->counters, COUNTER_DCERPC_TOO_MANY_BINDINGS, DROPPED);
        bytes_drop_front(&association->bindings, DROPPED * sizeof *binding);
    }
    framing_keep(&association->bindings, context, slice_of(binding, sizeof *binding));
}

static bool read_bind(struct rpc_association *association, struct proto_context *context,
                      const struct pdu *pdu)
{
    struct slice rest = slice_from(pdu->bytes, CALL_HEADER), list, item;
    if (!cursor_take(&rest, 4, &list))
        return false;
    for (unsigned i = 0; i < list.data[0]; i++) {
        if (!cursor_take(&rest, 4 + SYNTAX_LENGTH, &item))
            return false;
        struct binding binding = {
            .bound_by = pdu->call,
            .context = rpc_load16(item.data, pdu->little_endian),
            .version = (uint16_t)rpc_load32(item.data + 4 + UUID_LENGTH, pdu->little_endian),
        };
        rpc_load_uuid(item.data + 4, pdu->little_endian, binding.interface);
        add_binding(association, context, &binding);
        rest = slice_from(rest, (size_t)item.data[2] * SYNTAX_LENGTH);
    }
    return true;
}

/* The results of an acknowledgement, which follow an address and its padding. */
static struct slice bind_results(const struct pdu *pdu)
{
    if (pdu->type == PDU_BIND_NAK || pdu->bytes.length < CALL_HEADER + 2)
        return (struct slice){0};
    size_t end = CALL_HEADER + 2U + rpc_load16(pdu->bytes.data + CALL_HEADER, pdu->little_endian);
    return slice_from(pdu->bytes, (end + 3) / 4 * 4 + 4);
}

static void read_bind_answer(struct rpc_association *association, const struct pdu *pdu)
{
    struct slice results = bind_results(pdu), result;
    size_t count, kept = 0;
    struct binding *bindings = bindings_of(association, &count);
    for (size_t i = 0; i < count; i++) {
        if (!bindings[i].accepted && bindings[i].bound_by == pdu->call) {
            if (!cursor_take(&results, 4 + SYNTAX_LENGTH, &result) || load_le16(result.data))
                continue;
            bindings[i].accepted = true;
        }
        bindings[kept++] = bindings[i];
    }
    association->bindings.length = (uint32_t)(kept * sizeof *bindings);
}

static const struct rpc_call *find_call(const struct rpc_association *association,
                                        uint32_t identifier)
{
    for (uint32_t age = 1; age <= MIN_OF(association->call_count, RPC_RECENT_CALLS); age++) {
        const struct rpc_call *call =
            &association->recent[(association->call_count - age) % RPC_RECENT_CALLS];
        if (call->identifier == identifier)
            return call;
    }
    return NULL;
}

static struct rpc_call identify_call(struct rpc_association *association,
                                     struct proto_context *context, const struct pdu *pdu)
{
    bool request = pdu->type == PDU_REQUEST;
    const struct rpc_call *earlier =
        request && (pdu->flags & FLAG_FIRST) ? NULL : find_call(association, pdu->call);
    if (earlier)
        return *earlier;
    struct rpc_call call = {.transaction = association->carrier->transactions++,
                            .identifier = pdu->call};
    if (!request && association->call_count > RPC_RECENT_CALLS)
        counter_bump(context->counters, COUNTER_DCERPC_TOO_MANY_CALLS);
    if (!request)
        return call;
    call.operation = rpc_load16(pdu->bytes.data + 22, pdu->little_endian);
    call.flags = CALL_HAS_OPERATION;
    const struct binding *binding =
        find_binding(association, rpc_load16(pdu->bytes.data + 20, pdu->little_endian));
    if (binding) {
        memcpy(call.interface, binding->interface, UUID_LENGTH);
        call.version = binding->version;
        call.flags |= CALL_HAS_INTERFACE;
    }
    association->recent[association->call_count++ % RPC_RECENT_CALLS] = call;
    return call;
}

static size_t header_length(const struct pdu *pdu)
{
    return CALL_HEADER + (pdu->type == PDU_REQUEST && (pdu->flags & FLAG_OBJECT) ? UUID_LENGTH : 0);
}

/* The end of the header, which Suricata counts as stub data: an object's UUID, or outside SMB all
 * that a response adds to the common header. */
static uint8_t prefix_length(const struct rpc_association *association, const struct pdu *pdu)
{
    if (!(pdu->flags & FLAG_FIRST))
        return 0;
    bool bare_response = pdu->type == PDU_RESPONSE && !association->carrier->smb_version;
    return (uint8_t)(header_length(pdu) - (bare_response ? RPC_HEADER : CALL_HEADER));
}

/* The last fragment keeps its authentication trailer, as in Suricata. In the others it would
 * separate bytes that belong together. */
static struct slice stub_of(const struct pdu *pdu, size_t prefix)
{
    struct slice stub = slice_from(pdu->bytes, header_length(pdu) - prefix);
    size_t trailer = rpc_load16(pdu->bytes.data + 10, pdu->little_endian);
    if ((pdu->flags & FLAG_LAST) || !trailer || trailer + AUTHENTICATION_HEADER > stub.length)
        return stub;
    stub.length -= trailer + AUTHENTICATION_HEADER;
    size_t padding = stub.data[stub.length + 2];
    return slice_head(stub, stub.length - MIN_OF(padding, stub.length));
}

static bool read_call(struct rpc_association *association, struct proto_context *context,
                      const struct pdu *pdu)
{
    if (pdu->bytes.length < CALL_HEADER)
        return false;
    struct rpc_stub *stub = &association->sides[context->direction].stub;
    uint8_t prefix = prefix_length(association, pdu);
    bool first = pdu->flags & FLAG_FIRST;
    if (first || !stub->open || stub->call.identifier != pdu->call) {
        struct rpc_call call = identify_call(association, context, pdu);
        call.flags |= (first ? CALL_FIRST_FRAGMENT : 0) | (pdu->type ? CALL_RESPONSE : 0);
        rpc_stub_begin(stub, context, association->carrier, &call, pdu->little_endian);
        stub->prefix = prefix;
    }
    rpc_stub_add(stub, context, association->carrier, stub_of(pdu, prefix), pdu->flags & FLAG_LAST);
    return true;
}

static void read_pdu(struct rpc_association *association, struct proto_context *context,
                     struct slice bytes)
{
    struct pdu pdu = {.bytes = bytes,
                      .type = bytes.data[2],
                      .flags = bytes.data[3],
                      .little_endian = rpc_is_little_endian(bytes.data[4])};
    pdu.call = rpc_load32(bytes.data + 12, pdu.little_endian);
    bool valid = true;
    switch (pdu.type) {
    case PDU_REQUEST:
    case PDU_RESPONSE:
        valid = read_call(association, context, &pdu);
        break;
    case PDU_BIND:
    case PDU_ALTER_CONTEXT:
        valid = read_bind(association, context, &pdu);
        break;
    case PDU_BIND_ACK:
    case PDU_BIND_NAK:
    case PDU_ALTER_CONTEXT_RESPONSE:
        read_bind_answer(association, &pdu);
        break;
    default:
        break;
    }
    if (!valid)
        proto_anomaly(context, COUNTER_DCERPC_MALFORMED);
}

static size_t pdu_length(const uint8_t *header)
{
    return rpc_load16(header + 8, rpc_is_little_endian(header[4]));
}

bool rpc_header_valid(const uint8_t *header)
{
    return header[0] == 5 && header[1] <= 1 && header[2] <= PDU_LAST &&
           rpc_representation_valid(header + 4) && pdu_length(header) >= RPC_HEADER;
}

/* How much of a PDU must be read: stub data that nothing wants is passed over. */
static size_t needed_length(const uint8_t *header, const struct proto_context *context)
{
    bool is_call = header[2] == PDU_REQUEST || header[2] == PDU_RESPONSE;
    size_t length = pdu_length(header);
    return is_call && !proto_wants(context, BUFFER_DCERPC_STUB_DATA) ? MIN_OF(length, CALL_HEADER)
                                                                     : length;
}

bool rpc_header_typical(const uint8_t *header)
{
    return !header[5] && !header[6] && !header[7] &&
           rpc_load16(header + 10, rpc_is_little_endian(header[4])) < pdu_length(header);
}

/* Moves one byte on, in search of a header. */
static void pass_byte(struct rpc_side *side, struct proto_context *context, struct slice *data)
{
    if (!side->lost)
        proto_anomaly(context, COUNTER_DCERPC_MALFORMED);
    side->lost = true;
    if (side->held.length) {
        bytes_drop_front(&side->held, 1);
        if (slice_find_byte(bytes_slice(&side->held), 5) == SLICE_NOT_FOUND)
            side->held.length = 0;
    } else {
        *data = slice_from(*data, 1);
        *data = slice_from(*data, slice_find_byte(*data, 5));
    }
}

void rpc_association_parse(struct rpc_association *association, struct proto_context *context,
                           struct slice data)
{
    struct rpc_side *side = &association->sides[context->direction];
    while (data.length) {
        if (side->skip) {
            record_skip(&data, &side->skip);
            context->boundary |= !side->skip;
            continue;
        }
        struct slice pdu;
        if (record_peek(&side->held, context, &data, RPC_HEADER, &pdu) != PEEK_READY)
            continue;
        if (!rpc_header_valid(pdu.data) || (side->lost && !rpc_header_typical(pdu.data))) {
            pass_byte(side, context, &data);
            continue;
        }
        size_t length = pdu_length(pdu.data), needed = needed_length(pdu.data, context);
        enum peek_result result = record_peek(&side->held, context, &data, needed, &pdu);
        side->lost = result == PEEK_FAILED;
        if (side->lost)
            side->held.length = 0;
        if (result != PEEK_READY)
            continue;
        read_pdu(association, context, pdu);
        /* More is held only if a reload has just made the stub data unwanted. */
        side->skip = (uint32_t)(length - MAX_OF(needed, side->held.length));
        record_consume(&side->held, &data, needed);
        context->boundary |= !side->skip;
    }
}

/* What has come of a cut request or response is still inspected. */
void rpc_association_finish(struct rpc_association *association, struct proto_context *context,
                            enum direction direction)
{
    struct rpc_side *side = &association->sides[direction];
    if (direction == context->direction && side->held.length >= CALL_HEADER)
        read_pdu(association, context, bytes_slice(&side->held));
    side->held.length = 0;
    rpc_stub_flush(&side->stub, context, association->carrier);
}

void rpc_association_gap(struct rpc_association *association, struct proto_context *context,
                         uint64_t length)
{
    struct rpc_side *side = &association->sides[context->direction];
    uint64_t left = side->skip;
    if (side->held.length >= RPC_HEADER && rpc_header_valid(side->held.data))
        left = pdu_length(side->held.data) - side->held.length;
    rpc_association_finish(association, context, context->direction);
    side->lost = length > left;
    side->skip = side->lost ? 0 : (uint32_t)(left - length);
}

void rpc_association_clear(struct rpc_association *association, struct pool *pool)
{
    bytes_free(&association->bindings, pool);
    for (size_t i = 0; i < COUNT_OF(association->sides); i++) {
        bytes_free(&association->sides[i].held, pool);
        bytes_free(&association->sides[i].stub.data, pool);
    }
}
