#include "shared_sets.h"

#include "sounder/section_values.h"

static const struct dataset_use *after_section(const struct dataset_use *use)
{
    const struct section *section = use->section;
    while (use && use->section == section)
        use = use->next;
    return use;
}

struct gathering {
    struct verifier *verifier;
    struct arena *arena;
    struct offered_values *values;
};

static bool gather(void *context, const struct section *section, struct slice value,
                   uint32_t origin)
{
    struct gathering *gathering = context;
    if ((!section->transforms || transforms_apply(section->transforms, gathering->verifier, value,
                                                  gathering->arena, &value)) &&
        section_matches(section, gathering->verifier, value, origin))
        gathering->values->items[gathering->values->count++] = arena_slice(gathering->arena, value);
    return false; /* so that all are tried */
}

const struct offered_values *shared_sets_offer(const struct dataset_use *uses,
                                               const struct sighting *sighting,
                                               struct verifier *verifier, struct arena *arena)
{
    const struct offered_values *first = NULL, **link = &first;
    verifier_start(verifier, sighting);
    for (const struct dataset_use *use = uses; use; use = after_section(use)) {
        struct offered_values *values = ARENA_NEW(arena, struct offered_values);
        bool is_header = buffer_table[use->section->buffer].flags & BUFFER_HEADER;
        size_t most = is_header ? 1 : sighting->message->count;
        values->items = arena_take(arena, most * sizeof *values->items);
        section_try_values(use->section, sighting, SLICE(""), gather,
                           &(struct gathering){verifier, arena, values});
        *link = values;
        link = &values->next;
    }
    return first;
}

static bool passes(struct shared_state *state, const struct dataset_use *use, struct slice value)
{
    struct dataset_edits *edits = dataset_store_edits(&state->unbound_sets, use->set);
    if (use->command < DATASET_SET)
        return dataset_has(use->set, edits, value, &(int32_t){0}) ==
               (use->command == DATASET_IS_SET);
    enum dataset_result result =
        use->command == DATASET_SET
            ? dataset_add(use->set, edits, value, state_table_spare(&state->table))
            : dataset_remove(use->set, edits, value);
    if (result == DATASET_DONE)
        state_table_lend(&state->table, dataset_store_bytes(edits));
    counter_add(state->table.counters, COUNTER_DATASET_MEMCAP, result == DATASET_FULL);
    counter_add(state->table.counters, COUNTER_HOST_MEMCAP, result == DATASET_STORE_FULL);
    return result == DATASET_DONE;
}

static bool passes_section(struct shared_state *state, const struct dataset_use *first,
                           struct slice value)
{
    for (const struct dataset_use *use = first; use && use->section == first->section;
         use = use->next)
        if (!passes(state, use, value))
            return false;
    return true;
}

bool shared_sets_apply(struct shared_state *state, const struct dataset_use *uses,
                       const struct offered_values *values)
{
    for (const struct dataset_use *use = uses; use; use = after_section(use)) {
        size_t tried = 0;
        while (tried < values->count && !passes_section(state, use, values->items[tried]))
            tried++;
        if (tried == values->count)
            return false;
        values = values->next;
    }
    return true;
}
