#include <openssl/evp.h>
#include <stdlib.h>

#include "../tls/digest.h"
#include "google.h"
#include "numbers/quic.h"
#include "quic.h"

enum { KEY_SIZE = 16, NONCE_SIZE = 12, TAG_SIZE = 16, SAMPLE_SIZE = 16, LONGEST_NUMBER = 4 };
enum { HMAC_BLOCK_SIZE = 64, LONGEST_LABEL = 32 };

#define NUMBER_LIMIT (UINT64_C(1) << 62)

#define SALT_1 "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a"
#define SALT_2 "\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9"
#define SALT_29 "\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99"
#define SALT_23 "\xc3\xee\xf7\x12\xc7\x2e\xbb\x5a\x11\xa7\xd2\x43\x2b\xb4\x63\x65\xbe\xf9\xf5\x02"
#define SALT_21 "\x7f\xbc\xdb\x0e\x7c\x66\xbb\xe9\x19\x3a\x96\xcd\x21\x51\x9e\xbd\x7a\x02\x64\x4a"
#define SALT_Q050 "\x50\x45\x74\xef\xd0\x66\xfe\x2f\x9d\x94\x5c\xfc\xdb\xd3\xa7\xf0\xd3\xb5\x6b\x45"

/* Drafts are 0xff0000NN. Those that start with 0xface are Meta's. */
static const struct {
    uint32_t first, last;
    const char *salt;
} salts[] = {
    {1, 1, SALT_1},
    {QUIC_VERSION_2, QUIC_VERSION_2, SALT_2},
    {0xff000021, 0xff000022, SALT_1},
    {0xff00001d, 0xff000020, SALT_29},
    {0xff000017, 0xff00001c, SALT_23},
    {0xff000015, 0xff000016, SALT_21},
    {0xfaceb002, 0xfaceb00e, SALT_23},
    {0xfaceb001, 0xfaceb001, SALT_21},
    {QUIC_VERSION_Q050, QUIC_VERSION_Q050, SALT_Q050},
};

const uint8_t *quic_salt(uint32_t version)
{
    for (size_t i = 0; i < COUNT_OF(salts); i++)
        if (salts[i].first <= version && version <= salts[i].last)
            return (const uint8_t *)salts[i].salt;
    return NULL;
}

/* libcrypto's HMAC allocates on each use. `key` is at most a block, and may be `out`. */
static void hmac(struct slice key, struct slice data, uint8_t out[SHA256_SIZE])
{
    uint8_t inner_pad[HMAC_BLOCK_SIZE], outer_pad[HMAC_BLOCK_SIZE], inner[SHA256_SIZE];
    for (size_t i = 0; i < HMAC_BLOCK_SIZE; i++) {
        uint8_t byte = i < key.length ? key.data[i] : 0;
        inner_pad[i] = byte ^ 0x36;
        outer_pad[i] = byte ^ 0x5c;
    }
    digest_sha256(slice_of(inner_pad, sizeof inner_pad), data, inner);
    digest_sha256(slice_of(outer_pad, sizeof outer_pad), slice_of(inner, sizeof inner), out);
}

/* HKDF-Expand-Label without a context, for at most one digest's worth of bytes. */
static void expand(const uint8_t secret[SHA256_SIZE], struct slice label, uint8_t size,
                   uint8_t out[SHA256_SIZE])
{
    uint8_t info[LONGEST_LABEL] = {0, size, (uint8_t)label.length};
    memcpy(info + 3, label.data, label.length);
    info[label.length + 4] = 1;
    hmac(slice_of(secret, SHA256_SIZE), slice_of(info, label.length + 5), out);
}

struct keys {
    uint8_t payload[SHA256_SIZE], nonce[SHA256_SIZE], header[SHA256_SIZE];
};

static void derive_keys(uint32_t version, struct slice id, enum direction direction,
                        struct keys *keys)
{
    bool second = version == QUIC_VERSION_2;
    uint8_t secret[SHA256_SIZE];
    hmac(slice_of(quic_salt(version), QUIC_SALT_SIZE), id, secret);
    expand(secret, direction == TO_SERVER ? SLICE("tls13 client in") : SLICE("tls13 server in"),
           SHA256_SIZE, secret);
    expand(secret, second ? SLICE("tls13 quicv2 key") : SLICE("tls13 quic key"), KEY_SIZE,
           keys->payload);
    expand(secret, second ? SLICE("tls13 quicv2 iv") : SLICE("tls13 quic iv"), NONCE_SIZE,
           keys->nonce);
    expand(secret, second ? SLICE("tls13 quicv2 hp") : SLICE("tls13 quic hp"), KEY_SIZE,
           keys->header);
}

/* A thread sets these up once, and gives them new keys for each packet. */
struct ciphers {
    EVP_CIPHER_CTX *header, *payload;
    bool ready;
};

static struct ciphers *thread_ciphers(struct proto_context *context)
{
    struct ciphers *ciphers = context->thread_state[APP_QUIC];
    if (ciphers)
        return ciphers;
    ciphers = must_allocate(1, sizeof *ciphers);
    ciphers->header = EVP_CIPHER_CTX_new();
    ciphers->payload = EVP_CIPHER_CTX_new();
    ciphers->ready = ciphers->header && ciphers->payload &&
                     EVP_EncryptInit_ex(ciphers->header, EVP_aes_128_ecb(), NULL, NULL, NULL) &&
                     EVP_DecryptInit_ex(ciphers->payload, EVP_aes_128_gcm(), NULL, NULL, NULL);
    context->thread_state[APP_QUIC] = ciphers;
    return ciphers;
}

void quic_free_ciphers(void *thread_state)
{
    struct ciphers *ciphers = thread_state;
    if (!ciphers)
        return;
    EVP_CIPHER_CTX_free(ciphers->header);
    EVP_CIPHER_CTX_free(ciphers->payload);
    free(ciphers);
}

static bool decrypt(EVP_CIPHER_CTX *cipher, const struct keys *keys, uint64_t number,
                    struct slice header, struct slice sealed, uint8_t *plain)
{
    int size = (int)sealed.length - TAG_SIZE, written = 0;
    uint8_t tag[TAG_SIZE], nonce[NONCE_SIZE];
    memcpy(tag, sealed.data + size, sizeof tag);
    memcpy(nonce, keys->nonce, sizeof nonce);
    for (size_t i = 0; i < sizeof number; i++)
        nonce[NONCE_SIZE - 1 - i] ^= (uint8_t)(number >> 8 * i);
    return EVP_DecryptInit_ex(cipher, NULL, NULL, keys->payload, nonce) &&
           EVP_DecryptUpdate(cipher, NULL, &written, header.data, (int)header.length) &&
           EVP_DecryptUpdate(cipher, plain, &written, sealed.data, size) &&
           EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, tag) &&
           EVP_DecryptFinal_ex(cipher, plain + size, &written);
}

/* The number nearest to `expected` whose last `size` bytes are `sent` (RFC 9000, appendix A.3). */
static uint64_t whole_number(uint64_t expected, uint64_t sent, size_t size)
{
    uint64_t span = UINT64_C(1) << 8 * size, number = (expected & ~(span - 1)) | sent;
    if (number + span / 2 <= expected && number < NUMBER_LIMIT - span)
        return number + span;
    return number > expected + span / 2 && number >= span ? number - span : number;
}

bool quic_initial_open(struct proto_context *context, const struct quic_initial *packet,
                       struct slice id, uint64_t *number, struct slice *frames)
{
    struct ciphers *ciphers = thread_ciphers(context);
    if (!ciphers->ready || packet->sealed.length < LONGEST_NUMBER + SAMPLE_SIZE)
        return false;
    struct keys keys;
    derive_keys(packet->version, id, context->direction, &keys);
    uint8_t mask[2 * SAMPLE_SIZE];
    int written = 0;
    if (!EVP_EncryptInit_ex(ciphers->header, NULL, NULL, keys.header, NULL) ||
        !EVP_EncryptUpdate(ciphers->header, mask, &written, packet->sealed.data + LONGEST_NUMBER,
                           SAMPLE_SIZE))
        return false;

    uint8_t *header = arena_take(context->scratch, packet->header.length + packet->sealed.length);
    memcpy(header, packet->header.data, packet->header.length);
    header[0] ^= mask[0] & 0x0f;
    size_t number_size = (header[0] & 3U) + 1, header_size = packet->header.length;
    uint64_t sent = 0;
    for (size_t i = 0; i < number_size; i++) {
        header[header_size] = packet->sealed.data[i] ^ mask[1 + i];
        sent = sent << 8 | header[header_size++];
    }
    struct slice sealed = slice_from(packet->sealed, number_size);
    *frames = slice_of(header + header_size, sealed.length - TAG_SIZE);
    /* What is expected may stem from a forged packet, so the number is also tried as it is. */
    for (uint64_t tried = whole_number(*number, sent, number_size);; tried = sent) {
        if (decrypt(ciphers->payload, &keys, tried, slice_of(header, header_size), sealed,
                    header + header_size)) {
            *number = tried;
            return true;
        }
        if (tried == sent)
            return false;
    }
}
