/* The two shapes that most header keywords have: a number to compare, and a set of bits. */
#include "header.h"

struct number_test {
    field_reader *read;
    struct comparison comparison;
};

void header_add_test(struct rule_builder *builder,
                     bool (*passes)(const void *data, const struct sighting *sighting),
                     const void *data)
{
    builder->rule->flags |= RULE_PACKET_ONLY;
    builder_add_test(builder, passes, data);
}

static bool number_passes(const void *data, const struct sighting *sighting)
{
    const struct number_test *test = data;
    uint64_t number;
    return test->read(sighting, &number) && comparison_holds(&test->comparison, number);
}

static bool packet_number_passes(const void *data, const struct sighting *sighting)
{
    return sighting->packet && sighting->packet->ip_version && number_passes(data, sighting);
}

static struct number_test *number_parse(struct rule_builder *builder, struct slice value,
                                        uint64_t most, field_reader *read)
{
    struct number_test *test = ARENA_NEW(builder->arena, struct number_test);
    test->read = read;
    bool parsed = value_string(builder, value, &value) &&
                  value_comparison(builder, value, most, &test->comparison);
    return parsed ? test : NULL;
}

const struct comparison *number_add_test(struct rule_builder *builder, struct slice value,
                                         uint64_t most, field_reader *read)
{
    struct number_test *test = number_parse(builder, value, most, read);
    if (!test)
        return NULL;
    builder_add_test(builder, number_passes, test);
    return &test->comparison;
}

static double share_of_field(uint64_t least, uint64_t most, uint64_t greatest)
{
    return ((double)most - (double)least + 1) / ((double)greatest + 1);
}

static void narrow_key(struct packet_filter *filter, const struct number_test *test,
                       uint64_t greatest)
{
    uint64_t least = test->comparison.least, most = MIN_OF(test->comparison.most, greatest);
    if (least > most || (filter->key_field && share_of_field(filter->least_key, filter->most_key,
                                                             filter->greatest_key) <=
                                                  share_of_field(least, most, greatest)))
        return;
    filter->key_field = test->read;
    filter->least_key = (uint32_t)least;
    filter->most_key = (uint32_t)most;
    filter->greatest_key = (uint32_t)greatest;
}

const struct comparison *number_add_packet_test(struct rule_builder *builder, struct slice value,
                                                uint64_t most, field_reader *read)
{
    struct number_test *test = number_parse(builder, value, most, read);
    if (!test)
        return NULL;
    header_add_test(builder, packet_number_passes, test);
    if (!test->comparison.negated && most <= UINT32_MAX)
        narrow_key(&builder->rule->filter, test, most);
    return &test->comparison;
}

static enum bits_mode mode_of_sign(const struct rule_builder *builder, uint8_t sign)
{
    if (sign == '!')
        return header_is_snort(builder) ? BITS_NONE : BITS_NOT_ALL;
    return sign == '+' ? BITS_AT_LEAST : sign == '*' ? BITS_ANY : BITS_EXACTLY;
}

bool bits_parse(struct rule_builder *builder, struct slice value, struct bit_letters alphabet,
                struct bits_test *test)
{
    struct slice rest = value;
    bool has_letter = false, valid = true;
    for (uint8_t byte; valid && cursor_u8(&rest, &byte);) {
        size_t index = slice_find_byte(slice_of_string(alphabet.letters), ascii_lower(byte));
        enum bits_mode mode = mode_of_sign(builder, byte);
        if (index != SLICE_NOT_FOUND) {
            test->bits |= alphabet.bits[index];
            has_letter = true;
        } else if (mode != BITS_EXACTLY && test->mode == BITS_EXACTLY) {
            test->mode = mode;
        } else {
            valid = ascii_is_space(byte);
        }
    }
    return (valid && has_letter) ||
           error_set(builder->error,
                     "expected some of the letters \"%s\" and at most one of + * !, not \"%.*s\"",
                     alphabet.letters, SLICE_FORMAT(value));
}

bool bits_match(const struct bits_test *test, uint8_t bits)
{
    bits &= (uint8_t)~test->ignored;
    /* No bits at all is a state of its own, not a subset of every other. */
    if (!test->bits)
        return !bits == (test->mode != BITS_NOT_ALL && test->mode != BITS_NONE);
    switch (test->mode) {
    case BITS_EXACTLY:
        return bits == test->bits;
    case BITS_AT_LEAST:
        return (bits & test->bits) == test->bits;
    case BITS_ANY:
        return bits & test->bits;
    case BITS_NOT_ALL:
        return (bits & test->bits) != test->bits;
    default:
        return !(bits & test->bits);
    }
}
