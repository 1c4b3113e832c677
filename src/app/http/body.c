#include "body.h"

#include "codec.h"
#include "config.h"
#include "multipart.h"
#include "numbers/http.h"
#include "sounder/hash.h"
#include "wire/parameter.h"

enum { RELAY_BYTES = 8 << 10, LEAST_BATCH = 2 << 10 };

struct layer {
    struct codec codec;
    struct bytes batch;
};

struct decoding {
    uint64_t taken, made;
    unsigned count;
    bool stopped;
    struct layer layers[BODY_MAX_ENCODINGS]; /* as they were applied, so the last comes off first */
};

static void begin_message(void *owner, struct proto_context *context)
{
    const struct body *body = owner;
    transaction_begin_message(body->transaction, context, body->direction);
}

static void begin_part_message(void *owner, struct proto_context *context)
{
    const struct body *body = owner;
    begin_message(owner, context);
    if (file_window(body->file).length)
        message_add_known(context, BUFFER_HTTP_REQUEST_BODY, file_window(body->file));
}

static struct file_owner as_owner(struct body *body)
{
    return (struct file_owner){begin_message, body};
}

static struct file_owner as_part_owner(struct body *body)
{
    return (struct file_owner){begin_part_message, body};
}

static bool wants_more(const struct body *body)
{
    return (file_wants_more(body->file) || body->multipart_room || body->keep_room) &&
           !(body->decoding && body->decoding->stopped);
}

static void add_layer(struct body *body, struct proto_context *context, enum encoding encoding)
{
    if (!body->decoding)
        body->decoding = framing_new(context, sizeof *body->decoding);
    struct decoding *decoding = body->decoding;
    if (!decoding)
        return;
    if (decoding->count == BODY_MAX_ENCODINGS) {
        proto_anomaly(context, COUNTER_HTTP_TOO_MANY_ENCODING_LAYERS);
        memmove(decoding->layers, decoding->layers + 1, --decoding->count * sizeof(struct layer));
    }
    decoding->layers[decoding->count++].codec.encoding = (uint8_t)encoding;
}

/* False if the list has an encoding that is not known. */
static bool add_layers(struct body *body, struct proto_context *context, struct slice list)
{
    bool known = true;
    for (struct slice name; header_next_item(&list, &name);) {
        if (slice_starts_with_nocase(name, SLICE("x-")))
            name = slice_from(name, 2);
        if (slice_equal_nocase(name, SLICE("gzip")) || slice_equal_nocase(name, SLICE("deflate")))
            add_layer(body, context, ENCODING_DEFLATE);
        else if (slice_equal_nocase(name, SLICE("br")))
            add_layer(body, context, ENCODING_BROTLI);
        else if (slice_equal_nocase(name, SLICE("zstd")))
            add_layer(body, context, ENCODING_ZSTD);
        else if (name.length && !slice_equal_nocase(name, SLICE("identity")) &&
                 !slice_equal_nocase(name, SLICE("none")))
            known = false;
    }
    return known;
}

static struct slice file_name(const struct body *body, struct proto_context *context)
{
    const struct head *request = body->transaction->heads[TO_SERVER];
    const struct head *response = body->transaction->heads[TO_CLIENT];
    struct slice name = {0};
    if (body->direction == TO_CLIENT && response)
        name = parameter_find(response->values[HEADER_CONTENT_DISPOSITION], SLICE("filename"));
    if (!name.data && request)
        name = request->path;
    else if (!name.data && context->app == APP_HTTP1)
        name = SLICE(URI_NOT_SEEN);
    if (name.length > FILE_MAX_NAME)
        proto_anomaly(context, COUNTER_HTTP_FILE_NAME_TOO_LONG);
    return name;
}

/* A request's body is a file if it is posted, put or in HTTP/2, unless its parts are. */
static buffer_set open_request(struct body *body, struct proto_context *context,
                               const struct head *head)
{
    buffer_set buffers = BUFFER_BIT(BUFFER_HTTP_REQUEST_BODY);
    if (!head)
        return buffers;
    struct slice boundary = parameter_find(head->values[HEADER_CONTENT_TYPE], SLICE("boundary"));
    if (!boundary.length) {
        bool upload = body->transaction->stream || slice_equal(head->line.method, SLICE("POST")) ||
                      slice_equal(head->line.method, SLICE("PUT"));
        return buffers | (upload ? BUFFER_BIT(BUFFER_FILE_DATA) : 0);
    }
    if (context->wanted & FILE_BUFFERS)
        body->multipart = multipart_new(context, boundary, &body->transaction->parts);
    uint64_t limit = file_read_limit(context, http_setting(context->config, HTTP_REQUEST_LIMIT));
    if (body->multipart)
        body->multipart_room = limit ? limit : UINT64_MAX;
    return buffers;
}

static uint64_t bytes_to_keep(const struct body *body, const struct proto_context *context,
                              uint64_t limit)
{
    bool asked =
        body->direction == TO_SERVER && (proto_wants(context, BUFFER_ASKED_HTTP_REQUEST_BODY) ||
                                         proto_wants(context, BUFFER_ASKED_FILE_DATA));
    uint64_t most = 0;
    if (asked || http_setting(context->config, HTTP_BODIES_LOGGED))
        most = limit ? MIN_OF(limit, context->config->reach) : context->config->reach;
    if (body->transaction->holds_dns[body->direction])
        most = MAX_OF(most, BODY_MAX_DNS + 1);
    return most - MIN_OF(most, body->transaction->kept[body->direction].length);
}

/* Ranges are joined by host and target. Those of an encoded file cannot be decoded one by one. */
static void read_range(struct body *body, struct proto_context *context, const struct head *head)
{
    const struct head *request = body->transaction->heads[TO_SERVER];
    struct file_range range = {0};
    bool valid = header_read_range(head->values[HEADER_CONTENT_RANGE], &range);
    if (request && !body->decoding)
        range.identity =
            hash_bytes(request->line.target, hash_bytes(request->values[HEADER_HOST], range.total));
    else
        range.total = 0;
    if (valid)
        file_set_range(body->file, context, range);
    else if (head_status(head) == 206)
        http_version_anomaly(context, COUNTER_HTTP_RANGE_INVALID, COUNTER_HTTP2_INVALID_RANGE);
}

static void begin_decoding(struct body *body, struct proto_context *context,
                           const struct head *head, uint64_t limit)
{
    if (!add_layers(body, context, head->values[HEADER_CONTENT_ENCODING]))
        proto_anomaly(context, COUNTER_HTTP_ABNORMAL_CE_HEADER);
    add_layers(body, context, head->values[HEADER_TRANSFER_ENCODING]);
    if (body->decoding && limit)
        body->decoding->layers[0].codec.wanted =
            MIN_OF(MAX_OF(limit, body->keep_room), UINT32_MAX) + RELAY_BYTES;
}

static void open_body(struct body *body, struct proto_context *context,
                      struct transaction *transaction)
{
    const struct head *head = transaction->heads[context->direction];
    body->transaction = transaction;
    body->direction = (uint8_t)context->direction;
    buffer_set buffers = body->direction == TO_SERVER ? open_request(body, context, head)
                                                      : BUFFER_BIT(BUFFER_FILE_DATA);
    struct body_limits limits = http_body_limits(context->config, context->direction);
    body->file =
        file_open(context, &limits, buffers, file_name(body, context), transaction->parts++);
    body->keep_room = bytes_to_keep(body, context, limits.limit);
    if (head && wants_more(body))
        begin_decoding(body, context, head, file_read_limit(context, limits.limit));
    if (head && body->direction == TO_CLIENT && head->values[HEADER_CONTENT_RANGE].data)
        read_range(body, context, head);
}

static void add_decoded(struct body *body, struct proto_context *context, struct slice data)
{
    if (UNLIKELY(body->keep_room)) {
        struct slice piece = slice_head(data, body->keep_room);
        bool kept = framing_keep(&body->transaction->kept[body->direction], context, piece);
        body->keep_room = kept ? body->keep_room - piece.length : 0;
    }
    file_add(body->file, context, as_owner(body), data);
    data = slice_head(data, body->multipart_room);
    if (data.length) {
        body->multipart_room -= data.length;
        multipart_add(body->multipart, context, as_part_owner(body), data);
    }
}

static void count_made(struct decoding *decoding, struct proto_context *context, size_t made)
{
    decoding->made += made;
    if (decoding->made > BODY_BOMB_BYTES && decoding->made / BODY_BOMB_RATIO > decoding->taken) {
        http_version_anomaly(context, COUNTER_HTTP_COMPRESSION_BOMB,
                             COUNTER_HTTP2_COMPRESSION_BOMB);
        decoding->stopped = true;
    }
}

/* The two call each other, once for each layer. */
static void add_encoded(struct body *body, struct proto_context *context, unsigned depth,
                        struct slice data);

static void decode(struct body *body, struct proto_context *context, unsigned depth,
                   struct slice input)
{
    struct codec *codec = &body->decoding->layers[depth].codec;
    bool into_window = depth == 0 && !body->multipart && !body->keep_room;
    uint8_t relay[RELAY_BYTES];
    for (bool filled = false; (input.length || filled) && wants_more(body);) {
        size_t room = sizeof relay;
        uint8_t *output = into_window ? file_space(body->file, context, &room) : relay;
        if (!output)
            return;
        size_t made = codec_run(codec, context, &input, output, room);
        filled = made == room;
        if (into_window)
            file_commit(body->file, context, as_owner(body), made);
        else if (depth)
            add_encoded(body, context, depth - 1, slice_of(relay, made));
        else
            add_decoded(body, context, slice_of(relay, made));
        count_made(body->decoding, context, made);
    }
}

static void decode_batch(struct body *body, struct proto_context *context, unsigned depth)
{
    struct bytes *batch = &body->decoding->layers[depth].batch;
    decode(body, context, depth, bytes_slice(batch));
    batch->length = 0;
}

static void add_encoded(struct body *body, struct proto_context *context, unsigned depth,
                        struct slice data)
{
    struct bytes *batch = &body->decoding->layers[depth].batch;
    while (data.length && wants_more(body)) {
        struct slice piece = slice_head(data, BODY_BATCH - batch->length);
        data = slice_from(data, piece.length);
        bool large = batch->length + piece.length > LEAST_BATCH;
        if (!bytes_reserve(batch, context->pool,
                           large ? BODY_BATCH - batch->length : piece.length) ||
            !bytes_add(batch, context->pool, piece)) {
            counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
            body->decoding->stopped = true;
        } else if (batch->length == BODY_BATCH) {
            decode_batch(body, context, depth);
        }
    }
}

static void free_layers(struct decoding *decoding, struct pool *pool)
{
    for (; decoding && decoding->count; decoding->count--) {
        codec_free(&decoding->layers[decoding->count - 1].codec, pool);
        bytes_free(&decoding->layers[decoding->count - 1].batch, pool);
    }
}

static void decode_pending(struct body *body, struct proto_context *context)
{
    for (unsigned depth = body->decoding ? body->decoding->count : 0; depth--;)
        decode_batch(body, context, depth);
}

void body_begin(struct body *body, struct proto_context *context, struct transaction *transaction)
{
    if (!body->transaction)
        open_body(body, context, transaction);
}

static void account(struct body *body, struct proto_context *context,
                    struct transaction *transaction, uint64_t length)
{
    body_begin(body, context, transaction);
    if (body->direction == TO_CLIENT)
        transaction->response_length += length;
}

static void add(struct body *body, struct proto_context *context, struct slice data)
{
    if (!wants_more(body))
        return;
    if (!body->decoding) {
        add_decoded(body, context, data);
        return;
    }
    body->decoding->taken += data.length;
    add_encoded(body, context, body->decoding->count - 1, data);
    /* Inline, the receiver must not decode anything that the rules have not seen. */
    for (unsigned depth = body->decoding->count; context->config->in_line && depth--;) {
        const struct layer *layer = &body->decoding->layers[depth];
        if (codec_can_take(&layer->codec, bytes_slice(&layer->batch)))
            decode_batch(body, context, depth);
    }
    if (!wants_more(body))
        free_layers(body->decoding, context->pool);
}

void body_add(struct body *body, struct proto_context *context, struct transaction *transaction,
              struct slice data, uint64_t remaining)
{
    if (!data.length)
        return;
    bool first = !body->transaction;
    account(body, context, transaction, data.length);
    if (first)
        file_expect(body->file, data.length + remaining);
    add(body, context, data);
}

void body_end_with(struct body *body, struct proto_context *context,
                   struct transaction *transaction, struct slice data)
{
    if (data.length)
        account(body, context, transaction, data.length);
    if (body->decoding || body->multipart || body->keep_room) {
        add(body, context, data);
    } else {
        file_close_with(body->file, context, as_owner(body), data);
        body->file = NULL;
    }
    body_end(body, context, true);
}

void body_gap(struct body *body, struct proto_context *context, struct transaction *transaction,
              uint64_t length)
{
    account(body, context, transaction, length);
    decode_pending(body, context);
    if (body->decoding && wants_more(body)) {
        http_version_anomaly(context, COUNTER_HTTP_GZIP_DECOMPRESSION_FAILED,
                             COUNTER_HTTP2_FAILED_DECOMPRESSION);
        body->decoding->stopped = true;
        free_layers(body->decoding, context->pool);
    }
    body->keep_room = 0;
    transaction->holds_dns[body->direction] = false;
    if (body->multipart)
        multipart_gap(body->multipart, context, as_part_owner(body), length);
    file_gap(body->file, context, as_owner(body), length);
}

void body_end(struct body *body, struct proto_context *context, bool whole)
{
    if (!body->transaction)
        return;
    decode_pending(body, context);
    whole &= !(body->decoding && body->decoding->stopped);
    if (body->multipart)
        multipart_finish(body->multipart, context, as_part_owner(body),
                         whole && body->multipart_room);
    file_close(body->file, context, as_owner(body), whole);
    body->file = NULL;
    body_free(body, context->pool);
}

void body_free(struct body *body, struct pool *pool)
{
    file_free(body->file, pool);
    multipart_free(body->multipart, pool);
    free_layers(body->decoding, pool);
    pool_give(pool, body->decoding, sizeof *body->decoding);
    *body = (struct body){0};
}
