/* A request and its response, and the messages and events that are made of them. */
#pragma once

#include "head.h"
#include "numbers/http.h"
#include "sounder/text.h"

struct transaction {
    struct transaction *next;
    struct head *heads[2]; /* by direction; NULL until seen */
    uint64_t id;
    uint64_t response_length;
    uint32_t stream; /* of HTTP/2, or 0 */
    uint32_t parts;  /* bodies and files so far */
    bool ended[2];
    bool continued; /* a 100 Continue was seen */
};

/* Begins a message that holds, as known, all that the transaction has in a direction. */
void transaction_begin_message(const struct transaction *transaction, struct proto_context *context,
                               enum direction direction);
/* Takes the head of context->direction, which replaces an earlier one, and has it inspected. */
void transaction_set_head(struct transaction *transaction, struct proto_context *context,
                          struct head *head);
void transaction_log(const struct transaction *transaction, struct proto_context *context);
void transaction_free_heads(struct transaction *transaction, struct pool *pool);

#define HTTP_DESCRIBED                                                                             \
    (BUFFER_BIT(BUFFER_HTTP_HOST) | BUFFER_BIT(BUFFER_HTTP_PORT) |                                 \
     BUFFER_BIT(BUFFER_HTTP_URI_RAW) | BUFFER_BIT(BUFFER_HTTP_USER_AGENT) |                        \
     BUFFER_BIT(BUFFER_HTTP_XFF) | BUFFER_BIT(BUFFER_HTTP_CONTENT_TYPE) |                          \
     BUFFER_BIT(BUFFER_HTTP_CONTENT_RANGE) | BUFFER_BIT(BUFFER_HTTP_REFERER) |                     \
     BUFFER_BIT(BUFFER_HTTP_METHOD) | BUFFER_BIT(BUFFER_HTTP_REQUEST_VERSION) |                    \
     BUFFER_BIT(BUFFER_HTTP_STAT_CODE) | BUFFER_BIT(BUFFER_HTTP_LOCATION) |                        \
     BUFFER_BIT(BUFFER_HTTP_LENGTH) | BUFFER_BIT(BUFFER_HTTP2_STREAM))

void http_describe(const struct message *message, const struct proto_config *config,
                   struct text *json);
