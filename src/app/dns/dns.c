/* DNS over UDP and TCP. Each request and each response is a transaction of its own. */
#include "numbers/dns.h"
#include "eve.h"
#include "sounder/packet.h"
#include "wire.h"
#include "wire/framing.h"

enum { DNS_PORT = 53, NETBIOS_NAME_PORT = 137, MDNS_PORT = 5353, LLMNR_PORT = 5355 };
enum { LENGTH_SIZE = 2, FIRST_UNASSIGNED_OPCODE = 7, CLASS_INTERNET = 1, CLASS_CHAOS = 3 };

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

static bool has_port(const struct probe_input *input, uint16_t port)
{
    return input->source_port == port || input->destination_port == port;
}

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
    bool usual_port = has_port(input, DNS_PORT), stream = input->protocol == IP_TCP;
    struct slice wire = slice_from(input->data, stream ? LENGTH_SIZE : 0);
    if (wire.length < DNS_HEADER_SIZE) {
        bool short_message = !input->data.length || input->data.data[0] < PROBE_MAX_BYTES >> 8;
        return stream && (usual_port || short_message) ? PROBE_MORE : PROBE_NO;
    }
    /* These protocols borrow the format, but are not DNS to rules. */
    if (!usual_port && (!header_is_ordinary(wire.data) || has_port(input, MDNS_PORT) ||
                        has_port(input, LLMNR_PORT) || has_port(input, NETBIOS_NAME_PORT)))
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

/* Puts a name in each of `buffers`. False if it is malformed. */
static bool add_name(struct proto_context *context, const struct dns_message *dns,
                     struct slice written, const enum buffer buffers[2])
{
    struct dns_name name;
    bool read = dns_expand_name(dns->wire, written, &name);
    if (name.anomaly != COUNTER_NONE)
        proto_anomaly(context, name.anomaly);
    if (!read || !(proto_wants(context, buffers[0]) || proto_wants(context, buffers[1])))
        return read;
    struct slice text = arena_slice(context->scratch, dns_name_text(&name));
    message_add(context, buffers[0], text);
    if (buffers[1] != buffers[0])
        message_add(context, buffers[1], text);
    return true;
}

static bool add_questions(struct proto_context *context, const struct dns_message *dns)
{
    bool request = context->direction == TO_SERVER;
    enum buffer buffers[] = {request ? BUFFER_DNS_QUERY : BUFFER_DNS_RESPONSE_NAME,
                             BUFFER_DNS_QUESTION_NAME};
    struct dns_records questions = dns->sections[DNS_QUESTIONS];
    for (struct dns_record question; dns_next_record(&questions, &question);) {
        if (!add_name(context, dns, question.name, buffers))
            return false;
        if (request)
            message_add_number(context, BUFFER_DNS_TYPE, question.type, true);
    }
    return true;
}

static void add_targets(struct proto_context *context, const struct dns_message *dns,
                        const struct dns_record *record)
{
    static const enum buffer buffers[] = {BUFFER_DNS_RESPONSE_NAME, BUFFER_DNS_RESPONSE_NAME};
    struct slice data = dns_record_target(record), name;
    for (unsigned left = record->type == DNS_SOA ? 2 : 1; left && dns_take_name(&data, &name);
         left--)
        add_name(context, dns, name, buffers);
}

static void add_records(struct proto_context *context, const struct dns_message *dns,
                        enum dns_section section, enum buffer buffer)
{
    bool response = context->direction == TO_CLIENT;
    enum buffer buffers[] = {buffer, response ? BUFFER_DNS_RESPONSE_NAME : buffer};
    buffer_set uses = BUFFER_BIT(buffers[0]) | BUFFER_BIT(buffers[1]) |
                      BUFFER_BIT(BUFFER_DNS_TYPE) | BUFFER_BIT(BUFFER_APP_EVENT);
    if (!(context->wanted & uses))
        return;
    struct dns_records records = dns->sections[section];
    for (struct dns_record record; dns_next_record(&records, &record);) {
        if (!add_name(context, dns, record.name, buffers))
            proto_anomaly(context, COUNTER_DNS_MALFORMED);
        if (response && section == DNS_ANSWERS)
            message_add_number(context, BUFFER_DNS_TYPE, record.type, true);
        if (response && proto_wants(context, BUFFER_DNS_RESPONSE_NAME))
            add_targets(context, dns, &record);
    }
}

static void check_flags(struct proto_context *context, uint16_t flags)
{
    bool response = flags & DNS_FLAG_RESPONSE;
    if (response != (context->direction == TO_CLIENT))
        proto_anomaly(context, response ? COUNTER_DNS_NOT_REQUEST : COUNTER_DNS_NOT_RESPONSE);
    if (flags & DNS_FLAG_RESERVED)
        proto_anomaly(context, COUNTER_DNS_Z_FLAG);
    if (dns_opcode(flags) >= FIRST_UNASSIGNED_OPCODE)
        proto_anomaly(context, COUNTER_DNS_INVALID_OPCODE);
}

static void parse_message(struct dns_flow *flow, struct proto_context *context, struct slice wire)
{
    struct dns_message dns;
    message_begin(context, context->direction, flow->transactions);
    if (!dns_message_read(wire, &dns) || !add_questions(context, &dns)) {
        proto_anomaly(context, COUNTER_DNS_MALFORMED);
        return;
    }
    flow->transactions++;
    if (dns.damaged)
        proto_anomaly(context, COUNTER_DNS_MALFORMED);
    check_flags(context, dns.flags);
    add_records(context, &dns, DNS_ANSWERS, BUFFER_DNS_ANSWER_NAME);
    add_records(context, &dns, DNS_AUTHORITIES, BUFFER_DNS_AUTHORITY_NAME);
    add_records(context, &dns, DNS_ADDITIONALS, BUFFER_DNS_ADDITIONAL_NAME);
    message_add_number(context, BUFFER_DNS_FLAGS, dns.flags, true);
    message_add_known(context, BUFFER_DNS_WIRE, wire);
    message_send(context, MESSAGE_LOG);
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

static const struct setting_row log_settings[] = {
    [DNS_LOG_VERSION] = {.key = "version",
                         .type = SETTING_NUMBER,
                         .help = "The format of DNS events, which is 2 unless an entry says 3",
                         .least = 2,
                         .most = 3},
    {0},
};

static bool dns_configure_log(struct proto_config *config, const struct setting *node,
                              struct error *error)
{
    return setting_read_number(node, &log_settings[DNS_LOG_VERSION],
                               &config->own[APP_DNS][DNS_LOG_VERSION], error);
}

static bool dns_logs_sender(const struct proto_config *config)
{
    return config->own[APP_DNS][DNS_LOG_VERSION] >= 3;
}

const struct protocol protocol_dns = {
    .name = "dns",
    .help = "DNS over UDP and TCP",
    .setting = "dns",
    .log_settings = log_settings,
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
