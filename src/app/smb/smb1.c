/* SMB 1. Offsets are those of [MS-CIFS] 2.2.4, counted from a command's first parameter word. */
#include "numbers/smb.h"
#include "smb.h"

enum command {
    OPEN = 0x02,
    CREATE = 0x03,
    CLOSE = 0x04,
    RENAME = 0x07,
    READ = 0x0a,
    WRITE = 0x0b,
    LOCKING_ANDX = 0x24,
    TRANSACTION = 0x25,
    TRANSACTION_SECONDARY = 0x26,
    WRITE_AND_CLOSE = 0x2c,
    OPEN_ANDX = 0x2d,
    READ_ANDX = 0x2e,
    WRITE_ANDX = 0x2f,
    TRANSACTION2 = 0x32,
    NEGOTIATE = SMB1_NEGOTIATE,
    SESSION_SETUP_ANDX = 0x73,
    LOGOFF_ANDX = 0x74,
    TREE_CONNECT_ANDX = 0x75,
    NT_CREATE_ANDX = 0xa2,
    NT_CANCEL = 0xa4,
    NO_COMMAND = 0xff,
};

enum { FLAG_RESPONSE = 0x80, FLAG_NT_STATUS = 0x4000, FLAG_UNICODE = 0x8000, FID_LENGTH = 2 };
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
    bool has_names = is_chained(command) || command == OPEN || command == CREATE ||
                     command == RENAME || command == NEGOTIATE ||
                     (command == TRANSACTION2 && !(header[9] & FLAG_RESPONSE));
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

static void note_string(const struct smb_unit *unit, unsigned tag, struct slice *rest)
{
    smb_unit_note(unit, tag, smb_text(unit->context, take_string(unit, rest)));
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
    block->unit->request->handle = smb_handle_serial(handle);
    block->unit->request->offset = offset;
}

static void read_negotiation(const struct block *block)
{
    enum { DIALECT_FORMAT = 2 };
    smb_negotiation_begin(block->unit);
    struct slice rest = block->bytes;
    bool valid = true;
    for (uint8_t format; cursor_u8(&rest, &format);) {
        struct slice dialect = slice_split(&rest, 0);
        valid &= format == DIALECT_FORMAT && dialect.length;
        smb_unit_note(block->unit, NOTE_DIALECT, dialect);
    }
    if (!valid)
        proto_anomaly(block->unit->context, COUNTER_SMB_MALFORMED_DIALECTS);
}

static void read_choice(const struct block *block)
{
    const struct smb_unit *unit = block->unit;
    struct smb_dialect *dialect = &unit->smb->dialect;
    struct slice notes = bytes_slice(&unit->request->notes), name;
    unit->smb->negotiating = 0;
    for (unsigned i = 0; block->words.length && smb_note_next(&notes, NOTE_DIALECT, &name); i++) {
        if (i != word(block, 0))
            continue;
        *dialect =
            (struct smb_dialect){.name_length = (uint8_t)MIN_OF(name.length, sizeof dialect->name)};
        memcpy(dialect->name, name.data, dialect->name_length);
    }
    if (block->bytes.length >= SMB_FILE_ID)
        smb_record_id(&unit->request->record, block->bytes);
}

/* The sender's operating system and LAN manager, which follow what proves who it is. */
static void read_login(const struct block *block)
{
    enum { PASSWORD_WORDS = 26, TOKEN_RESPONSE_WORDS = 8 };
    const struct smb_unit *unit = block->unit;
    enum direction direction = unit->context->direction;
    struct slice rest = block->bytes;
    if (direction == TO_CLIENT) {
        unit->request->record.header.session = unit->smb->carrier.envelopes[TO_CLIENT].session;
        rest = slice_from(rest, block->words.length == TOKEN_RESPONSE_WORDS ? word(block, 6) : 0);
    } else {
        smb_login(unit, slice_head(rest, word(block, 14)));
        rest = slice_from(rest, word(block, 14));
    }
    if (direction == TO_SERVER && block->words.length == PASSWORD_WORDS) {
        rest = slice_from(rest, word(block, 16));
        take_string(unit, &rest); /* the account, and then its domain */
        take_string(unit, &rest);
    }
    if (!block->words.length)
        return;
    note_string(unit, NOTE_SYSTEM + direction, &rest);
    note_string(unit, NOTE_MANAGER + direction, &rest);
}

static void read_rename(const struct block *block)
{
    smb_record_begin(block->unit, RECORD_RENAME);
    struct slice rest =
        slice_from(block->bytes, 1); /* each name follows a byte that gives its format */
    note_string(block->unit, NOTE_NAME, &rest);
    rest = slice_from(rest, 1);
    note_string(block->unit, NOTE_NEW_NAME, &rest);
}

/* Renamings and deletions, by handle or by path: [MS-CIFS] 2.2.6.7 and 2.2.6.9. */
static void read_transaction2(const struct block *block)
{
    enum { SET_PATH = 6, SET_FILE = 8, AT_PATH = 6, AT_NEW_NAME = 12 };
    enum { DISPOSITION = 0x102, NT_RENAME = 1010, NT_DISPOSITION = 1013 };
    const struct smb_unit *unit = block->unit;
    uint16_t subcommand = word(block, 28);
    struct slice parameters = slice_head(slice_from(unit->head, word(block, 20)), word(block, 18));
    struct slice data = slice_head(slice_from(unit->head, word(block, 24)), word(block, 22));
    if ((subcommand != SET_PATH && subcommand != SET_FILE) || parameters.length < 4 || !data.length)
        return;
    struct slice id = slice_head(parameters, subcommand == SET_FILE ? FID_LENGTH : 0);
    uint16_t level = load_le16(parameters.data + id.length);
    if (level != NT_RENAME && level != DISPOSITION && level != NT_DISPOSITION)
        return;
    struct smb_record *record =
        smb_change_begin(unit, level == NT_RENAME ? RECORD_RENAME : RECORD_SET_INFO,
                         id.length ? smb_handle_by_id(unit, id) : NULL, id);
    record->detail = subcommand;
    record->deletes = data.data[0] & 1;
    if (!id.length)
        smb_unit_note(unit, NOTE_NAME, smb_text(unit->context, slice_from(parameters, AT_PATH)));
    if (level == NT_RENAME)
        smb_unit_note(unit, NOTE_NEW_NAME, smb_text(unit->context, slice_from(data, AT_NEW_NAME)));
}

static void read_tree_request(const struct block *block)
{
    struct slice rest = slice_from(block->bytes, word(block, 6));
    struct slice path = smb_text(block->unit->context, take_string(block->unit, &rest));
    /* Suricata shows the path of SMB 1 without its first backslash. */
    smb_tree_requested(block->unit, slice_from(path, path.length > 1), slice_split(&rest, 0));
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
    smb_take_request(block->unit, TRANSACTION);
    struct smb_handle *handle =
        smb_handle_by_serial(block->unit->smb, block->unit->request->handle);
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
    case NEGOTIATE:
        read_negotiation(block);
        return true;
    case RENAME:
        read_rename(block);
        return true;
    case TRANSACTION2:
        read_transaction2(block);
        return true;
    case SESSION_SETUP_ANDX:
        read_login(block);
        return true;
    case TREE_CONNECT_ANDX:
        read_tree_request(block);
        return true;
    case OPEN:
    case CREATE:
    case OPEN_ANDX:
    case NT_CREATE_ANDX:
        if (command == NT_CREATE_ANDX)
            smb_create_requested(unit, (uint32_t)double_word(block, 35),
                                 (uint32_t)double_word(block, 39));
        else
            smb_record_begin(unit, RECORD_GENERIC);
        smb_handle_requested(unit, take_string(unit, &rest));
        block->after_open = true;
        return true;
    case CLOSE:
        smb_handle_closing(unit, handle_at(block, 0));
        break;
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
        break;
    }
    /* A client that gives up an opportunistic lock gets no response. */
    if (command == NT_CANCEL ||
        (command == LOCKING_ANDX && (word(block, 6) & 2) && !double_word(block, 12)))
        unit->request->sequel = SEQUEL_NO_RESPONSE;
    smb_record_begin(unit, RECORD_GENERIC);
    return true;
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
        block->unit->request->sequel = SEQUEL_ANOTHER_RESPONSE;
    return smb_transfer(block->unit, handle, 0, word(block, 14), word(block, 12));
}

static void read_tree_response(const struct block *block)
{
    struct slice rest = block->bytes, service = slice_split(&rest, 0);
    block->unit->request->record.pipes = false;
    if (!block->words.length)
        return;
    smb_unit_note(block->unit, NOTE_SERVICE + TO_CLIENT, service);
    smb_tree_connected(block->unit,
                       slice_starts_with(service, SLICE("IPC")) ? KIND_PIPE : KIND_DISK);
}

/* A command that failed has no words, which then read as zero. */
static bool read_response(struct block *block, uint8_t command)
{
    const struct smb_unit *unit = block->unit;
    smb_take_request(unit, command);
    struct smb_handle *handle = smb_handle_by_serial(unit->smb, unit->request->handle);
    switch (command) {
    case NEGOTIATE:
        read_choice(block);
        return true;
    case SESSION_SETUP_ANDX:
        read_login(block);
        return true;
    case TREE_CONNECT_ANDX:
        read_tree_response(block);
        return true;
    case WRITE:
    case WRITE_ANDX:
        smb_write_answered(unit);
        return true;
    case OPEN:
    case CREATE:
        read_opened(block, handle, 0, double_word(block, 8));
        return true;
    case OPEN_ANDX:
        read_opened(block, handle, 4, double_word(block, 12));
        return true;
    case NT_CREATE_ANDX:
        if (block->words.length >= 55)
            smb_create_answered(unit, slice_of(block->words.data + 5, FID_LENGTH),
                                block->words.data + 11, load_le64(block->words.data + 47));
        read_opened(block, handle, 5, double_word(block, 55) | double_word(block, 59) << 32);
        return true;
    case CLOSE:
    case WRITE_AND_CLOSE:
        smb_handle_close(handle, unit->context, true);
        return true;
    case READ:
        return !block->words.length || smb_transfer(unit, handle, unit->request->offset,
                                                    block->bytes_at + 3, word(block, 0));
    case READ_ANDX:
        return smb_transfer(unit, handle, unit->request->offset, word(block, 12),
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
    unit->tree = load_le16(header + 24);
    struct rpc_envelope envelope = {
        .session = load_le16(header + 28),
        .tree = unit->tree,
        .status = load_le32(header + 5),
        .version = 1,
        .status_form = load_le16(header + 10) & FLAG_NT_STATUS ? STATUS_NT : STATUS_DOS};
    if (!smb_begin_unit(unit, envelope, header[9] & FLAG_RESPONSE))
        return true;
    /* A negotiation may be answered in SMB 2, whose first message has the number 0. */
    unit->message = header[4] == NEGOTIATE
                        ? 0
                        : load_le16(header + 30) | (uint64_t)load_le16(header + 26) << 16;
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
        smb_command_begin(unit, command);
        bool valid =
            (unit->context->direction == TO_SERVER ? read_request : read_response)(&block, command);
        smb_command_end(unit);
        if (!valid)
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
