#include "shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "reader.h"

enum { WRITE_SIZE = 1 << 20, SORTED_AT_ONCE = 4096 };

bool shelf_open(struct shelf *shelf, struct error *error)
{
    return (shelf->lines_file = scratch_create(error)) >= 0 &&
           (shelf->index_file = scratch_create(error)) >= 0;
}

void shelf_close(struct shelf *shelf)
{
    if (shelf->mapped)
        munmap(shelf->mapping, shelf->mapped);
    if (shelf->lines_file > 0)
        close(shelf->lines_file);
    if (shelf->index_file > 0)
        close(shelf->index_file);
    text_free(&shelf->lines);
    text_free(&shelf->index);
}

static bool write_out(struct shelf *shelf, struct error *error)
{
    bool written = scratch_append(shelf->lines_file, text_slice(&shelf->lines), error) &&
                   scratch_append(shelf->index_file, text_slice(&shelf->index), error);
    shelf->lines.length = shelf->index.length = 0;
    return written;
}

bool shelf_add(struct shelf *shelf, uint32_t stream, uint64_t sequence, struct slice line,
               struct error *error)
{
    struct shelf_entry entry = {sequence, shelf->size, stream, (uint32_t)line.length};
    text_add(&shelf->lines, line);
    text_add(&shelf->index, slice_of(&entry, sizeof entry));
    shelf->size += line.length;
    shelf->count++;
    return shelf->lines.length + shelf->index.length < WRITE_SIZE || write_out(shelf, error);
}

static int compare_entries(const void *one, const void *other)
{
    const struct shelf_entry *a = one, *b = other;
    if (a->stream != b->stream)
        return a->stream < b->stream ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

/* Joins each pair of sorted runs of `width` entries. */
static void merge_runs(const struct shelf_entry *from, size_t count, size_t width,
                       struct shelf_entry *to)
{
    for (size_t start = 0; start < count; start += 2 * width) {
        size_t middle = MIN_OF(start + width, count), end = MIN_OF(middle + width, count);
        for (size_t left = start, right = middle, at = start; at < end; at++) {
            bool takes_left =
                right == end || (left < middle && compare_entries(&from[left], &from[right]) <= 0);
            to[at] = from[takes_left ? left++ : right++];
        }
    }
}

static void drop_duplicates(struct shelf *shelf)
{
    size_t kept = 1;
    for (size_t i = 1; i < shelf->count; i++)
        if (compare_entries(&shelf->entries[kept - 1], &shelf->entries[i]) != 0)
            shelf->entries[kept++] = shelf->entries[i];
    shelf->duplicates = shelf->count - kept;
    shelf->count = kept;
}

/* A merge sort between two halves of the file goes through it in order, as a disk likes. */
bool shelf_sort(struct shelf *shelf, struct error *error)
{
    size_t count = shelf->count, size = 2 * count * sizeof(struct shelf_entry);
    if (!count)
        return true;
    if (!write_out(shelf, error))
        return false;
    if ((errno = posix_fallocate(shelf->index_file, 0, (off_t)size)))
        return scratch_fail(error);
    shelf->mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, shelf->index_file, 0);
    if (shelf->mapping == MAP_FAILED)
        return scratch_fail(error);
    shelf->mapped = size;
    struct shelf_entry *from = shelf->mapping, *to = from + count;
    for (size_t start = 0; start < count; start += SORTED_AT_ONCE)
        qsort(from + start, MIN_OF(count - start, SORTED_AT_ONCE), sizeof *from, compare_entries);
    for (size_t width = SORTED_AT_ONCE; width < count; width *= 2) {
        merge_runs(from, count, width, to);
        struct shelf_entry *spare = from;
        from = to;
        to = spare;
    }
    shelf->entries = from;
    drop_duplicates(shelf);
    return true;
}

bool shelf_read(const struct shelf *shelf, size_t entry, struct text *line, struct error *error)
{
    const struct shelf_entry *place = &shelf->entries[entry];
    line->length = 0;
    if (pread(shelf->lines_file, text_reserve(line, place->length), place->length,
              (off_t)place->offset) != (ssize_t)place->length)
        return scratch_fail(error);
    line->length = place->length;
    return true;
}
