#include "byte_number.h"

enum { MOST_BINARY_SIZE = 8, MOST_TEXT_SIZE = 23 };

static bool parse_form(struct slice word, struct byte_number *number)
{
    if (word_is(word, "relative"))
        number->step.relative = true;
    else if (word_is(word, "string"))
        number->text = true;
    else if (word_is(word, "hex"))
        number->base = 16;
    else if (word_is(word, "dec"))
        number->base = 10;
    else if (word_is(word, "oct"))
        number->base = 8;
    else if (word_is(word, "big"))
        number->order = ORDER_BIG;
    else if (word_is(word, "little"))
        number->order = ORDER_LITTLE;
    else if (word_is(word, "dce"))
        number->order = ORDER_DCE;
    else
        return false;
    return true;
}

static bool parse_bare_option(struct slice word, unsigned allowed, struct byte_number *number)
{
    if (allowed & OPTION_ALIGN && word_is(word, "align"))
        number->alignment = 4;
    else if (allowed & OPTION_JUMP_PLACE && word_is(word, "from_beginning"))
        number->jump_base = JUMP_FROM_BEGINNING;
    else if (allowed & OPTION_JUMP_PLACE && word_is(word, "from_end"))
        number->jump_base = JUMP_FROM_END;
    else
        return parse_form(word, number);
    return true;
}

static bool parse_option(struct rule_builder *builder, struct slice item, unsigned allowed,
                         struct byte_number *number)
{
    struct slice argument = item;
    struct slice word = value_word(&argument);
    argument = slice_trim(argument);
    if (!argument.length && parse_bare_option(word, allowed, number))
        return true;
    if ((word_is(word, "endian") || word_is(word, "string")) && parse_form(argument, number)) {
        number->text |= word_is(word, "string");
        return true;
    }
    if (allowed & OPTION_JUMP_PLACE && word_is(word, "post_offset"))
        return operand_parse(builder, argument, INT32_MIN, INT32_MAX, &number->step,
                             &number->post_offset);

    int64_t amount = 0;
    bool valid = false;
    if (word_is(word, "bitmask")) {
        valid = constant_parse(builder, argument, 1, UINT32_MAX, &amount);
        number->mask = (uint64_t)amount;
    } else if (allowed & OPTION_MULTIPLIER && word_is(word, "multiplier")) {
        valid = constant_parse(builder, argument, 1, UINT16_MAX, &amount);
        number->multiplier = (uint16_t)amount;
    } else if (allowed & OPTION_ALIGN_TO && word_is(word, "align")) {
        valid = constant_parse(builder, argument, 2, 4, &amount) &&
                (amount != 3 || error_set(builder->error, "align takes 2 or 4"));
        number->alignment = (uint8_t)amount;
    } else {
        error_set(builder->error, "unknown option \"%.*s\"", SLICE_FORMAT(item));
    }
    return valid;
}

bool byte_number_parse(struct rule_builder *builder, struct slice size, struct slice offset,
                       struct slice options, unsigned allowed, struct byte_number *number)
{
    number->multiplier = 1;
    for (struct slice item; value_next(&options, &item);)
        if (!parse_option(builder, item, allowed, number))
            return false;
    if (number->base && !number->text)
        return error_set(builder->error, "hex, dec and oct need string");
    if (!number->base && dialect_is_snort(builder))
        number->base = 10;
    bool may_be_empty = number->text || allowed & OPTION_JUMP_PLACE;
    return operand_parse(builder, size, !may_be_empty,
                         number->text ? MOST_TEXT_SIZE : MOST_BINARY_SIZE, &number->step,
                         &number->size) &&
           operand_parse(builder, offset, INT32_MIN, INT32_MAX, &number->step, &number->offset);
}

void byte_number_add(struct rule_builder *builder, const struct op_type *type,
                     struct byte_number *number)
{
    bool follows = number->step.relative || number->order == ORDER_DCE;
    (follows ? step_add_following : step_add)(builder, type, &number->step);
}

struct range byte_number_window(const void *data, const struct verifier *verifier,
                                const struct place *place)
{
    const struct byte_number *number = data;
    int64_t start = place_base(place, &number->step) + operand_distance(&number->offset, verifier);
    return (struct range){start, start + operand_length(&number->size, verifier)};
}

static bool is_little_endian(const struct byte_number *number, const struct sighting *sighting)
{
    if (number->order != ORDER_DCE)
        return number->order == ORDER_LITTLE;
    const struct field *order =
        sighting && sighting->message ? message_find(sighting->message, BUFFER_BYTE_ORDER) : NULL;
    return !order || !slice_starts_with(order->value, SLICE("\0"));
}

bool byte_number_read(const struct byte_number *number, const struct verifier *verifier,
                      const struct place *place, struct attempt *attempt, uint64_t *value)
{
    struct range window = byte_number_window(number, verifier, place);
    size_t size = (size_t)(window.end - window.start);
    struct slice rest;
    if (!place->data.length || !place_rest(place, window.start, &rest) || size > rest.length ||
        size > (number->text ? MOST_TEXT_SIZE : MOST_BINARY_SIZE))
        return false;

    *value = 0;
    if (number->text) {
        /* With no size, the number is as long as it turns out to be. */
        size =
            number_from_text(slice_head(rest, size ? size : MOST_TEXT_SIZE), number->base, value);
        if (!size)
            return false;
    } else {
        bool little = is_little_endian(number, verifier->sighting);
        for (size_t i = 0; i < size; i++)
            *value = *value << 8 | rest.data[little ? size - 1 - i : i];
    }
    attempt->matched = (struct range){window.start, window.start + (int64_t)size};
    return true;
}

struct range byte_number_analyse(const struct byte_number *number, struct analysis *analysis)
{
    bool relative = number->step.relative;
    analysis->traits.anchored |= !relative || analysis->most_cursor == 0;
    if (number->offset.variable || number->size.variable)
        return (struct range){0, FAR_AWAY};
    int64_t least = MAX_OF((relative ? analysis->least_cursor : 0) + number->offset.number, 0);
    int64_t most = (relative ? analysis->most_cursor : 0) + number->offset.number;
    analysis_require_length(analysis, least + number->size.number, FAR_AWAY);
    if (number->text)
        return (struct range){least + 1, most + MOST_TEXT_SIZE};
    return (struct range){least + number->size.number, most + number->size.number};
}

struct extent byte_number_extent(const void *data)
{
    const struct byte_number *number = data;
    if (number->offset.variable || number->size.variable)
        return (struct extent){.most_end = FAR_AWAY};
    int64_t start = number->offset.number;
    return (struct extent){.start = start,
                           .least_end = start + number->size.number,
                           .most_end =
                               start + (number->text ? MOST_TEXT_SIZE : number->size.number)};
}
