/* Keywords that read a number from the buffer, and test it, jump by it or keep it. */
#include "byte_number.h"
#include "measure.h"

/* In the order of operator_names. */
enum {
    OPERATOR_EQUAL,
    OPERATOR_LESS,
    OPERATOR_GREATER,
    OPERATOR_AT_MOST,
    OPERATOR_AT_LEAST,
    OPERATOR_AND,
    OPERATOR_XOR,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_SHIFT_LEFT,
    OPERATOR_SHIFT_RIGHT,
};

static const char *const operator_names[] = {"=", "<", ">", "<=", ">=", "&", "^",
                                             "+", "-", "*", "/",  "<<", ">>"};

struct byte_step {
    struct byte_number number;
    struct operand right;
    uint8_t operation, result;
    bool inverted;  /* byte_test's ! */
    bool mask_last; /* Suricata's byte_math masks its result, and Snort's the number read */
};

static uint64_t calculate(uint8_t operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case OPERATOR_EQUAL:
        return left == right;
    case OPERATOR_LESS:
        return left < right;
    case OPERATOR_GREATER:
        return left > right;
    case OPERATOR_AT_MOST:
        return left <= right;
    case OPERATOR_AT_LEAST:
        return left >= right;
    case OPERATOR_AND:
        return left & right;
    case OPERATOR_XOR:
        return left ^ right;
    case OPERATOR_ADD:
        return left + right;
    case OPERATOR_SUBTRACT:
        return left - right;
    case OPERATOR_MULTIPLY:
        return left * right;
    case OPERATOR_DIVIDE:
        INVARIANT(right);
        return left / right;
    case OPERATOR_SHIFT_LEFT:
        return right < 64 ? left << right : 0;
    default:
        return right < 64 ? left >> right : 0;
    }
}

static uint64_t masked(const struct byte_number *number, uint64_t value)
{
    return number->mask ? (value & number->mask) >> __builtin_ctzll(number->mask) : value;
}

static uint64_t scaled(const struct byte_number *number, uint64_t value)
{
    value = masked(number, value) * number->multiplier;
    return number->alignment ? value + (-value & (number->alignment - 1U)) : value;
}

static bool test_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                     struct place *place)
{
    const struct byte_step *test = data;
    uint64_t value = 0;
    return byte_number_read(&test->number, verifier, place, attempt, &value) &&
           (calculate(test->operation, masked(&test->number, value),
                      operand_value(&test->right, verifier)) != 0) != test->inverted;
}

static bool jump_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                     struct place *place)
{
    const struct byte_number *number = data;
    uint64_t value = 0;
    if (!byte_number_read(number, verifier, place, attempt, &value))
        return false;
    int64_t target = (int64_t)MIN_OF(scaled(number, value), (uint64_t)FAR_AWAY) +
                     operand_distance(&number->post_offset, verifier);
    if (number->jump_base == JUMP_FROM_BEGINNING)
        target -= place->origin;
    else
        target += number->jump_base == JUMP_FROM_END ? place_end(place) : attempt->matched.end;
    place->cursor = MAX_OF(target, -place->origin);
    return target <= place_end(place);
}

static bool extract_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                        struct place *place)
{
    const struct byte_step *extract = data;
    uint64_t value = 0;
    if (!byte_number_read(&extract->number, verifier, place, attempt, &value))
        return false;
    verifier->variables[extract->result] = scaled(&extract->number, value);
    place->cursor = attempt->matched.end;
    return true;
}

static bool math_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                     struct place *place)
{
    const struct byte_step *math = data;
    const struct byte_number *number = &math->number;
    uint64_t value = 0;
    if (!byte_number_read(number, verifier, place, attempt, &value))
        return false;
    uint64_t right = operand_value(&math->right, verifier);
    if (math->operation == OPERATOR_DIVIDE && !right)
        return false;
    verifier->variables[math->result] =
        math->mask_last ? masked(number, calculate(math->operation, value, right))
                        : calculate(math->operation, masked(number, value), right);
    if (number->step.moves)
        place->cursor = attempt->matched.end;
    return true;
}

static void read_analyse(const void *data, struct analysis *analysis)
{
    const struct byte_number *number = data;
    struct range end = byte_number_analyse(number, analysis);
    if (number->step.moves) {
        analysis->least_cursor = end.start;
        analysis->most_cursor = end.end;
    }
}

static void jump_analyse(const void *data, struct analysis *analysis)
{
    const struct byte_number *number = data;
    struct range end = byte_number_analyse(number, analysis);
    int64_t least = number->jump_base == JUMP_FROM_NUMBER ? end.start : 0;
    analysis->least_cursor =
        number->post_offset.variable ? 0 : MAX_OF(least + number->post_offset.number, 0);
    analysis->most_cursor = FAR_AWAY;
    analysis->traits.anchored |= number->jump_base == JUMP_FROM_BEGINNING;
    analysis->traits.needs_end |= number->jump_base == JUMP_FROM_END;
}

static const struct op_type test_type = {.run = test_run,
                                         .analyse = read_analyse,
                                         .extent = byte_number_extent,
                                         .window = byte_number_window,
                                         .cost = 1};
static const struct op_type jump_type = {
    .run = jump_run, .analyse = jump_analyse, .window = byte_number_window, .cost = 1};
static const struct op_type extract_type = {.run = extract_run,
                                            .analyse = read_analyse,
                                            .extent = byte_number_extent,
                                            .window = byte_number_window,
                                            .cost = 1};
static const struct op_type math_type = {.run = math_run,
                                         .analyse = read_analyse,
                                         .extent = byte_number_extent,
                                         .window = byte_number_window,
                                         .cost = 1};

static bool take_items(struct rule_builder *builder, struct slice *rest, struct slice *items,
                       size_t count, const char *form)
{
    for (size_t i = 0; i < count; i++)
        if (!value_next(rest, &items[i]))
            return error_set(builder->error, "expected %s", form);
    return true;
}

static bool parse_operator(struct rule_builder *builder, struct slice text, uint8_t first,
                           uint8_t last, uint8_t *operation)
{
    for (*operation = first; *operation <= last; ++*operation)
        if (word_is(text, operator_names[*operation]))
            return true;
    return error_set(builder->error, "unknown operator \"%.*s\"", SLICE_FORMAT(text));
}

static bool parse_byte_test(struct rule_builder *builder, struct slice value)
{
    struct byte_step *test = ARENA_NEW(builder->arena, struct byte_step);
    struct slice items[4];
    if (!take_items(builder, &value, items, COUNT_OF(items), "size, operator, value, offset"))
        return false;
    test->inverted = value_negated(&items[1]);
    struct slice name = test->inverted && !items[1].length ? SLICE("=") : slice_trim(items[1]);
    if (!parse_operator(builder, name, OPERATOR_EQUAL, OPERATOR_XOR, &test->operation) ||
        !operand_parse_wide(builder, items[2], &test->number.step, &test->right) ||
        !byte_number_parse(builder, items[0], items[3], value, 0, &test->number))
        return false;
    byte_number_add(builder, &test_type, &test->number);
    return true;
}

static bool parse_byte_jump(struct rule_builder *builder, struct slice value)
{
    struct byte_number *number = ARENA_NEW(builder->arena, struct byte_number);
    struct slice items[2];
    if (!take_items(builder, &value, items, COUNT_OF(items), "size, offset") ||
        !byte_number_parse(builder, items[0], items[1], value,
                           OPTION_MULTIPLIER | OPTION_ALIGN | OPTION_JUMP_PLACE, number))
        return false;
    number->step.moves = true;
    byte_number_add(builder, &jump_type, number);
    return true;
}

static bool add_definition(struct rule_builder *builder, const struct op_type *type,
                           struct byte_step *step, struct slice name)
{
    if (!variable_define(builder, name, &step->result))
        return false;
    step->number.step.variable = true;
    step->number.step.defines = (uint16_t)(1U << step->result);
    if (!step->number.base)
        step->number.base = 10;
    byte_number_add(builder, type, &step->number);
    return true;
}

static bool parse_byte_extract(struct rule_builder *builder, struct slice value)
{
    struct byte_step *extract = ARENA_NEW(builder->arena, struct byte_step);
    struct slice items[3];
    extract->number.step.moves = true;
    return take_items(builder, &value, items, COUNT_OF(items), "size, offset, name") &&
           byte_number_parse(builder, items[0], items[1], value,
                             OPTION_MULTIPLIER | OPTION_ALIGN_TO, &extract->number) &&
           add_definition(builder, &extract_type, extract, items[2]);
}

enum { MATH_BYTES, MATH_OFFSET, MATH_OPER, MATH_RVALUE, MATH_RESULT, MATH_PARTS };

/* Sorts byte_math's items, which come in any order, into those it needs and the rest. */
static bool sort_math_items(struct rule_builder *builder, struct slice value, struct slice *parts,
                            struct text *others)
{
    static const char *const names[MATH_PARTS] = {"bytes", "offset", "oper", "rvalue", "result"};
    for (struct slice item; value_next(&value, &item);) {
        struct slice argument = item;
        struct slice word = value_word(&argument);
        size_t part = 0;
        while (part < MATH_PARTS && !word_is(word, names[part]))
            part++;
        if (part < MATH_PARTS)
            parts[part] = slice_trim(argument);
        else if (word_is(word, "bitmask") && !dialect_is_snort(builder) &&
                 !slice_starts_with_nocase(argument, SLICE("0x")))
            text_format(others, "%sbitmask 0x%.*s", others->length ? "," : "",
                        SLICE_FORMAT(argument)); /* always hexadecimal in Suricata */
        else
            text_format(others, "%s%.*s", others->length ? "," : "", SLICE_FORMAT(item));
    }
    for (size_t part = 0; part < MATH_PARTS; part++)
        if (!parts[part].length)
            return error_set(builder->error, "needs %s", names[part]);
    return true;
}

static bool parse_byte_math(struct rule_builder *builder, struct slice value)
{
    struct byte_step *math = ARENA_NEW(builder->arena, struct byte_step);
    math->mask_last = math->number.step.moves = !dialect_is_snort(builder);
    struct slice parts[MATH_PARTS] = {{0}};
    struct text others = {0};
    bool valid = sort_math_items(builder, value, parts, &others) &&
                 parse_operator(builder, parts[MATH_OPER], OPERATOR_ADD, OPERATOR_SHIFT_RIGHT,
                                &math->operation) &&
                 operand_parse(builder, parts[MATH_RVALUE], math->operation == OPERATOR_DIVIDE,
                               UINT32_MAX, &math->number.step, &math->right) &&
                 byte_number_parse(builder, parts[MATH_BYTES], parts[MATH_OFFSET],
                                   text_slice(&others), 0, &math->number) &&
                 add_definition(builder, &math_type, math, parts[MATH_RESULT]);
    text_free(&others);
    return valid;
}

static const struct keyword keywords[] = {
    {"byte_test", NULL, "Compares a number in the buffer with a value", VALUE_REQUIRED,
     parse_byte_test},
    {"byte_jump", NULL, "Moves on by a number in the buffer", VALUE_REQUIRED, parse_byte_jump},
    {"byte_extract", NULL, "Keeps a number in the buffer as a variable", VALUE_REQUIRED,
     parse_byte_extract},
    {"byte_math", NULL, "Calculates a variable from a number in the buffer", VALUE_REQUIRED,
     parse_byte_math},
    {"isdataat", NULL, "The buffer reaches a position; with !, it does not", VALUE_REQUIRED,
     measure_parse_isdataat},
    {"bsize", NULL, "Compares the buffer's length", VALUE_REQUIRED, measure_parse_bsize},
    {"entropy", NULL, "Compares the Shannon entropy of the buffer or a part of it", VALUE_REQUIRED,
     measure_parse_entropy},
};

const struct keyword_family keywords_bytes = {
    .title = "bytes", .keywords = keywords, .count = COUNT_OF(keywords)};
