/* A batch's memory, and the two steps that only put its items in order. */
#include <stdlib.h>

#include "steering.h"

enum { MOST_IDLE_ITEMS = 4 * BLOCK_MAX_FRAMES }; /* a batch that had more gives its memory back */

/* Not zeroed, so that only what is used becomes resident. */
static struct item *allocate_items(size_t count)
{
    struct item *items = aligned_alloc(CACHE_LINE, count * sizeof *items);
    if (!items)
        out_of_memory();
    return items;
}

void packet_list_reserve(struct packet_list *list, size_t count)
{
    if (LIKELY(count <= list->capacity))
        return;
    list->capacity = MAX_OF(count + count / 4, BLOCK_MAX_FRAMES);
    struct item *items = allocate_items(list->capacity);
    if (list->count)
        memcpy(items, list->items, list->count * sizeof *items);
    free(list->items);
    list->items = items;
    list->routes = must_resize(list->routes, list->capacity, sizeof *list->routes);
}

void packet_list_append(struct packet_list *list, const struct packet_list *from, size_t first,
                        size_t count)
{
    if (!count)
        return;
    packet_list_reserve(list, list->count + count);
    memcpy(list->items + list->count, from->items + first, count * sizeof *list->items);
    memcpy(list->routes + list->count, from->routes + first, count * sizeof *list->routes);
    list->count += count;
}

void packet_list_free(struct packet_list *list)
{
    free(list->items);
    free(list->routes);
    *list = (struct packet_list){0};
}

struct item_batch *item_batch_new(unsigned workers)
{
    struct worksheet *sheet = must_allocate(1, sizeof *sheet);
    sheet->workers = workers;
    sheet->horizon = VISIT_NEVER;
    sheet->finished.shares = must_allocate(workers, sizeof(struct share));
    return &sheet->finished;
}

static void free_arrays(struct worksheet *sheet)
{
    packet_list_free(&sheet->packets);
    free(sheet->finished.orders);
    free(sheet->notices.items);
    free(sheet->spare_notices.items);
    free(sheet->places.of_items.items);
    sheet->places = (struct batch_places){0};
    sheet->finished.orders = NULL;
    sheet->order_capacity = 0;
    sheet->notices = sheet->spare_notices = (notice_list){0};
}

void item_batch_clear(struct item_batch *batch)
{
    struct worksheet *sheet = sheet_of(batch);
    while (sheet->datagrams.count)
        free(sheet->datagrams.items[--sheet->datagrams.count]);
    if (UNLIKELY(sheet->packets.capacity > MOST_IDLE_ITEMS))
        free_arrays(sheet);
    sheet->packets.count = sheet->notices.count = sheet->frames = batch->count = 0;
    sheet->latest = 0;
    sheet->has_fragments = sheet->ends_all = sheet->numbered = sheet->visits_only = false;
    sheet->horizon = VISIT_NEVER;
}

void item_batch_free(struct item_batch *batch)
{
    struct worksheet *sheet = sheet_of(batch);
    item_batch_clear(batch);
    free_arrays(sheet);
    free(sheet->datagrams.items);
    free(sheet->ticks.items);
    free(batch->shares);
    free(sheet);
}

void item_batch_advance_clock(struct item_batch *batch, uint64_t time)
{
    sheet_of(batch)->latest = time;
}

void item_batch_end_all(struct item_batch *batch)
{
    sheet_of(batch)->ends_all = true;
}

/* With one shard and one worker nothing changes the list, so it is written only here. */
static uint32_t *reserve_orders(struct worksheet *sheet)
{
    if (UNLIKELY(sheet->order_capacity < sheet->packets.capacity)) {
        sheet->order_capacity = sheet->packets.capacity;
        sheet->finished.orders =
            must_resize(sheet->finished.orders, sheet->order_capacity, sizeof(uint32_t));
        for (uint32_t i = 0; i < sheet->order_capacity; i++)
            sheet->finished.orders[i] = i;
    }
    return sheet->finished.orders;
}

static bool is_undivided(const struct worksheet *sheet)
{
    return sheet->shards == 1 && sheet->workers == 1 && !sheet->has_others;
}

static void find_ticks(struct worksheet *sheet)
{
    uint32_t now = second_of(sheet->clock), last = second_of(sheet->latest);
    sheet->ticks.count = 0;
    for (uint32_t at = 0; now < last; at++) {
        uint64_t time =
            at < sheet->packets.count ? sheet->packets.items[at].packet.time : sheet->latest;
        if (time >= (now + 1ULL) * NANOSECONDS) {
            now = second_of(time);
            *ARRAY_PUSH(&sheet->ticks) = (struct tick){at, now};
        }
    }
    *ARRAY_PUSH(&sheet->ticks) = (struct tick){UINT32_MAX, now};
}

void steering_arrange(const struct steering *steering, struct item_batch *batch)
{
    struct worksheet *sheet = sheet_of(batch);
    const struct route *routes = sheet->packets.routes;
    uint32_t count = (uint32_t)sheet->packets.count, *orders = reserve_orders(sheet);
    find_ticks(sheet);
    sheet->shards = steering->shard_count;
    sheet->shard_starts[1] = count;
    if (UNLIKELY(steering->own_shard.count))
        others_set_aside(steering, sheet);
    if (is_undivided(sheet))
        return;
    uint32_t next[MAX_SHARDS + 1] = {0};
    for (uint32_t at = 0; at < count; at++)
        next[routes[at].shard]++;
    for (unsigned shard = 0; shard < sheet->shards; shard++) {
        sheet->shard_starts[shard + 1] = sheet->shard_starts[shard] + next[shard];
        next[shard] = sheet->shard_starts[shard];
    }
    next[sheet->shards] = sheet->shard_starts[sheet->shards];
    for (uint32_t at = 0; at < count; at++)
        orders[next[routes[at].shard]++] = at;
}

static void merge_two(const struct notice *from, size_t first, size_t middle, size_t end,
                      struct notice *to)
{
    size_t left = first, right = middle;
    while (left < middle && right < end) {
        const struct notice *a = &from[left], *b = &from[right];
        bool takes_right = (b->rank < a->rank) | ((b->rank == a->rank) & (b->ticket < a->ticket));
        to[first++] = from[takes_right ? right : left];
        right += takes_right;
        left += !takes_right;
    }
    memcpy(to + first, from + left, (middle - left) * sizeof *to);
    memcpy(to + first + (middle - left), from + right, (end - right) * sizeof *to);
}

/* Each shard's notices are in order already. */
static void merge_notices(struct worksheet *sheet)
{
    const size_t *ends = sheet->notice_ends;
    for (unsigned width = 1; width < sheet->shards; width *= 2) {
        notice_list from = sheet->notices, to = sheet->spare_notices;
        if (to.capacity < from.count) {
            to.capacity = from.capacity;
            to.items = must_resize(to.items, to.capacity, sizeof *to.items);
        }
        to.count = from.count;
        for (unsigned at = 0; at < sheet->shards; at += 2 * width)
            merge_two(from.items, at ? ends[at - 1] : 0, ends[at + width - 1],
                      ends[at + 2 * width - 1], to.items);
        sheet->notices = to;
        sheet->spare_notices = from;
    }
}

/* The packets are moved to the end, so that the merged list never overtakes them. */
static void insert_notices(struct worksheet *sheet)
{
    struct packet_list *list = &sheet->packets;
    size_t count = list->count, notices = sheet->notices.count, moved = 0;
    packet_list_reserve(list, count + notices);
    struct item *to = list->items;
    const struct item *packets = memmove(to + notices, to, count * sizeof *to);
    uint64_t clock = sheet->clock;
    for (size_t i = 0; i < notices; i++) {
        const struct notice *notice = &sheet->notices.items[i];
        for (; moved < notice->rank >> 32; moved++) {
            clock = MAX_OF(clock, packets[moved].packet.time);
            *to++ = packets[moved];
        }
        bool last = moved == count;
        clock = MAX_OF(clock, last ? sheet->latest : packets[moved].packet.time);
        *to++ = (struct item){.packet.time = clock,
                              .flow = notice->flow,
                              .frame = last ? 0 : packets[moved].frame,
                              .marks = ITEM_NO_PACKET,
                              .worker = notice->worker,
                              .end_reason = notice->end_reason,
                              .ends = notice->ends};
    }
    list->count += notices;
}

static void make_shares(struct worksheet *sheet)
{
    struct item_batch *batch = &sheet->finished;
    uint32_t count = (uint32_t)batch->count, *orders = reserve_orders(sheet), first = 0;
    struct share *shares = memset(batch->shares, 0, sheet->workers * sizeof *shares);
    if (is_undivided(sheet)) {
        shares->count = count;
        return;
    }
    for (const struct item *item = batch->items; item < batch->items + count; item++) {
        shares[item->worker].count++;
        shares[item->worker].weight += sched_weight(item->packet.payload_length);
    }
    uint32_t next[MAX_WORKERS];
    for (unsigned worker = 0; worker < sheet->workers; worker++) {
        next[worker] = shares[worker].first = first;
        first += shares[worker].count;
    }
    for (uint32_t at = 0; at < count; at++)
        orders[next[batch->items[at].worker]++] = at;
}

void steering_finish(struct item_batch *batch)
{
    struct worksheet *sheet = sheet_of(batch);
    packet_list_reserve(&sheet->packets, 1);
    if (sheet->notices.count) {
        merge_notices(sheet);
        insert_notices(sheet);
    }
    if (UNLIKELY(sheet->has_others))
        others_remove(sheet);
    batch->items = sheet->packets.items;
    batch->count = sheet->packets.count;
    make_shares(sheet);
}
