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

static bool parse_magic(struct rule_builder *builder, struct slice value)
{
    unsigned how = LITERAL_NOCASE | (value_negated(&value) ? LITERAL_NEGATED : 0U);
    struct slice text;
    if (!value_string(builder, value, &text))
        return false;
    if (!text.length)
        return error_set(builder->error, "expected a part of a type, such as \"PDF document\"");
    builder_add_literal(builder, BUFFER_FILE_MAGIC, text, how);
    return true;
}

static bool always_holds(const void *data, struct slice value)
{
    (void)data, (void)value;
    return true;
}

static bool read_store_option(struct rule *rule, struct slice word)
{
    static const struct {
        const char *name;
        uint8_t directions, scope;
    } options[] = {
        {"request", DIRECTIONS_TO_SERVER, 0},
        {"to_server", DIRECTIONS_TO_SERVER, 0},
        {"response", DIRECTIONS_TO_CLIENT, 0},
        {"to_client", DIRECTIONS_TO_CLIENT, 0},
        {"both", DIRECTIONS_BOTH, 0},
        {"file", 0, SCOPE_FILE},
        {"tx", 0, SCOPE_TRANSACTION},
        {"ssn", 0, SCOPE_FLOW},
        {"flow", 0, SCOPE_FLOW},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (slice_equal_nocase(word, slice_of_string(options[i].name))) {
            rule->store_directions |= options[i].directions;
            rule->store_scope = MAX_OF(rule->store_scope, options[i].scope);
            return true;
        }
    }
    return false;
}

/* The check makes the rule one about files. It is taken out again if the rule does not need it. */
static bool parse_store(struct rule_builder *builder, struct slice value)
{
    if (builder->rule->effects & EFFECT_STORES_FILES)
        return error_set(builder->error, "a rule can have only one filestore");
    for (struct slice word; value_next(&value, &word);)
        if (!read_store_option(builder->rule, word))
            return error_set(builder->error, "expected a direction (request, response or both) "
                                             "and a scope (file, tx or flow)");
    builder->rule->effects |= EFFECT_STORES_FILES;
    builder_add_check(builder, BUFFER_FILE_BEGUN, always_holds, NULL);
    return true;
}

/* Other buffers may already name a file, or the transaction or flow whose files are meant. */
static bool waits_for_file(const struct rule *rule)
{
    buffer_set others = rule->buffers & ~BUFFER_BIT(BUFFER_FILE_BEGUN);
    if (rule->store_scope == SCOPE_FLOW)
        return !others;
    if (rule->store_scope == SCOPE_TRANSACTION)
        return others < BUFFER_BIT(BUFFER_APP_EVENT);
    return !(others & FILE_BUFFERS);
}

static void drop_wait_for_file(struct rule_builder *builder)
{
    struct rule *rule = builder->rule;
    struct section *sections = arena_take(builder->arena, rule->section_count * sizeof *sections);
    uint16_t count = 0;
    for (size_t i = 0; i < rule->section_count; i++)
        if (rule->sections[i].buffer != BUFFER_FILE_BEGUN)
            sections[count++] = rule->sections[i];
    rule->sections = sections;
    rule->section_count = count;
    rule->buffers &= ~BUFFER_BIT(BUFFER_FILE_BEGUN);
}

static bool has_database(struct rule_builder *builder)
{
    void **checked = builder_shared(builder, SLICE("file.magic"));
    if (!*checked && file_magic_check(builder->settings, builder->error))
        *checked = checked;
    return *checked != NULL;
}

static bool finish(struct rule_builder *builder)
{
    const struct rule *rule = builder->rule;
    if (rule->effects & EFFECT_STORES_FILES) {
        if (rule->effects & EFFECT_BYPASS)
            return error_set(builder->error, "bypass would hide the files that filestore asks for");
        if (!waits_for_file(rule))
            drop_wait_for_file(builder);
    }
    return !(rule->buffers & BUFFER_BIT(BUFFER_FILE_MAGIC)) || has_database(builder);
}

static const struct keyword keywords[] = {
    {"filestore", NULL,
     "Stores the file, or those of the transaction or flow: see [files](files.md)", VALUE_OPTIONAL,
     parse_store},
    {"filemagic", NULL, "The file's type holds this, in any case", VALUE_REQUIRED, parse_magic},
    {"filename", NULL, "The file's name holds this, in any case", VALUE_REQUIRED, parse_name},
    {"fileext", NULL, "The file's extension, in any case", VALUE_REQUIRED, parse_extension},
    {"filesize", NULL, "The file's size, in bytes, KB, MB or GB", VALUE_REQUIRED, parse_size},
    {"filemd5", NULL, "The file's MD5 is in the named list", VALUE_REQUIRED, parse_md5},
    {"filesha1", NULL, "The file's SHA-1 is in the named list", VALUE_REQUIRED, parse_sha1},
    {"filesha256", NULL, "The file's SHA-256 is in the named list", VALUE_REQUIRED, parse_sha256},
};

const struct keyword_family keywords_file = {
    .title = "Files", .keywords = keywords, .count = COUNT_OF(keywords), .finish = finish};
