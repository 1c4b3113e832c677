/*
 * Keeping a store within its limit. No index is kept: the folders are read whenever the limit is
 * reached, and a tenth is freed at once, so that this is rare and sees what others have deleted.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "disk.h"

enum { FOLDER_COUNT = 256, DIGEST_DIGITS = 64, MOST_CANDIDATES = 8 << 10 };

struct candidate {
    struct timespec time;
    uint64_t size;
    char name[STORED_NAME_SIZE];
};

typedef ARRAY_OF(struct candidate) candidate_list;

static int by_age(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    if (x->time.tv_sec != y->time.tv_sec)
        return x->time.tv_sec > y->time.tv_sec ? 1 : -1;
    if (x->time.tv_nsec != y->time.tv_nsec)
        return x->time.tv_nsec > y->time.tv_nsec ? 1 : -1;
    return strcmp(x->name, y->name);
}

static void keep_oldest(candidate_list *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, by_age);
    list->count = MIN_OF(list->count, MOST_CANDIDATES);
}

/* Gives the bytes of the files that are named after a digest. Nothing else is ever deleted. */
static uint64_t read_folder(const struct disk *disk, const char *name, candidate_list *oldest)
{
    int descriptor = openat(disk->root, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!entries)
        return 0;
    uint64_t total = 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct candidate file;
        struct stat status;
        if (strspn(entry->d_name, "0123456789abcdef") != DIGEST_DIGITS ||
            snprintf(file.name, sizeof file.name, "%s/%s", name, entry->d_name) >=
                (int)sizeof file.name ||
            fstatat(descriptor, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        file.time = status.st_mtim;
        file.size = size_on_disk((uint64_t)status.st_size);
        total += file.size;
        if (oldest->count == 2 * (size_t)MOST_CANDIDATES)
            keep_oldest(oldest);
        *ARRAY_PUSH(oldest) = file;
    }
    closedir(entries);
    return total;
}

static void measure(struct disk *disk, candidate_list *oldest)
{
    disk->measured = true;
    disk->stored_bytes = oldest->count = 0;
    for (unsigned i = 0; i < FOLDER_COUNT; i++) {
        char name[3];
        (void)snprintf(name, sizeof name, "%02x", i);
        disk->stored_bytes += read_folder(disk, name, oldest);
    }
    keep_oldest(oldest);
}

/* False if none could be deleted. */
static bool evict(struct disk *disk, const candidate_list *oldest, uint64_t goal)
{
    bool deleted = false;
    for (size_t i = 0; i < oldest->count && disk->stored_bytes > goal; i++) {
        if (unlinkat(disk->root, oldest->items[i].name, 0) != 0)
            continue;
        deleted = true;
        disk->stored_bytes -= oldest->items[i].size;
        counter_bump(&disk->counters, COUNTER_STORE_EVICTED);
    }
    return deleted;
}

bool disk_make_room(struct disk *disk, uint64_t size)
{
    if (!disk->most_bytes)
        return true;
    if (disk->spooled_bytes + size > disk->most_bytes)
        return false;
    uint64_t room = disk->most_bytes - disk->spooled_bytes - size;
    if (disk->measured && disk->stored_bytes <= room)
        return true;
    bool first = !disk->measured;
    uint64_t goal = room - MIN_OF(room, disk->most_bytes / 10);
    candidate_list oldest = {0};
    do
        measure(disk, &oldest);
    while (disk->stored_bytes > (first ? room : goal) && evict(disk, &oldest, goal) &&
           disk->stored_bytes > room);
    free(oldest.items);
    return disk->stored_bytes <= room;
}
