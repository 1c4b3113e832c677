#include "notation.h"

static void add_length(struct text *bytes, char bracket, size_t length)
{
    unsigned size = bracket == '[' ? 4 : bracket == '<' || length >= 0x80 ? 2 : 1;
    if (bracket == '{' && size == 2)
        text_add_char(bytes, (char)0x82);
    length += bracket == '<' ? 4 : 0;
    while (size--)
        text_add_char(bytes, (char)(length >> 8 * size));
}

static void read_group(struct slice *rest, struct text *bytes)
{
    for (uint8_t sign, low; cursor_u8(rest, &sign) && !strchr("}]>", sign);) {
        if (sign == '\'') {
            text_add(bytes, slice_split(rest, '\''));
        } else if (strchr("{[<", sign)) {
            struct text inner = {0};
            read_group(rest, &inner);
            add_length(bytes, (char)sign, inner.length);
            text_add(bytes, text_slice(&inner));
            text_free(&inner);
        } else if (sign != ' ' && cursor_u8(rest, &low)) {
            text_add_char(bytes, (char)(16 * ascii_hex_value(sign) + ascii_hex_value(low)));
        }
    }
}

static struct text bytes_of(const char *notation)
{
    struct text bytes = {0};
    struct slice rest = slice_of_string(notation);
    read_group(&rest, &bytes);
    assert_int_equal(rest.length, 0);
    return bytes;
}

void dialogue_write(struct dialogue *dialogue, enum direction direction, const char *notation)
{
    struct text bytes = bytes_of(notation);
    dialogue_add(dialogue, direction, text_slice(&bytes));
    text_free(&bytes);
}

enum probe_result probe_written(enum app app, uint8_t protocol, uint16_t port, const char *notation)
{
    struct text bytes = bytes_of(notation);
    enum probe_result result = probe_of(app, protocol, TO_SERVER, port, text_slice(&bytes));
    text_free(&bytes);
    return result;
}
