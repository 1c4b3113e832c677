/* The bytes that are in order: pages, look-back and windows. */
#include "sounder/stream.h"

#include "sounder/check.h"

enum { USUAL_PAGE = 8 << 10, SHARED_PAGE = 64 << 10, SMALLEST_PAGE = 256, SHORTEST_DEBT = 256 };

struct stream_page {
    _Atomic uint32_t references;
    uint32_t size; /* of the whole block */
    uint8_t bytes[];
};

void stream_page_hold(struct stream_page *page)
{
    atomic_fetch_add_explicit(&page->references, 1, memory_order_relaxed);
}

static bool only_ours(const struct stream_page *page)
{
    /* Pairs with the release of each other reference: their reads are over. */
    return atomic_load_explicit(&page->references, memory_order_acquire) == 1;
}

void stream_page_release(struct stream_page *page, struct pool *pool)
{
    if (page && (only_ours(page) ||
                 atomic_fetch_sub_explicit(&page->references, 1, memory_order_acq_rel) == 1))
        pool_give(pool, page, page->size);
}

static size_t kept_length(const struct stream *stream)
{
    uint64_t wanted = stream->next - MIN_OF(stream->kept_from, stream->next);
    return (size_t)MIN_OF(stream->length, MAX_OF(wanted, STREAM_LOOKBACK));
}

static size_t owed_length(const struct stream *stream, const struct stream_context *context)
{
    return UNLIKELY(stream->debt) ? context->debts.items[stream->debt - 1].owed : 0;
}

/* Moves the bytes that are kept to the start of a page: a new one of `size`, unless that is 0. */
static bool move_kept(struct stream *stream, struct pool *pool, size_t size, size_t owed)
{
    struct stream_page *old = stream->page, *page = old;
    size_t kept = kept_length(stream);
    if (size || !old) {
        size = pool_rounded(size);
        page = pool_take(pool, size);
        if (!page)
            return false;
        atomic_init(&page->references, 1);
        page->size = (uint32_t)size;
    }
    if (old)
        memmove(page->bytes, old->bytes + stream->length - kept, kept - MIN_OF(kept, owed));
    if (page != old)
        stream_page_release(old, pool);
    stream->page = page;
    stream->length = (uint32_t)kept;
    return true;
}

/*
 * Makes room after the bytes that are kept. Short streams get small pages. A burst's page grows
 * by half, or to the size of the last burst's, so that each byte is moved only a few times.
 */
static bool turn_page(struct stream *stream, struct stream_context *context, size_t room)
{
    const struct stream_page *old = stream->page;
    size_t kept = kept_length(stream), needed = sizeof *old + kept + room;
    size_t ample = context->pages_are_shared ? SHARED_PAGE : USUAL_PAGE;
    size_t size = MAX_OF(needed, MIN_OF(2 * stream->next + SMALLEST_PAGE, ample));
    if (kept > STREAM_LOOKBACK)
        size = MAX_OF(MAX_OF(size, needed + kept / 2), stream->burst_page);
    return move_kept(stream, context->pool, old && old->size >= size && only_ours(old) ? 0 : size,
                     owed_length(stream, context));
}

void stream_shrink(struct stream *stream, struct pool *pool)
{
    size_t needed = sizeof *stream->page + kept_length(stream);
    if (stream->page && pool_rounded(needed) < stream->page->size)
        move_kept(stream, pool, needed, 0);
}

void stream_forget_before(struct stream *stream, struct stream_context *context, uint64_t offset)
{
    size_t burst = kept_length(stream);
    stream->kept_from = offset;
    if (!stream->page || stream->page->size <= 2 * USUAL_PAGE || context->pages_are_shared ||
        kept_length(stream) > USUAL_PAGE / 2)
        return;
    /* The flow may be idle for long, and its large page serves the next burst of any flow. */
    stream->burst_page = (uint32_t)MIN_OF(sizeof *stream->page + burst, SHARED_PAGE);
    move_kept(stream, context->pool, USUAL_PAGE, owed_length(stream, context));
}

static inline bool make_room(struct stream *stream, struct stream_context *context,
                             struct slice data)
{
    if (stream->next - stream->chunk_start >= STREAM_CHUNK) {
        stream->chunk_start = stream->next;
        stream->chunk_continues = true;
    }
    bool fits =
        stream->page && sizeof *stream->page + stream->length + data.length <= stream->page->size;
    if (!fits && !turn_page(stream, context, data.length)) {
        counter_bump(context->counters, COUNTER_STREAM_MEMCAP);
        stream_skip_to(stream, context->pool, stream->next + data.length);
        return false;
    }
    return true;
}

void stream_pay(struct stream *stream, struct stream_context *context)
{
    struct stream_debt *debts = context->debts.items;
    size_t end = stream->length, uncopied = 0;
    size_t wanted =
        MAX_OF(kept_length(stream), debts[stream->debt - 1].bytes.length + STREAM_LOOKBACK);
    size_t start = end - MIN_OF(end, wanted);
    debts[stream->debt - 1].stream = NULL;
    for (; stream->debt; stream->debt = debts[stream->debt - 1].earlier) {
        struct slice bytes = debts[stream->debt - 1].bytes;
        size_t length = MIN_OF(bytes.length, end - start);
        if (length)
            memcpy(stream->page->bytes + end - length, bytes.data + bytes.length - length, length);
        end -= length;
        uncopied += bytes.length - length;
    }
    counter_add(context->counters, COUNTER_OFFLOAD_UNCOPIED, uncopied);
}

struct slice stream_owed_before(const struct stream *stream, const struct stream_context *context)
{
    const struct stream_debt *debts = context->debts.items;
    size_t earlier = stream->debt ? debts[stream->debt - 1].earlier : 0;
    return earlier ? debts[earlier - 1].bytes : (struct slice){0};
}

void streams_pay_all(struct stream_context *context)
{
    for (size_t i = 0; i < context->debts.count; i++)
        if (context->debts.items[i].stream)
            stream_pay(context->debts.items[i].stream, context);
    context->debts.count = 0;
}

bool stream_append_owed(struct stream *stream, struct stream_context *context, struct slice data)
{
    if (data.length < SHORTEST_DEBT || context->debts.count == UINT16_MAX)
        return stream_append(stream, context, data);
    if (!make_room(stream, context, data))
        return false;
    stream->length += (uint32_t)data.length;
    stream->next += data.length;
    if (stream->debt)
        context->debts.items[stream->debt - 1].stream = NULL;
    const struct stream_debt debt = {stream, data, owed_length(stream, context) + data.length,
                                     stream->debt};
    *ARRAY_PUSH(&context->debts) = debt;
    stream->debt = (uint16_t)context->debts.count;
    return true;
}

bool stream_append(struct stream *stream, struct stream_context *context, struct slice data)
{
    if (UNLIKELY(stream->debt))
        stream_pay(stream, context);
    if (!make_room(stream, context, data))
        return false;
    memcpy(stream->page->bytes + stream->length, data.data, data.length);
    stream->length += (uint32_t)data.length;
    stream->next += data.length;
    /* A shared page is written once and so is never warm. The next segment is likely as long. */
    size_t room = stream->page->size - sizeof *stream->page - stream->length;
    for (size_t at = 0; context->pages_are_shared && at < MIN_OF(data.length, room);
         at += CACHE_LINE)
        __builtin_prefetch(stream->page->bytes + stream->length + at, 1);
    return true;
}

void stream_prefetch(const struct stream *stream, size_t length)
{
    if (!stream->page)
        return;
    __builtin_prefetch(stream->page);
    /* An address, not a pointer, since it may lie past the page. */
    uintptr_t end = (uintptr_t)stream->page + stream->length;
    for (size_t at = 0; at < MIN_OF(length, 6 * (size_t)CACHE_LINE) + CACHE_LINE; at += CACHE_LINE)
        __builtin_prefetch((const void *)(end + at), 1); // NOLINT(performance-no-int-to-ptr)
}

struct stream_window stream_window(const struct stream *stream, size_t fresh)
{
    if (!stream->page)
        return (struct stream_window){.start = stream->next};
    size_t length = MIN_OF(stream->length, fresh + STREAM_LOOKBACK);
    uint64_t start = stream->next - length;
    return (struct stream_window){
        .bytes = slice_of(stream->page->bytes + stream->length - length, length),
        .page = stream->page,
        .start = start,
        .chunk = (uint32_t)(MAX_OF(stream->chunk_start, start) - start),
        .fresh = (uint32_t)(length - MIN_OF(fresh, length)),
        .continues = stream->chunk_continues,
    };
}

struct stream_window stream_kept(const struct stream *stream, uint64_t end)
{
    uint64_t start = MAX_OF(stream->kept_from, stream->next - stream->length);
    if (start >= end)
        return (struct stream_window){.start = end};
    const uint8_t *first = stream->page->bytes + stream->length - (stream->next - start);
    return (struct stream_window){.bytes = slice_of(first, end - start),
                                  .page = stream->page,
                                  .start = start,
                                  .fresh = (uint32_t)(end - start)};
}

void stream_skip_to(struct stream *stream, struct pool *pool, uint64_t offset)
{
    stream_page_release(stream->page, pool);
    stream->page = NULL;
    stream->length = 0;
    stream->next = offset;
    stream_end_chunk(stream);
}

enum stream_repeat stream_compare(const struct stream *stream, uint64_t offset, struct slice data)
{
    /* Only the look-back counts, since how much more a page holds depends on the scheduler. */
    struct stream_window kept = stream_window(stream, 0);
    size_t forgotten = offset < kept.start ? (size_t)MIN_OF(kept.start - offset, data.length) : 0;
    struct slice known = slice_from(data, forgotten);
    if (known.length &&
        !slice_starts_with(slice_from(kept.bytes, offset + forgotten - kept.start), known))
        return REPEAT_DIFFERENT;
    return forgotten ? REPEAT_FORGOTTEN : REPEAT_SAME;
}
