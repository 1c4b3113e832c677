/* Writing a set to its file. No symbolic link within the data folder is followed. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "parts.h"

enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

/* No set is saved under a name that begins with a dot. */
#define DRAFT ".draft"

static void close_keeping_errno(int descriptor)
{
    int failure = errno;
    close(descriptor);
    errno = failure;
}

/* Opens the folder that holds the file `path`, or gives -1. */
static int open_parent(const char *folder, const char *path)
{
    int parent = open(folder, FOLDER_FLAGS);
    for (const char *end; parent >= 0 && (end = strchr(path, '/')); path = end + 1) {
        struct text step = {0};
        text_format(&step, "%.*s%c", (int)(end - path), path, '\0');
        bool exists = mkdirat(parent, step.data, 0755) == 0 || errno == EEXIST;
        int inner = exists ? openat(parent, step.data, FOLDER_FLAGS | O_NOFOLLOW) : -1;
        close_keeping_errno(parent);
        parent = inner;
        text_free(&step);
    }
    return parent;
}

static bool refuse(const struct dataset *set, const char *folder, struct error *error)
{
    return error_set(error, "cannot save the set \"%s\" as %s in %s: %s; check --data-dir",
                     set->name, set->saved_as, folder,
                     errno == ENOTDIR || errno == ELOOP
                         ? "a step of the path is a file or a symbolic link"
                         : strerror(errno));
}

bool dataset_can_be_saved(const struct dataset *set, const char *folder, struct error *error)
{
    int parent = open_parent(folder, set->saved_as);
    bool can = (parent >= 0 && faccessat(parent, ".", W_OK, 0) == 0) || refuse(set, folder, error);
    if (parent >= 0)
        close(parent);
    return can;
}

struct listing {
    const struct dataset *set;
    struct text lines;
};

static void add_line(void *context, struct slice value, int32_t score)
{
    struct listing *listing = context;
    dataset_encode(listing->set->type, value, &listing->lines);
    if (listing->set->scores && score != DATASET_NO_SCORE) {
        text_add_char(&listing->lines, ',');
        text_add_number(&listing->lines, (uint64_t)score);
    }
    text_add_char(&listing->lines, '\n');
}

static bool write_draft(int parent, struct slice rest)
{
    (void)unlinkat(parent, DRAFT, 0); /* a killed sensor may have left one */
    int file = openat(parent, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0)
        return false;
    for (ssize_t count; rest.length && (count = write(file, rest.data, rest.length)) > 0;)
        rest = slice_from(rest, (size_t)count);
    bool written = !rest.length && fsync(file) == 0;
    close_keeping_errno(file);
    return written;
}

bool dataset_save(const struct dataset *set, const char *folder, struct error *error)
{
    int parent = open_parent(folder, set->saved_as);
    if (parent < 0)
        return refuse(set, folder, error);
    struct listing listing = {.set = set};
    uint64_t version = dataset_visit(set, add_line, &listing);
    const char *slash = strrchr(set->saved_as, '/');
    (void)flock(parent, LOCK_EX); /* sensors that share the folder take turns with the draft */
    bool saved = write_draft(parent, text_slice(&listing.lines)) &&
                 renameat(parent, DRAFT, parent, slash ? slash + 1 : set->saved_as) == 0 &&
                 fsync(parent) == 0;
    if (saved) {
        dataset_mark_saved(set, version);
    } else {
        refuse(set, folder, error);
        (void)unlinkat(parent, DRAFT, 0);
    }
    close(parent);
    text_free(&listing.lines);
    return saved;
}
