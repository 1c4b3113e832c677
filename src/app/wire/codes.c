#include "codes.h"

#include "sounder/verify.h"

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

static bool number_holds(const void *data, struct slice number)
{
    return comparison_holds(data, load_be64(number.data));
}

bool builder_add_code(struct rule_builder *builder, enum buffer buffer, struct slice value,
                      struct code_names table, uint64_t most)
{
    struct comparison *comparison = ARENA_NEW(builder->arena, struct comparison);
    if (!value_code(builder, value, table, most, comparison))
        return false;
    builder_add_check(builder, buffer, number_holds, comparison);
    return true;
}
