#include "sounder/verify.h"
#include "websocket.h"
#include "wire/codes.h"

struct start_test {
    struct comparison comparison;
    uint8_t bits;
};

static bool start_holds(const void *data, struct slice start)
{
    const struct start_test *test = data;
    return comparison_holds(&test->comparison, load_be64(start.data) & test->bits);
}

static bool add_start_test(struct rule_builder *builder, struct start_test test)
{
    builder_add_check(builder, BUFFER_WEBSOCKET_START, start_holds,
                      arena_copy(builder->arena, &test, sizeof test));
    return true;
}

static bool parse_opcode(struct rule_builder *builder, struct slice value)
{
    struct start_test test = {.bits = WEBSOCKET_OPCODE};
    struct slice name = value;
    test.comparison.negated = value_negated(&name);
    for (unsigned opcode = 0; opcode <= WEBSOCKET_OPCODE; opcode++) {
        const char *known = websocket_opcode_name(opcode);
        test.comparison.least = test.comparison.most = opcode;
        if (known && slice_equal_nocase(name, slice_of_string(known)))
            return add_start_test(builder, test);
    }
    return value_comparison(builder, value, UINT8_MAX, &test.comparison) &&
           add_start_test(builder, test);
}

/* fin,!comp */
static bool parse_flag_names(struct rule_builder *builder, struct slice value)
{
    struct start_test test = {0};
    while (value.length) {
        struct slice name = slice_trim(slice_split(&value, ','));
        bool negated = value_negated(&name), fin = slice_equal_nocase(name, SLICE("fin"));
        if (!fin && !slice_equal_nocase(name, SLICE("comp")))
            return error_set(builder->error, "expected fin or comp, not \"%.*s\"",
                             SLICE_FORMAT(name));
        uint8_t bit = fin ? WEBSOCKET_FIN : WEBSOCKET_COMPRESSED;
        test.bits |= bit;
        test.comparison.least = test.comparison.most |= negated ? 0 : bit;
    }
    return add_start_test(builder, test);
}

/* &MASK=VALUE or &MASK!=VALUE */
static bool parse_masked(struct rule_builder *builder, struct slice value)
{
    struct slice mask = slice_trim(slice_split(&value, '='));
    bool negated = mask.length && mask.data[mask.length - 1] == '!';
    uint64_t bits = 0, wanted = 0;
    if (!slice_to_number(slice_trim(slice_head(mask, mask.length - negated)), 0, &bits) ||
        !slice_to_number(slice_trim(value), 0, &wanted) || (bits | wanted) > UINT8_MAX)
        return error_set(builder->error, "expected &MASK=VALUE with numbers up to 255");
    return add_start_test(
        builder, (struct start_test){{wanted, wanted, negated}, (uint8_t)(bits & WEBSOCKET_FLAGS)});
}

static bool parse_flags(struct rule_builder *builder, struct slice value)
{
    struct slice first = value;
    value_negated(&first);
    if (slice_starts_with(value, SLICE("&")))
        return parse_masked(builder, slice_from(value, 1));
    if (first.length && first.data[0] >= 'A')
        return parse_flag_names(builder, value);
    struct start_test test = {.bits = WEBSOCKET_FLAGS};
    return value_comparison(builder, value, UINT8_MAX, &test.comparison) &&
           add_start_test(builder, test);
}

NUMBER_PARSER(parse_mask, BUFFER_WEBSOCKET_MASK, UINT32_MAX, NULL)

static const struct keyword keywords[] = {
    {"websocket.flags", NULL,
     "A frame's four flags, as a number, as &MASK=VALUE, or as names such as fin,!comp",
     VALUE_REQUIRED, parse_flags},
    {"websocket.mask", NULL, "Compares a frame's mask, if it has one", VALUE_REQUIRED, parse_mask},
    {"websocket.opcode", NULL, "A frame's opcode, as a number or a name such as text or ping",
     VALUE_REQUIRED, parse_opcode},
};

const struct keyword_family keywords_websocket = {
    .title = "WebSocket", .keywords = keywords, .count = COUNT_OF(keywords)};
