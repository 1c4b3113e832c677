/* What is read from or written to a handle, as a file with a transaction of its own. */
#include "numbers/smb.h"
#include "smb.h"

static enum direction direction_of(const struct smb_file *file)
{
    return file == &file->handle->files[TO_SERVER] ? TO_SERVER : TO_CLIENT;
}

static void begin_message(void *owner, struct proto_context *context)
{
    struct smb_file *file = owner;
    smb_begin_message(file->handle->smb, context, direction_of(file), &file->logged);
}

static struct file *open_file(struct ordered_file *ordered, struct proto_context *context)
{
    struct smb_file *file = (struct smb_file *)ordered;
    const struct smb_handle *handle = file->handle;
    struct smb *smb = handle->smb;
    struct smb_record *record = &file->logged.record;
    /* Going back begins a file anew, perhaps while the other direction is read. */
    *record = (struct smb_record){.header = smb->carrier.envelopes[direction_of(file)],
                                  .kind = RECORD_FILE};
    record->header.tree = handle->tree;
    smb_record_id(record, slice_of(handle->id, handle->id_length));
    file->logged.transaction = smb->carrier.transactions++;
    file->logged.notes.length = 0;
    smb_note(&file->logged.notes, context, NOTE_NAME, bytes_slice(&handle->name));
    smb_note(&file->logged.notes, context, NOTE_SHARE, smb_tree_path(smb, handle->tree));
    if (direction_of(file) == context->direction) {
        begin_message(file, context);
        smb_renew_version(smb, context);
        message_send(context, 0);
    }
    return file_open(context, &context->config->files, BUFFER_BIT(BUFFER_FILE_DATA),
                     handle->name.length ? bytes_slice(&handle->name) : SMB_UNKNOWN_NAME, 0);
}

static bool may_wait(const struct ordered_file *file, struct proto_context *context)
{
    enum direction direction = direction_of((const struct smb_file *)file);
    bool writes = direction == TO_SERVER;
    uint64_t pieces = context->config->own[APP_SMB][SMB_QUEUE_COUNT + direction];
    uint64_t bytes = context->config->own[APP_SMB][SMB_QUEUE_SIZE + direction];
    bool many = file->total->pieces >= (pieces ? pieces : ORDERED_USUAL_PIECES);
    bool large = file->total->bytes + file->left > (bytes ? bytes : ORDERED_USUAL_BYTES);
    if (many && pieces)
        proto_anomaly(context,
                      writes ? COUNTER_SMB_WRITE_QUEUE_COUNT : COUNTER_SMB_READ_QUEUE_COUNT);
    if (large && bytes)
        proto_anomaly(context, writes ? COUNTER_SMB_WRITE_QUEUE_SIZE : COUNTER_SMB_READ_QUEUE_SIZE);
    if (many || large)
        counter_bump(context->counters, COUNTER_SMB_TOO_MUCH_EARLY);
    return !many && !large;
}

void smb_files_start(struct smb_handle *handle)
{
    static const struct ordered_owner owner = {open_file, begin_message, may_wait,
                                               COUNTER_SMB_FILE_OVERLAP};
    for (size_t i = 0; i < COUNT_OF(handle->files); i++)
        handle->files[i] = (struct smb_file){
            .ordered = {.owner = &owner, .total = &handle->smb->early[i]}, .handle = handle};
}

void smb_write_answered(const struct smb_unit *unit)
{
    const struct rpc_envelope *response = &unit->smb->carrier.envelopes[TO_CLIENT];
    for (struct smb_handle *handle = unit->smb->handles; handle; handle = handle->next) {
        struct smb_file *file = &handle->files[TO_SERVER];
        struct rpc_envelope *header = &file->logged.record.header;
        if (!file->ordered.file || unit->message < file->messages[0] ||
            unit->message > file->messages[1])
            continue;
        /* The first failure stays. */
        if (!header->status) {
            header->status = response->status;
            header->status_form = response->status_form;
        }
        return;
    }
}

void smb_check_size(const struct smb_unit *unit, enum direction direction, uint32_t length,
                    enum counter anomaly)
{
    uint64_t allowed = unit->context->config->own[APP_SMB][SMB_LARGEST + direction];
    uint32_t agreed = unit->smb->dialect.largest[direction];
    if ((allowed && length > allowed) || (agreed && length > agreed))
        proto_anomaly(unit->context, anomaly);
}
