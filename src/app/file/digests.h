/* The running digests of one file: only those that are wanted. */
#pragma once

#include "sounder/proto.h"

#define DIGEST_BUFFERS                                                                             \
    (BUFFER_BIT(BUFFER_FILE_MD5) | BUFFER_BIT(BUFFER_FILE_SHA1) | BUFFER_BIT(BUFFER_FILE_SHA256))

struct digests;

/* NULL at the memory cap. */
struct digests *digests_new(struct pool *pool, buffer_set wanted);
void digests_add(struct digests *digests, struct slice data);
/* Ends them, and adds them to the message being built. */
void digests_deliver(struct digests *digests, struct proto_context *context);
void digests_free(struct digests *digests, struct pool *pool);
