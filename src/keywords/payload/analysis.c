/* What a section's steps prove about any buffer that they match, for the prefilter. */
#include "step.h"

void analysis_require(struct analysis *analysis, struct required_literal literal)
{
    if (analysis->literal_count < analysis->literal_capacity)
        analysis->literals[analysis->literal_count++] = literal;
    else if (literal.fast_pattern && analysis->literal_count)
        analysis->literals[analysis->literal_count - 1] = literal;
}

void analysis_require_length(struct analysis *analysis, int64_t least, int64_t most)
{
    struct section_traits *traits = &analysis->traits;
    traits->least_length = MAX_OF(traits->least_length, bound_of(least));
    traits->most_length = MIN_OF(traits->most_length, bound_of(most));
}

static struct analysis analyse(const struct section *section, struct required_literal *literals,
                               size_t capacity)
{
    struct analysis analysis = {
        .traits.most_length = UNBOUNDED, .literals = literals, .literal_capacity = capacity};
    for (size_t i = 0; i < section->op_count; i++) {
        const struct step *step = section->ops[i].data;
        if (section->ops[i].type->first_is_best && step->moves && !step->decoded)
            analysis.has_content = true;
    }
    for (size_t i = 0; i < section->op_count; i++) {
        const struct op *op = &section->ops[i];
        const struct step *step = op->data;
        analysis.traits.cost += op->type->cost;
        analysis.traits.needs_end |= step->negated;
        if (step->decoded) {
            analysis.least_cursor = 0;
            analysis.most_cursor = FAR_AWAY;
        } else if (op->type->analyse) {
            op->type->analyse(op->data, &analysis);
        }
    }
    analysis.traits.single_literal &= section->op_count == 1;
    return analysis;
}

static void tighten(struct required_literal *literal, const struct section_traits *traits)
{
    int64_t length = (int64_t)literal->bytes.length;
    literal->most_end = MIN_OF(literal->most_end, traits->most_length);
    if (literal->least_start + length == traits->most_length)
        literal->at_end = true;
    if (literal->at_end)
        literal->least_start =
            MAX_OF(literal->least_start, bound_of(traits->least_length - length));
}

size_t section_literals(const struct section *section, struct required_literal *literals,
                        size_t capacity)
{
    struct analysis analysis = analyse(section, literals, capacity);
    for (size_t i = 0; i < analysis.literal_count; i++)
        tighten(&literals[i], &analysis.traits);
    return analysis.literal_count;
}

struct section_traits section_traits(const struct section *section)
{
    return analyse(section, NULL, 0).traits;
}

/* Negations are left out: more bytes can undo their match, and never complete it. */
struct match_span section_span(const struct section *section)
{
    bool may_float = !section_traits(section).anchored;
    struct range cursor = {0, 0};
    int64_t least = 0, most = section->transforms ? FAR_AWAY : 0, behind = 0;
    for (const struct op *op = section->ops; op < section->ops + section->op_count; op++) {
        const struct step *step = op->data;
        if (step->negated || step->decoded)
            continue;
        struct extent extent =
            op->type->extent ? op->type->extent(op->data) : (struct extent){.most_end = FAR_AWAY};
        if (may_float && extent.floating_length)
            extent.most_end = extent.floating_length;
        may_float = false;
        struct range base = step->relative ? cursor : (struct range){0, 0};
        struct range end = {base.start + extent.least_end, base.end + extent.most_end};
        behind = MAX_OF(behind, -(base.start + extent.start));
        least = MAX_OF(least, end.start);
        most = MAX_OF(most, end.end);
        if (step->moves)
            cursor = end;
    }
    return (struct match_span){bound_of(least), bound_of(most + behind)};
}
