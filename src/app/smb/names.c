/* The names of trees and files. */
#include "numbers/smb.h"
#include "smb.h"

struct slice smb_text(struct proto_context *context, struct slice raw)
{
    uint8_t *text = arena_take(context->scratch, raw.length + 1);
    size_t length = 0;
    for (size_t i = 0; i < raw.length; i++)
        if (raw.data[i])
            text[length++] = raw.data[i];
    return slice_of(text, length);
}

bool smb_begin_unit(const struct smb_unit *unit, struct rpc_envelope header, bool response)
{
    struct proto_context *context = unit->context;
    if (context->direction == TO_SERVER) {
        smb_tree_unconfirmed(unit->smb, context);
        header.status = 0;
        header.status_form = STATUS_ABSENT;
    }
    unit->smb->carrier.envelopes[context->direction] = header;
    if (response == (context->direction == TO_CLIENT))
        return true;
    proto_anomaly(context,
                  response ? COUNTER_SMB_RESPONSE_TO_SERVER : COUNTER_SMB_REQUEST_TO_CLIENT);
    /* A server may not check the flag, so what it is sent still counts as a request. */
    return response;
}

struct smb_record *smb_change_begin(const struct smb_unit *unit, enum smb_record_kind kind,
                                    const struct smb_handle *handle, struct slice id)
{
    struct smb_record *record = smb_record_begin(unit, kind);
    smb_record_id(record, id);
    if (handle)
        smb_unit_note(unit, NOTE_NAME, bytes_slice(&handle->name));
    return record;
}

void smb_tree_requested(const struct smb_unit *unit, struct slice path, struct slice service)
{
    struct smb *smb = unit->smb;
    struct slice suffix = SLICE("\\IPC$");
    struct smb_record *record = smb_record_begin(unit, RECORD_TREE_CONNECT);
    record->pipes = slice_starts_with(service, SLICE("IPC")) ||
                    (path.length >= suffix.length &&
                     slice_equal_nocase(slice_from(path, path.length - suffix.length), suffix));
    smb_unit_note(unit, NOTE_NAME, path);
    if (record->header.version == 1)
        smb_unit_note(unit, NOTE_SERVICE + TO_SERVER, service);
    smb_begin_message(smb, unit->context, TO_SERVER, unit->request);
    message_add(unit->context, record->pipes ? BUFFER_SMB_NAMED_PIPE : BUFFER_SMB_SHARE, path);
    message_send(unit->context, 0);
    if (record->pipes && proto_wants(unit->context, BUFFER_SMB_SHARE)) {
        smb->unconfirmed.transaction = unit->request->transaction;
        smb->unconfirmed.record = *record;
        smb->unconfirmed.record.pipes = false;
        framing_replace(&smb->unconfirmed.notes, unit->context, bytes_slice(&unit->request->notes));
        framing_replace(&smb->unconfirmed_path, unit->context, path);
    }
}

void smb_tree_unconfirmed(struct smb *smb, struct proto_context *context)
{
    if (!smb->unconfirmed_path.length)
        return;
    smb_begin_message(smb, context, TO_SERVER, &smb->unconfirmed);
    message_add(context, BUFFER_SMB_SHARE, bytes_slice(&smb->unconfirmed_path));
    message_send(context, 0);
    smb->unconfirmed_path.length = 0;
}

void smb_tree_connected(const struct smb_unit *unit, enum smb_kind kind)
{
    struct smb *smb = unit->smb;
    struct slice notes = bytes_slice(&unit->request->notes), path;
    if (kind == KIND_PIPE)
        smb->unconfirmed_path.length = 0;
    unit->request->record.pipes = kind == KIND_PIPE;
    unit->request->record.header.tree = unit->tree;
    struct smb_tree *tree = &smb->trees[smb->tree_count++ % SMB_TREES];
    tree->id = unit->tree;
    tree->kind = (uint8_t)kind;
    framing_replace(&tree->path, unit->context,
                    smb_note_next(&notes, NOTE_NAME, &path) ? path : SLICE(""));
}

static const struct smb_tree *find_tree(const struct smb *smb, uint32_t id)
{
    for (uint32_t age = 1; age <= MIN_OF(smb->tree_count, SMB_TREES); age++) {
        const struct smb_tree *tree = &smb->trees[(smb->tree_count - age) % SMB_TREES];
        if (tree->id == id)
            return tree;
    }
    return NULL;
}

struct slice smb_tree_path(const struct smb *smb, uint32_t id)
{
    const struct smb_tree *tree = find_tree(smb, id);
    return tree ? bytes_slice(&tree->path) : SLICE("");
}

enum smb_kind smb_tree_kind(const struct smb_unit *unit)
{
    const struct smb_tree *tree = find_tree(unit->smb, unit->tree);
    if (!tree && unit->smb->tree_count > SMB_TREES)
        counter_bump(unit->context->counters, COUNTER_SMB_TOO_MANY_TREES);
    return tree ? tree->kind : KIND_UNKNOWN;
}
