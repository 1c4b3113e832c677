/* The `content` keyword, and the options that modify the content before them. */
#include "../general/requires.h"
#include "content.h"

enum { CONTENT_MAX_DISTANCE = 1 << 30 };

/* Takes hexadecimal bytes up to the closing bar. */
static bool take_hex(struct rule_builder *builder, struct slice *rest, uint8_t *bytes,
                     size_t *length)
{
    int high = -1;
    for (uint8_t byte = 0; cursor_u8(rest, &byte);) {
        int digit = ascii_hex_value(byte);
        if (byte == '|')
            return high < 0 ||
                   error_set(builder->error, "an odd number of hexadecimal digits between bars");
        if (digit < 0 && !ascii_is_space(byte) && byte != ',')
            return error_set(builder->error, "'%c' between bars is not a hexadecimal digit", byte);
        if (digit >= 0 && high >= 0) {
            bytes[(*length)++] = (uint8_t)(high << 4 | digit);
            high = -1;
        } else if (digit >= 0) {
            high = digit;
        }
    }
    return error_set(builder->error, "a bar is not closed; write |7c| for the character");
}

static bool parse_bytes(struct rule_builder *builder, struct slice text, struct slice *result)
{
    if (!is_quoted(text))
        return error_set(builder->error, "expected a string in double quotes");
    struct slice rest = without_quotes(text);
    uint8_t *bytes = arena_take(builder->arena, text.length);
    size_t length = 0;
    for (uint8_t byte = 0; cursor_u8(&rest, &byte);) {
        if (byte == '|') {
            if (!take_hex(builder, &rest, bytes, &length))
                return false;
            continue;
        }
        if (byte == '"')
            return error_set(builder->error, "a quote inside the string; write |22| for it");
        if (byte == '\\' && (!cursor_u8(&rest, &byte) ||
                             (slice_find_byte(SLICE("\";:\\|"), byte) == SLICE_NOT_FOUND &&
                              !dialect_is_snort(builder))))
            return error_set(builder->error, "an unknown escape; write |5c| for a backslash");
        bytes[length++] = byte;
    }
    if (!length || length > NEEDLE_MAX_LENGTH)
        return error_set(builder->error, "expected from 1 to %d bytes", NEEDLE_MAX_LENGTH);
    *result = slice_of(bytes, length);
    return true;
}

static bool parse_content(struct rule_builder *builder, struct slice value)
{
    bool negated = value_negated(&value);
    struct slice bytes = {0};
    if (!parse_bytes(builder, slice_trim(value), &bytes))
        return false;
    step_add(builder, &content_type, &content_new(builder->arena, bytes, negated, false)->step);
    return true;
}

static struct content *last_content(struct rule_builder *builder)
{
    struct op *op = builder_last_op(builder, &content_type);
    if (!op)
        error_set(builder->error, "needs a content before it");
    return op ? op->data : NULL;
}

static bool parse_nocase(struct rule_builder *builder, struct slice value)
{
    (void)value;
    struct content *content = last_content(builder);
    if (content)
        content->needle = needle_of(content->needle.bytes, true);
    return content;
}

static bool check_limit(struct rule_builder *builder, const struct content *content,
                        const struct operand *limit)
{
    bool relative = limit == &content->distance || limit == &content->within;
    if (limit->given)
        return error_set(builder->error, "the content has this limit already");
    if (relative ? content->offset.given || content->depth.given : content->step.relative)
        return error_set(builder->error, "a content takes either offset, depth and startswith, or "
                                         "distance and within");
    return true;
}

static bool set_limit(struct rule_builder *builder, struct slice value, struct content *content,
                      struct operand *limit, int64_t least)
{
    return check_limit(builder, content, limit) && value_string(builder, value, &value) &&
           operand_parse(builder, slice_trim(value), least, CONTENT_MAX_DISTANCE, &content->step,
                         limit);
}

static bool set_reach(struct rule_builder *builder, struct slice value, struct content *content,
                      struct operand *limit)
{
    if (!set_limit(builder, value, content, limit, -CONTENT_MAX_DISTANCE))
        return false;
    if (!limit->variable && limit->number < (int64_t)content->needle.bytes.length)
        return error_set(builder->error, "%lld is less than the content's %zu bytes",
                         (long long)limit->number, content->needle.bytes.length);
    return true;
}

static bool parse_offset(struct rule_builder *builder, struct slice value)
{
    struct content *content = last_content(builder);
    return content && set_limit(builder, value, content, &content->offset,
                                dialect_is_snort(builder) ? -CONTENT_MAX_DISTANCE : 0);
}

static bool parse_depth(struct rule_builder *builder, struct slice value)
{
    struct content *content = last_content(builder);
    return content && set_reach(builder, value, content, &content->depth);
}

static bool parse_distance(struct rule_builder *builder, struct slice value)
{
    struct content *content = last_content(builder);
    if (!content || !set_limit(builder, value, content, &content->distance, -CONTENT_MAX_DISTANCE))
        return false;
    content->step.relative = true;
    content->loose = content->distance.variable && !dialect_is_snort(builder) &&
                     requires_major_version(builder) < 8;
    return true;
}

static bool parse_within(struct rule_builder *builder, struct slice value)
{
    struct content *content = last_content(builder);
    if (!content || !set_reach(builder, value, content, &content->within))
        return false;
    content->step.relative = true;
    content->step.open_ended = false;
    return true;
}

static bool parse_startswith(struct rule_builder *builder, struct slice value)
{
    (void)value;
    struct content *content = last_content(builder);
    if (!content || !check_limit(builder, content, &content->depth) ||
        !check_limit(builder, content, &content->offset))
        return false;
    content->depth =
        (struct operand){.number = (int64_t)content->needle.bytes.length, .given = true};
    return true;
}

static bool parse_endswith(struct rule_builder *builder, struct slice value)
{
    (void)value;
    struct content *content = last_content(builder);
    if (content)
        content->at_end = true;
    return content;
}

static bool set_fast_part(struct rule_builder *builder, struct content *content, struct slice text,
                          uint16_t *field)
{
    int64_t number = 0;
    if (!constant_parse(builder, slice_trim(text), 0, NEEDLE_MAX_LENGTH, &number))
        return false;
    *field = (uint16_t)number;
    content->fast_pattern = true;
    if ((size_t)content->fast_offset + MAX_OF(content->fast_length, 1U) >
        content->needle.bytes.length)
        return error_set(builder->error, "the part lies beyond the content's %zu bytes",
                         content->needle.bytes.length);
    return true;
}

static bool parse_fast_pattern(struct rule_builder *builder, struct slice value)
{
    struct content *content = last_content(builder);
    if (!content)
        return false;
    content->fast_pattern = true;
    /* Snort 2 leaves such a content to its prefilter, which ignores case. */
    if (word_is(value, "only"))
        return builder->dialect != DIALECT_SNORT2 || parse_nocase(builder, value);
    if (!value.length)
        return true;
    struct slice offset = slice_split(&value, ',');
    return set_fast_part(builder, content, offset, &content->fast_offset) &&
           set_fast_part(builder, content, value, &content->fast_length);
}

static bool parse_fast_pattern_offset(struct rule_builder *builder, struct slice value)
{
    struct content *content = last_content(builder);
    return content && set_fast_part(builder, content, value, &content->fast_offset);
}

static bool parse_fast_pattern_length(struct rule_builder *builder, struct slice value)
{
    struct content *content = last_content(builder);
    return content && set_fast_part(builder, content, value, &content->fast_length);
}

static const struct keyword keywords[] = {
    {"content", NULL, "The buffer holds these bytes; with !, it does not", VALUE_REQUIRED,
     parse_content},
    {"nocase", NULL, "The content matches in either case", VALUE_NONE, parse_nocase},
    {"offset", NULL, "The content starts at least this far into the buffer", VALUE_REQUIRED,
     parse_offset},
    {"depth", NULL, "The content ends within this many bytes of its offset", VALUE_REQUIRED,
     parse_depth},
    {"distance", NULL, "The content starts at least this far after the previous match",
     VALUE_REQUIRED, parse_distance},
    {"within", NULL, "The content ends within this many bytes of its distance", VALUE_REQUIRED,
     parse_within},
    {"startswith", NULL, "The buffer starts with the content", VALUE_NONE, parse_startswith},
    {"endswith", NULL, "The buffer ends with the content", VALUE_NONE, parse_endswith},
    {"fast_pattern", NULL, "Prefer this content, or a part of it, for the prefilter",
     VALUE_OPTIONAL, parse_fast_pattern},
    {"fast_pattern_offset", NULL, "Where the content's part for the prefilter starts",
     VALUE_REQUIRED, parse_fast_pattern_offset},
    {"fast_pattern_length", NULL, "The length of the content's part for the prefilter",
     VALUE_REQUIRED, parse_fast_pattern_length},
};

const struct keyword_family keywords_content = {
    .title = "content", .keywords = keywords, .count = COUNT_OF(keywords), .finish = steps_plan};
