/* Steps are gathered in the order of the text, and sorted into sections when the rule ends. */
#include <stdlib.h>

#include "loader.h"

enum { NO_SECTION = UINT16_MAX };

static const struct draft *draft_of(const struct rule_builder *builder)
{
    return &((const struct loader *)builder)->draft;
}

void **registry_slot(struct registry *registry, struct slice name)
{
    uint32_t number = names_intern(&registry->names, name);
    if (number == registry->slots.count)
        *ARRAY_PUSH(&registry->slots) = ARENA_NEW(&registry->names.storage, void *);
    return registry->slots.items[number];
}

void *registry_find(const struct registry *registry, struct slice name)
{
    uint32_t number = names_find(&registry->names, name);
    return number == NAME_UNKNOWN ? NULL : *registry->slots.items[number];
}

void registry_free(struct registry *registry)
{
    names_free(&registry->names);
    free(registry->slots.items);
    *registry = (struct registry){0};
}

void draft_start(struct draft *draft)
{
    draft->sections[0] = (struct draft_section){.buffer = BUFFER_PAYLOAD};
    draft->section_count = 1;
    draft->step_count = draft->sticky = 0;
    draft->tests.count = draft->metadata.count = draft->references.count = 0;
    draft->class_priority = 0;
    draft->of_response = 0;
    draft->transactional = draft->overflowed = draft->unmet = false;
}

void draft_free(struct draft *draft)
{
    free(draft->tests.items);
    free(draft->metadata.items);
    free(draft->references.items);
}

/* Past the limit the last place is used again, and the rule is refused after this option. */
static uint16_t take_place(struct draft *draft, uint16_t *count)
{
    if (*count < RULE_MAX_STEPS)
        return (*count)++;
    draft->overflowed = true;
    return RULE_MAX_STEPS - 1;
}

static uint16_t add_section(struct loader *loader, enum buffer buffer)
{
    struct draft *draft = &loader->draft;
    uint16_t section = take_place(draft, &draft->section_count);
    draft->sections[section] =
        (struct draft_section){.buffer = (uint16_t)buffer, .span = loader->builder.span};
    return section;
}

static void add_step(struct loader *loader, uint16_t section, const struct op_type *type,
                     void *data)
{
    struct draft *draft = &loader->draft;
    uint16_t step = take_place(draft, &draft->step_count);
    draft->ops[step] = (struct op){type, data, loader->builder.span};
    draft->steps[step] = (struct draft_step){.section = section};
    draft->sections[section].step_count++;
}

void draft_name_buffer(struct loader *loader, enum buffer buffer)
{
    loader->draft.sticky = add_section(loader, buffer);
    loader->draft.sections[loader->draft.sticky].named = true;
}

void draft_move_step(struct loader *loader, size_t step, enum buffer buffer)
{
    struct draft *draft = &loader->draft;
    draft->sections[draft->steps[step].section].step_count--;
    draft->steps[step] = (struct draft_step){.section = add_section(loader, buffer)};
    draft->sections[draft->steps[step].section].step_count++;
}

enum buffer builder_buffer(const struct rule_builder *builder)
{
    const struct draft *draft = draft_of(builder);
    return draft->sections[draft->sticky].buffer;
}

void builder_add_op(struct rule_builder *builder, const struct op_type *type, void *data)
{
    add_step(loader_of(builder), draft_of(builder)->sticky, type, data);
}

void builder_add_op_to(struct rule_builder *builder, enum buffer buffer, const struct op_type *type,
                       void *data)
{
    add_step(loader_of(builder), add_section(loader_of(builder), buffer), type, data);
}

struct op *builder_last_op(struct rule_builder *builder, const struct op_type *type)
{
    struct draft *draft = &loader_of(builder)->draft;
    for (size_t step = draft->step_count; step--;)
        if (!type || draft->ops[step].type == type)
            return &draft->ops[step];
    return NULL;
}

enum buffer builder_buffer_of(const struct rule_builder *builder, const struct op *op)
{
    const struct draft *draft = draft_of(builder);
    return draft->sections[draft->steps[op - draft->ops].section].buffer;
}

const struct transform **builder_transforms(struct rule_builder *builder)
{
    struct draft *draft = &loader_of(builder)->draft;
    struct draft_section *section = &draft->sections[draft->sticky];
    if (section->step_count && section->named && !section->transforms && !section->decoded) {
        draft_name_buffer(loader_of(builder), section->buffer);
        section = &draft->sections[draft->sticky];
    }
    return section->step_count ? NULL : &section->transforms;
}

void builder_add_test(struct rule_builder *builder,
                      bool (*passes)(const void *data, const struct sighting *sighting),
                      const void *data)
{
    *ARRAY_PUSH(&loader_of(builder)->draft.tests) = (struct test){passes, data, builder->span};
}

void builder_add_metadata(struct rule_builder *builder, struct slice key, struct slice value)
{
    _Static_assert(RULE_MAX_LENGTH <= UINT16_MAX + 1, "a place in a rule has 16 bits");
    struct slice text = builder->rule->text;
    INVARIANT(key.data >= text.data && value.data + value.length <= text.data + text.length);
    *ARRAY_PUSH(&loader_of(builder)->draft.metadata) =
        (struct rule_metadata){(uint16_t)(key.data - text.data), (uint16_t)key.length,
                               (uint16_t)(value.data - text.data), (uint16_t)value.length};
}

void builder_set_unmet(struct rule_builder *builder)
{
    loader_of(builder)->draft.unmet = true;
}

void builder_own(struct rule_builder *builder, void (*release)(void *object), void *object)
{
    *ARRAY_PUSH(&loader_of(builder)->store->owned) = (struct owned_object){release, object};
}

bool builder_read_file(struct rule_builder *builder, const char *path, size_t limit,
                       struct text *text)
{
    if (!rule_file_read(path, limit, text, builder->error))
        return false;
    rule_file_normalise(text);
    return true;
}

void builder_skip_list_line(struct rule_builder *builder, const char *path, uint32_t line,
                            const char *expected)
{
    struct stored_ruleset *store = loader_of(builder)->store;
    store->ruleset.list_lines_skipped++;
    if (!expected || store->list_problems.count == RULES_MAX_LIST_PROBLEMS)
        return;
    struct error cause;
    error_set(&cause, "expected %s; the line is skipped", expected);
    *ARRAY_PUSH(&store->list_problems) =
        (struct rule_problem){.file = arena_string(&store->arena, slice_of_string(path)),
                              .cause = arena_string(&store->arena, slice_of_string(cause.text)),
                              .line = line};
}

void **builder_shared(struct rule_builder *builder, struct slice name)
{
    return registry_slot(&loader_of(builder)->shared, name);
}

/* In Snort 3, naming a buffer puts the cursor back at its start. */
static bool continues(const struct draft_section *later, const struct draft_section *earlier,
                      const struct loader *loader)
{
    const struct rule_language *language = loader->builder.language;
    return later->buffer == earlier->buffer && !earlier->decoded &&
           !(loader->builder.language->buffers[later->buffer].flags & BUFFER_MULTIPLE) &&
           !(later->named && loader->builder.dialect == DIALECT_SNORT3) &&
           language->transforms_identity(later->transforms) ==
               language->transforms_identity(earlier->transforms);
}

struct merged_sections {
    struct draft_section sections[RULE_MAX_STEPS];
    uint16_t place_of[RULE_MAX_STEPS]; /* by draft section */
    uint16_t count;
};

static uint16_t merge_section(struct merged_sections *merged, const struct draft_section *section,
                              const struct loader *loader)
{
    for (uint16_t place = merged->count; place--;) {
        struct draft_section *earlier = &merged->sections[place];
        if (continues(section, earlier, loader)) {
            earlier->step_count = (uint16_t)(earlier->step_count + section->step_count);
            earlier->decoded = section->decoded;
            return place;
        }
    }
    merged->sections[merged->count] = *section;
    return merged->count++;
}

/* Snort takes a buffer without options as a test that it is there. Suricata refuses it. */
static bool merge_sections(struct loader *loader, struct merged_sections *merged)
{
    struct rule_builder *builder = &loader->builder;
    merged->count = 0;
    for (size_t i = 0; i < loader->draft.section_count; i++) {
        const struct draft_section *section = &loader->draft.sections[i];
        merged->place_of[i] = NO_SECTION;
        if (!section->step_count && (!section->named || section->buffer == BUFFER_PAYLOAD))
            continue;
        if (!section->step_count && builder->dialect == DIALECT_SURICATA) {
            builder->span = section->span;
            return error_set(builder->error,
                             "nothing inspects %s; a sticky buffer goes before its options",
                             loader->builder.language->buffers[section->buffer].name);
        }
        merged->place_of[i] = merge_section(merged, section, loader);
    }
    return true;
}

static void store_sections(struct loader *loader, const struct merged_sections *merged)
{
    const struct draft *draft = &loader->draft;
    struct rule *rule = loader->builder.rule;
    struct section *sections = arena_take(loader->builder.arena, merged->count * sizeof *sections);
    struct op *ops = arena_take(loader->builder.arena, draft->step_count * sizeof *ops);
    for (size_t place = 0; place < merged->count; place++) {
        const struct draft_section *section = &merged->sections[place];
        sections[place] =
            (struct section){section->buffer, section->step_count, false, section->transforms, ops};
        for (size_t step = 0; step < draft->step_count; step++)
            if (merged->place_of[draft->steps[step].section] == place)
                *ops++ = draft->ops[step];
        rule->buffers |= BUFFER_BIT(section->buffer);
    }
    rule->sections = sections;
    rule->section_count = merged->count;
}

#define STORE_ARRAY(arena, array)                                                                  \
    arena_copy(arena, (array).items, (array).count * sizeof *(array).items)

bool draft_complete(struct loader *loader)
{
    struct merged_sections merged;
    if (!merge_sections(loader, &merged))
        return false;
    store_sections(loader, &merged);

    /* The limit on a rule's length keeps these counts within 16 bits. */
    const struct draft *draft = &loader->draft;
    struct rule *rule = loader->builder.rule;
    rule->tests = STORE_ARRAY(loader->builder.arena, draft->tests);
    rule->test_count = (uint16_t)draft->tests.count;
    rule->metadata = STORE_ARRAY(loader->builder.arena, draft->metadata);
    rule->metadata_count = (uint16_t)draft->metadata.count;
    rule->references = STORE_ARRAY(loader->builder.arena, draft->references);
    rule->reference_count = (uint16_t)draft->references.count;
    return true;
}
