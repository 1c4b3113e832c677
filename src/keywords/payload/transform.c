/* Keywords that rewrite a sticky buffer before its steps see it. */
#include <libpsl.h>
#include <openssl/evp.h>
#define ZLIB_CONST
#include <zlib.h>

#include "expression.h"
#include "operand.h"
#include "sounder/base64.h"
#include "sounder/settings.h"

/* No output is longer than its input by more than this, but for what is inflated. */
enum { MOST_GROWTH = EVP_MAX_MD_SIZE };
enum { USUAL_INFLATED = 1 << 10, MOST_INFLATED = 16 << 20 };

/* Writes to `output`, and gives the length; or NOTHING. */
typedef size_t rewrite(const struct transform *transform, struct slice input, uint8_t *output);
#define NOTHING SIZE_MAX

struct transform {
    const struct transform *next;
    uint64_t identity; /* of this one alone */
    rewrite *rewrite;  /* NULL for pcrexform, which only narrows its input */
    size_t most_inflated;
    union {
        int window_bits; /* zlib's, which also choose the format */
        const psl_ctx_t *suffixes;
        struct expression *expression;
        const EVP_MD *digest;
        struct slice key;
        struct {
            size_t offset, length;
            enum base64_mode mode;
        } base64;
    };
};

#define REWRITE(name)                                                                              \
    static size_t name(__attribute__((unused)) const struct transform *transform,                  \
                       struct slice input, uint8_t *output)

static size_t copy_to(uint8_t *output, struct slice bytes)
{
    if (bytes.length)
        memcpy(output, bytes.data, bytes.length);
    return bytes.length;
}

REWRITE(dotprefix)
{
    output[0] = '.';
    return 1 + copy_to(output + 1, input);
}

REWRITE(url_decode)
{
    size_t length = 0;
    for (size_t i = 0; i < input.length; i++) {
        uint8_t byte = input.data[i];
        if (byte == '%' && i + 2 < input.length && ascii_hex_value(input.data[i + 1]) >= 0 &&
            ascii_hex_value(input.data[i + 2]) >= 0) {
            byte = (uint8_t)(ascii_hex_value(input.data[i + 1]) * 16 +
                             ascii_hex_value(input.data[i + 2]));
            i += 2;
        } else if (byte == '+') {
            byte = ' ';
        }
        output[length++] = byte;
    }
    return length;
}

REWRITE(to_lowercase)
{
    for (size_t i = 0; i < input.length; i++)
        output[i] = ascii_lower(input.data[i]);
    return input.length;
}

REWRITE(to_uppercase)
{
    for (size_t i = 0; i < input.length; i++)
        output[i] = (uint8_t)(input.data[i] - 'a') < 26 ? input.data[i] ^ 0x20 : input.data[i];
    return input.length;
}

REWRITE(strip_whitespace)
{
    size_t length = 0;
    for (size_t i = 0; i < input.length; i++) {
        output[length] = input.data[i];
        length += !ascii_is_space(input.data[i]);
    }
    return length;
}

/* The first byte of a run of white space stands for it. */
REWRITE(compress_whitespace)
{
    size_t length = 0;
    for (size_t i = 0; i < input.length; i++)
        if (!i || !ascii_is_space(input.data[i]) || !ascii_is_space(input.data[i - 1]))
            output[length++] = input.data[i];
    return length;
}

REWRITE(header_lowercase)
{
    bool in_value = false;
    for (size_t i = 0; i < input.length; i++) {
        uint8_t byte = input.data[i];
        output[i] = in_value ? byte : ascii_lower(byte);
        in_value = in_value ? byte != '\n' : byte == ':';
    }
    return input.length;
}

REWRITE(strip_pseudo_headers)
{
    size_t length = 0;
    bool pseudo = false;
    for (size_t i = 0; i < input.length; i++) {
        if (!i || input.data[i - 1] == '\n')
            pseudo = input.data[i] == ':';
        if (!pseudo)
            output[length++] = input.data[i];
    }
    return length;
}

/* As in Suricata, an empty buffer stays empty. */
REWRITE(digest)
{
    unsigned length = 0;
    if (input.length &&
        !EVP_Digest(input.data, input.length, output, &length, transform->digest, NULL))
        return NOTHING;
    return length;
}

REWRITE(exclusive_or)
{
    for (size_t i = 0, k = 0; i < input.length; i++) {
        output[i] = input.data[i] ^ transform->key.data[k];
        k = k + 1 < transform->key.length ? k + 1 : 0;
    }
    return input.length;
}

REWRITE(from_base64)
{
    struct slice text =
        slice_head(slice_from(input, transform->base64.offset), transform->base64.length);
    size_t length = base64_decode_text(text, transform->base64.mode, output);
    return length ? length : NOTHING;
}

REWRITE(inflated)
{
    z_stream stream = {.next_in = input.data,
                       .avail_in = (uInt)input.length,
                       .next_out = output,
                       .avail_out = (uInt)transform->most_inflated};
    if (inflateInit2(&stream, transform->window_bits) != Z_OK)
        out_of_memory();
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    return stream.total_out ? stream.total_out : NOTHING;
}

/* The end of the name that `find` points to. A name keeps its case, and loses a last dot. */
static size_t name_end(const struct transform *transform, struct slice input, uint8_t *output,
                       const char *(*find)(const psl_ctx_t *suffixes, const char *name))
{
    input.length -= input.length && input.data[input.length - 1] == '.';
    if (!input.length || slice_find_byte(input, 0) != SLICE_NOT_FOUND)
        return NOTHING;
    output[to_lowercase(transform, input, output)] = 0;
    const char *found = find(transform->suffixes, (const char *)output);
    return found ? copy_to(output, slice_from(input, input.length - strlen(found))) : NOTHING;
}

REWRITE(domain)
{
    return name_end(transform, input, output, psl_registrable_domain);
}

REWRITE(tld)
{
    return name_end(transform, input, output, psl_unregistrable_domain);
}

/* As in Suricata 7, a buffer that the expression does not match stays as it is. */
static struct slice first_group(struct expression *expression, struct verifier *verifier,
                                struct slice input)
{
    struct expression_search search = {.subject = input};
    if (expression_find(expression, verifier->expression_memory, &search) != EXPRESSION_FOUND ||
        search.found[2] == PCRE2_UNSET)
        return input;
    return slice_from(slice_head(input, search.found[3]), search.found[2]);
}

bool transforms_apply(const struct transform *chain, struct verifier *verifier, struct slice data,
                      struct arena *scratch, struct slice *result)
{
    for (; chain; chain = chain->next) {
        if (!chain->rewrite) {
            data = first_group(chain->expression, verifier, data);
            continue;
        }
        uint8_t *output = arena_take(scratch, chain->most_inflated ? chain->most_inflated
                                                                   : data.length + MOST_GROWTH);
        data = slice_of(output, chain->rewrite(chain, data, output));
        if (data.length == NOTHING)
            return false;
        if (chain->most_inflated && data.length == chain->most_inflated)
            counter_bump(verifier->counters, COUNTER_INFLATE_LIMIT);
    }
    *result = data;
    return true;
}

uint64_t transforms_identity(const struct transform *chain)
{
    uint64_t identity = 0;
    for (; chain; chain = chain->next)
        identity = hash_bytes(slice_of(&chain->identity, sizeof chain->identity), identity) | 1;
    return identity;
}

static bool append(struct rule_builder *builder, const char *name, struct slice value,
                   struct transform transform)
{
    if (builder_buffer(builder) == BUFFER_PAYLOAD)
        return error_set(builder->error, "needs a sticky buffer before it");
    const struct transform **link = builder_transforms(builder);
    if (!link)
        return error_set(builder->error, "must come right after its sticky buffer");
    while (*link)
        link = &((struct transform *)*link)->next;
    transform.identity = hash_bytes(value, hash_bytes(slice_of_string(name), 0));
    *link = arena_copy(builder->arena, &transform, sizeof transform);
    return true;
}

#define PLAIN_PARSER(name, ...)                                                                    \
    static bool parse_##name(struct rule_builder *builder, struct slice value)                     \
    {                                                                                              \
        return append(builder, #name, value, (struct transform){__VA_ARGS__});                     \
    }

PLAIN_PARSER(dotprefix, .rewrite = dotprefix)
PLAIN_PARSER(url_decode, .rewrite = url_decode)
PLAIN_PARSER(to_lowercase, .rewrite = to_lowercase)
PLAIN_PARSER(to_uppercase, .rewrite = to_uppercase)
PLAIN_PARSER(strip_whitespace, .rewrite = strip_whitespace)
PLAIN_PARSER(compress_whitespace, .rewrite = compress_whitespace)
PLAIN_PARSER(header_lowercase, .rewrite = header_lowercase)
PLAIN_PARSER(strip_pseudo_headers, .rewrite = strip_pseudo_headers)
PLAIN_PARSER(to_md5, .rewrite = digest, .digest = EVP_md5())
PLAIN_PARSER(to_sha1, .rewrite = digest, .digest = EVP_sha1())
PLAIN_PARSER(to_sha256, .rewrite = digest, .digest = EVP_sha256())

static void free_suffixes(void *suffixes)
{
    psl_free(suffixes);
}

static bool add_name_part(struct rule_builder *builder, const char *name, rewrite *part)
{
    void **suffixes = builder_shared(builder, SLICE("public suffixes"));
    if (!*suffixes) {
        *suffixes = psl_latest(NULL);
        if (!*suffixes)
            return error_set(builder->error, "libpsl has no list of public suffixes");
        builder_own(builder, free_suffixes, *suffixes);
    }
    return append(builder, name, SLICE(""),
                  (struct transform){.rewrite = part, .suffixes = *suffixes});
}

static bool parse_domain(struct rule_builder *builder, struct slice value)
{
    (void)value;
    return add_name_part(builder, "domain", domain);
}

static bool parse_tld(struct rule_builder *builder, struct slice value)
{
    (void)value;
    return add_name_part(builder, "tld", tld);
}

static bool add_inflation(struct rule_builder *builder, const char *name, struct slice value,
                          int window_bits)
{
    uint64_t most = USUAL_INFLATED;
    struct slice size = value;
    if (value.length && !(word_is(value_word(&size), "max-size") &&
                          size_from_text(slice_trim(size), &most) && most && most <= MOST_INFLATED))
        return error_set(builder->error, "expected max-size and a size from 1 to %d",
                         MOST_INFLATED);
    return append(
        builder, name, value,
        (struct transform){.rewrite = inflated, .most_inflated = most, .window_bits = window_bits});
}

static bool parse_gunzip(struct rule_builder *builder, struct slice value)
{
    enum { GZIP_FORMAT = 16 };
    return add_inflation(builder, "gunzip", value, MAX_WBITS + GZIP_FORMAT);
}

static bool parse_zlib_deflate(struct rule_builder *builder, struct slice value)
{
    return add_inflation(builder, "zlib_deflate", value, MAX_WBITS);
}

static bool parse_pcrexform(struct rule_builder *builder, struct slice value)
{
    if (!is_quoted(value))
        return error_set(builder->error, "expected an expression in double quotes");
    struct expression *expression = expression_compile(builder, without_quotes(value), 0);
    if (!expression)
        return false;
    if (expression_group_count(expression) != 1)
        return error_set(builder->error, "the expression needs exactly one capturing group");
    return append(builder, "pcrexform", value, (struct transform){.expression = expression});
}

static bool parse_xor(struct rule_builder *builder, struct slice value)
{
    struct slice digits;
    if (!value_string(builder, value, &digits))
        return false;
    bool valid = digits.length && digits.length % 2 == 0;
    uint8_t *bytes = arena_take(builder->arena, digits.length / 2 + 1);
    for (size_t i = 0; valid && i < digits.length; i += 2) {
        int high = ascii_hex_value(digits.data[i]);
        int low = ascii_hex_value(digits.data[i + 1]);
        valid = high >= 0 && low >= 0;
        bytes[i / 2] = (uint8_t)(high * 16 + low);
    }
    if (!valid)
        return error_set(builder->error, "expected a key in pairs of hexadecimal digits");
    struct slice key = slice_of(bytes, digits.length / 2);
    return append(builder, "xor", key, (struct transform){.rewrite = exclusive_or, .key = key});
}

static bool parse_base64_mode(struct rule_builder *builder, struct slice name,
                              enum base64_mode *mode)
{
    static const char *const names[] = {
        [BASE64_RFC4648] = "rfc4648", [BASE64_RFC2045] = "rfc2045", [BASE64_STRICT] = "strict"};
    for (*mode = 0; *mode < COUNT_OF(names); ++*mode)
        if (word_is(name, names[*mode]))
            return true;
    return error_set(builder->error, "expected the mode rfc4648, rfc2045 or strict");
}

static bool parse_from_base64(struct rule_builder *builder, struct slice value)
{
    struct transform transform = {.rewrite = from_base64};
    int64_t offset = 0;
    int64_t length = 0;
    for (struct slice rest = value, item; value_next(&rest, &item);) {
        struct slice word = value_word(&item);
        item = slice_trim(item);
        bool valid = false;
        if (word_is(word, "bytes"))
            valid = constant_parse(builder, item, 0, UINT32_MAX, &length);
        else if (word_is(word, "offset"))
            valid = constant_parse(builder, item, 0, UINT32_MAX, &offset);
        else if (word_is(word, "mode"))
            valid = parse_base64_mode(builder, item, &transform.base64.mode);
        else
            error_set(builder->error, "expected bytes, offset or mode");
        if (!valid)
            return false;
    }
    transform.base64.offset = (size_t)offset;
    transform.base64.length = length ? (size_t)length : SIZE_MAX;
    return append(builder, "from_base64", value, transform);
}

static const struct keyword keywords[] = {
    {"dotprefix", NULL, "Puts a dot before the buffer", VALUE_NONE, parse_dotprefix},
    {"url_decode", NULL, "Decodes %XX and +", VALUE_NONE, parse_url_decode},
    {"to_lowercase", NULL, "Turns letters to lower case", VALUE_NONE, parse_to_lowercase},
    {"to_uppercase", NULL, "Turns letters to upper case", VALUE_NONE, parse_to_uppercase},
    {"strip_whitespace", NULL, "Removes white space", VALUE_NONE, parse_strip_whitespace},
    {"compress_whitespace", NULL, "Keeps the first byte of each run of white space", VALUE_NONE,
     parse_compress_whitespace},
    {"header_lowercase", NULL, "Turns header names to lower case", VALUE_NONE,
     parse_header_lowercase},
    {"strip_pseudo_headers", NULL, "Removes HTTP/2 pseudo-headers", VALUE_NONE,
     parse_strip_pseudo_headers},
    {"to_md5", NULL, "Replaces the buffer with its MD5", VALUE_NONE, parse_to_md5},
    {"to_sha1", NULL, "Replaces the buffer with its SHA-1", VALUE_NONE, parse_to_sha1},
    {"to_sha256", NULL, "Replaces the buffer with its SHA-256", VALUE_NONE, parse_to_sha256},
    {"pcrexform", NULL, "Keeps what a regular expression's group captures", VALUE_REQUIRED,
     parse_pcrexform},
    {"xor", NULL, "Applies a repeating XOR key", VALUE_REQUIRED, parse_xor},
    {"from_base64", NULL, "Decodes Base64", VALUE_OPTIONAL, parse_from_base64},
    {"gunzip", NULL, "Inflates gzip data, up to max-size bytes (1,024 by default)", VALUE_OPTIONAL,
     parse_gunzip},
    {"zlib_deflate", NULL, "The same for zlib data", VALUE_OPTIONAL, parse_zlib_deflate},
    {"domain", NULL, "Keeps a name's registered domain, by the Public Suffix List", VALUE_NONE,
     parse_domain},
    {"tld", NULL, "Keeps a name's public suffix, such as co.uk", VALUE_NONE, parse_tld},
};

const struct keyword_family keywords_transform = {
    .title = "transform", .keywords = keywords, .count = COUNT_OF(keywords)};
