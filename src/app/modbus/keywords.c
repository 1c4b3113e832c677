#include "numbers/modbus.h"
#include "pdu.h"

/* What is not asked for is 0, or a comparison that every number passes. */
struct request_test {
    struct comparison unit, function, subfunction, address, value;
    unsigned categories, access;
    bool has_subfunction, has_address, has_value;
};

/* The value that a write gives to the address `place` after its first. */
static bool written_value(const struct modbus_pdu *pdu, size_t place, uint16_t *value)
{
    if (pdu->shape == MODBUS_SHAPE_WRITE_ONE) {
        *value = pdu->access & MODBUS_COILS ? pdu->write.quantity != 0 : pdu->write.quantity;
        return true;
    }
    if (!(pdu->access & MODBUS_COILS)) {
        struct slice rest = slice_from(pdu->values, 2 * place);
        return cursor_be16(&rest, value);
    }
    if (place / 8 >= pdu->values.length)
        return false;
    *value = pdu->values.data[place / 8] >> place % 8 & 1;
    return true;
}

/* Rules count addresses from 1, and messages from 0. */
static bool address_holds(const struct request_test *test, const struct modbus_pdu *pdu)
{
    struct modbus_span span = test->access & MODBUS_READ ? pdu->read : pdu->write;
    if (pdu->shape == MODBUS_SHAPE_RAW)
        return false;
    if (pdu->shape == MODBUS_SHAPE_WRITE_ONE || pdu->shape == MODBUS_SHAPE_MASK)
        span.quantity = 1;
    uint64_t first = span.address + 1U, last = (uint64_t)span.address + span.quantity;
    /* If any address of the span passes, an end does, or the one nearest to the range's start. */
    uint64_t nearest = MAX_OF(first, test->address.least);
    if (!test->has_value)
        return span.quantity &&
               (comparison_holds(&test->address, first) || comparison_holds(&test->address, last) ||
                comparison_holds(&test->address, MIN_OF(last, nearest)));
    uint16_t value;
    for (size_t place = 0; place < span.quantity && written_value(pdu, place, &value); place++)
        if (comparison_holds(&test->address, first + place) &&
            comparison_holds(&test->value, value))
            return true;
    return false;
}

static bool request_holds(const void *data, struct slice wire)
{
    const struct request_test *test = data;
    if (wire.length < MODBUS_HEADER_SIZE)
        return false;
    struct modbus_pdu pdu = modbus_read(wire, TO_SERVER);
    return comparison_holds(&test->unit, pdu.unit) &&
           comparison_holds(&test->function, pdu.raw_function) &&
           (!test->categories || test->categories & pdu.category) &&
           (pdu.access & test->access) == test->access &&
           (!test->has_subfunction ||
            (pdu.shape != MODBUS_SHAPE_RAW && comparison_holds(&test->subfunction, pdu.code))) &&
           (!test->has_address || address_holds(test, &pdu));
}

static bool parse_functions(struct rule_builder *builder, struct slice value,
                            struct request_test *test)
{
    enum { PUBLIC = MODBUS_ASSIGNED | MODBUS_UNASSIGNED };
    enum { ALL = PUBLIC | MODBUS_USER_DEFINED | MODBUS_RESERVED };
    static const struct named_number categories[] = {{"assigned", MODBUS_ASSIGNED},
                                                     {"unassigned", MODBUS_UNASSIGNED},
                                                     {"public", PUBLIC},
                                                     {"user", MODBUS_USER_DEFINED},
                                                     {"reserved", MODBUS_RESERVED},
                                                     {"all", ALL},
                                                     {0}};
    struct slice name = value;
    bool negated = value_negated(&name);
    const struct named_number *category = number_named(categories, name);
    if (!category)
        return value_comparison(builder, value, UINT8_MAX, &test->function);
    test->categories = negated ? ~category->number : category->number;
    return true;
}

static bool parse_access(struct rule_builder *builder, struct slice value,
                         struct request_test *test)
{
    static const struct named_number ways[] = {{"read", MODBUS_READ}, {"write", MODBUS_WRITE}, {0}};
    static const struct named_number tables[] = {{"discretes", MODBUS_DISCRETES},
                                                 {"coils", MODBUS_COILS},
                                                 {"input", MODBUS_INPUT},
                                                 {"holding", MODBUS_HOLDING},
                                                 {0}};
    const struct named_number *way = number_named(ways, value_word(&value));
    const struct named_number *table = number_named(tables, slice_trim(value));
    if (!way || (!table && slice_trim(value).length))
        return error_set(builder->error, "expected read or write, and then perhaps discretes, "
                                         "coils, input or holding");
    test->access = way->number | (table ? table->number : 0);
    if (test->access & MODBUS_WRITE && test->access & (MODBUS_DISCRETES | MODBUS_INPUT))
        return error_set(builder->error, "discretes and input cannot be written");
    return true;
}

static bool parse_item(struct rule_builder *builder, struct slice item, struct request_test *test)
{
    struct slice name = value_word(&item), value = slice_trim(item);
    if (slice_equal(name, SLICE("unit")))
        return value_comparison(builder, value, UINT8_MAX, &test->unit);
    if (slice_equal(name, SLICE("function")))
        return parse_functions(builder, value, test);
    if (slice_equal(name, SLICE("access")))
        return parse_access(builder, value, test);
    if (slice_equal(name, SLICE("subfunction")) && test->function.least) {
        test->has_subfunction = true;
        return value_comparison(builder, value, UINT16_MAX, &test->subfunction);
    }
    if (slice_equal(name, SLICE("address")) && test->access) {
        test->has_address = true;
        return value_comparison(builder, value, UINT16_MAX + 1, &test->address);
    }
    if (slice_equal(name, SLICE("value")) && test->has_address && test->access & MODBUS_WRITE) {
        test->has_value = true;
        return value_comparison(builder, value, UINT16_MAX, &test->value);
    }
    return error_set(builder->error, "expected unit, function with subfunction, or access with "
                                     "address and a written value");
}

static bool parse_modbus(struct rule_builder *builder, struct slice value)
{
    struct request_test *test = ARENA_NEW(builder->arena, struct request_test);
    test->unit.most = test->function.most = UINT8_MAX;
    if (!value_string(builder, value, &value))
        return false;
    for (struct slice item; value_next(&value, &item);)
        if (!parse_item(builder, item, test))
            return false;
    builder_add_check(builder, BUFFER_MODBUS_REQUEST, request_holds, test);
    return true;
}

static const struct named_number snort_functions[] = {{"read_coils", 1},
                                                      {"read_discrete_inputs", 2},
                                                      {"read_holding_registers", 3},
                                                      {"read_input_registers", 4},
                                                      {"write_single_coil", 5},
                                                      {"write_single_register", 6},
                                                      {"read_exception_status", 7},
                                                      {"diagnostics", 8},
                                                      {"get_comm_event_counter", 11},
                                                      {"get_comm_event_log", 12},
                                                      {"write_multiple_coils", 15},
                                                      {"write_multiple_registers", 16},
                                                      {"report_slave_id", 17},
                                                      {"read_file_record", 20},
                                                      {"write_file_record", 21},
                                                      {"mask_write_register", 22},
                                                      {"read_write_multiple_registers", 23},
                                                      {"read_fifo_queue", 24},
                                                      {"encapsulated_interface_transport", 43},
                                                      {0}};

NUMBER_PARSER(parse_function, BUFFER_MODBUS_FUNCTION, UINT8_MAX, snort_functions)
NUMBER_PARSER(parse_unit, BUFFER_MODBUS_UNIT, UINT8_MAX, NULL)

static const struct keyword keywords[] = {
    {"modbus", NULL, "A request's unit, function and subfunction, or its access, address and value",
     VALUE_REQUIRED, parse_modbus},
    {"modbus_func", NULL, "The function, as a number or a name such as write_single_coil",
     VALUE_REQUIRED, parse_function},
    {"modbus_unit", NULL, "The unit", VALUE_REQUIRED, parse_unit},
};

const struct keyword_family keywords_modbus = {
    .title = "Modbus", .keywords = keywords, .count = COUNT_OF(keywords)};
