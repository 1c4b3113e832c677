#include "sounder/step_description.h"

#include "content.h"

struct step_description step_describe(const struct op *op)
{
    const struct step *step = op->data;
    struct step_description description = {.relative = step->relative, .negated = step->negated};
    if (op->type != &content_type)
        return description;
    const struct content *content = op->data;
    description.pattern = content->needle.bytes;
    description.nocase = content->needle.nocase;
    description.at_end = content->at_end;
    description.fast_pattern = content->fast_pattern;
    description.fast_offset = content->fast_offset;
    description.fast_length = content->fast_length;
    const struct operand bounds[CONTENT_BOUNDS] = {content->offset, content->depth,
                                                   content->distance, content->within};
    for (size_t i = 0; i < CONTENT_BOUNDS; i++) {
        description.bounds[i].given = bounds[i].given;
        description.bounds[i].variable = bounds[i].variable;
        description.bounds[i].number = bounds[i].number;
    }
    return description;
}
