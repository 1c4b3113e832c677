#include "disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "sounder/capture.h"
#include "sounder/folder.h"
#include "sounder/hash.h"

#define TEMPORARY_PREFIX ".unfinished."

enum { FILE_MODE = 0640, FOLDER_MODE = 0750, MOST_VECTORS = 64, WARNING_SECONDS = 60 };

struct temporary_name {
    char text[64];
};

static struct temporary_name name_of(const struct disk *disk, const struct spool *spool)
{
    struct temporary_name name;
    (void)snprintf(name.text, sizeof name.text, TEMPORARY_PREFIX "%016" PRIx64 ".%" PRIu64,
                   disk->tag, spool->number);
    return name;
}

static int open_folder(int parent, const char *name)
{
    if (mkdirat(parent, name, FOLDER_MODE) != 0 && errno != EEXIST)
        return -1;
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Every sensor that uses the folder holds a shared lock, so one that gets it alone may clean up. */
static void delete_leftovers(int temporary)
{
    DIR *entries = flock(temporary, LOCK_EX | LOCK_NB) == 0
                       ? fdopendir(openat(temporary, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC))
                       : NULL;
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (slice_starts_with(slice_of_string(entry->d_name), SLICE(TEMPORARY_PREFIX)))
            unlinkat(temporary, entry->d_name, 0);
    if (entries)
        closedir(entries);
    flock(temporary, LOCK_SH | LOCK_NB);
}

static void close_folders(struct disk *disk)
{
    if (disk->temporary >= 0)
        close(disk->temporary);
    if (disk->root >= 0)
        close(disk->root);
    disk->root = disk->temporary = -1;
}

static bool open_folders(struct disk *disk)
{
    if (!folder_make(disk->path, FOLDER_MODE) ||
        (disk->root = open_folder(AT_FDCWD, disk->path)) < 0 ||
        (disk->temporary = open_folder(disk->root, disk->by_digest ? "tmp" : ".")) < 0 ||
        faccessat(disk->root, ".", W_OK, AT_EACCESS) != 0 ||
        faccessat(disk->temporary, ".", W_OK, AT_EACCESS) != 0)
        return false;
    delete_leftovers(disk->temporary);
    if (disk->by_digest) { /* suricatactl knows a store by these two */
        mkdirat(disk->root, "00", FOLDER_MODE);
        mkdirat(disk->root, "ff", FOLDER_MODE);
    }
    return true;
}

bool disk_open(struct disk *disk, const struct disk_options *options, struct error *error)
{
    disk->path = must_copy_string(options->path);
    disk->by_digest = options->by_digest;
    disk->most_open = options->most_open;
    disk->most_bytes = options->most_bytes;
    disk->tag = hash_random_seed();
    disk->root = disk->temporary = -1;
    return open_folders(disk) ||
           error_set(error, "cannot store files in %s: %s", disk->path, strerror(errno));
}

void disk_close(struct disk *disk)
{
    close_folders(disk);
    free(disk->path);
}

static bool close_spool(struct disk *disk, struct spool *spool)
{
    if (!spool->is_open)
        return true;
    spool->is_open = false;
    disk->open_count--;
    return close(spool->descriptor) == 0;
}

void disk_discard(struct disk *disk, struct spool *spool)
{
    close_spool(disk, spool);
    if (spool->number)
        unlinkat(disk->temporary, name_of(disk, spool).text, 0);
    disk->spooled_bytes -= size_on_disk(spool->size);
    spool->number = spool->size = 0;
}

/* After a call that has set errno. */
static void give_up(struct disk *disk, struct spool *spool)
{
    uint64_t now = (uint64_t)time(NULL);
    if (now >= disk->next_warning) {
        log_warning("cannot store a file in %s: %s; file_store.fs_errors counts the lost ones",
                    disk->path, strerror(errno));
        disk->next_warning = now + WARNING_SECONDS;
    }
    spool->failure = COUNTER_STORE_ERRORS;
    disk_discard(disk, spool);
}

static bool open_spool_as(struct disk *disk, struct spool *spool, int how)
{
    spool->descriptor = openat(disk->temporary, name_of(disk, spool).text,
                               how | O_WRONLY | O_CLOEXEC | O_NOFOLLOW, FILE_MODE);
    spool->is_open = spool->descriptor >= 0;
    disk->open_count += spool->is_open;
    return spool->is_open;
}

static bool open_spool(struct disk *disk, struct spool *spool)
{
    if (spool->number)
        return spool->is_open || open_spool_as(disk, spool, O_APPEND);
    spool->number = ++disk->spools;
    if (open_spool_as(disk, spool, O_CREAT | O_EXCL))
        return true;
    if (errno != ENOENT && errno != EBADF)
        return false;
    /* Somebody has emptied the store, or deleted it. */
    close_folders(disk);
    return open_folders(disk) && open_spool_as(disk, spool, O_CREAT | O_EXCL);
}

static bool write_chunks(int descriptor, const struct chunk *chunk)
{
    size_t done = 0; /* of `chunk` */
    while (chunk) {
        struct iovec vectors[MOST_VECTORS] = {{chunk->data + done, chunk->length - done}};
        int count = 1;
        for (const struct chunk *at = chunk->next; at && count < MOST_VECTORS; at = at->next)
            vectors[count++] = (struct iovec){at->data, at->length};
        ssize_t written = writev(descriptor, vectors, count);
        if (written < 0)
            return false;
        for (done += (size_t)written; chunk && done >= chunk->length; chunk = chunk->next)
            done -= chunk->length;
    }
    return true;
}

static bool write_to_spool(struct disk *disk, struct spool *spool, const struct chunks *chunks)
{
    if (spool->failure)
        return false;
    uint64_t growth = size_on_disk(spool->size + chunks->length) - size_on_disk(spool->size);
    if (!disk_make_room(disk, growth)) {
        spool->failure = COUNTER_STORE_TOO_LARGE;
        disk_discard(disk, spool);
        return false;
    }
    spool->size += chunks->length;
    disk->spooled_bytes += growth;
    if (!open_spool(disk, spool) || !write_chunks(spool->descriptor, chunks->first)) {
        give_up(disk, spool);
        return false;
    }
    counter_add(&disk->counters, COUNTER_STORE_BYTES, chunks->length);
    return true;
}

void disk_append(struct disk *disk, struct spool *spool, const struct chunks *chunks)
{
    if (!write_to_spool(disk, spool, chunks) || disk->open_count <= disk->most_open)
        return;
    counter_add(&disk->counters, COUNTER_STORE_REOPENED, disk->most_open > 0);
    if (!close_spool(disk, spool))
        give_up(disk, spool);
}

/* The file system's own times tie, which would leave the order of eviction to chance. */
static void stamp(struct disk *disk, const char *name)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t next =
        MAX_OF((uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec, disk->last_stamp + 1);
    disk->last_stamp = next;
    now = (struct timespec){(time_t)(next / NANOSECONDS), (long)(next % NANOSECONDS)};
    utimensat(disk->root, name, (struct timespec[]){now, now}, 0);
}

/* The folder that a name begins with is made when its first file comes. */
static bool give_name(struct disk *disk, const struct spool *spool, const char *name)
{
    struct temporary_name temporary = name_of(disk, spool);
    if (renameat(disk->temporary, temporary.text, disk->root, name) == 0)
        return true;
    const char *slash = strchr(name, '/');
    if (errno != ENOENT || !slash)
        return false;
    char parent[STORED_NAME_SIZE];
    (void)snprintf(parent, sizeof parent, "%.*s", (int)(slash - name), name);
    return (mkdirat(disk->root, parent, FOLDER_MODE) == 0 || errno == EEXIST) &&
           renameat(disk->temporary, temporary.text, disk->root, name) == 0;
}

bool disk_finish(struct disk *disk, struct spool *spool, const struct chunks *chunks,
                 const char *name)
{
    if (write_to_spool(disk, spool, chunks) &&
        !(close_spool(disk, spool) && give_name(disk, spool, name)))
        give_up(disk, spool);
    if (spool->failure) {
        counter_bump(&disk->counters, spool->failure);
        return false;
    }
    disk->spooled_bytes -= size_on_disk(spool->size);
    disk->stored_bytes += size_on_disk(spool->size);
    if (disk->most_bytes)
        stamp(disk, name);
    return true;
}

bool disk_renew(struct disk *disk, const char *name, uint64_t size)
{
    struct stat status;
    if (fstatat(disk->root, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size != size)
        return false;
    stamp(disk, name);
    counter_bump(&disk->counters, COUNTER_STORE_DUPLICATES);
    return true;
}
