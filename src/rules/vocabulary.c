/* Every name that an option can have, in one hash table. */
#include <stdlib.h>

#include "loader.h"

enum { LONGEST_NAME = 48 };

/* A name that ends in `.` or `_` stands for all that start with it. */
static const struct {
    const char *names, *reason;
} unsupported[] = {
    {"lua luajit luaxform so soid", "Sounder runs no code from rules"},
    {"replace", "Sounder forwards packets as they came; use drop"},
    {"resp react", "use the action reject"},
    {"file_type file_group file_meta", "use file.magic for the types of files"},
    {"appids", "Sounder does not identify applications"},
    {"logto session", "the settings choose the outputs, and rules do not"},
    {"activates activated_by count", "use flowbits or tag"},
    {"regex sd_pattern protected_content", "use content or pcre"},
    {"js_data vba_data", "Sounder does not extract scripts; use file_data"},
    {"app-layer-state", "it belongs to firewall rules"},
    {"frame", "use the protocol's sticky buffers"},
    {"pktvar flowvar", "use flowbits, flowint or byte_extract"},
};

static struct word *add_word(struct vocabulary *vocabulary, struct slice name)
{
    uint32_t number = names_intern(&vocabulary->names, name);
    if (number == vocabulary->words.count)
        *ARRAY_PUSH(&vocabulary->words) = (struct word){.sticky = BUFFER_NONE};
    return &vocabulary->words.items[number];
}

static void add_keyword(struct vocabulary *vocabulary, const struct keyword *keyword)
{
    add_word(vocabulary, slice_of_string(keyword->name))->keyword = keyword;
    struct slice aliases = slice_of_string(keyword->aliases ? keyword->aliases : "");
    while (aliases.length)
        add_word(vocabulary, value_word(&aliases))->keyword = keyword;
}

static void add_buffer(const struct rule_language *language, struct vocabulary *vocabulary,
                       uint16_t buffer)
{
    add_word(vocabulary, slice_of_string(language->buffers[buffer].name))->sticky = buffer;
    struct slice aliases = slice_of_string(language->buffers[buffer].aliases);
    while (aliases.length)
        add_word(vocabulary, value_word(&aliases))->sticky = buffer;
}

static void add_spelling(struct vocabulary *vocabulary, const struct buffer_spelling *spelling)
{
    *ARRAY_PUSH(&vocabulary->spellings) = *spelling;
    if (spelling->modifier)
        add_word(vocabulary, slice_of_string(spelling->modifier))->role = ROLE_MODIFIER;
    if (spelling->content) {
        struct word *word = add_word(vocabulary, slice_of_string(spelling->content));
        word->role = ROLE_BUFFER_CONTENT;
        word->sticky = (uint16_t)spelling->buffer;
    }
}

void vocabulary_fill(struct vocabulary *vocabulary, const struct rule_language *language)
{
    for (const struct keyword_family *const *family = language->families; *family; family++)
        for (size_t i = 0; i < (*family)->count; i++)
            add_keyword(vocabulary, &(*family)->keywords[i]);
    for (enum buffer buffer = 0; buffer != BUFFER_NONE; buffer = language->buffer_next(buffer))
        if (!(language->buffers[buffer].flags & BUFFER_INTERNAL))
            add_buffer(language, vocabulary, (uint16_t)buffer);
    for (const struct keyword_family *const *family = language->families; *family; family++)
        for (size_t i = 0; i < (*family)->spelling_count; i++)
            add_spelling(vocabulary, &(*family)->spellings[i]);
    add_word(vocabulary, SLICE("bufferlen"))->role = ROLE_BUFFERLEN;
    add_word(vocabulary, SLICE("content"))->role = ROLE_CONTENT;
    add_word(vocabulary, SLICE("rawbytes"))->role = ROLE_RAWBYTES;
    add_word(vocabulary, SLICE("base64_data"))->role = ROLE_DECODED;
}

const struct word *vocabulary_find(const struct vocabulary *vocabulary, struct slice name)
{
    uint32_t number = names_find(&vocabulary->names, name);
    if (number == NAME_UNKNOWN && name.length <= LONGEST_NAME) {
        uint8_t lower[LONGEST_NAME] = {0};
        for (size_t i = 0; i < name.length; i++)
            lower[i] = ascii_lower(name.data[i]);
        number = names_find(&vocabulary->names, slice_of(lower, name.length));
    }
    return number == NAME_UNKNOWN ? NULL : &vocabulary->words.items[number];
}

void vocabulary_free(struct vocabulary *vocabulary)
{
    names_free(&vocabulary->names);
    free(vocabulary->words.items);
    free(vocabulary->spellings.items);
}

enum buffer builder_flag_buffer(const struct rule_builder *builder, uint8_t letter)
{
    const struct vocabulary *vocabulary = &((const struct loader *)builder)->vocabulary;
    for (size_t i = 0; i < vocabulary->spellings.count; i++) {
        const struct buffer_spelling *spelling = &vocabulary->spellings.items[i];
        if (letter && spelling->pcre_flags && strchr(spelling->pcre_flags, letter))
            return spelling->buffer;
    }
    return BUFFER_NONE;
}

bool builder_knows_keyword(const struct rule_builder *builder, struct slice name)
{
    return vocabulary_find(&((const struct loader *)builder)->vocabulary, name) != NULL;
}

static bool is_among(struct slice name, const char *list)
{
    for (struct slice names = slice_of_string(list); names.length;) {
        struct slice known = value_word(&names);
        uint8_t last = known.data[known.length - 1];
        if (last == '.' || last == '_' ? slice_starts_with_nocase(name, known)
                                       : slice_equal_nocase(name, known))
            return true;
    }
    return false;
}

static const char *why_unsupported(const struct rule_language *language, struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (is_among(name, unsupported[i].names))
            return unsupported[i].reason;
    for (const struct known_protocol *known = NULL; (known = language->protocol_lacking(known));)
        if (is_among(name, known->keywords))
            return "Sounder has no parser for this protocol";
    return NULL;
}

static struct slice nearest_name(const struct vocabulary *vocabulary, struct slice typed)
{
    struct slice nearest = {0};
    size_t least = typed.length < 4 ? 2 : 3 + typed.length / 10;
    for (size_t i = 0; typed.length <= LONGEST_NAME && i < vocabulary->names.list.count; i++) {
        struct slice known = vocabulary->names.list.items[i];
        if (known.length >= typed.length + least || typed.length >= known.length + least)
            continue;
        size_t distance = slice_edit_distance(typed, known);
        if (distance < least) {
            least = distance;
            nearest = known;
        }
    }
    return nearest;
}

bool vocabulary_refuse(const struct rule_language *language, const struct vocabulary *vocabulary,
                       struct slice name, struct error *error)
{
    const char *reason = why_unsupported(language, name);
    if (reason)
        return error_set(error, "%.*s is not supported: %s", SLICE_FORMAT(name), reason);
    struct slice nearest = nearest_name(vocabulary, name);
    name = slice_head(name, LONGEST_NAME);
    if (!nearest.length)
        return error_set(error, "unknown keyword \"%.*s\"", SLICE_FORMAT(name));
    return error_set(error, "unknown keyword \"%.*s\"; did you mean \"%.*s\"?", SLICE_FORMAT(name),
                     SLICE_FORMAT(nearest));
}
