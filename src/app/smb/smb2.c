/* SMB 2 and 3. Offsets are those of [MS-SMB2] 2.2, counted from the end of the header. */
#include "smb.h"

enum command {
    SESSION_SETUP = 1,
    TREE_CONNECT = 3,
    CREATE = 5,
    CLOSE = 6,
    READ = 8,
    WRITE = 9,
    IOCTL = 11,
};

enum { FLAG_RESPONSE = 1, STATUS_PENDING = 0x103, SHARE_OF_PIPES = 2 };
enum { PIPE_TRANSCEIVE = 0x0011c017 };
#define STATUS_BUFFER_OVERFLOW 0x80000005U /* data came, and more is left */

size_t smb2_head_length(const uint8_t *header)
{
    enum { FIXED_PART = 96 };
    bool request = !(header[16] & FLAG_RESPONSE);
    uint16_t command = load_le16(header + 12);
    if (request && (command == SESSION_SETUP || command == TREE_CONNECT || command == CREATE))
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
    if (load_le32(body + 4) != PIPE_TRANSCEIVE)
        return true;
    struct smb_handle *handle = handle_at(unit, body + 8);
    if (handle && handle->kind == KIND_UNKNOWN)
        handle->kind = KIND_PIPE;
    if (!handle || handle->kind != KIND_PIPE)
        return true;
    const uint8_t *data = body + (unit->context->direction == TO_SERVER ? 24 : 32);
    return smb_transfer(unit, handle, 0, load_le32(data), load_le32(data + 4));
}

static bool read_request(const struct smb_unit *unit, uint16_t command, struct slice body)
{
    static const uint8_t lengths[] = {
        [SESSION_SETUP] = 24, [TREE_CONNECT] = 8, [CREATE] = 56, [CLOSE] = 24,
        [READ] = 32,          [WRITE] = 32,       [IOCTL] = 56};
    if (command < COUNT_OF(lengths) && body.length < lengths[command])
        return false;
    const uint8_t *at = body.data;
    switch (command) {
    case SESSION_SETUP:
        smb_login(unit, buffer_at(unit, at + 12));
        return true;
    case TREE_CONNECT:
        smb_tree_requested(unit, smb_text(unit->context, buffer_at(unit, at + 4)), false);
        return true;
    case CREATE:
        smb_handle_requested(unit, buffer_at(unit, at + 44));
        return true;
    case CLOSE:
        smb_handle_closing(unit, handle_at(unit, at + 8));
        return true;
    case READ:
        smb_expect_response(
            unit, (struct smb_request){.handle = smb_handle_serial(handle_at(unit, at + 16)),
                                       .offset = load_le64(at + 8)});
        return true;
    case WRITE:
        return smb_transfer(unit, handle_at(unit, at + 16), load_le64(at + 8), load_le16(at + 2),
                            load_le32(at + 4));
    case IOCTL:
        return read_ioctl(unit, at);
    default:
        return true;
    }
}

static bool read_response(const struct smb_unit *unit, uint16_t command, struct slice body)
{
    static const uint8_t lengths[] = {[TREE_CONNECT] = 4, [CREATE] = 80, [READ] = 16, [IOCTL] = 48};
    uint32_t status = load_le32(unit->head.data + 8);
    if (status == STATUS_PENDING)
        return true;
    struct smb_request request = smb_take_request(unit);
    struct smb_handle *handle = smb_handle_by_serial(unit->smb, request.handle);
    bool succeeded = !status || status == STATUS_BUFFER_OVERFLOW;
    if (command == CLOSE || (command == CREATE && !succeeded))
        smb_handle_close(handle, unit->context, true);
    if (!succeeded)
        return true;
    if (command < COUNT_OF(lengths) && body.length < lengths[command])
        return status != 0;
    const uint8_t *at = body.data;
    switch (command) {
    case TREE_CONNECT:
        smb_tree_connected(unit->smb, unit->tree, at[2] == SHARE_OF_PIPES ? KIND_PIPE : KIND_DISK);
        return true;
    case CREATE:
        smb_handle_opened(handle, slice_of(at + 64, SMB_FILE_ID), load_le64(at + 48));
        return true;
    case READ:
        return smb_transfer(unit, handle, request.offset, at[2], load_le32(at + 4));
    case IOCTL:
        return read_ioctl(unit, at);
    default:
        return true;
    }
}

bool smb2_read(struct smb_unit *unit)
{
    const uint8_t *header = unit->head.data;
    if (!smb_begin_unit(unit, 2, header[16] & FLAG_RESPONSE))
        return true;
    unit->message = load_le64(header + 24);
    unit->tree = load_le32(header + 36);
    return (unit->context->direction == TO_SERVER ? read_request : read_response)(
        unit, load_le16(header + 12), slice_from(unit->head, SMB2_HEADER));
}
