/*
 * The segments that wait for earlier ones, trimmed so that none overlap. They form a list, and a
 * splay tree over it, so that no order of arrival costs more than a logarithm.
 */
#include "sounder/stream.h"

#include "sounder/check.h"

enum { BEFORE, AFTER };

struct piece {
    struct piece *sides[2]; /* in the tree */
    struct piece *next;
    uint64_t start, end;
    int64_t sent_start, sent_end; /* of the segment that it came from, which the policies compare */
    uint32_t size;                /* of `bytes`, whose last ones are this piece's */
    bool pushed, suspect;
    uint8_t bytes[];
};

struct stream_backlog {
    struct piece *root, *first;
    size_t count, held_bytes;
};

static uint8_t *bytes_at(struct piece *piece, uint64_t offset)
{
    return piece->bytes + piece->size - (piece->end - offset);
}

static bool holds(const struct piece *piece, uint64_t offset)
{
    return piece->start <= offset && offset < piece->end;
}

/* Brings the piece that holds `offset` to the top, or else one of the two around it. */
static struct piece *splay(struct piece *top, uint64_t offset)
{
    struct piece *passed[2] = {NULL, NULL}, **edges[2] = {&passed[BEFORE], &passed[AFTER]};
    while (!holds(top, offset)) {
        unsigned way = offset >= top->end;
        struct piece *child = top->sides[way];
        if (child && !holds(child, offset) && (offset >= child->end) == way) {
            top->sides[way] = child->sides[!way];
            child->sides[!way] = top;
            top = child;
            child = top->sides[way];
        }
        if (!child)
            break;
        *edges[!way] = top;
        edges[!way] = &top->sides[way];
        top = child;
    }
    for (unsigned side = BEFORE; side <= AFTER; side++) {
        *edges[side] = top->sides[side];
        top->sides[side] = passed[side];
    }
    return top;
}

static struct piece *first_ending_after(struct stream_backlog *backlog, uint64_t offset)
{
    if (!backlog->root)
        return NULL;
    struct piece *root = backlog->root = splay(backlog->root, offset);
    return root->end > offset ? root : root->next;
}

/* `piece` overlaps no other. */
static void link_piece(struct stream_backlog *backlog, struct piece *piece)
{
    if (backlog->root) {
        struct piece *neighbour = splay(backlog->root, piece->start);
        unsigned way = piece->start >= neighbour->end;
        piece->sides[way] = neighbour->sides[way];
        piece->sides[!way] = neighbour;
        neighbour->sides[way] = NULL;
    }
    struct piece **link = &backlog->first;
    if (piece->sides[BEFORE]) {
        piece->sides[BEFORE] = splay(piece->sides[BEFORE], piece->start);
        link = &piece->sides[BEFORE]->next;
    }
    piece->next = *link;
    *link = piece;
    backlog->root = piece;
    backlog->count++;
    backlog->held_bytes += piece->size;
}

static uint64_t end_of(const struct early_segment *segment)
{
    return segment->offset + segment->data.length;
}

static const uint8_t *sent_bytes(const struct early_segment *segment, uint64_t offset)
{
    return segment->data.data + (offset - segment->offset);
}

static bool new_wins(enum overlap_policy policy, const struct early_segment *segment,
                     const struct piece *old)
{
    if (segment->suspect || old->suspect)
        return !segment->suspect;
    int64_t start = segment->sent_at, end = (int64_t)end_of(segment);
    switch (policy) {
    case OVERLAP_BSD:
        return start < old->sent_start;
    case OVERLAP_LINUX:
        return start < old->sent_start || (start == old->sent_start && end > old->sent_end);
    case OVERLAP_SOLARIS:
        return start <= old->sent_start && end >= old->sent_end;
    default:
        return policy == OVERLAP_LAST;
    }
}

static void fill(struct piece *piece, const struct early_segment *segment)
{
    memcpy(bytes_at(piece, piece->start), sent_bytes(segment, piece->start),
           piece->end - piece->start);
    piece->sent_start = segment->sent_at;
    piece->sent_end = (int64_t)end_of(segment);
    piece->pushed |= segment->pushed && piece->end == end_of(segment);
    piece->suspect = segment->suspect;
}

/* Adds a part of `segment`. It is free, or else the front of the piece `displaced`. */
static bool insert(struct stream_backlog *backlog, struct pool *pool,
                   const struct early_segment *segment, uint64_t start, uint64_t end,
                   struct piece *displaced)
{
    struct piece *piece = pool_take(pool, sizeof *piece + (end - start));
    if (!piece)
        return false;
    *piece = (struct piece){.start = start, .end = end, .size = (uint32_t)(end - start)};
    fill(piece, segment);
    if (displaced)
        displaced->start = end;
    link_piece(backlog, piece);
    return true;
}

/* Lets `segment` have the bytes of `old` from `start` to `end`. */
static bool overwrite(struct stream_backlog *backlog, struct pool *pool, struct piece *old,
                      const struct early_segment *segment, uint64_t start, uint64_t end)
{
    if (start == old->start && end < old->end)
        return insert(backlog, pool, segment, start, end, old);
    if (start == old->start)
        fill(old, segment);
    else /* Only where the newer always wins, so it never matters where these bytes came from. */
        memcpy(bytes_at(old, start), sent_bytes(segment, start), end - start);
    return true;
}

enum stream_hold stream_hold(struct stream *stream, struct stream_context *context,
                             const struct early_segment *segment, enum overlap_policy policy)
{
    if (!stream->backlog)
        stream->backlog = pool_zeroed(context->pool, sizeof *stream->backlog);
    struct stream_backlog *backlog = stream->backlog;
    bool stored = backlog != NULL, conflict = false;
    struct piece *old = stored ? first_ending_after(backlog, segment->offset) : NULL;
    for (uint64_t at = segment->offset, end = 0; stored && at < end_of(segment); at = end) {
        if (!old || old->start > at) {
            end = old ? MIN_OF(old->start, end_of(segment)) : end_of(segment);
            stored = insert(backlog, context->pool, segment, at, end, NULL);
            continue;
        }
        end = MIN_OF(old->end, end_of(segment));
        conflict = conflict || memcmp(bytes_at(old, at), sent_bytes(segment, at), end - at) != 0;
        if (new_wins(policy, segment, old))
            stored = overwrite(backlog, context->pool, old, segment, at, end);
        old = old->next;
    }
    if (!stored)
        counter_bump(context->counters, COUNTER_STREAM_MEMCAP);
    return !stored ? HOLD_NO_MEMORY : conflict ? HOLD_CONFLICT : HOLD_KEPT;
}

bool stream_first_held(const struct stream *stream, struct early_segment *segment)
{
    struct piece *piece = stream->backlog ? stream->backlog->first : NULL;
    if (!piece)
        return false;
    *segment = (struct early_segment){
        .offset = piece->start,
        .data = slice_of(bytes_at(piece, piece->start), piece->end - piece->start),
        .pushed = piece->pushed,
        .suspect = piece->suspect,
    };
    return true;
}

size_t stream_copy_held(struct stream *stream, uint64_t from, uint64_t offset, uint64_t to,
                        uint8_t *copy, uint64_t *end)
{
    size_t length = 0;
    *end = from;
    for (struct piece *piece = first_ending_after(stream->backlog, from);
         piece && piece->start < to && (piece->start <= offset || piece->start == *end);
         piece = piece->next) {
        uint64_t start = MAX_OF(piece->start, from);
        length = start == *end ? length : 0;
        *end = MIN_OF(piece->end, to);
        memcpy(copy + length, bytes_at(piece, start), *end - start);
        length += *end - start;
    }
    return length;
}

void stream_drop_held(struct stream *stream, struct pool *pool)
{
    struct stream_backlog *backlog = stream->backlog;
    if (backlog->root) {
        struct piece *first = splay(backlog->root, 0);
        backlog->root = first->sides[AFTER];
        backlog->first = first->next;
        backlog->count--;
        backlog->held_bytes -= first->size;
        pool_give(pool, first, sizeof *first + first->size);
    }
    if (!backlog->root) {
        pool_give(pool, backlog, sizeof *backlog);
        stream->backlog = NULL;
    }
}

size_t stream_held_bytes(const struct stream *stream)
{
    return stream->backlog ? stream->backlog->held_bytes : 0;
}

size_t stream_held_segments(const struct stream *stream)
{
    return stream->backlog ? stream->backlog->count : 0;
}

void stream_release(struct stream *stream, struct pool *pool)
{
    stream_skip_to(stream, pool, stream->next);
    while (stream->backlog)
        stream_drop_held(stream, pool);
}
