/*
 * A file on its way into the store. It stays in memory while it is small, so one that no rule asks
 * for, or that is there already, never reaches the disk.
 */
#include <inttypes.h>
#include <stdio.h>

#include "../eve.h"
#include "parts.h"

enum { MOST_HELD = 4 << 20, SPOOLED_AT_ONCE = 512 << 10 };

void storage_add_sid(struct file_storage *storage, uint32_t sid)
{
    for (uint32_t i = 0; i < storage->sid_count; i++)
        if (storage->sids[i] == sid)
            return;
    if (storage->sid_count < FILE_MOST_SIDS)
        storage->sids[storage->sid_count++] = sid;
}

static void take_bytes(struct files *files, struct held_file *file, struct file_piece *piece)
{
    files->held -= file->chunks.memory;
    chunks_add(&file->chunks, piece->data, piece->length, piece->capacity);
    files->held += file->chunks.memory;
    file->size += piece->length;
    piece->data = NULL;
}

/* Hands the bytes in memory to the writer. */
static bool submit(struct files *files, struct held_file *file, struct task *task)
{
    task->spool = file->spool;
    task->bytes = file->chunks;
    files->held -= file->chunks.memory;
    file->chunks = (struct chunks){0};
    bool goes_on = task->kind == TASK_APPEND;
    bool taken = writer_submit(files->file_writer, task);
    if (!goes_on || !taken)
        file->spool = NULL;
    if (!taken)
        *file = (struct held_file){.is_lost = true, .loss = COUNTER_STORE_QUEUE_FULL};
    return taken;
}

void held_drop(struct files *files, struct held_file *file)
{
    files->held -= file->chunks.memory;
    chunks_free(&file->chunks);
    if (file->spool)
        submit(files, file, &(struct task){.kind = TASK_DISCARD});
}

void held_add(struct files *files, struct held_file *file, struct file_piece *piece, bool needed)
{
    if (file->is_lost)
        return;
    take_bytes(files, file, piece);
    if (!needed && file->size > MOST_HELD) {
        held_drop(files, file);
        *file = (struct held_file){.is_lost = true, .loss = COUNTER_STORE_TOO_LATE};
    } else if (file->chunks.length > (file->spool ? SPOOLED_AT_ONCE : MOST_HELD) ||
               files->held > files->most_held) {
        if (!file->spool)
            file->spool = must_allocate(1, sizeof *file->spool);
        submit(files, file, &(struct task){.kind = TASK_APPEND});
    }
}

static void add_record(struct files *files, struct task *task, const struct sighting *sighting,
                       const struct file_storage *storage)
{
    struct text text = {0};
    eve_file(&files->records, (struct page){&text, &files->outputs->calendar}, sighting, storage);
    chunks_add(&task->record, text.data, text.length, text.capacity);
    (void)snprintf(task->record_name, sizeof task->record_name, "%.67s.%llu.%" PRIu64 ".json",
                   task->name, sighting->time / NANOSECONDS, storage->id);
}

/* The first byte of the digest names the folder. */
static void name_by_digest(struct task *task, struct slice digest)
{
    struct text name = {task->name, 0, sizeof task->name};
    text_add_hex(&name, slice_head(digest, 1));
    text_add_char(&name, '/');
    text_add_hex(&name, digest);
    task->named_by_content = true;
}

static void store(struct files *files, struct held_file *file, const struct sighting *sighting,
                  struct file_storage *storage)
{
    const struct field *digest = file_sha256(sighting->message);
    if (!digest) /* at the memory cap, which is counted */
        return;
    struct task task = {.kind = TASK_FINISH, .size = file->size};
    name_by_digest(&task, digest->value);
    storage->id = files->file_count + 1;
    if (files->writes_records)
        add_record(files, &task, sighting, storage);
    if (!submit(files, file, &task)) {
        storage->id = 0;
        return;
    }
    files->file_count++;
    counter_bump(&files->outputs->counters, COUNTER_STORE_FILES);
}

void held_end(struct files *files, struct held_file *file, struct file_piece *last,
              const struct sighting *sighting, struct file_storage *storage, bool wanted)
{
    struct outputs *outputs = files->outputs;
    if (wanted && !file->is_lost) {
        take_bytes(files, file, last);
        store(files, file, sighting, storage);
    }
    if (wanted && file->loss)
        counter_bump(&outputs->counters, file->loss);
    held_drop(files, file);
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        struct output *output = &outputs->members[i];
        if (output->needs.files)
            eve_file(output, (struct page){&output->pending, &outputs->calendar}, sighting,
                     storage);
    }
}
