#include "../../keywords/list.h"
#include "call.h"
#include "numbers/dcerpc.h"
#include "sounder/verify.h"

static bool call_has(struct slice call, unsigned flags)
{
    return call.length == CALL_LENGTH && (call.data[CALL_FLAGS] & flags) == flags;
}

static bool read_uuid(struct slice text, uint8_t uuid[UUID_LENGTH])
{
    for (unsigned i = 0; i < UUID_LENGTH; i++) {
        uint8_t dash;
        if ((i == 4 || i == 6 || i == 8 || i == 10) && !(cursor_u8(&text, &dash) && dash == '-'))
            return false;
        struct slice digits;
        uint64_t byte;
        if (!cursor_take(&text, 2, &digits) || !slice_to_number(digits, 16, &byte))
            return false;
        uuid[i] = (uint8_t)byte;
    }
    return text.length == 0;
}

struct interface_test {
    struct comparison version;
    unsigned flags;
};

static bool interface_holds(const void *data, struct slice call)
{
    const struct interface_test *test = data;
    return call_has(call, test->flags) &&
           comparison_holds(&test->version, load_be16(call.data + CALL_VERSION));
}

/* Snort 3 names its arguments; the other dialects do not. */
static struct slice without_label(struct slice item, struct slice label)
{
    return slice_starts_with(item, label) ? slice_trim(slice_from(item, label.length)) : item;
}

static bool parse_interface(struct rule_builder *builder, struct slice value)
{
    struct slice item;
    uint8_t uuid[UUID_LENGTH];
    if (!value_string(builder, value, &value))
        return false;
    if (!value_next(&value, &item) || !read_uuid(without_label(item, SLICE("uuid")), uuid))
        return error_set(builder->error,
                         "expected a UUID such as 12345678-1234-abcd-ef00-0123456789ab");
    struct interface_test *test = ARENA_NEW(builder->arena, struct interface_test);
    *test = (struct interface_test){{.most = UINT16_MAX}, CALL_HAS_INTERFACE | CALL_FIRST_FRAGMENT};
    bool has_version = false;
    while (value_next(&value, &item)) {
        if (slice_equal(item, SLICE("any_frag"))) {
            test->flags = CALL_HAS_INTERFACE;
            continue;
        }
        if (has_version)
            return error_set(builder->error, "expected one version at most, and any_frag");
        has_version = true;
        if (!value_comparison(builder, without_label(item, SLICE("version")), UINT16_MAX,
                              &test->version))
            return false;
    }
    builder_add_literal(builder, BUFFER_DCERPC_CALL, slice_of(uuid, sizeof uuid), LITERAL_AT_START);
    builder_add_check(builder, BUFFER_DCERPC_CALL, interface_holds, test);
    return true;
}

struct operations {
    size_t count;
    struct comparison ranges[];
};

static bool operation_holds(const void *data, struct slice call)
{
    const struct operations *operations = data;
    if (!call_has(call, CALL_HAS_OPERATION))
        return false;
    for (size_t i = 0; i < operations->count; i++)
        if (comparison_holds(&operations->ranges[i], load_be16(call.data + CALL_OPERATION)))
            return true;
    return false;
}

static bool read_range(struct slice text, struct comparison *range)
{
    size_t dash = slice_find_byte(text, '-');
    struct slice last = dash == SLICE_NOT_FOUND ? text : slice_from(text, dash + 1);
    return slice_to_number(slice_head(text, dash), 10, &range->least) &&
           slice_to_number(last, 10, &range->most) && range->least <= range->most &&
           range->most <= UINT16_MAX;
}

static bool parse_operation(struct rule_builder *builder, struct slice value)
{
    size_t size = sizeof(struct operations) + list_count(value) * sizeof(struct comparison);
    struct operations *operations = arena_zeroed(builder->arena, size);
    bool valid = true;
    for (struct slice item; valid && list_next(&value, &item);)
        valid = read_range(item, &operations->ranges[operations->count++]);
    if (!valid || !operations->count)
        return error_set(builder->error, "expected numbers up to 65535, or ranges such as 3-7");
    builder_add_check(builder, BUFFER_DCERPC_CALL, operation_holds, operations);
    return true;
}

static const struct keyword keywords[] = {
    {"dcerpc.iface", "dce_iface", "The call's interface: a UUID, then a version and any_frag",
     VALUE_REQUIRED, parse_interface},
    {"dcerpc.opnum", "dce_opnum", "The call's operation is in a list of numbers and ranges",
     VALUE_REQUIRED, parse_operation},
};

const struct keyword_family keywords_dcerpc = {
    .title = "DCE/RPC", .keywords = keywords, .count = COUNT_OF(keywords)};
