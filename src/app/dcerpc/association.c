/* The connection-oriented protocol: chapter 12 of the DCE 1.1 RPC specification. */
#include "numbers/dcerpc.h"
#include "rpc.h"

enum { MAX_BINDINGS = 512 };
enum { FLAG_FIRST = 0x01, FLAG_LAST = 0x02, FLAG_OBJECT = 0x80 };
enum { CALL_HEADER = 24, SYNTAX_LENGTH = 20, AUTHENTICATION_HEADER = 8 };

struct pdu {
    struct slice bytes; /* all of it, or as much as is needed */
    uint32_t call;
    uint8_t type, flags;
    bool little_endian;
};

static struct rpc_binding *bindings_of(const struct rpc_association *association, size_t *count)
{
    *count = association->bindings.length / sizeof(struct rpc_binding);
    return (void *)association->bindings.data;
}

/* A request may overtake the answer to its bind, so an unanswered one is better than none. */
static const struct rpc_binding *find_binding(const struct rpc_association *association,
                                              uint16_t context)
{
    size_t count;
    const struct rpc_binding *bindings = bindings_of(association, &count), *unanswered = NULL;
    while (count--) {
        if (bindings[count].context != context)
            continue;
        if (bindings[count].answered)
            return &bindings[count];
        unanswered = &bindings[count];
    }
    return unanswered;
}

static void add_binding(struct rpc_association *association, struct proto_context *context,
                        const struct rpc_binding *binding)
{
    enum { DROPPED = MAX_BINDINGS / 8 };
    if (association->bindings.length == (MAX_BINDINGS + DROPPED) * sizeof *binding) {
        counter_add(context->counters, COUNTER_DCERPC_TOO_MANY_BINDINGS, DROPPED);
        bytes_drop_front(&association->bindings, DROPPED * sizeof *binding);
    }
    framing_keep(&association->bindings, context, slice_of(binding, sizeof *binding));
}

static size_t pdu_length(const uint8_t *header)
{
    return rpc_load16(header + 8, rpc_is_little_endian(header[4]));
}

static struct rpc_call new_call(struct rpc_association *association, const struct pdu *pdu)
{
    return (struct rpc_call){.transaction = association->carrier->transactions++,
                             .identifier = pdu->call,
                             .rpc_version = {pdu->bytes.data[0], pdu->bytes.data[1]},
                             .unlogged = true};
}

/* Logs the latest bind, whose offers are the last bindings. */
static void log_bind(struct rpc_association *association, struct proto_context *context)
{
    struct slice all = bytes_slice(&association->bindings);
    size_t length = MIN_OF(association->offer_count * sizeof(struct rpc_binding), all.length);
    rpc_log(context, association->carrier, &association->bind,
            slice_from(all, all.length - length));
    association->offer_count = 0;
}

static void begin_bind(struct rpc_association *association, struct proto_context *context,
                       const struct pdu *pdu)
{
    log_bind(association, context);
    association->bind = new_call(association, pdu);
}

static bool read_bind(struct rpc_association *association, struct proto_context *context,
                      const struct pdu *pdu)
{
    struct slice rest = slice_from(pdu->bytes, CALL_HEADER), list, item;
    begin_bind(association, context, pdu);
    rpc_count_fragment(&association->bind, association->carrier, TO_SERVER, pdu->type, 0);
    if (!cursor_take(&rest, 4, &list))
        return false;
    for (unsigned i = 0; i < list.data[0]; i++) {
        if (!cursor_take(&rest, 4 + SYNTAX_LENGTH, &item))
            return false;
        uint32_t version = rpc_load32(item.data + 4 + UUID_LENGTH, pdu->little_endian);
        struct rpc_binding binding = {
            .bound_by = pdu->call,
            .context = rpc_load16(item.data, pdu->little_endian),
            .version = (uint16_t)version,
            .minor_version = (uint16_t)(version >> 16),
        };
        rpc_load_uuid(item.data + 4, pdu->little_endian, binding.interface);
        add_binding(association, context, &binding);
        association->offer_count++;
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
    struct slice list = slice_from(pdu->bytes, (end + 3) / 4 * 4);
    return slice_head(slice_from(list, 4), list.length ? list.data[0] * (4UL + SYNTAX_LENGTH) : 0);
}

static void read_bind_answer(struct rpc_association *association, struct proto_context *context,
                             const struct pdu *pdu)
{
    struct slice results = bind_results(pdu), result;
    size_t count, kept = 0;
    struct rpc_binding *bindings = bindings_of(association, &count);
    for (size_t i = 0; i < count; i++) {
        if (bindings[i].answered || bindings[i].bound_by != pdu->call ||
            !cursor_take(&results, 4 + SYNTAX_LENGTH, &result))
            continue;
        bindings[i].answered = true;
        bindings[i].result = rpc_load16(result.data, pdu->little_endian);
        bindings[i].reason = rpc_load16(result.data + 2, pdu->little_endian);
    }
    if (!association->bind.unlogged || association->bind.identifier != pdu->call)
        begin_bind(association, context, pdu);
    rpc_count_fragment(&association->bind, association->carrier, TO_CLIENT, pdu->type, 0);
    log_bind(association, context);
    for (size_t i = 0; i < count; i++)
        if (bindings[i].answered ? !bindings[i].result : bindings[i].bound_by != pdu->call)
            bindings[kept++] = bindings[i];
    association->bindings.length = (uint32_t)(kept * sizeof *bindings);
}

static struct rpc_call identify_call(struct rpc_association *association,
                                     struct proto_context *context, const struct pdu *pdu)
{
    bool request = pdu->type == PDU_REQUEST;
    const struct rpc_call *earlier = request && (pdu->flags & FLAG_FIRST)
                                         ? NULL
                                         : rpc_calls_find(&association->calls, pdu->call, NULL);
    if (earlier)
        return *earlier;
    struct rpc_call call = new_call(association, pdu);
    if (!request && association->calls.count > RPC_RECENT_CALLS)
        counter_bump(context->counters, COUNTER_DCERPC_TOO_MANY_CALLS);
    if (!request)
        return call;
    call.operation = rpc_load16(pdu->bytes.data + 22, pdu->little_endian);
    call.flags = CALL_HAS_OPERATION;
    const struct rpc_binding *binding =
        find_binding(association, rpc_load16(pdu->bytes.data + 20, pdu->little_endian));
    if (binding) {
        memcpy(call.interface, binding->interface, UUID_LENGTH);
        call.version = binding->version;
        call.minor_version = binding->minor_version;
        call.flags |= CALL_HAS_INTERFACE;
    }
    rpc_calls_add(&association->calls, context, association->carrier, &call);
    return call;
}

static size_t header_length(const struct pdu *pdu)
{
    return CALL_HEADER + (pdu->type == PDU_REQUEST && (pdu->flags & FLAG_OBJECT) ? UUID_LENGTH : 0);
}

/* Where Suricata takes stub data to begin. So it includes an object's UUID, and outside SMB all
 * that a response adds to the common header. */
static size_t counted_start(const struct rpc_association *association, const struct pdu *pdu)
{
    return pdu->type == PDU_RESPONSE && !association->carrier->add_fields ? RPC_HEADER
                                                                          : CALL_HEADER;
}

static uint8_t prefix_length(const struct rpc_association *association, const struct pdu *pdu)
{
    return pdu->flags & FLAG_FIRST ? (uint8_t)(header_length(pdu) - counted_start(association, pdu))
                                   : 0;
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
    bool response = pdu->type == PDU_RESPONSE, last = pdu->flags & FLAG_LAST;
    struct rpc_call *call = rpc_stub_count(
        stub, rpc_calls_find(&association->calls, pdu->call, NULL), association->carrier, pdu->type,
        pdu_length(pdu->bytes.data) - counted_start(association, pdu));
    rpc_stub_add(stub, context, association->carrier, stub_of(pdu, prefix), last);
    if (response && last)
        rpc_log(context, association->carrier, call, (struct slice){0});
    return true;
}

/* A fault ends its call. Any other PDU is logged by itself. */
static void read_other(struct rpc_association *association, struct proto_context *context,
                       const struct pdu *pdu)
{
    bool fault = pdu->type == PDU_FAULT;
    struct rpc_call alone,
        *call = fault ? rpc_calls_find(&association->calls, pdu->call, NULL) : NULL;
    if (!call || !call->unlogged) {
        alone = new_call(association, pdu);
        call = &alone;
    }
    rpc_count_fragment(call, association->carrier, fault ? TO_CLIENT : context->direction,
                       pdu->type, 0);
    rpc_log(context, association->carrier, call, (struct slice){0});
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
        read_bind_answer(association, context, &pdu);
        break;
    case PDU_AUTH3: /* ends a bind. Suricata logs it by itself only on a pipe. */
        if (association->carrier->add_fields)
            read_other(association, context, &pdu);
        break;
    default:
        read_other(association, context, &pdu);
        break;
    }
    if (!valid)
        proto_anomaly(context, COUNTER_DCERPC_MALFORMED);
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
static void flush_side(struct rpc_association *association, struct proto_context *context,
                       enum direction direction)
{
    struct rpc_side *side = &association->sides[direction];
    if (direction == context->direction && side->held.length >= CALL_HEADER)
        read_pdu(association, context, bytes_slice(&side->held));
    side->held.length = 0;
    rpc_stub_flush(&side->stub, context, association->carrier);
}

void rpc_association_finish(struct rpc_association *association, struct proto_context *context,
                            enum direction direction)
{
    flush_side(association, context, direction);
    association->server_finished |= direction == TO_CLIENT;
    if (!association->server_finished)
        return;
    log_bind(association, context);
    rpc_calls_log(&association->calls, context, association->carrier);
}

void rpc_association_gap(struct rpc_association *association, struct proto_context *context,
                         uint64_t length)
{
    struct rpc_side *side = &association->sides[context->direction];
    uint64_t left = side->skip;
    if (side->held.length >= RPC_HEADER && rpc_header_valid(side->held.data))
        left = pdu_length(side->held.data) - side->held.length;
    flush_side(association, context, context->direction);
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
