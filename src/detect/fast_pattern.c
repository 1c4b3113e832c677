#include "fast_pattern.h"
#include "sounder/app_table.h"

#include <stdlib.h>

#include "sounder/rarity.h"

enum {
    MOST_LITERALS = 32, /* looked at in one section */
    RARE_ENOUGH = 56,   /* bits: beyond this, where a literal is matters more than what it is */
    WEAK = 20,
    USUAL_SLACK = 2, /* the places at which an anchored literal is tried; a weak one gets more */
    WEAK_SLACK = 64,
};

struct chooser {
    uint16_t uses[1 << 17]; /* by hash: a literal that many rules share is usually a common one */
};

static uint16_t *uses_of(struct chooser *chooser, struct slice bytes)
{
    return &chooser->uses[hash_bytes(bytes, 0) % COUNT_OF(chooser->uses)];
}

static int log2_of(unsigned number)
{
    return 31 - __builtin_clz(number | 1);
}

static struct slice rarest_part(struct slice bytes)
{
    if (bytes.length <= LITERAL_MAX_LENGTH)
        return bytes;
    bytes = slice_head(bytes, RARITY_LONGEST);
    struct rarity rarity;
    rarity_measure(&rarity, bytes);
    size_t best = 0;
    for (size_t start = 1; start + LITERAL_MAX_LENGTH <= bytes.length; start++)
        if (rarity_of_part(&rarity, start, LITERAL_MAX_LENGTH) >=
            rarity_of_part(&rarity, best, LITERAL_MAX_LENGTH))
            best = start;
    return slice_head(slice_from(bytes, best), LITERAL_MAX_LENGTH);
}

static void set_literal(struct fast_pattern *fast, struct slice bytes, bool nocase)
{
    fast->literal = (struct literal){.length = (uint8_t)bytes.length};
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t lower = ascii_lower(bytes.data[i]);
        fast->literal.bytes[i] = nocase ? lower : bytes.data[i];
        fast->literal.nocase |= nocase && lower >= 'a' && lower <= 'z';
    }
    fast->bits = (uint8_t)rarity_up_to(bytes, nocase, RARE_ENOUGH);
}

/* Makes the best fast pattern that this literal allows, and returns what the form adds to its
 * worth. */
static int shape_fast_pattern(const struct required_literal *literal, enum buffer buffer,
                              struct fast_pattern *fast)
{
    struct slice bytes = literal->bytes;
    bool is_long = buffer == BUFFER_PAYLOAD || buffer_table[buffer].flags & BUFFER_WINDOWED;
    if (literal->at_end && !is_long) {
        fast->kind = FAST_PATTERN_SUFFIX;
        set_literal(fast,
                    slice_from(bytes, bytes.length - MIN_OF(bytes.length, LITERAL_MAX_LENGTH)),
                    literal->nocase);
        return 14;
    }
    set_literal(fast, rarest_part(bytes), literal->nocase);
    fast->kind = FAST_PATTERN_FLOATING;
    int short_buffer = is_long ? 0 : 6;
    if (literal->most_end > ANCHOR_REACH || literal->least_start + bytes.length > literal->most_end)
        return short_buffer;
    unsigned slack = literal->most_end - literal->least_start - (unsigned)bytes.length;
    if (slack > (fast->bits < WEAK ? WEAK_SLACK : USUAL_SLACK) || (!is_long && fast->bits >= WEAK))
        return short_buffer;
    unsigned head_bits = rarity_up_to(slice_head(bytes, ANCHOR_BYTES), literal->nocase, WEAK);
    if (head_bits < WEAK && fast->bits > head_bits + 4)
        return short_buffer;
    fast->kind = FAST_PATTERN_ANCHORED;
    fast->first = (uint16_t)literal->least_start;
    fast->last = (uint16_t)(literal->least_start + slack);
    set_literal(fast, slice_head(bytes, ANCHOR_BYTES), literal->nocase);
    return (is_long ? 22 : 10) - 2 * log2_of(slack + 1);
}

static struct fast_pattern choose(struct chooser *chooser, const struct rule *rule)
{
    struct fast_pattern best = {0};
    int best_worth = INT16_MIN;
    for (uint16_t index = 0; index < rule->section_count; index++) {
        const struct section *section = &rule->sections[index];
        unsigned flags = buffer_table[section->buffer].flags;
        struct required_literal literals[MOST_LITERALS];
        bool on_payload = section->buffer == BUFFER_PAYLOAD;
        /* Groups of raw rules scan the payload as it is. */
        if (flags & BUFFER_HEADER || section->optional || (on_payload && section->transforms))
            continue;
        size_t count = section_literals(section, literals, MOST_LITERALS);
        for (size_t i = 0; i < MIN_OF(count, MOST_LITERALS); i++) {
            struct fast_pattern fast = {.section = index};
            int worth = shape_fast_pattern(&literals[i], section->buffer, &fast);
            worth += fast.bits + (literals[i].fast_pattern ? 8 : 0) -
                     2 * log2_of(*uses_of(chooser, literals[i].bytes)) -
                     (flags & BUFFER_COMMON ? 16 : 0);
            if (on_payload && rule->buffers != BUFFER_BIT(BUFFER_PAYLOAD))
                worth -= 40; /* it would take a second scan of the stream */
            if (fast.literal.length && worth > best_worth) {
                best = fast;
                best_worth = worth;
            }
        }
    }
    return best;
}

static void count_uses(struct chooser *chooser, const struct section *section)
{
    struct required_literal literals[MOST_LITERALS];
    size_t count = section_literals(section, literals, MOST_LITERALS);
    for (size_t i = 0; i < MIN_OF(count, MOST_LITERALS); i++) {
        uint16_t *uses = uses_of(chooser, literals[i].bytes);
        if (*uses < UINT16_MAX)
            ++*uses;
    }
}

void fast_patterns_choose(struct rule *const rules[], size_t count,
                          struct fast_pattern fast_patterns[])
{
    struct chooser *chooser = must_allocate(1, sizeof *chooser);
    for (size_t i = 0; i < count; i++)
        for (size_t index = 0; index < rules[i]->section_count; index++)
            count_uses(chooser, &rules[i]->sections[index]);
    for (size_t i = 0; i < count; i++)
        fast_patterns[i] = choose(chooser, rules[i]);
    free(chooser);
}
