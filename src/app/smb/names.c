/* The names that rules can test: of users, shares and trees of pipes. */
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

void smb_begin_message(struct smb *smb, struct proto_context *context, enum direction direction,
                       uint64_t transaction)
{
    message_begin(context, direction, transaction);
    message_add_known(context, BUFFER_SMB_VERSION, slice_of(&smb->carrier.smb_version, 1));
}

bool smb_begin_unit(const struct smb_unit *unit, uint8_t version, bool response)
{
    struct proto_context *context = unit->context;
    struct rpc_carrier *carrier = &unit->smb->carrier;
    if (context->direction == TO_SERVER)
        smb_tree_unconfirmed(unit->smb, context);
    carrier->smb_version = version;
    if (proto_wants(context, BUFFER_SMB_VERSION)) {
        message_begin(context, context->direction, carrier->transactions);
        message_add(context, BUFFER_SMB_VERSION, slice_of(&version, 1));
        message_send(context, 0);
    }
    carrier->transactions++;
    if (response == (context->direction == TO_CLIENT))
        return true;
    proto_anomaly(context,
                  response ? COUNTER_SMB_RESPONSE_TO_SERVER : COUNTER_SMB_REQUEST_TO_CLIENT);
    /* A server may not check the flag, so what it is sent still counts as a request. */
    return response;
}

/* `at` is that of a length, a capacity and an offset. */
static bool read_ntlm_field(struct slice ntlm, size_t at, struct slice *field)
{
    struct slice rest = ntlm;
    return cursor_skip(&rest, load_le32(ntlm.data + at + 4)) &&
           cursor_take(&rest, load_le16(ntlm.data + at), field);
}

void smb_login(const struct smb_unit *unit, struct slice security)
{
    enum { AT_DOMAIN = 28, AT_USER = 36, FIELDS_END = 44 };
    static const char signature[] = "NTLMSSP\0\3\0\0";
    struct proto_context *context = unit->context;
    const uint8_t *found = security.length
                               ? memmem(security.data, security.length, signature, sizeof signature)
                               : NULL;
    if (!found)
        return;
    struct slice ntlm = slice_from(security, (size_t)(found - security.data)), domain, user;
    if (ntlm.length < FIELDS_END || !read_ntlm_field(ntlm, AT_DOMAIN, &domain) ||
        !read_ntlm_field(ntlm, AT_USER, &user)) {
        proto_anomaly(context, COUNTER_SMB_MALFORMED_NTLMSSP);
        return;
    }
    smb_begin_message(unit->smb, context, TO_SERVER, unit->smb->carrier.transactions++);
    message_add(context, BUFFER_SMB_NTLMSSP_DOMAIN, smb_text(context, domain));
    message_add(context, BUFFER_SMB_NTLMSSP_USER, smb_text(context, user));
    message_send(context, MESSAGE_LOG);
}

void smb_tree_requested(const struct smb_unit *unit, struct slice path, bool pipes)
{
    struct slice suffix = SLICE("\\IPC$");
    pipes |= path.length >= suffix.length &&
             slice_equal_nocase(slice_from(path, path.length - suffix.length), suffix);
    smb_begin_message(unit->smb, unit->context, TO_SERVER, unit->smb->carrier.transactions++);
    message_add(unit->context, pipes ? BUFFER_SMB_NAMED_PIPE : BUFFER_SMB_SHARE, path);
    message_send(unit->context, MESSAGE_LOG);
    if (pipes)
        framing_replace(&unit->smb->unconfirmed, unit->context, path);
}

void smb_tree_unconfirmed(struct smb *smb, struct proto_context *context)
{
    if (!smb->unconfirmed.length)
        return;
    smb_begin_message(smb, context, TO_SERVER, smb->carrier.transactions++);
    message_add(context, BUFFER_SMB_SHARE, bytes_slice(&smb->unconfirmed));
    message_send(context, 0);
    smb->unconfirmed.length = 0;
}

void smb_tree_connected(struct smb *smb, uint32_t id, enum smb_kind kind)
{
    if (kind == KIND_PIPE)
        smb->unconfirmed.length = 0;
    smb->trees[smb->tree_count++ % SMB_TREES] = (struct smb_tree){id, (uint8_t)kind};
}

enum smb_kind smb_tree_kind(const struct smb_unit *unit)
{
    const struct smb *smb = unit->smb;
    for (uint32_t age = 1; age <= MIN_OF(smb->tree_count, SMB_TREES); age++) {
        const struct smb_tree *tree = &smb->trees[(smb->tree_count - age) % SMB_TREES];
        if (tree->id == unit->tree)
            return tree->kind;
    }
    if (smb->tree_count > SMB_TREES)
        counter_bump(unit->context->counters, COUNTER_SMB_TOO_MANY_TREES);
    return KIND_UNKNOWN;
}
