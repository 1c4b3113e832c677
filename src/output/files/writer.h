/*
 * A thread that does all of a store's work on the disk, in the order of the merge. When its queue
 * is full a replay waits, and a live run loses the file.
 */
#pragma once

#include "disk.h"

enum task_kind { TASK_APPEND, TASK_FINISH, TASK_DISCARD };

struct task {
    struct task *next;
    enum task_kind kind;
    /* From malloc, and freed by the task that finishes or discards it. NULL if this is all. */
    struct spool *spool;
    struct chunks bytes;

    /* To finish. No name has anything from the wire in it. */
    char name[STORED_NAME_SIZE];
    uint64_t size;
    bool named_by_content; /* so a file of that name need not be written again */
    struct chunks record;  /* goes beside it, unless it is empty */
    char record_name[STORED_NAME_SIZE];
};

struct writer_options {
    struct disk_options disk;
    uint64_t queue_size;
    bool live;
    struct counters *counters;
};

struct writer;

struct writer *writer_open(const struct writer_options *options, struct error *error);
/* The others accept NULL, which writes nothing. */
void writer_close(struct writer *writer);
/* Takes what the task holds. False if there is no room: then its file has been discarded. */
bool writer_submit(struct writer *writer, struct task *task);
/* A replay waits until all is written. */
void writer_flush(struct writer *writer);
