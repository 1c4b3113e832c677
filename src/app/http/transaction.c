#include "transaction.h"
#include "config.h"

static void add_kept(const struct transaction *transaction, struct proto_context *context,
                     enum direction direction)
{
    struct slice request = bytes_slice(&transaction->kept[TO_SERVER]);
    struct slice response = bytes_slice(&transaction->kept[TO_CLIENT]);
    if (direction == TO_CLIENT && request.length) {
        message_add_known(context, BUFFER_ASKED_HTTP_REQUEST_BODY, request);
        message_add_known(context, BUFFER_ASKED_FILE_DATA, request);
    }
    if (!http_setting(context->config, HTTP_BODIES_LOGGED))
        return;
    if (request.length)
        message_add_known(context, BUFFER_HTTP_LOGGED_REQUEST_BODY, request);
    if (response.length)
        message_add_known(context, BUFFER_HTTP_LOGGED_RESPONSE_BODY, response);
}

static void add_stream(const struct transaction *transaction, struct proto_context *context)
{
    message_add_number(context, BUFFER_HTTP2_STREAM, transaction->stream, false);
    if (transaction->frame_facts[TO_SERVER])
        message_add_number(context, BUFFER_HTTP2_REQUEST_FACTS, transaction->frame_facts[TO_SERVER],
                           false);
    if (transaction->frame_facts[TO_CLIENT])
        message_add_number(context, BUFFER_HTTP2_RESPONSE_FACTS,
                           transaction->frame_facts[TO_CLIENT], false);
}

static void begin(const struct transaction *transaction, struct proto_context *context,
                  enum direction direction)
{
    message_begin(context, direction, transaction->id);
    if (transaction->stream)
        add_stream(transaction, context);
    if (UNLIKELY(transaction->kept[TO_SERVER].length || transaction->kept[TO_CLIENT].length))
        add_kept(transaction, context, direction);
    if (direction == TO_CLIENT) {
        head_add_summary(transaction->heads[TO_SERVER], context);
        message_add_number(context, BUFFER_HTTP_LENGTH, transaction->response_length, false);
    }
}

void transaction_begin_message(const struct transaction *transaction, struct proto_context *context,
                               enum direction direction)
{
    begin(transaction, context, direction);
    head_add_known(transaction->heads[direction], context);
}

/* Whether the head rules a body out. A request in HTTP/2 may have one without stating a length. */
static bool lacks_body(const struct transaction *transaction, enum direction direction)
{
    const struct head *head = transaction->heads[direction];
    struct slice length = head->values[HEADER_CONTENT_LENGTH];
    if (head->values[HEADER_TRANSFER_ENCODING].length)
        return false;
    if (length.length || direction == TO_CLIENT)
        return slice_equal(length, SLICE("0"));
    return !transaction->stream || slice_equal(head->line.method, SLICE("GET"));
}

void transaction_set_head(struct transaction *transaction, struct proto_context *context,
                          struct head *head)
{
    if (!head)
        return;
    head_free(transaction->heads[context->direction], context->pool);
    transaction->heads[context->direction] = head;
    begin(transaction, context, context->direction);
    head_add_fresh(head, context);
    if (context->wanted & BUFFER_BIT(BUFFER_NO_BODY) && lacks_body(transaction, context->direction))
        message_add(context, BUFFER_NO_BODY, SLICE(""));
    message_send(context, 0);
}

void transaction_log(const struct transaction *transaction, struct proto_context *context)
{
    if (!(context->logged & APP_BIT(context->app)))
        return;
    proto_flush_anomalies(context);
    transaction_begin_message(transaction, context, TO_CLIENT);
    context->message.direction = TO_SERVER; /* the event names the client as its source */
    if (transaction->stream)
        context->message.app = APP_HTTP2; /* also in a flow that carries DNS */
    message_send(context, MESSAGE_LOG);
}

void transaction_release(struct transaction *transaction, struct pool *pool)
{
    head_free(transaction->heads[TO_SERVER], pool);
    head_free(transaction->heads[TO_CLIENT], pool);
    bytes_free(&transaction->kept[TO_SERVER], pool);
    bytes_free(&transaction->kept[TO_CLIENT], pool);
}
