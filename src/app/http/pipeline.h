/* The open transactions of an HTTP/1 connection, whose responses come in the requests' order. */
#pragma once

#include "transaction.h"

enum { PIPELINE_MAX_TRANSACTIONS = 512 };

/* Start it zeroed. */
struct pipeline {
    struct transaction *oldest, *newest;
    struct transaction *answered;   /* the latest that a response has begun for */
    struct transaction *unanswered; /* the oldest that none has begun for */
    uint64_t next_id;
    uint32_t open_count;
};

/* The transaction of a new request, and of a new response. NULL at the memory cap. */
struct transaction *pipeline_add(struct pipeline *pipeline, struct proto_context *context);
struct transaction *pipeline_answer(struct pipeline *pipeline, struct proto_context *context);
/* These log and free. */
void pipeline_retire_ended(struct pipeline *pipeline, struct proto_context *context);
void pipeline_retire_all(struct pipeline *pipeline, struct proto_context *context);
void pipeline_free(struct pipeline *pipeline, struct pool *pool);
