#include "codes.h"

bool code_find(struct code_names table, struct slice name, int64_t *code)
{
    for (size_t i = 0; i < table.count; i++) {
        if (table.names[i] && slice_equal_nocase(name, slice_of_string(table.names[i]))) {
            *code = table.first + (int64_t)i;
            return true;
        }
    }
    return false;
}

const char *number_name(const struct named_number *names, uint64_t number)
{
    while (names->name && names->number != number)
        names++;
    return names->name;
}

void json_named_number(struct text *json, const char *key, const struct named_number *names,
                       uint64_t number)
{
    const char *name = number_name(names, number);
    if (name) {
        json_string(json, key, name);
        return;
    }
    json_raw(json, key, SLICE("\"unknown-"));
    text_add_number(json, number);
    text_add_char(json, '"');
}

const struct named_number *number_named(const struct named_number *names, struct slice name)
{
    for (; names && names->name; names++)
        if (slice_equal_nocase(name, slice_of_string(names->name)))
            return names;
    return NULL;
}

void json_code(struct text *json, const char *key, struct code_names table, int64_t code,
               const char *kind)
{
    const char *name = code_name(table, code);
    if (name) {
        json_string(json, key, name);
        return;
    }
    json_raw(json, key, SLICE("\""));
    text_format(json, "%s(%lld)\"", kind, (long long)code);
}

void json_hex_string(struct text *json, const char *key, struct slice bytes)
{
    json_raw(json, key, SLICE("\""));
    text_add_hex(json, bytes);
    text_add_char(json, '"');
}

void json_ipv4(struct text *json, const char *key, struct slice bytes)
{
    if (bytes.length != 4)
        return;
    json_raw(json, key, SLICE("\""));
    text_add_address(json, address_load(bytes.data, 4), 4);
    text_add_char(json, '"');
}

bool value_code(struct rule_builder *builder, struct slice value, struct code_names table,
                uint64_t most, struct comparison *comparison)
{
    struct slice name = value;
    bool negated = value_negated(&name);
    int64_t code;
    if (!code_find(table, name, &code))
        return value_comparison(builder, value, most, comparison);
    *comparison = (struct comparison){(uint64_t)code, (uint64_t)code, negated};
    return true;
}

bool value_named_number(struct rule_builder *builder, struct slice value,
                        const struct named_number *names, uint64_t most,
                        struct comparison *comparison)
{
    struct slice name = value;
    bool negated = value_negated(&name);
    const struct named_number *named = number_named(names, slice_trim(name));
    if (!named)
        return value_comparison(builder, value, most, comparison);
    *comparison = (struct comparison){named->number, named->number, negated};
    return true;
}

bool number_holds(const void *data, struct slice number)
{
    return comparison_holds(data, load_be64(number.data));
}

bool keyword_add_comparison(struct rule_builder *builder, enum buffer buffer,
                            struct comparison comparison)
{
    builder_add_check(builder, buffer, number_holds,
                      arena_copy(builder->arena, &comparison, sizeof comparison));
    return true;
}

bool builder_add_code(struct rule_builder *builder, enum buffer buffer, struct slice value,
                      struct code_names table, uint64_t most)
{
    struct comparison comparison = {0};
    return value_code(builder, value, table, most, &comparison) &&
           keyword_add_comparison(builder, buffer, comparison);
}

bool keyword_number(struct rule_builder *builder, struct slice value, enum buffer buffer,
                    uint64_t most, const struct named_number *names)
{
    struct comparison comparison = {0};
    return value_named_number(builder, value, names, most, &comparison) &&
           keyword_add_comparison(builder, buffer, comparison);
}

struct flag_test {
    uint64_t mask, set;
};

static bool flags_hold(const void *data, struct slice number)
{
    const struct flag_test *test = data;
    return (load_be64(number.data) & test->mask) == test->set;
}

bool keyword_flags(struct rule_builder *builder, struct slice value, enum buffer buffer,
                   uint64_t most, const struct named_number *names)
{
    struct flag_test *test = ARENA_NEW(builder->arena, struct flag_test);
    for (struct slice rest = value, name; value_next(&rest, &name);) {
        bool clear = value_negated(&name);
        const struct named_number *flag = number_named(names, slice_trim(name));
        if (!flag && !test->mask)
            return keyword_number(builder, value, buffer, most, NULL);
        if (!flag || test->mask & flag->number)
            return error_set(builder->error, "`%.*s` is not a flag, or is named twice",
                             SLICE_FORMAT(name));
        test->mask |= flag->number;
        test->set |= clear ? 0 : flag->number;
    }
    builder_add_check(builder, buffer, flags_hold, test);
    return true;
}
