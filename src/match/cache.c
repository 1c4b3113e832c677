#include "cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "sounder/folder.h"

#define FILE_PREFIX "table-"

enum { FORMAT = 1, LARGEST_FILE = 256 << 20, UNUSED_SECONDS = 14 * 24 * 3600 };

/* Leaves the NUL-terminated path in `path`, and returns a part of the key. */
static uint64_t path_of(const struct compile_options *options, const struct literal_table *table,
                        struct text *path)
{
    struct text inputs = {0};
    text_format(&inputs, "%d %s ", FORMAT, options->matcher->name);
    options->matcher->identity(&inputs);
    text_add(&inputs, slice_of(table->literals, table->count * sizeof *table->literals));
    XXH128_hash_t key = XXH3_128bits(inputs.data, inputs.length);
    text_free(&inputs);
    text_format(path, "%s/" FILE_PREFIX, options->cache_folder);
    text_add_hex(path, slice_of(&key, sizeof key));
    text_add_char(path, '\0');
    return key.low64;
}

/* A compiled table steers memory accesses, so only one that nobody else could write is used. */
static bool read_own_file(int file, struct text *content)
{
    struct stat status;
    if (fstat(file, &status) || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE ||
        (status.st_uid != geteuid() && status.st_uid != 0) || status.st_mode & (S_IWGRP | S_IWOTH))
        return false;
    content->length = 0;
    size_t size = (size_t)status.st_size;
    if (read(file, text_reserve(content, size), size) != status.st_size)
        return false;
    content->length = size;
    return true;
}

void *cache_load(const struct compile_options *options, const struct literal_table *table)
{
    struct text path = {0}, content = {0};
    uint64_t key = path_of(options, table, &path), checksum = 0;
    void *compiled = NULL;
    int file = open(path.data, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file >= 0 && read_own_file(file, &content)) {
        struct slice saved = text_slice(&content);
        if (cursor_le64(&saved, &checksum) &&
            checksum == XXH3_64bits_withSeed(saved.data, saved.length, key))
            compiled = options->matcher->load(saved);
        futimens(file, NULL);
    }
    if (file >= 0)
        close(file);
    text_free(&content);
    text_free(&path);
    return compiled;
}

void cache_save(const struct compile_options *options, const struct literal_table *table)
{
    struct text path = {0}, draft = {0}, saved = {0};
    uint64_t key = path_of(options, table, &path);
    (void)folder_make(options->cache_folder, 0700);
    text_format(&draft, "%s.XXXXXX", path.data);
    text_add_char(&draft, '\0');
    int file = mkostemp(draft.data, O_CLOEXEC);
    if (file >= 0) {
        bool written = options->matcher->save(table->compiled, &saved);
        uint64_t checksum = htole64(XXH3_64bits_withSeed(saved.data, saved.length, key));
        written = written && write(file, &checksum, sizeof checksum) == sizeof checksum &&
                  write(file, saved.data, saved.length) == (ssize_t)saved.length;
        if (close(file) || !written || rename(draft.data, path.data))
            unlink(draft.data);
    }
    text_free(&saved);
    text_free(&draft);
    text_free(&path);
}

void cache_prune(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    time_t oldest = time(NULL) - UNUSED_SECONDS;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        struct stat status;
        if (slice_starts_with(slice_of_string(entry->d_name), SLICE(FILE_PREFIX)) &&
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime < oldest)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
}
