#include "transaction.h"
#include "numbers/http.h"

static void begin(const struct transaction *transaction, struct proto_context *context,
                  enum direction direction)
{
    message_begin(context, direction, transaction->id);
    if (transaction->stream)
        message_add_number(context, BUFFER_HTTP2_STREAM, transaction->stream, false);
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

void transaction_set_head(struct transaction *transaction, struct proto_context *context,
                          struct head *head)
{
    if (!head)
        return;
    head_free(transaction->heads[context->direction], context->pool);
    transaction->heads[context->direction] = head;
    begin(transaction, context, context->direction);
    head_add_fresh(head, context);
    message_send(context, 0);
}

void transaction_log(const struct transaction *transaction, struct proto_context *context)
{
    if (!(context->logged & APP_BIT(context->app)))
        return;
    proto_flush_anomalies(context);
    transaction_begin_message(transaction, context, TO_CLIENT);
    context->message.direction = TO_SERVER; /* the event names the client as its source */
    message_send(context, MESSAGE_LOG);
}

void transaction_free_heads(struct transaction *transaction, struct pool *pool)
{
    head_free(transaction->heads[TO_SERVER], pool);
    head_free(transaction->heads[TO_CLIENT], pool);
}
