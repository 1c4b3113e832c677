#include "inspect.h"

#include "numbers/dns.h"

enum { FIRST_UNASSIGNED_OPCODE = 7 };

const struct dns_dialect dns_unicast = {
    .names = {BUFFER_DNS_QUESTION_NAME, BUFFER_DNS_ANSWER_NAME, BUFFER_DNS_AUTHORITY_NAME,
              BUFFER_DNS_ADDITIONAL_NAME},
    .response_name = BUFFER_DNS_RESPONSE_NAME,
    .wire = BUFFER_DNS_WIRE,
    .malformed = COUNTER_DNS_MALFORMED,
    .z_flag = COUNTER_DNS_Z_FLAG,
    .invalid_opcode = COUNTER_DNS_INVALID_OPCODE,
    .name_too_long = COUNTER_DNS_NAME_TOO_LONG,
    .infinite_loop = COUNTER_DNS_INFINITE_LOOP,
    .too_many_labels = COUNTER_DNS_TOO_MANY_LABELS,
};

struct reader {
    struct proto_context *context;
    const struct dns_dialect *dialect;
    struct dns_message dns;
    bool response;
};

static enum counter anomaly_of_cut(const struct dns_dialect *dialect, enum counter cut)
{
    if (cut == COUNTER_DNS_NAME_TOO_LONG)
        return dialect->name_too_long;
    return cut == COUNTER_DNS_INFINITE_LOOP ? dialect->infinite_loop : dialect->too_many_labels;
}

/* Puts a name in each of `buffers`. False if it is malformed. */
static bool add_name(const struct reader *reader, struct slice written,
                     const enum buffer buffers[2])
{
    struct proto_context *context = reader->context;
    struct dns_name name;
    bool read = dns_expand_name(reader->dns.wire, written, &name);
    if (name.anomaly != COUNTER_NONE)
        proto_anomaly(context, anomaly_of_cut(reader->dialect, name.anomaly));
    if (!read || !(proto_wants(context, buffers[0]) || proto_wants(context, buffers[1])))
        return read;
    struct slice text = arena_slice(context->scratch, dns_name_text(&name));
    message_add(context, buffers[0], text);
    if (buffers[1] != buffers[0])
        message_add(context, buffers[1], text);
    return true;
}

static bool add_questions(const struct reader *reader)
{
    const struct dns_dialect *dialect = reader->dialect;
    bool query = !reader->response && !dialect->multicast;
    enum buffer buffers[] = {dialect->names[DNS_QUESTIONS], dialect->names[DNS_QUESTIONS]};
    if (query || reader->response)
        buffers[0] = query ? BUFFER_DNS_QUERY : dialect->response_name;
    struct dns_records questions = reader->dns.sections[DNS_QUESTIONS];
    for (struct dns_record question; dns_next_record(&questions, &question);) {
        if (!add_name(reader, question.name, buffers))
            return false;
        if (query)
            message_add_number(reader->context, BUFFER_DNS_TYPE, question.type, true);
    }
    return true;
}

static void add_targets(const struct reader *reader, const struct dns_record *record)
{
    const enum buffer buffers[] = {reader->dialect->response_name, reader->dialect->response_name};
    struct slice data = dns_record_target(record), name;
    for (unsigned left = record->type == DNS_SOA ? 2 : 1; left && dns_take_name(&data, &name);
         left--)
        add_name(reader, name, buffers);
}

static void add_records(const struct reader *reader, enum dns_section section)
{
    struct proto_context *context = reader->context;
    const struct dns_dialect *dialect = reader->dialect;
    enum buffer buffer = dialect->names[section];
    enum buffer buffers[] = {buffer, reader->response ? dialect->response_name : buffer};
    bool typed = reader->response && section == DNS_ANSWERS && !dialect->multicast;
    buffer_set uses = BUFFER_BIT(buffers[0]) | BUFFER_BIT(buffers[1]) |
                      (typed ? BUFFER_BIT(BUFFER_DNS_TYPE) : 0) | BUFFER_BIT(BUFFER_APP_EVENT);
    if (!(context->wanted & uses))
        return;
    struct dns_records records = reader->dns.sections[section];
    for (struct dns_record record; dns_next_record(&records, &record);) {
        if (!add_name(reader, record.name, buffers))
            proto_anomaly(context, dialect->malformed);
        if (typed)
            message_add_number(context, BUFFER_DNS_TYPE, record.type, true);
        if (reader->response && (proto_wants(context, dialect->response_name) ||
                                 proto_wants(context, BUFFER_APP_EVENT)))
            add_targets(reader, &record);
    }
}

static void check_flags(const struct reader *reader)
{
    uint16_t flags = reader->dns.flags;
    bool response = flags & DNS_FLAG_RESPONSE;
    if (response != reader->response)
        proto_anomaly(reader->context,
                      response ? COUNTER_DNS_NOT_REQUEST : COUNTER_DNS_NOT_RESPONSE);
    if (flags & DNS_FLAG_RESERVED)
        proto_anomaly(reader->context, reader->dialect->z_flag);
    if (dns_opcode(flags) >= FIRST_UNASSIGNED_OPCODE)
        proto_anomaly(reader->context, reader->dialect->invalid_opcode);
}

bool dns_add_message(struct proto_context *context, const struct dns_dialect *dialect,
                     struct slice wire)
{
    struct reader reader = {.context = context, .dialect = dialect};
    bool read = dns_message_read(wire, &reader.dns);
    reader.response = dialect->multicast ? (reader.dns.flags & DNS_FLAG_RESPONSE) != 0
                                         : context->direction == TO_CLIENT;
    if (!read || !add_questions(&reader)) {
        proto_anomaly(context, dialect->malformed);
        return false;
    }
    if (reader.dns.damaged)
        proto_anomaly(context, dialect->malformed);
    check_flags(&reader);
    add_records(&reader, DNS_ANSWERS);
    add_records(&reader, DNS_AUTHORITIES);
    add_records(&reader, DNS_ADDITIONALS);
    if (!dialect->multicast)
        message_add_number(context, BUFFER_DNS_FLAGS, reader.dns.flags, true);
    /* Fresh, so that the message is sent, and an alert on the raw bytes can describe it. */
    message_add(context, dialect->wire, wire);
    return true;
}
