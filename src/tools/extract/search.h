/* Reading indexes. They are untrusted, and may be growing or cut short. */
#pragma once

#include "sounder/stored_packets.h"

struct hit {
    struct index_section section;
    uint32_t offset; /* in the chunk */
};

struct indexed_file {
    char *index_path;
    struct index_head head;
    ARRAY_OF(struct hit) hits; /* in the file's order */
};

typedef ARRAY_OF(struct indexed_file) indexed_files;

/* Adds the indexes in the folder, or else those in the nearest folders below it, oldest first. */
void indexes_list(const char *folder, indexed_files *files);
/* Fills in their hits. Gives the number that could not be read. */
size_t indexes_search(indexed_files *files, uint64_t flow_id);
void indexes_free(indexed_files *files);
