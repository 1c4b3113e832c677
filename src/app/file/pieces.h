/* Gathering a file's bytes into the pieces that go to the merge. */
#pragma once

#include "sounder/file.h"

struct pieces {
    struct bytes gathered;
    struct file_piece next; /* but for its bytes */
};

/* Whether the files of the protocol at hand may be stored. */
bool pieces_are_storable(const struct proto_context *context);
/* NULL at the memory cap, which is counted. */
struct pieces *pieces_new(struct proto_context *context, bool storable);
/*
 * Moves bytes from the front of `data` to the piece. True if that must be sent before the rest can
 * follow. `coming` more are expected after `data`.
 */
bool pieces_gather(struct pieces *pieces, struct proto_context *context, struct slice *data,
                   uint64_t coming);
/* Adds the piece to the message being built, which then owns its bytes. */
void pieces_deliver(struct pieces *pieces, struct proto_context *context, bool may_match_later);
void pieces_free(struct pieces *pieces, struct pool *pool);
