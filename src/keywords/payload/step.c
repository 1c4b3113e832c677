/* Placing steps in sections, and planning where a failed step goes back to. */
#include "step.h"

static struct step *step_at(const struct section *section, size_t index)
{
    return section->ops[index].data;
}

static bool is_name_of(struct slice option, const struct buffer_info *buffer)
{
    struct slice aliases = slice_of_string(buffer->aliases);
    while (aliases.length)
        if (slice_equal_nocase(option, slice_split(&aliases, ' ')))
            return true;
    return slice_equal_nocase(option, slice_of_string(buffer->name));
}

/* Naming the sticky buffer again ends base64_data, and the pull of a content's modifier. */
static bool buffer_named_since(const struct rule_builder *builder, const struct op *op)
{
    struct slice between = slice_from(slice_head(builder->rule->text, builder->span.start),
                                      (size_t)op->span.start + op->span.length);
    while (between.length)
        if (is_name_of(slice_trim(slice_split(&between, ';')),
                       &builder->language->buffers[builder_buffer(builder)]))
            return true;
    return false;
}

bool step_would_follow(const struct rule_builder *builder, const struct op *op)
{
    enum buffer sticky = builder_buffer(builder);
    bool pulls = sticky == BUFFER_PAYLOAD && builder->dialect != DIALECT_SNORT3;
    return (pulls || builder_buffer_of(builder, op) == sticky) && !buffer_named_since(builder, op);
}

void step_add_beside(struct rule_builder *builder, const struct op *op, const struct op_type *type,
                     struct step *step)
{
    enum buffer buffer = builder_buffer_of(builder, op);
    step->decoded |= ((const struct step *)op->data)->decoded;
    if (buffer == builder_buffer(builder))
        builder_add_op(builder, type, step);
    else
        builder_add_op_to(builder, buffer, type, step);
}

void step_add_following(struct rule_builder *builder, const struct op_type *type, struct step *step)
{
    const struct op *last = builder_last_op(builder, NULL);
    if (last && step_would_follow(builder, last))
        step_add_beside(builder, last, type, step);
    else
        builder_add_op(builder, type, step);
}

void step_add(struct rule_builder *builder, const struct op_type *type, struct step *step)
{
    const struct op *last = builder_last_op(builder, NULL);
    if (last && ((const struct step *)last->data)->decoded)
        step_add_following(builder, type, step);
    else
        builder_add_op(builder, type, step);
}

/* Snort tries every match of the search that set the cursor. */
static void ask_snort_retry(const struct section *section, size_t asking)
{
    size_t at = asking;
    while (at && !step_at(section, at - 1)->moves)
        at--;
    if (at && section->ops[at - 1].type->searches)
        step_at(section, at - 1)->comeback = COMEBACK_NEXT_MATCH;
}

/*
 * Suricata asks only the search before a search, or the very step before another kind, even if that
 * is negated. It does not retry a content for the sake of a bare `distance`.
 */
static void ask_suricata_retry(const struct section *section, size_t asking)
{
    size_t at = section->ops[asking].type->takes_first_match ? 0 : asking;
    while (at && section->ops[asking].type->searches && !section->ops[at - 1].type->searches)
        at--;
    if (!at)
        return;
    const struct op_type *type = section->ops[at - 1].type;
    struct step *asked = step_at(section, at - 1);
    if (type->searches && asked->moves &&
        !(type->first_is_best && step_at(section, asking)->open_ended))
        asked->comeback = COMEBACK_NEXT_MATCH;
}

static void plan_section(const struct section *section, bool snort)
{
    bool repeatable = true;
    for (size_t i = 0; i < section->op_count; i++)
        repeatable = repeatable && !step_at(section, i)->variable;

    for (size_t i = 0; i < section->op_count; i++) {
        struct step *step = step_at(section, i);
        bool final = !snort && section->ops[i].type->first_is_best && step->moves;
        step->repeatable = repeatable;
        step->leaves_decoded = i && step_at(section, i - 1)->decoded && !step->decoded;
        step->decisive = !step->relative && (repeatable || final);
        step->comeback = final ? COMEBACK_GIVE_UP : COMEBACK_PASS_ON;
        if (step->relative)
            (snort ? ask_snort_retry : ask_suricata_retry)(section, i);
    }
}

/* Sections run in the order in which their buffers first appear, which the text may not keep. */
static bool check_variables(struct rule_builder *builder, const struct section *section,
                            unsigned *defined)
{
    for (size_t i = 0; i < section->op_count; i++) {
        if (step_at(section, i)->uses & ~*defined) {
            builder->span = section->ops[i].span;
            return error_set(builder->error, "the variable comes from a buffer that is inspected "
                                             "later; put that buffer's options first");
        }
        *defined |= step_at(section, i)->defines;
    }
    return true;
}

bool steps_plan(struct rule_builder *builder)
{
    unsigned defined = 0;
    for (size_t i = 0; i < builder->rule->section_count; i++) {
        const struct section *section = &builder->rule->sections[i];
        if (section->op_count > SECTION_MAX_STEPS)
            return error_set(builder->error, "a buffer may have at most %d options",
                             SECTION_MAX_STEPS);
        if (!check_variables(builder, section, &defined))
            return false;
        plan_section(section, dialect_is_snort(builder));
    }
    return true;
}
