/* One screen of `sounder top`, from two answers to the `overview` request. */
#pragma once

#include "sounder/json_parser.h"
#include "sounder/text.h"

struct screen_shape {
    unsigned rows, columns;
    bool styled; /* with a terminal's escapes */
};

void top_screen_draw(struct text *out, struct screen_shape shape, const json_t *before,
                     const json_t *now);
