/* ClientHello and ServerHello, as TLS and QUIC carry them, and the fingerprints made from them. */
#pragma once

#include "sounder/proto.h"
#include "tls/codes.h"

enum { TLS_HANDSHAKE_HEADER_SIZE = 4, TLS_RANDOM_SIZE = 32 };

enum tls_handshake_type {
    HANDSHAKE_CLIENT_HELLO = 1,
    HANDSHAKE_SERVER_HELLO = 2,
    HANDSHAKE_CERTIFICATE = 11,
    HANDSHAKE_SERVER_KEY_EXCHANGE = 12,
    HANDSHAKE_CLIENT_KEY_EXCHANGE = 16,
};

enum tls_extension {
    EXTENSION_SERVER_NAME = 0,
    EXTENSION_GROUPS = 10,
    EXTENSION_POINT_FORMATS = 11,
    EXTENSION_SIGNATURES = 13,
    EXTENSION_PROTOCOLS = 16,
    EXTENSION_TICKET = 35,
    EXTENSION_EARLY_DATA = 42,
    EXTENSION_VERSIONS = 43,
};

/* The slices point into `body`. Lists are as on the wire, without their length. */
struct tls_hello {
    struct slice body, random, session, ciphers, extensions;
    struct slice server_name, groups, point_formats, signatures, protocols, versions;
    uint16_t legacy_version; /* the hello's own field */
    uint16_t version;        /* the one preferred or chosen */
    bool from_client, has_ticket, has_early_data;
    enum counter anomaly; /* the last one met */
};

/* False if it is malformed before its extensions. Those are read as far as they make sense. */
bool tls_hello_read(struct slice body, bool from_client, struct tls_hello *hello);
bool tls_next_extension(struct slice *extensions, uint16_t *type, struct slice *data);

static inline uint32_t load_be24(const uint8_t *at)
{
    return (uint32_t)at[0] << 16 | load_be16(at + 1);
}

/* Takes bytes that follow their length, which is `width` bytes wide (1 to 3). */
static inline bool tls_take_vector(struct slice *cursor, size_t width, struct slice *vector)
{
    if (cursor->length < width)
        return false;
    const uint8_t *at = cursor->data;
    size_t length = width == 1 ? *at : width == 2 ? load_be16(at) : load_be24(at);
    return length <= cursor->length - width && cursor_skip(cursor, width) &&
           cursor_take(cursor, length, vector);
}

/* Values that clients invent to keep servers tolerant (RFC 8701). */
static inline bool tls_is_grease(uint16_t value)
{
    return (value & 0x0f0f) == 0x0a0a && value >> 8 == (value & 0xff);
}

enum { TLS_MAX_FINGERPRINTS = 3 };

/* The JA3, JA3S and JA4 buffers that are wanted, in scratch memory. Returns how many. */
size_t tls_fingerprints(struct proto_context *context, const struct tls_hello *hello,
                        struct field fields[TLS_MAX_FINGERPRINTS]);
/* Writes "ja3" and "ja4", or "ja3s", as far as they are among `fields`. */
void tls_describe_fingerprints(const struct tls_hello *hello, enum app app, unsigned fields,
                               struct text *json);
/* Reads the hello that a message carries for outputs. */
bool tls_carried_hello(const struct message *message, enum direction sender,
                       struct tls_hello *hello);
