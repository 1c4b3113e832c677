#include "ordered.h"
#include "wire/framing.h"

struct early_piece {
    struct early_piece *next;
    uint64_t offset;
    struct bytes data;
};

static struct file_owner owner_of(struct ordered_file *file)
{
    return (struct file_owner){file->owner->begin_message, file};
}

static void begin_file(struct ordered_file *file, struct proto_context *context)
{
    file->offset = 0;
    file->file = file->owner->open(file, context);
}

static void end_again(struct ordered_file *file, struct proto_context *context)
{
    file_close(file->again.file, context, owner_of(file), false);
    file->again.file = NULL;
}

static void end_file(struct ordered_file *file, struct proto_context *context, bool whole)
{
    if (!file->file)
        return;
    end_again(file, context);
    file_close(file->file, context, owner_of(file), whole);
    file->file = NULL;
    file->owner->begin_message(file, context);
    message_send(context, MESSAGE_LOG);
}

static void skip_to(struct ordered_file *file, struct proto_context *context, uint64_t offset)
{
    if (offset <= file->offset)
        return;
    file_gap(file->file, context, owner_of(file), offset - file->offset);
    file->offset = offset;
}

static void move_to(struct ordered_file *file, struct proto_context *context, uint64_t offset)
{
    if (offset < file->offset)
        proto_anomaly(context, file->owner->overlap);
    if (!offset && file->offset) {
        end_file(file, context, false);
        begin_file(file, context);
    }
    skip_to(file, context, offset);
}

/* The second file also takes some new bytes, for a match that only begins in the repeated ones. */
static void add_again(struct ordered_file *file, struct proto_context *context, uint64_t position,
                      struct slice data)
{
    if (file->again.file && (position < file->again.offset ||
                             (position > file->again.offset && position >= file->offset)))
        end_again(file, context);
    if (position < file->offset) {
        if (!file->again.file) {
            file->again.number = (uint16_t)(file->again.number % UINT16_MAX + 1);
            file->again.file = file_open_beside(file->file, context, file->again.number);
            file->again.offset = 0;
        }
        file_gap(file->again.file, context, owner_of(file), position - file->again.offset);
        file->again.end = MIN_OF(position + data.length, file->offset) + FILE_OVERLAP;
    }
    data = slice_head(data, file->again.end - position);
    file_add(file->again.file, context, owner_of(file), data);
    file->again.offset = position + data.length;
    if (file->again.offset == file->again.end)
        end_again(file, context);
}

/* `position` is not past the file's end. */
static void append(struct ordered_file *file, struct proto_context *context, uint64_t position,
                   struct slice data)
{
    if (UNLIKELY(position < file->offset || file->again.file) && data.length)
        add_again(file, context, position, data);
    data = slice_from(data, file->offset - position);
    file_add(file->file, context, owner_of(file), data);
    file->offset += data.length;
}

static void drop_first_piece(struct ordered_file *file, struct pool *pool)
{
    struct early_piece *piece = file->early;
    file->early = piece->next;
    file->total->pieces--;
    file->total->bytes -= piece->data.length;
    bytes_free(&piece->data, pool);
    pool_give(pool, piece, sizeof *piece);
}

/* Appends the pieces whose turn has come, or else all of them. */
static void release_pieces(struct ordered_file *file, struct proto_context *context, bool all)
{
    file->filling = NULL;
    while (file->early && (all || file->early->offset <= file->offset)) {
        move_to(file, context, file->early->offset);
        append(file, context, file->early->offset, bytes_slice(&file->early->data));
        drop_first_piece(file, context->pool);
    }
}

static struct early_piece *new_piece(struct ordered_file *file, struct proto_context *context)
{
    if (!file->owner->may_wait(file, context))
        return NULL;
    struct early_piece *piece = framing_new(context, sizeof *piece), **link = &file->early;
    if (!piece)
        return NULL;
    while (*link && (*link)->offset <= file->position)
        link = &(*link)->next;
    *piece = (struct early_piece){.next = *link, .offset = file->position};
    *link = piece;
    file->total->pieces++;
    return piece;
}

void ordered_file_seek(struct ordered_file *file, struct proto_context *context, uint64_t offset,
                       uint32_t length)
{
    if (!file->file)
        begin_file(file, context);
    file->position = offset;
    file->left = length;
    bool early = offset > file->offset && file_wants_more(file->file);
    file->filling = early ? new_piece(file, context) : NULL;
    if (file->filling)
        return;
    if (offset > file->offset || (!offset && file->offset))
        release_pieces(file, context, true);
    move_to(file, context, offset);
}

void ordered_file_add(struct ordered_file *file, struct proto_context *context, struct slice data)
{
    if (!file->filling)
        append(file, context, file->position, data);
    else if (framing_keep(&file->filling->data, context, data))
        file->total->bytes += data.length;
    file->position += data.length;
    file->left -= (uint32_t)data.length;
    if (!file->left)
        release_pieces(file, context, false);
}

void ordered_file_gap(struct ordered_file *file, struct proto_context *context, uint32_t length)
{
    if (file->filling) {
        ordered_file_seek(file, context, file->position + length, file->left - length);
        return;
    }
    file->position += length;
    skip_to(file, context, file->position);
    file->left -= length;
}

void ordered_file_close(struct ordered_file *file, struct proto_context *context, bool whole)
{
    release_pieces(file, context, true);
    end_file(file, context, whole);
}

void ordered_file_free(struct ordered_file *file, struct pool *pool)
{
    while (file->early)
        drop_first_piece(file, pool);
    file_free(file->again.file, pool);
    file_free(file->file, pool);
}
