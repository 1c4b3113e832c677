/* Version 3 (RFC 1813), and version 2 (RFC 1094), whose procedures have other numbers. */
#include "nfs.h"
#include "numbers/nfs.h"

enum procedure {
    NOTHING,
    GETATTR,
    SETATTR,
    LOOKUP,
    ACCESS,
    READLINK,
    READ,
    WRITE,
    CREATE,
    MKDIR,
    SYMLINK,
    MKNOD,
    REMOVE,
    RMDIR,
    RENAME,
    LINK,
    READDIR,
    READDIRPLUS,
    FSSTAT,
    FSINFO,
    PATHCONF,
    COMMIT,
    UNKNOWN,
};

enum { HANDLE2_LENGTH = 32, FILE_SYNC = 2, ATTRIBUTES3_LENGTH = 84 };

static enum procedure procedure_of(const struct nfs_record *record)
{
    static const uint8_t second[] = {NOTHING, GETATTR, SETATTR, NOTHING, LOOKUP,  READLINK,
                                     READ,    NOTHING, WRITE,   CREATE,  REMOVE,  RENAME,
                                     LINK,    SYMLINK, MKDIR,   RMDIR,   READDIR, FSSTAT};
    if (record->version == 2)
        return record->procedure < COUNT_OF(second) ? second[record->procedure] : UNKNOWN;
    return MIN_OF(record->procedure, UNKNOWN);
}

static struct slice take_handle(struct xdr *xdr, uint32_t version)
{
    return version == 2 ? xdr_take(xdr, HANDLE2_LENGTH) : xdr_opaque(xdr);
}

void nfs3_read_call(struct nfs_message *message)
{
    struct xdr *xdr = &message->xdr;
    uint32_t version = message->record.version;
    enum procedure procedure = procedure_of(&message->record);
    struct nfs_subject subject = {0};
    uint64_t offset = 0;
    if (procedure != NOTHING && procedure != UNKNOWN)
        subject.handle = take_handle(xdr, version);
    if (procedure == READ || procedure == WRITE)
        offset = version == 2 ? xdr_word(xdr) : xdr_hyper(xdr);
    if (procedure == READ && !xdr->failed) {
        nfs_read_requested(message, subject.handle, offset);
        return;
    }
    if (procedure == WRITE && version == 3) {
        xdr_word(xdr);
        nfs_write_requested(message, subject.handle, offset, xdr_word(xdr) == FILE_SYNC);
        return;
    }
    counter_add(message->context->counters, COUNTER_NFS_OLD_WRITES, procedure == WRITE);
    if (procedure == COMMIT)
        nfs_commit_requested(message, subject.handle);
    if (procedure == LOOKUP || procedure == CREATE || procedure == MKDIR ||
        (procedure >= REMOVE && procedure <= RENAME))
        subject.name = xdr_opaque(xdr);
    if (procedure == GETATTR || procedure == ACCESS || procedure == WRITE ||
        procedure == READDIRPLUS || procedure == COMMIT)
        subject.name = nfs_name_of(message->nfs, subject.handle);
    if (procedure == RENAME) {
        take_handle(xdr, version);
        subject.new_name = xdr_opaque(xdr);
    }
    nfs_call_begin(message, subject, true);
}

static void skip_attributes(struct xdr *xdr)
{
    if (xdr_word(xdr))
        xdr_take(xdr, ATTRIBUTES3_LENGTH);
}

static void read_entries(struct nfs_message *message)
{
    struct xdr *xdr = &message->xdr;
    skip_attributes(xdr);
    xdr_skip(xdr, "2");
    while (xdr_word(xdr)) {
        xdr_skip(xdr, "2");
        struct slice name = xdr_opaque(xdr);
        xdr_skip(xdr, "2");
        skip_attributes(xdr);
        if (xdr_word(xdr))
            nfs_name_learn(message, xdr_opaque(xdr), name);
    }
}

/* Version 2 does not say where a file ends, but its attributes have the size. */
static void read_data2(struct nfs_message *message, const struct nfs_call *call)
{
    xdr_skip(&message->xdr, "5");
    uint32_t size = xdr_word(&message->xdr);
    xdr_skip(&message->xdr, "92");
    struct xdr ahead = message->xdr;
    nfs_read_answered(message, call, call->offset + xdr_word(&ahead) >= size);
}

void nfs3_read_reply(struct nfs_message *message, struct nfs_call *call)
{
    struct xdr *xdr = &message->xdr;
    struct nfs_record *record = &call->logged.record;
    enum procedure procedure = procedure_of(record);
    message->record.status = procedure == NOTHING ? 0 : xdr_word(xdr);
    message->record.has_status = !xdr->failed;
    if (message->record.status || xdr->failed)
        return;
    if (procedure == READ && record->version == 2) {
        read_data2(message, call);
    } else if (procedure == READ) {
        skip_attributes(xdr);
        xdr_word(xdr);
        nfs_read_answered(message, call, xdr_word(xdr));
    } else if (procedure == READDIRPLUS) {
        read_entries(message);
    } else if (procedure == LOOKUP ||
               (procedure == CREATE && (record->version == 2 || xdr_word(xdr)))) {
        struct slice handle = take_handle(xdr, record->version);
        nfs_name_learn(message, handle, nfs_file_name(&call->logged));
        if (procedure == LOOKUP)
            record->handle_hash = nfs_hash(handle);
    }
}
