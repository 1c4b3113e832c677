/* What one step of a section says, for the commands that show rules. */
#pragma once

#include "sounder/keyword.h"

enum { BOUND_OFFSET, BOUND_DEPTH, BOUND_DISTANCE, BOUND_WITHIN, CONTENT_BOUNDS };

struct step_description {
    bool relative, negated;
    /* The rest is for a content, and `pattern` is empty for other steps. */
    struct slice pattern;
    bool nocase, at_end, fast_pattern;
    unsigned fast_offset, fast_length;
    struct {
        bool given, variable;
        int64_t number;
    } bounds[CONTENT_BOUNDS];
};

struct step_description step_describe(const struct op *op);
