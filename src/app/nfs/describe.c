/* EVE's rpc and nfs objects. */
#include "nfs.h"
#include "numbers/nfs.h"
#include "wire/snapshot.h"

static void describe_procedure(struct text *json, const struct nfs_record *record)
{
    static const char *const second[] = {"NULL",     "GETATTR", "SETATTR",    "ROOT",    "LOOKUP",
                                         "READLINK", "READ",    "WRITECACHE", "WRITE",   "CREATE",
                                         "REMOVE",   "RENAME",  "LINK",       "SYMLINK", "MKDIR",
                                         "RMDIR",    "READDIR", "STATFS"};
    static const char *const third[] = {
        "NULL",    "GETATTR",     "SETATTR", "LOOKUP", "ACCESS",   "READLINK", "READ",   "WRITE",
        "CREATE",  "MKDIR",       "SYMLINK", "MKNOD",  "REMOVE",   "RMDIR",    "RENAME", "LINK",
        "READDIR", "READDIRPLUS", "FSSTAT",  "FSINFO", "PATHCONF", "COMMIT"};
    static const char *const fourth[] = {
        [6] = "CREATE", [25] = "READ", [28] = "REMOVE", [29] = "RENAME", [38] = "WRITE"};
    if (record->version == 2)
        json_named(json, "procedure", second, COUNT_OF(second), record->procedure);
    else if (record->version == 3)
        json_named(json, "procedure", third, COUNT_OF(third), record->procedure);
    else
        json_named(json, "procedure", fourth, COUNT_OF(fourth), record->procedure);
}

static const struct sparse_name statuses[] = {
    {0, "OK"},
    {1, "ERR_PERM"},
    {2, "ERR_NOENT"},
    {5, "ERR_IO"},
    {6, "ERR_NXIO"},
    {13, "ERR_ACCES"},
    {17, "ERR_EXIST"},
    {18, "ERR_XDEV"},
    {19, "ERR_NODEV"},
    {20, "ERR_NOTDIR"},
    {21, "ERR_ISDIR"},
    {22, "ERR_INVAL"},
    {27, "ERR_FBIG"},
    {28, "ERR_NOSPC"},
    {30, "ERR_ROFS"},
    {31, "ERR_MLINK"},
    {63, "ERR_NAMETOOLONG"},
    {66, "ERR_NOTEMPTY"},
    {69, "ERR_DQUOT"},
    {70, "ERR_STALE"},
    {71, "ERR_REMOTE"},
    {10001, "ERR_BADHANDLE"},
    {10002, "ERR_NOT_SYNC"},
    {10003, "ERR_BAD_COOKIE"},
    {10004, "ERR_NOTSUPP"},
    {10005, "ERR_TOOSMALL"},
    {10006, "ERR_SERVERFAULT"},
    {10007, "ERR_BADTYPE"},
    {10008, "ERR_JUKEBOX"},
};

static void describe_rpc(struct text *json, const struct nfs_record *record, struct slice machine)
{
    static const char *const flavors[] = {"NULL", "UNIX", "SHORT", "DH", [AUTH_GSS] = "GSS"};
    json_open_object(json, "rpc");
    json_number(json, "xid", record->xid);
    if (record->answered)
        json_string(json, "status", record->denied ? "DENIED" : "ACCEPTED");
    json_named(json, "auth_type", flavors, COUNT_OF(flavors), record->flavor);
    if (record->flavor == AUTH_UNIX) {
        json_open_object(json, "creds");
        json_bytes(json, "machine_name", machine);
        json_number(json, "uid", record->uid);
        json_number(json, "gid", record->gid);
        json_close_object(json);
    }
    json_close_object(json);
}

static void describe_transfer(struct text *json, const struct nfs_record *record)
{
    json_open_object(json, record->writes ? "write" : "read");
    json_bool(json, "first", true);
    json_bool(json, "last", record->last);
    json_number(json, "last_xid", record->last_xid);
    json_number(json, "chunks", record->chunks);
    json_close_object(json);
}

void nfs_describe(const struct message *message, const struct proto_config *config,
                  struct text *json)
{
    (void)config;
    struct nfs_record record;
    if (!snapshot_read(message, BUFFER_NFS_RECORD, &record, sizeof record))
        return;
    const struct field *field = message_find(message, BUFFER_NFS_NAMES);
    struct slice rest = field ? field->value : SLICE(""), names[NAME_COUNT];
    for (size_t i = 0; i < NAME_COUNT; i++) {
        names[i] = slice_head(rest, record.name_lengths[i]);
        rest = slice_from(rest, record.name_lengths[i]);
    }
    describe_rpc(json, &record, names[NAME_MACHINE]);
    json_open_object(json, "nfs");
    json_number(json, "version", record.version);
    describe_procedure(json, &record);
    json_bytes(json, "filename", names[NAME_FILE]);
    if (record.has_handle) {
        json_raw(json, "hhash", SLICE("\""));
        text_format(json, "%x\"", record.handle_hash);
    }
    json_number(json, "id", message->transaction + 1);
    json_bool(json, "file_tx", record.is_file);
    json_string(json, "type", record.answered ? "response" : "request");
    if (record.has_status)
        json_coded(json, "status", statuses, COUNT_OF(statuses), record.status);
    if (record.is_file)
        describe_transfer(json, &record);
    if (record.renames) {
        json_open_object(json, "rename");
        json_bytes(json, "from", names[NAME_FILE]);
        json_bytes(json, "to", names[NAME_NEW]);
        json_close_object(json);
    }
    json_close_object(json);
}
