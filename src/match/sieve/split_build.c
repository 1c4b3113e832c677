#include <stdlib.h>

#include "sounder/rarity.h"
#include "split.h"

enum {
    MOST_LITERALS = 1 << 19,
    MOST_FOR_WINDOWS_ALONE = 48,
    MOST_SHORT = 1024,
    MOST_IN_A_SLOT = 128, /* entries, which hostile traffic can have compared at each position */
    SHORTEST_FOR_GRAMS = GRAM_LENGTH + GRAM_STRIDE - 1,
    ROOMY_WORDS = 4096, /* half of a first-level cache */
    COMMON_COST = 24,   /* half bits, as all rarities here */
    PADDING = 8,
};

/* A literal as the scan sees it. */
struct candidate {
    uint8_t padded[PADDING + LITERAL_MAX_LENGTH + PADDING];
    struct rarity rarity;
    unsigned length;
    uint32_t repeats; /* a bit for each byte that the next one repeats */
    uint32_t number;
};

/* A window or a gram of a literal. */
struct choice {
    unsigned at;
    bool before; /* a gram's context */
    int cost;
};

struct keyed_entry {
    struct split_key key;
    struct split_entry entry;
};

typedef ARRAY_OF(struct keyed_entry) entry_list;

struct building {
    struct split_sieve *sieve;
    entry_list windows, grams;
    uint8_t gram_uses[1 << 14]; /* by hash */
};

static size_t power_of_two_from(size_t least)
{
    size_t power = 16;
    while (power < least)
        power *= 2;
    return power;
}

static unsigned shift_for(size_t slots)
{
    return 32 - (unsigned)__builtin_ctzll(slots);
}

static void measure(struct candidate *candidate, const struct literal *literal, uint32_t number)
{
    candidate->length = literal->length;
    candidate->number = number;
    candidate->repeats = 0;
    rarity_measure(&candidate->rarity, slice_of(literal->bytes, literal->length));
    for (size_t i = 0; i < literal->length; i++) {
        candidate->padded[PADDING + i] = split_fold(literal->bytes[i]);
        if (i && literal->bytes[i] == literal->bytes[i - 1])
            candidate->repeats |= 1U << (i - 1);
    }
}

static const uint8_t *folded_at(const struct candidate *candidate, unsigned at)
{
    return candidate->padded + PADDING + at;
}

static int rarity_at(const struct candidate *candidate, unsigned at, unsigned length)
{
    return rarity_of_part(&candidate->rarity, at, length);
}

static void add_entry(entry_list *list, struct split_key key, const struct candidate *candidate,
                      unsigned at)
{
    *ARRAY_PUSH(list) =
        (struct keyed_entry){key, {key.tag, at & 31, candidate->number & (MOST_LITERALS - 1)}};
}

static bool is_run(const struct candidate *candidate, unsigned at, unsigned length)
{
    unsigned pairs = (1U << (length - 1)) - 1;
    return (candidate->repeats >> at & pairs) == pairs;
}

/* The scan skips the inside of runs, so a window is one only at the start of a literal that is. */
static struct choice rarest_window(const struct candidate *candidate)
{
    unsigned length = MIN_OF(candidate->length, (unsigned)WINDOW_LENGTH);
    struct choice best = {.cost = -1};
    for (unsigned at = 0; at + length <= candidate->length; at++)
        if (!is_run(candidate, at, length) && rarity_at(candidate, at, length) > best.cost)
            best = (struct choice){.at = at, .cost = rarity_at(candidate, at, length)};
    return best;
}

static void add_window(struct building *building, const struct candidate *candidate)
{
    unsigned at = rarest_window(candidate).at;
    struct split_key key = window_key(folded_at(candidate, at), candidate->length < 4);
    if (candidate->length == 2 || candidate->length == 4)
        key.needs |= needs_beyond_key;
    add_entry(&building->windows, key, candidate, at);
}

static bool has_context(const struct candidate *candidate, struct choice gram, unsigned length)
{
    return gram.before ? gram.at >= length : gram.at + GRAM_LENGTH + length <= candidate->length;
}

static int rarity_with_context(const struct candidate *candidate, struct choice gram,
                               unsigned length)
{
    unsigned at = gram.at - (gram.before ? length : 0);
    return is_run(candidate, at, GRAM_LENGTH + length)
               ? 0
               : rarity_at(candidate, at, GRAM_LENGTH + length);
}

static uint8_t *uses_of(struct building *building, const struct candidate *candidate,
                        struct choice gram)
{
    return &building->gram_uses[gram_key(folded_at(candidate, gram.at), gram.before).hash >>
                                shift_for(COUNT_OF(building->gram_uses))];
}

/* Of the grams at `first` and every stride after it. */
static struct choice rarest_gram(struct building *building, const struct candidate *candidate,
                                 unsigned first)
{
    struct choice best = {0};
    int best_worth = INT16_MIN;
    for (unsigned at = first; at + GRAM_LENGTH <= candidate->length; at += GRAM_STRIDE) {
        for (unsigned before = 0; before < 2; before++) {
            struct choice gram = {.at = at, .before = before};
            if (!has_context(candidate, gram, GRAM_CONTEXT))
                continue;
            gram.cost = rarity_with_context(candidate, gram, GRAM_CONTEXT);
            int worth = rarity_at(candidate, at, GRAM_LENGTH) + gram.cost +
                        (has_context(candidate, gram, 2 * GRAM_CONTEXT)
                             ? rarity_with_context(candidate, gram, 2 * GRAM_CONTEXT)
                             : gram.cost);
            /* Literals that share a gram are compared one by one. */
            if (worth > best_worth)
                worth -= *uses_of(building, candidate, gram);
            if (worth > best_worth) {
                best_worth = worth;
                best = gram;
            }
        }
    }
    return best;
}

static void add_gram(struct building *building, const struct candidate *candidate,
                     struct choice gram)
{
    const uint8_t *folded = folded_at(candidate, gram.at);
    building->sieve->words[gram_word_number(folded, building->sieve->word_shift)] |=
        1U << 31 >> gram_own_bit(folded) | 1U << 31 >> gram_context_bit(folded, gram.before);
    uint8_t *uses = uses_of(building, candidate, gram);
    if (*uses < UINT8_MAX)
        ++*uses;
    struct split_key key = gram_key(folded, gram.before);
    if (!has_context(candidate, gram, 2 * GRAM_CONTEXT))
        key.needs |= needs_beyond_key;
    add_entry(&building->grams, key, candidate, gram.at);
}

/* A window can lie anywhere, so it is better for a literal that is nearly all padding. */
static void add_long(struct building *building, const struct candidate *candidate)
{
    struct choice grams[GRAM_STRIDE];
    int weakest = INT16_MAX;
    for (unsigned first = 0; first < GRAM_STRIDE; first++) {
        grams[first] = rarest_gram(building, candidate, first);
        weakest = MIN_OF(weakest, grams[first].cost);
    }
    if (weakest < COMMON_COST && building->windows.count < MOST_SHORT &&
        (!weakest || rarest_window(candidate).cost > weakest + 6)) {
        add_window(building, candidate);
        return;
    }
    for (unsigned first = 0; first < GRAM_STRIDE; first++)
        add_gram(building, candidate, grams[first]);
}

static struct split_index index_of(const entry_list *list, size_t least_slots)
{
    size_t slots = power_of_two_from(least_slots);
    struct split_index index = {must_allocate_aligned(slots, sizeof *index.known),
                                must_allocate(slots + 1, sizeof *index.firsts),
                                must_allocate(list->count, sizeof *index.entries), list->count,
                                shift_for(slots)};
    const struct keyed_entry *items = list->items;
    for (size_t i = 0; i < list->count; i++) {
        index.known[items[i].key.hash >> index.shift] |= items[i].key.needs;
        index.firsts[items[i].key.hash >> index.shift]++;
    }
    for (size_t slot = 1; slot <= slots; slot++)
        index.firsts[slot] += index.firsts[slot - 1];
    for (size_t i = 0; i < list->count; i++)
        index.entries[--index.firsts[items[i].key.hash >> index.shift]] = items[i].entry;
    return index;
}

static bool is_crowded(const struct split_index *index)
{
    for (size_t slot = 0; index->count && slot <= UINT32_MAX >> index->shift; slot++)
        if (index->firsts[slot + 1] - index->firsts[slot] > MOST_IN_A_SLOT)
            return true;
    return false;
}

static void make_words(struct split_sieve *sieve, size_t literals)
{
    size_t words =
        power_of_two_from(MAX_OF(2 * literals, MIN_OF(4 * literals, (size_t)ROOMY_WORDS)));
    sieve->words = must_allocate(words, sizeof *sieve->words);
    sieve->word_shift = shift_for(words);
}

struct split_sieve *split_build_without_groups(const struct literal *literals, size_t count)
{
    size_t long_ones = 0;
    for (size_t i = 0; i < count && count > MOST_FOR_WINDOWS_ALONE; i++)
        long_ones += literals[i].length >= SHORTEST_FOR_GRAMS;
    if (count > MOST_LITERALS || count - long_ones > MOST_SHORT)
        return NULL;
    struct split_sieve *sieve = must_allocate(1, sizeof *sieve);
    struct building *building = must_allocate(1, sizeof *building);
    building->sieve = sieve;
    if (long_ones)
        make_words(sieve, long_ones);
    sieve->shortest = SIZE_MAX;
    struct candidate candidate = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (literals[i].length == 1)
            continue;
        sieve->shortest = MIN_OF(sieve->shortest, literals[i].length);
        measure(&candidate, &literals[i], i);
        if (long_ones && candidate.length >= SHORTEST_FOR_GRAMS)
            add_long(building, &candidate);
        else
            add_window(building, &candidate);
    }
    sieve->windows = index_of(&building->windows, 2 * building->windows.count);
    if (long_ones)
        sieve->grams = index_of(&building->grams, 2 * long_ones);
    free(building->windows.items);
    free(building->grams.items);
    free(building);
    if (!is_crowded(&sieve->windows) && !is_crowded(&sieve->grams))
        return sieve;
    split_free(&sieve->common);
    return NULL;
}

static void index_free(struct split_index *index)
{
    free(index->known);
    free(index->firsts);
    free(index->entries);
}

void split_free(struct sieve *common)
{
    struct split_sieve *sieve = (struct split_sieve *)common;
    index_free(&sieve->windows);
    index_free(&sieve->grams);
    free(sieve->misfits);
    free(sieve->words);
    free(sieve);
}
