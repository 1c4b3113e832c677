#include "decode.h"

enum { NOT_BASE64 = 64 };

#define SEXTET(c)                                                                                  \
    (uint8_t)((c) >= 'A' && (c) <= 'Z'   ? (c) - 'A'                                               \
              : (c) >= 'a' && (c) <= 'z' ? (c) - 'a' + 26                                          \
              : (c) >= '0' && (c) <= '9' ? (c) - '0' + 52                                          \
              : (c) == '+'               ? 62                                                      \
              : (c) == '/'               ? 63                                                      \
                                         : NOT_BASE64)
#define SEXTETS_4(c) SEXTET(c), SEXTET((c) + 1), SEXTET((c) + 2), SEXTET((c) + 3)
#define SEXTETS_16(c) SEXTETS_4(c), SEXTETS_4((c) + 4), SEXTETS_4((c) + 8), SEXTETS_4((c) + 12)
#define SEXTETS_64(c)                                                                              \
    SEXTETS_16(c), SEXTETS_16((c) + 16), SEXTETS_16((c) + 32), SEXTETS_16((c) + 48)

static const uint8_t sextets[256] = {SEXTETS_64(0), SEXTETS_64(64), SEXTETS_64(128),
                                     SEXTETS_64(192)};

/* Whole groups of four, which is nearly all that real mail holds. */
static uint8_t *decode_groups(struct slice *text, uint8_t *output)
{
    size_t used = 0;
    for (; used + 4 <= text->length; used += 4) {
        const uint8_t *at = text->data + used;
        uint32_t a = sextets[at[0]], b = sextets[at[1]], c = sextets[at[2]], d = sextets[at[3]];
        if ((a | b | c | d) & NOT_BASE64)
            break;
        uint32_t group = a << 18 | b << 12 | c << 6 | d;
        *output++ = (uint8_t)(group >> 16);
        *output++ = (uint8_t)(group >> 8);
        *output++ = (uint8_t)group;
    }
    *text = slice_from(*text, used);
    return output;
}

static uint8_t *decode_base64(struct transfer_decoder *decoder, struct slice text, uint8_t *output)
{
    if (!decoder->bit_count)
        output = decode_groups(&text, output);
    for (uint8_t byte; cursor_u8(&text, &byte);) {
        if (byte == '=') {
            decoder->bit_count = 0;
        } else if (sextets[byte] == NOT_BASE64) {
            decoder->invalid |= !ascii_is_space(byte);
        } else {
            decoder->bits = (decoder->bits & 0xff) << 6 | sextets[byte];
            decoder->bit_count += 6;
            if (decoder->bit_count >= 8) {
                decoder->bit_count -= 8;
                *output++ = (uint8_t)(decoder->bits >> decoder->bit_count);
            }
        }
    }
    return output;
}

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
    if (decoder->encoding == ENCODING_BASE64)
        return (size_t)(decode_base64(decoder, line.text, output) - output);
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
