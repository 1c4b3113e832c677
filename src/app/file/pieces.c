#include "pieces.h"

/* Of the memory cap. The rest is kept for inspection, which matters more. */
enum { AHEAD_EIGHTHS = 2, MOST_EIGHTHS = 4 };

bool pieces_are_storable(const struct proto_context *context)
{
    return (context->storage.apps & APP_BIT(context->app)) != 0;
}

uint64_t file_read_limit(const struct proto_context *context, uint64_t limit)
{
    uint64_t depth = context->store_depth;
    if (!(protocol_table[context->app]->traits & TRAIT_FILES_END_AT_LIMIT) &&
        context->wanted & FILE_END_BUFFERS)
        return 0;
    if (!limit || !pieces_are_storable(context))
        return limit;
    return depth && depth != UINT64_MAX ? MAX_OF(limit, depth) : 0;
}

struct pieces *pieces_new(struct proto_context *context, bool storable)
{
    struct pieces *pieces = pool_take(context->pool, sizeof *pieces);
    if (pieces)
        *pieces = (struct pieces){
            .next = {.file = (uintptr_t)pieces, .first = true, .storable = storable}};
    else
        counter_bump(context->counters, COUNTER_FILE_PIECES_MEMCAP);
    return pieces;
}

/* While memory is plentiful, the room `ahead` is taken at once, so that bytes are copied once. */
static bool grow(struct bytes *gathered, struct pool *pool, size_t needed, size_t ahead)
{
    if (budget_exceeds(pool->budget, AHEAD_EIGHTHS))
        ahead = 0;
    return !budget_exceeds(pool->budget, MOST_EIGHTHS) &&
           bytes_reserve(gathered, pool, needed + ahead);
}

bool pieces_gather(struct pieces *pieces, struct proto_context *context, struct slice *data,
                   uint64_t coming)
{
    if (pieces->next.lost)
        return false;
    struct bytes *gathered = &pieces->gathered;
    size_t room = FILE_PIECE_SIZE - gathered->length;
    struct slice taken = slice_head(*data, room);
    bool fits = taken.length <= gathered->capacity - gathered->length;
    uint64_t ahead = MIN_OF(pieces->next.first ? coming : room, room - taken.length);
    if (!(fits || grow(gathered, context->pool, taken.length, ahead)) ||
        !bytes_add(gathered, context->pool, taken)) {
        counter_bump(context->counters, COUNTER_FILE_PIECES_MEMCAP);
        bytes_free(gathered, context->pool);
        pieces->next.lost = true;
        return false;
    }
    *data = slice_from(*data, taken.length);
    return data->length > 0;
}

void pieces_deliver(struct pieces *pieces, struct proto_context *context, bool may_match_later)
{
    struct file_piece *piece = arena_copy(context->scratch, &pieces->next, sizeof *piece);
    piece->data = pieces->gathered.data;
    piece->length = pieces->gathered.length;
    piece->capacity = pieces->gathered.capacity;
    piece->may_match_later = may_match_later;
    pool_release(context->pool, piece->data, piece->capacity);
    pieces->gathered = (struct bytes){0};
    pieces->next.offset += piece->length;
    pieces->next.first = false;
    INVARIANT(proto_wants(context, BUFFER_FILE_PIECE));
    message_add_known(context, BUFFER_FILE_PIECE, slice_of(piece, sizeof *piece));
}

void pieces_free(struct pieces *pieces, struct pool *pool)
{
    if (pieces)
        bytes_free(&pieces->gathered, pool);
    pool_give(pool, pieces, sizeof *pieces);
}
