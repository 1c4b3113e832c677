/* The names of handles, and the files that are read and written through them. */
#include <zlib.h>

#include "nfs.h"
#include "numbers/nfs.h"

enum { MAX_FILES = 64, NAMES_IN_BUCKET = 32, PAGE_LENGTH = 4096 };

struct nfs_known_name {
    struct nfs_known_name *next; /* the newest is first */
    uint32_t handle_length, name_length;
    uint8_t bytes[]; /* both */
};

uint32_t nfs_hash(struct slice handle)
{
    return handle.length ? (uint32_t)crc32_z(0, handle.data, handle.length) : 0;
}

static void drop_name(struct nfs_known_name **link, struct pool *pool)
{
    struct nfs_known_name *known = *link;
    *link = known->next;
    pool_give(pool, known, sizeof *known + known->handle_length + known->name_length);
}

static bool names_handle(const struct nfs_known_name *known, struct slice handle)
{
    return slice_equal(slice_of(known->bytes, known->handle_length), handle);
}

void nfs_name_learn(const struct nfs_message *message, struct slice handle, struct slice name)
{
    if (!handle.length || handle.length > NFS_MAX_HANDLE || !name.length)
        return;
    struct proto_context *context = message->context;
    struct nfs_known_name **first = &message->nfs->names[nfs_hash(handle) % NFS_NAME_BUCKETS];
    unsigned count = 0;
    for (struct nfs_known_name **link = first; *link; link = &(*link)->next) {
        bool same = names_handle(*link, handle);
        if (same || ++count == NAMES_IN_BUCKET) {
            counter_add(context->counters, COUNTER_NFS_TOO_MANY_NAMES, !same);
            drop_name(link, context->pool);
            break;
        }
    }
    name = slice_head(name, FILE_MAX_NAME);
    struct nfs_known_name *known =
        framing_new(context, sizeof *known + handle.length + name.length);
    if (!known)
        return;
    known->next = *first;
    known->handle_length = (uint32_t)handle.length;
    known->name_length = (uint32_t)name.length;
    memcpy(known->bytes, handle.data, handle.length);
    memcpy(known->bytes + handle.length, name.data, name.length);
    *first = known;
}

struct slice nfs_name_of(const struct nfs *nfs, struct slice handle)
{
    for (const struct nfs_known_name *known = nfs->names[nfs_hash(handle) % NFS_NAME_BUCKETS];
         known; known = known->next)
        if (names_handle(known, handle))
            return slice_of(known->bytes + known->handle_length, known->name_length);
    return SLICE("");
}

static void begin_message(void *owner, struct proto_context *context)
{
    const struct nfs_file *file = owner;
    nfs_begin_message(&file->logged, context, file->logged.record.writes ? TO_SERVER : TO_CLIENT,
                      false);
}

static struct file *open_file(struct ordered_file *ordered, struct proto_context *context)
{
    struct nfs_file *file = (struct nfs_file *)ordered;
    return file_open(context, &context->config->files, BUFFER_BIT(BUFFER_FILE_DATA),
                     nfs_file_name(&file->logged), file->parts++);
}

static bool may_wait(const struct ordered_file *file, struct proto_context *context)
{
    bool room = file->total->pieces < ORDERED_USUAL_PIECES &&
                file->total->bytes + file->left <= ORDERED_USUAL_BYTES;
    counter_add(context->counters, COUNTER_NFS_TOO_MUCH_EARLY, !room);
    return room;
}

static void drop_file(struct nfs *nfs, struct nfs_file *file, struct pool *pool)
{
    struct nfs_file **link = &nfs->files;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    nfs->file_count--;
    ordered_file_free(&file->ordered, pool);
    bytes_free(&file->logged.names, pool);
    pool_give(pool, file, sizeof *file);
}

static void end_file(struct nfs *nfs, struct proto_context *context, struct nfs_file *file)
{
    if (file->ordered.file || file->ordered.early) {
        ordered_file_close(&file->ordered, context,
                           file->logged.record.last && !file->ordered.left);
    } else {
        begin_message(file, context);
        message_send(context, MESSAGE_LOG);
    }
    drop_file(nfs, file, context->pool);
}

static struct nfs_file *find_file(struct nfs *nfs, struct slice handle, bool writes)
{
    for (struct nfs_file **link = &nfs->files, *file; (file = *link); link = &file->next) {
        if (file->logged.record.writes != writes ||
            !slice_equal(slice_of(file->handle.bytes, file->handle.length), handle))
            continue;
        *link = file->next;
        file->next = nfs->files;
        return nfs->files = file;
    }
    return NULL;
}

static struct nfs_file *new_file(const struct nfs_message *message, struct slice handle,
                                 bool writes)
{
    static const struct ordered_owner owner = {open_file, begin_message, may_wait,
                                               COUNTER_NFS_FILE_OVERLAP};
    struct nfs *nfs = message->nfs;
    if (nfs->files && nfs->file_count == MAX_FILES) {
        struct nfs_file *oldest = nfs->files;
        while (oldest->next)
            oldest = oldest->next;
        counter_bump(message->context->counters, COUNTER_NFS_TOO_MANY_FILES);
        end_file(nfs, message->context, oldest);
    }
    struct nfs_file *file = framing_new(message->context, sizeof *file);
    if (!file)
        return NULL;
    file->ordered = (struct ordered_file){.owner = &owner, .total = &nfs->early};
    file->next = nfs->files;
    file->serial = ++nfs->serials;
    file->handle.length = (uint32_t)handle.length;
    if (handle.length)
        memcpy(file->handle.bytes, handle.data, handle.length);
    nfs->files = file;
    nfs->file_count++;
    nfs_transaction_fill(&file->logged, message,
                         (struct nfs_subject){.handle = handle, .name = nfs_name_of(nfs, handle)});
    file->logged.record.is_file = true;
    file->logged.record.writes = writes;
    nfs_transaction_start(&file->logged, message);
    return file;
}

/* Queues a call that belongs to a file, and gives the file. NULL at the memory cap. */
static struct nfs_file *use_file(const struct nfs_message *message, struct slice handle,
                                 bool writes, uint64_t offset)
{
    /* The call comes first, because the one that it displaces may end a file. */
    struct nfs_call *call = nfs_call_begin(message, (struct nfs_subject){0}, false);
    if (!call)
        return NULL;
    handle = slice_head(handle, NFS_MAX_HANDLE);
    struct nfs_file *file = find_file(message->nfs, handle, writes);
    if (!file && !(file = new_file(message, handle, writes)))
        return NULL;
    call->file = file->serial;
    call->offset = offset;
    file->waiting++;
    return file;
}

static void mark_last(struct nfs_file *file, const struct nfs_message *message)
{
    file->logged.record.last = true;
    file->logged.record.last_xid = message->record.xid;
}

/* Gives the data's length. */
static uint32_t take_data(struct nfs_message *message, struct nfs_file *file, uint64_t offset)
{
    uint32_t length = xdr_word(&message->xdr);
    struct slice present = slice_head(message->xdr.rest, length);
    if (message->xdr.failed)
        return 0;
    xdr_bytes(&message->xdr, length);
    length = message->partial ? length : (uint32_t)present.length;
    if (!file || !length)
        return 0;
    /* As in Suricata, the write that begins a file is not counted. */
    file->logged.record.chunks += !file->logged.record.writes || file->parts;
    ordered_file_seek(&file->ordered, message->context, offset, length);
    ordered_file_add(&file->ordered, message->context, present);
    if (present.length < length) {
        message->nfs->sides[message->context->direction].tail = file->serial;
        file->waiting++;
    }
    return length;
}

void nfs_read_requested(const struct nfs_message *message, struct slice handle, uint64_t offset)
{
    use_file(message, handle, false, offset);
}

void nfs_read_answered(struct nfs_message *message, const struct nfs_call *call, bool at_end)
{
    struct nfs_file *file = call ? nfs_file_by_serial(message->nfs, call->file) : NULL;
    if (file && at_end)
        mark_last(file, message);
    take_data(message, file, call ? call->offset : 0);
}

void nfs_write_requested(struct nfs_message *message, struct slice handle, uint64_t offset,
                         bool stable)
{
    struct nfs_file *file = message->xdr.failed ? NULL : use_file(message, handle, true, offset);
    /* No COMMIT follows stable writes, but only the last of a file is likely to end inside a page.
     */
    if (take_data(message, file, offset) % PAGE_LENGTH && stable)
        mark_last(file, message);
}

void nfs_commit_requested(const struct nfs_message *message, struct slice handle)
{
    struct nfs_file *file = find_file(message->nfs, slice_head(handle, NFS_MAX_HANDLE), true);
    if (!file)
        return;
    mark_last(file, message);
    if (!file->waiting)
        end_file(message->nfs, message->context, file);
}

struct nfs_file *nfs_file_by_serial(const struct nfs *nfs, uint64_t serial)
{
    struct nfs_file *file = serial ? nfs->files : NULL;
    while (file && file->serial != serial)
        file = file->next;
    return file;
}

void nfs_file_answered(struct nfs *nfs, struct proto_context *context, struct nfs_file *file,
                       const struct nfs_record *reply)
{
    if (reply)
        nfs_record_answer(&file->logged.record, reply);
    if (!--file->waiting && file->logged.record.last)
        end_file(nfs, context, file);
}

void nfs_files_end(struct nfs *nfs, struct proto_context *context)
{
    while (nfs->files)
        end_file(nfs, context, nfs->files);
}

void nfs_files_free(struct nfs *nfs, struct pool *pool)
{
    while (nfs->files)
        drop_file(nfs, nfs->files, pool);
    for (size_t i = 0; i < NFS_NAME_BUCKETS; i++)
        while (nfs->names[i])
            drop_name(&nfs->names[i], pool);
}
