/* Bytes travel as a pointer and a length, and wire data is read through the checked cursor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const uint8_t *data;
    size_t length;
};

#define SLICE(literal) ((struct slice){(const uint8_t *)("" literal), sizeof(literal) - 1})
#define SLICE_NOT_FOUND SIZE_MAX
/* For "%.*s". Messages pass through log or error, which make any byte safe to show. */
#define SLICE_FORMAT(slice) (int)(slice).length, (const char *)(slice).data

static inline struct slice slice_of(const void *data, size_t length)
{
    return (struct slice){data, length};
}

static inline struct slice slice_of_string(const char *string)
{
    return slice_of(string, strlen(string));
}

/* The first `length` bytes, or all if there are fewer. */
static inline struct slice slice_head(struct slice slice, size_t length)
{
    return slice_of(slice.data, length < slice.length ? length : slice.length);
}

/* What follows the first `skip` bytes; empty if there are fewer. */
static inline struct slice slice_from(struct slice slice, size_t skip)
{
    skip = skip < slice.length ? skip : slice.length;
    return skip ? slice_of(slice.data + skip, slice.length - skip) : slice;
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.length == b.length && (!a.length || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool slice_starts_with(struct slice slice, struct slice prefix)
{
    return slice_equal(slice_head(slice, prefix.length), prefix);
}

static inline uint8_t ascii_lower(uint8_t byte)
{
    return (uint8_t)(byte - 'A') < 26 ? byte | 0x20 : byte;
}

static inline bool ascii_is_digit(uint8_t byte)
{
    return (uint8_t)(byte - '0') < 10;
}

static inline bool ascii_is_space(uint8_t byte)
{
    return byte == ' ' || (uint8_t)(byte - '\t') < 5;
}

/* 0 to 15, or -1. */
static inline int ascii_hex_value(uint8_t byte)
{
    uint8_t letter = (uint8_t)((byte | 0x20) - 'a');
    return ascii_is_digit(byte) ? byte - '0' : letter < 6 ? letter + 10 : -1;
}

static inline bool slice_equal_nocase(struct slice a, struct slice b)
{
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i]))
            return false;
    return true;
}

static inline bool slice_starts_with_nocase(struct slice slice, struct slice prefix)
{
    return slice_equal_nocase(slice_head(slice, prefix.length), prefix);
}

static inline size_t slice_find_byte(struct slice slice, uint8_t byte)
{
    const uint8_t *found = slice.length ? memchr(slice.data, byte, slice.length) : NULL;
    return found ? (size_t)(found - slice.data) : SLICE_NOT_FOUND;
}

struct slice slice_trim(struct slice slice);
/* Gives what precedes the next `separator` (or all), and leaves in `rest` what follows it. */
struct slice slice_split(struct slice *rest, uint8_t separator);
/* Digits only, all of the slice, no overflow. Base 0 takes 0x as hexadecimal, else decimal. */
bool slice_to_number(struct slice slice, unsigned base, uint64_t *number);

/* Loads from memory whose length the caller has checked. */
static inline uint16_t load_le16(const uint8_t *at)
{
    return (uint16_t)(at[0] | at[1] << 8);
}

static inline uint32_t load_le32(const uint8_t *at)
{
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline uint64_t load_le64(const uint8_t *at)
{
    return load_le32(at) | (uint64_t)load_le32(at + 4) << 32;
}

static inline uint16_t load_be16(const uint8_t *at)
{
    return __builtin_bswap16(load_le16(at));
}

static inline uint32_t load_be32(const uint8_t *at)
{
    return __builtin_bswap32(load_le32(at));
}

static inline uint64_t load_be64(const uint8_t *at)
{
    return __builtin_bswap64(load_le64(at));
}

/* A cursor is a slice that shrinks from the front. A read that fails does not advance it. */
static inline bool cursor_take(struct slice *cursor, size_t length, struct slice *taken)
{
    if (length > cursor->length)
        return false;
    *taken = slice_of(cursor->data, length);
    *cursor = slice_from(*cursor, length);
    return true;
}

static inline bool cursor_skip(struct slice *cursor, size_t length)
{
    struct slice skipped;
    return cursor_take(cursor, length, &skipped);
}

#define CURSOR_READER(name, type, load)                                                            \
    static inline bool name(struct slice *cursor, type(*value))                                    \
    {                                                                                              \
        struct slice bytes;                                                                        \
        if (!cursor_take(cursor, sizeof(type), &bytes))                                            \
            return false;                                                                          \
        *value = load(bytes.data);                                                                 \
        return true;                                                                               \
    }

CURSOR_READER(cursor_u8, uint8_t, *)
CURSOR_READER(cursor_be16, uint16_t, load_be16)
CURSOR_READER(cursor_be32, uint32_t, load_be32)
CURSOR_READER(cursor_be64, uint64_t, load_be64)
CURSOR_READER(cursor_le16, uint16_t, load_le16)
CURSOR_READER(cursor_le32, uint32_t, load_le32)
CURSOR_READER(cursor_le64, uint64_t, load_le64)

/* Levenshtein's distance from a name in lower case. SIZE_MAX if `typed` is too long for a name. */
size_t slice_edit_distance(struct slice typed, struct slice known);
