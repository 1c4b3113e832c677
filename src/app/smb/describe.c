/* EVE's smb object. */
#include "numbers/smb.h"
#include "record.h"
#include "wire/snapshot.h"

static bool has_note(struct slice notes, unsigned tag)
{
    struct slice text;
    return smb_note_next(&notes, tag, &text);
}

static void describe_note(struct text *json, const char *key, struct slice notes, unsigned tag)
{
    struct slice text;
    if (smb_note_next(&notes, tag, &text))
        json_bytes(json, key, text);
}

/* The note, or `otherwise` if it is absent or empty. */
static struct slice note_or(struct slice notes, unsigned tag, struct slice otherwise)
{
    struct slice text;
    return smb_note_next(&notes, tag, &text) && text.length ? text : otherwise;
}

static void describe_dialect_number(struct text *json, const char *key, uint16_t number)
{
    static const struct sparse_name names[] = {
        {0x202, "2.02"}, {0x210, "2.10"}, {0x222, "2.22"}, {0x224, "2.24"}, {0x2ff, "2.??"},
        {0x300, "3.00"}, {0x302, "3.02"}, {0x310, "3.10"}, {0x311, "3.11"},
    };
    json_coded(json, key, names, COUNT_OF(names), number);
}

/* A GUID, or the two bytes of SMB 1. The order of the bytes is Suricata's. */
static void describe_id(struct text *json, const char *key, struct slice id)
{
    static const uint8_t order[SMB_FILE_ID] = {3, 2, 1,  0,  5,  4,  7,  6,
                                               9, 8, 11, 10, 15, 14, 13, 12};
    json_raw(json, key, SLICE("\""));
    for (size_t i = 0; i < id.length; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            text_add_char(json, '-');
        text_add_hex(
            json, slice_of(id.data + (id.length == SMB_FILE_ID ? order[i] : id.length - 1 - i), 1));
    }
    text_add_char(json, '"');
}

static void describe_negotiation(struct text *json, const struct smb_record *record,
                                 struct slice notes)
{
    struct slice text;
    if (has_note(notes, NOTE_DIALECT)) {
        json_open_array(json, "client_dialects");
        for (struct slice rest = notes; smb_note_next(&rest, NOTE_DIALECT, &text);) {
            uint16_t number;
            if (record->header.version == 1)
                json_bytes(json, NULL, text);
            else if (cursor_le16(&text, &number))
                describe_dialect_number(json, NULL, number);
        }
        json_close_array(json);
    }
    if (smb_note_next(&notes, NOTE_CLIENT_GUID, &text))
        describe_id(json, "client_guid", text);
    describe_id(json, "server_guid", slice_of(record->id, record->id_length));
    if (record->dialect.largest[TO_CLIENT])
        json_number(json, "max_read_size", record->dialect.largest[TO_CLIENT]);
    if (record->dialect.largest[TO_SERVER])
        json_number(json, "max_write_size", record->dialect.largest[TO_SERVER]);
}

static void describe_ntlm(struct text *json, struct slice notes)
{
    struct slice version;
    json_open_object(json, "ntlmssp");
    describe_note(json, "domain", notes, NOTE_DOMAIN);
    describe_note(json, "user", notes, NOTE_USER);
    describe_note(json, "host", notes, NOTE_HOST);
    if (smb_note_next(&notes, NOTE_NTLM_VERSION, &version) && version.length == 8) {
        const uint8_t *at = version.data;
        json_raw(json, "version", SLICE("\""));
        text_format(json, "%u.%u build %u rev %u\"", at[0], at[1], load_le16(at + 2), at[7]);
    }
    json_close_object(json);
}

static void describe_kerberos(struct text *json, struct slice notes)
{
    json_open_object(json, "kerberos");
    describe_note(json, "realm", notes, NOTE_REALM);
    if (has_note(notes, NOTE_SERVICE_NAME)) {
        json_open_array(json, "snames");
        for (struct slice name; smb_note_next(&notes, NOTE_SERVICE_NAME, &name);)
            json_bytes(json, NULL, name);
        json_close_array(json);
    }
    json_close_object(json);
}

static void describe_login(struct text *json, struct slice notes)
{
    if (has_note(notes, NOTE_DOMAIN))
        describe_ntlm(json, notes);
    if (has_note(notes, NOTE_REALM))
        describe_kerberos(json, notes);
    for (unsigned direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
        if (!has_note(notes, NOTE_SYSTEM + direction))
            continue;
        json_open_object(json, direction == TO_SERVER ? "request" : "response");
        describe_note(json, "native_os", notes, NOTE_SYSTEM + direction);
        describe_note(json, "native_lm", notes, NOTE_MANAGER + direction);
        json_close_object(json);
    }
}

static void describe_tree(struct text *json, const struct smb_record *record, struct slice notes)
{
    static const char *const types[] = {"UNKNOWN", "FILE", "PIPE", "PRINT"};
    describe_note(json, record->pipes ? "named_pipe" : "share", notes, NOTE_NAME);
    if (record->header.version != 1) {
        json_string(json, "share_type",
                    types[record->detail < COUNT_OF(types) ? record->detail : 0]);
        return;
    }
    json_open_object(json, "service");
    describe_note(json, "request", notes, NOTE_SERVICE + TO_SERVER);
    describe_note(json, "response", notes, NOTE_SERVICE + TO_CLIENT);
    json_close_object(json);
}

static void describe_access(struct text *json, const struct smb_record *record)
{
    json_string(json, "access", record->deletes ? "delete on close" : "normal");
}

static void describe_create(struct text *json, const struct smb_record *record, struct slice notes)
{
    static const char *const dispositions[] = {"FILE_SUPERSEDE", "FILE_OPEN",
                                               "FILE_CREATE",    "FILE_OPEN_IF",
                                               "FILE_OVERWRITE", "FILE_OVERWRITE_IF"};
    static const char *const times[] = {"created", "accessed", "modified", "changed"};
    const uint64_t ticks = 10000000, seconds_before_1970 = 11644473600;
    struct slice name = note_or(notes, NOTE_NAME, SLICE(""));
    json_bytes(json, record->directory && name.length ? "directory" : "filename",
               name.length ? name : SLICE("<share_root>"));
    json_string(json, "disposition",
                record->detail < COUNT_OF(dispositions) ? dispositions[record->detail] : "UNKNOWN");
    describe_access(json, record);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        json_number(json, times[i],
                    MAX_OF(record->times[i] / ticks, seconds_before_1970) - seconds_before_1970);
    json_number(json, "size", record->size);
}

static void describe_file(struct text *json, const struct smb_record *record, struct slice notes)
{
    enum { SET_PATH_INFO = 6 };
    struct slice name = note_or(notes, NOTE_NAME, SMB_UNKNOWN_NAME);
    if (record->kind == RECORD_CREATE) {
        describe_create(json, record, notes);
    } else if (record->kind == RECORD_RENAME) {
        json_open_object(json, "rename");
        json_bytes(json, "from", name);
        describe_note(json, "to", notes, NOTE_NEW_NAME);
        json_close_object(json);
    } else {
        json_bytes(json, "filename", name);
        describe_note(json, "share", notes, NOTE_SHARE);
    }
    if (record->kind == RECORD_SET_INFO)
        describe_access(json, record);
    if (record->kind == RECORD_SET_INFO && record->header.version == 1) {
        json_string(json, "subcmd",
                    record->detail == SET_PATH_INFO ? "SET_PATH_INFO" : "SET_FILE_INFO");
        json_string(json, "level_of_interest", "Set Disposition Information");
    }
    describe_id(json, "fuid", slice_of(record->id, record->id_length));
}

static void describe_header(struct text *json, const struct smb_record *record)
{
    const struct smb_dialect *dialect = &record->dialect;
    if (dialect->number)
        describe_dialect_number(json, "dialect", dialect->number);
    else
        json_bytes(json, "dialect",
                   dialect->name_length ? slice_of(dialect->name, dialect->name_length)
                                        : SLICE("unknown"));
    smb_describe_command(json, &record->header);
    smb_describe_status(json, &record->header);
    json_number(json, "session_id", record->header.session);
    json_number(json, "tree_id", record->header.tree);
}

void smb_describe(const struct message *message, const struct proto_config *config,
                  struct text *json)
{
    (void)config;
    struct smb_record record;
    if (!snapshot_read(message, BUFFER_SMB_RECORD, &record, sizeof record))
        return;
    const struct field *field = message_find(message, BUFFER_SMB_NOTES);
    struct slice notes = field ? field->value : SLICE("");
    json_open_object(json, "smb");
    json_number(json, "id", message->transaction + 1);
    describe_header(json, &record);
    switch (record.kind) {
    case RECORD_NEGOTIATE:
        describe_negotiation(json, &record, notes);
        break;
    case RECORD_SESSION_SETUP:
        describe_login(json, notes);
        break;
    case RECORD_TREE_CONNECT:
        describe_tree(json, &record, notes);
        break;
    case RECORD_FILE:
    case RECORD_CREATE:
    case RECORD_RENAME:
    case RECORD_SET_INFO:
        describe_file(json, &record, notes);
        break;
    case RECORD_IOCTL:
        smb_describe_function(json, record.detail);
        break;
    default:
        rpc_describe(message, json);
        break;
    }
    json_close_object(json);
}

void smb_log(const struct message *message, const struct proto_config *config,
             struct proto_log *log)
{
    struct smb_record record;
    uint64_t kinds = config->own[APP_SMB][SMB_LOGGED_KINDS];
    if (!snapshot_read(message, BUFFER_SMB_RECORD, &record, sizeof record) ||
        !(kinds >> record.kind & 1))
        return;
    smb_describe(message, config, log->begin(log));
    log->end(log);
}
