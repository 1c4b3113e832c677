/* The source that plays capture files, one after another. */
#include <stdlib.h>

#include "chunks.h"
#include "loop.h"
#include "playlist.h"
#include "sounder/clock.h"

enum {
    PATIENCE_MILLISECONDS = 150,
    WATCH_NANOSECONDS = 50000000,
    /* A filter may pass nothing for gigabytes, and the caller has signals to look after. */
    MAX_STEPS_PER_CALL = 256,
};

/* What the reader gives. It begins as a chunk does, and has no `memory`. */
struct file_block {
    struct chunk head;
    struct file_block *next_spare;
    struct read_buffer *buffer;
    struct batch batch;
};

struct files {
    struct capture capture;
    struct playlist playlist;
    size_t playing; /* index into the playlist */
    unsigned round, rounds;
    struct time_span span;
    struct filter filter;
    char *expression;
    struct reader reader;
    struct chunks chunks;
    bool told_of_link;
    bool failed; /* in settling, with `failure` */
    struct error failure;
    struct read_buffers buffers;
    struct file_block *spare;
    struct capture_block *read_ahead;
    uint64_t frames, bytes_of_finished;
    _Atomic uint64_t bytes_done, last_modified;
};

static const char *playing_name(const struct files *files)
{
    const char *path = files->playlist.entries.items[files->playing].path;
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static bool open_next(struct files *files, struct error *error)
{
    files->told_of_link = files->round > 0;
    counter_bump(&files->capture.counters, COUNTER_CAPTURE_FILES);
    return reader_open(&files->reader, files->playlist.entries.items[files->playing].path,
                       &files->buffers, &files->capture.counters, error);
}

static void go_to_next(struct files *files)
{
    if (!files->round)
        atomic_store_explicit(&files->playlist.entries.items[files->playing].end, files->frames + 1,
                              memory_order_relaxed);
    if (++files->playing == files->playlist.entries.count && !files->playlist.watched.count) {
        files->playing = 0;
        files->round++;
    }
}

static void finish_file(struct files *files, enum read_status status, const struct error *damage)
{
    if (status == READ_CUT) {
        counter_bump(&files->capture.counters, COUNTER_CAPTURE_FILES_CUT);
        if (!files->round)
            log_warning("%s is cut short; its whole packets were read", playing_name(files));
    } else if (status == READ_DAMAGED) {
        counter_bump(&files->capture.counters, COUNTER_CAPTURE_FILES_DAMAGED);
        if (!files->round)
            log_warning("%s is damaged (%s); the packets before that were read",
                        playing_name(files), damage->text);
    }
    files->bytes_of_finished += input_position(files->reader.input);
    reader_close(&files->reader);
    const struct playlist_entry *entry = &files->playlist.entries.items[files->playing];
    files->last_modified = entry->version.modified;
    if (files->playlist.options.deletes && status == READ_END && files->round + 1 == files->rounds)
        playlist_delete(entry);
    go_to_next(files);
}

/* One bad file does not end the watch over a folder. */
static bool skip_if_watching(struct files *files, const struct error *why)
{
    if (!files->playlist.watched.count)
        return false;
    log_warning("skipping %s: %s", playing_name(files), why->text);
    counter_bump(&files->capture.counters, COUNTER_CAPTURE_FILES_SKIPPED);
    reader_close(&files->reader);
    go_to_next(files);
    return true;
}

/* False while a watched folder has nothing new. */
static bool has_file(struct files *files, bool wait)
{
    if (files->playing == files->playlist.entries.count)
        playlist_watch(&files->playlist);
    if (files->playing < files->playlist.entries.count)
        return true;
    if (wait)
        clock_sleep(WATCH_NANOSECONDS);
    return false;
}

static void tell_of_link(struct files *files)
{
    struct error why;
    link_refuse(files->reader.format.other_link_number, &why);
    log_warning("%s: skipping the packets of an interface: %s", playing_name(files), why.text);
    files->told_of_link = true;
}

static bool refine(struct files *files, struct frame *frames, size_t *count, struct error *error)
{
    size_t before = *count;
    if (files->expression && !filter_apply(&files->filter, frames, count, error))
        return false;
    counter_add(&files->capture.counters, COUNTER_CAPTURE_FILTERED, before - *count);
    if (files->round)
        loop_shift(&files->span, files->round, frames, *count);
    else if (files->rounds > 1)
        time_span_cover(&files->span, frames, *count);
    return true;
}

/* One batch or one read. The batch may stay empty. */
static bool step(struct files *files, struct batch *batch, int *patience, struct error *error)
{
    struct reader *reader = &files->reader;
    if (!reader->input && !open_next(files, error))
        return false;
    enum read_status status = reader_next(reader, batch, patience, error);
    atomic_store_explicit(&files->bytes_done,
                          files->bytes_of_finished + input_position(reader->input),
                          memory_order_relaxed);
    if (status == READ_FAILED)
        return false;
    if (UNLIKELY(reader->format.other_link && !files->told_of_link))
        tell_of_link(files);
    if (status == READ_FRAMES)
        return refine(files, batch->frames, &batch->count, error);
    if (status != READ_NOTHING)
        finish_file(files, status, error);
    return true;
}

static enum capture_status files_next(struct capture *capture, bool wait,
                                      struct capture_block **block, struct error *error)
{
    struct files *files = (struct files *)capture;
    if (files->read_ahead) {
        *block = files->read_ahead;
        files->read_ahead = NULL;
        return CAPTURE_BLOCK;
    }
    if (!files->spare)
        files->spare = must_allocate(1, sizeof *files->spare);
    struct file_block *fresh = files->spare;
    int patience = wait ? PATIENCE_MILLISECONDS : 0;
    for (int steps = 0; steps < MAX_STEPS_PER_CALL && patience >= 0; steps++) {
        if (files->round == files->rounds)
            return CAPTURE_END;
        if (!has_file(files, wait))
            return CAPTURE_IDLE;
        if (!step(files, &fresh->batch, &patience, error)) {
            if (skip_if_watching(files, error))
                continue;
            error_prefix(error, "%s: ", playing_name(files));
            return CAPTURE_FAILED;
        }
        if (fresh->batch.count) {
            files->frames += fresh->batch.count;
            files->spare = fresh->next_spare;
            fresh->buffer = files->reader.buffer;
            fresh->buffer->users++;
            fresh->head.block = (struct capture_block){fresh->batch.frames, fresh->batch.count};
            *block = &fresh->head.block;
            return CAPTURE_BLOCK;
        }
    }
    return CAPTURE_IDLE;
}

static struct chunk *as_chunk(struct capture_block *block)
{
    return ((struct chunk *)block)->memory ? (struct chunk *)block : NULL;
}

static enum capture_status files_reserve(struct capture *capture, bool wait,
                                         struct capture_block **block, struct error *error)
{
    struct files *files = (struct files *)capture;
    struct chunks *chunks = &files->chunks;
    if (chunks->running) {
        struct chunk *chunk = chunks_reserve(chunks);
        *block = chunk ? &chunk->block : NULL;
        if (chunk || !chunks_are_settled(chunks))
            return chunk ? CAPTURE_BLOCK : CAPTURE_IDLE;
        if (files->failed)
            *error = files->failure;
        if (files->failed || !chunks_end(chunks, error)) {
            error_prefix(error, "%s: ", playing_name(files));
            return CAPTURE_FAILED;
        }
    }
    enum capture_status status = files_next(capture, wait, block, error);
    if (status == CAPTURE_BLOCK)
        chunks_begin(chunks, &files->reader);
    return status;
}

static void files_load(struct capture *capture, struct capture_block *block)
{
    if (as_chunk(block))
        chunks_load(&((struct files *)capture)->chunks, as_chunk(block));
}

static void files_settle(struct capture *capture, struct capture_block *block)
{
    struct files *files = (struct files *)capture;
    struct chunk *chunk = as_chunk(block);
    if (!chunk)
        return;
    chunks_settle(&files->chunks, chunk);
    if (!refine(files, chunk->room.frames, &block->count, &files->failure)) {
        files->failed = true;
        block->count = 0;
    }
    files->frames += block->count;
    if (chunk->mapping)
        counter_add(&capture->counters, COUNTER_CAPTURE_MAPPED_BYTES, chunk->end - chunk->start);
    atomic_store_explicit(&files->bytes_done, files->bytes_of_finished + files->chunks.position,
                          memory_order_relaxed);
    chunks_confirm(&files->chunks, files->failed);
}

static void files_release(struct capture *capture, struct capture_block *block)
{
    struct files *files = (struct files *)capture;
    if (as_chunk(block)) {
        chunks_release(&files->chunks, as_chunk(block));
        return;
    }
    struct file_block *used = (struct file_block *)block;
    read_buffer_drop(&files->buffers, used->buffer);
    used->next_spare = files->spare;
    files->spare = used;
}

static struct capture_progress files_progress(const struct capture *capture)
{
    const struct files *files = (const struct files *)capture;
    return (struct capture_progress){
        .done = atomic_load_explicit(&files->bytes_done, memory_order_relaxed),
        .total = files->playlist.has_pipe || files->playlist.watched.count
                     ? 0
                     : files->playlist.bytes * files->rounds,
        .last_modified = files->last_modified,
    };
}

static const char *find_file(const struct playlist *playlist, uint64_t frame_number)
{
    const struct playlist_entry *entries = playlist->entries.items;
    size_t low = 0, high = playlist->entries.count - 1;
    if (!frame_number)
        return high ? NULL : entries[0].path;
    uint64_t round_end = atomic_load_explicit(&entries[high].end, memory_order_relaxed);
    if (round_end > 1)
        frame_number = (frame_number - 1) % (round_end - 1) + 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        uint64_t end = atomic_load_explicit(&entries[middle].end, memory_order_relaxed);
        if (end && end <= frame_number)
            low = middle + 1;
        else
            high = middle;
    }
    return entries[low].path;
}

static const char *files_file_of(const struct capture *capture, uint64_t frame_number)
{
    struct playlist *playlist = &((struct files *)capture)->playlist;
    if (!playlist->watched.count)
        return find_file(playlist, frame_number);
    pthread_mutex_lock(&playlist->lock);
    const char *path = frame_number ? find_file(playlist, frame_number) : NULL;
    pthread_mutex_unlock(&playlist->lock);
    return path;
}

static void files_close(struct capture *capture)
{
    struct files *files = (struct files *)capture;
    if (files->read_ahead)
        files_release(capture, files->read_ahead);
    while (files->spare) {
        struct file_block *block = files->spare;
        files->spare = block->next_spare;
        free(block);
    }
    chunks_free(&files->chunks);
    reader_close(&files->reader);
    read_buffers_free(&files->buffers);
    playlist_free(&files->playlist);
    filter_free(&files->filter);
    free(files->expression);
    free(files);
}

static bool prepare(struct files *files, const struct capture_options *options, struct error *error)
{
    struct filter *filter = files->expression ? &files->filter : NULL;
    files->playlist = (struct playlist){.options = options->files,
                                        .filter = filter,
                                        .counters = &files->capture.counters,
                                        .lock = PTHREAD_MUTEX_INITIALIZER};
    if (filter && !filter_check(filter, error))
        return false;
    if (!options->input_count)
        return error_set(error, "no capture to read; name one with -r");
    for (size_t i = 0; i < options->input_count; i++)
        if (!playlist_add(&files->playlist, options->inputs[i], error))
            return false;
    if (files->playlist.watched.count && files->rounds > 1)
        return error_set(error, "a watched folder has no end; leave out --loop");
    if (!files->playlist.has_pipe)
        return true;
    if (files->rounds > 1)
        return error_set(error, "a pipe can be read only once; add --preload to loop over it");
    /* A pipe cannot be probed, so its start is read now and kept. */
    return files_next(&files->capture, true, &files->read_ahead, error) != CAPTURE_FAILED;
}

static struct capture *files_open(const struct capture_options *options, struct error *error)
{
    struct files *files = must_allocate(1, sizeof *files);
    files->capture.source = &capture_files;
    files->rounds = MAX_OF(options->loops, 1);
    files->buffers.capacity = BLOCK_BYTES;
    files->chunks.maps = options->maps_files;
    if (options->filter && options->filter[0])
        files->filter.expression = files->expression = must_copy_string(options->filter);
    if (prepare(files, options, error))
        return &files->capture;
    files_close(&files->capture);
    return NULL;
}

const struct capture_source capture_files = {
    .name = "files",
    .help = "pcap and pcapng, plain or compressed: a file, a folder or standard input",
    .open = files_open,
    .next = files_next,
    .reserve = files_reserve,
    .load = files_load,
    .settle = files_settle,
    .release = files_release,
    .progress = files_progress,
    .file_of = files_file_of,
    .close = files_close,
};
