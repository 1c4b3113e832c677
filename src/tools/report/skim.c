#include "skim.h"

#include <time.h>

#include "sounder/check.h"

enum { DEEPEST_NESTING = 64, MICROSECONDS = 1000000 };

/* A member to look for. A list of them ends with one that has no name. */
struct wanted {
    struct slice name;
    struct slice *value;
    const struct wanted *inside;
};

struct scan {
    const uint8_t *at, *end;
};

static bool skip_value(struct scan *scan, const struct wanted *wanted, unsigned depth);

static inline void skip_space(struct scan *scan)
{
    while (scan->at < scan->end && (*scan->at == ' ' || *scan->at == '\t' || *scan->at == '\r'))
        scan->at++;
}

static inline bool take(struct scan *scan, uint8_t byte)
{
    bool found = scan->at < scan->end && *scan->at == byte;
    scan->at += found;
    return found;
}

static inline bool take_token(struct scan *scan, uint8_t byte)
{
    if (take(scan, byte))
        return true;
    skip_space(scan);
    return take(scan, byte);
}

static bool take_word(struct scan *scan, struct slice word)
{
    bool found = slice_starts_with(slice_of(scan->at, (size_t)(scan->end - scan->at)), word);
    scan->at += found ? word.length : 0;
    return found;
}

static bool skip_digits(struct scan *scan)
{
    const uint8_t *start = scan->at;
    while (scan->at < scan->end && ascii_is_digit(*scan->at))
        scan->at++;
    return scan->at > start;
}

static bool skip_number(struct scan *scan)
{
    take(scan, '-');
    if (!(take(scan, '0') || skip_digits(scan)) || (take(scan, '.') && !skip_digits(scan)))
        return false;
    if (!take(scan, 'e') && !take(scan, 'E'))
        return true;
    if (!take(scan, '+'))
        take(scan, '-');
    return skip_digits(scan);
}

static bool skip_escape(struct scan *scan)
{
    if (!take(scan, 'u'))
        return scan->at < scan->end && memchr("\"\\/bfnrt", *scan->at++, 8);
    for (int digit = 0; digit < 4; digit++)
        if (scan->at == scan->end || ascii_hex_value(*scan->at++) < 0)
            return false;
    return true;
}

/* Eight bytes at a time, up to a quote, a backslash or a control byte. */
static inline void skip_plain_words(struct scan *scan)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    for (; scan->end - scan->at >= 8; scan->at += 8) {
        uint64_t word = load_le64(scan->at);
        uint64_t borrows =
            ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ');
        uint64_t special = borrows & ~word & ones * 0x80;
        if (special) {
            scan->at += __builtin_ctzll(special) / 8;
            return;
        }
    }
}

/* After the opening quote. */
static bool skip_string(struct scan *scan)
{
    for (;;) {
        skip_plain_words(scan);
        if (scan->at == scan->end)
            return false;
        uint8_t byte = *scan->at++;
        if (byte == '"')
            return true;
        if (byte < ' ' || (byte == '\\' && !skip_escape(scan)))
            return false;
    }
}

static bool skip_member(struct scan *scan, const struct wanted *wanted, unsigned depth)
{
    if (!take_token(scan, '"'))
        return false;
    const uint8_t *start = scan->at;
    if (!skip_string(scan))
        return false;
    struct slice name = slice_of(start, (size_t)(scan->at - start) - 1);
    while (wanted && wanted->value && !slice_equal(wanted->name, name))
        wanted++;
    if (!take_token(scan, ':'))
        return false;
    skip_space(scan);
    start = scan->at;
    if (!skip_value(scan, wanted ? wanted->inside : NULL, depth))
        return false;
    if (wanted && wanted->value)
        *wanted->value = slice_of(start, (size_t)(scan->at - start));
    return true;
}

/* After the opening bracket of an object or an array. */
static bool skip_items(struct scan *scan, uint8_t closer, const struct wanted *wanted,
                       unsigned depth)
{
    if (depth > DEEPEST_NESTING)
        return false;
    if (take_token(scan, closer))
        return true;
    do {
        if (!(closer == '}' ? skip_member(scan, wanted, depth) : skip_value(scan, NULL, depth)))
            return false;
    } while (take_token(scan, ','));
    return take(scan, closer);
}

static bool skip_value(struct scan *scan, const struct wanted *wanted, unsigned depth)
{
    if (take_token(scan, '"'))
        return skip_string(scan);
    if (take(scan, '{'))
        return skip_items(scan, '}', wanted, depth + 1);
    if (take(scan, '['))
        return skip_items(scan, ']', NULL, depth + 1);
    return take_word(scan, SLICE("true")) || take_word(scan, SLICE("false")) ||
           take_word(scan, SLICE("null")) || skip_number(scan);
}

static struct slice unquoted(struct slice value)
{
    return slice_starts_with(value, SLICE("\"")) ? slice_of(value.data + 1, value.length - 2)
                                                 : SLICE("");
}

static bool take_field(struct slice *cursor, size_t digits, int most, const char *ends, int *field)
{
    struct slice text;
    uint64_t number = 0;
    uint8_t end = 0;
    if (!cursor_take(cursor, digits, &text) || !slice_to_number(text, 10, &number))
        return false;
    *field = (int)number;
    return *field <= most && (!ends || (cursor_u8(cursor, &end) && end && strchr(ends, end)));
}

/* Z, +0100 or +01:00. None stands for UTC. */
static bool read_zone(struct slice text, int *seconds_east)
{
    uint8_t sign = 0;
    int hours = 0, minutes = 0;
    if (!cursor_u8(&text, &sign) || sign == 'Z')
        return true;
    if ((sign != '+' && sign != '-') ||
        !take_field(&text, 2, 23, text.length == 5 ? ":" : NULL, &hours) ||
        !take_field(&text, 2, 59, NULL, &minutes))
        return false;
    *seconds_east = (hours * 3600 + minutes * 60) * (sign == '-' ? -1 : 1);
    return true;
}

bool skim_time(struct slice text, uint64_t *time)
{
    struct tm date = {0};
    int seconds_east = 0;
    if (!take_field(&text, 4, 9999, "-", &date.tm_year) ||
        !take_field(&text, 2, 12, "-", &date.tm_mon) ||
        !take_field(&text, 2, 31, "T ", &date.tm_mday) ||
        !take_field(&text, 2, 23, ":", &date.tm_hour) ||
        !take_field(&text, 2, 59, ":", &date.tm_min) ||
        !take_field(&text, 2, 60, NULL, &date.tm_sec))
        return false;
    uint64_t fraction = 0, unit = MICROSECONDS;
    for (; text.length && (text.data[0] == '.' || ascii_is_digit(text.data[0]));
         text = slice_from(text, 1))
        if (text.data[0] != '.')
            fraction += (unit /= 10) * (uint64_t)(text.data[0] - '0');
    if (!read_zone(text, &seconds_east))
        return false;
    date.tm_year -= 1900;
    date.tm_mon -= 1;
    time_t seconds = timegm(&date) - seconds_east;
    *time = (uint64_t)MAX_OF(seconds, 0) * MICROSECONDS + fraction;
    return true;
}

static bool skim_whole(struct slice value, const struct wanted *wanted)
{
    if (!value.length)
        return false;
    struct scan scan = {value.data, value.data + value.length};
    if (!skip_value(&scan, wanted, 0))
        return false;
    skip_space(&scan);
    return scan.at == scan.end;
}

static uint64_t number_or(struct slice text, uint64_t otherwise)
{
    uint64_t number = 0;
    return slice_to_number(text, 10, &number) ? number : otherwise;
}

bool skim_event(struct slice line, struct skimmed *event)
{
    struct slice flow_id = {0}, parent_id = {0}, transaction = {0}, gid = {0}, sid = {0}, other;
    *event = (struct skimmed){0};
    const struct wanted of_rule[] = {
        {SLICE("gid"), &gid, NULL}, {SLICE("signature_id"), &sid, NULL}, {.value = NULL}};
    const struct wanted of_flow[] = {{SLICE("start"), &event->flow_start, NULL}, {.value = NULL}};
    const struct wanted of_file[] = {{SLICE("tx_id"), &transaction, NULL}, {.value = NULL}};
    const struct wanted of_event[] = {
        {SLICE("timestamp"), &event->timestamp, NULL},
        {SLICE("flow_id"), &flow_id, NULL},
        {SLICE("event_type"), &event->type, NULL},
        {SLICE("src_ip"), &event->source, NULL},
        {SLICE("src_port"), &event->source_port, NULL},
        {SLICE("dest_ip"), &event->destination, NULL},
        {SLICE("dest_port"), &event->destination_port, NULL},
        {SLICE("alert"), &event->rule, of_rule},
        {SLICE("tx_id"), &transaction, NULL},
        {SLICE("direction"), &event->direction, NULL},
        {SLICE("flow"), &other, of_flow},
        {SLICE("fileinfo"), &other, of_file},
        {SLICE("dns"), &event->dns, NULL},
        {SLICE("parent_id"), &parent_id, NULL},
        {SLICE("host"), &event->sensor, NULL},
        {.value = NULL},
    };
    if (!skim_whole(line, of_event))
        return false;
    struct slice *const strings[] = {&event->type,        &event->timestamp, &event->source,
                                     &event->destination, &event->direction, &event->flow_start,
                                     &event->sensor};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        *strings[i] = unquoted(*strings[i]);
    event->flow_id = number_or(flow_id, 0);
    event->parent_id = number_or(parent_id, 0);
    event->transaction = number_or(transaction, NO_TRANSACTION);
    event->is_file = slice_equal(event->type, SLICE("fileinfo"));
    event->is_alert = slice_equal(event->type, SLICE("alert"));
    if (!event->is_alert)
        return event->type.length > 0;
    event->dns = SLICE("");
    event->gid = number_or(gid, 1);
    if (!slice_to_number(sid, 10, &event->sid) || !skim_time(event->timestamp, &event->time))
        return false;
    event->time /= MICROSECONDS;
    return true;
}

uint64_t skim_number(struct slice line, struct slice name)
{
    const uint8_t *found = memmem(line.data, line.length, name.data, name.length);
    if (!found)
        return 0;
    struct scan scan = {found + name.length, line.data + line.length};
    take_token(&scan, ':');
    skip_space(&scan);
    const uint8_t *start = scan.at;
    skip_digits(&scan);
    return number_or(slice_of(start, (size_t)(scan.at - start)), 0);
}

/* An address by itself, or an object with the type and data of a record. */
static void visit_record(struct slice record, address_visitor *visit, void *context)
{
    struct slice type = {0}, data = {0};
    const struct wanted of_record[] = {
        {SLICE("rrtype"), &type, NULL}, {SLICE("rdata"), &data, NULL}, {.value = NULL}};
    if (slice_starts_with(record, SLICE("\"")))
        visit(context, unquoted(record));
    else if (skim_whole(record, of_record) &&
             (slice_equal(type, SLICE("\"A\"")) || slice_equal(type, SLICE("\"AAAA\""))))
        visit(context, unquoted(data));
}

static void visit_records(struct slice array, address_visitor *visit, void *context)
{
    if (!slice_starts_with(array, SLICE("[")))
        return;
    struct scan scan = {array.data + 1, array.data + array.length};
    do {
        skip_space(&scan);
        const uint8_t *start = scan.at;
        if (!skip_value(&scan, NULL, 0))
            return;
        visit_record(slice_of(start, (size_t)(scan.at - start)), visit, context);
    } while (take_token(&scan, ','));
}

void skim_addresses(struct slice dns, address_visitor *visit, void *context)
{
    struct slice arrays[3] = {0}, grouped, data = {0};
    const struct wanted of_grouped[] = {
        {SLICE("A"), &arrays[0], NULL}, {SLICE("AAAA"), &arrays[1], NULL}, {.value = NULL}};
    const struct wanted of_dns[] = {{SLICE("answers"), &arrays[2], NULL},
                                    {SLICE("grouped"), &grouped, of_grouped},
                                    {SLICE("rdata"), &data, NULL},
                                    {.value = NULL}};
    if (!skim_whole(dns, of_dns))
        return;
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        visit_records(arrays[i], visit, context);
    /* Version 1 has an event for each record. */
    if (data.length)
        visit_record(dns, visit, context);
}
