/* NetBIOS session records, and the units in them. */
#include "smb.h"
#include "numbers/dcerpc.h"
#include "numbers/smb.h"

enum { RECORD_HEADER = 4, MAGIC_LENGTH = 4, SMB1_LEAST = SMB1_HEADER + 3 };
enum { RECORD_MESSAGE = 0, RECORD_FIRST_CONTROL = 0x81, RECORD_LAST_CONTROL = 0x85 };
enum { MAGIC_SMB1 = 0xff, MAGIC_SMB2 = 0xfe, MAGIC_COMPRESSED = 0xfc };
enum { PORT_NETBIOS = 139, PORT_SMB = 445 };

static bool is_magic(const uint8_t *at)
{
    return at[0] >= MAGIC_COMPRESSED && memcmp(at + 1, "SMB", 3) == 0;
}

static bool is_control(uint8_t type)
{
    return type >= RECORD_FIRST_CONTROL && type <= RECORD_LAST_CONTROL;
}

static uint32_t record_length(const uint8_t *header)
{
    return load_be32(header) & 0xffffff;
}

/* The data from the first record that has the magic of SMB; empty if there is none. */
static struct slice find_record(struct slice data)
{
    for (size_t at = RECORD_HEADER + 1; at + 3 <= data.length; at++) {
        const uint8_t *found = memmem(data.data + at, data.length - at, "SMB", 3);
        if (!found)
            break;
        at = (size_t)(found - data.data);
        if (is_magic(found - 1) && found[-1 - RECORD_HEADER] == RECORD_MESSAGE)
            return slice_from(data, at - 1 - RECORD_HEADER);
    }
    return (struct slice){0};
}

static void lose_place(struct smb_side *side)
{
    *side = (struct smb_side){.held = side->held, .lost = true};
    side->held.length = 0;
}

/* Reads up to the magic of the next record, wherever the bytes are cut. */
static void find_place(struct smb_side *side, struct proto_context *context, struct slice *data)
{
    for (uint8_t byte; cursor_u8(data, &byte);) {
        side->recent = side->recent << 8 | byte;
        if (byte != 'B')
            continue;
        uint8_t start[RECORD_HEADER + MAGIC_LENGTH];
        for (size_t i = 0; i < sizeof start; i++)
            start[i] = (uint8_t)(side->recent >> (56 - 8 * i));
        if (start[0] == RECORD_MESSAGE && is_magic(start + RECORD_HEADER) &&
            record_length(start) >= SMB1_LEAST &&
            framing_keep(&side->held, context, slice_of(start + RECORD_HEADER, MAGIC_LENGTH))) {
            side->record_left = record_length(start);
            side->lost = false;
            return;
        }
    }
}

/* False if more is needed, or at the memory cap. */
static bool peek(struct smb_side *side, struct proto_context *context, struct slice *data,
                 size_t length, struct slice *head)
{
    enum peek_result result = record_peek(&side->held, context, data, length, head);
    if (result == PEEK_FAILED)
        lose_place(side);
    return result == PEEK_READY;
}

static void read_record_header(struct smb_side *side, struct proto_context *context,
                               struct slice *data)
{
    struct slice header;
    if (!peek(side, context, data, RECORD_HEADER, &header))
        return;
    if (header.data[0] == RECORD_MESSAGE) {
        side->record_left = record_length(header.data);
    } else if (is_control(header.data[0])) {
        side->unit_left = record_length(header.data);
    } else {
        proto_anomaly(context, COUNTER_SMB_MALFORMED);
        lose_place(side);
        return;
    }
    record_consume(&side->held, data, RECORD_HEADER);
}

static void end_head(struct smb_side *side, struct slice *data, size_t head_length, size_t length)
{
    record_consume(&side->held, data, head_length);
    side->record_left -= (uint32_t)length;
    side->unit_left = (uint32_t)(length - head_length);
}

static size_t smb2_unit_length(const uint8_t *header, size_t record_left)
{
    size_t next = load_le32(header + 20);
    return next >= SMB2_HEADER && next < record_left ? next : record_left;
}

static void read_unit(struct smb *smb, struct proto_context *context, struct slice *data)
{
    struct smb_side *side = &smb->sides[context->direction];
    struct smb_request request;
    struct smb_unit unit = {
        .smb = smb, .context = context, .request = &request, .length = side->record_left};
    if (!peek(side, context, data, MIN_OF(unit.length, SMB2_HEADER), &unit.head))
        return;
    const uint8_t *header = unit.head.data;
    uint8_t magic = unit.head.length >= MAGIC_LENGTH && is_magic(header) ? header[0] : 0;
    size_t head_length = 0;
    if (magic == MAGIC_SMB1 && unit.head.length >= SMB1_LEAST) {
        head_length = smb1_head_length(header);
    } else if (magic == MAGIC_SMB2 && unit.head.length == SMB2_HEADER) {
        head_length = smb2_head_length(header);
        unit.length = smb2_unit_length(header, unit.length);
    } else if (magic && magic < MAGIC_SMB2) {
        counter_bump(context->counters, COUNTER_SMB_ENCRYPTED);
    } else {
        proto_anomaly(context, COUNTER_SMB_MALFORMED);
    }
    if (head_length) {
        if (!peek(side, context, data, MIN_OF(unit.length, head_length), &unit.head))
            return;
        if (!(magic == MAGIC_SMB1 ? smb1_read : smb2_read)(&unit))
            proto_anomaly(context, COUNTER_SMB_MALFORMED);
    }
    end_head(side, data, unit.head.length, unit.length);
}

/* Accounts for `length` bytes after a unit's head. `data` holds them, or is NULL if they are lost.
 */
static void pass_tail(struct smb *smb, struct proto_context *context, const uint8_t *data,
                      uint32_t length)
{
    struct smb_side *side = &smb->sides[context->direction];
    uint32_t skipped = MIN_OF(side->tail.skip, length);
    uint32_t used = MIN_OF(side->tail.length, length - skipped);
    side->unit_left -= length;
    side->tail.skip -= skipped;
    side->tail.length -= used;
    if (!used)
        return;
    struct smb_handle *handle = smb_handle_by_serial(smb, side->tail.handle);
    if (data)
        smb_handle_add(handle, context, slice_of(data + skipped, used));
    else
        smb_handle_gap(handle, context, used);
}

static void smb_parse(void *state, struct proto_context *context, struct slice data)
{
    struct smb *smb = state;
    struct smb_side *side = &smb->sides[context->direction];
    while (data.length) {
        if (side->lost) {
            find_place(side, context, &data);
        } else if (side->unit_left) {
            uint32_t length = (uint32_t)MIN_OF(side->unit_left, data.length);
            pass_tail(smb, context, data.data, length);
            data = slice_from(data, length);
            context->boundary |= !side->unit_left && !side->record_left;
        } else if (side->record_left) {
            read_unit(smb, context, &data);
            context->boundary |= !side->unit_left && !side->record_left;
        } else {
            read_record_header(side, context, &data);
        }
    }
}

static void smb_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct smb *smb = state;
    struct smb_side *side = &smb->sides[context->direction];
    bool within_unit = length <= side->unit_left;
    pass_tail(smb, context, NULL, (uint32_t)MIN_OF(length, side->unit_left));
    if (!within_unit)
        lose_place(side);
}

static void smb_finish(void *state, struct proto_context *context)
{
    struct smb *smb = state;
    if (context->direction == TO_SERVER)
        smb_tree_unconfirmed(smb, context);
    for (struct smb_handle *handle = smb->handles; handle; handle = handle->next)
        smb_handle_finish(handle, context, context->direction, false);
    smb->server_finished |= context->direction == TO_CLIENT;
    if (smb->server_finished)
        smb_requests_give_up(smb, context);
}

/* For a call on a pipe. */
static void add_fields(const struct rpc_carrier *carrier, struct proto_context *context,
                       const struct rpc_envelope *envelope)
{
    struct smb_record record = {.header = *envelope, .kind = RECORD_DCERPC};
    smb_add_record((const struct smb *)carrier, context,
                   arena_copy(context->scratch, &record, sizeof record), SLICE(""));
}

static void *smb_open(struct proto_context *context)
{
    struct smb *smb = pool_zeroed(context->pool, sizeof *smb);
    if (!smb)
        return NULL;
    smb->sides[TO_SERVER].lost = smb->sides[TO_CLIENT].lost = context->midstream;
    smb->requests_end = &smb->requests;
    smb->carrier.add_fields = add_fields;
    return smb;
}

static void smb_close(void *state, struct pool *pool)
{
    struct smb *smb = state;
    smb_handles_free(smb, pool);
    smb_requests_free(smb, pool);
    for (size_t i = 0; i < SMB_TREES; i++)
        bytes_free(&smb->trees[i].path, pool);
    bytes_free(&smb->unconfirmed.notes, pool);
    bytes_free(&smb->unconfirmed_path, pool);
    bytes_free(&smb->sides[TO_SERVER].held, pool);
    bytes_free(&smb->sides[TO_CLIENT].held, pool);
    pool_give(pool, smb, sizeof *smb);
}

static enum probe_result probe_record(struct slice record, bool midstream)
{
    enum { SMB1_FLAGS = RECORD_HEADER + 9, SMB2_FLAGS = RECORD_HEADER + 16 };
    if (record.length && record.data[0] != RECORD_MESSAGE)
        return PROBE_NO;
    if (record.length < RECORD_HEADER + MAGIC_LENGTH)
        return PROBE_MORE;
    const uint8_t *at = record.data;
    if (!is_magic(at + RECORD_HEADER))
        return PROBE_NO;
    if (!midstream || at[RECORD_HEADER] < MAGIC_SMB2)
        return PROBE_EITHER;
    if (record.length <= SMB2_FLAGS)
        return PROBE_MORE;
    bool response = at[RECORD_HEADER] == MAGIC_SMB1 ? at[SMB1_FLAGS] & 0x80 : at[SMB2_FLAGS] & 1;
    return response ? PROBE_SERVER : PROBE_CLIENT;
}

static bool is_smb_port(uint16_t port)
{
    return port == PORT_SMB || port == PORT_NETBIOS;
}

static enum probe_result smb_probe(const struct probe_input *input)
{
    struct slice data = input->data;
    enum probe_result result = probe_record(data, input->midstream);
    if (result != PROBE_NO ||
        !(is_smb_port(input->source_port) || is_smb_port(input->destination_port)))
        return result;
    /* On its own ports, a session request may come first, or the end of a record. */
    if (is_control(data.data[0])) {
        size_t length = data.length < RECORD_HEADER ? 0 : record_length(data.data);
        result = probe_record(slice_from(data, RECORD_HEADER + length), input->midstream);
    }
    if (result != PROBE_NO || !input->midstream)
        return result;
    data = find_record(data);
    return data.length ? probe_record(data, true) : PROBE_NO;
}

const struct protocol protocol_smb = {
    .name = "smb",
    .help = "SMB 1, 2 and 3, with files and DCE/RPC over named pipes",
    .setting = "smb",
    .rule_names = "smb netbios-ssn",
    .carries = "dcerpc",
    .traits = TRAIT_GUIDES_TRACKING | TRAIT_PROBES_BOTH_SIDES | TRAIT_PAST_DEPTH,
    .over_tcp = true,
    .usual_port = PORT_SMB,
    .settings = smb_settings,
    .log_settings = smb_log_settings,
    .configure = smb_configure,
    .configure_log = smb_configure_log,
    .probe = smb_probe,
    .signs = {.client = SIGNS("\0?\?\?\?SMB"), .server = SIGNS("\0?\?\?\?SMB")},
    .search = smb_probe,
    .open = smb_open,
    .parse = smb_parse,
    .gap = smb_gap,
    .finish = smb_finish,
    .close = smb_close,
    .described = BUFFER_BIT(BUFFER_SMB_RECORD) | BUFFER_BIT(BUFFER_SMB_NOTES) | RPC_DESCRIBED |
                 BUFFER_BIT(BUFFER_FILE_NAME),
    .describe = smb_describe,
    .log = smb_log,
};
