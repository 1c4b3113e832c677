/* A rule's fast pattern is the one literal that has to be seen before the rule is verified. */
#pragma once

#include "sounder/match.h"
#include "sounder/verify.h"

enum fast_pattern_kind {
    FAST_PATTERN_NONE,     /* the rule is verified on every buffer of its group */
    FAST_PATTERN_FLOATING, /* anywhere: the literal matcher looks for it */
    FAST_PATTERN_ANCHORED, /* starts between `first` and `last` */
    FAST_PATTERN_SUFFIX,   /* ends the buffer */
};

enum { ANCHOR_BYTES = 8, ANCHOR_REACH = 1024 };

struct fast_pattern {
    struct literal literal;
    uint8_t kind;
    uint8_t bits; /* its rarity, up to where more is no better */
    uint16_t section;
    uint16_t first, last;
};

/* Fills in a fast pattern for each rule. */
void fast_patterns_choose(struct rule *const rules[], size_t count,
                          struct fast_pattern fast_patterns[]);
