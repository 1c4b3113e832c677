/* Requests that wait for their answers, oldest first. */
#pragma once

#include "sounder/proto.h"

struct waiting_request {
    struct waiting_request *next;
    struct bytes bytes;
    uint64_t transaction;
    uint32_t key; /* what an answer names it by */
    enum direction direction;
};

/* Start it zeroed. */
struct waiting {
    struct waiting_request *oldest, *newest;
    uint32_t count;
    bool finished[2]; /* by direction */
};

/* A request of context->direction, with a copy of `bytes`. NULL at the memory cap. */
struct waiting_request *waiting_add(struct waiting *waiting, struct proto_context *context,
                                    uint64_t transaction, uint32_t key, struct slice bytes);
/* The oldest with this key, or NULL. */
struct waiting_request *waiting_find(const struct waiting *waiting, uint32_t key);
void waiting_remove(struct waiting *waiting, struct pool *pool, struct waiting_request *request);
/* Notes the end of context->direction. True once both have ended, so that no answer can come. */
bool waiting_finish(struct waiting *waiting, const struct proto_context *context);
void waiting_free(struct waiting *waiting, struct pool *pool);
