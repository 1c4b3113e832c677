#include "ber.h"

#include "operand.h"
#include "sounder/ber.h"

enum {
    LONGEST_SAFE_REAL = 256,
    ASN1_ELEMENT_LIMIT = 1024, /* Suricata reads 30 at the top level */
};

struct asn1 {
    struct step step;
    bool bitstring_overflow, double_overflow;
    bool whole_only; /* Suricata ignores an element that is cut short; Snort does not */
    int64_t offset, oversize;
};

static bool is_suspect(const struct asn1 *asn1, struct ber_header header, struct slice contents)
{
    if (header.length > (uint64_t)asn1->oversize)
        return true;
    if (!header.length || !contents.length)
        return false;
    /* A bit string's first byte counts the unused bits. A decimal real's has two zeros on top. */
    if (asn1->bitstring_overflow && header.identifier == BER_BIT_STRING)
        return contents.data[0] > header.length * 8;
    return asn1->double_overflow && header.identifier == BER_REAL && !(contents.data[0] & 0xc0) &&
           header.length > LONGEST_SAFE_REAL;
}

/* Stepping into a constructed element, and over a primitive one, visits all without a stack. */
static bool asn1_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                     struct place *place)
{
    const struct asn1 *asn1 = data;
    struct slice rest;
    if (!place_rest(place, place_base(place, &asn1->step) + asn1->offset, &rest))
        return false;
    for (unsigned count = 0; count < ASN1_ELEMENT_LIMIT; count++) {
        int64_t start = place_end(place) - (int64_t)rest.length;
        struct ber_header header;
        if (!ber_take_header(&rest, &header) || (asn1->whole_only && header.length > rest.length))
            return false;
        if (is_suspect(asn1, header, rest)) {
            attempt->matched = (struct range){start, place_end(place) - (int64_t)rest.length};
            return true;
        }
        if (!(header.identifier & BER_CONSTRUCTED) && !cursor_skip(&rest, header.length))
            return false;
    }
    counter_bump(verifier->counters, COUNTER_VERIFY_ASN1_LIMIT);
    return false;
}

static void ber_analyse(const void *data, struct analysis *analysis)
{
    const struct step *step = data;
    analysis->traits.anchored |= !step->relative || analysis->most_cursor == 0;
    if (step->moves)
        analysis->most_cursor = FAR_AWAY;
}

static const struct op_type asn1_type = {.run = asn1_run, .analyse = ber_analyse, .cost = 10};

static struct slice next_asn1_word(struct slice *rest, struct slice *item)
{
    while (!slice_trim(*item).length && value_next(rest, item)) {
    }
    *item = slice_trim(*item);
    return value_word(item);
}

bool ber_parse_asn1(struct rule_builder *builder, struct slice value)
{
    struct asn1 *asn1 = ARENA_NEW(builder->arena, struct asn1);
    asn1->oversize = INT64_MAX;
    asn1->whole_only = !dialect_is_snort(builder);
    for (struct slice item = {0}, word; (word = next_asn1_word(&value, &item)).length;) {
        bool valid = true;
        asn1->step.relative |= word_is(word, "relative_offset");
        if (word_is(word, "bitstring_overflow"))
            asn1->bitstring_overflow = true;
        else if (word_is(word, "double_overflow"))
            asn1->double_overflow = true;
        else if (word_is(word, "oversize_length"))
            valid = constant_parse(builder, next_asn1_word(&value, &item), 0, UINT32_MAX,
                                   &asn1->oversize);
        else if (word_is(word, "relative_offset") || word_is(word, "absolute_offset"))
            valid = constant_parse(builder, next_asn1_word(&value, &item), -UINT16_MAX, UINT16_MAX,
                                   &asn1->offset);
        else
            valid = error_set(builder->error, "unknown option \"%.*s\"", SLICE_FORMAT(word));
        if (!valid)
            return false;
    }
    step_add(builder, &asn1_type, &asn1->step);
    return true;
}

struct ber_move {
    struct step step;
    uint8_t identifier;
    bool skips, optional;
};

static bool move_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                     struct place *place)
{
    (void)verifier;
    const struct ber_move *move = data;
    struct slice rest;
    struct ber_header header;
    if (!place_rest(place, place->cursor, &rest) || !ber_take_header(&rest, &header))
        return false;
    if (header.identifier != move->identifier)
        return move->optional;
    if (move->skips && !cursor_skip(&rest, header.length))
        return false;
    attempt->matched = (struct range){place->cursor, place_end(place) - (int64_t)rest.length};
    place->cursor = attempt->matched.end;
    return true;
}

static const struct op_type move_type = {.run = move_run, .analyse = ber_analyse, .cost = 1};

static bool parse_move(struct rule_builder *builder, struct slice value, bool skips)
{
    int64_t identifier = 0;
    if (!constant_parse(builder, slice_trim(slice_split(&value, ',')), 0, UINT8_MAX, &identifier))
        return false;
    value = slice_trim(value);
    struct ber_move *move = ARENA_NEW(builder->arena, struct ber_move);
    *move = (struct ber_move){.step = {.relative = true, .moves = true},
                              .identifier = (uint8_t)identifier,
                              .skips = skips,
                              .optional = skips && word_is(value, "optional")};
    if (value.length && !move->optional)
        return error_set(builder->error, "unknown option \"%.*s\"", SLICE_FORMAT(value));
    step_add(builder, &move_type, &move->step);
    return true;
}

bool ber_parse_data(struct rule_builder *builder, struct slice value)
{
    return parse_move(builder, value, false);
}

bool ber_parse_skip(struct rule_builder *builder, struct slice value)
{
    return parse_move(builder, value, true);
}
