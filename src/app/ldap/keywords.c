#include "operation.h"
#include "sounder/verify.h"

enum { ENTRY_SIZE = 4 };

/* A test of a list with an entry for each response. */
struct list_test {
    struct comparison comparison;
    enum { ANY, ALL, INDEXED } which;
    int64_t index; /* from the end, if it is negative */
};

static bool list_holds(const void *data, struct slice list)
{
    const struct list_test *test = data;
    if (test->which == INDEXED) {
        int64_t index = test->index + (test->index < 0 ? (int64_t)list.length / ENTRY_SIZE : 0);
        if (index < 0)
            return false;
        list = slice_head(slice_from(list, (size_t)index * ENTRY_SIZE), ENTRY_SIZE);
    }
    bool any = false, all = true;
    for (uint32_t entry; cursor_be32(&list, &entry);) {
        if (entry == LDAP_NO_RESULT)
            continue;
        bool holds = comparison_holds(&test->comparison, entry);
        any |= holds;
        all &= holds;
    }
    return any && (all || test->which != ALL);
}

static bool parse_list(struct rule_builder *builder, enum buffer buffer, struct slice value,
                       struct code_names names, uint64_t most)
{
    struct list_test *test = ARENA_NEW(builder->arena, struct list_test);
    bool indexed = slice_find_byte(value, ',') != SLICE_NOT_FOUND;
    if (!value_code(builder, slice_trim(slice_split(&value, ',')), names, most, &test->comparison))
        return false;
    value = slice_trim(value);
    if (slice_equal(value, SLICE("all"))) {
        test->which = ALL;
    } else if (indexed && !slice_equal(value, SLICE("any"))) {
        test->which = INDEXED;
        if (!value_number(builder, value, INT32_MIN, INT32_MAX, &test->index))
            return false;
    }
    builder_add_check(builder, buffer, list_holds, test);
    return true;
}

static bool parse_request_operation(struct rule_builder *builder, struct slice value)
{
    return builder_add_code(builder, BUFFER_LDAP_REQUEST_OPERATION, value, ldap_operations,
                            UINT8_MAX);
}

static bool parse_operations(struct rule_builder *builder, struct slice value)
{
    return parse_list(builder, BUFFER_LDAP_RESPONSE_OPERATIONS, value, ldap_operations, UINT8_MAX);
}

static bool parse_results(struct rule_builder *builder, struct slice value)
{
    struct slice rest = value, name = slice_trim(slice_split(&rest, ','));
    value_negated(&name);
    size_t range = COUNT_OF(ldap_results) - 1;
    for (int64_t code; range && !code_find(ldap_results[range], name, &code);)
        range--;
    return parse_list(builder, BUFFER_LDAP_RESPONSE_RESULTS, value, ldap_results[range],
                      UINT32_MAX);
}

NUMBER_PARSER(parse_count, BUFFER_LDAP_RESPONSE_COUNT, UINT32_MAX, NULL)

static const struct keyword keywords[] = {
    {"ldap.request.operation", NULL,
     "A request's operation, as a number or a name such as bind_request", VALUE_REQUIRED,
     parse_request_operation},
    {"ldap.responses.count", NULL, "How many responses a request got", VALUE_REQUIRED, parse_count},
    {"ldap.responses.operation", NULL,
     "A response's operation, and after a comma which response: `any`, `all` or an index",
     VALUE_REQUIRED, parse_operations},
    {"ldap.responses.result_code", NULL,
     "A result, as a number or a name such as invalid_credentials, and after a comma which "
     "response",
     VALUE_REQUIRED, parse_results},
};

const struct keyword_family keywords_ldap = {
    .title = "LDAP", .keywords = keywords, .count = COUNT_OF(keywords)};
