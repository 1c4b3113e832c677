#include "eve.h"

#include "numbers/dns.h"
#include "wire.h"

static void write_code(struct text *json, const char *key, const struct named_number *codes,
                       unsigned number)
{
    const char *name = number_name(codes, number);
    if (name) {
        json_string(json, key, name);
    } else {
        json_raw(json, key, SLICE("\""));
        text_add_number(json, number);
        text_add_char(json, '"');
    }
}

void dns_write_name(struct text *json, const char *key, const struct dns_message *dns,
                    struct slice written)
{
    struct dns_name name;
    dns_expand_name(dns->wire, written, &name);
    json_bytes(json, key, dns_name_text(&name));
    if (key && name.anomaly != COUNTER_NONE)
        text_format(json, ",\"%s_truncated\":true", key);
}

static void write_name_and_type(struct text *json, const struct dns_message *dns,
                                const struct dns_record *record)
{
    dns_write_name(json, "rrname", dns, record->name);
    write_code(json, "rrtype", dns_types, record->type);
}

static void write_address(struct text *json, const char *key, const struct dns_record *record)
{
    json_raw(json, key, SLICE("\""));
    unsigned version = record->data.length == 4 ? 4 : 6;
    if (version == 4 || record->data.length == 16)
        text_add_address(json, address_load(record->data.data, version), version);
    text_add_char(json, '"');
}

static void write_authority(struct text *json, const struct dns_message *dns, struct slice data)
{
    static const char *const numbers[] = {"serial", "refresh", "retry", "expire", "minimum"};
    struct slice name;
    if (dns_take_name(&data, &name))
        dns_write_name(json, "mname", dns, name);
    if (dns_take_name(&data, &name))
        dns_write_name(json, "rname", dns, name);
    uint32_t number = 0;
    for (size_t i = 0; i < COUNT_OF(numbers) && cursor_be32(&data, &number); i++)
        json_number(json, numbers[i], number);
}

static void write_service(struct text *json, const struct dns_message *dns, struct slice data)
{
    static const char *const numbers[] = {"priority", "weight", "port"};
    uint16_t number = 0;
    for (size_t i = 0; i < COUNT_OF(numbers) && cursor_be16(&data, &number); i++)
        json_number(json, numbers[i], number);
    dns_write_name(json, "name", dns, data);
}

static void write_host_key(struct text *json, struct slice data)
{
    if (data.length < 2)
        return;
    json_raw(json, "fingerprint", SLICE("\""));
    for (size_t i = 2; i < data.length; i++) {
        if (i > 2)
            text_add_char(json, ':');
        text_add_hex(json, slice_of(data.data + i, 1));
    }
    text_add_char(json, '"');
    json_number(json, "algo", data.data[0]);
    json_number(json, "type", data.data[1]);
}

/* The types whose data is written, and the member that holds it. */
static const struct shown_type {
    uint16_t type;
    const char *group, *key;
} shown_types[] = {
    {DNS_A, "A", "rdata"},     {DNS_AAAA, "AAAA", "rdata"},   {DNS_CNAME, "CNAME", "rdata"},
    {DNS_NS, "NS", "rdata"},   {DNS_PTR, "PTR", "rdata"},     {DNS_MX, "MX", "rdata"},
    {DNS_TXT, "TXT", "rdata"}, {DNS_NULL, "NULL", "rdata"},   {DNS_SOA, "SOA", "soa"},
    {DNS_SRV, "SRV", "srv"},   {DNS_SSHFP, "SSHFP", "sshfp"},
};

/* COUNT_OF(shown_types) if the type is not among them. */
static size_t shown_index(uint16_t type)
{
    size_t index = 0;
    while (index < COUNT_OF(shown_types) && shown_types[index].type != type)
        index++;
    return index;
}

bool dns_shows_type(uint16_t type)
{
    return shown_index(type) < COUNT_OF(shown_types);
}

void dns_write_value(struct text *json, const char *key, const struct dns_message *dns,
                     struct dns_record *record)
{
    struct slice data = record->data, rest = slice_head(data, 0);
    uint8_t length = 0;
    switch (record->type) {
    case DNS_A:
    case DNS_AAAA:
        write_address(json, key, record);
        break;
    case DNS_TXT:
        cursor_u8(&data, &length);
        json_bytes(json, key, slice_head(data, length));
        rest = slice_from(data, length);
        break;
    case DNS_NULL:
        json_bytes(json, key, data);
        break;
    case DNS_SOA:
    case DNS_SRV:
    case DNS_SSHFP:
        json_open_object(json, key);
        if (record->type == DNS_SOA)
            write_authority(json, dns, data);
        else if (record->type == DNS_SRV)
            write_service(json, dns, data);
        else
            write_host_key(json, data);
        json_close_object(json);
        break;
    default:
        dns_write_name(json, key, dns, dns_record_target(record));
    }
    record->data = rest;
}

static void write_options(struct text *json, struct slice data)
{
    uint16_t code = 0, length = 0;
    bool open = false;
    for (struct slice value; cursor_be16(&data, &code) && cursor_be16(&data, &length) &&
                             cursor_take(&data, length, &value);
         open = true) {
        if (!open)
            json_open_array(json, "opt");
        json_open_object(json, NULL);
        json_number(json, "code", code);
        json_raw(json, "data", SLICE("\""));
        text_add_hex(json, value);
        text_add_char(json, '"');
        json_close_object(json);
    }
    if (open)
        json_close_array(json);
}

static void write_record(struct text *json, const struct dns_message *dns, struct dns_record record,
                         bool question)
{
    size_t index = shown_index(record.type);
    bool shown = !question && index < COUNT_OF(shown_types);
    do {
        json_open_object(json, NULL);
        write_name_and_type(json, dns, &record);
        if (!question)
            json_number(json, "ttl", record.time_to_live);
        if (shown)
            dns_write_value(json, shown_types[index].key, dns, &record);
        else if (record.type == DNS_OPT)
            write_options(json, record.data);
        json_close_object(json);
    } while (shown && record.data.length);
}

static void write_section(struct text *json, const char *key, const struct dns_message *dns,
                          enum dns_section section)
{
    struct dns_records records = dns->sections[section];
    bool open = false;
    for (struct dns_record record; dns_next_record(&records, &record);) {
        if (record.type == DNS_OPT && !record.data.length && !records.questions)
            continue;
        if (!open)
            json_open_array(json, key);
        open = true;
        write_record(json, dns, record, records.questions);
    }
    if (open)
        json_close_array(json);
}

static void write_group(struct text *json, const struct dns_message *dns,
                        const struct shown_type *shown)
{
    struct dns_records records = dns->sections[DNS_ANSWERS];
    json_open_array(json, shown->group);
    for (struct dns_record record; dns_next_record(&records, &record);)
        for (bool more = record.type == shown->type; more; more = record.data.length)
            dns_write_value(json, NULL, dns, &record);
    json_close_array(json);
}

static void write_answers(struct text *json, const struct dns_message *dns, uint64_t formats)
{
    struct dns_records records = dns->sections[DNS_ANSWERS];
    if (!records.count)
        return;
    if (formats & DNS_FORMAT_DETAILED)
        write_section(json, "answers", dns, DNS_ANSWERS);
    if (!(formats & DNS_FORMAT_GROUPED))
        return;
    unsigned present = 0;
    for (struct dns_record record; dns_next_record(&records, &record);)
        present |= 1U << shown_index(record.type);
    json_open_object(json, "grouped");
    for (size_t i = 0; i < COUNT_OF(shown_types); i++)
        if (present >> i & 1)
            write_group(json, dns, &shown_types[i]);
    json_close_object(json);
}

static void write_header(struct text *json, const struct dns_message *dns)
{
    static const struct named_number flags[] = {
        {"qr", DNS_FLAG_RESPONSE},
        {"aa", DNS_FLAG_AUTHORITATIVE},
        {"tc", DNS_FLAG_TRUNCATED},
        {"rd", DNS_FLAG_RECURSION_DESIRED},
        {"ra", DNS_FLAG_RECURSION_AVAILABLE},
        {"z", DNS_FLAG_RESERVED},
    };
    json_number(json, "id", dns->id);
    json_raw(json, "flags", SLICE("\""));
    for (int shift = 12; shift >= 0; shift -= 4)
        if (dns->flags >> shift || !shift)
            text_add_char(json, "0123456789abcdef"[dns->flags >> shift & 15]);
    text_add_char(json, '"');
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (dns->flags & flags[i].number)
            json_bool(json, flags[i].name, true);
    json_number(json, "opcode", dns_opcode(dns->flags));
    write_code(json, "rcode", dns_response_codes, dns_response_code(dns->flags));
}

static void write_query_2(struct text *json, const struct dns_message *dns,
                          const struct dns_record *question, uint64_t transaction)
{
    json_string(json, "type", "query");
    json_number(json, "id", dns->id);
    write_name_and_type(json, dns, question);
    json_number(json, "tx_id", transaction);
    if (dns->flags & DNS_FLAG_RESERVED)
        json_bool(json, "z", true);
    json_number(json, "opcode", dns_opcode(dns->flags));
}

static void write_answer_2(struct text *json, const struct dns_message *dns, uint64_t formats)
{
    json_number(json, "version", 2);
    json_string(json, "type", "answer");
    write_header(json, dns);
    struct dns_records questions = dns->sections[DNS_QUESTIONS];
    struct dns_record question;
    if (dns_next_record(&questions, &question))
        write_name_and_type(json, dns, &question);
    write_answers(json, dns, formats);
    write_section(json, "authorities", dns, DNS_AUTHORITIES);
}

static void write_object_2(struct text *json, const struct dns_message *dns,
                           const struct message *message)
{
    json_number(json, "version", 2);
    if (message->direction == TO_CLIENT) {
        json_open_object(json, "answer");
        write_answer_2(json, dns, 0);
        json_close_object(json);
        return;
    }
    json_open_array(json, "query");
    struct dns_records questions = dns->sections[DNS_QUESTIONS];
    for (struct dns_record question; dns_next_record(&questions, &question);) {
        json_open_object(json, NULL);
        write_query_2(json, dns, &question, message->transaction);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_object_3(struct text *json, const struct dns_message *dns,
                           enum direction direction, uint64_t transaction, uint64_t formats)
{
    json_number(json, "version", 3);
    json_string(json, "type", direction == TO_SERVER ? "request" : "response");
    json_number(json, "tx_id", transaction);
    write_header(json, dns);
    write_section(json, "queries", dns, DNS_QUESTIONS);
    write_answers(json, dns, formats);
    write_section(json, "authorities", dns, DNS_AUTHORITIES);
    write_section(json, "additionals", dns, DNS_ADDITIONALS);
}

void dns_write_version_3(struct text *json, struct slice wire, enum direction direction,
                         uint64_t transaction)
{
    struct dns_message dns;
    if (!dns_message_read(wire, &dns))
        return;
    json_open_object(json, "dns");
    write_object_3(json, &dns, direction, transaction, DNS_FORMATS_ALL);
    json_close_object(json);
}

static bool read_carried(const struct message *message, struct dns_message *dns)
{
    const struct field *wire = message_find(message, BUFFER_DNS_WIRE);
    return wire && dns_message_read(wire->value, dns);
}

void dns_describe(const struct message *message, const struct proto_config *config,
                  struct text *json)
{
    struct dns_message dns;
    if (!read_carried(message, &dns))
        return;
    json_open_object(json, "dns");
    if (dns_log_version(config) < 3)
        write_object_2(json, &dns, message);
    else
        write_object_3(json, &dns, message->direction, message->transaction, DNS_FORMATS_ALL);
    json_close_object(json);
}

static struct text *begin_event(struct proto_log *log)
{
    struct text *json = log->begin(log);
    json_open_object(json, "dns");
    return json;
}

static void end_event(struct proto_log *log, struct text *json)
{
    json_close_object(json);
    log->end(log);
}

static bool asks_logged_type(const struct dns_message *dns, const struct proto_config *config)
{
    if (!config->own[APP_DNS][DNS_LOG_TYPES])
        return true;
    struct dns_records questions = dns->sections[DNS_QUESTIONS];
    for (struct dns_record question; dns_next_record(&questions, &question);)
        if (dns_logs_type(config, question.type))
            return true;
    return false;
}

void dns_log(const struct message *message, const struct proto_config *config,
             struct proto_log *log)
{
    const uint64_t *own = config->own[APP_DNS];
    bool request = message->direction == TO_SERVER;
    struct dns_message dns;
    if (own[request ? DNS_LOG_NO_REQUESTS : DNS_LOG_NO_RESPONSES] || !read_carried(message, &dns) ||
        !asks_logged_type(&dns, config))
        return;
    uint64_t formats = own[DNS_LOG_FORMATS] ? own[DNS_LOG_FORMATS] : DNS_FORMATS_ALL;
    if (dns_log_version(config) >= 3) {
        struct text *json = begin_event(log);
        write_object_3(json, &dns, message->direction, message->transaction, formats);
        end_event(log, json);
    } else if (!request) {
        struct text *json = begin_event(log);
        write_answer_2(json, &dns, formats);
        if (config->suricata_version >= 8)
            write_section(json, "additionals", &dns, DNS_ADDITIONALS);
        end_event(log, json);
    } else {
        for (struct dns_record question;
             dns_next_record(&dns.sections[DNS_QUESTIONS], &question);) {
            if (!dns_logs_type(config, question.type))
                continue;
            struct text *json = begin_event(log);
            json_number(json, "version", 2);
            write_query_2(json, &dns, &question, message->transaction);
            end_event(log, json);
        }
    }
}
