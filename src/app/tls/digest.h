/*
 * Digests of handshakes. They use libcrypto's plain functions, whose state is on the stack: the EVP
 * ones allocate on each use, and outputs have no place to keep a context.
 */
#pragma once

#include "sounder/text.h"

enum { MD5_TEXT_SIZE = 32, SHA1_SIZE = 20, SHA256_SIZE = 32 };

/* For bytes that come in pieces. */
struct md5 {
    _Alignas(8) uint8_t state[96];
};

void md5_begin(struct md5 *md5);
void md5_add(struct md5 *md5, struct slice data);
void md5_end_as_text(struct md5 *md5, uint8_t text[MD5_TEXT_SIZE]);
void digest_md5_text(struct slice data, uint8_t text[MD5_TEXT_SIZE]);
void digest_sha1(struct slice data, uint8_t digest[SHA1_SIZE]);
/* Of `first` followed by `second`. */
void digest_sha256(struct slice first, struct slice second, uint8_t digest[SHA256_SIZE]);
/* Writes {"hash": its MD5, "string": `value`}, as JA3 and HASSH are logged. */
void json_md5_object(struct text *json, const char *key, struct slice value);

enum hex_style { HEX_UPPER = 1, HEX_COLONS = 2 };
/* `out` has room for three characters a byte with HEX_COLONS, else for two. */
struct slice hex_write(struct slice bytes, unsigned style, uint8_t *out);
