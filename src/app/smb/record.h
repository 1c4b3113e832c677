/* What is logged of a command: the bytes of BUFFER_SMB_RECORD and BUFFER_SMB_NOTES. */
#pragma once

#include "../dcerpc/rpc.h"

#define SMB_UNKNOWN_NAME SLICE("<unknown>")

enum { SMB_FILE_ID = 16 };

enum smb_status_form { STATUS_ABSENT, STATUS_NT, STATUS_DOS };

/* In the order of the choices of EVE's `types` option. */
enum smb_record_kind {
    RECORD_FILE,
    RECORD_TREE_CONNECT,
    RECORD_NEGOTIATE,
    RECORD_DCERPC,
    RECORD_CREATE,
    RECORD_SESSION_SETUP,
    RECORD_IOCTL,
    RECORD_RENAME,
    RECORD_SET_INFO,
    RECORD_GENERIC,
    RECORD_NONE, /* a request that is not logged */
};

/* What the server chose. */
struct smb_dialect {
    uint32_t largest[2]; /* write and read, by direction; 0 if unknown */
    uint16_t number;     /* of SMB 2, or 0 */
    uint8_t name_length; /* of SMB 1 */
    uint8_t name[41];
};

struct smb_record {
    struct rpc_envelope header;
    struct smb_dialect dialect;
    uint64_t times[4], size; /* of an opened file */
    uint32_t detail;         /* a disposition, a control code, a share's type or a subcommand */
    uint8_t id[SMB_FILE_ID]; /* of the file, or the server's GUID */
    uint8_t id_length;
    uint8_t kind;
    bool directory, deletes, pipes;
};

/* A note is its tag, a length of two bytes, and its text. */
enum smb_note {
    NOTE_NAME, /* of a file or a tree */
    NOTE_NEW_NAME,
    NOTE_SHARE,
    NOTE_DIALECT,
    NOTE_CLIENT_GUID,
    NOTE_DOMAIN,
    NOTE_USER,
    NOTE_HOST,
    NOTE_NTLM_VERSION,
    NOTE_REALM,
    NOTE_SERVICE_NAME,
    /* Each of these is followed by the server's. */
    NOTE_SERVICE,
    NOTE_SYSTEM = NOTE_SERVICE + 2,
    NOTE_MANAGER = NOTE_SYSTEM + 2,
};

/* Takes the next note that has this tag. */
static inline bool smb_note_next(struct slice *notes, unsigned wanted, struct slice *text)
{
    uint8_t tag;
    uint16_t length;
    while (cursor_u8(notes, &tag) && cursor_le16(notes, &length) &&
           cursor_take(notes, length, text))
        if (tag == wanted)
            return true;
    return false;
}

/* describe.c */
void smb_describe(const struct message *message, const struct proto_config *config,
                  struct text *json);
void smb_log(const struct message *message, const struct proto_config *config,
             struct proto_log *log);

/* words.c */
void smb_describe_command(struct text *json, const struct rpc_envelope *header);
void smb_describe_status(struct text *json, const struct rpc_envelope *header);
void smb_describe_function(struct text *json, uint32_t code);

/* settings.c. Each pair is in the order of the directions: writes, then reads. */
enum smb_setting {
    SMB_MOST_REQUESTS,
    SMB_LARGEST,
    SMB_QUEUE_SIZE = SMB_LARGEST + 2,
    SMB_QUEUE_COUNT = SMB_QUEUE_SIZE + 2,
    SMB_LOGGED_KINDS = SMB_QUEUE_COUNT + 2, /* a bit for each */
};

extern const struct setting_row smb_settings[], smb_log_settings[];
bool smb_configure(struct proto_config *config, const struct setting *node, struct error *error);
bool smb_configure_log(struct proto_config *config, const struct setting *node,
                       struct error *error);
