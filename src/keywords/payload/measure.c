#include "measure.h"

#include <math.h>
#include <stdio.h>

#include "content.h"
#include "sounder/captures.h"

struct isdataat {
    struct step step;
    struct operand position;
    /* 1 if there must be a byte at the position. Suricata's relative form counts bytes instead. */
    uint8_t extra;
};

static bool isdataat_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                         struct place *place)
{
    (void)attempt;
    const struct isdataat *test = data;
    int64_t needed = operand_length(&test->position, verifier) + test->extra;
    return (place_base(place, &test->step) + needed <= place_end(place)) != test->step.negated;
}

static void isdataat_analyse(const void *data, struct analysis *analysis)
{
    const struct isdataat *test = data;
    bool relative = test->step.relative;
    analysis->traits.anchored |= !relative || analysis->most_cursor == 0;
    if (test->position.variable)
        return;
    int64_t needed = test->position.number + test->extra;
    if (test->step.negated)
        analysis_require_length(analysis, 0, (relative ? analysis->most_cursor : 0) + needed - 1);
    else
        analysis_require_length(analysis, (relative ? analysis->least_cursor : 0) + needed,
                                FAR_AWAY);
}

static struct extent isdataat_extent(const void *data)
{
    const struct isdataat *test = data;
    int64_t needed = test->position.number + test->extra;
    return test->position.variable ? (struct extent){.most_end = FAR_AWAY}
                                   : (struct extent){.least_end = needed, .most_end = needed};
}

static const struct op_type isdataat_type = {
    .run = isdataat_run, .extent = isdataat_extent, .analyse = isdataat_analyse, .cost = 1};

/* "Nothing follows" right after a content is its `endswith`, which needs no search. */
static bool becomes_endswith(struct rule_builder *builder, const struct isdataat *test)
{
    struct op *last = builder_last_op(builder, NULL);
    if (!test->step.negated || !test->step.relative || test->position.variable ||
        test->position.number + test->extra != 1 || !last || last->type != &content_type ||
        !step_would_follow(builder, last))
        return false;
    struct content *content = last->data;
    if (content->step.negated && dialect_is_snort(builder))
        return false;
    content->at_end = true;
    return true;
}

bool measure_parse_isdataat(struct rule_builder *builder, struct slice value)
{
    struct isdataat *test = ARENA_NEW(builder->arena, struct isdataat);
    test->step.negated = value_negated(&value);
    if (!operand_parse(builder, slice_trim(slice_split(&value, ',')), 0, UINT32_MAX, &test->step,
                       &test->position))
        return false;
    for (struct slice item; value_next(&value, &item);) {
        test->step.relative |= word_is(item, "relative");
        /* Payloads are never normalised, so they are raw already. */
        if (!word_is(item, "relative") && !word_is(item, "rawbytes"))
            return error_set(builder->error, "expected relative or rawbytes");
    }
    test->extra = !test->step.relative || dialect_is_snort(builder);
    if (!becomes_endswith(builder, test))
        (test->step.relative ? step_add_following : step_add)(builder, &isdataat_type, &test->step);
    return true;
}

struct bsize {
    struct step step;
    struct comparison length;
};

static bool bsize_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                      struct place *place)
{
    (void)verifier;
    (void)attempt;
    const struct bsize *test = data;
    return comparison_holds(&test->length,
                            (uint64_t)(place_end(place) - place_base(place, &test->step)));
}

static void bsize_analyse(const void *data, struct analysis *analysis)
{
    const struct bsize *test = data;
    bool relative = test->step.relative;
    analysis->traits.needs_end = true;
    if (!test->length.negated)
        analysis_require_length(
            analysis, (relative ? analysis->least_cursor : 0) + (int64_t)test->length.least,
            (relative ? analysis->most_cursor : 0) +
                (int64_t)MIN_OF(test->length.most, (uint64_t)FAR_AWAY));
}

static const struct op_type bsize_type = {.run = bsize_run, .analyse = bsize_analyse, .cost = 1};

bool measure_parse_bsize(struct rule_builder *builder, struct slice value)
{
    struct bsize *test = ARENA_NEW(builder->arena, struct bsize);
    if (!value_comparison(builder, slice_trim(slice_split(&value, ',')), UINT32_MAX, &test->length))
        return false;
    value = slice_trim(value);
    test->step.relative = word_is(value, "relative");
    if (value.length && !test->step.relative)
        return error_set(builder->error, "expected relative after the comma");
    step_add(builder, &bsize_type, &test->step);
    return true;
}

/* Entropy is compared in millionths of a bit, so that the last bits of log2 do not decide. */
enum { ENTROPY_SCALE = 1000000, ENTROPY_PLACES = 6 };

struct entropy {
    struct step step;
    int64_t offset, length;
    struct comparison millionths;
    struct slice name; /* of its buffer, in the log */
};

static void note_entropy(struct verifier *verifier, struct slice name, double bits)
{
    char number[32];
    (void)snprintf(number, sizeof number, "%.17g", bits);
    verifier_note(verifier, CAPTURE_ENTROPY, name, slice_of_string(number));
}

static bool entropy_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                        struct place *place)
{
    const struct entropy *test = data;
    int64_t start = test->offset - place->origin;
    struct slice bytes;
    if (!place_rest(place, start, &bytes))
        return false;
    if (test->length)
        bytes = slice_head(bytes, (size_t)test->length);
    attempt->matched = (struct range){start, start + (int64_t)bytes.length};

    uint32_t counts[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < bytes.length; i++)
        counts[bytes.data[i]]++;
    double bits = 0;
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i]) {
            double share = counts[i] / (double)bytes.length;
            bits -= share * log2(share);
        }
    if (UNLIKELY(verifier->capturing))
        note_entropy(verifier, test->name, bits);
    return comparison_holds(&test->millionths, (uint64_t)llround(bits * ENTROPY_SCALE));
}

static void entropy_analyse(const void *data, struct analysis *analysis)
{
    (void)data;
    analysis->traits.anchored = analysis->traits.needs_end = true;
}

static const struct op_type entropy_type = {
    .run = entropy_run, .analyse = entropy_analyse, .cost = 30};

static size_t digit_count(struct slice text)
{
    size_t count = 0;
    while (count < text.length && ascii_is_digit(text.data[count]))
        count++;
    return count;
}

/* Rewrites each decimal in the text as a whole number of millionths. */
static bool parse_millionths(struct rule_builder *builder, struct slice text,
                             struct comparison *comparison)
{
    struct text scaled = {0};
    for (struct slice digits = {0}; text.length;) {
        cursor_take(&text, MAX_OF(digit_count(text), 1), &digits);
        text_add(&scaled, digits);
        if (!digit_count(digits))
            continue;
        struct slice fraction = {0};
        if (slice_starts_with(text, SLICE(".")) && cursor_skip(&text, 1))
            cursor_take(&text, digit_count(text), &fraction);
        fraction = slice_head(fraction, ENTROPY_PLACES);
        text_add(&scaled, fraction);
        text_add(&scaled, slice_from(SLICE("000000"), fraction.length));
    }
    bool valid = value_comparison(builder, text_slice(&scaled), UINT32_MAX, comparison);
    text_free(&scaled);
    return valid || error_set(builder->error, "expected a comparison such as >= 7.5");
}

static struct slice logged_name(struct rule_builder *builder, enum buffer buffer)
{
    if (buffer == BUFFER_PAYLOAD)
        return SLICE("content");
    struct slice name = slice_of_string(builder->language->buffers[buffer].name);
    uint8_t *copy = arena_take(builder->arena, name.length);
    for (size_t i = 0; i < name.length; i++)
        copy[i] = name.data[i] == '.' ? '_' : name.data[i];
    return slice_of(copy, name.length);
}

bool measure_parse_entropy(struct rule_builder *builder, struct slice value)
{
    struct entropy *test = ARENA_NEW(builder->arena, struct entropy);
    struct slice comparison = {0};
    for (struct slice item; value_next(&value, &item);) {
        struct slice word = value_word(&item);
        item = slice_trim(item);
        if (word_is(word, "value"))
            comparison = item;
        else if (!word_is(word, "bytes") && !word_is(word, "offset"))
            return error_set(builder->error, "expected bytes, offset or value");
        else if (!constant_parse(builder, item, 0, INT32_MAX,
                                 word_is(word, "bytes") ? &test->length : &test->offset))
            return false;
    }
    if (!comparison.length)
        return error_set(builder->error, "needs a value");
    if (!parse_millionths(builder, comparison, &test->millionths))
        return false;
    test->name = logged_name(builder, builder_buffer(builder));
    builder->rule->effects |= EFFECT_CAPTURES;
    step_add(builder, &entropy_type, &test->step);
    return true;
}
