/*
 * The source behind `--capture fanout`: several AF_PACKET sources, among which the kernel deals
 * pairs of addresses. A pair's packets stay in one ring, so the rings need no merging by time.
 * Reserving a block only picks a ring that has frames, and any thread then walks through them.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "live.h"
#include "sounder/clock.h"

enum { REST_MILLISECONDS = 5 };

struct member {
    _Alignas(CACHE_LINE) pthread_mutex_t lock; /* keeps a release from meeting a load */
    /* From reserving to loading, so that its blocks stay in order. Clearing it releases the rest.
     */
    atomic_bool reserved;
    _Atomic unsigned percent;
    uint64_t rests_until; /* its frames wait for another interface's, or for the end */
    bool ended;
    bool used; /* for whoever settles */
};

struct ring_block {
    struct capture_block block;
    struct ring_block *next_spare;
    struct capture_block *loaded; /* the member's, or NULL */
    size_t member;
};

struct rings {
    struct capture capture;
    struct member *members;
    size_t next; /* to be asked first */
    int events;
    struct ring_block *spare;
    _Atomic uint64_t heard_at[CAPTURE_MAX_INTERFACES];
};

enum survey { SURVEY_FOUND, SURVEY_RESTING, SURVEY_EMPTY, SURVEY_ENDED };

/* Leaves `next` at a member that has frames, if there is one. */
static enum survey survey(struct rings *rings, uint64_t now)
{
    enum survey result = SURVEY_ENDED;
    size_t count = rings->capture.member_count;
    for (size_t left = count; left; left--) {
        rings->next = (rings->next + 1) % count;
        struct member *member = &rings->members[rings->next];
        if (atomic_load_explicit(&member->reserved, memory_order_acquire) ||
            (!member->ended && now < member->rests_until))
            result = SURVEY_RESTING;
        else if (!member->ended && live_poll(rings->capture.members[rings->next], now))
            return SURVEY_FOUND;
        else if (!member->ended)
            result = MIN_OF(result, SURVEY_EMPTY);
    }
    return result;
}

static bool await_arrivals(struct rings *rings, int milliseconds, struct error *error)
{
    struct epoll_event events[CAPTURE_MAX_INTERFACES];
    int count = epoll_wait(rings->events, events, COUNT_OF(events), milliseconds);
    for (int i = 0; i < count; i++)
        live_forget_arrivals(events[i].data.ptr);
    return count >= 0 || errno == EINTR ||
           error_set(error, "cannot wait for packets: %s", strerror(errno));
}

static enum capture_status rings_reserve(struct capture *capture, bool wait,
                                         struct capture_block **block, struct error *error)
{
    struct rings *rings = (struct rings *)capture;
    uint64_t start = clock_steady(), now = start;
    for (enum survey found; (found = survey(rings, now)) != SURVEY_FOUND; now = clock_steady()) {
        int left = IDLE_WAIT_MILLISECONDS - (int)((now - start) / MILLISECONDS);
        if (found == SURVEY_ENDED)
            return CAPTURE_END;
        if (!wait || left <= 0)
            return CAPTURE_IDLE;
        if (!await_arrivals(rings, found == SURVEY_RESTING ? REST_MILLISECONDS : left, error))
            return CAPTURE_FAILED;
    }
    struct ring_block *fresh = rings->spare ? rings->spare : must_allocate(1, sizeof *fresh);
    rings->spare = fresh->next_spare;
    *fresh = (struct ring_block){.member = rings->next};
    atomic_store_explicit(&rings->members[rings->next].reserved, true, memory_order_relaxed);
    *block = &fresh->block;
    return CAPTURE_BLOCK;
}

static void note_fullness(struct member *member, const struct capture *source)
{
    atomic_store_explicit(&member->percent, capture_ring_percent(source), memory_order_relaxed);
}

static void rings_load(struct capture *capture, struct capture_block *block)
{
    struct ring_block *own = (struct ring_block *)block;
    struct member *member = &((struct rings *)capture)->members[own->member];
    struct capture *source = capture->members[own->member];
    struct error untold; /* only waiting can fail */
    pthread_mutex_lock(&member->lock);
    enum capture_status status = live_next(source, false, &own->loaded, &untold);
    note_fullness(member, source);
    pthread_mutex_unlock(&member->lock);
    if (status == CAPTURE_BLOCK)
        own->block = *own->loaded;
    else
        member->rests_until = clock_steady() + REST_MILLISECONDS * MILLISECONDS;
    member->ended = status == CAPTURE_END;
    atomic_store_explicit(&member->reserved, false, memory_order_release);
}

static void rings_settle(struct capture *capture, struct capture_block *block)
{
    struct member *member =
        &((struct rings *)capture)->members[((struct ring_block *)block)->member];
    if (block->count && !member->used) {
        member->used = true;
        counter_bump(&capture->counters, COUNTER_CAPTURE_RINGS_USED);
    }
}

static void rings_release(struct capture *capture, struct capture_block *block)
{
    struct rings *rings = (struct rings *)capture;
    struct ring_block *used = (struct ring_block *)block;
    struct member *member = &rings->members[used->member];
    if (used->loaded) {
        pthread_mutex_lock(&member->lock);
        live_release(capture->members[used->member], used->loaded);
        note_fullness(member, capture->members[used->member]);
        pthread_mutex_unlock(&member->lock);
    }
    used->next_spare = rings->spare;
    rings->spare = used;
}

unsigned rings_fullest_percent(const struct capture *capture)
{
    const struct member *members = ((const struct rings *)capture)->members;
    unsigned fullest = 0;
    for (size_t i = 0; i < capture->member_count; i++) {
        unsigned percent = atomic_load_explicit(&members[i].percent, memory_order_relaxed);
        fullest = MAX_OF(fullest, percent);
    }
    return fullest;
}

static void rings_close(struct capture *capture)
{
    struct rings *rings = (struct rings *)capture;
    while (rings->spare) {
        struct ring_block *block = rings->spare;
        rings->spare = block->next_spare;
        free(block);
    }
    for (size_t i = 0; i < capture->member_count; i++) {
        live_close(capture->members[i]);
        pthread_mutex_destroy(&rings->members[i].lock);
    }
    if (rings->events >= 0)
        close(rings->events);
    free(capture->members);
    free(rings->members);
    free(rings);
}

static bool add_member(struct rings *rings, struct capture_options options, struct error *error)
{
    struct capture *group = &rings->capture;
    /* Each interface takes the next number, so sensors that start together keep well apart. */
    if (options.rings > 1)
        options.fanout_group =
            (uint16_t)((unsigned)getpid() * CAPTURE_MAX_INTERFACES % UINT16_MAX + 1);
    options.heard_at = rings->heard_at;
    options.follows = group->member_count > 0;
    struct capture *source = capture_afpacket.open(&options, error);
    if (!source)
        return false;
    pthread_mutex_init(&rings->members[group->member_count].lock, NULL);
    group->members[group->member_count++] = source;
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = source};
    return epoll_ctl(rings->events, EPOLL_CTL_ADD, live_descriptor(source), &event) == 0 ||
           error_set(error, "cannot wait for packets: %s", strerror(errno));
}

static struct capture *rings_open(const struct capture_options *options, struct error *error)
{
    INVARIANT(options->rings >= 1);
    struct rings *rings = must_allocate(1, sizeof *rings);
    rings->capture.source = &capture_fanout;
    rings->capture.members = must_allocate(options->rings, sizeof(struct capture *));
    rings->members = must_allocate_aligned(options->rings, sizeof *rings->members);
    rings->events = epoll_create1(EPOLL_CLOEXEC);
    bool opened =
        rings->events >= 0 || error_set(error, "cannot wait for packets: %s", strerror(errno));
    while (opened && rings->capture.member_count < options->rings)
        opened = add_member(rings, *options, error);
    if (opened)
        return &rings->capture;
    rings_close(&rings->capture);
    return NULL;
}

const struct capture_source capture_fanout = {
    .name = "fanout",
    .help = "a packet ring for each worker",
    .live = true,
    .open = rings_open,
    .reserve = rings_reserve,
    .load = rings_load,
    .settle = rings_settle,
    .release = rings_release,
    .close = rings_close,
};
