/* Puts reads and writes in the file's order. Windows sends several at once, in any order. */
#include "numbers/smb.h"
#include "smb.h"

enum { MAX_EARLY_PIECES = 64, MAX_EARLY_BYTES = 4 << 20 };

struct smb_piece {
    struct smb_piece *next;
    uint64_t offset;
    struct bytes data;
};

static enum direction direction_of(const struct smb_file *file)
{
    return file == &file->handle->files[TO_SERVER] ? TO_SERVER : TO_CLIENT;
}

static void begin_message(void *owner, struct proto_context *context)
{
    const struct smb_file *file = owner;
    smb_begin_message(file->handle->smb, context, direction_of(file), file->transaction);
}

static struct file_owner owner_of(struct smb_file *file)
{
    return (struct file_owner){begin_message, file};
}

static void begin_file(struct smb_file *file, struct proto_context *context)
{
    file->transaction = file->handle->smb->carrier.transactions++;
    file->offset = 0;
    file->file = file_open(context, &context->config->files, BUFFER_BIT(BUFFER_FILE_DATA),
                           bytes_slice(&file->handle->name), 0);
}

static void end_file(struct smb_file *file, struct proto_context *context, bool whole)
{
    if (!file->file)
        return;
    file_close(file->file, context, owner_of(file), whole);
    file->file = NULL;
    begin_message(file, context);
    message_add_known(context, BUFFER_FILE_NAME, bytes_slice(&file->handle->name));
    message_send(context, MESSAGE_LOG);
}

/* Bytes that come again may differ, so going back begins a new file. */
static void move_to(struct smb_file *file, struct proto_context *context, uint64_t offset)
{
    if (offset < file->offset) {
        proto_anomaly(context, COUNTER_SMB_FILE_OVERLAP);
        end_file(file, context, false);
        begin_file(file, context);
    }
    file_gap(file->file, context, owner_of(file), offset - file->offset);
    file->offset = offset;
}

static void append(struct smb_file *file, struct proto_context *context, struct slice data)
{
    file_add(file->file, context, owner_of(file), data);
    file->offset += data.length;
}

static void drop_first_piece(struct smb_file *file, struct pool *pool)
{
    struct smb_piece *piece = file->early;
    file->early = piece->next;
    file->handle->smb->early_count--;
    file->handle->smb->early_bytes -= piece->data.length;
    bytes_free(&piece->data, pool);
    pool_give(pool, piece, sizeof *piece);
}

/* Appends the pieces whose turn has come, or else all of them. */
static void release_pieces(struct smb_file *file, struct proto_context *context, bool all)
{
    file->filling = NULL;
    while (file->early && (all || file->early->offset <= file->offset)) {
        move_to(file, context, file->early->offset);
        append(file, context, bytes_slice(&file->early->data));
        drop_first_piece(file, context->pool);
    }
}

static struct smb_piece *new_piece(struct smb_file *file, struct proto_context *context)
{
    struct smb *smb = file->handle->smb;
    if (smb->early_count == MAX_EARLY_PIECES || smb->early_bytes + file->left > MAX_EARLY_BYTES) {
        counter_bump(context->counters, COUNTER_SMB_TOO_MUCH_EARLY);
        return NULL;
    }
    struct smb_piece *piece = framing_new(context, sizeof *piece), **link = &file->early;
    if (!piece)
        return NULL;
    while (*link && (*link)->offset <= file->position)
        link = &(*link)->next;
    *piece = (struct smb_piece){.next = *link, .offset = file->position};
    *link = piece;
    smb->early_count++;
    return piece;
}

void smb_file_seek(struct smb_file *file, struct proto_context *context, uint64_t offset,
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
    if (offset != file->offset)
        release_pieces(file, context, true);
    move_to(file, context, offset);
}

void smb_file_add(struct smb_file *file, struct proto_context *context, struct slice data)
{
    if (!file->filling)
        append(file, context, data);
    else if (framing_keep(&file->filling->data, context, data))
        file->handle->smb->early_bytes += (uint32_t)data.length;
    file->position += data.length;
    file->left -= (uint32_t)data.length;
    if (file->left)
        return;
    release_pieces(file, context, false);
    /* A file that has been read to its end need not wait for the client to close it. */
    if (direction_of(file) == TO_CLIENT && file->offset && file->offset == file->handle->size)
        smb_file_close(file, context, true);
}

void smb_file_gap(struct smb_file *file, struct proto_context *context, uint32_t length)
{
    if (file->filling) {
        smb_file_seek(file, context, file->position + length, file->left - length);
        return;
    }
    file_gap(file->file, context, owner_of(file), length);
    file->offset += length;
    file->position += length;
    file->left -= length;
}

void smb_file_close(struct smb_file *file, struct proto_context *context, bool whole)
{
    release_pieces(file, context, true);
    end_file(file, context, whole);
}

void smb_file_free(struct smb_file *file, struct pool *pool)
{
    while (file->early)
        drop_first_piece(file, pool);
    file_free(file->file, pool);
}
