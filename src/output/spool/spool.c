#include "spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record.h"
#include "sounder/folder.h"

#define STATE_NAME "state"
#define SEGMENT_SUFFIX ".events"

enum {
    LEAST_SEGMENTS = 16, /* in a full spool, since room comes back a segment at a time */
    LARGEST_SEGMENT = 4 << 20,
    NAME_DIGITS = 16,
    PAGE = 4096,
};

struct segment {
    uint64_t first; /* the number of its first line */
    uint64_t size;
};

struct spool {
    char *path;
    int folder, state_file;
    uint64_t limit, used, run;
    struct spool_state state;
    ARRAY_OF(struct segment) segments; /* the oldest first */

    int growing; /* the last segment, or -1 if it takes no more */
    struct text encoded;

    /* Of the first segment. */
    uint64_t loaded_size;
    struct text loaded;
    struct slice unread; /* the end of `loaded` */
};

struct segment_name {
    char text[NAME_DIGITS + sizeof SEGMENT_SUFFIX];
};

static struct segment_name name_of(uint64_t first)
{
    struct segment_name name;
    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64 SEGMENT_SUFFIX, first);
    return name;
}

static bool fail(const struct spool *spool, const char *action, struct error *error)
{
    return error_set(error, "cannot %s the spool %s: %s", action, spool->path, strerror(errno));
}

static bool write_at(int file, struct slice bytes, uint64_t offset)
{
    for (ssize_t written; bytes.length; offset += (uint64_t)written) {
        if ((written = pwrite(file, bytes.data, bytes.length, (off_t)offset)) < 0)
            return false;
        bytes = slice_from(bytes, (size_t)written);
    }
    return true;
}

static bool save_state(const struct spool *spool, struct spool_state state)
{
    uint8_t bytes[SPOOL_STATE_SIZE];
    spool_state_write(state, bytes);
    return write_at(spool->state_file, slice_of(bytes, sizeof bytes), 0);
}

static void stop_growing(struct spool *spool)
{
    if (spool->growing >= 0)
        close(spool->growing);
    spool->growing = -1;
}

static void remove_first(struct spool *spool)
{
    struct segment *segments = spool->segments.items;
    if (spool->segments.count == 1)
        stop_growing(spool);
    (void)unlinkat(spool->folder, name_of(segments[0].first).text, 0);
    spool->used -= segments[0].size;
    memmove(segments, segments + 1, --spool->segments.count * sizeof *segments);
    spool->loaded_size = 0;
    spool->unread = SLICE("");
}

static void remove_delivered(struct spool *spool)
{
    while (spool->segments.count > 1 ? spool->segments.items[1].first <= spool->state.delivered
                                     : spool->segments.count && !spool_waiting(spool))
        remove_first(spool);
}

/* Fills `unread` from a segment. What is missing or on a bad sector is left to count as damage. */
static bool load(struct spool *spool, struct segment segment, uint64_t from, struct error *error)
{
    int file = openat(spool->folder, name_of(segment.first).text, O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno != ENOENT)
        return fail(spool, "read", error);
    size_t wanted = MIN_OF(segment.size - from,
                           (size_t)LARGEST_SEGMENT + SPOOL_RECORD_HEADER + SPOOL_LONGEST_LINE);
    char *bytes = text_reserve(&spool->loaded, wanted);
    size_t length = 0;
    for (ssize_t got = 1; file >= 0 && got && length < wanted; length += (size_t)got) {
        if ((got = pread(file, bytes + length, wanted - length, (off_t)(from + length))) < 0) {
            got = (ssize_t)MIN_OF(wanted - length, PAGE - (from + length) % PAGE);
            memset(bytes + length, 0, (size_t)got);
        }
    }
    if (file >= 0)
        close(file);
    spool->unread = slice_of(bytes, length);
    return true;
}

static int compare_segments(const void *one, const void *other)
{
    const struct segment *a = one, *b = other;
    return (a->first > b->first) - (a->first < b->first);
}

static bool list_segments(struct spool *spool, struct error *error)
{
    DIR *listing = opendir(spool->path);
    if (!listing)
        return fail(spool, "read", error);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        uint64_t first = strtoull(entry->d_name, NULL, 16);
        struct stat status;
        if (first >= SPOOL_SEQUENCE_LIMIT || strcmp(entry->d_name, name_of(first).text) != 0 ||
            fstatat(spool->folder, entry->d_name, &status, 0) < 0 || !S_ISREG(status.st_mode))
            continue;
        if (status.st_size)
            *ARRAY_PUSH(&spool->segments) = (struct segment){first, (uint64_t)status.st_size};
        else
            (void)unlinkat(spool->folder, entry->d_name, 0);
        spool->used += (uint64_t)status.st_size;
    }
    closedir(listing);
    if (spool->segments.count)
        qsort(spool->segments.items, spool->segments.count, sizeof(struct segment),
              compare_segments);
    return true;
}

static bool read_state(struct spool *spool, struct error *error)
{
    uint8_t buffer[SPOOL_STATE_SIZE + 1];
    spool->state_file = openat(spool->folder, STATE_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (spool->state_file < 0)
        return fail(spool, "open", error);
    ssize_t got = pread(spool->state_file, buffer, sizeof buffer, 0);
    struct slice bytes = slice_of(buffer, (size_t)MAX_OF(got, 0));
    uint64_t version = spool_state_version(bytes);
    if (version > SPOOL_VERSION)
        return error_set(error,
                         "the spool %s has version %" PRIu64 " of the format, and this Sounder "
                         "reads version %d; empty it with the one that wrote it, or move it away",
                         spool->path, version, SPOOL_VERSION);
    if (spool_state_read(bytes, &spool->state))
        return true;
    uint64_t first = spool->segments.count ? spool->segments.items[0].first : 0;
    spool->state = (struct spool_state){first, first};
    if (spool->segments.count)
        log_warning("%s/" STATE_NAME " is damaged or missing, so some events may be sent again",
                    spool->path);
    return ftruncate(spool->state_file, 0) == 0 || fail(spool, "write to", error);
}

/* After damage or a power cut, the state may be behind the segments. */
static bool catch_up(struct spool *spool, struct error *error)
{
    if (!spool->segments.count)
        return true;
    struct segment last = spool->segments.items[spool->segments.count - 1];
    if (!load(spool, last, 0, error))
        return false;
    spool->state.added = MAX_OF(spool->state.added, last.first + 1);
    for (struct spool_record record; spool_record_find(&spool->unread, &record);)
        spool->state.added = MAX_OF(spool->state.added, record.sequence + 1);
    remove_delivered(spool);
    return true;
}

static bool lock_folder(struct spool *spool, struct error *error)
{
    if (!folder_make(spool->path, 0750) ||
        (spool->folder = open(spool->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail(spool, "open", error);
    if (flock(spool->folder, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return fail(spool, "lock", error);
    return error_set(error,
                     "the spool %s is in use by another sensor or output; give each its own "
                     "spool.dir",
                     spool->path);
}

struct spool *spool_open(const char *folder, uint64_t limit, uint64_t run, struct error *error)
{
    struct spool *spool = must_allocate(1, sizeof *spool);
    *spool = (struct spool){.path = must_copy_string(folder),
                            .folder = -1,
                            .state_file = -1,
                            .limit = limit,
                            .run = run,
                            .growing = -1};
    if (lock_folder(spool, error) && list_segments(spool, error) && read_state(spool, error) &&
        catch_up(spool, error) &&
        (save_state(spool, spool->state) || fail(spool, "write to", error)))
        return spool;
    spool->segments.count = 0; /* so that none is removed */
    spool_close(spool);
    return NULL;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    remove_delivered(spool);
    stop_growing(spool);
    if (spool->state_file >= 0)
        close(spool->state_file);
    if (spool->folder >= 0)
        close(spool->folder);
    text_free(&spool->encoded);
    text_free(&spool->loaded);
    free(spool->segments.items);
    free(spool->path);
    free(spool);
}

uint64_t spool_waiting(const struct spool *spool)
{
    return spool->state.added - spool->state.delivered;
}

static struct slice first_line(struct slice lines)
{
    size_t end = slice_find_byte(lines, '\n');
    return end == SLICE_NOT_FOUND ? lines : slice_head(lines, end + 1);
}

static bool fits(const struct spool *spool, uint64_t used, struct slice line)
{
    return line.length <= SPOOL_LONGEST_LINE &&
           used + SPOOL_RECORD_HEADER + line.length <= spool->limit;
}

static bool begin_segment(struct spool *spool)
{
    spool->growing = openat(spool->folder, name_of(spool->state.added).text,
                            O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (spool->growing >= 0)
        *ARRAY_PUSH(&spool->segments) = (struct segment){spool->state.added, 0};
    return spool->growing >= 0;
}

static bool append(struct spool *spool, struct slice *lines, struct error *error)
{
    struct segment *last = &spool->segments.items[spool->segments.count - 1];
    uint64_t full_size = MIN_OF(spool->limit / LEAST_SEGMENTS, LARGEST_SEGMENT);
    struct text *encoded = &spool->encoded;
    struct spool_state state = spool->state;
    struct slice rest = *lines;
    encoded->length = 0;
    while (rest.length && last->size + encoded->length <= full_size) {
        struct slice line = first_line(rest);
        if (!fits(spool, spool->used + encoded->length, line))
            break;
        spool_record_write(&(struct spool_record){spool->run, state.added++, line}, encoded);
        rest = slice_from(rest, line.length);
    }
    /* The state goes first, so that what a killed process did not write is known to be lost. */
    if (!save_state(spool, state) || !write_at(spool->growing, text_slice(encoded), last->size)) {
        fail(spool, "write to", error);
        if (ftruncate(spool->growing, (off_t)last->size) == 0)
            (void)save_state(spool, spool->state);
        return false;
    }
    spool->state = state;
    spool->used += encoded->length;
    last->size += encoded->length;
    *lines = rest;
    if (last->size > full_size)
        stop_growing(spool);
    return true;
}

enum spool_answer spool_add(struct spool *spool, struct slice *lines, struct error *error)
{
    struct slice line = first_line(*lines);
    if (!fits(spool, 0, line))
        return SPOOL_NEVER;
    if (!fits(spool, spool->used, line))
        remove_delivered(spool);
    if (!fits(spool, spool->used, line))
        return SPOOL_FULL;
    if (spool->growing < 0 && !begin_segment(spool))
        fail(spool, "write to", error);
    else if (append(spool, lines, error))
        return SPOOL_ADDED;
    remove_delivered(spool); /* a full disk may need the room */
    return SPOOL_FAILED;
}

static void pass_over(struct spool *spool, uint64_t until, struct spool_batch *batch)
{
    batch->damaged += until - spool->state.delivered;
    spool_delivered(spool, until - spool->state.delivered);
}

static void take_lines(struct spool *spool, struct spool_batch *batch)
{
    uint64_t next = spool->state.delivered;
    struct spool_record record;
    for (struct slice before = spool->unread; spool_record_find(&spool->unread, &record);
         before = spool->unread) {
        if (record.sequence < next || record.sequence >= spool->state.added)
            continue;
        if (!batch->lines.length) {
            if (record.sequence > next)
                pass_over(spool, record.sequence, batch);
            batch->run = record.run;
            batch->sequence = record.sequence;
        } else if (record.sequence > next || record.run != batch->run) {
            spool->unread = before;
            return;
        }
        text_add(&batch->lines, record.line);
        next = record.sequence + 1;
    }
}

bool spool_read(struct spool *spool, struct spool_batch *batch, struct error *error)
{
    batch->lines.length = 0;
    batch->damaged = 0;
    while (spool_waiting(spool) && !batch->lines.length) {
        const struct segment *first = spool->segments.items;
        if (!spool->segments.count) {
            pass_over(spool, spool->state.added, batch);
        } else if (spool->unread.length) {
            take_lines(spool, batch);
        } else if (spool->loaded_size < first->size) {
            if (!load(spool, *first, spool->loaded_size, error))
                return false;
            spool->loaded_size = first->size;
        } else {
            remove_first(spool);
        }
    }
    return true;
}

void spool_delivered(struct spool *spool, uint64_t lines)
{
    spool->state.delivered += lines;
    (void)save_state(spool, spool->state); /* the worst that follows is duplicates */
    if (spool->segments.count > 1 || spool->growing < 0)
        remove_delivered(spool);
}
