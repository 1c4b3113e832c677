#include "digest.h"

#define OPENSSL_API_COMPAT 10101
#include <openssl/md5.h>
#include <openssl/sha.h>

_Static_assert(sizeof(MD5_CTX) <= sizeof(struct md5), "struct md5 holds libcrypto's state");

void md5_begin(struct md5 *md5)
{
    MD5_Init((MD5_CTX *)(void *)md5->state);
}

void md5_add(struct md5 *md5, struct slice data)
{
    MD5_Update((MD5_CTX *)(void *)md5->state, data.data, data.length);
}

void md5_end_as_text(struct md5 *md5, uint8_t text[MD5_TEXT_SIZE])
{
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5_Final(digest, (MD5_CTX *)(void *)md5->state);
    hex_write(slice_of(digest, sizeof digest), 0, text);
}

void digest_md5_text(struct slice data, uint8_t text[MD5_TEXT_SIZE])
{
    struct md5 md5;
    md5_begin(&md5);
    md5_add(&md5, data);
    md5_end_as_text(&md5, text);
}

void digest_sha1(struct slice data, uint8_t digest[SHA1_SIZE])
{
    SHA_CTX state;
    SHA1_Init(&state);
    SHA1_Update(&state, data.data, data.length);
    SHA1_Final(digest, &state);
}

void digest_sha256(struct slice first, struct slice second, uint8_t digest[SHA256_SIZE])
{
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, first.data, first.length);
    SHA256_Update(&state, second.data, second.length);
    SHA256_Final(digest, &state);
}

void json_md5_object(struct text *json, const char *key, struct slice value)
{
    uint8_t hash[MD5_TEXT_SIZE];
    digest_md5_text(value, hash);
    json_open_object(json, key);
    json_bytes(json, "hash", slice_of(hash, sizeof hash));
    json_bytes(json, "string", value);
    json_close_object(json);
}

struct slice hex_write(struct slice bytes, unsigned style, uint8_t *out)
{
    const char *digits = style & HEX_UPPER ? "0123456789ABCDEF" : "0123456789abcdef";
    size_t length = 0;
    for (size_t i = 0; i < bytes.length; i++) {
        if (i && (style & HEX_COLONS))
            out[length++] = ':';
        out[length++] = (uint8_t)digits[bytes.data[i] >> 4];
        out[length++] = (uint8_t)digits[bytes.data[i] & 15];
    }
    return slice_of(out, length);
}
