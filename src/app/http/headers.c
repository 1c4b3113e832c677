#include "headers.h"
#include "numbers/http.h"

enum { LONGEST_KNOWN = 19, MOST_OF_A_LENGTH = 4 };

/* By the length of the name. */
static const struct known {
    char name[LONGEST_KNOWN + 1];
    uint8_t kind;
} known_names[LONGEST_KNOWN + 1][MOST_OF_A_LENGTH] = {
    [4] = {{"host", HEADER_HOST}},
    [5] = {{":path", HEADER_PATH}},
    [6] = {{"accept", HEADER_ACCEPT},
           {"server", HEADER_SERVER},
           {"cookie", HEADER_COOKIE},
           {"expect", HEADER_EXPECT}},
    [7] = {{"referer", HEADER_REFERER},
           {"upgrade", HEADER_UPGRADE},
           {":method", HEADER_METHOD},
           {":status", HEADER_STATUS}},
    [8] = {{"location", HEADER_LOCATION}},
    [10] = {{"connection", HEADER_CONNECTION},
            {"user-agent", HEADER_USER_AGENT},
            {"set-cookie", HEADER_SET_COOKIE},
            {":authority", HEADER_AUTHORITY}},
    [12] = {{"content-type", HEADER_CONTENT_TYPE}},
    [13] = {{"content-range", HEADER_CONTENT_RANGE}, {"authorization", HEADER_AUTHORIZATION}},
    [14] = {{"content-length", HEADER_CONTENT_LENGTH}},
    [15] = {{"accept-encoding", HEADER_ACCEPT_ENCODING},
            {"accept-language", HEADER_ACCEPT_LANGUAGE},
            {"x-forwarded-for", HEADER_FORWARDED_FOR}},
    [16] = {{"content-encoding", HEADER_CONTENT_ENCODING}},
    [17] = {{"transfer-encoding", HEADER_TRANSFER_ENCODING}},
    [19] = {{"content-disposition", HEADER_CONTENT_DISPOSITION}},
};

/* Four bytes at a time. In the known names, bit 6 marks the letters, whose case is then ignored. */
static bool word_matches(const uint8_t *name, const char *known, size_t at)
{
    uint32_t expected = load_le32((const uint8_t *)known + at);
    return (load_le32(name + at) | (expected & 0x40404040) >> 1) == expected;
}

static bool name_matches(struct slice name, const char *known)
{
    for (size_t at = 0; at + 4 < name.length; at += 4)
        if (!word_matches(name.data, known, at))
            return false;
    return word_matches(name.data, known, name.length - 4);
}

static uint8_t kind_of(struct slice name)
{
    if (name.length > LONGEST_KNOWN)
        return HEADER_OTHER;
    const struct known *known = known_names[name.length];
    for (unsigned i = 0; i < MOST_OF_A_LENGTH && known[i].kind; i++)
        if (name_matches(name, known[i].name))
            return known[i].kind;
    return HEADER_OTHER;
}

static uint32_t key_of(struct slice name)
{
    uint32_t key = (uint32_t)name.length;
    for (size_t i = name.length % 4; i < name.length; i += 4)
        key = (key ^ (load_le32(name.data + i) | 0x20202020)) * 0x9e3779b1;
    for (size_t i = 0; i < name.length % 4; i++)
        key = (key ^ (name.data[i] | 0x20U)) * 0x9e3779b1;
    return key;
}

static struct header *find_first(struct headers *headers, struct proto_context *context,
                                 struct header *header)
{
    if (header->kind) {
        uint16_t first = headers->first[header->kind];
        return first ? &headers->list[first - 1] : NULL;
    }
    header->key = key_of(header->name);
    uint64_t bit = UINT64_C(1) << (header->key >> 26);
    bool possible = (headers->keys_seen & bit) != 0;
    headers->keys_seen |= bit;
    for (uint32_t i = 0; possible && i < MIN_OF(headers->count, HEADERS_MAX_SEARCHED); i++) {
        struct header *earlier = &headers->list[i];
        if (earlier->key == header->key && slice_equal_nocase(earlier->name, header->name))
            return earlier;
    }
    if (possible && headers->count > HEADERS_MAX_SEARCHED && context->app == APP_HTTP1)
        counter_bump(context->counters, COUNTER_HTTP_HEADERS_NOT_JOINED);
    return NULL;
}

void headers_start(struct headers *headers)
{
    memset(headers, 0, offsetof(struct headers, list));
}

void headers_add(struct headers *headers, struct proto_context *context, struct slice name,
                 struct slice value)
{
    if (headers->count == HEADERS_MAX) {
        http_anomaly(context, COUNTER_HTTP_REQUEST_TOO_MANY_HEADERS,
                     COUNTER_HTTP_RESPONSE_TOO_MANY_HEADERS);
        return;
    }
    uint16_t number = (uint16_t)(headers->count + 1);
    struct header *header = &headers->list[headers->count];
    *header = (struct header){.name = name, .value = value, .last = number, .kind = kind_of(name)};
    struct header *first = find_first(headers, context, header);
    if (first && header->kind == HEADER_CONTENT_LENGTH) {
        if (!slice_equal(first->value, value))
            http_anomaly(context, COUNTER_HTTP_DUPLICATE_CONTENT_LENGTH_FIELD_IN_REQUEST,
                         COUNTER_HTTP_DUPLICATE_CONTENT_LENGTH_FIELD_IN_RESPONSE);
        return;
    }
    if (first) {
        if (first->next && context->app == APP_HTTP1 && header->kind != HEADER_SET_COOKIE)
            http_anomaly(context, COUNTER_HTTP_REQUEST_HEADER_REPETITION,
                         COUNTER_HTTP_RESPONSE_HEADER_REPETITION);
        header->repeat = true;
        headers->list[first->last - 1].next = number;
        first->last = number;
    } else if (header->kind) {
        headers->first[header->kind] = number;
    }
    headers->count++;
    headers->name_bytes += name.length;
    headers->value_bytes += value.length;
}

struct slice headers_first(const struct headers *headers, enum known_header kind)
{
    uint16_t first = headers->first[kind];
    return first ? headers->list[first - 1].value : (struct slice){0};
}

bool header_next_item(struct slice *rest, struct slice *item)
{
    if (!rest->length)
        return false;
    *item = slice_trim(slice_split(rest, ','));
    return true;
}

bool header_lists(struct slice value, struct slice item)
{
    for (struct slice listed; header_next_item(&value, &listed);)
        if (slice_equal_nocase(listed, item))
            return true;
    return false;
}

bool header_read_range(struct slice value, struct file_range *range)
{
    slice_split(&value, ' ');
    struct slice span = slice_split(&value, '/'), first = slice_split(&span, '-');
    bool sized = !slice_equal(slice_trim(value), SLICE("*"));
    return slice_to_number(slice_trim(first), 10, &range->start) &&
           slice_to_number(slice_trim(span), 10, &range->end) &&
           (!sized || slice_to_number(slice_trim(value), 10, &range->total)) &&
           range->start <= range->end && range->end < (sized ? range->total : UINT64_MAX);
}
