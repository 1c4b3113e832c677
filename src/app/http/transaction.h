/* A request and its response, and the messages and events that are made of them. */
#pragma once

#include "head.h"
#include "numbers/http.h"
#include "sounder/text.h"

struct transaction {
    struct transaction *next;
    struct head *heads[2];   /* by direction; NULL until seen */
    struct bytes kept[2];    /* the starts of the decoded bodies, if something needs them later */
    uint64_t frame_facts[2]; /* of HTTP/2: see http2_frame.h */
    uint64_t id;
    uint64_t response_length;
    uint32_t stream; /* of HTTP/2, or 0 */
    uint32_t parts;  /* bodies and files so far */
    bool ended[2];
    bool holds_dns[2]; /* the body is a DNS message */
    bool continued;    /* a 100 Continue was seen */
};

/* Begins a message that holds, as known, all that the transaction has in a direction. */
void transaction_begin_message(const struct transaction *transaction, struct proto_context *context,
                               enum direction direction);
/* Takes the head of context->direction, which replaces an earlier one, and has it inspected. */
void transaction_set_head(struct transaction *transaction, struct proto_context *context,
                          struct head *head);
void transaction_log(const struct transaction *transaction, struct proto_context *context);
void transaction_release(struct transaction *transaction, struct pool *pool);
/* What a file is called, and a URL, in a response without its request. Tools know it from Suricata.
 */
#define URI_NOT_SEEN "/libhtp::request_uri_not_seen"

#define HTTP_DESCRIBED                                                                             \
    (BUFFER_BIT(BUFFER_HTTP_HOST) | BUFFER_BIT(BUFFER_HTTP_PORT) |                                 \
     BUFFER_BIT(BUFFER_HTTP_URI_RAW) | BUFFER_BIT(BUFFER_HTTP_USER_AGENT) |                        \
     BUFFER_BIT(BUFFER_HTTP_XFF) | BUFFER_BIT(BUFFER_HTTP_CONTENT_TYPE) |                          \
     BUFFER_BIT(BUFFER_HTTP_CONTENT_RANGE) | BUFFER_BIT(BUFFER_HTTP_REFERER) |                     \
     BUFFER_BIT(BUFFER_HTTP_METHOD) | BUFFER_BIT(BUFFER_HTTP_REQUEST_VERSION) |                    \
     BUFFER_BIT(BUFFER_HTTP_STAT_CODE) | BUFFER_BIT(BUFFER_HTTP_LOCATION) |                        \
     BUFFER_BIT(BUFFER_HTTP_LENGTH) | BUFFER_BIT(BUFFER_HTTP2_STREAM) |                            \
     BUFFER_BIT(BUFFER_HTTP2_CONTROL) | BUFFER_BIT(BUFFER_HTTP2_REQUEST_FACTS) |                   \
     BUFFER_BIT(BUFFER_HTTP2_RESPONSE_FACTS) | BUFFER_BIT(BUFFER_HTTP_REQUEST_LIST) |              \
     BUFFER_BIT(BUFFER_HTTP_RESPONSE_LIST) | BUFFER_BIT(BUFFER_HTTP_LOGGED_REQUEST_BODY) |         \
     BUFFER_BIT(BUFFER_HTTP_LOGGED_RESPONSE_BODY))

void http_describe(const struct message *message, const struct proto_config *config,
                   struct text *json);
void http_describe_alert(const struct message *message, const struct proto_config *config,
                         struct text *json);
/* For HTTP/1, whose events have options. */
void http_log(const struct message *message, const struct proto_config *config,
              struct proto_log *log);
/* The member "http2". */
void http2_describe_frames(const struct message *message, struct text *json);
