/* Making sets, and filling them from their files. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "parts.h"
#include "sounder/settings.h"

struct filling {
    struct dataset *set;
    struct text value;
};

/* A value's first object counts. */
static const char *add_json_member(void *list, struct slice value, struct slice object)
{
    struct filling *filling = list;
    struct dataset *set = filling->set;
    if (set->type != DATASET_STRING) {
        const char *expected = dataset_decode(set->type, value, &filling->value);
        if (expected)
            return expected;
        value = text_slice(&filling->value);
    }
    if (names_intern(&set->members, value) == set->contexts.count)
        *ARRAY_PUSH(&set->contexts) = names_intern(&set->objects, object);
    return NULL;
}

static const char *add_member(void *list, struct slice line)
{
    struct filling *filling = list;
    const char *expected = dataset_decode(filling->set->type, list_field(&line), &filling->value);
    if (!expected)
        names_intern(&filling->set->members, text_slice(&filling->value));
    return expected;
}

/* As in Suricata, a missing score is 0, and a value's first line counts. */
static const char *add_score(void *list, struct slice line)
{
    struct filling *filling = list;
    struct dataset *set = filling->set;
    if (dataset_decode(set->type, list_field(&line), &filling->value))
        return NULL; /* add_member has named it */
    struct slice digits = list_field(&line);
    uint64_t score = 0;
    if (digits.length && !list_number(digits, MOST_SCORE, &score))
        return "a score from 0 to 65535";
    uint32_t member = names_find(&set->members, text_slice(&filling->value));
    if (member != NAME_UNKNOWN && set->scores[member] == DATASET_NO_SCORE)
        set->scores[member] = (int32_t)score;
    return NULL;
}

/* In a second reading, since for `dataset` anything may follow a value. */
bool dataset_read_scores(struct rule_builder *builder, struct dataset *set)
{
    if (set->scores)
        return true;
    set->scores = must_allocate(set->members.list.count + 1, sizeof *set->scores);
    for (size_t i = 0; i < set->members.list.count; i++)
        set->scores[i] = DATASET_NO_SCORE;
    struct filling filling = {.set = set};
    if (set->members.list.count &&
        !list_read(builder, set->path, LIST_ONE_GOOD_LINE, add_score, &filling)) {
        free(set->scores);
        set->scores = NULL;
    }
    text_free(&filling.value);
    return set->scores != NULL;
}

static void free_dataset(void *object)
{
    struct dataset *set = object;
    names_free(&set->members);
    names_free(&set->objects);
    free(set->contexts.items);
    free(set->scores);
    free(set);
}

/* The table starts with this many slots, and still grows. */
static void reserve_slots(struct names *members, uint64_t count)
{
    members->slot_count = 1;
    while (members->slot_count < count)
        members->slot_count *= 2;
    members->slots = must_allocate(members->slot_count, sizeof *members->slots);
}

static uint64_t bytes_held(const struct names *members)
{
    uint64_t bytes = members->slot_count * sizeof *members->slots;
    for (size_t i = 0; i < members->list.count; i++)
        bytes += sizeof(struct slice) + members->list.items[i].length;
    return bytes;
}

/*
 * NULL if the set starts empty. Until a state file is first saved, a list of its name beside the
 * rules stands in for it.
 */
static const char *find_list(struct rule_builder *builder, const struct dataset *set)
{
    if (!set->is_state)
        return set->file[0] ? list_find(builder, slice_of_string(set->file)) : NULL;
    const char *places[] = {list_path(builder, slice_of_string(dataset_folder(builder->settings)),
                                      slice_of_string(set->saved_as)),
                            list_find(builder, slice_of_string(set->file))};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct stat status;
        if (stat(places[i], &status) == 0)
            return status.st_size ? places[i] : NULL;
        if (errno != ENOENT && errno != ENOTDIR)
            return places[i]; /* reading it says what is wrong */
    }
    return NULL;
}

static bool fill(struct rule_builder *builder, struct dataset *set,
                 const struct json_layout *layout)
{
    set->path = find_list(builder, set);
    if (set->path && set->hashsize)
        reserve_slots(&set->members, set->hashsize);
    struct filling filling = {.set = set};
    bool read =
        !set->path ||
        (set->is_json ? list_read_json(builder, set->path, layout, add_json_member, &filling)
                      : list_read(builder, set->path, LIST_ONE_GOOD_LINE, add_member, &filling));
    text_free(&filling.value);
    set->size = bytes_held(&set->members) + bytes_held(&set->objects);
    /* A state that has filled its memcap must still load. It only cannot grow. */
    return read &&
           (!set->memcap || set->size < set->memcap || set->is_state ||
            error_set(builder->error, "the set takes %" PRIu64 " bytes, and its memcap is %" PRIu64,
                      set->size, set->memcap));
}

static struct dataset **all_sets(struct rule_builder *builder)
{
    return (struct dataset **)builder_shared(builder, SLICE("datasets"));
}

static struct dataset *first_named(struct dataset *set, struct slice name)
{
    while (set && !slice_equal(name, slice_of_string(set->name)))
        set = set->next;
    return set;
}

const struct dataset *dataset_named(const struct ruleset *ruleset, struct slice name)
{
    return first_named(ruleset->datasets, name);
}

/* A state that no rule changes is of use also where it cannot be saved. */
static bool place(struct rule_builder *builder, struct dataset *set,
                  const struct definition *definition)
{
    if (!definition->save.length)
        return true;
    bool is_state = slice_equal(definition->load, definition->save);
    struct slice inside = {0};
    if (!(set->is_json ? error_set(builder->error, "a set in JSON cannot be saved")
                       : definition_place(builder, definition->save, &inside, builder->error))) {
        set->unsaved_because = arena_string(builder->arena, slice_of_string(builder->error->text));
        return is_state;
    }
    set->saved_as = arena_string(builder->arena, inside);
    set->is_state = is_state;
    for (const struct dataset *other = *all_sets(builder); other; other = other->next)
        if (other->saved_as && strcmp(other->saved_as, set->saved_as) == 0)
            return error_set(builder->error, "the set \"%s\" is saved as %s already", other->name,
                             other->saved_as);
    return true;
}

static struct dataset *load(struct rule_builder *builder, struct slice name,
                            struct definition definition)
{
    if (!definition_complete(builder, name, &definition))
        return NULL;
    struct dataset *set = must_allocate(1, sizeof *set);
    *set = (struct dataset){.name = arena_string(builder->arena, name),
                            .type = definition.type,
                            .is_json = definition.is_json,
                            .file = arena_string(builder->arena, definition.load),
                            .memcap = definition.memcap,
                            .hashsize = definition.hashsize};
    if (!place(builder, set, &definition) || !fill(builder, set, &definition.layout)) {
        free_dataset(set);
        return NULL;
    }
    if (set->unsaved_because)
        log_warning("the set \"%s\" is only loaded: %s", set->name, set->unsaved_because);
    builder_own(builder, free_dataset, set);
    set->next = *all_sets(builder);
    return *all_sets(builder) = set;
}

static bool saves_alike(const struct rule_builder *builder, const struct dataset *set,
                        struct slice file)
{
    struct slice inside;
    return set->saved_as ? definition_place(builder, file, &inside, &(struct error){0}) &&
                               slice_equal(inside, slice_of_string(set->saved_as))
                         : set->unsaved_because && slice_equal(file, slice_of_string(set->file));
}

struct dataset *dataset_find_or_load(struct rule_builder *builder, struct slice name,
                                     struct definition definition)
{
    struct dataset *set = first_named(*all_sets(builder), name);
    if (!set)
        return load(builder, name, definition);
    if ((definition.type == TYPE_UNSTATED || definition.type == set->type) &&
        (!definition.load.length || slice_equal(definition.load, slice_of_string(set->file))) &&
        (!definition.save.length || saves_alike(builder, set, definition.save)) &&
        (!definition.memcap || definition.memcap == set->memcap) &&
        (!definition.hashsize || definition.hashsize == set->hashsize))
        return set;
    error_set(builder->error, "the set \"%.*s\" already has another type, file, memcap or hashsize",
              SLICE_FORMAT(name));
    return NULL;
}

struct dataset *dataset_list_all(struct rule_builder *builder)
{
    for (const struct setting *node = NULL; (node = definition_next(builder->settings, node));)
        if (!dataset_find_or_load(builder, slice_of_string(setting_name(node)),
                                  (struct definition){.type = TYPE_UNSTATED}))
            log_warning("datasets.%s: %s", setting_name(node), builder->error->text);
    return *all_sets(builder);
}
