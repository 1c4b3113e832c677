#include "writer.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

enum {
    CLOSE_SECONDS = 3,    /* that a live run waits for a stalled disk at its end */
    WAKING_SIZE = 1 << 20 /* a replay lets so much gather before it wakes the thread */
};

struct writer {
    bool live;
    uint64_t queue_size;
    pthread_t thread;
    struct disk disk; /* the thread's own */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_work, has_progressed;
    struct task *first, *last; /* the first stays here while it is done */
    uint64_t queued;
    struct counters *counters; /* NULL once the writer is given up, and has to free itself */
    bool closing, ended;
};

static size_t memory_of(const struct task *task)
{
    return sizeof *task + task->bytes.memory + task->record.memory;
}

static void finish(struct disk *disk, const struct task *task)
{
    struct spool whole = {0}, *spool = task->spool ? task->spool : &whole;
    if (task->named_by_content && disk_renew(disk, task->name, task->size))
        disk_discard(disk, spool);
    else if (!disk_finish(disk, spool, &task->bytes, task->name))
        return;
    if (task->record.length)
        disk_finish(disk, &(struct spool){0}, &task->record, task->record_name);
}

static void perform(struct disk *disk, const struct task *task, bool given_up)
{
    if (task->kind == TASK_APPEND && !given_up)
        disk_append(disk, task->spool, &task->bytes);
    else if (task->kind == TASK_FINISH && !given_up)
        finish(disk, task);
    else if (task->kind != TASK_APPEND && task->spool)
        disk_discard(disk, task->spool);
}

static void release(struct task *task)
{
    chunks_free(&task->bytes);
    chunks_free(&task->record);
    if (task->kind != TASK_APPEND)
        free(task->spool);
}

/* Two writers and the merge share the counters. */
static void count(struct writer *writer, enum counter counter, uint64_t amount)
{
    if (writer->counters && amount)
        atomic_fetch_add_explicit(&writer->counters->values[counter], amount, memory_order_relaxed);
}

static void publish_counts(struct writer *writer)
{
    static const enum counter counters[] = {COUNTER_STORE_DUPLICATES, COUNTER_STORE_BYTES,
                                            COUNTER_STORE_REOPENED,   COUNTER_STORE_EVICTED,
                                            COUNTER_STORE_ERRORS,     COUNTER_STORE_TOO_LARGE};
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        count(writer, counters[i],
              atomic_exchange_explicit(&writer->disk.counters.values[counters[i]], 0,
                                       memory_order_relaxed));
}

static void free_writer(struct writer *writer)
{
    disk_close(&writer->disk);
    pthread_mutex_destroy(&writer->lock);
    pthread_cond_destroy(&writer->has_work);
    pthread_cond_destroy(&writer->has_progressed);
    free(writer);
}

/* Called with the lock, which it releases while it is at the disk. */
static void do_first(struct writer *writer)
{
    struct task *task = writer->first;
    size_t memory = memory_of(task);
    bool given_up = !writer->counters;
    pthread_mutex_unlock(&writer->lock);
    perform(&writer->disk, task, given_up);
    release(task);
    pthread_mutex_lock(&writer->lock);
    writer->first = task->next;
    writer->queued -= memory;
    free(task);
    publish_counts(writer);
    if (writer->queued <= writer->queue_size / 2)
        pthread_cond_broadcast(&writer->has_progressed);
}

static void *run(void *argument)
{
    struct writer *writer = argument;
    pthread_mutex_lock(&writer->lock);
    while (writer->first || !writer->closing) {
        if (writer->first)
            do_first(writer);
        else
            pthread_cond_wait(&writer->has_work, &writer->lock);
    }
    writer->ended = true;
    bool given_up = !writer->counters;
    pthread_cond_broadcast(&writer->has_progressed);
    pthread_mutex_unlock(&writer->lock);
    if (given_up)
        free_writer(writer);
    return NULL;
}

static bool start(struct writer *writer, struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&writer->thread, NULL, run, writer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return error_set(error, "cannot start a thread for %s: %s", writer->disk.path,
                         strerror(failure));
    pthread_setname_np(writer->thread, "store");
    return true;
}

struct writer *writer_open(const struct writer_options *options, struct error *error)
{
    struct writer *writer = must_allocate(1, sizeof *writer);
    writer->live = options->live;
    writer->queue_size = options->queue_size;
    writer->counters = options->counters;
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->has_work, NULL);
    pthread_cond_init(&writer->has_progressed, NULL);
    if (disk_open(&writer->disk, &options->disk, error) && start(writer, error))
        return writer;
    free_writer(writer);
    return NULL;
}

/* Called with the lock. False if a live run's time is up. */
static bool await_end(struct writer *writer)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSE_SECONDS;
    while (!writer->ended) {
        if (!writer->live)
            pthread_cond_wait(&writer->has_progressed, &writer->lock);
        else if (pthread_cond_timedwait(&writer->has_progressed, &writer->lock, &deadline) != 0)
            break;
    }
    return writer->ended;
}

void writer_close(struct writer *writer)
{
    if (!writer)
        return;
    pthread_t thread = writer->thread;
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_signal(&writer->has_work);
    bool ended = await_end(writer);
    for (const struct task *task = writer->first; task; task = task->next)
        count(writer, COUNTER_STORE_QUEUE_FULL, task->kind == TASK_FINISH);
    writer->counters = NULL;
    pthread_mutex_unlock(&writer->lock);
    if (ended) {
        pthread_join(thread, NULL);
        free_writer(writer);
    } else {
        pthread_detach(thread);
    }
}

/* Called with the lock. A task that is larger than the queue gets in when that is empty. */
static bool await_room(struct writer *writer, size_t memory)
{
    while (writer->first && writer->queued + memory > writer->queue_size) {
        if (writer->live)
            return false;
        pthread_cond_signal(&writer->has_work);
        pthread_cond_wait(&writer->has_progressed, &writer->lock);
    }
    return true;
}

bool writer_submit(struct writer *writer, struct task *task)
{
    if (!writer) {
        release(task);
        return true;
    }
    pthread_mutex_lock(&writer->lock);
    bool fits = task->kind == TASK_DISCARD || await_room(writer, memory_of(task));
    if (!fits) {
        chunks_free(&task->bytes);
        chunks_free(&task->record);
        task->kind = TASK_DISCARD;
    }
    if (fits || task->spool) {
        struct task *copy = must_allocate(1, sizeof *copy);
        *copy = *task;
        *(writer->first ? &writer->last->next : &writer->first) = copy;
        writer->last = copy;
        writer->queued += memory_of(copy);
    }
    if (writer->live || writer->queued >= WAKING_SIZE)
        pthread_cond_signal(&writer->has_work);
    pthread_mutex_unlock(&writer->lock);
    return fits;
}

void writer_flush(struct writer *writer)
{
    if (!writer || writer->live)
        return;
    pthread_mutex_lock(&writer->lock);
    pthread_cond_signal(&writer->has_work);
    while (writer->first)
        pthread_cond_wait(&writer->has_progressed, &writer->lock);
    pthread_mutex_unlock(&writer->lock);
}
