/* The names of commands, statuses ([MS-ERREF] 2.3) and control codes ([MS-FSCC] 2.3) in the log. */
#include "record.h"
#include "wire/snapshot.h"

static const char *const smb1_commands[] = {[0x00] = "CREATE_DIRECTORY",
                                            [0x01] = "DELETE_DIRECTORY",
                                            [0x02] = "OPEN",
                                            [0x03] = "CREATE",
                                            [0x04] = "CLOSE",
                                            [0x05] = "FLUSH",
                                            [0x06] = "DELETE",
                                            [0x07] = "RENAME",
                                            [0x08] = "QUERY_INFORMATION",
                                            [0x09] = "SET_INFORMATION",
                                            [0x0a] = "READ",
                                            [0x0b] = "WRITE",
                                            [0x0c] = "LOCK_BYTE_RANGE",
                                            [0x0d] = "UNLOCK_BYTE_RANGE",
                                            [0x0e] = "CREATE_TEMPORARY",
                                            [0x0f] = "CREATE_NEW",
                                            [0x10] = "CHECK_DIRECTORY",
                                            [0x11] = "PROCESS_EXIT",
                                            [0x12] = "SEEK",
                                            [0x13] = "LOCK_AND_READ",
                                            [0x14] = "WRITE_AND_UNLOCK",
                                            [0x1a] = "READ_RAW",
                                            [0x1b] = "READ_MPX",
                                            [0x1c] = "READ_MPX_SECONDARY",
                                            [0x1d] = "WRITE_RAW",
                                            [0x1e] = "WRITE_MPX",
                                            [0x1f] = "WRITE_MPX_SECONDARY",
                                            [0x20] = "WRITE_COMPLETE",
                                            [0x21] = "QUERY_SERVER",
                                            [0x22] = "SET_INFORMATION2",
                                            [0x23] = "QUERY_INFORMATION2",
                                            [0x24] = "LOCKING_ANDX",
                                            [0x25] = "TRANS",
                                            [0x26] = "TRANS_SECONDARY",
                                            [0x27] = "IOCTL",
                                            [0x28] = "IOCTL_SECONDARY",
                                            [0x29] = "COPY",
                                            [0x2a] = "MOVE",
                                            [0x2b] = "ECHO",
                                            [0x2c] = "WRITE_AND_CLOSE",
                                            [0x2d] = "OPEN_ANDX",
                                            [0x2e] = "READ_ANDX",
                                            [0x2f] = "WRITE_ANDX",
                                            [0x30] = "NEW_FILE_SIZE",
                                            [0x31] = "CLOSE_AND_TREE_DISC",
                                            [0x32] = "TRANS2",
                                            [0x33] = "TRANS2_SECONDARY",
                                            [0x34] = "FIND_CLOSE2",
                                            [0x35] = "FIND_NOTIFY_CLOSE",
                                            [0x70] = "TREE_CONNECT",
                                            [0x71] = "TREE_DISCONNECT",
                                            [0x72] = "NEGOTIATE_PROTOCOL",
                                            [0x73] = "SESSION_SETUP_ANDX",
                                            [0x74] = "LOGOFF_ANDX",
                                            [0x75] = "TREE_CONNECT_ANDX",
                                            [0x80] = "QUERY_INFO_DISK",
                                            [0x81] = "SEARCH",
                                            [0x82] = "FIND",
                                            [0x83] = "FIND_UNIQUE",
                                            [0x84] = "FIND_CLOSE",
                                            [0xa0] = "NT_TRANS",
                                            [0xa1] = "NT_TRANS_SECONDARY",
                                            [0xa2] = "NT_CREATE_ANDX",
                                            [0xa4] = "NT_CANCEL",
                                            [0xa5] = "NT_RENAME",
                                            [0xc0] = "OPEN_PRINT_FILE",
                                            [0xc1] = "WRITE_PRINT_FILE",
                                            [0xc2] = "CLOSE_PRINT_FILE",
                                            [0xc3] = "GET_PRINT_QUEUE"};

static const char *const smb2_commands[] = {"NEGOTIATE_PROTOCOL",
                                            "SESSION_SETUP",
                                            "SESSION_LOGOFF",
                                            "TREE_CONNECT",
                                            "TREE_DISCONNECT",
                                            "CREATE",
                                            "CLOSE",
                                            "FLUSH",
                                            "READ",
                                            "WRITE",
                                            "LOCK",
                                            "IOCTL",
                                            "CANCEL",
                                            "KEEPALIVE",
                                            "FIND",
                                            "CHANGE_NOTIFY",
                                            "GET_INFO",
                                            "SET_INFO",
                                            "OPLOCK_BREAK"};

static const struct sparse_name statuses[] = {
    {0x0, "STATUS_SUCCESS"},
    {0x102, "STATUS_TIMEOUT"},
    {0x103, "STATUS_PENDING"},
    {0x104, "STATUS_REPARSE"},
    {0x105, "STATUS_MORE_ENTRIES"},
    {0x107, "STATUS_SOME_NOT_MAPPED"},
    {0x10b, "STATUS_NOTIFY_CLEANUP"},
    {0x10c, "STATUS_NOTIFY_ENUM_DIR"},
    {0x80000005, "STATUS_BUFFER_OVERFLOW"},
    {0x80000006, "STATUS_NO_MORE_FILES"},
    {0x8000001a, "STATUS_NO_MORE_ENTRIES"},
    {0x8000002d, "STATUS_STOPPED_ON_SYMLINK"},
    {0xc0000001, "STATUS_UNSUCCESSFUL"},
    {0xc0000002, "STATUS_NOT_IMPLEMENTED"},
    {0xc0000003, "STATUS_INVALID_INFO_CLASS"},
    {0xc0000004, "STATUS_INFO_LENGTH_MISMATCH"},
    {0xc0000005, "STATUS_ACCESS_VIOLATION"},
    {0xc0000008, "STATUS_INVALID_HANDLE"},
    {0xc000000d, "STATUS_INVALID_PARAMETER"},
    {0xc000000e, "STATUS_NO_SUCH_DEVICE"},
    {0xc000000f, "STATUS_NO_SUCH_FILE"},
    {0xc0000010, "STATUS_INVALID_DEVICE_REQUEST"},
    {0xc0000011, "STATUS_END_OF_FILE"},
    {0xc0000013, "STATUS_NO_MEDIA_IN_DEVICE"},
    {0xc0000016, "STATUS_MORE_PROCESSING_REQUIRED"},
    {0xc0000017, "STATUS_NO_MEMORY"},
    {0xc0000022, "STATUS_ACCESS_DENIED"},
    {0xc0000023, "STATUS_BUFFER_TOO_SMALL"},
    {0xc0000024, "STATUS_OBJECT_TYPE_MISMATCH"},
    {0xc0000033, "STATUS_OBJECT_NAME_INVALID"},
    {0xc0000034, "STATUS_OBJECT_NAME_NOT_FOUND"},
    {0xc0000035, "STATUS_OBJECT_NAME_COLLISION"},
    {0xc0000039, "STATUS_OBJECT_PATH_INVALID"},
    {0xc000003a, "STATUS_OBJECT_PATH_NOT_FOUND"},
    {0xc000003b, "STATUS_OBJECT_PATH_SYNTAX_BAD"},
    {0xc0000043, "STATUS_SHARING_VIOLATION"},
    {0xc0000044, "STATUS_QUOTA_EXCEEDED"},
    {0xc000004f, "STATUS_EAS_NOT_SUPPORTED"},
    {0xc0000052, "STATUS_NO_EAS_ON_FILE"},
    {0xc0000054, "STATUS_FILE_LOCK_CONFLICT"},
    {0xc0000055, "STATUS_LOCK_NOT_GRANTED"},
    {0xc0000056, "STATUS_DELETE_PENDING"},
    {0xc000005e, "STATUS_NO_LOGON_SERVERS"},
    {0xc0000061, "STATUS_PRIVILEGE_NOT_HELD"},
    {0xc0000064, "STATUS_NO_SUCH_USER"},
    {0xc000006a, "STATUS_WRONG_PASSWORD"},
    {0xc000006d, "STATUS_LOGON_FAILURE"},
    {0xc000006e, "STATUS_ACCOUNT_RESTRICTION"},
    {0xc000006f, "STATUS_INVALID_LOGON_HOURS"},
    {0xc0000070, "STATUS_INVALID_WORKSTATION"},
    {0xc0000071, "STATUS_PASSWORD_EXPIRED"},
    {0xc0000072, "STATUS_ACCOUNT_DISABLED"},
    {0xc0000073, "STATUS_NONE_MAPPED"},
    {0xc000007e, "STATUS_RANGE_NOT_LOCKED"},
    {0xc000007f, "STATUS_DISK_FULL"},
    {0xc000009a, "STATUS_INSUFFICIENT_RESOURCES"},
    {0xc00000a2, "STATUS_MEDIA_WRITE_PROTECTED"},
    {0xc00000ab, "STATUS_INSTANCE_NOT_AVAILABLE"},
    {0xc00000ac, "STATUS_PIPE_NOT_AVAILABLE"},
    {0xc00000ad, "STATUS_INVALID_PIPE_STATE"},
    {0xc00000ae, "STATUS_PIPE_BUSY"},
    {0xc00000b0, "STATUS_PIPE_DISCONNECTED"},
    {0xc00000b1, "STATUS_PIPE_CLOSING"},
    {0xc00000b5, "STATUS_IO_TIMEOUT"},
    {0xc00000ba, "STATUS_FILE_IS_A_DIRECTORY"},
    {0xc00000bb, "STATUS_NOT_SUPPORTED"},
    {0xc00000be, "STATUS_BAD_NETWORK_PATH"},
    {0xc00000c3, "STATUS_INVALID_NETWORK_RESPONSE"},
    {0xc00000c9, "STATUS_NETWORK_NAME_DELETED"},
    {0xc00000ca, "STATUS_NETWORK_ACCESS_DENIED"},
    {0xc00000cb, "STATUS_BAD_DEVICE_TYPE"},
    {0xc00000cc, "STATUS_BAD_NETWORK_NAME"},
    {0xc00000d0, "STATUS_REQUEST_NOT_ACCEPTED"},
    {0xc00000d4, "STATUS_NOT_SAME_DEVICE"},
    {0xc00000d9, "STATUS_PIPE_EMPTY"},
    {0xc00000df, "STATUS_NO_SUCH_DOMAIN"},
    {0xc00000e2, "STATUS_OPLOCK_NOT_GRANTED"},
    {0xc00000e3, "STATUS_INVALID_OPLOCK_PROTOCOL"},
    {0xc00000e5, "STATUS_INTERNAL_ERROR"},
    {0xc0000101, "STATUS_DIRECTORY_NOT_EMPTY"},
    {0xc0000103, "STATUS_NOT_A_DIRECTORY"},
    {0xc000011f, "STATUS_TOO_MANY_OPENED_FILES"},
    {0xc0000120, "STATUS_CANCELLED"},
    {0xc0000121, "STATUS_CANNOT_DELETE"},
    {0xc0000123, "STATUS_FILE_DELETED"},
    {0xc0000128, "STATUS_FILE_CLOSED"},
    {0xc0000133, "STATUS_TIME_DIFFERENCE_AT_DC"},
    {0xc0000148, "STATUS_INVALID_LEVEL"},
    {0xc000014b, "STATUS_PIPE_BROKEN"},
    {0xc000015b, "STATUS_LOGON_TYPE_NOT_GRANTED"},
    {0xc0000184, "STATUS_INVALID_DEVICE_STATE"},
    {0xc000018d, "STATUS_TRUSTED_RELATIONSHIP_FAILURE"},
    {0xc0000192, "STATUS_NETLOGON_NOT_STARTED"},
    {0xc0000193, "STATUS_ACCOUNT_EXPIRED"},
    {0xc0000199, "STATUS_NOLOGON_WORKSTATION_TRUST_ACCOUNT"},
    {0xc000019c, "STATUS_FS_DRIVER_REQUIRED"},
    {0xc0000203, "STATUS_USER_SESSION_DELETED"},
    {0xc0000205, "STATUS_INSUFF_SERVER_RESOURCES"},
    {0xc000020c, "STATUS_CONNECTION_DISCONNECTED"},
    {0xc0000224, "STATUS_PASSWORD_MUST_CHANGE"},
    {0xc0000225, "STATUS_NOT_FOUND"},
    {0xc0000234, "STATUS_ACCOUNT_LOCKED_OUT"},
    {0xc0000257, "STATUS_PATH_NOT_COVERED"},
    {0xc0000275, "STATUS_NOT_A_REPARSE_POINT"},
    {0xc00002f0, "STATUS_OBJECTID_NOT_FOUND"},
    {0xc000035c, "STATUS_NETWORK_SESSION_EXPIRED"},
};

static const struct sparse_name functions[] = {
    {0x60194, "FSCTL_DFS_GET_REFERRALS"},
    {0x601b0, "FSCTL_DFS_GET_REFERRALS_EX"},
    {0x90000, "FSCTL_REQUEST_OPLOCK_LEVEL_1"},
    {0x90004, "FSCTL_REQUEST_OPLOCK_LEVEL_2"},
    {0x90008, "FSCTL_REQUEST_BATCH_OPLOCK"},
    {0x90018, "FSCTL_LOCK_VOLUME"},
    {0x9001c, "FSCTL_UNLOCK_VOLUME"},
    {0x90028, "FSCTL_IS_VOLUME_MOUNTED"},
    {0x9002c, "FSCTL_IS_PATHNAME_VALID"},
    {0x9003c, "FSCTL_GET_COMPRESSION"},
    {0x90060, "FSCTL_FILESYSTEM_GET_STATISTICS"},
    {0x90064, "FSCTL_GET_NTFS_VOLUME_DATA"},
    {0x90073, "FSCTL_GET_RETRIEVAL_POINTERS"},
    {0x9008f, "FSCTL_FIND_FILES_BY_SID"},
    {0x90098, "FSCTL_SET_OBJECT_ID"},
    {0x9009c, "FSCTL_GET_OBJECT_ID"},
    {0x900a0, "FSCTL_DELETE_OBJECT_ID"},
    {0x900a4, "FSCTL_SET_REPARSE_POINT"},
    {0x900a8, "FSCTL_GET_REPARSE_POINT"},
    {0x900ac, "FSCTL_DELETE_REPARSE_POINT"},
    {0x900bc, "FSCTL_SET_OBJECT_ID_EXTENDED"},
    {0x900c0, "FSCTL_CREATE_OR_GET_OBJECT_ID"},
    {0x900c4, "FSCTL_SET_SPARSE"},
    {0x900d7, "FSCTL_SET_ENCRYPTION"},
    {0x900eb, "FSCTL_READ_FILE_USN_DATA"},
    {0x900ef, "FSCTL_WRITE_USN_CLOSE_RECORD"},
    {0x9027c, "FSCTL_GET_INTEGRITY_INFORMATION"},
    {0x90284, "FSCTL_QUERY_FILE_REGIONS"},
    {0x940cf, "FSCTL_QUERY_ALLOCATED_RANGES"},
    {0x94264, "FSCTL_OFFLOAD_READ"},
    {0x980c8, "FSCTL_SET_ZERO_DATA"},
    {0x98208, "FSCTL_FILE_LEVEL_TRIM"},
    {0x98268, "FSCTL_OFFLOAD_WRITE"},
    {0x98344, "FSCTL_DUPLICATE_EXTENTS_TO_FILE"},
    {0x9c040, "FSCTL_SET_COMPRESSION"},
    {0x9c280, "FSCTL_SET_INTEGRITY_INFORMATION"},
    {0x110018, "FSCTL_PIPE_WAIT"},
    {0x11400c, "FSCTL_PIPE_PEEK"},
    {0x11c017, "FSCTL_PIPE_TRANSCEIVE"},
    {0x140078, "FSCTL_SRV_REQUEST_RESUME_KEY"},
    {0x1401d4, "FSCTL_LMR_REQUEST_RESILIENCY"},
    {0x1401fc, "FSCTL_QUERY_NETWORK_INTERFACE_INFO"},
    {0x140204, "FSCTL_VALIDATE_NEGOTIATE_INFO"},
    {0x144064, "FSCTL_SRV_ENUMERATE_SNAPSHOTS"},
    {0x1440f2, "FSCTL_SRV_COPYCHUNK"},
    {0x1441bb, "FSCTL_SRV_READ_HASH"},
    {0x1480f2, "FSCTL_SRV_COPYCHUNK_WRITE"},
};

void smb_describe_command(struct text *json, const struct rpc_envelope *header)
{
    bool first = header->version == 1;
    const char *const *names = first ? smb1_commands : smb2_commands;
    size_t count = first ? COUNT_OF(smb1_commands) : COUNT_OF(smb2_commands);
    if (header->command >= count || !names[header->command]) {
        json_named(json, "command", NULL, 0, header->command);
        return;
    }
    json_raw(json, "command", first ? SLICE("\"SMB1_COMMAND_") : SLICE("\"SMB2_COMMAND_"));
    text_add_string(json, names[header->command]);
    text_add_char(json, '"');
}

/* A class and a code: [MS-CIFS] 2.2.2.4. */
static void describe_dos_status(struct text *json, unsigned class, unsigned code)
{
    enum { CLASS_DOS = 1, CLASS_SERVER = 2 };
    static const char *const dos[] = {"DOS_SUCCESS",
                                      "DOS_BAD_FUNC",
                                      "DOS_BAD_FILE",
                                      "DOS_BAD_PATH",
                                      "DOS_TOO_MANY_OPEN_FILES",
                                      "DOS_ACCESS_DENIED"};
    static const char *const server[] = {"SRV_SUCCESS", "SRV_ERROR",  "SRV_BADPW",
                                         "SRV_BADTYPE", "SRV_ACCESS", [91] = "SRV_BADUID"};
    if (class == CLASS_DOS) {
        json_named(json, "status", dos, COUNT_OF(dos), code);
    } else if (class == CLASS_SERVER) {
        json_named(json, "status", server, COUNT_OF(server), code);
    } else {
        json_raw(json, "status", SLICE("\""));
        text_format(json, "UNKNOWN_%02x_%04x\"", class, code);
    }
    json_raw(json, "status_code", SLICE("\""));
    text_format(json, "0x%04x\"", code);
}

void smb_describe_status(struct text *json, const struct rpc_envelope *header)
{
    if (header->status_form == STATUS_DOS)
        describe_dos_status(json, header->status & UINT8_MAX, header->status >> 16);
    if (header->status_form != STATUS_NT)
        return;
    json_coded(json, "status", statuses, COUNT_OF(statuses), header->status);
    json_raw(json, "status_code", header->status ? SLICE("\"") : SLICE("\"0x0\""));
    if (header->status)
        text_format(json, "0x%x\"", header->status);
}

void smb_describe_function(struct text *json, uint32_t code)
{
    json_coded(json, "function", functions, COUNT_OF(functions), code);
}
