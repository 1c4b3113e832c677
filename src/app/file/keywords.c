#include "sounder/file.h"

#include <stdlib.h>

#include "../../keywords/state/lists.h"
#include "sounder/text.h"
#include "sounder/verify.h"

enum { MD5_LENGTH = 16, SHA1_LENGTH = 20, SHA256_LENGTH = 32 };

static bool add_name_literal(struct rule_builder *builder, struct slice value, bool extension)
{
    unsigned how = LITERAL_NOCASE | (value_negated(&value) ? LITERAL_NEGATED : 0U);
    struct slice name;
    if (!value_string(builder, value, &name))
        return false;
    if (!name.length)
        return error_set(builder->error, "expected a name or a part of one, such as \"exe\"");
    struct text literal = {0};
    if (extension)
        text_add_char(&literal, '.');
    text_add(&literal, name);
    builder_add_literal(builder, BUFFER_FILE_NAME, text_slice(&literal),
                        how | (extension ? LITERAL_AT_END : 0U));
    text_free(&literal);
    return true;
}

static bool parse_name(struct rule_builder *builder, struct slice value)
{
    return add_name_literal(builder, value, false);
}

static bool parse_extension(struct rule_builder *builder, struct slice value)
{
    return add_name_literal(builder, value, true);
}

/* Of a file that was cut short, it is only known that it is at least so large. */
static bool size_holds(const void *data, struct slice value)
{
    const struct comparison *comparison = data;
    bool lower_bound = comparison->most == UINT64_MAX && !comparison->negated;
    return (lower_bound || (value.data[FILE_SIZE_LENGTH - 1] & FILE_CLOSED)) &&
           comparison_holds(comparison, load_be64(value.data));
}

/* Writes the text with its units, such as 10KB or 1 MiB, multiplied out. */
static void expand_units(struct slice value, struct text *plain)
{
    while (value.length) {
        size_t digits = 0;
        while (digits < value.length && ascii_is_digit(value.data[digits]))
            digits++;
        struct slice unit = slice_trim(slice_from(value, digits));
        size_t power = unit.length ? slice_find_byte(SLICE("kmg"), ascii_lower(unit.data[0])) : 0;
        size_t suffix = slice_starts_with_nocase(slice_from(unit, 1), SLICE("ib")) ? 3 : 2;
        uint64_t number = 0;
        if (unit.length >= suffix && power != SLICE_NOT_FOUND &&
            ascii_lower(unit.data[suffix - 1]) == 'b' &&
            slice_to_number(slice_head(value, digits), 10, &number) && number <= UINT32_MAX) {
            text_add_number(plain, number << 10 * (power + 1));
            value = slice_from(unit, suffix);
        } else {
            text_add(plain, slice_head(value, MAX_OF(digits, 1)));
            value = slice_from(value, MAX_OF(digits, 1));
        }
    }
}

static bool parse_size(struct rule_builder *builder, struct slice value)
{
    struct comparison *comparison = ARENA_NEW(builder->arena, struct comparison);
    struct text plain = {0};
    expand_units(value, &plain);
    bool read = value_comparison(builder, text_slice(&plain), UINT64_MAX, comparison);
    text_free(&plain);
    if (read)
        builder_add_check(builder, BUFFER_FILE_SIZE, size_holds, comparison);
    return read;
}

/* Lists of digests. Rules that name the same file share one. */

struct digest_test {
    const struct names *list;
    bool negated;
};

static bool digest_holds(const void *data, struct slice digest)
{
    const struct digest_test *test = data;
    return (names_find(test->list, digest) != NAME_UNKNOWN) != test->negated;
}

static void release_list(void *list)
{
    names_free(list);
    free(list);
}

struct digest_reader {
    struct names *list;
    size_t length;
    struct error form;
};

/* A line holds a digest and may go on, as md5sum writes it. That marks an odd name with `\`. */
static const char *add_digest(void *object, struct slice line)
{
    struct digest_reader *reader = object;
    struct slice field = list_field(&line), word = value_word(&field);
    uint8_t digest[SHA256_LENGTH];
    if (!list_decode_hex(slice_from(word, slice_starts_with(word, SLICE("\\"))), reader->length,
                         digest))
        return reader->form.text;
    names_intern(reader->list, slice_of(digest, reader->length));
    return NULL;
}

static struct names *load_list(struct rule_builder *builder, const char *path, size_t length)
{
    struct digest_reader reader = {.list = must_allocate(1, sizeof *reader.list), .length = length};
    error_set(&reader.form, "%zu hexadecimal digits", 2 * length);
    builder_own(builder, release_list, reader.list);
    return list_read(builder, path, LIST_ONE_GOOD_LINE, add_digest, &reader) ? reader.list : NULL;
}

static bool add_digest_check(struct rule_builder *builder, struct slice value, enum buffer buffer,
                             size_t length)
{
    struct digest_test *test = ARENA_NEW(builder->arena, struct digest_test);
    test->negated = value_negated(&value);
    struct slice name;
    if (!value_string(builder, value, &name))
        return false;
    const char *path = list_find(builder, name);
    struct text key = {0};
    text_format(&key, "%s %s", buffer_table[buffer].name, path);
    void **shared = builder_shared(builder, text_slice(&key));
    text_free(&key);
    if (!*shared)
        *shared = load_list(builder, path, length);
    test->list = *shared;
    if (test->list)
        builder_add_check(builder, buffer, digest_holds, test);
    return test->list != NULL;
}

static bool parse_md5(struct rule_builder *builder, struct slice value)
{
    return add_digest_check(builder, value, BUFFER_FILE_MD5, MD5_LENGTH);
}

static bool parse_sha1(struct rule_builder *builder, struct slice value)
{
    return add_digest_check(builder, value, BUFFER_FILE_SHA1, SHA1_LENGTH);
}

static bool parse_sha256(struct rule_builder *builder, struct slice value)
{
    return add_digest_check(builder, value, BUFFER_FILE_SHA256, SHA256_LENGTH);
}

static const struct keyword keywords[] = {
    {"filename", NULL, "The file's name holds this, in any case", VALUE_REQUIRED, parse_name},
    {"fileext", NULL, "The file's extension, in any case", VALUE_REQUIRED, parse_extension},
    {"filesize", NULL, "The file's size, in bytes, KB, MB or GB", VALUE_REQUIRED, parse_size},
    {"filemd5", NULL, "The file's MD5 is in the named list", VALUE_REQUIRED, parse_md5},
    {"filesha1", NULL, "The file's SHA-1 is in the named list", VALUE_REQUIRED, parse_sha1},
    {"filesha256", NULL, "The file's SHA-256 is in the named list", VALUE_REQUIRED, parse_sha256},
};

const struct keyword_family keywords_file = {
    .title = "Files", .keywords = keywords, .count = COUNT_OF(keywords)};
