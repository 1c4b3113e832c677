#include "search.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "sounder/number_map.h"

enum { MOST_DEPTH = 3, MOST_CHUNK = 2 * CHUNK_SIZE, MOST_ENTRIES = 16 << 20 };

struct search {
    uint64_t flow_id;
    struct number_map fragments; /* the ids of datagrams that belong to the flow */
    struct text ids, entries;
};

static int by_name(const void *a, const void *b)
{
    return strverscmp(basename(*(char *const *)a), basename(*(char *const *)b));
}

static bool is_listed(const indexed_files *files, size_t count, const char *path)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(files->items[i].index_path, path) == 0)
            return true;
    return false;
}

void indexes_list(const char *folder, indexed_files *files)
{
    struct text pattern = {0};
    for (const char *at = folder; *at; at++)
        text_format(&pattern, "%s%c", *at == '/' ? "" : "\\", *at);
    glob_t found = {0};
    for (unsigned depth = 0; depth <= MOST_DEPTH && !found.gl_pathc; depth++) {
        size_t length = pattern.length;
        text_format(&pattern, "/.?*" INDEX_SUFFIX "%c", '\0');
        globfree(&found);
        (void)glob(pattern.data, GLOB_NOSORT, NULL, &found);
        pattern.length = length;
        text_add_string(&pattern, "/*");
    }
    if (found.gl_pathc)
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, by_name);
    for (size_t i = 0, earlier = files->count; i < found.gl_pathc; i++)
        if (!is_listed(files, earlier, found.gl_pathv[i]))
            *ARRAY_PUSH(files) =
                (struct indexed_file){.index_path = must_copy_string(found.gl_pathv[i])};
    globfree(&found);
    text_free(&pattern);
}

static bool read_at(int file, uint64_t offset, struct text *into, size_t length)
{
    into->length = 0;
    return pread(file, text_reserve(into, length), length, (off_t)offset) == (ssize_t)length;
}

static bool is_sought(const struct search *search, uint64_t id)
{
    return id == search->flow_id || (search->fragments.count && id & ID_OF_FRAGMENTS &&
                                     number_map_find(&search->fragments, id));
}

static void take_entries(struct search *search, struct indexed_file *file,
                         struct index_section section)
{
    const uint64_t *ids = (const void *)search->ids.data;
    const struct index_entry *entries = (const void *)search->entries.data;
    uint32_t last = ENTRY_INCLUDES;
    for (const struct index_entry *entry = entries; entry < entries + section.entry_count;
         entry++) {
        if (entry->id >= section.id_count || !is_sought(search, ids[entry->id]))
            continue;
        uint32_t other = entry->offset & ~ENTRY_INCLUDES;
        if (entry->offset & ENTRY_INCLUDES) {
            if (other < section.id_count && ids[other] & ID_OF_FRAGMENTS)
                number_map_claim(&search->fragments, ids[other]);
        } else if (entry->offset != last) {
            last = entry->offset;
            *ARRAY_PUSH(&file->hits) = (struct hit){section, last};
        }
    }
}

/* Gives what is wrong, or NULL. A last section that is not whole is still being written. */
static const char *search_index(struct search *search, struct indexed_file *file, int index)
{
    struct index_head *head = &file->head;
    uint8_t link = 0;
    if (pread(index, head, sizeof *head, 0) != sizeof *head)
        return NULL;
    if (head->magic != INDEX_MAGIC || head->version != INDEX_VERSION ||
        head->compression > COMPRESSION_ZSTD || !link_from_number(head->link_number, &link))
        return "it is not an index of version 1";
    struct index_section section;
    for (uint64_t at = sizeof *head;
         pread(index, &section, sizeof section, (off_t)at) == sizeof section;) {
        if (section.length > MOST_CHUNK || section.stored_length > MOST_CHUNK ||
            section.entry_count > MOST_ENTRIES || section.id_count > 2 * section.entry_count)
            return "it is damaged";
        size_t ids_size = section.id_count * sizeof(uint64_t);
        size_t entries_size = section.entry_count * sizeof(struct index_entry);
        at += sizeof section;
        if (!read_at(index, at, &search->ids, ids_size))
            break;
        const uint64_t *ids = (const void *)search->ids.data;
        size_t first = 0;
        while (first < section.id_count && !is_sought(search, ids[first]))
            first++;
        if (first < section.id_count &&
            read_at(index, at + ids_size, &search->entries, entries_size))
            take_entries(search, file, section);
        at += ids_size + entries_size;
    }
    return NULL;
}

static bool search_file(struct search *search, struct indexed_file *file, bool warn)
{
    file->hits.count = 0;
    int index = open(file->index_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *fault = index < 0 ? strerror(errno) : search_index(search, file, index);
    if (index >= 0)
        close(index);
    if (fault && warn)
        log_warning("cannot read %s: %s", file->index_path, fault);
    return !fault;
}

/* A datagram's fragments come before the entry that gives them to the flow, so they take a rerun.
 */
size_t indexes_search(indexed_files *files, uint64_t flow_id)
{
    enum { MOST_RUNS = 10 };
    struct search search = {flow_id, .fragments = number_map_of(0)};
    size_t unreadable = 0, known = SIZE_MAX;
    for (unsigned run = 0; run < MOST_RUNS && known != search.fragments.count; run++) {
        known = search.fragments.count;
        unreadable = 0;
        for (size_t i = 0; i < files->count; i++)
            unreadable += !search_file(&search, &files->items[i], run == 0);
    }
    number_map_free(&search.fragments);
    text_free(&search.ids);
    text_free(&search.entries);
    return unreadable;
}

void indexes_free(indexed_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].index_path);
        free(files->items[i].hits.items);
    }
    free(files->items);
}
