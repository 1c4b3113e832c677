/* Findings come in the order of their fast patterns, and are committed by job and rule. */
#include "inspection.h"

enum { MOST_INSERTED = 32, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static inline uint64_t place_of(const struct finding *finding)
{
    return (uint64_t)finding->job << 32 | finding->rule;
}

static void sort_by_insertion(struct finding *findings, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct finding moved = findings[i];
        size_t at = i;
        for (; at && place_of(&findings[at - 1]) > place_of(&moved); at--)
            findings[at] = findings[at - 1];
        findings[at] = moved;
    }
}

static void deal_by_digit(const struct finding *from, size_t count, unsigned shift,
                          struct finding *to)
{
    uint32_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(place_of(&from[i]) >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(place_of(&from[i]) >> shift) % DIGITS]++] = from[i];
}

/*
 * A radix sort, since one packet can hold the fast patterns of hundreds of rules. Returns the
 * sorted findings.
 */
static struct finding *sort_by_digits(finding_list *findings)
{
    size_t count = findings->count;
    while (findings->capacity < 2 * count)
        findings->items = array_grow(findings->items, &findings->capacity, sizeof(struct finding));
    struct finding *sorted = findings->items, *spare = sorted + count;
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= place_of(&sorted[i]) ^ place_of(sorted);
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!((differing >> shift) % DIGITS))
            continue;
        struct finding *dealt = spare;
        deal_by_digit(sorted, count, shift, dealt);
        spare = sorted;
        sorted = dealt;
    }
    return sorted;
}

void findings_put_in_order(finding_list *findings)
{
    if (findings->count < 2)
        return;
    const struct finding *sorted = findings->items;
    if (findings->count > MOST_INSERTED)
        sorted = sort_by_digits(findings);
    else
        sort_by_insertion(findings->items, findings->count);
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++)
        if (!kept || place_of(&sorted[i]) != place_of(&findings->items[kept - 1]))
            findings->items[kept++] = sorted[i];
    findings->count = kept;
}
