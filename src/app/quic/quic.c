/* QUIC's long headers, and the hellos in Initial packets. Each packet of the handshake is a
 * transaction. */
#include "quic.h"

#include "../tls/digest.h"
#include "../tls/hello.h"
#include "attempt.h"
#include "google.h"
#include "numbers/quic.h"
#include "numbers/tls.h"

enum { HTTPS_PORT = 443, LONG_HEADER = 0x80, FIXED_BIT = 0x40, MAX_CRYPTO_SIZE = 16 << 10 };
enum { LEAST_FIRST_DATAGRAM = 1200 };
enum packet_type { PACKET_INITIAL, PACKET_EARLY_DATA, PACKET_HANDSHAKE, PACKET_RETRY };
enum { FRAME_PADDING, FRAME_PING, FRAME_ACK, FRAME_ACK_ECN, FRAME_CRYPTO = 6, FRAME_CLOSE = 0x1c };

struct quic_sender {
    uint8_t hello_digest[SHA256_SIZE]; /* of the last one announced, and its version */
    uint32_t version;                  /* the last one announced */
    bool said_hello;
};

struct quic_flow {
    struct quic_sender senders[2];
    struct quic_attempts attempts;
    uint64_t transactions;
};

static bool take_number(struct slice *cursor, uint64_t *number)
{
    struct slice bytes;
    if (!cursor->length || !cursor_take(cursor, (size_t)1 << (cursor->data[0] >> 6), &bytes))
        return false;
    *number = bytes.data[0] & 0x3fU;
    for (size_t i = 1; i < bytes.length; i++)
        *number = *number << 8 | bytes.data[i];
    return true;
}

static bool take_counted(struct slice *cursor, struct slice *bytes)
{
    uint64_t length = 0;
    return take_number(cursor, &length) && cursor_take(cursor, length, bytes);
}

static bool skip_numbers(struct slice *cursor, uint64_t count)
{
    for (uint64_t number = 0; count && take_number(cursor, &number);)
        count--;
    return !count;
}

static bool take_ids(struct slice *cursor, struct slice *destination, struct slice *source)
{
    return cursor_skip(cursor, 1 + QUIC_VERSION_SIZE) && tls_take_vector(cursor, 1, destination) &&
           tls_take_vector(cursor, 1, source) && destination->length <= QUIC_MAX_ID_SIZE &&
           source->length <= QUIC_MAX_ID_SIZE;
}

/* 0 unless the bytes start with a long header. */
static uint32_t version_of(struct slice packet)
{
    bool is_long = packet.length > QUIC_VERSION_SIZE && (packet.data[0] & LONG_HEADER);
    return is_long ? load_be32(packet.data + 1) : 0;
}

/* Of unknown versions, only those count that are reserved to provoke a negotiation. */
static bool begins_quic(const struct probe_input *input)
{
    struct slice data = input->data, destination, source;
    uint32_t version = version_of(data);
    if (!version)
        return google_old_version(data);
    if (google_is_version(version))
        return data.data[0] & FIXED_BIT;
    bool may_open = input->destination_port == HTTPS_PORT && data.length >= LEAST_FIRST_DATAGRAM &&
                    (version & 0x0f0f0f0f) == 0x0a0a0a0a;
    return (quic_salt(version) || may_open) && take_ids(&data, &destination, &source);
}

static enum probe_result quic_probe(const struct probe_input *input)
{
    if (!begins_quic(input))
        return PROBE_NO;
    if ((input->source_port == HTTPS_PORT) == (input->destination_port == HTTPS_PORT))
        return PROBE_EITHER;
    return input->source_port == HTTPS_PORT ? PROBE_SERVER : PROBE_CLIENT;
}

static bool extend_with_zeros(struct bytes *bytes, struct pool *pool, size_t length)
{
    if (length <= bytes->length)
        return true;
    uint8_t *end = bytes_reserve(bytes, pool, length - bytes->length);
    if (!end)
        return false;
    memset(end, 0, length - bytes->length);
    bytes->length = (uint32_t)length;
    return true;
}

static void add_crypto(struct quic_stream *stream, struct proto_context *context, uint64_t offset,
                       struct slice piece)
{
    if (!piece.length)
        return;
    if (offset + piece.length > MAX_CRYPTO_SIZE) {
        proto_anomaly(context, COUNTER_QUIC_CRYPTO_TOO_LONG);
        return;
    }
    if (!extend_with_zeros(&stream->crypto, context->pool, offset + piece.length) ||
        !extend_with_zeros(&stream->arrived, context->pool, offset + piece.length)) {
        counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
        return;
    }
    memcpy(stream->crypto.data + offset, piece.data, piece.length);
    memset(stream->arrived.data + offset, 1, piece.length);
    struct slice rest = slice_from(bytes_slice(&stream->arrived), stream->complete);
    stream->complete += (uint32_t)slice_head(rest, slice_find_byte(rest, 0)).length;
}

static bool read_frame(struct quic_stream *stream, struct proto_context *context,
                       struct slice *frames)
{
    uint64_t type = 0, number = 0;
    struct slice bytes;
    if (!take_number(frames, &type))
        return false;
    switch (type) {
    case FRAME_PADDING:
        while (frames->length >= sizeof(uint64_t) && !load_le64(frames->data))
            cursor_skip(frames, sizeof(uint64_t));
        return true;
    case FRAME_PING:
        return true;
    case FRAME_ACK:
    case FRAME_ACK_ECN:
        /* The largest number and a delay; a count of ranges; the first range, and the others. */
        return skip_numbers(frames, 2) && take_number(frames, &number) &&
               skip_numbers(frames, 1 + 2 * number + (type == FRAME_ACK_ECN ? 3 : 0));
    case FRAME_CRYPTO:
        if (!take_number(frames, &number) || !take_counted(frames, &bytes))
            return false;
        add_crypto(stream, context, number, bytes);
        return true;
    case FRAME_CLOSE:
        return skip_numbers(frames, 2) && take_counted(frames, &bytes);
    default:
        return false;
    }
}

static void add_hello(struct proto_context *context, const struct tls_hello *hello)
{
    if (hello->server_name.length)
        message_add(context, BUFFER_QUIC_SNI, hello->server_name);
    struct field fingerprints[TLS_MAX_FINGERPRINTS];
    size_t count = tls_fingerprints(context, hello, fingerprints);
    for (size_t i = 0; i < count; i++)
        message_add(context, fingerprints[i].buffer, fingerprints[i].value);
    message_add_known(context,
                      hello->from_client ? BUFFER_TLS_CLIENT_HELLO : BUFFER_TLS_SERVER_HELLO,
                      hello->body);
}

static void begin_transaction(struct quic_flow *flow, struct proto_context *context,
                              uint32_t version)
{
    uint8_t *bytes = arena_take(context->scratch, QUIC_VERSION_SIZE);
    for (size_t i = 0; i < QUIC_VERSION_SIZE; i++)
        bytes[i] = (uint8_t)(version >> (24 - 8 * i));
    flow->senders[context->direction].version = version;
    message_begin(context, context->direction, flow->transactions++);
    message_add(context, BUFFER_QUIC_VERSION, slice_of(bytes, QUIC_VERSION_SIZE));
}

/* A packet that tells nothing but its version is logged until both hellos have come. */
static void announce_version(struct quic_flow *flow, struct proto_context *context,
                             uint32_t version)
{
    bool greeted = flow->senders[TO_SERVER].said_hello && flow->senders[TO_CLIENT].said_hello;
    if (greeted && version == flow->senders[context->direction].version)
        return;
    begin_transaction(flow, context, version);
    message_send(context, greeted ? 0 : MESSAGE_LOG);
}

static void read_google(struct quic_flow *flow, struct proto_context *context, struct slice clear,
                        uint32_t version)
{
    struct google_hello hello;
    begin_transaction(flow, context, version);
    if (context->direction == TO_SERVER && google_find_hello(clear, version, &hello))
        google_add_hello(context, &hello);
    message_send(context, MESSAGE_LOG);
}

/* A hello that is sent again is no news, unless a Retry has asked for it. */
static bool note_hello(struct quic_sender *sender, uint32_t version, struct slice body)
{
    uint8_t digest[SHA256_SIZE];
    digest_sha256(slice_of(&version, sizeof version), body, digest);
    if (!memcmp(digest, sender->hello_digest, sizeof digest))
        return false;
    memcpy(sender->hello_digest, digest, sizeof digest);
    sender->said_hello = true;
    return true;
}

static void read_hello(struct quic_flow *flow, struct quic_stream *stream,
                       struct proto_context *context, uint32_t version)
{
    struct slice crypto = slice_of(stream->crypto.data, stream->complete), body;
    bool client = context->direction == TO_SERVER;
    uint8_t type = 0;
    if (!cursor_u8(&crypto, &type) || !tls_take_vector(&crypto, 3, &body))
        return;
    struct tls_hello hello;
    if (type != (client ? HANDSHAKE_CLIENT_HELLO : HANDSHAKE_SERVER_HELLO) ||
        !tls_hello_read(body, client, &hello)) {
        proto_anomaly(context, COUNTER_QUIC_ERROR_ON_DATA);
    } else if (note_hello(&flow->senders[context->direction], version, body)) {
        begin_transaction(flow, context, version);
        add_hello(context, &hello);
        message_send(context, MESSAGE_LOG);
    }
    quic_stream_clear(stream, context->pool);
}

static void read_initial(struct quic_flow *flow, struct proto_context *context,
                         const struct quic_initial *packet)
{
    struct slice frames;
    struct quic_stream *stream = quic_attempts_open(&flow->attempts, context, packet, &frames);
    if (!stream)
        return;
    if (google_is_version(packet->version)) {
        read_google(flow, context, frames, packet->version);
        return;
    }
    for (bool read = true; read && frames.length;) {
        read = read_frame(stream, context, &frames);
        if (!read)
            proto_anomaly(context, COUNTER_QUIC_ERROR_ON_DATA);
    }
    read_hello(flow, stream, context, packet->version);
}

/* Takes one long packet. False if nothing more can be read from its datagram. */
static bool read_packet(struct quic_flow *flow, struct proto_context *context, struct slice *data,
                        uint32_t version)
{
    struct quic_initial packet = {.version = version};
    struct slice start = *data, source, token;
    /* Version 2 counts the types from 1. */
    unsigned type = ((start.data[0] >> 4U) + (version == QUIC_VERSION_2 ? 3U : 0U)) & 3U;
    bool has_ids = take_ids(data, &packet.destination, &source);
    if (type == PACKET_RETRY) {
        if (has_ids && context->direction == TO_CLIENT) {
            /* A client heeds only the first. */
            if (!flow->attempts.retried)
                memset(flow->senders[TO_SERVER].hello_digest, 0, SHA256_SIZE);
            quic_attempts_note_retry(&flow->attempts, source);
        }
        return false;
    }
    if (!has_ids || (type == PACKET_INITIAL && !take_counted(data, &token)) ||
        !take_counted(data, &packet.sealed)) {
        proto_anomaly(context, COUNTER_QUIC_ERROR_ON_DATA);
        return false;
    }
    packet.header = slice_head(start, (size_t)(packet.sealed.data - start.data));
    if (type == PACKET_INITIAL)
        read_initial(flow, context, &packet);
    return true;
}

static void quic_parse(void *state, struct proto_context *context, struct slice data)
{
    struct quic_flow *flow = state;
    struct slice destination, source;
    uint32_t version = version_of(data), old_version = google_old_version(data);
    uint64_t earlier = flow->transactions;
    if (quic_salt(version)) {
        while (version_of(data) == version && read_packet(flow, context, &data, version))
            continue;
        if (flow->transactions == earlier)
            announce_version(flow, context, version);
    } else if (old_version || google_is_version(version)) {
        read_google(flow, context, data, old_version ? old_version : version);
    } else if (data.data[0] & LONG_HEADER && take_ids(&data, &destination, &source)) {
        announce_version(flow, context, version); /* 0 is a version negotiation */
    }
}

static void *quic_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct quic_flow));
}

static void quic_close(void *state, struct pool *pool)
{
    struct quic_flow *flow = state;
    quic_attempts_free(&flow->attempts, pool);
    pool_give(pool, flow, sizeof *flow);
}

const struct protocol protocol_quic = {
    .name = "quic",
    .help = "QUIC's Initial packets",
    .setting = "quic",
    .services = "https",
    .over_udp = true,
    .may_begin_late = true, /* after a version that nobody knows, or noise */
    .usual_port = HTTPS_PORT,
    .probe = quic_probe,
    .open = quic_open,
    .parse = quic_parse,
    .close = quic_close,
    .free_thread_state = quic_free_ciphers,
    .described = BUFFER_BIT(BUFFER_QUIC_VERSION) | BUFFER_BIT(BUFFER_TLS_CLIENT_HELLO) |
                 BUFFER_BIT(BUFFER_TLS_SERVER_HELLO) | BUFFER_BIT(BUFFER_QUIC_SNI) |
                 BUFFER_BIT(BUFFER_QUIC_USER_AGENT) | BUFFER_BIT(BUFFER_QUIC_CYU_STRING),
    .describe = quic_describe,
};
