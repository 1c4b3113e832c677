/* SMB 2 and 3. Offsets are those of [MS-SMB2] 2.2, counted from the end of the header. */
#include "numbers/smb.h"
#include "smb.h"

enum command {
    NEGOTIATE = 0,
    SESSION_SETUP = 1,
    TREE_CONNECT = 3,
    CREATE = 5,
    CLOSE = 6,
    READ = 8,
    WRITE = 9,
    IOCTL = 11,
    CANCEL = 12,
    GET_INFO = 16,
    SET_INFO = 17,
};

enum { FLAG_RESPONSE = 1, FLAG_ASYNCHRONOUS = 2, STATUS_PENDING = 0x103, SHARE_OF_PIPES = 2 };
enum { PIPE_TRANSCEIVE = 0x0011c017 };
#define STATUS_BUFFER_OVERFLOW 0x80000005U /* data came, and more is left */
#define STATUS_END_OF_FILE 0xc0000011U

size_t smb2_head_length(const uint8_t *header)
{
    enum { FIXED_PART = 96 };
    bool request = !(header[16] & FLAG_RESPONSE);
    uint16_t command = load_le16(header + 12);
    if (request && (command <= SESSION_SETUP || command == SET_INFO || command == TREE_CONNECT ||
                    command == CREATE))
        return 2UL * UINT16_MAX;
    return SMB2_HEADER + FIXED_PART;
}

/* The bytes that an offset and a length of 16 bits each point to. */
static struct slice buffer_at(const struct smb_unit *unit, const uint8_t *at)
{
    return slice_head(slice_from(unit->head, load_le16(at)), load_le16(at + 2));
}

static struct smb_handle *handle_at(const struct smb_unit *unit, const uint8_t *at)
{
    return smb_handle_by_id(unit, slice_of(at, SMB_FILE_ID));
}

static bool read_ioctl(const struct smb_unit *unit, const uint8_t *body)
{
    uint32_t function = load_le32(body + 4);
    struct smb_handle *handle = function == PIPE_TRANSCEIVE ? handle_at(unit, body + 8) : NULL;
    if (handle && handle->kind == KIND_UNKNOWN)
        handle->kind = KIND_PIPE;
    bool request = unit->context->direction == TO_SERVER,
         pipe = handle && handle->kind == KIND_PIPE;
    const uint8_t *data = body + (request ? 24 : 32);
    /* A call is logged by itself. Other programs use pipes too. */
    struct slice start = slice_from(unit->head, load_le32(data));
    if (request && !(pipe && start.length >= RPC_HEADER && rpc_header_valid(start.data)))
        smb_record_begin(unit, RECORD_IOCTL)->detail = function;
    return !pipe || smb_transfer(unit, handle, 0, load_le32(data), load_le32(data + 4));
}

static void read_negotiation(const struct smb_unit *unit, struct slice body)
{
    smb_negotiation_begin(unit);
    smb_unit_note(unit, NOTE_CLIENT_GUID, slice_of(body.data + 12, SMB_FILE_ID));
    size_t length = 2UL * load_le16(body.data + 2);
    struct slice dialects = slice_head(slice_from(body, 36), length);
    if (dialects.length < length)
        proto_anomaly(unit->context, COUNTER_SMB_MALFORMED_DIALECTS);
    for (struct slice dialect; cursor_take(&dialects, 2, &dialect);)
        smb_unit_note(unit, NOTE_DIALECT, dialect);
}

static void read_choice(const struct smb_unit *unit, const uint8_t *body)
{
    struct smb_dialect *dialect = &unit->smb->dialect;
    *dialect = (struct smb_dialect){.number = load_le16(body + 4)};
    smb_check_size(unit, TO_CLIENT, load_le32(body + 32), COUNTER_SMB_LARGE_READ_OFFER);
    smb_check_size(unit, TO_SERVER, load_le32(body + 36), COUNTER_SMB_LARGE_WRITE_OFFER);
    dialect->largest[TO_CLIENT] = load_le32(body + 32);
    dialect->largest[TO_SERVER] = load_le32(body + 36);
    smb_record_id(&unit->request->record, slice_of(body + 8, SMB_FILE_ID));
}

/* Renamings and deletions: [MS-FSCC] 2.4. */
static void read_set_info(const struct smb_unit *unit, const uint8_t *body)
{
    enum { OF_FILE = 1, RENAME = 10, DISPOSITION = 13, EXTENDED_DISPOSITION = 64, AT_NAME = 20 };
    struct slice id = slice_of(body + 16, SMB_FILE_ID);
    struct slice info =
        slice_head(slice_from(unit->head, load_le16(body + 8)), load_le32(body + 4));
    if (body[2] != OF_FILE)
        return;
    if (body[3] == RENAME && info.length >= AT_NAME) {
        smb_change_begin(unit, RECORD_RENAME, smb_handle_by_id(unit, id), id);
        struct slice name =
            slice_head(slice_from(info, AT_NAME), load_le32(info.data + AT_NAME - 4));
        smb_unit_note(unit, NOTE_NEW_NAME, smb_text(unit->context, name));
    } else if ((body[3] == DISPOSITION || body[3] == EXTENDED_DISPOSITION) && info.length) {
        smb_change_begin(unit, RECORD_SET_INFO, smb_handle_by_id(unit, id), id)->deletes =
            info.data[0] & 1;
    }
}

static bool read_request(const struct smb_unit *unit, uint16_t command, struct slice body)
{
    static const uint8_t lengths[] = {
        [NEGOTIATE] = 36, [SESSION_SETUP] = 24, [TREE_CONNECT] = 8, [CREATE] = 56,  [CLOSE] = 24,
        [READ] = 32,      [WRITE] = 32,         [IOCTL] = 56,       [SET_INFO] = 32};
    if (command < COUNT_OF(lengths) && body.length < lengths[command])
        return false;
    const uint8_t *at = body.data;
    switch (command) {
    case NEGOTIATE:
        read_negotiation(unit, body);
        return true;
    case SESSION_SETUP:
        smb_login(unit, buffer_at(unit, at + 12));
        return true;
    case TREE_CONNECT:
        smb_tree_requested(unit, smb_text(unit->context, buffer_at(unit, at + 4)), SLICE(""));
        return true;
    case CREATE:
        smb_create_requested(unit, load_le32(at + 36), load_le32(at + 40));
        smb_handle_requested(unit, buffer_at(unit, at + 44));
        return true;
    case CLOSE:
        smb_handle_closing(unit, handle_at(unit, at + 8));
        break;
    case READ:
        smb_check_size(unit, TO_CLIENT, load_le32(at + 4), COUNTER_SMB_LARGE_READ_REQUEST);
        unit->request->handle = smb_handle_serial(handle_at(unit, at + 16));
        unit->request->offset = load_le64(at + 8);
        return true;
    case WRITE:
        smb_check_size(unit, TO_SERVER, load_le32(at + 4), COUNTER_SMB_LARGE_WRITE);
        return smb_transfer(unit, handle_at(unit, at + 16), load_le64(at + 8), load_le16(at + 2),
                            load_le32(at + 4));
    case IOCTL:
        return read_ioctl(unit, at);
    case CANCEL:
        unit->request->sequel = SEQUEL_NO_RESPONSE;
        break;
    case SET_INFO:
        read_set_info(unit, at);
        return true;
    case GET_INFO:
        return true;
    default:
        break;
    }
    smb_record_begin(unit, RECORD_GENERIC);
    return true;
}

/* What a response means whether the command succeeded or not. Gives the request's handle. */
static struct smb_handle *match_response(const struct smb_unit *unit, uint16_t command,
                                         bool succeeded)
{
    struct smb_request *request = unit->request;
    if (command == WRITE)
        smb_write_answered(unit);
    else if (!smb_take_request(unit, command) && command == NEGOTIATE)
        smb_take_request(unit, SMB1_NEGOTIATE);
    if (command == NEGOTIATE)
        unit->smb->negotiating = 0;
    if (command == SESSION_SETUP)
        request->record.header.session = unit->smb->carrier.envelopes[TO_CLIENT].session;
    request->record.pipes = false;
    struct smb_handle *handle = smb_handle_by_serial(unit->smb, request->handle);
    if (command != CLOSE && (command != CREATE || succeeded))
        return handle;
    smb_handle_close(handle, unit->context, true);
    return NULL;
}

static bool read_response(const struct smb_unit *unit, uint16_t command, struct slice body)
{
    static const uint8_t lengths[] = {
        [NEGOTIATE] = 40, [TREE_CONNECT] = 4, [CREATE] = 80, [READ] = 16, [IOCTL] = 48};
    uint32_t status = load_le32(unit->head.data + 8);
    if (status == STATUS_PENDING) {
        if (smb_take_request(unit, command))
            unit->request->sequel = SEQUEL_ANOTHER_RESPONSE;
        return true;
    }
    bool succeeded = !status || status == STATUS_BUFFER_OVERFLOW;
    struct smb_handle *handle = match_response(unit, command, succeeded);
    if (command == READ && status == STATUS_END_OF_FILE)
        smb_read_at_end(unit, handle);
    if (!succeeded)
        return true;
    if (command < COUNT_OF(lengths) && body.length < lengths[command])
        return status != 0;
    const uint8_t *at = body.data;
    switch (command) {
    case NEGOTIATE:
        read_choice(unit, at);
        return true;
    case TREE_CONNECT:
        unit->request->record.detail = at[2];
        smb_tree_connected(unit, at[2] == SHARE_OF_PIPES ? KIND_PIPE : KIND_DISK);
        return true;
    case CREATE:
        smb_create_answered(unit, slice_of(at + 64, SMB_FILE_ID), at + 8, load_le64(at + 48));
        smb_handle_opened(handle, slice_of(at + 64, SMB_FILE_ID), load_le64(at + 48));
        return true;
    case READ:
        smb_check_size(unit, TO_CLIENT, load_le32(at + 4), COUNTER_SMB_LARGE_READ);
        return smb_transfer(unit, handle, unit->request->offset, at[2], load_le32(at + 4));
    case IOCTL:
        return read_ioctl(unit, at);
    default:
        return true;
    }
}

bool smb2_read(struct smb_unit *unit)
{
    const uint8_t *at = unit->head.data;
    unit->message = load_le64(at + 24);
    unit->tree = at[16] & FLAG_ASYNCHRONOUS ? 0 : load_le32(at + 36);
    struct rpc_envelope header = {.session = load_le64(at + 40),
                                  .tree = unit->tree,
                                  .status = load_le32(at + 8),
                                  .version = 2,
                                  .status_form = STATUS_NT};
    if (!smb_begin_unit(unit, header, at[16] & FLAG_RESPONSE))
        return true;
    uint16_t command = load_le16(at + 12);
    smb_command_begin(unit, command);
    bool valid = (unit->context->direction == TO_SERVER ? read_request : read_response)(
        unit, command, slice_from(unit->head, SMB2_HEADER));
    smb_command_end(unit);
    return valid;
}
