/* The table of datagrams that wait for fragments, with their time limit and memory cap. */
#include <stdlib.h>
#include <sys/queue.h>

#include "datagram.h"
#include "sounder/hash.h"
#include "sounder/pool.h"

enum { MAX_TIMEOUT = 86400 };
enum { ENTRIES_PER_BUCKET = 4, MAX_BUCKETS = 1 << 22 };

/* Without padding, so that it hashes and compares as bytes. */
struct datagram_key {
    struct address source, destination;
    uint64_t tenant;
    uint32_t id;
    uint16_t ip_version, protocol;
};

struct entry {
    LIST_ENTRY(entry) in_bucket;
    TAILQ_ENTRY(entry) by_age;
    struct datagram_key key;
    uint64_t born;
    struct datagram datagram;
};

LIST_HEAD(bucket, entry);

struct defrag {
    struct bucket *buckets;
    size_t bucket_count;
    TAILQ_HEAD(, entry) by_age; /* the oldest first */
    uint64_t seed, timeout;
    struct budget budget;
    struct host_policies host_policies;
    enum fragment_policy policy; /* for the other hosts */
};

static const char *const policies[] = {"bsd", "linux", "first", "last", NULL};

enum { MEMCAP, TIMEOUT, POLICY };

static const struct setting_row rows[] = {
    [MEMCAP] = {"defrag.memcap", SETTING_SIZE, "64mb", .help = "Memory for fragments"},
    [TIMEOUT] = {"defrag.timeout", SETTING_NUMBER, "60", "Seconds from a datagram's first fragment",
                 .least = 1, .most = MAX_TIMEOUT},
    [POLICY] = {"defrag.policy", SETTING_CHOICE, "bsd",
                "Which copy of overlapping fragments wins, for hosts outside `host-os-policy`",
                .choices = policies},
    {0},
};

const struct setting_table defrag_settings = {"", rows};

struct defrag *defrag_new(const struct settings *settings, struct error *error)
{
    const struct setting *root = settings_root(settings);
    uint64_t memcap = 0, timeout = 0;
    unsigned policy = 0;
    if (!setting_read_number(root, &rows[MEMCAP], &memcap, error) ||
        !setting_read_number(root, &rows[TIMEOUT], &timeout, error) ||
        !setting_read_choice(root, &rows[POLICY], &policy, error))
        return NULL;

    struct defrag *defrag = must_allocate(1, sizeof *defrag);
    defrag->bucket_count =
        MIN_OF(memcap / sizeof(struct entry) / ENTRIES_PER_BUCKET + 1, (uint64_t)MAX_BUCKETS);
    defrag->buckets = must_allocate(defrag->bucket_count, sizeof *defrag->buckets);
    TAILQ_INIT(&defrag->by_age);
    defrag->seed = hash_random_seed();
    defrag->timeout = timeout * NANOSECONDS;
    defrag->budget.limit = memcap;
    defrag->policy = (enum fragment_policy)policy;
    if (host_policies_read(&defrag->host_policies, settings, error))
        return defrag;
    defrag_free(defrag);
    return NULL;
}

struct budget *defrag_budget(struct defrag *defrag)
{
    return &defrag->budget;
}

static void remove_entry(struct defrag *defrag, struct entry *entry)
{
    LIST_REMOVE(entry, in_bucket);
    TAILQ_REMOVE(&defrag->by_age, entry, by_age);
    defrag->budget.used -= sizeof *entry + entry->datagram.memory;
    datagram_clear(&entry->datagram);
    free(entry);
}

/* Gives up the oldest datagrams until none was born before `born` and no more than `memory` is
 * used. Returns how many fragments that lost. */
static uint64_t give_up_oldest(struct defrag *defrag, uint64_t born, uint64_t memory)
{
    uint64_t lost = 0;
    struct entry *oldest = TAILQ_FIRST(&defrag->by_age);
    while (oldest && (oldest->born < born || defrag->budget.used > memory)) {
        struct entry *next = TAILQ_NEXT(oldest, by_age);
        lost += oldest->datagram.piece_count;
        remove_entry(defrag, oldest);
        oldest = next;
    }
    return lost;
}

void defrag_finish(struct defrag *defrag, struct counters *counters)
{
    counter_add(counters, COUNTER_DEFRAG_INCOMPLETE, give_up_oldest(defrag, 0, 0));
}

void defrag_free(struct defrag *defrag)
{
    if (!defrag)
        return;
    give_up_oldest(defrag, 0, 0);
    host_policies_free(&defrag->host_policies);
    free(defrag->buckets);
    free(defrag);
}

static struct entry *find_or_add(struct defrag *defrag, const struct packet *fragment,
                                 uint64_t tenant, uint64_t now)
{
    struct datagram_key key = {
        .source = packet_source(fragment),
        .destination = packet_destination(fragment),
        .tenant = tenant,
        .id = packet_fragment_place(fragment).id,
        .ip_version = fragment->ip_version,
        /* IPv6 fragments may disagree on it: only the first one's counts. */
        .protocol = fragment->ip_version == 4 ? fragment->protocol : 0,
    };
    uint64_t hash = hash_bytes(slice_of(&key, sizeof key), defrag->seed);
    struct bucket *bucket = &defrag->buckets[hash % defrag->bucket_count];
    for (struct entry *entry = LIST_FIRST(bucket); entry; entry = LIST_NEXT(entry, in_bucket))
        if (memcmp(&entry->key, &key, sizeof key) == 0)
            return entry;

    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return NULL;
    entry->key = key;
    entry->born = now;
    LIST_INSERT_HEAD(bucket, entry, in_bucket);
    TAILQ_INSERT_TAIL(&defrag->by_age, entry, by_age);
    defrag->budget.used += sizeof *entry;
    return entry;
}

static bool is_usable(const struct packet *fragment)
{
    return !(fragment->flags & PACKET_CUT) &&
           packet_fragment_place(fragment).offset + ip_body(fragment).length <= DATAGRAM_MAX_LENGTH;
}

/* Gives the entry that took the fragment, or counts its loss and gives NULL. */
static struct entry *keep(struct defrag *defrag, struct counters *counters,
                          const struct packet *fragment, uint64_t tenant, uint64_t now)
{
    size_t room = sizeof(struct entry) + datagram_cost(fragment);
    struct entry *entry = NULL;
    size_t limit = defrag->budget.limit;
    if (room <= limit) {
        counter_add(counters, COUNTER_DEFRAG_MEMCAP, give_up_oldest(defrag, 0, limit - room));
        entry = find_or_add(defrag, fragment, tenant, now);
    }
    if (!entry) {
        counter_bump(counters, COUNTER_DEFRAG_MEMCAP);
        return NULL;
    }
    size_t before = entry->datagram.memory;
    const struct host_system *receiver =
        host_policies_find(&defrag->host_policies, entry->key.destination, fragment->ip_version);
    enum counter loss =
        datagram_add(&entry->datagram, fragment, receiver ? receiver->fragments : defrag->policy);
    defrag->budget.used += entry->datagram.memory - before;
    if (loss)
        counter_bump(counters, loss);
    return loss ? NULL : entry;
}

void *defrag_add(struct defrag *defrag, struct decoder *decoder, const struct packet *fragment,
                 uint64_t tenant, uint64_t now, struct packet *whole)
{
    struct counters *counters = decoder->counters;
    if (now > defrag->timeout)
        counter_add(counters, COUNTER_DEFRAG_INCOMPLETE,
                    give_up_oldest(defrag, now - defrag->timeout, UINT64_MAX));
    counter_bump(counters, fragment->ip_version == 4 ? COUNTER_DEFRAG_IPV4_FRAGMENTS
                                                     : COUNTER_DEFRAG_IPV6_FRAGMENTS);
    if (!is_usable(fragment)) {
        counter_bump(counters, COUNTER_DEFRAG_IGNORED);
        return NULL;
    }
    struct entry *entry = keep(defrag, counters, fragment, tenant, now);
    if (!entry || !datagram_is_whole(&entry->datagram))
        return NULL;
    uint64_t time = fragment->time;
    void *memory = datagram_assemble(&entry->datagram, (struct decoding){decoder, whole});
    if (memory)
        whole->time = time;
    remove_entry(defrag, entry);
    return memory;
}
