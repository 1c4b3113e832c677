#include "digests.h"

/* Unlike EVP's, these states are plain structures, so they can live in a pool. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>
#include <openssl/sha.h>

struct digests {
    bool has_md5, has_sha1, has_sha256;
    MD5_CTX md5;
    SHA_CTX sha1;
    SHA256_CTX sha256;
};

struct digests *digests_new(struct pool *pool, buffer_set wanted)
{
    struct digests *digests = pool_take(pool, sizeof *digests);
    if (!digests)
        return NULL;
    digests->has_md5 = (wanted & BUFFER_BIT(BUFFER_FILE_MD5)) && MD5_Init(&digests->md5);
    digests->has_sha1 = (wanted & BUFFER_BIT(BUFFER_FILE_SHA1)) && SHA1_Init(&digests->sha1);
    digests->has_sha256 =
        (wanted & BUFFER_BIT(BUFFER_FILE_SHA256)) && SHA256_Init(&digests->sha256);
    return digests;
}

void digests_add(struct digests *digests, struct slice data)
{
    if (digests->has_md5)
        MD5_Update(&digests->md5, data.data, data.length);
    if (digests->has_sha1)
        SHA1_Update(&digests->sha1, data.data, data.length);
    if (digests->has_sha256)
        SHA256_Update(&digests->sha256, data.data, data.length);
}

size_t digests_end(struct digests *digests, struct arena *arena, struct field fields[MOST_DIGESTS])
{
    size_t count = 0;
    uint8_t *md5 = arena_take(arena, MD5_DIGEST_LENGTH);
    if (digests->has_md5 && MD5_Final(md5, &digests->md5))
        fields[count++] = (struct field){slice_of(md5, MD5_DIGEST_LENGTH), 0, BUFFER_FILE_MD5};
    uint8_t *sha1 = arena_take(arena, SHA_DIGEST_LENGTH);
    if (digests->has_sha1 && SHA1_Final(sha1, &digests->sha1))
        fields[count++] = (struct field){slice_of(sha1, SHA_DIGEST_LENGTH), 0, BUFFER_FILE_SHA1};
    uint8_t *sha256 = arena_take(arena, SHA256_DIGEST_LENGTH);
    if (digests->has_sha256 && SHA256_Final(sha256, &digests->sha256))
        fields[count++] =
            (struct field){slice_of(sha256, SHA256_DIGEST_LENGTH), 0, BUFFER_FILE_SHA256};
    return count;
}

void digests_deliver(struct digests *digests, struct proto_context *context, bool whole)
{
    struct field fields[MOST_DIGESTS];
    size_t count = digests_end(digests, context->scratch, fields);
    for (size_t i = 0; i < count; i++) {
        if (whole)
            message_add(context, fields[i].buffer, fields[i].value);
        else if (fields[i].buffer == BUFFER_FILE_SHA256)
            message_add_known(context, BUFFER_FILE_PARTIAL_SHA256, fields[i].value);
    }
}

void digests_free(struct digests *digests, struct pool *pool)
{
    pool_give(pool, digests, sizeof *digests);
}
