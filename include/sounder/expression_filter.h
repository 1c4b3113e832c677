/*
 * A filter is a DFA that is walked over a buffer before a regular expression is tried on it. If it
 * finds nothing, the expression matches no part of that buffer. If it finds something, PCRE2
 * decides. It is kept as a table with one literal, so that a device queue scans with it as with any
 * other.
 */
#pragma once

#include "sounder/match.h"

enum { FILTER_MOST_STATES = 512 };

/*
 * PCRE2 has accepted the pattern. NULL if it is beyond the subset or the limit, or if the filter
 * would pass every buffer.
 */
struct literal_table *expression_filter_new(struct slice pattern, bool nocase, bool dot_all);
/* Where the filter's first match may begin, or SLICE_NOT_FOUND. */
size_t expression_filter_find(const struct literal_table *filter, struct slice bytes);
void expression_filter_free(struct literal_table *filter);
