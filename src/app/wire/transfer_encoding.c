#include "transfer_encoding.h"

/* A bad escape stands for itself. */
static uint8_t *abandon_escape(struct transfer_decoder *decoder, uint8_t *output)
{
    decoder->invalid |= decoder->escape_length > 0;
    for (unsigned i = 0; i < decoder->escape_length; i++)
        *output++ = decoder->escape[i];
    decoder->escape_length = 0;
    return output;
}

static uint8_t *decode_quoted(struct transfer_decoder *decoder, struct line line, uint8_t *output)
{
    struct slice trimmed = slice_trim(line.text);
    if (line.ending && trimmed.length && trimmed.data[trimmed.length - 1] == '=') {
        line.text.length = (size_t)(trimmed.data - line.text.data) + trimmed.length - 1;
        decoder->owed_ending = 0;
    }
    for (uint8_t byte; cursor_u8(&line.text, &byte);) {
        if (decoder->escape_length && ascii_hex_value(byte) < 0)
            output = abandon_escape(decoder, output);
        if (decoder->escape_length == 2) {
            *output++ = (uint8_t)(ascii_hex_value(decoder->escape[1]) * 16 + ascii_hex_value(byte));
            decoder->escape_length = 0;
        } else if (decoder->escape_length || byte == '=') {
            decoder->escape[decoder->escape_length++] = byte;
        } else {
            *output++ = byte;
        }
    }
    return line.ending ? abandon_escape(decoder, output) : output;
}

size_t transfer_decode(struct transfer_decoder *decoder, struct line line, uint8_t *output)
{
    if (decoder->encoding == ENCODING_BASE64) {
        size_t length = base64_decode(&decoder->base64, line.text, output);
        decoder->invalid |= decoder->base64.invalid;
        decoder->base64.invalid = false;
        return length;
    }
    uint8_t *end = output;
    if (decoder->owed_ending == 2)
        *end++ = '\r';
    if (decoder->owed_ending)
        *end++ = '\n';
    decoder->owed_ending = line.ending;
    if (decoder->encoding == ENCODING_QUOTED_PRINTABLE)
        return (size_t)(decode_quoted(decoder, line, end) - output);
    if (line.text.length)
        memcpy(end, line.text.data, line.text.length);
    return (size_t)(end - output) + line.text.length;
}
