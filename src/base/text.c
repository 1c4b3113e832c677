#include "sounder/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "utf8.h"

void text_grow(struct text *text, size_t room)
{
    text->capacity = MAX_OF(2 * text->capacity, text->length + room + 256);
    text->data = must_resize(text->data, text->capacity, 1);
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

void text_add_number(struct text *text, uint64_t number)
{
    size_t count = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        count++;
    char *out = text_reserve(text, count);
    text->length += count;
    for (; count; number /= 10)
        out[--count] = (char)('0' + number % 10);
}

void text_add_hex(struct text *text, struct slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    char *out = text_reserve(text, 2 * bytes.length);
    for (size_t i = 0; i < bytes.length; i++) {
        out[2 * i] = digits[bytes.data[i] >> 4];
        out[2 * i + 1] = digits[bytes.data[i] & 15];
    }
    text->length += 2 * bytes.length;
}

void text_format(struct text *text, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(text_reserve(text, room), room, format, arguments);
        va_end(arguments);
        INVARIANT(length >= 0);
        if ((size_t)length < room) {
            text->length += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

/* The length of the character that starts `bytes`, or 0 if it could steer a terminal or end a line.
 */
static size_t printable_length(struct slice bytes)
{
    if (bytes.data[0] < 0x80)
        return bytes.data[0] >= 0x20 && bytes.data[0] != 0x7f;
    size_t length = utf8_sequence_length(bytes);
    bool c1_control = length == 2 && bytes.data[0] == 0xc2 && bytes.data[1] < 0xa0;
    bool separator_or_override = length == 3 && slice_starts_with(bytes, SLICE("\xe2\x80")) &&
                                 bytes.data[2] >= 0xa8 && bytes.data[2] <= 0xae;
    return c1_control || separator_or_override ? 0 : length;
}

void text_add_printable(struct text *text, struct slice bytes)
{
    while (bytes.length) {
        size_t run = 0;
        for (size_t step = 1; step && run < bytes.length; run += step)
            step = printable_length(slice_from(bytes, run));
        text_add(text, slice_head(bytes, run));
        if (run < bytes.length) {
            text_add_string(text, "\\x");
            text_add_hex(text, slice_of(bytes.data + run, 1));
        }
        bytes = slice_from(bytes, run + 1);
    }
}
