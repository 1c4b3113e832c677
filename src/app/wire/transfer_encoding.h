/* MIME's transfer encodings, decoded a line at a time and as leniently as mail readers do. */
#pragma once

#include "framing.h"
#include "sounder/base64.h"

enum transfer_encoding { ENCODING_NONE, ENCODING_BASE64, ENCODING_QUOTED_PRINTABLE };

/* Start it zeroed, with `encoding` set. */
struct transfer_decoder {
    struct base64_decoder base64;
    uint8_t escape[2], escape_length; /* an unfinished =XX */
    uint8_t owed_ending;              /* held back, since the break before a boundary is not data */
    uint8_t encoding;
    bool invalid;
};

enum { DECODED_MAX = LINE_PIECE + 8 };

/* Writes at most DECODED_MAX bytes, and returns how many. */
size_t transfer_decode(struct transfer_decoder *decoder, struct line line, uint8_t *output);
