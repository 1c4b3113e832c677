/* `rules profile`: the rules that took longest to verify. */
#include <inttypes.h>
#include <stdlib.h>

#include "sounder/describe.h"
#include "words.h"

enum { MESSAGE_WIDTH = 60 };

struct entry {
    struct rule_cost cost;
    uint32_t number;
};

struct profile {
    const struct detector *detector;
    ARRAY_OF(struct entry) entries; /* the costliest first */
    struct rule_cost total;
    size_t listed;
};

static int by_cost(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;
    if (x->cost.nanoseconds != y->cost.nanoseconds)
        return x->cost.nanoseconds > y->cost.nanoseconds ? -1 : 1;
    return (x->number > y->number) - (x->number < y->number);
}

static void json_cost(struct text *json, struct rule_cost cost)
{
    json_number(json, "nanoseconds", cost.nanoseconds);
    json_number(json, "verified", cost.verified);
    json_number(json, "matched", cost.matched);
}

static void json_profile(const struct profile *profile, struct text *json)
{
    json_open_object(json, NULL);
    json_cost(json, profile->total);
    json_open_array(json, "rules");
    for (size_t i = 0; i < profile->listed; i++) {
        json_open_object(json, NULL);
        json_rule_name(json, detector_rule(profile->detector, profile->entries.items[i].number));
        json_cost(json, profile->entries.items[i].cost);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    text_add_char(json, '\n');
}

static void print_entry(const struct profile *profile, struct entry entry,
                        enum presentation presentation, struct text *out)
{
    const struct rule *rule = detector_rule(profile->detector, entry.number);
    struct rule_description description = detector_describe(profile->detector, entry.number);
    double time = (double)entry.cost.nanoseconds;
    text_format(out, "%9.2f %5.1f%% %10" PRIu64 " %8" PRIu64 " %8.0f %10u  ", time / 1e6,
                100 * time / (double)MAX_OF(profile->total.nanoseconds, 1), entry.cost.verified,
                entry.cost.matched, time / (double)entry.cost.verified, rule->sid);
    text_add_printable(out, slice_head(rule->message, MESSAGE_WIDTH));
    add_ink(out, presentation, INK_FAINT);
    text_add_string(out, "  [");
    if (description.search == SEARCH_NONE)
        text_add_string(out, "no literal");
    else
        add_content(out, description.literal);
    text_add_char(out, ']');
    add_ink(out, presentation, INK_PLAIN);
    text_add_char(out, '\n');
}

static void print_profile(const struct profile *profile, enum presentation presentation,
                          struct text *out)
{
    if (profile->listed)
        add_inked(out, presentation, INK_STRONG,
                  "       ms  share   verified  matched  ns each        sid  message  [literal]\n");
    for (size_t i = 0; i < profile->listed; i++)
        print_entry(profile, profile->entries.items[i], presentation, out);
    text_add_string(out, profile->listed ? "\n" : "");
    add_count(out, profile->entries.count, "rule");
    text_add_string(out, " needed ");
    add_count(out, profile->total.verified, "verification");
    text_format(out, ", in %.2f ms. The search for literals is shared, and is not counted.\n",
                (double)profile->total.nanoseconds / 1e6);
}

void rules_profile(const struct loaded_rules *rules, const struct rule_cost *costs,
                   size_t most_listed, enum presentation presentation, struct text *out)
{
    struct profile profile = {.detector = rules->detector};
    for (uint32_t number = 0; number < rules->ruleset->count; number++) {
        if (!costs[number].verified)
            continue;
        *ARRAY_PUSH(&profile.entries) = (struct entry){costs[number], number};
        profile.total.nanoseconds += costs[number].nanoseconds;
        profile.total.verified += costs[number].verified;
        profile.total.matched += costs[number].matched;
    }
    if (profile.entries.count)
        qsort(profile.entries.items, profile.entries.count, sizeof(struct entry), by_cost);
    profile.listed = MIN_OF(profile.entries.count, most_listed);
    if (presentation == AS_JSON)
        json_profile(&profile, out);
    else
        print_profile(&profile, presentation, out);
    free(profile.entries.items);
}
