/* Base64, for parsers and for rules. */
#pragma once

#include "sounder/slice.h"

/* Start it zeroed. */
struct base64_decoder {
    uint32_t bits;
    uint8_t bit_count;
    bool invalid; /* a byte was skipped that is not white space */
};

/* The next piece of a text. `decoded` has room for text.length bytes. Gives the count written. */
size_t base64_decode(struct base64_decoder *decoder, struct slice text, uint8_t *decoded);

enum base64_mode {
    BASE64_RFC4648, /* stops at the first byte outside the alphabet */
    BASE64_RFC2045, /* skips such bytes */
    BASE64_STRICT,  /* gives nothing unless all is well formed */
};

/* The same for a whole text. */
size_t base64_decode_text(struct slice text, enum base64_mode mode, uint8_t *decoded);
/* The same for the alphabet of URLs, up to the first byte outside it. */
size_t base64url_decode(struct slice text, uint8_t *decoded);
