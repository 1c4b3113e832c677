/* Open files and pipes. */
#include "numbers/smb.h"
#include "smb.h"

enum { MAX_HANDLES = 256 };

void smb_handle_finish(struct smb_handle *handle, struct proto_context *context,
                       enum direction direction, bool whole)
{
    ordered_file_close(&handle->files[direction].ordered, context, whole);
    if (handle->pipe)
        rpc_association_finish(handle->pipe, context, direction);
}

static void free_handle(struct smb_handle *handle, struct pool *pool)
{
    struct smb_handle **link = &handle->smb->handles;
    while (*link != handle)
        link = &(*link)->next;
    *link = handle->next;
    handle->smb->handle_count--;
    for (size_t i = 0; i < COUNT_OF(handle->files); i++) {
        ordered_file_free(&handle->files[i].ordered, pool);
        bytes_free(&handle->files[i].logged.notes, pool);
    }
    if (handle->pipe)
        rpc_association_clear(handle->pipe, pool);
    pool_give(pool, handle->pipe, sizeof *handle->pipe);
    bytes_free(&handle->name, pool);
    pool_give(pool, handle, sizeof *handle);
}

void smb_handle_close(struct smb_handle *handle, struct proto_context *context, bool whole)
{
    if (!handle)
        return;
    smb_handle_finish(handle, context, TO_SERVER, whole);
    smb_handle_finish(handle, context, TO_CLIENT, whole);
    free_handle(handle, context->pool);
}

void smb_handle_closing(const struct smb_unit *unit, struct smb_handle *handle)
{
    if (!handle)
        return;
    smb_handle_finish(handle, unit->context, TO_SERVER, true);
    unit->request->handle = handle->serial;
}

void smb_handles_free(struct smb *smb, struct pool *pool)
{
    for (struct smb_handle *handle = smb->handles, *next; handle; handle = next) {
        next = handle->next;
        free_handle(handle, pool);
    }
}

static struct smb_handle *new_handle(const struct smb_unit *unit)
{
    struct smb *smb = unit->smb;
    if (smb->handles && smb->handle_count == MAX_HANDLES) {
        struct smb_handle *oldest = smb->handles;
        while (oldest->next)
            oldest = oldest->next;
        counter_bump(unit->context->counters, COUNTER_SMB_TOO_MANY_HANDLES);
        smb_handle_close(oldest, unit->context, false);
    }
    struct smb_handle *handle = framing_new(unit->context, sizeof *handle);
    if (!handle)
        return NULL;
    handle->next = smb->handles;
    handle->smb = smb;
    handle->serial = ++smb->serials;
    handle->kind = (uint8_t)smb_tree_kind(unit);
    handle->tree = unit->tree;
    smb_files_start(handle);
    smb->handles = handle;
    smb->handle_count++;
    return handle;
}

void smb_handle_requested(const struct smb_unit *unit, struct slice name)
{
    name = slice_head(smb_text(unit->context, name), FILE_MAX_NAME);
    smb_unit_note(unit, NOTE_NAME, name);
    struct smb_handle *handle = new_handle(unit);
    if (!handle)
        return;
    framing_keep(&handle->name, unit->context, name);
    unit->request->handle = handle->serial;
}

void smb_handle_opened(struct smb_handle *handle, struct slice id, uint64_t size)
{
    if (!handle)
        return;
    memcpy(handle->id, id.data, id.length);
    handle->id_length = (uint8_t)id.length;
    handle->size = size;
}

static struct smb_handle *move_to_front(struct smb *smb, struct smb_handle **link)
{
    struct smb_handle *handle = *link;
    *link = handle->next;
    handle->next = smb->handles;
    smb->handles = handle;
    return handle;
}

struct smb_handle *smb_handle_by_serial(struct smb *smb, uint64_t serial)
{
    for (struct smb_handle **link = &smb->handles; serial && *link; link = &(*link)->next)
        if ((*link)->serial == serial)
            return move_to_front(smb, link);
    return NULL;
}

struct smb_handle *smb_handle_by_id(const struct smb_unit *unit, struct slice id)
{
    struct smb *smb = unit->smb;
    size_t ones = 0;
    while (ones < id.length && id.data[ones] == 0xff)
        ones++;
    if (ones == id.length && smb->handles)
        return smb->handles;
    for (struct smb_handle **link = &smb->handles; *link; link = &(*link)->next)
        if ((*link)->id_length && memcmp((*link)->id, id.data, id.length) == 0)
            return move_to_front(smb, link);
    struct smb_handle *handle = new_handle(unit);
    smb_handle_opened(handle, id, 0);
    return handle;
}

bool smb_transfer(const struct smb_unit *unit, struct smb_handle *handle, uint64_t offset,
                  size_t start, size_t length)
{
    struct proto_context *context = unit->context;
    bool valid = start <= unit->length && length <= unit->length - start;
    length = start <= unit->length ? MIN_OF(length, unit->length - start) : 0;
    if (!handle || !length)
        return valid;
    struct slice present = slice_head(slice_from(unit->head, start), length);
    if (handle->kind == KIND_UNKNOWN)
        handle->kind =
            present.length >= RPC_HEADER && rpc_header_valid(present.data) ? KIND_PIPE : KIND_DISK;
    if (handle->kind == KIND_DISK) {
        struct smb_file *file = &handle->files[context->direction];
        file->messages[0] =
            file->ordered.file ? MIN_OF(file->messages[0], unit->message) : unit->message;
        file->messages[1] = unit->message;
        ordered_file_seek(&file->ordered, context, offset, (uint32_t)length);
    } else if (!handle->pipe) {
        handle->pipe = framing_new(context, sizeof *handle->pipe);
        if (handle->pipe)
            handle->pipe->carrier = &unit->smb->carrier;
    }
    smb_handle_add(handle, context, present);
    if (present.length < length)
        unit->smb->sides[context->direction].tail = (struct smb_tail){
            .handle = handle->serial,
            .skip = (uint32_t)(start - MIN_OF(start, unit->head.length)),
            .length = (uint32_t)(length - present.length),
        };
    return valid;
}

static void add_to_file(struct smb_handle *handle, struct proto_context *context, struct slice data)
{
    struct ordered_file *file = &handle->files[context->direction].ordered;
    ordered_file_add(file, context, data);
    /* A file that has been read to its end need not wait for the client to close it. */
    if (!file->left && context->direction == TO_CLIENT && file->offset &&
        file->offset == handle->size)
        ordered_file_close(file, context, true);
}

void smb_read_at_end(const struct smb_unit *unit, struct smb_handle *handle)
{
    struct ordered_file *file = handle ? &handle->files[TO_CLIENT].ordered : NULL;
    if (file && !file->left && file->offset == unit->request->offset)
        ordered_file_close(file, unit->context, true);
}

void smb_handle_add(struct smb_handle *handle, struct proto_context *context, struct slice data)
{
    if (handle && handle->pipe)
        rpc_association_parse(handle->pipe, context, data);
    else if (handle && handle->kind == KIND_DISK)
        add_to_file(handle, context, data);
}

void smb_handle_gap(struct smb_handle *handle, struct proto_context *context, uint32_t length)
{
    if (handle && handle->pipe)
        rpc_association_gap(handle->pipe, context, length);
    else if (handle && handle->kind == KIND_DISK)
        ordered_file_gap(&handle->files[context->direction].ordered, context, length);
}
