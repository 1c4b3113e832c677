/* Multicast DNS (RFC 6762). Each datagram is a transaction of its own. */
#include <stdio.h>

#include "dns/eve.h"
#include "dns/inspect.h"
#include "numbers/mdns.h"
#include "wire/framing.h"

enum { MDNS_PORT = 5353, LONGEST_TYPE = 15 };

static const struct dns_dialect dialect = {
    .names = {BUFFER_MDNS_QUESTION_NAME, BUFFER_MDNS_ANSWER_NAME, BUFFER_MDNS_AUTHORITY_NAME,
              BUFFER_MDNS_ADDITIONAL_NAME},
    .response_name = BUFFER_MDNS_RESPONSE_NAME,
    .wire = BUFFER_MDNS_WIRE,
    .malformed = COUNTER_MDNS_MALFORMED,
    .z_flag = COUNTER_MDNS_Z_FLAG,
    .invalid_opcode = COUNTER_MDNS_INVALID_OPCODE,
    .name_too_long = COUNTER_MDNS_NAME_TOO_LONG,
    .infinite_loop = COUNTER_MDNS_INFINITE_LOOP,
    .too_many_labels = COUNTER_MDNS_TOO_MANY_LABELS,
    .multicast = true,
};

struct mdns {
    uint64_t transactions;
};

static enum probe_result mdns_probe(const struct probe_input *input)
{
    struct dns_message dns;
    bool on_port = probe_has_port(input, MDNS_PORT);
    return on_port && dns_message_read(input->data, &dns) && !dns.damaged ? PROBE_EITHER : PROBE_NO;
}

static void *mdns_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct mdns));
}

static void mdns_parse(void *state, struct proto_context *context, struct slice data)
{
    struct mdns *mdns = state;
    message_begin(context, context->direction, mdns->transactions);
    if (dns_add_message(context, &dialect, data)) {
        mdns->transactions++;
        message_send(context, MESSAGE_LOG);
    }
}

static void mdns_close(void *state, struct pool *pool)
{
    pool_give(pool, state, sizeof(struct mdns));
}

/* In lower case, or as a number if it has no name. */
static void name_type(uint16_t type, char name[LONGEST_TYPE + 1])
{
    const char *known = number_name(dns_types, type);
    size_t length = 0;
    if (known)
        for (; known[length]; length++)
            name[length] = (char)ascii_lower((uint8_t)known[length]);
    else
        length = (size_t)snprintf(name, LONGEST_TYPE + 1, "%u", type);
    name[length] = 0;
}

static void describe_record(struct text *json, const struct dns_message *dns,
                            struct dns_record record, bool question)
{
    char type[LONGEST_TYPE + 1];
    name_type(record.type, type);
    json_open_object(json, NULL);
    dns_write_name(json, "rrname", dns, record.name);
    json_string(json, "rrtype", type);
    if (!question)
        json_number(json, "ttl", record.time_to_live);
    if (record.type == DNS_TXT && record.data.length) {
        json_open_array(json, type);
        while (record.data.length)
            dns_write_value(json, NULL, dns, &record);
        json_close_array(json);
    } else if (record.data.length && dns_shows_type(record.type)) {
        dns_write_value(json, type, dns, &record);
    }
    json_close_object(json);
}

static void describe_section(struct text *json, const char *key, const struct dns_message *dns,
                             enum dns_section section)
{
    struct dns_records records = dns->sections[section];
    struct dns_record record;
    if (!dns_next_record(&records, &record))
        return;
    json_open_array(json, key);
    do
        describe_record(json, dns, record, records.questions);
    while (dns_next_record(&records, &record));
    json_close_array(json);
}

static void describe_flags(struct text *json, uint16_t flags)
{
    enum { ALL_NAMED = 0x07f0 };
    static const char *const names[] = {"aa", "tc", "rd", "ra", "z", "ad", "cd"};
    if (!(flags & ALL_NAMED))
        return;
    json_open_array(json, "flags");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (flags & DNS_FLAG_AUTHORITATIVE >> i)
            json_string(json, NULL, names[i]);
    json_close_array(json);
}

static void mdns_describe(const struct message *message, const struct proto_config *config,
                          struct text *json)
{
    static const char *const sections[] = {"queries", "answers", "authorities", "additionals"};
    (void)config;
    const struct field *wire = message_find(message, BUFFER_MDNS_WIRE);
    struct dns_message dns;
    if (!wire || !dns_message_read(wire->value, &dns))
        return;
    json_open_object(json, "mdns");
    json_string(json, "type", dns.flags & DNS_FLAG_RESPONSE ? "response" : "request");
    json_number(json, "id", dns.id);
    describe_flags(json, dns.flags);
    json_number(json, "opcode", dns_opcode(dns.flags));
    json_number(json, "rcode", dns_response_code(dns.flags));
    for (enum dns_section section = DNS_QUESTIONS; section < DNS_SECTIONS; section++)
        describe_section(json, sections[section], &dns, section);
    json_close_object(json);
}

const struct protocol protocol_mdns = {
    .name = "mdns",
    .help = "Multicast DNS, on port 5353",
    .setting = "mdns",
    .traits = TRAIT_NO_TX_ID,
    .over_udp = true,
    .usual_port = MDNS_PORT,
    .probe = mdns_probe,
    .open = mdns_open,
    .parse = mdns_parse,
    .close = mdns_close,
    .logs_sender = proto_always_logs_sender,
    .described = BUFFER_BIT(BUFFER_MDNS_WIRE),
    .describe = mdns_describe,
};
