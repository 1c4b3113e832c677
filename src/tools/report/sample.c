#include "sample.h"

#include <stdlib.h>

#include "excerpt.h"

enum { MOST_ALERTS = 10000, MOST_BYTES = 8 << 20, REPEAT_HANDICAP = 4 };

static double rank_of(const struct pick *pick, const struct tally *tally)
{
    return pick->lot * (double)tally->rules.items[pick->rule].alerts;
}

static int compare_positions(const void *left, const void *right)
{
    const struct pick *a = left, *b = right;
    return (a->position > b->position) - (a->position < b->position);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct pick *a = left, *b = right;
    return a->rank == b->rank ? compare_positions(a, b) : a->rank < b->rank ? -1 : 1;
}

static void keep_best(struct sample *sample, const struct tally *tally, size_t slack)
{
    struct pick *picks = sample->picks.items;
    for (size_t i = 0; i < sample->picks.count; i++)
        picks[i].rank = rank_of(&picks[i], tally);
    qsort(picks, sample->picks.count, sizeof *picks, compare_ranks);
    size_t kept = 0, bytes = 0;
    while (kept < MIN_OF(sample->picks.count, slack * MOST_ALERTS) && bytes < slack * MOST_BYTES)
        bytes += picks[kept++].size;
    if (kept < sample->picks.count) {
        sample->worst_rank = picks[kept - 1].rank;
        sample->is_full = true;
    }
    sample->picks.count = kept;
}

void sample_offer(struct sample *sample, struct tally *tally, const struct skimmed *alert,
                  struct slice line, uint64_t position)
{
    struct tallied tallied = tally_add(tally, alert);
    struct pick pick = {
        .position = position,
        .hash = hash_bytes(line, position),
        .flow_id = alert->flow_id,
        .transaction = alert->transaction,
        .rule = tallied.rule,
        .size = (uint32_t)MIN_OF(line.length, EXCERPT_LONGEST),
    };
    if (tally->rules.items[pick.rule].alerts > 1)
        pick.lot = tally_lot(pick.hash) * (tallied.repeats ? REPEAT_HANDICAP : 1);
    if (sample->is_full && rank_of(&pick, tally) > sample->worst_rank)
        return;
    pick.meeting = meeting_of(alert);
    *ARRAY_PUSH(&sample->picks) = pick;
    if (sample->picks.count == 4 * MOST_ALERTS)
        keep_best(sample, tally, 2);
}

void sample_finish(struct sample *sample, const struct tally *tally)
{
    if (!sample->picks.count)
        return;
    keep_best(sample, tally, 1);
    qsort(sample->picks.items, sample->picks.count, sizeof(struct pick), compare_positions);
}

bool pick_is_line(const struct pick *pick, struct slice line)
{
    return pick->hash == hash_bytes(line, pick->position);
}
