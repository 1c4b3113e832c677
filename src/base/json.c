#include <math.h>

#include "sounder/text.h"
#include "utf8.h"

static void begin_value(struct text *json, const char *key)
{
    size_t length = key ? strlen(key) : 0;
    char *out = text_reserve(json, length + sizeof ",\"\":");
    int previous = json->length ? out[-1] : '\n';
    *out = ',';
    out += previous != '{' && previous != '[' && previous != ':' && previous != '\n';
    if (key) {
        *out++ = '"';
        memcpy(out, key, length + 1);
        out += length;
        *out++ = '"';
        *out++ = ':';
    }
    json->length = (size_t)(out - json->data);
}

/* Whether eight bytes are all printable ASCII, without a quote or a backslash. */
static bool is_plain_word(const uint8_t *bytes)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    /* Each term sets a byte's high bit. A carry or a borrow starts only at a byte that fails. */
    return !((word | (word + ones) | (word - ' ' * ones) | ((word ^ '"' * ones) - ones) |
              ((word ^ '\\' * ones) - ones)) &
             0x80 * ones);
}

static void add_escaped(struct text *json, uint8_t byte)
{
    static const char short_forms[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n',  ['\f'] = 'f',
        ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\',
    };
    text_add_char(json, '\\');
    if (byte < sizeof short_forms && short_forms[byte]) {
        text_add_char(json, short_forms[byte]);
    } else {
        text_add(json, byte < 0x80 ? SLICE("u00") : SLICE("\\x"));
        text_add_hex(json, slice_of(&byte, 1));
    }
}

static bool is_utf8(struct slice bytes)
{
    for (size_t step = 1; bytes.length; bytes = slice_from(bytes, step)) {
        step = bytes.data[0] < 0x80 ? 1 : utf8_sequence_length(bytes);
        if (!step)
            return false;
    }
    return true;
}

static void add_quoted(struct text *json, struct slice value)
{
    text_add_char(json, '"');
    size_t copied = 0;
    bool checked = false, valid = false;
    size_t plain = 0;
    while (plain + sizeof(uint64_t) <= value.length && is_plain_word(value.data + plain))
        plain += sizeof(uint64_t);
    for (size_t at = plain; at < value.length; at++) {
        uint8_t byte = value.data[at];
        if (LIKELY(byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\'))
            continue;
        if (byte >= 0x80 && !checked) {
            valid = is_utf8(slice_from(value, at));
            checked = true;
        }
        if (byte >= 0x80 && valid)
            continue;
        text_add(json, slice_of(value.data + copied, at - copied));
        add_escaped(json, byte);
        copied = at + 1;
    }
    text_add(json, slice_from(value, copied));
    text_add_char(json, '"');
}

void json_open_object(struct text *json, const char *key)
{
    json_raw(json, key, SLICE("{"));
}

void json_close_object(struct text *json)
{
    text_add_char(json, '}');
}

void json_open_array(struct text *json, const char *key)
{
    json_raw(json, key, SLICE("["));
}

void json_close_array(struct text *json)
{
    text_add_char(json, ']');
}

void json_key(struct text *json, struct slice key)
{
    json_bytes(json, NULL, key);
    text_add_char(json, ':');
}

void json_bytes(struct text *json, const char *key, struct slice value)
{
    begin_value(json, key);
    add_quoted(json, value);
}

void json_string(struct text *json, const char *key, const char *value)
{
    json_bytes(json, key, slice_of_string(value));
}

void json_number(struct text *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    text_add_number(json, value);
}

void json_real(struct text *json, const char *key, double value)
{
    begin_value(json, key);
    text_format(json, "%.6g", isfinite(value) ? value : 0);
}

void json_bool(struct text *json, const char *key, bool value)
{
    json_raw(json, key, value ? SLICE("true") : SLICE("false"));
}

void json_raw(struct text *json, const char *key, struct slice value)
{
    begin_value(json, key);
    text_add(json, value);
}
