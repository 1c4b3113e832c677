/* JA3, JA3S and JA4. */
#include <stdlib.h>

#include "config.h"
#include "digest.h"
#include "hello.h"
#include "numbers/quic.h"

enum { JA4_PREFIX_SIZE = 10, JA4_DIGEST_BYTES = 6, JA4_SIZE = 36, JA4_ITEM_SIZE = 5 };

/* Room for JA3's or JA4's text. At worst, one byte of a hello becomes "255-". */
static size_t text_capacity(const struct tls_hello *hello)
{
    return 4 * hello->body.length;
}

static uint8_t *put_decimal(uint8_t *out, unsigned number)
{
    size_t length = 1;
    for (unsigned rest = number; rest >= 10; rest /= 10)
        length++;
    for (size_t i = length; i--; number /= 10)
        out[i] = (uint8_t)('0' + number % 10);
    return out + length;
}

/* Follows the comma that opens a list, or an earlier item. */
static uint8_t *put_ja3_item(uint8_t *out, uint16_t number)
{
    if (tls_is_grease(number))
        return out;
    if (out[-1] != ',')
        *out++ = '-';
    return put_decimal(out, number);
}

static uint8_t *put_ja3_list(uint8_t *out, struct slice list, size_t width)
{
    *out++ = ',';
    for (struct slice item; cursor_take(&list, width, &item);)
        out = put_ja3_item(out, width == 1 ? *item.data : load_be16(item.data));
    return out;
}

static struct slice write_ja3(const struct tls_hello *hello, uint8_t *start)
{
    uint8_t *out = put_ja3_list(put_decimal(start, hello->legacy_version), hello->ciphers, 2);
    *out++ = ',';
    struct slice extensions = hello->extensions, data;
    for (uint16_t type = 0; tls_next_extension(&extensions, &type, &data);)
        out = put_ja3_item(out, type);
    if (hello->from_client)
        out = put_ja3_list(put_ja3_list(out, hello->groups, 2), hello->point_formats, 1);
    return slice_of(start, (size_t)(out - start));
}

/* Items are four hexadecimal digits and a comma, so they sort as text. */
static uint8_t *put_ja4_item(uint8_t *out, uint16_t number)
{
    if (tls_is_grease(number))
        return out;
    uint8_t bytes[] = {(uint8_t)(number >> 8), (uint8_t)number};
    hex_write(slice_of(bytes, sizeof bytes), 0, out);
    out[JA4_ITEM_SIZE - 1] = ',';
    return out + JA4_ITEM_SIZE;
}

static uint8_t *put_ja4_list(uint8_t *out, struct slice list)
{
    for (uint16_t number = 0; cursor_be16(&list, &number);)
        out = put_ja4_item(out, number);
    return out;
}

static int compare_ja4_items(const void *a, const void *b)
{
    return memcmp(a, b, JA4_ITEM_SIZE);
}

static size_t sort_ja4_items(uint8_t *start, const uint8_t *end)
{
    size_t count = (size_t)(end - start) / JA4_ITEM_SIZE;
    qsort(start, count, JA4_ITEM_SIZE, compare_ja4_items);
    return count;
}

static void put_ja4_digest(uint8_t *out, const uint8_t *start, const uint8_t *end)
{
    uint8_t digest[SHA256_SIZE] = {0};
    if (end > start)
        digest_sha256(slice_of(start, (size_t)(end - start) - 1), SLICE(""), digest);
    *out = '_';
    hex_write(slice_of(digest, JA4_DIGEST_BYTES), 0, out + 1);
}

static void put_ja4_count(uint8_t *out, size_t count)
{
    count = MIN_OF(count, 99);
    out[0] = (uint8_t)('0' + count / 10);
    out[1] = (uint8_t)('0' + count % 10);
}

static void put_ja4_version(uint8_t *out, const struct tls_hello *hello)
{
    static const char names[][3] = {"s3", "10", "11", "12", "13"};
    uint16_t highest = hello->legacy_version;
    struct slice versions = hello->versions;
    for (uint16_t version = 0; cursor_be16(&versions, &version);)
        if (version > highest && version <= TLS_1_3)
            highest = version;
    bool named = highest >= TLS_SSL_3 && highest <= TLS_1_3;
    const char *name = named ? names[highest - TLS_SSL_3] : highest == TLS_SSL_2 ? "s2" : "00";
    out[0] = (uint8_t)name[0];
    out[1] = (uint8_t)name[1];
}

static bool is_alphanumeric(uint8_t byte)
{
    return ascii_is_digit(byte) || (uint8_t)(ascii_lower(byte) - 'a') < 26;
}

static void put_ja4_protocol(uint8_t *out, struct slice protocols)
{
    struct slice name;
    if (!tls_take_vector(&protocols, 1, &name) || !name.length)
        name = SLICE("00");
    uint8_t ends[] = {name.data[0], name.data[name.length - 1]}, hex[4];
    bool plain = is_alphanumeric(ends[0]) && is_alphanumeric(ends[1]);
    hex_write(slice_of(ends, sizeof ends), 0, hex);
    out[0] = plain ? ends[0] : hex[0];
    out[1] = plain ? ends[1] : hex[3];
}

/* `work` has text_capacity() bytes. */
static void write_ja4(const struct tls_hello *hello, enum app app, uint8_t *work, uint8_t *out)
{
    out[0] = app == APP_QUIC ? 'q' : 't';
    put_ja4_version(out + 1, hello);
    out[3] = 'i';
    put_ja4_protocol(out + 8, hello->protocols);

    uint8_t *end = put_ja4_list(work, hello->ciphers);
    put_ja4_count(out + 4, sort_ja4_items(work, end));
    put_ja4_digest(out + JA4_PREFIX_SIZE, work, end);

    size_t unlisted = 0;
    struct slice extensions = hello->extensions, data;
    end = work;
    for (uint16_t type = 0; tls_next_extension(&extensions, &type, &data);) {
        if (type == EXTENSION_SERVER_NAME)
            out[3] = 'd';
        if (type == EXTENSION_SERVER_NAME || type == EXTENSION_PROTOCOLS)
            unlisted++;
        else
            end = put_ja4_item(end, type);
    }
    put_ja4_count(out + 6, unlisted + sort_ja4_items(work, end));
    if (end > work) {
        end[-1] = '_';
        end = put_ja4_list(end, hello->signatures);
    }
    put_ja4_digest(out + (JA4_PREFIX_SIZE + JA4_SIZE) / 2, work, end);
}

size_t tls_fingerprints(struct proto_context *context, const struct tls_hello *hello,
                        struct field fields[TLS_MAX_FINGERPRINTS])
{
    size_t count = 0;
    uint16_t hash = hello->from_client ? BUFFER_JA3_HASH : BUFFER_JA3S_HASH;
    uint16_t string = hello->from_client ? BUFFER_JA3_STRING : BUFFER_JA3S_STRING;
    if (proto_wants(context, hash) || proto_wants(context, string)) {
        struct slice text = write_ja3(hello, arena_take(context->scratch, text_capacity(hello)));
        fields[count++] = (struct field){.value = text, .buffer = string};
        if (proto_wants(context, hash)) {
            uint8_t *digest = arena_take(context->scratch, MD5_TEXT_SIZE);
            digest_md5_text(text, digest);
            fields[count++] = (struct field){.value = {digest, MD5_TEXT_SIZE}, .buffer = hash};
        }
    }
    if (hello->from_client && proto_wants(context, BUFFER_JA4_HASH)) {
        uint8_t *text = arena_take(context->scratch, JA4_SIZE + text_capacity(hello));
        write_ja4(hello, context->app, text + JA4_SIZE, text);
        fields[count++] = (struct field){.value = {text, JA4_SIZE}, .buffer = BUFFER_JA4_HASH};
    }
    return count;
}

void tls_describe_fingerprints(const struct tls_hello *hello, enum app app, unsigned fields,
                               struct text *json)
{
    struct text room = {0};
    uint8_t *work = (uint8_t *)text_reserve(&room, text_capacity(hello));
    if (fields & (hello->from_client ? FIELD_BIT(JA3) : FIELD_BIT(JA3S)))
        json_md5_object(json, hello->from_client ? "ja3" : "ja3s", write_ja3(hello, work));
    if (hello->from_client && fields & FIELD_BIT(JA4)) {
        uint8_t ja4[JA4_SIZE];
        write_ja4(hello, app, work, ja4);
        json_bytes(json, "ja4", slice_of(ja4, sizeof ja4));
    }
    text_free(&room);
}
