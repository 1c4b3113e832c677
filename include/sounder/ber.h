/* ASN.1's basic encoding (X.690), and so DER too, for parsers and for rules. */
#pragma once

#include "sounder/slice.h"

enum ber_identifier {
    BER_BOOLEAN = 1,
    BER_INTEGER = 2,
    BER_BIT_STRING = 3,
    BER_OCTETS = 4,
    BER_IDENTIFIER = 6,
    BER_REAL = 9,
    BER_ENUMERATED = 10,
    BER_UTC_TIME = 23,
    BER_GENERALIZED_TIME = 24,
    BER_SEQUENCE = 0x30,
    BER_SET = 0x31,
};

enum {
    BER_CONSTRUCTED = 0x20,
    BER_APPLICATION = 0x40,
    BER_CONTEXT = 0x80,
    BER_LONG_TAG = 0x1f,
    BER_MORE = 0x80,
    BER_MOST_TAG_BYTES = 5,
    BER_MOST_LENGTH_BYTES = 4,
};

struct ber_header {
    uint8_t identifier;
    uint8_t length_form; /* the first byte of the length */
    uint64_t length;     /* 0 if it is indefinite */
};

static inline bool ber_take_header(struct slice *cursor, struct ber_header *header)
{
    uint8_t byte = 0;
    if (!cursor_u8(cursor, &header->identifier))
        return false;
    bool more = (header->identifier & BER_LONG_TAG) == BER_LONG_TAG;
    for (unsigned count = 0; more; count++) {
        if (count == BER_MOST_TAG_BYTES || !cursor_u8(cursor, &byte))
            return false;
        more = byte & BER_MORE;
    }
    if (!cursor_u8(cursor, &byte))
        return false;
    header->length_form = byte;
    header->length = byte & BER_MORE ? 0 : byte;
    for (unsigned count = byte & BER_MORE ? byte - BER_MORE : 0; count; count--) {
        if (header->length >> 56 || !cursor_u8(cursor, &byte))
            return false;
        header->length = header->length << 8 | byte;
    }
    return true;
}

/* The next element, if it is whole and has a definite length of at most four bytes. */
static inline bool ber_next(struct slice *cursor, uint8_t *identifier, struct slice *content)
{
    struct slice rest = *cursor;
    struct ber_header header;
    if (!ber_take_header(&rest, &header) || header.length_form == BER_MORE ||
        header.length_form > BER_MORE + BER_MOST_LENGTH_BYTES ||
        !cursor_take(&rest, header.length, content))
        return false;
    *identifier = header.identifier;
    *cursor = rest;
    return true;
}

/* The same, if it has this identifier. */
static inline bool ber_take(struct slice *cursor, uint8_t identifier, struct slice *content)
{
    return cursor->length && cursor->data[0] == identifier &&
           ber_next(cursor, &identifier, content);
}

/* The value of an integer's content. Padding in front is allowed, as receivers allow it. */
static inline bool ber_integer(struct slice content, int64_t *value)
{
    if (!content.length)
        return false;
    int64_t sum = content.data[0] & 0x80 ? -1 : 0;
    for (size_t i = 0; i < content.length; i++)
        if (__builtin_mul_overflow(sum, 256, &sum) ||
            __builtin_add_overflow(sum, content.data[i], &sum))
            return false;
    *value = sum;
    return true;
}

static inline bool ber_take_integer(struct slice *cursor, uint8_t identifier, int64_t *value)
{
    struct slice content;
    return ber_take(cursor, identifier, &content) && ber_integer(content, value);
}
