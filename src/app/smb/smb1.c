/* SMB 1. Offsets are those of [MS-CIFS] 2.2.4, counted from a command's first parameter word. */
#include "smb.h"

enum command {
    OPEN = 0x02,
    CREATE = 0x03,
    CLOSE = 0x04,
    READ = 0x0a,
    WRITE = 0x0b,
    LOCKING_ANDX = 0x24,
    TRANSACTION = 0x25,
    TRANSACTION_SECONDARY = 0x26,
    WRITE_AND_CLOSE = 0x2c,
    OPEN_ANDX = 0x2d,
    READ_ANDX = 0x2e,
    WRITE_ANDX = 0x2f,
    SESSION_SETUP_ANDX = 0x73,
    LOGOFF_ANDX = 0x74,
    TREE_CONNECT_ANDX = 0x75,
    NT_CREATE_ANDX = 0xa2,
    NO_COMMAND = 0xff,
};

enum { FLAG_RESPONSE = 0x80, FLAG_UNICODE = 0x8000, FID_LENGTH = 2 };
enum { PIPE_TRANSACT = 0x26, PIPE_RAW_WRITE = 0x31, PIPE_WRITE = 0x37, PIPE_START_RAW = 0x0c };
enum { MAX_CHAIN = 32, MAX_HEAD = 1 << 17 };

/* One command of a chain. */
struct block {
    const struct smb_unit *unit;
    struct slice words;
    struct slice bytes; /* to the end of the head: servers do not trust the count either */
    size_t bytes_at;    /* in the unit */
    bool after_open;    /* in a chain, whose later commands use the file that it opened */
};

static bool is_chained(uint8_t command)
{
    return command == LOCKING_ANDX || (command >= OPEN_ANDX && command <= WRITE_ANDX) ||
           (command >= SESSION_SETUP_ANDX && command <= TREE_CONNECT_ANDX) ||
           command == NT_CREATE_ANDX;
}

size_t smb1_head_length(const uint8_t *header)
{
    enum { FIXED_PART = 96 };
    uint8_t command = header[4];
    bool bulk =
        (command == READ_ANDX || command == WRITE_ANDX) && header[SMB1_HEADER + 1] == NO_COMMAND;
    bool has_names = is_chained(command) || command == OPEN || command == CREATE;
    return has_names && !bulk ? MAX_HEAD : SMB1_HEADER + FIXED_PART;
}

static uint16_t word(const struct block *block, size_t at)
{
    return at + 2 <= block->words.length ? load_le16(block->words.data + at) : 0;
}

static uint64_t double_word(const struct block *block, size_t at)
{
    return word(block, at) | (uint64_t)word(block, at + 2) << 16;
}

/* Takes a string and its terminator from `rest`, which lies in the head. */
static struct slice take_string(const struct smb_unit *unit, struct slice *rest)
{
    if (!(load_le16(unit->head.data + 10) & FLAG_UNICODE))
        return slice_split(rest, 0);
    *rest = slice_from(*rest, (size_t)(rest->data - unit->head.data) % 2);
    size_t length = 0;
    while (length + 2 <= rest->length && load_le16(rest->data + length))
        length += 2;
    struct slice string = slice_head(*rest, length);
    *rest = slice_from(*rest, length + 2);
    return string;
}

static struct smb_handle *handle_at(const struct block *block, size_t at)
{
    if (block->words.length < at + FID_LENGTH)
        return NULL;
    return smb_handle_by_id(block->unit, block->after_open
                                             ? SLICE("\xff\xff")
                                             : slice_of(block->words.data + at, FID_LENGTH));
}

static void expect(const struct block *block, const struct smb_handle *handle, uint64_t offset)
{
    if (handle)
        smb_expect_response(block->unit,
                            (struct smb_request){.handle = handle->serial, .offset = offset});
}

static void read_tree_request(const struct block *block)
{
    struct slice rest = slice_from(block->bytes, word(block, 6));
    struct slice path = smb_text(block->unit->context, take_string(block->unit, &rest));
    /* Suricata shows the path of SMB 1 without its first backslash. */
    smb_tree_requested(block->unit, slice_from(path, path.length > 1),
                       slice_starts_with(rest, SLICE("IPC")));
}

static bool read_write_andx(const struct block *block)
{
    struct smb_handle *handle = handle_at(block, 4);
    size_t start = word(block, 22), length = word(block, 20) | (size_t)word(block, 18) << 16;
    /* The first piece of a raw message to a pipe begins with the message's length. */
    if (handle && handle->kind == KIND_PIPE && length >= 2 &&
        (word(block, 14) & PIPE_START_RAW) == PIPE_START_RAW &&
        !slice_starts_with(slice_from(block->unit->head, start), SLICE("\x05\x00"))) {
        start += 2;
        length -= 2;
    }
    return smb_transfer(block->unit, handle, double_word(block, 6) | double_word(block, 24) << 32,
                        start, length);
}

static bool read_transaction(const struct block *block)
{
    uint16_t function = word(block, 28);
    if (function != PIPE_TRANSACT && function != PIPE_WRITE && function != PIPE_RAW_WRITE)
        return true;
    struct smb_handle *handle = handle_at(block, 30);
    if (!handle || handle->kind == KIND_DISK)
        return true;
    handle->kind = KIND_PIPE;
    expect(block, handle, 0);
    return smb_transfer(block->unit, handle, 0, word(block, 24), word(block, 22));
}

/* More data for the transaction that has the same message number. */
static bool read_secondary(const struct block *block)
{
    struct smb_request request = smb_take_request(block->unit);
    struct smb_handle *handle = smb_handle_by_serial(block->unit->smb, request.handle);
    expect(block, handle, 0);
    return smb_transfer(block->unit, handle, 0, word(block, 12), word(block, 10));
}

static bool read_write_and_close(const struct block *block)
{
    struct smb_handle *handle = handle_at(block, 0);
    expect(block, handle, 0);
    return smb_transfer(block->unit, handle, double_word(block, 4), block->bytes_at + 1,
                        word(block, 2));
}

static bool read_request(struct block *block, uint8_t command)
{
    const struct smb_unit *unit = block->unit;
    struct slice rest = slice_from(block->bytes, command == OPEN || command == CREATE);
    switch (command) {
    case SESSION_SETUP_ANDX:
        smb_login(unit, slice_head(rest, word(block, 14)));
        return true;
    case TREE_CONNECT_ANDX:
        read_tree_request(block);
        return true;
    case OPEN:
    case CREATE:
    case OPEN_ANDX:
    case NT_CREATE_ANDX:
        smb_handle_requested(unit, take_string(unit, &rest));
        block->after_open = true;
        return true;
    case CLOSE:
        smb_handle_closing(unit, handle_at(block, 0));
        return true;
    case READ:
        expect(block, handle_at(block, 0), double_word(block, 4));
        return true;
    case READ_ANDX:
        expect(block, handle_at(block, 4), double_word(block, 6) | double_word(block, 20) << 32);
        return true;
    case WRITE:
        return smb_transfer(unit, handle_at(block, 0), double_word(block, 4), block->bytes_at + 3,
                            word(block, 2));
    case WRITE_AND_CLOSE:
        return read_write_and_close(block);
    case WRITE_ANDX:
        return read_write_andx(block);
    case TRANSACTION:
        return read_transaction(block);
    case TRANSACTION_SECONDARY:
        return read_secondary(block);
    default:
        return true;
    }
}

static void read_opened(const struct block *block, struct smb_handle *handle, size_t at,
                        uint64_t size)
{
    if (block->words.length >= at + FID_LENGTH)
        smb_handle_opened(handle, slice_of(block->words.data + at, FID_LENGTH), size);
    else
        smb_handle_close(handle, block->unit->context, true);
}

static bool read_transaction_response(const struct block *block, struct smb_handle *handle)
{
    bool interim = !block->words.length && !load_le32(block->unit->head.data + 5);
    if (interim || word(block, 16) + word(block, 12) < word(block, 2))
        expect(block, handle, 0);
    return smb_transfer(block->unit, handle, 0, word(block, 14), word(block, 12));
}

/* A command that failed has no words, which then read as zero. */
static bool read_response(struct block *block, uint8_t command)
{
    const struct smb_unit *unit = block->unit;
    if (command == TREE_CONNECT_ANDX && block->words.length)
        smb_tree_connected(unit->smb, unit->tree,
                           slice_starts_with(block->bytes, SLICE("IPC")) ? KIND_PIPE : KIND_DISK);
    if (command == WRITE || command == WRITE_ANDX || command == LOCKING_ANDX ||
        (command >= SESSION_SETUP_ANDX && command <= TREE_CONNECT_ANDX))
        return true;
    struct smb_request request = smb_take_request(unit);
    struct smb_handle *handle = smb_handle_by_serial(unit->smb, request.handle);
    switch (command) {
    case OPEN:
    case CREATE:
        read_opened(block, handle, 0, double_word(block, 8));
        return true;
    case OPEN_ANDX:
        read_opened(block, handle, 4, double_word(block, 12));
        return true;
    case NT_CREATE_ANDX:
        read_opened(block, handle, 5, double_word(block, 55) | double_word(block, 59) << 32);
        return true;
    case CLOSE:
    case WRITE_AND_CLOSE:
        smb_handle_close(handle, unit->context, true);
        return true;
    case READ:
        return !block->words.length ||
               smb_transfer(unit, handle, request.offset, block->bytes_at + 3, word(block, 0));
    case READ_ANDX:
        return smb_transfer(unit, handle, request.offset, word(block, 12),
                            word(block, 10) | (size_t)word(block, 14) << 16);
    case TRANSACTION:
        return read_transaction_response(block, handle);
    default:
        return true;
    }
}

bool smb1_read(struct smb_unit *unit)
{
    const uint8_t *header = unit->head.data;
    if (!smb_begin_unit(unit, 1, header[9] & FLAG_RESPONSE))
        return true;
    unit->tree = load_le16(header + 24);
    unit->message = load_le16(header + 30) | (uint64_t)load_le16(header + 26) << 16;
    struct block block = {.unit = unit};
    uint8_t command = header[4];
    size_t at = SMB1_HEADER;
    for (unsigned i = 0; i < MAX_CHAIN; i++) {
        struct slice rest = slice_from(unit->head, at);
        uint8_t word_count;
        if (!cursor_u8(&rest, &word_count))
            return false;
        block.words = slice_head(rest, 2UL * word_count);
        block.bytes_at = at + 1 + 2UL * word_count + 2;
        block.bytes = slice_from(unit->head, block.bytes_at);
        if (!(unit->context->direction == TO_SERVER ? read_request : read_response)(&block,
                                                                                    command))
            return false;
        if (!is_chained(command) || block.words.length < 4 || block.words.data[0] == NO_COMMAND)
            return true;
        /* A chain that went back could loop. */
        if (word(&block, 2) <= at)
            return false;
        command = block.words.data[0];
        at = word(&block, 2);
    }
    return false;
}
