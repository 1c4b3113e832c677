#include "pipeline.h"
#include "numbers/http.h"

static void free_oldest(struct pipeline *pipeline, struct pool *pool)
{
    struct transaction *oldest = pipeline->oldest;
    pipeline->oldest = oldest->next;
    if (pipeline->newest == oldest)
        pipeline->newest = NULL;
    if (pipeline->unanswered == oldest)
        pipeline->unanswered = oldest->next;
    if (pipeline->answered == oldest)
        pipeline->answered = NULL;
    pipeline->open_count--;
    transaction_release(oldest, pool);
    pool_give(pool, oldest, sizeof *oldest);
}

void pipeline_retire_ended(struct pipeline *pipeline, struct proto_context *context)
{
    while (pipeline->oldest && pipeline->oldest->ended[TO_SERVER] &&
           pipeline->oldest->ended[TO_CLIENT]) {
        transaction_log(pipeline->oldest, context);
        free_oldest(pipeline, context->pool);
    }
}

static bool is_being_read(const struct pipeline *pipeline, const struct transaction *transaction)
{
    return !transaction->ended[TO_SERVER] ||
           (!transaction->ended[TO_CLIENT] && transaction == pipeline->answered);
}

/* Forgets the oldest transaction that neither side is reading. */
static void forget_one(struct pipeline *pipeline, struct proto_context *context)
{
    struct transaction **link = &pipeline->oldest;
    while (is_being_read(pipeline, *link))
        link = &(*link)->next;
    struct transaction *idle = *link;
    if (pipeline->unanswered == idle)
        pipeline->unanswered = idle->next;
    *link = idle->next;
    idle->next = pipeline->oldest;
    pipeline->oldest = idle;
    counter_bump(context->counters, COUNTER_HTTP_TOO_MANY_TRANSACTIONS);
    transaction_log(idle, context);
    free_oldest(pipeline, context->pool);
}

struct transaction *pipeline_add(struct pipeline *pipeline, struct proto_context *context)
{
    if (pipeline->open_count == PIPELINE_MAX_TRANSACTIONS)
        forget_one(pipeline, context);
    struct transaction *transaction = framing_new(context, sizeof *transaction);
    if (!transaction)
        return NULL;
    counter_bump(context->counters, COUNTER_HTTP_TRANSACTIONS);
    transaction->id = pipeline->next_id++;
    *(pipeline->newest ? &pipeline->newest->next : &pipeline->oldest) = transaction;
    pipeline->newest = transaction;
    if (!pipeline->unanswered)
        pipeline->unanswered = transaction;
    pipeline->open_count++;
    return transaction;
}

struct transaction *pipeline_answer(struct pipeline *pipeline, struct proto_context *context)
{
    if (!pipeline->unanswered) {
        if (!pipeline_add(pipeline, context))
            return NULL;
        proto_anomaly(context, COUNTER_HTTP_UNABLE_TO_MATCH_RESPONSE_TO_REQUEST);
        pipeline->newest->ended[TO_SERVER] = true;
    }
    pipeline->answered = pipeline->unanswered;
    pipeline->unanswered = pipeline->answered->next;
    return pipeline->answered;
}

void pipeline_retire_all(struct pipeline *pipeline, struct proto_context *context)
{
    while (pipeline->oldest) {
        transaction_log(pipeline->oldest, context);
        free_oldest(pipeline, context->pool);
    }
}

void pipeline_free(struct pipeline *pipeline, struct pool *pool)
{
    while (pipeline->oldest)
        free_oldest(pipeline, pool);
}
