#include "skim.h"

#include <time.h>

#include "sounder/check.h"

enum { DEEPEST_NESTING = 64 };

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

static bool read_time(struct slice text, uint64_t *time)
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
    while (text.length && (text.data[0] == '.' || ascii_is_digit(text.data[0])))
        text = slice_from(text, 1);
    if (!read_zone(text, &seconds_east))
        return false;
    date.tm_year -= 1900;
    date.tm_mon -= 1;
    time_t seconds = timegm(&date) - seconds_east;
    *time = (uint64_t)MAX_OF(seconds, 0);
    return true;
}

bool skim_event(struct slice line, struct skimmed *event)
{
    struct slice timestamp = {0}, flow_id = {0}, gid = {0}, sid = {0};
    *event = (struct skimmed){0};
    const struct wanted of_rule[] = {
        {SLICE("gid"), &gid, NULL}, {SLICE("signature_id"), &sid, NULL}, {.value = NULL}};
    const struct wanted of_event[] = {
        {SLICE("timestamp"), &timestamp, NULL},
        {SLICE("flow_id"), &flow_id, NULL},
        {SLICE("event_type"), &event->type, NULL},
        {SLICE("src_ip"), &event->source, NULL},
        {SLICE("dest_ip"), &event->destination, NULL},
        {SLICE("alert"), &event->rule, of_rule},
        {.value = NULL},
    };
    struct scan scan = {line.data, line.data + line.length};
    if (!skip_value(&scan, of_event, 0))
        return false;
    skip_space(&scan);
    event->type = unquoted(event->type);
    event->source = unquoted(event->source);
    event->destination = unquoted(event->destination);
    if (scan.at != scan.end || !event->type.length)
        return false;
    if (!slice_to_number(flow_id, 10, &event->flow_id))
        event->flow_id = 0;
    if (!slice_to_number(gid, 10, &event->gid))
        event->gid = 1;
    event->is_alert = slice_equal(event->type, SLICE("alert"));
    return !event->is_alert ||
           (slice_to_number(sid, 10, &event->sid) && read_time(unquoted(timestamp), &event->time));
}

uint64_t skim_flow_id(struct slice line)
{
    const struct slice name = SLICE("\"flow_id\"");
    const uint8_t *found = memmem(line.data, line.length, name.data, name.length);
    if (!found)
        return 0;
    struct scan scan = {found + name.length, line.data + line.length};
    take_token(&scan, ':');
    skip_space(&scan);
    const uint8_t *start = scan.at;
    uint64_t id = 0;
    skip_digits(&scan);
    return slice_to_number(slice_of(start, (size_t)(scan.at - start)), 10, &id) ? id : 0;
}
