#include "waiting.h"

#include "framing.h"

struct waiting_request *waiting_add(struct waiting *waiting, struct proto_context *context,
                                    uint64_t transaction, uint32_t key, struct slice bytes)
{
    struct waiting_request *request = framing_new(context, sizeof *request);
    if (!request)
        return NULL;
    *request = (struct waiting_request){
        .transaction = transaction, .key = key, .direction = context->direction};
    if (bytes.length && !framing_keep(&request->bytes, context, bytes)) {
        pool_give(context->pool, request, sizeof *request);
        return NULL;
    }
    *(waiting->newest ? &waiting->newest->next : &waiting->oldest) = request;
    waiting->newest = request;
    waiting->count++;
    return request;
}

struct waiting_request *waiting_find(const struct waiting *waiting, uint32_t key)
{
    struct waiting_request *request = waiting->oldest;
    while (request && request->key != key)
        request = request->next;
    return request;
}

void waiting_remove(struct waiting *waiting, struct pool *pool, struct waiting_request *request)
{
    struct waiting_request *before = NULL, **link = &waiting->oldest;
    while (*link != request) {
        before = *link;
        link = &before->next;
    }
    *link = request->next;
    if (waiting->newest == request)
        waiting->newest = before;
    waiting->count--;
    bytes_free(&request->bytes, pool);
    pool_give(pool, request, sizeof *request);
}

bool waiting_finish(struct waiting *waiting, const struct proto_context *context)
{
    waiting->finished[context->direction] = true;
    return waiting->finished[TO_SERVER] && waiting->finished[TO_CLIENT];
}

void waiting_free(struct waiting *waiting, struct pool *pool)
{
    while (waiting->oldest)
        waiting_remove(waiting, pool, waiting->oldest);
}
