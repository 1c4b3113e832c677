/*
 * Joining the ranges of a file that one client fetches, over any flows and in any order. Bytes
 * whose turn has come are hashed at once, so only the early ones wait. Where ranges overlap, the
 * bytes that were joined first stay.
 */
#include <search.h>

#include "parts.h"

enum { MOST_EARLY = 4096 }; /* pieces of one file */

enum { MEMCAP, TIMEOUT };

static const struct setting_row rows[] = {
    [MEMCAP] = {"app-layer.protocols.http.byterange.memcap", SETTING_SIZE, "100mb",
                .help = "Memory for [ranges](files.md#ranges) that wait for earlier ones; 0 for no "
                        "limit"},
    [TIMEOUT] = {"app-layer.protocols.http.byterange.timeout", SETTING_NUMBER, "60",
                 "Seconds that a file waits for its next range", .least = 1, .most = UINT32_MAX},
    {0},
};

const struct setting_table range_settings = {"", rows};

struct early_bytes {
    struct early_bytes *next;
    uint64_t offset;
    size_t length;
    uint8_t data[];
};

/* Without padding. */
struct join_key {
    struct address client;
    uint64_t identity, total;
};

struct join {
    struct join_key key;
    struct join *older, *newer;
    uint64_t time; /* of its latest bytes */
    uint64_t size; /* that has been joined */
    struct digests *digests;
    struct early_bytes *early; /* by offset */
    uint32_t early_count;
    struct bytes magic;
    struct held_file held;
    struct file_storage storage;
    bool storable;
};

bool ranges_configure(struct files *files, const struct setting *root, struct error *error)
{
    uint64_t memcap = 0, seconds = 0;
    if (!setting_read_number(root, &rows[MEMCAP], &memcap, error) ||
        !setting_read_number(root, &rows[TIMEOUT], &seconds, error))
        return false;
    files->range_budget.limit = memcap ? MIN_OF(memcap, NO_BUDGET_LIMIT) : NO_BUDGET_LIMIT;
    files->range_pool = (struct pool){.budget = &files->range_budget};
    files->range_timeout = seconds * NANOSECONDS;
    return true;
}

static int by_key(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct join_key));
}

static void unlist(struct files *files, struct join *join)
{
    *(join->older ? &join->older->newer : &files->oldest) = join->newer;
    *(join->newer ? &join->newer->older : &files->newest) = join->older;
}

static void list_as_newest(struct files *files, struct join *join)
{
    join->older = files->newest;
    join->newer = NULL;
    *(files->newest ? &files->newest->newer : &files->oldest) = join;
    files->newest = join;
}

static void drop_first_early(struct files *files, struct join *join)
{
    struct early_bytes *early = join->early;
    join->early = early->next;
    join->early_count--;
    pool_give(&files->range_pool, early, sizeof *early + early->length);
}

static void remove_join(struct files *files, struct join *join, enum counter why)
{
    counter_bump(&files->outputs->counters, why);
    tdelete(&join->key, &files->joins, by_key);
    unlist(files, join);
    while (join->early)
        drop_first_early(files, join);
    held_drop(files, &join->held);
    bytes_free(&join->magic, &files->range_pool);
    digests_free(join->digests, &files->range_pool);
    pool_give(&files->range_pool, join, sizeof *join);
}

void ranges_expire(struct files *files, uint64_t now)
{
    while (files->oldest &&
           (now == UINT64_MAX || now - MIN_OF(now, files->oldest->time) > files->range_timeout))
        remove_join(files, files->oldest, COUNTER_FILE_RANGES_INCOMPLETE);
}

/* At the cap, the files that have waited longest make room, but never `spared`. */
static bool make_room(struct files *files, const struct join *spared)
{
    if (!files->oldest || files->oldest == spared)
        return false;
    remove_join(files, files->oldest, COUNTER_FILE_RANGES_DROPPED);
    return true;
}

static void *take_memory(struct files *files, const struct join *spared, size_t size)
{
    void *block = NULL;
    while (!(block = pool_take(&files->range_pool, size)) && make_room(files, spared))
        continue;
    return block;
}

static struct join_key key_of(const struct file_event *event)
{
    return (struct join_key){event->client, event->piece.range.identity, event->piece.range.total};
}

static struct join *find_join(struct files *files, const struct file_event *event)
{
    const struct join_key key = key_of(event);
    struct join **found = tfind(&key, &files->joins, by_key);
    return found ? *found : NULL;
}

static struct join *add_join(struct files *files, const struct file_event *event)
{
    struct join *join = take_memory(files, NULL, sizeof *join);
    if (!join) {
        counter_bump(&files->outputs->counters, COUNTER_FILE_RANGES_DROPPED);
        return NULL;
    }
    *join = (struct join){.key = key_of(event), .storable = event->piece.storable};
    if (!tsearch(join, &files->joins, by_key))
        out_of_memory();
    list_as_newest(files, join);
    buffer_set wanted = files->outputs->needs.buffers.by_app[event->app];
    while (!(join->digests = digests_new(&files->range_pool, wanted))) {
        if (!make_room(files, join)) {
            remove_join(files, join, COUNTER_FILE_RANGES_DROPPED);
            return NULL;
        }
    }
    return join;
}

static bool is_wanted(const struct files *files, const struct join *join)
{
    return join->storable && (files->stores_all || join->storage.sid_count);
}

/* The bytes begin at or before the end of what has been joined. */
static void append(struct files *files, struct join *join, uint64_t offset, struct slice bytes)
{
    bytes = slice_from(bytes, join->size - offset);
    if (!bytes.length)
        return;
    digests_add(join->digests, bytes);
    join->size += bytes.length;
    if (!join->storable || join->held.is_lost)
        return;
    struct file_piece copy = {
        .data = memcpy(must_resize(NULL, bytes.length, 1), bytes.data, bytes.length),
        .length = (uint32_t)bytes.length,
        .capacity = (uint32_t)bytes.length};
    held_add(files, &join->held, &copy, is_wanted(files, join));
}

static bool keep_early(struct files *files, struct join *join, uint64_t offset, struct slice bytes)
{
    struct early_bytes *early = join->early_count < MOST_EARLY
                                    ? take_memory(files, join, sizeof *early + bytes.length)
                                    : NULL;
    if (!early)
        return false;
    struct early_bytes **link = &join->early;
    while (*link && (*link)->offset <= offset)
        link = &(*link)->next;
    *early = (struct early_bytes){*link, offset, bytes.length};
    memcpy(early->data, bytes.data, bytes.length);
    *link = early;
    join->early_count++;
    return true;
}

/* The type of the whole file is that of its first range. */
static void note_rules_and_type(struct files *files, struct join *join,
                                const struct file_event *event, const struct file_storage *storage)
{
    for (uint32_t i = 0; i < storage->sid_count; i++)
        storage_add_sid(&join->storage, storage->sids[i]);
    if (!event->sighting || event->piece.range.start || join->magic.length)
        return;
    const struct field *magic = message_find(event->sighting->message, BUFFER_FILE_MAGIC);
    while (magic && !bytes_add(&join->magic, &files->range_pool, magic->value) &&
           make_room(files, join))
        continue;
}

void ranges_add(struct files *files, const struct file_event *event,
                const struct file_storage *storage)
{
    const struct file_piece *piece = &event->piece;
    uint64_t stated = piece->range.end - piece->range.start + 1;
    struct slice bytes =
        slice_head(slice_of(piece->data, piece->length), stated - MIN_OF(stated, piece->offset));
    struct join *join = find_join(files, event);
    if (!join && bytes.length)
        join = add_join(files, event);
    if (!join)
        return;
    unlist(files, join);
    list_as_newest(files, join);
    join->time = event->time;
    note_rules_and_type(files, join, event, storage);
    if (!bytes.length)
        return;
    uint64_t offset = piece->range.start + piece->offset;
    if (offset > join->size) {
        if (!keep_early(files, join, offset, bytes))
            remove_join(files, join, COUNTER_FILE_RANGES_DROPPED);
        return;
    }
    append(files, join, offset, bytes);
    for (; join->early && join->early->offset <= join->size; drop_first_early(files, join))
        append(files, join, join->early->offset, slice_of(join->early->data, join->early->length));
}

void ranges_end(struct files *files, const struct file_event *event)
{
    struct join *join = find_join(files, event);
    if (!join || join->size < join->key.total)
        return;
    struct arena arena = {0};
    const struct joined_file file = {join->digests, join->size, bytes_slice(&join->magic)};
    struct sighting sighting = *event->sighting;
    sighting.message = file_joined_message(&file, sighting.message, &arena);
    held_end(files, &join->held, &(struct file_piece){0}, &sighting, &join->storage,
             is_wanted(files, join));
    arena_free(&arena);
    remove_join(files, join, COUNTER_FILE_RANGES_JOINED);
}
