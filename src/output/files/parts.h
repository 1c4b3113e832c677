/* What the files of this folder share. All of it belongs to the merge. */
#pragma once

#include "../events.h"
#include "files.h"
#include "sounder/file.h"
#include "writer.h"

/* A match of `filestore`; or, with one direction and no sid, which file a piece belongs to. */
struct file_choice {
    uint64_t transaction;
    uint32_t part, sid;
    uint8_t parser_number, directions;
    uint8_t scope; /* enum store_scope */
};

enum file_event_kind { EVENT_REQUEST, EVENT_PIECE, EVENT_CHAIN, EVENT_FLOW_END };

struct file_event {
    enum file_event_kind kind;
    uint64_t flow_id, time;
    struct file_choice choice;
    uint8_t effects; /* of a request's rule */
    struct file_piece piece;
    bool is_last, hidden;
    bool overdrawn; /* its bytes were dropped at the cap on events */
    uint8_t app;
    struct address client;
    const struct sighting *sighting; /* of a last piece that is not hidden, or of a chain */
};

/* The bytes of a file that has not ended. Start it zeroed. */
struct held_file {
    struct chunks chunks;
    struct spool *spool; /* has the bytes before them, or is NULL */
    uint64_t size;
    bool is_lost;
    enum counter loss; /* to count if it is asked for */
};

struct files {
    struct outputs *outputs;
    void *flows; /* a tree of struct flow_files */
    size_t requests, most_requests;

    /* file-store */
    struct writer *file_writer;
    struct output records; /* the format of what `write-fileinfo` writes */
    bool stores_all, writes_records;
    uint64_t held, most_held; /* memory */
    uint64_t file_count;

    /* tls-store */
    struct writer *chain_writer;
    uint64_t chain_count;

    /* Ranges */
    void *joins; /* a tree of struct join */
    struct join *oldest, *newest;
    struct budget range_budget;
    struct pool range_pool;
    uint64_t range_timeout;
};

/* held.c */

/* Takes the piece's bytes. A large file that is not `needed`, now or possibly later, is let go. */
void held_add(struct files *files, struct held_file *file, struct file_piece *piece, bool needed);
void held_drop(struct files *files, struct held_file *file);
/* Stores the file if `wanted`, and writes the fileinfo events. `last` has its last bytes. */
void held_end(struct files *files, struct held_file *file, struct file_piece *last,
              const struct sighting *sighting, struct file_storage *storage, bool wanted);
void storage_add_sid(struct file_storage *storage, uint32_t sid);

/* flows.c */
void flows_free(struct files *files);

/* ranges.c */

bool ranges_configure(struct files *files, const struct setting *root, struct error *error);
/* Copies a piece of a range into its longer file. `storage` has the rules that ask for the range.
 */
void ranges_add(struct files *files, const struct file_event *event,
                const struct file_storage *storage);
/* After the range's own event: ends the longer file, if that is complete. */
void ranges_end(struct files *files, const struct file_event *event);
/* UINT64_MAX ends them all. */
void ranges_expire(struct files *files, uint64_t now);

/* chains.c */
void chain_store(struct files *files, const struct sighting *sighting);
