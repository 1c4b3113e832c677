/* Lists that Snort 2 writes with commas, and Snort 3 with spaces and in quotes. */
#pragma once

#include "sounder/slice.h"

static inline bool list_separator(uint8_t byte)
{
    return byte == ',' || byte == '"' || ascii_is_space(byte);
}

/* False when no item is left. */
static inline bool list_next(struct slice *rest, struct slice *item)
{
    while (rest->length && list_separator(rest->data[0]))
        *rest = slice_from(*rest, 1);
    size_t length = 0;
    while (length < rest->length && !list_separator(rest->data[length]))
        length++;
    return cursor_take(rest, length, item) && length > 0;
}

static inline size_t list_count(struct slice list)
{
    size_t count = 0;
    for (struct slice item; list_next(&list, &item);)
        count++;
    return count;
}
