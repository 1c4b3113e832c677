/* XDR (RFC 4506). A read that fails gives zeros, and so do all later ones. */
#pragma once

#include "sounder/slice.h"

struct xdr {
    struct slice rest;
    bool failed;
};

static inline struct slice xdr_take(struct xdr *xdr, size_t length)
{
    struct slice taken = {0};
    xdr->failed = xdr->failed || !cursor_take(&xdr->rest, length, &taken);
    return taken;
}

static inline uint32_t xdr_word(struct xdr *xdr)
{
    struct slice word = xdr_take(xdr, sizeof(uint32_t));
    return word.length ? load_be32(word.data) : 0;
}

static inline uint64_t xdr_hyper(struct xdr *xdr)
{
    uint64_t high = xdr_word(xdr);
    return high << 32 | xdr_word(xdr);
}

/* The bytes of an opaque or a string whose length has been read, without their padding. */
static inline struct slice xdr_bytes(struct xdr *xdr, uint32_t length)
{
    struct slice bytes = xdr_take(xdr, length);
    xdr->rest = slice_from(xdr->rest, -length % 4);
    return bytes;
}

static inline struct slice xdr_opaque(struct xdr *xdr)
{
    return xdr_bytes(xdr, xdr_word(xdr));
}

/* Passes over values. In `shape`, a digit is that many words, o an opaque, and a an array of words.
 */
static inline void xdr_skip(struct xdr *xdr, const char *shape)
{
    for (; *shape; shape++) {
        if (*shape == 'o')
            xdr_opaque(xdr);
        else
            xdr_take(xdr,
                     sizeof(uint32_t) * (*shape == 'a' ? xdr_word(xdr) : (uint32_t)(*shape - '0')));
    }
}
