/* The headers of one message as slices of its bytes, while they are being read. */
#pragma once

#include "numbers/http.h"
#include "sounder/file.h"
#include "wire/framing.h"

enum known_header {
    HEADER_OTHER,
    HEADER_HOST,
    HEADER_COOKIE,
    HEADER_SET_COOKIE,
    HEADER_USER_AGENT,
    HEADER_REFERER,
    HEADER_ACCEPT,
    HEADER_ACCEPT_ENCODING,
    HEADER_ACCEPT_LANGUAGE,
    HEADER_FORWARDED_FOR,
    HEADER_AUTHORIZATION,
    HEADER_CONNECTION,
    HEADER_EXPECT,
    HEADER_UPGRADE,
    HEADER_CONTENT_TYPE,
    HEADER_CONTENT_LENGTH,
    HEADER_CONTENT_ENCODING,
    HEADER_CONTENT_RANGE,
    HEADER_CONTENT_DISPOSITION,
    HEADER_TRANSFER_ENCODING,
    HEADER_LOCATION,
    HEADER_SERVER,
    HEADER_METHOD, /* HTTP/2's */
    HEADER_PATH,
    HEADER_AUTHORITY,
    HEADER_STATUS,
    HEADER_KINDS
};

enum {
    HEADERS_MAX = 1024,
    HEADERS_MAX_SEARCHED = 128, /* only so many are searched for an unknown name's repeats */
};

struct header {
    struct slice name, value;
    uint32_t key; /* equal for names that differ in case alone */
    /* Those of one name form a chain, by index + 1. The first knows the last. */
    uint16_t next, last;
    uint8_t kind;
    bool repeat;
};

struct headers {
    uint32_t count;
    size_t name_bytes, value_bytes;
    struct slice size_updates;    /* of HPACK's table, four bytes each */
    uint16_t first[HEADER_KINDS]; /* index + 1 */
    uint64_t keys_seen;           /* a bit for each, so that most new names need no search */
    struct header list[HEADERS_MAX];
};

void headers_start(struct headers *headers);
void headers_add(struct headers *headers, struct proto_context *context, struct slice name,
                 struct slice value);
/* The first value of a kind; NULL data if there is none. */
struct slice headers_first(const struct headers *headers, enum known_header kind);

/* The next item of a comma-separated value, trimmed. False when none is left. */
bool header_next_item(struct slice *rest, struct slice *item);
bool header_lists(struct slice value, struct slice item);

/* Reads `bytes START-END/SIZE`. False unless that is a range within the file. */
bool header_read_range(struct slice value, struct file_range *range);

static inline void http_version_anomaly(struct proto_context *context, enum counter in_first,
                                        enum counter in_second)
{
    proto_anomaly(context, context->app == APP_HTTP1 ? in_first : in_second);
}

/* Raises the anomaly that belongs to the context's direction. */
static inline void http_anomaly(struct proto_context *context, enum counter in_request,
                                enum counter in_response)
{
    proto_anomaly(context, context->direction == TO_SERVER ? in_request : in_response);
}
