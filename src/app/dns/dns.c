/* DNS over UDP and TCP. Each request and each response is a transaction of its own. */
#include "numbers/dns.h"
#include "eve.h"
#include "inspect.h"
#include "sounder/packet.h"
#include "wire.h"
#include "wire/framing.h"

enum { NETBIOS_NAME_PORT = 137, MDNS_PORT = 5353, LLMNR_PORT = 5355 };
enum { LENGTH_SIZE = 2, CLASS_INTERNET = 1, CLASS_CHAOS = 3 };

struct dns_stream {
    struct bytes held;
    uint32_t to_skip; /* the rest of a message that a gap has spoilt */
    uint16_t size;    /* of the message being gathered; 0 before its length */
    bool lost;        /* where the next message starts is not known */
};

struct dns_flow {
    uint64_t transactions;
    struct dns_stream streams[2];
};

/* Could a message of `size` bytes hold as many records as its header claims? */
static bool counts_fit(const uint8_t *header, size_t size)
{
    size_t records = 0;
    for (size_t section = 0; section < DNS_SECTIONS; section++)
        records += load_be16(header + 4 + 2 * section);
    return DNS_HEADER_SIZE + 2 * records <= size;
}

/* A standard query or its response, with one question. */
static bool header_is_ordinary(const uint8_t *header)
{
    uint16_t flags = load_be16(header + 2);
    return load_be16(header + 4) == 1 && !dns_opcode(flags) && !(flags & DNS_FLAG_RESERVED);
}

/* DNSCrypt fetches its certificate with a plain query, and encrypts the rest of the flow. */
static bool starts_dnscrypt(const struct dns_record *question)
{
    return question->type == DNS_TXT &&
           slice_starts_with_nocase(question->name, SLICE("\0012\015dnscrypt-cert"));
}

static bool message_is_ordinary(struct dns_message *dns)
{
    struct dns_record question;
    return dns->exact && dns_next_record(&dns->sections[DNS_QUESTIONS], &question) &&
           question.type && (question.class == CLASS_INTERNET || question.class == CLASS_CHAOS) &&
           !starts_dnscrypt(&question);
}

static enum probe_result dns_probe(const struct probe_input *input)
{
    bool usual_port = probe_has_port(input, DNS_PORT);
    bool stream = input->protocol == IP_TCP;
    struct slice wire = slice_from(input->data, stream ? LENGTH_SIZE : 0);
    if (wire.length < DNS_HEADER_SIZE) {
        bool short_message = !input->data.length || input->data.data[0] < PROBE_MAX_BYTES >> 8;
        return stream && (usual_port || short_message) ? PROBE_MORE : PROBE_NO;
    }
    /* These protocols borrow the format, but are not DNS to rules. */
    if (!usual_port &&
        (!header_is_ordinary(wire.data) || probe_has_port(input, MDNS_PORT) ||
         probe_has_port(input, LLMNR_PORT) || probe_has_port(input, NETBIOS_NAME_PORT)))
        return PROBE_NO;
    size_t size = stream ? load_be16(input->data.data) : wire.length;
    if (!counts_fit(wire.data, size))
        return PROBE_NO;
    enum probe_result sender =
        load_be16(wire.data + 2) & DNS_FLAG_RESPONSE ? PROBE_SERVER : PROBE_CLIENT;
    if (wire.length < size)
        return usual_port ? sender : PROBE_MORE;
    struct dns_message dns;
    bool read = dns_message_read(slice_head(wire, size), &dns);
    bool accepted =
        usual_port ? read || header_is_ordinary(wire.data) : read && message_is_ordinary(&dns);
    return accepted ? sender : PROBE_NO;
}

static void parse_message(struct dns_flow *flow, struct proto_context *context, struct slice wire)
{
    message_begin(context, context->direction, flow->transactions);
    if (dns_add_message(context, &dns_unicast, wire)) {
        flow->transactions++;
        message_send(context, MESSAGE_LOG);
    }
}

/* Whether a length, an ordinary header and a question of the Internet class begin here. */
static enum probe_result message_begins(struct slice data)
{
    enum { LONGEST_LABEL = 63, LONGEST_NAME = 255, TYPE_AND_CLASS = 4 };
    struct slice wire = slice_from(data, LENGTH_SIZE);
    if (wire.length < DNS_HEADER_SIZE)
        return PROBE_MORE;
    size_t size = load_be16(data.data), at = DNS_HEADER_SIZE;
    if (!header_is_ordinary(wire.data) || !counts_fit(wire.data, size))
        return PROBE_NO;
    for (; at < wire.length && wire.data[at]; at += 1U + wire.data[at])
        if (wire.data[at] > LONGEST_LABEL || at > DNS_HEADER_SIZE + LONGEST_NAME)
            return PROBE_NO;
    size_t end = at + 1 + TYPE_AND_CLASS;
    if (end > size)
        return PROBE_NO;
    if (end > wire.length)
        return PROBE_MORE;
    return load_be16(wire.data + end - 2) == CLASS_INTERNET ? PROBE_EITHER : PROBE_NO;
}

static enum probe_result dns_search(const struct probe_input *input)
{
    enum probe_result result = message_begins(input->data);
    return result > PROBE_MORE ? dns_probe(input) : result;
}

/* A segment that is exactly one message need not be an ordinary one. */
static bool is_one_message(struct slice data)
{
    return data.length >= LENGTH_SIZE + DNS_HEADER_SIZE &&
           load_be16(data.data) == data.length - LENGTH_SIZE &&
           counts_fit(data.data + LENGTH_SIZE, load_be16(data.data));
}

static bool find_message(struct dns_stream *stream, struct proto_context *context,
                         struct slice *data)
{
    if (!is_one_message(*data))
        return framing_find(&stream->held, context, data, message_begins, COUNTER_DNS_LOST_BYTES);
    counter_add(context->counters, COUNTER_DNS_LOST_BYTES, stream->held.length);
    stream->held.length = 0;
    return true;
}

static void parse_stream(struct dns_flow *flow, struct proto_context *context, struct slice data)
{
    struct dns_stream *stream = &flow->streams[context->direction];
    counter_add(context->counters, COUNTER_DNS_LOST_BYTES, MIN_OF(stream->to_skip, data.length));
    record_skip(&data, &stream->to_skip);
    stream->lost = stream->lost && !find_message(stream, context, &data);
    while (data.length && !stream->lost) {
        struct slice unit;
        enum peek_result result = record_take(&stream->held, context, &data,
                                              stream->size ? stream->size : LENGTH_SIZE, &unit);
        if (result == PEEK_FAILED) {
            stream->lost = true;
            stream->size = 0;
        } else if (result == PEEK_READY && !stream->size) {
            stream->size = load_be16(unit.data);
        } else if (result == PEEK_READY) {
            stream->size = 0;
            parse_message(flow, context, unit);
            context->boundary = true;
        }
    }
    counter_add(context->counters, COUNTER_DNS_LOST_BYTES, data.length);
}

static void dns_parse(void *state, struct proto_context *context, struct slice data)
{
    (context->key->protocol == IP_TCP ? parse_stream : parse_message)(state, context, data);
}

static void dns_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct dns_stream *stream = &((struct dns_flow *)state)->streams[context->direction];
    uint32_t left = stream->size ? stream->size - stream->held.length : stream->to_skip;
    counter_add(context->counters, COUNTER_DNS_LOST_BYTES, stream->held.length);
    stream->lost = length > left;
    stream->to_skip = stream->lost ? 0 : left - (uint32_t)length;
    stream->size = 0;
    stream->held.length = 0;
}

static void *dns_open(struct proto_context *context)
{
    struct dns_flow *flow = pool_zeroed(context->pool, sizeof *flow);
    if (flow)
        flow->streams[TO_SERVER].lost = flow->streams[TO_CLIENT].lost = context->midstream;
    return flow;
}

static void dns_close(void *state, struct pool *pool)
{
    struct dns_flow *flow = state;
    bytes_free(&flow->streams[TO_SERVER].held, pool);
    bytes_free(&flow->streams[TO_CLIENT].held, pool);
    pool_give(pool, flow, sizeof *flow);
}

const struct protocol protocol_dns = {
    .name = "dns",
    .passed_over = COUNTER_DNS_LOST_BYTES,
    .help = "DNS over UDP and TCP",
    .setting = "dns",
    .log_settings = dns_log_settings,
    .configure_log = dns_configure_log,
    .traits = TRAIT_GUIDES_TRACKING | TRAIT_NO_TX_ID,
    .logs_sender = dns_logs_sender,
    .over_tcp = true,
    .over_udp = true,
    .usual_port = DNS_PORT,
    .probe = dns_probe,
    .search = dns_search,
    .open = dns_open,
    .parse = dns_parse,
    .gap = dns_gap,
    .close = dns_close,
    .described = BUFFER_BIT(BUFFER_DNS_WIRE),
    .describe = dns_describe,
    .log = dns_log,
};
