#include "sounder/base64.h"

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

size_t base64_decode(struct base64_decoder *decoder, struct slice text, uint8_t *decoded)
{
    uint8_t *output = decoded;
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
    return (size_t)(output - decoded);
}

size_t base64_decode_text(struct slice text, enum base64_mode mode, uint8_t *decoded)
{
    size_t length = mode == BASE64_RFC2045 ? text.length : 0;
    while (length < text.length && (sextets[text.data[length]] != NOT_BASE64 ||
                                    (mode == BASE64_RFC4648 && text.data[length] == '=')))
        length++;
    if (mode == BASE64_STRICT &&
        (text.length % 4 || !slice_starts_with(SLICE("=="), slice_from(text, length))))
        return 0;
    return base64_decode(&(struct base64_decoder){0}, slice_head(text, length), decoded);
}

size_t base64url_decode(struct slice text, uint8_t *decoded)
{
    struct base64_decoder decoder = {0};
    size_t length = 0;
    for (size_t i = 0; i < text.length && !decoder.invalid; i++) {
        uint8_t byte = text.data[i] == '-' ? '+' : text.data[i];
        byte = byte == '_' ? '/' : byte;
        length += base64_decode(&decoder, slice_of(&byte, 1), decoded + length);
    }
    return length;
}
