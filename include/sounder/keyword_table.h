/* All the keywords. Sticky buffers need none: they come from the table of buffers. */
#pragma once

#include "sounder/keyword.h"

extern const struct keyword_family *const keyword_families[]; /* ended by NULL */
extern const struct rule_language rule_language;
