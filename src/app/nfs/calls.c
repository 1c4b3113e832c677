/* The RPC header, and the calls that wait for a reply. */
#include "nfs.h"
#include "numbers/nfs.h"

enum { USUAL_CALLS = 1024, MAX_NAME = 1024, GETATTR = 1 };

void nfs_transaction_fill(struct nfs_transaction *transaction, const struct nfs_message *message,
                          struct nfs_subject subject)
{
    struct nfs_record *record = &transaction->record;
    const struct slice names[] = {subject.name, subject.new_name, message->machine};
    *record = message->record;
    record->has_handle = subject.handle.length;
    record->handle_hash = nfs_hash(subject.handle);
    record->renames = subject.new_name.data;
    for (size_t i = 0; i < NAME_COUNT; i++) {
        struct slice name = slice_head(names[i], MAX_NAME);
        if (name.length < names[i].length)
            counter_bump(message->context->counters, COUNTER_NFS_LONG_NAME);
        if (framing_keep(&transaction->names, message->context, name))
            record->name_lengths[i] = (uint16_t)name.length;
    }
}

void nfs_begin_message(const struct nfs_transaction *transaction, struct proto_context *context,
                       enum direction direction, bool fresh)
{
    const struct nfs_record *record = &transaction->record;
    message_begin(context, direction, transaction->number);
    message_add_number(context, BUFFER_NFS_VERSION, record->version, fresh);
    message_add_number(context, BUFFER_NFS_PROCEDURE, record->procedure, fresh);
    message_add_known(context, BUFFER_NFS_RECORD, slice_of(record, sizeof *record));
    if (transaction->names.length)
        message_add_known(context, BUFFER_NFS_NAMES, bytes_slice(&transaction->names));
}

void nfs_transaction_start(struct nfs_transaction *transaction, const struct nfs_message *message)
{
    transaction->number = message->nfs->transactions++;
    nfs_begin_message(transaction, message->context, TO_SERVER, true);
    message_send(message->context, 0);
}

struct nfs_call *nfs_call_begin(const struct nfs_message *message, struct nfs_subject subject,
                                bool is_transaction)
{
    struct nfs *nfs = message->nfs;
    struct proto_context *context = message->context;
    uint64_t most = context->config->own[APP_NFS][NFS_MOST_CALLS];
    if (nfs->call_count >= (most ? most : USUAL_CALLS)) {
        nfs_call_end(nfs, context, &nfs->calls, NULL);
        proto_anomaly(context, COUNTER_NFS_TOO_MANY_CALLS);
    }
    struct nfs_call *call = framing_new(context, sizeof *call);
    if (!call)
        return NULL;
    *nfs->calls_end = call;
    nfs->calls_end = &call->next;
    nfs->call_count++;
    call->is_transaction = is_transaction;
    call->wrapped = message->wrapped;
    nfs_transaction_fill(&call->logged, message, subject);
    if (is_transaction)
        nfs_transaction_start(&call->logged, message);
    return call;
}

struct nfs_call **nfs_call_find(const struct nfs_message *message, uint32_t procedure)
{
    struct nfs_call **link = &message->nfs->calls;
    while (*link &&
           ((*link)->logged.record.xid != message->record.xid ||
            (procedure != NFS_ANY_PROCEDURE && (*link)->logged.record.procedure != procedure)))
        link = &(*link)->next;
    return link;
}

static void drop_call(struct nfs *nfs, struct nfs_call **link, struct pool *pool)
{
    struct nfs_call *call = *link;
    *link = call->next;
    if (!call->next)
        nfs->calls_end = link;
    nfs->call_count--;
    bytes_free(&call->logged.names, pool);
    pool_give(pool, call, sizeof *call);
}

void nfs_call_end(struct nfs *nfs, struct proto_context *context, struct nfs_call **link,
                  const struct nfs_record *reply)
{
    struct nfs_call *call = *link;
    struct nfs_record *record = &call->logged.record;
    if (reply)
        nfs_record_answer(record, reply);
    /* Clients ask for attributes all the time, so as in Suricata that is not logged. */
    if (call->is_transaction && (record->version == 4 || record->procedure != GETATTR)) {
        nfs_begin_message(&call->logged, context, reply ? TO_CLIENT : TO_SERVER, false);
        message_send(context, MESSAGE_LOG);
    }
    struct nfs_file *file = nfs_file_by_serial(nfs, call->file);
    drop_call(nfs, link, context->pool);
    if (file)
        nfs_file_answered(nfs, context, file, reply);
}

void nfs_calls_free(struct nfs *nfs, struct pool *pool)
{
    while (nfs->calls)
        drop_call(nfs, &nfs->calls, pool);
}

/* False if the arguments cannot be read: RFC 2203, 5. */
static bool read_gss(struct nfs_message *message, struct xdr *credentials)
{
    enum { SERVICE_INTEGRITY = 2, SERVICE_PRIVACY = 3 };
    xdr_word(credentials);
    bool is_data = !xdr_word(credentials);
    xdr_word(credentials);
    uint32_t service = xdr_word(credentials);
    message->wrapped = is_data && service == SERVICE_INTEGRITY;
    if (is_data && service == SERVICE_PRIVACY)
        counter_bump(message->context->counters, COUNTER_NFS_OPAQUE);
    return is_data && service != SERVICE_PRIVACY;
}

static void read_call(struct nfs_message *message)
{
    struct xdr *xdr = &message->xdr;
    struct nfs_record *record = &message->record;
    xdr->failed |= xdr_word(xdr) != RPC_VERSION;
    uint32_t program = xdr_word(xdr);
    record->version = xdr_word(xdr);
    record->procedure = xdr_word(xdr);
    record->flavor = xdr_word(xdr);
    struct xdr credentials = {.rest = xdr_opaque(xdr)};
    xdr_skip(xdr, "1o");
    if (xdr->failed || program != NFS_PROGRAM)
        return; /* such as the program for access lists, which shares the connection */
    if (record->flavor == AUTH_UNIX) {
        xdr_word(&credentials);
        message->machine = xdr_opaque(&credentials);
        record->uid = xdr_word(&credentials);
        record->gid = xdr_word(&credentials);
    }
    if (record->flavor == AUTH_GSS && !read_gss(message, &credentials))
        return;
    if (message->wrapped)
        xdr_skip(xdr, "2");
    if (record->version < 2 || record->version > 4)
        proto_anomaly(message->context, record->version < 2 ? COUNTER_NFS_UNSUPPORTED_VERSION
                                                            : COUNTER_NFS_NO_SUCH_VERSION);
    else
        (record->version == 4 ? nfs4_read_call : nfs3_read_call)(message);
}

static void read_reply(struct nfs_message *message)
{
    struct xdr *xdr = &message->xdr;
    struct nfs_call *call = *nfs_call_find(message, NFS_ANY_PROCEDURE);
    if (!call)
        return;
    message->record.denied = xdr_word(xdr);
    if (!message->record.denied) {
        xdr_skip(xdr, "1o");
        bool executed = !xdr_word(xdr);
        if (executed && call->wrapped)
            xdr_skip(xdr, "2");
        if (executed && call->logged.record.version == 4)
            nfs4_read_reply(message);
        else if (executed)
            nfs3_read_reply(message, call);
    }
    for (struct nfs_call **link; *(link = nfs_call_find(message, NFS_ANY_PROCEDURE));)
        nfs_call_end(message->nfs, message->context, link, &message->record);
}

void nfs_read_message(struct nfs *nfs, struct proto_context *context, struct slice bytes,
                      bool partial)
{
    struct nfs_message message = {
        .nfs = nfs, .context = context, .xdr = {.rest = bytes}, .partial = partial};
    message.record.xid = xdr_word(&message.xdr);
    uint32_t type = xdr_word(&message.xdr);
    /* In version 4.1 the server makes calls of its own, which the client answers. */
    if (type > RPC_REPLY)
        message.xdr.failed = true;
    else if (type == RPC_CALL && context->direction == TO_SERVER)
        read_call(&message);
    else if (type == RPC_REPLY && context->direction == TO_CLIENT)
        read_reply(&message);
    if (message.xdr.failed && !partial)
        proto_anomaly(context, COUNTER_NFS_MALFORMED);
}
