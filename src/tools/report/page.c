#include "page.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#define ZLIB_CONST
#include <zlib.h>

/* The build makes these strings from page.html, page.css and the scripts. */
extern const unsigned char page_html[], page_css[], page_js[];

enum { GZIP_WINDOW = 16 + MAX_WBITS };

static struct slice embedded(const unsigned char *string)
{
    return slice_of_string((const char *)string);
}

static void add_base64(struct text *page, struct slice bytes)
{
    uint8_t *out = (uint8_t *)text_reserve(page, bytes.length / 3 * 4 + 5);
    page->length += (size_t)EVP_EncodeBlock(out, bytes.data, (int)bytes.length);
}

static void add_packed(struct text *page, struct slice json)
{
    z_stream stream = {.next_in = json.data, .avail_in = (uInt)json.length};
    INVARIANT(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                           Z_DEFAULT_STRATEGY) == Z_OK);
    struct text packed = {0};
    stream.avail_out = (uInt)deflateBound(&stream, json.length);
    stream.next_out = (Bytef *)text_reserve(&packed, stream.avail_out);
    INVARIANT(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    add_base64(page, slice_of(packed.data, stream.total_out));
    (void)deflateEnd(&stream);
    text_free(&packed);
}

/* The page's security policy lets only the script with this hash run. */
static void add_script_hash(struct text *page)
{
    uint8_t hash[SHA256_DIGEST_LENGTH];
    SHA256(page_js, embedded(page_js).length, hash);
    add_base64(page, slice_of(hash, sizeof hash));
}

void page_write(struct text *page, struct slice json)
{
    for (struct slice rest = embedded(page_html); rest.length;) {
        text_add(page, slice_split(&rest, '@'));
        struct slice blank = slice_split(&rest, '@');
        if (slice_equal(blank, SLICE("STYLE")))
            text_add(page, embedded(page_css));
        else if (slice_equal(blank, SLICE("SCRIPT")))
            text_add(page, embedded(page_js));
        else if (slice_equal(blank, SLICE("SCRIPT_HASH")))
            add_script_hash(page);
        else if (slice_equal(blank, SLICE("DATA")))
            add_packed(page, json);
        else
            INVARIANT(!blank.length);
    }
}
