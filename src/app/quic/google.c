#include "google.h"

#include "../tls/digest.h"
#include "numbers/quic.h"

enum { HAS_VERSION = 0x01, IS_RESET = 0x02, HAS_ID = 0x08, NEWER_FORMS = 0xc0, ID_SIZE = 8 };
enum { NAME_SIZE = 4, TAG_SIZE = 8, HELLO_HEADER_SIZE = 8, MOST_TAGS = 128 };
enum { FURTHEST_HELLO = 256 }; /* behind the header, a hash and an acknowledgement */

uint32_t google_old_version(struct slice datagram)
{
    if (datagram.length < 1 + ID_SIZE + NAME_SIZE ||
        (datagram.data[0] & (NEWER_FORMS | HAS_VERSION | IS_RESET | HAS_ID)) !=
            (HAS_VERSION | HAS_ID))
        return 0;
    uint32_t version = load_be32(datagram.data + 1 + ID_SIZE);
    return google_is_version(version) ? version : 0;
}

/* The frames before it changed from version to version, and the hello's own form did not. */
bool google_find_hello(struct slice packet, uint32_t version, struct google_hello *hello)
{
    const uint8_t *start =
        memmem(packet.data, MIN_OF(packet.length, FURTHEST_HELLO), "CHLO", NAME_SIZE);
    struct slice rest = start ? slice_from(packet, (size_t)(start - packet.data)) : SLICE(""),
                 header;
    if (!cursor_take(&rest, HELLO_HEADER_SIZE, &header))
        return false;
    size_t count = load_le16(header.data + NAME_SIZE);
    hello->version = version;
    if (!count || count > MOST_TAGS || !cursor_take(&rest, count * TAG_SIZE, &hello->tags))
        return false;
    hello->values = rest;
    return true;
}

static void add_value(struct proto_context *context, const struct google_hello *hello,
                      const char name[NAME_SIZE], enum buffer buffer)
{
    for (size_t at = 0, start = 0; at < hello->tags.length; at += TAG_SIZE) {
        size_t end = load_le32(hello->tags.data + at + NAME_SIZE);
        if (!memcmp(hello->tags.data + at, name, NAME_SIZE) && start < end &&
            end <= hello->values.length) {
            message_add(context, buffer, slice_of(hello->values.data + start, end - start));
            return;
        }
        start = end;
    }
}

/* The version's last two digits, and the names of the tags: "46,PAD-SNI-VER". */
static struct slice fingerprint_text(struct arena *scratch, const struct google_hello *hello)
{
    uint8_t *text = arena_take(scratch, 2 + hello->tags.length), *end = text;
    *end++ = (uint8_t)(hello->version >> 8);
    *end++ = (uint8_t)hello->version;
    for (size_t at = 0; at < hello->tags.length; at += TAG_SIZE) {
        *end++ = at ? '-' : ',';
        for (size_t i = 0; i < NAME_SIZE && hello->tags.data[at + i]; i++)
            *end++ = hello->tags.data[at + i];
    }
    return slice_of(text, (size_t)(end - text));
}

void google_add_hello(struct proto_context *context, const struct google_hello *hello)
{
    add_value(context, hello, "SNI", BUFFER_QUIC_SNI);
    add_value(context, hello, "UAID", BUFFER_QUIC_USER_AGENT);
    struct slice text = fingerprint_text(context->scratch, hello);
    message_add(context, BUFFER_QUIC_CYU_STRING, text);
    if (proto_wants(context, BUFFER_QUIC_CYU_HASH)) {
        uint8_t *hash = arena_take(context->scratch, MD5_TEXT_SIZE);
        digest_md5_text(text, hash);
        message_add(context, BUFFER_QUIC_CYU_HASH, slice_of(hash, MD5_TEXT_SIZE));
    }
}
