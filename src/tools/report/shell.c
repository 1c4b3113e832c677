#include "shell.h"

static bool is_printable(uint8_t byte)
{
    return byte >= ' ' && byte <= '~';
}

static bool is_plain(uint8_t byte)
{
    return ascii_is_digit(byte) || (ascii_lower(byte) >= 'a' && ascii_lower(byte) <= 'z') ||
           (byte && strchr("/._-", byte));
}

static bool holds_only(struct slice bytes, bool (*passes)(uint8_t))
{
    for (size_t i = 0; i < bytes.length; i++)
        if (!passes(bytes.data[i]))
            return false;
    return true;
}

void shell_quote(struct text *word, struct slice bytes)
{
    if (bytes.length && holds_only(bytes, is_plain)) {
        text_add(word, bytes);
        return;
    }
    /* Only $'...' has escapes. */
    bool escapes = !holds_only(bytes, is_printable);
    text_add_string(word, escapes ? "$'" : "'");
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = bytes.data[i];
        if (escapes && (!is_printable(byte) || byte == '\'' || byte == '\\'))
            text_format(word, "\\%03o", byte);
        else if (byte == '\'')
            text_add_string(word, "'\\''");
        else
            text_add_char(word, (char)byte);
    }
    text_add_char(word, '\'');
}
