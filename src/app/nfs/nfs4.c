/*
 * Version 4 (RFC 7530 and RFC 8881), whose one procedure is a list of operations. Those that move
 * data or change a directory are transactions. The others are read for the handles that they name.
 */
#include "nfs.h"
#include "numbers/nfs.h"

enum operation {
    COMMIT = 5,
    CREATE = 6,
    GETFH = 10,
    LOCK = 12,
    LOOKUP = 15,
    OPEN = 18,
    PUTFH = 22,
    READ = 25,
    REMOVE = 28,
    RENAME = 29,
    RESTOREFH = 31,
    SAVEFH = 32,
    WRITE = 38,
};

enum { COMPOUND = 1, FILE_SYNC = 2 };

/* For xdr_skip. NULL if it is not parsed, or has code of its own. */
static const struct shape {
    const char *arguments, *results;
} shapes[] = {
    [3] = {"1", "2"},                                                      /* ACCESS */
    [4] = {"5", "4"},                                                      /* CLOSE */
    [COMMIT] = {"3", "2"},    [CREATE] = {NULL, "5a"}, [7] = {"2", ""},    /* DELEGPURGE */
    [8] = {"4", ""},                                                       /* DELEGRETURN */
    [9] = {"a", "ao"},                                                     /* GETATTR */
    [11] = {"o", "5"},                                                     /* LINK */
    [LOCK] = {NULL, "4"},     [13] = {"7o", ""},                           /* LOCKT */
    [14] = {"64", "4"},                                                    /* LOCKU */
    [LOOKUP] = {NULL, ""},    [16] = {"", ""},                             /* LOOKUPP */
    [17] = {"ao", ""},                                                     /* NVERIFY */
    [19] = {"1", ""},                                                      /* OPENATTR */
    [20] = {"5", "4"},                                                     /* OPEN_CONFIRM */
    [21] = {"7", "4"},                                                     /* OPEN_DOWNGRADE */
    [PUTFH] = {NULL, ""},     [23] = {"", ""},                             /* PUTPUBFH */
    [24] = {"", ""},                                                       /* PUTROOTFH */
    [26] = {"6a", NULL},                                                   /* READDIR */
    [27] = {"", "o"},                                                      /* READLINK */
    [REMOVE] = {NULL, "5"},   [RENAME] = {NULL, "55"}, [30] = {"2", ""},   /* RENEW */
    [RESTOREFH] = {NULL, ""}, [SAVEFH] = {NULL, ""},   [33] = {"o", NULL}, /* SECINFO */
    [34] = {"4ao", "a"},                                                   /* SETATTR */
    [35] = {"2o1oo1", "4"},                                                /* SETCLIENTID */
    [36] = {"4", ""},                                                      /* SETCLIENTID_CONFIRM */
    [37] = {"ao", ""},                                                     /* VERIFY */
    [WRITE] = {NULL, "4"},    [39] = {"2o", ""},                           /* RELEASE_LOCKOWNER */
    [45] = {"4", ""},                                                      /* FREE_STATEID */
    [52] = {"1", NULL},                                                    /* SECINFO_NO_NAME */
    [53] = {"8", "9"},                                                     /* SEQUENCE */
    [58] = {"1", ""},                                                      /* RECLAIM_COMPLETE */
};

/* What the operations so far have chosen. */
struct place {
    struct slice handle, saved;
    struct slice name; /* that was looked up or opened, and whose handle GETFH will bring */
};

static bool skip_operation(struct xdr *xdr, uint32_t operation, bool reply)
{
    if (operation >= COUNT_OF(shapes))
        return false;
    const char *shape = reply ? shapes[operation].results : shapes[operation].arguments;
    if (shape)
        xdr_skip(xdr, shape);
    return shape;
}

/* Gives the name, which is empty if the file is claimed by its handle. */
static struct slice read_open(struct xdr *xdr)
{
    static const char *const creations[] = {"ao", "ao", "2", "2ao"};
    static const struct claim {
        const char *before;
        bool named;
    } claims[] = {{"", true},  {"1", false}, {"4", true}, {"", true},
                  {"", false}, {"4", false}, {"", false}};
    xdr_skip(xdr, "5o");
    if (xdr_word(xdr))
        xdr_skip(xdr, creations[xdr_word(xdr) % COUNT_OF(creations)]);
    const struct claim *claim = &claims[xdr_word(xdr) % COUNT_OF(claims)];
    xdr_skip(xdr, claim->before);
    return claim->named ? xdr_opaque(xdr) : SLICE("");
}

static void skip_open_result(struct xdr *xdr)
{
    enum { READ_DELEGATION = 1, WRITE_DELEGATION = 2, REFUSAL = 3 };
    xdr_skip(xdr, "451a");
    uint32_t delegation = xdr_word(xdr);
    if (delegation == READ_DELEGATION || delegation == WRITE_DELEGATION)
        xdr_skip(xdr, delegation == READ_DELEGATION ? "53o" : "533o");
    /* The reasons 1 and 2 say whether the server will offer one later. */
    if (delegation == REFUSAL && xdr_word(xdr) - 1 < 2)
        xdr_word(xdr);
}

static void read_change(struct nfs_message *message, struct place *place, uint32_t operation)
{
    enum { BLOCK_DEVICE = 3, CHARACTER_DEVICE = 4, SYMBOLIC_LINK = 5 };
    struct xdr *xdr = &message->xdr;
    uint32_t type = operation == CREATE ? xdr_word(xdr) : 0;
    if (type >= BLOCK_DEVICE && type <= SYMBOLIC_LINK)
        xdr_skip(xdr, type == SYMBOLIC_LINK ? "o" : "2");
    struct nfs_subject subject = {.handle = place->handle, .name = xdr_opaque(xdr)};
    if (operation == RENAME)
        subject.new_name = xdr_opaque(xdr);
    if (operation == CREATE)
        xdr_skip(xdr, "ao");
    nfs_call_begin(message, subject, true);
}

static void read_transfer(struct nfs_message *message, const struct place *place,
                          uint32_t operation)
{
    xdr_skip(&message->xdr, "4");
    uint64_t offset = xdr_hyper(&message->xdr);
    uint32_t how = xdr_word(&message->xdr);
    /* A file that this compound opened has no handle yet, so its name stands for one. */
    struct slice handle = place->name.length ? place->name : place->handle;
    nfs_name_learn(message, place->name, place->name);
    if (operation == WRITE)
        nfs_write_requested(message, handle, offset, how == FILE_SYNC);
    else if (!message->xdr.failed)
        nfs_read_requested(message, handle, offset);
}

static bool read_arguments(struct nfs_message *message, struct place *place, uint32_t operation)
{
    struct xdr *xdr = &message->xdr;
    message->record.procedure = operation;
    switch (operation) {
    case PUTFH:
    case RESTOREFH:
        place->handle = operation == PUTFH ? xdr_opaque(xdr) : place->saved;
        place->name = SLICE("");
        return true;
    case SAVEFH:
        place->saved = place->handle;
        return true;
    case LOOKUP:
    case OPEN:
        place->name = operation == OPEN ? read_open(xdr) : xdr_opaque(xdr);
        return true;
    case GETFH:
        nfs_call_begin(message, (struct nfs_subject){.name = place->name}, false);
        return true;
    case LOCK:
        xdr_skip(xdr, "6");
        xdr_skip(xdr, xdr_word(xdr) ? "8o" : "5");
        return true;
    case CREATE:
    case REMOVE:
    case RENAME:
        read_change(message, place, operation);
        return true;
    case READ:
    case WRITE:
        read_transfer(message, place, operation);
        return true;
    case COMMIT:
        nfs_commit_requested(message, place->handle);
        break;
    default:
        break;
    }
    return skip_operation(xdr, operation, false);
}

void nfs4_read_call(struct nfs_message *message)
{
    if (message->record.procedure != COMPOUND)
        return;
    struct xdr *xdr = &message->xdr;
    struct place place = {0};
    xdr_skip(xdr, "o1");
    uint32_t left = xdr_word(xdr);
    for (bool known = true; known && left && !xdr->failed; left--)
        known = read_arguments(message, &place, xdr_word(xdr));
    counter_add(message->context->counters, COUNTER_NFS_UNREAD_OPERATIONS, left > 0);
}

static bool read_results(struct nfs_message *message, const struct nfs_call *call,
                         uint32_t operation)
{
    struct xdr *xdr = &message->xdr;
    if (operation == READ) {
        nfs_read_answered(message, call, xdr_word(xdr));
    } else if (operation == OPEN) {
        skip_open_result(xdr);
    } else if (operation == GETFH) {
        nfs_name_learn(message, xdr_opaque(xdr), call ? nfs_file_name(&call->logged) : SLICE(""));
    } else {
        return skip_operation(xdr, operation, true);
    }
    return true;
}

void nfs4_read_reply(struct nfs_message *message)
{
    struct xdr *xdr = &message->xdr;
    uint32_t overall = xdr_word(xdr);
    message->record.has_status = !xdr->failed;
    xdr_skip(xdr, "o");
    uint32_t left = xdr_word(xdr);
    for (bool known = true; known && left && !xdr->failed; left--) {
        uint32_t operation = xdr_word(xdr);
        message->record.status = xdr_word(xdr);
        if (xdr->failed || message->record.status)
            break;
        struct nfs_call **link = nfs_call_find(message, operation);
        known = read_results(message, *link, operation);
        if (*link)
            nfs_call_end(message->nfs, message->context, link, &message->record);
    }
    counter_add(message->context->counters, COUNTER_NFS_UNREAD_OPERATIONS, left && !overall);
    message->record.status = overall;
}
