/* Datagrams, and the marked records of a stream (RFC 5531, 11). */
#include "nfs.h"
#include "numbers/nfs.h"
#include "sounder/packet.h"

enum { NFS_PORT = 2049, MARK_LENGTH = 4, LONGEST_FRAGMENT = 16 << 20 };
/* Room for the largest read or write of usual servers, and for the operations around it. */
enum { MOST_GATHERED = (1 << 20) + (64 << 10) };

static enum probe_result probe_message(struct slice data, bool replies_count)
{
    enum { START_LENGTH = 20, LONGEST_VERIFIER = 400 };
    if (data.length < 8)
        return PROBE_MORE;
    uint32_t type = load_be32(data.data + 4);
    if (type != RPC_CALL && (type != RPC_REPLY || !replies_count))
        return PROBE_NO;
    if (data.length < START_LENGTH)
        return PROBE_MORE;
    uint32_t first = load_be32(data.data + 8), second = load_be32(data.data + 12),
             third = load_be32(data.data + 16);
    if (type == RPC_CALL)
        return first == RPC_VERSION && second == NFS_PROGRAM && third >= 2 && third <= 4
                   ? PROBE_CLIENT
                   : PROBE_NO;
    /* Accepted, with an empty verifier or with one of RPCSEC_GSS. */
    return !first &&
                   (second == AUTH_GSS ? third <= LONGEST_VERIFIER : second <= AUTH_UNIX && !third)
               ? PROBE_SERVER
               : PROBE_NO;
}

static uint32_t fragment_length(const uint8_t *mark)
{
    return load_be32(mark) & INT32_MAX;
}

static enum probe_result probe_record(struct slice data, bool replies_count)
{
    enum { SHORTEST_FRAGMENT = 24 };
    if (data.data[0] & INT8_MAX)
        return PROBE_NO;
    if (data.length < MARK_LENGTH)
        return PROBE_MORE;
    return fragment_length(data.data) < SHORTEST_FRAGMENT
               ? PROBE_NO
               : probe_message(slice_from(data, MARK_LENGTH), replies_count);
}

/* A call names its program, so it is known on any port. A reply does not. */
static enum probe_result nfs_probe(const struct probe_input *input)
{
    bool replies_count = input->source_port == NFS_PORT;
    if (input->protocol == IP_TCP)
        return probe_record(input->data, replies_count);
    enum probe_result result = probe_message(input->data, replies_count);
    return result == PROBE_MORE ? PROBE_NO : result;
}

static enum probe_result record_begins(struct slice data)
{
    return probe_record(data, true);
}

/* Reads what has been gathered of a record. */
static void deliver(struct nfs *nfs, struct proto_context *context, bool partial)
{
    struct nfs_side *side = &nfs->sides[context->direction];
    if (!side->delivered && side->held.length)
        nfs_read_message(nfs, context, bytes_slice(&side->held), partial);
    bytes_free(&side->held, context->pool);
    side->delivered = true;
}

/* `data` holds the bytes, or is NULL if they are lost. */
static void pass_tail(struct nfs *nfs, struct proto_context *context, const uint8_t *data,
                      uint64_t length)
{
    struct nfs_side *side = &nfs->sides[context->direction];
    struct nfs_file *file = nfs_file_by_serial(nfs, side->tail);
    if (!file)
        return;
    uint32_t used = (uint32_t)MIN_OF(length, file->ordered.left);
    if (data)
        ordered_file_add(&file->ordered, context, slice_of(data, used));
    else
        ordered_file_gap(&file->ordered, context, used);
    if (file->ordered.left)
        return;
    side->tail = 0;
    nfs_file_answered(nfs, context, file, NULL);
}

static void end_record(struct nfs *nfs, struct proto_context *context, bool partial)
{
    deliver(nfs, context, partial);
    pass_tail(nfs, context, NULL, UINT32_MAX);
    nfs->sides[context->direction].delivered = false;
}

static void lose_place(struct nfs *nfs, struct proto_context *context)
{
    struct nfs_side *side = &nfs->sides[context->direction];
    end_record(nfs, context, true);
    side->mark.length = side->fragment_left = 0;
    side->lost = true;
}

static void pass_fragment(struct nfs *nfs, struct proto_context *context, uint32_t length)
{
    struct nfs_side *side = &nfs->sides[context->direction];
    side->fragment_left -= length;
    if (!side->fragment_left && side->last_fragment)
        end_record(nfs, context, false);
}

static void read_mark(struct nfs *nfs, struct proto_context *context, struct slice *data)
{
    struct nfs_side *side = &nfs->sides[context->direction];
    struct slice mark;
    enum peek_result result = record_take(&side->mark, context, data, MARK_LENGTH, &mark);
    if (result == PEEK_WAIT)
        return;
    if (result == PEEK_READY && fragment_length(mark.data) < LONGEST_FRAGMENT) {
        side->fragment_left = fragment_length(mark.data);
        side->last_fragment = mark.data[0] >> 7;
        pass_fragment(nfs, context, 0);
        return;
    }
    lose_place(nfs, context);
    if (result == PEEK_READY)
        proto_anomaly(context, COUNTER_NFS_MALFORMED);
}

static void read_fragment(struct nfs *nfs, struct proto_context *context, struct slice *data)
{
    struct nfs_side *side = &nfs->sides[context->direction];
    struct slice piece = slice_head(*data, side->fragment_left);
    if (side->delivered) {
        pass_tail(nfs, context, piece.data, piece.length);
    } else if (side->held.length == MOST_GATHERED) {
        deliver(nfs, context, true);
        return;
    } else {
        piece = slice_head(piece, MOST_GATHERED - side->held.length);
        if (!side->held.length && side->last_fragment && piece.length == side->fragment_left) {
            nfs_read_message(nfs, context, piece, false);
        } else if (!framing_keep(&side->held, context, piece)) {
            deliver(nfs, context, true);
            return;
        }
    }
    *data = slice_from(*data, piece.length);
    pass_fragment(nfs, context, (uint32_t)piece.length);
}

static void nfs_parse(void *state, struct proto_context *context, struct slice data)
{
    struct nfs *nfs = state;
    struct nfs_side *side = &nfs->sides[context->direction];
    if (context->key->protocol == IP_UDP) {
        nfs_read_message(nfs, context, data, false);
        return;
    }
    while (data.length) {
        if (side->lost)
            side->lost =
                !framing_find(&side->mark, context, &data, record_begins, COUNTER_NFS_LOST_BYTES);
        else if (side->fragment_left)
            read_fragment(nfs, context, &data);
        else
            read_mark(nfs, context, &data);
    }
}

static void nfs_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct nfs *nfs = state;
    if (length > nfs->sides[context->direction].fragment_left) {
        lose_place(nfs, context);
        return;
    }
    deliver(nfs, context, true);
    pass_tail(nfs, context, NULL, length);
    pass_fragment(nfs, context, (uint32_t)length);
}

static void nfs_finish(void *state, struct proto_context *context)
{
    struct nfs *nfs = state;
    deliver(nfs, context, true);
    nfs->server_finished |= context->direction == TO_CLIENT;
    if (!nfs->server_finished)
        return;
    while (nfs->calls)
        nfs_call_end(nfs, context, &nfs->calls, NULL);
    nfs_files_end(nfs, context);
}

static void *nfs_open(struct proto_context *context)
{
    struct nfs *nfs = pool_zeroed(context->pool, sizeof *nfs);
    if (!nfs)
        return NULL;
    nfs->calls_end = &nfs->calls;
    nfs->sides[TO_SERVER].lost = nfs->sides[TO_CLIENT].lost = context->midstream;
    return nfs;
}

static void nfs_close(void *state, struct pool *pool)
{
    struct nfs *nfs = state;
    nfs_calls_free(nfs, pool);
    nfs_files_free(nfs, pool);
    for (size_t i = 0; i < COUNT_OF(nfs->sides); i++) {
        bytes_free(&nfs->sides[i].mark, pool);
        bytes_free(&nfs->sides[i].held, pool);
    }
    pool_give(pool, nfs, sizeof *nfs);
}

static const struct setting_row settings[] = {
    [NFS_MOST_CALLS] = {"max-tx", SETTING_NUMBER, "1024", "Calls that may wait for a reply",
                        .least = 1, .most = UINT16_MAX},
    {0},
};

static bool nfs_configure(struct proto_config *config, const struct setting *node,
                          struct error *error)
{
    return setting_read_number(node, &settings[NFS_MOST_CALLS],
                               &config->own[APP_NFS][NFS_MOST_CALLS], error);
}

const struct protocol protocol_nfs = {
    .name = "nfs",
    .passed_over = COUNTER_NFS_LOST_BYTES,
    .help = "NFS 2, 3 and 4, with files",
    .setting = "nfs",
    .over_tcp = true,
    .over_udp = true,
    .usual_port = NFS_PORT,
    .settings = settings,
    .configure = nfs_configure,
    .probe = nfs_probe,
    .search = nfs_probe,
    .open = nfs_open,
    .parse = nfs_parse,
    .gap = nfs_gap,
    .finish = nfs_finish,
    .close = nfs_close,
    .described =
        BUFFER_BIT(BUFFER_NFS_RECORD) | BUFFER_BIT(BUFFER_NFS_NAMES) | BUFFER_BIT(BUFFER_FILE_NAME),
    .logs_sender = proto_always_logs_sender,
    .describe = nfs_describe,
};
