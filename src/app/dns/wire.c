#include "wire.h"
#include "numbers/dns.h"

enum { LONGEST_LABEL = 63, POINTER_MARK = 0xc0 };

bool dns_take_name(struct slice *cursor, struct slice *name)
{
    for (size_t at = 0; at < cursor->length;) {
        uint8_t length = cursor->data[at];
        if (!length || length >= POINTER_MARK)
            return cursor_take(cursor, at + (length ? 2 : 1), name);
        if (length > LONGEST_LABEL)
            return false;
        at += 1U + length;
    }
    return false;
}

static void add_label(struct dns_name *name, struct slice label)
{
    if (name->length && name->length < DNS_MAX_NAME)
        name->text[name->length++] = '.';
    struct slice fitting = slice_head(label, DNS_MAX_NAME - name->length);
    memcpy(name->text + name->length, fitting.data, fitting.length);
    name->length += fitting.length;
    if (fitting.length < label.length)
        name->anomaly = COUNTER_DNS_NAME_TOO_LONG;
}

bool dns_expand_name(struct slice wire, struct slice written, struct dns_name *name)
{
    name->length = 0;
    name->anomaly = COUNTER_NONE;
    for (unsigned pointers = 0; name->anomaly == COUNTER_NONE;) {
        const uint8_t *start = written.data;
        uint8_t length = 0, low = 0;
        struct slice label;
        if (!cursor_u8(&written, &length))
            return false;
        if (!length)
            return true;
        if (length <= LONGEST_LABEL && cursor_take(&written, length, &label)) {
            add_label(name, label);
            continue;
        }
        if (length < POINTER_MARK || !cursor_u8(&written, &low))
            return false;
        written = slice_from(wire, (size_t)(length - POINTER_MARK) << 8 | low);
        if (written.data == start)
            name->anomaly = COUNTER_DNS_INFINITE_LOOP;
        else if (++pointers > DNS_MAX_POINTERS)
            name->anomaly = COUNTER_DNS_TOO_MANY_LABELS;
    }
    return name->length > 0;
}

bool dns_next_record(struct dns_records *records, struct dns_record *record)
{
    struct slice cursor = records->bytes;
    uint16_t length = 0;
    *record = (struct dns_record){0};
    if (!records->count || !dns_take_name(&cursor, &record->name) ||
        !cursor_be16(&cursor, &record->type) || !cursor_be16(&cursor, &record->class))
        return false;
    if (!records->questions &&
        !(cursor_be32(&cursor, &record->time_to_live) && cursor_be16(&cursor, &length) &&
          cursor_take(&cursor, length, &record->data)))
        return false;
    records->bytes = cursor;
    records->count--;
    return true;
}

struct slice dns_record_target(const struct dns_record *record)
{
    switch (record->type) {
    case DNS_NS:
    case DNS_CNAME:
    case DNS_PTR:
    case DNS_SOA:
        return record->data;
    case DNS_MX:
        return slice_from(record->data, 2);
    case DNS_SRV:
        return slice_from(record->data, 6);
    default:
        return slice_head(record->data, 0);
    }
}

bool dns_message_read(struct slice wire, struct dns_message *message)
{
    if (wire.length < DNS_HEADER_SIZE)
        return false;
    message->wire = wire;
    message->id = load_be16(wire.data);
    message->flags = load_be16(wire.data + 2);
    struct dns_records records = {.bytes = slice_from(wire, DNS_HEADER_SIZE)};
    message->damaged = false;
    for (size_t section = 0; section < DNS_SECTIONS; section++) {
        if (records.count && records.questions)
            return false;
        message->damaged |= records.count > 0;
        records.count = message->damaged ? 0 : load_be16(wire.data + 4 + 2 * section);
        records.questions = section == DNS_QUESTIONS;
        message->sections[section] = records;
        for (struct dns_record record; dns_next_record(&records, &record);)
            continue;
    }
    message->exact = !message->damaged && !records.count && !records.bytes.length;
    return true;
}
