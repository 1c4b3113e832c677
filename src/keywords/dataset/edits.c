/* What has been added to a set or removed from it since its list was loaded. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "parts.h"

enum { LEAST_BUCKETS = 16, MALLOC_OVERHEAD = 16 };

struct edit {
    TAILQ_ENTRY(edit) by_age;
    struct edit *next; /* in its bucket */
    uint32_t length;
    int32_t score;
    bool removed; /* it is in the list, and no longer in the set */
    uint8_t value[];
};

struct dataset_edits {
    char *identity;
    struct dataset_store *store;
    uint64_t seed;
    atomic_bool any; /* until then, a look-up takes no lock */
    _Atomic uint64_t version, saved_version;

    pthread_rwlock_t lock; /* for the rest */
    bool hides_list;
    TAILQ_HEAD(, edit) by_age;
    struct edit **buckets;
    size_t bucket_count, count;
    uint64_t bytes;
};

static struct slice value_of(const struct edit *edit)
{
    return slice_of(edit->value, edit->length);
}

/* With its part of the buckets. */
static uint64_t cost_of(struct slice value)
{
    return sizeof(struct edit) + value.length + MALLOC_OVERHEAD + 2 * sizeof(struct edit *);
}

/* The link to the value's edit, or the empty one at its bucket's end. */
static struct edit **link_to(const struct dataset_edits *edits, struct slice value)
{
    struct edit **link = &edits->buckets[hash_bytes(value, edits->seed) % edits->bucket_count];
    while (*link && !slice_equal(value_of(*link), value))
        link = &(*link)->next;
    return link;
}

static void rehash(struct dataset_edits *edits, size_t bucket_count)
{
    struct edit **buckets = calloc(bucket_count, sizeof(struct edit *)), *edit = NULL;
    if (!buckets)
        return; /* the chains get longer */
    free(edits->buckets);
    edits->buckets = buckets;
    edits->bucket_count = bucket_count;
    TAILQ_FOREACH(edit, &edits->by_age, by_age)
    {
        edit->next = NULL;
        *link_to(edits, value_of(edit)) = edit;
    }
}

static bool insert(struct dataset_edits *edits, struct slice value, int32_t score, bool removed)
{
    struct edit *edit = malloc(sizeof *edit + value.length);
    if (!edit)
        return false;
    *edit = (struct edit){.length = (uint32_t)value.length, .score = score, .removed = removed};
    if (value.length)
        memcpy(edit->value, value.data, value.length);
    *link_to(edits, value) = edit;
    TAILQ_INSERT_TAIL(&edits->by_age, edit, by_age);
    edits->bytes += cost_of(value);
    edits->store->bytes += cost_of(value);
    if (++edits->count > edits->bucket_count)
        rehash(edits, 2 * edits->bucket_count);
    return true;
}

static void erase(struct dataset_edits *edits, struct edit *edit)
{
    *link_to(edits, value_of(edit)) = edit->next;
    TAILQ_REMOVE(&edits->by_age, edit, by_age);
    edits->count--;
    edits->bytes -= cost_of(value_of(edit));
    edits->store->bytes -= cost_of(value_of(edit));
    free(edit);
}

static void erase_all(struct dataset_edits *edits)
{
    for (struct edit *edit = TAILQ_FIRST(&edits->by_age), *next = NULL; edit; edit = next) {
        next = TAILQ_NEXT(edit, by_age);
        erase(edits, edit);
    }
}

static int32_t score_of(const struct dataset *set, uint32_t member)
{
    return set->scores ? set->scores[member] : 0;
}

static bool list_has(const struct dataset *set, struct slice value, int32_t *score)
{
    uint32_t member = names_find(&set->members, value);
    if (member != NAME_UNKNOWN)
        *score = score_of(set, member);
    return member != NAME_UNKNOWN;
}

static bool has_locked(const struct dataset *set, const struct dataset_edits *edits,
                       struct slice value, int32_t *score)
{
    const struct edit *edit = *link_to(edits, value);
    if (!edit)
        return !edits->hides_list && list_has(set, value, score);
    *score = edit->score;
    return !edit->removed;
}

bool dataset_has(const struct dataset *set, struct dataset_edits *edits, struct slice value,
                 int32_t *score)
{
    if (LIKELY(!edits || !atomic_load_explicit(&edits->any, memory_order_relaxed)))
        return list_has(set, value, score);
    pthread_rwlock_rdlock(&edits->lock);
    bool has = has_locked(set, edits, value, score);
    pthread_rwlock_unlock(&edits->lock);
    return has;
}

/*
 * A reload reads a state file again, in whatever version was saved last. So from its first change
 * such a set holds all its members itself.
 */
static void take_over_list(const struct dataset *set, struct dataset_edits *edits)
{
    for (uint32_t i = 0; i < set->members.list.count; i++)
        if (!insert(edits, set->members.list.items[i], score_of(set, i), false))
            out_of_memory();
    edits->hides_list = true;
}

static void begin_change(const struct dataset *set, struct dataset_edits *edits)
{
    pthread_rwlock_wrlock(&edits->lock);
    edits->any = true;
    if (set && set->is_state && !edits->hides_list)
        take_over_list(set, edits);
}

static enum dataset_result end_change(struct dataset_edits *edits, enum dataset_result result)
{
    edits->version += result == DATASET_DONE;
    pthread_rwlock_unlock(&edits->lock);
    return result;
}

static enum dataset_result add_locked(const struct dataset *set, struct dataset_edits *edits,
                                      struct slice value, uint64_t most)
{
    if (has_locked(set, edits, value, &(int32_t){0}))
        return DATASET_NO_CHANGE;
    struct edit *edit = *link_to(edits, value);
    if (edit) {
        edit->removed = false;
        return DATASET_DONE;
    }
    uint64_t size = edits->bytes + (edits->hides_list ? 0 : set->size);
    if (set->memcap && size + cost_of(value) > set->memcap)
        return DATASET_FULL;
    return edits->store->bytes + cost_of(value) <= most && insert(edits, value, 0, false)
               ? DATASET_DONE
               : DATASET_STORE_FULL;
}

/* The first look lets known values pass while another thread copies the set to save it. */
enum dataset_result dataset_add(const struct dataset *set, struct dataset_edits *edits,
                                struct slice value, uint64_t most)
{
    if (dataset_has(set, edits, value, &(int32_t){0}))
        return DATASET_NO_CHANGE;
    begin_change(set, edits);
    return end_change(edits, add_locked(set, edits, value, most));
}

static enum dataset_result remove_locked(const struct dataset *set, struct dataset_edits *edits,
                                         struct slice value)
{
    int32_t score = 0;
    if (!has_locked(set, edits, value, &score))
        return DATASET_NO_CHANGE;
    struct edit *edit = *link_to(edits, value);
    if (!edit)
        return insert(edits, value, 0, true) ? DATASET_DONE : DATASET_STORE_FULL;
    if (!edits->hides_list && list_has(set, value, &score))
        edit->removed = true;
    else
        erase(edits, edit);
    return DATASET_DONE;
}

enum dataset_result dataset_remove(const struct dataset *set, struct dataset_edits *edits,
                                   struct slice value)
{
    if (!dataset_has(set, edits, value, &(int32_t){0}))
        return DATASET_NO_CHANGE;
    begin_change(set, edits);
    return end_change(edits, remove_locked(set, edits, value));
}

void dataset_clear(struct dataset_edits *edits)
{
    begin_change(NULL, edits);
    erase_all(edits);
    edits->hides_list = true;
    end_change(edits, DATASET_DONE);
}

void dataset_revert(struct dataset_edits *edits)
{
    begin_change(NULL, edits);
    erase_all(edits);
    edits->hides_list = false;
    edits->saved_version = edits->version;
    end_change(edits, DATASET_NO_CHANGE);
}

uint64_t dataset_store_bytes(const struct dataset_edits *edits)
{
    return edits->store->bytes;
}

uint64_t dataset_visit(const struct dataset *set, member_visitor *visit, void *context)
{
    struct dataset_edits *edits = set->edits;
    pthread_rwlock_rdlock(&edits->lock);
    for (uint32_t i = 0; !edits->hides_list && i < set->members.list.count; i++)
        if (!*link_to(edits, set->members.list.items[i]))
            visit(context, set->members.list.items[i], score_of(set, i));
    const struct edit *edit = NULL;
    TAILQ_FOREACH(edit, &edits->by_age, by_age)
    {
        if (!edit->removed)
            visit(context, value_of(edit), edit->score);
    }
    uint64_t version = edits->version;
    pthread_rwlock_unlock(&edits->lock);
    return version;
}

void dataset_mark_saved(const struct dataset *set, uint64_t version)
{
    set->edits->saved_version = version;
}

bool dataset_has_unsaved_changes(const struct dataset *set)
{
    return set->saved_as && set->edits->version != set->edits->saved_version;
}

/* Sets with the same one are the same set, before and after a reload. */
static char *identity_of(const struct dataset *set)
{
    struct text identity = {0};
    text_format(&identity, "%u,%s,%s%c", set->type, set->name, set->is_state ? set->saved_as : "",
                '\0');
    return identity.data;
}

static struct dataset_edits *edits_new(struct dataset_store *store, const struct dataset *set)
{
    struct dataset_edits *edits = must_allocate(1, sizeof *edits);
    edits->store = store;
    edits->seed = hash_random_seed();
    edits->bucket_count = MAX_OF(set->changed_by_rules ? set->hashsize : 0, LEAST_BUCKETS);
    edits->buckets = must_allocate(edits->bucket_count, sizeof(struct edit *));
    TAILQ_INIT(&edits->by_age);
    /* Or busy workers could keep the control socket waiting. */
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&edits->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    return *ARRAY_PUSH(&store->edits) = edits;
}

static void edits_free(struct dataset_edits *edits)
{
    erase_all(edits);
    pthread_rwlock_destroy(&edits->lock);
    free(edits->buckets);
    free(edits->identity);
    free(edits);
}

struct dataset_edits *dataset_store_edits(struct dataset_store *store, const struct dataset *set)
{
    if (set->edits)
        return set->edits;
    if (!set->changed_by_rules && !set->saved_as)
        return edits_new(store, set);
    char *identity = identity_of(set);
    for (size_t i = 0; i < store->edits.count; i++) {
        struct dataset_edits *edits = store->edits.items[i];
        if (edits->identity && strcmp(edits->identity, identity) == 0) {
            free(identity);
            return edits;
        }
    }
    struct dataset_edits *edits = edits_new(store, set);
    edits->identity = identity;
    return edits;
}

void dataset_store_bind(struct dataset_store *store, struct ruleset *ruleset)
{
    for (struct dataset *set = ruleset->datasets; set; set = set->next)
        set->edits = dataset_store_edits(store, set);
}

void dataset_store_sweep(struct dataset_store *store, const struct ruleset *ruleset)
{
    size_t kept = 0;
    for (size_t i = 0; i < store->edits.count; i++) {
        const struct dataset *set = ruleset->datasets;
        while (set && set->edits != store->edits.items[i])
            set = set->next;
        if (set)
            store->edits.items[kept++] = set->edits;
        else
            edits_free(store->edits.items[i]);
    }
    store->edits.count = kept;
}

void dataset_store_free(struct dataset_store *store)
{
    dataset_store_sweep(store, &(struct ruleset){0});
    free(store->edits.items);
}
