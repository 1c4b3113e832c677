#include "../../keywords/list.h"
#include "numbers/sip.h"
#include "sounder/verify.h"

struct choices {
    bool negated;
    size_t count;
    struct slice items[];
};

static struct choices *read_choices(struct rule_builder *builder, struct slice value)
{
    size_t size = sizeof(struct choices) + list_count(value) * sizeof(struct slice);
    struct choices *choices = arena_zeroed(builder->arena, size);
    for (struct slice item; list_next(&value, &item);)
        choices->items[choices->count++] = arena_slice(builder->arena, item);
    return choices;
}

static bool method_holds(const void *data, struct slice method)
{
    const struct choices *choices = data;
    for (size_t i = 0; i < choices->count; i++)
        if (slice_equal_nocase(method, choices->items[i]))
            return !choices->negated;
    return choices->negated;
}

static bool parse_method(struct rule_builder *builder, struct slice value)
{
    struct choices *choices = read_choices(builder, value);
    for (size_t i = 0; i < choices->count; i++)
        choices->negated |= value_negated(&choices->items[i]);
    if (!choices->count || (choices->negated && (choices->count > 1 || !choices->items[0].length)))
        return error_set(builder->error, "expected a list of methods, or ! and one method");
    builder_add_check(builder, BUFFER_SIP_METHOD, method_holds, choices);
    return true;
}

static bool code_holds(const void *data, struct slice code)
{
    const struct choices *choices = data;
    for (size_t i = 0; i < choices->count; i++)
        if (slice_starts_with(code, choices->items[i]))
            return true;
    return false;
}

static bool parse_code(struct rule_builder *builder, struct slice value)
{
    const struct choices *choices = read_choices(builder, value);
    bool valid = choices->count > 0;
    for (size_t i = 0; valid && i < choices->count; i++) {
        struct slice code = choices->items[i];
        uint64_t number;
        valid = (code.length == 1 || code.length == 3) && code.data[0] != '0' &&
                slice_to_number(code, 10, &number);
    }
    if (!valid)
        return error_set(builder->error, "expected codes from 100 to 999, or classes from 1 to 9");
    builder_add_check(builder, BUFFER_SIP_STAT_CODE, code_holds, choices);
    return true;
}

static const struct keyword keywords[] = {
    {"sip_method", NULL, "The request's method is one of a list, or is not the one after !",
     VALUE_REQUIRED, parse_method},
    {"sip_stat_code", NULL, "The response's code is one of a list; 4 stands for 400 to 499",
     VALUE_REQUIRED, parse_code},
};

const struct keyword_family keywords_sip = {
    .title = "SIP", .keywords = keywords, .count = COUNT_OF(keywords)};
