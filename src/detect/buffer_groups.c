/*
 * Groups of rules over application buffers, by the buffer that holds their fast pattern. A rule
 * that also needs a later buffer, such as a URI rule with a test of the body, is in a second
 * prefilter that is searched when that later buffer comes. So inspection needs no memory of earlier
 * messages.
 */
#include <stdlib.h>

#include "detector.h"

struct group_key {
    uint64_t transforms;
    app_set apps;    /* only for the payload, which every protocol has */
    uint64_t buffer; /* wide, so that the key has no padding */
};

struct forming_group {
    struct buffer_group group;
    app_set apps;
    rule_array members, late_members;
};

static const struct section *fast_pattern_section(const struct rule *rule,
                                                  const struct fast_pattern *fast)
{
    const struct section *section = &rule->sections[fast->section];
    /* Without a fast pattern any of the rule's buffers will do, as long as messages carry it. */
    while (fast->kind == FAST_PATTERN_NONE && (section->buffer == BUFFER_PAYLOAD ||
                                               buffer_table[section->buffer].flags & BUFFER_HEADER))
        section++;
    return section;
}

/* The rule's buffers that may be fresh in a message in which the fast pattern's buffer is not. */
static buffer_set later_buffers(const struct rule *rule, enum buffer triggered,
                                enum direction direction)
{
    const struct buffer_info *own = &buffer_table[triggered];
    bool never_fresh = triggered == BUFFER_PAYLOAD || !(own->directions >> direction & 1);
    /* Every message counts as having fresh payload. A window is not scanned again for a flowbit. */
    bool retried = rule_is_retried(rule) && !(own->flags & BUFFER_WINDOWED);
    buffer_set later = retried && triggered != BUFFER_PAYLOAD ? BUFFER_BIT(BUFFER_PAYLOAD) : 0;
    for (size_t i = 0; i < rule->section_count; i++) {
        enum buffer other = rule->sections[i].buffer;
        if (other != triggered && (never_fresh || buffer_table[other].stage > own->stage))
            later |= BUFFER_BIT(other);
        /* A witness of its absence may be any buffer. */
        if (other != triggered && rule->sections[i].optional)
            later = ~(buffer_set)0;
    }
    return later;
}

static void link_groups(struct buffer_groups *linked, struct arena *arena,
                        const struct forming_group *forming, size_t count, enum app app)
{
    struct buffer_group *beside = arena_take(arena, count * sizeof *beside);
    linked->beside = beside;
    for (const struct forming_group *one = forming; count--; one++) {
        if (!(one->apps & APP_BIT(app)))
            continue;
        if (one->group.buffer == BUFFER_PAYLOAD) {
            beside[linked->beside_count++] = one->group;
            continue;
        }
        struct buffer_group *group = arena_copy(arena, &one->group, sizeof *group);
        group->next = linked->by_buffer[BUFFER_PLACE(group->buffer)];
        linked->by_buffer[BUFFER_PLACE(group->buffer)] = group;
    }
}

typedef ARRAY_OF(struct forming_group) forming_list;

static void join_group(forming_list *forming, struct names *keys, const struct rule *rule,
                       uint32_t rule_number, const struct section *section,
                       enum direction direction)
{
    buffer_set later = later_buffers(rule, section->buffer, direction);
    struct group_key key = {transforms_identity(section->transforms),
                            section->buffer == BUFFER_PAYLOAD ? rule->apps : 0, section->buffer};
    uint32_t number = names_intern(keys, slice_of(&key, sizeof key));
    if (number >= forming->count)
        *ARRAY_PUSH(forming) = (struct forming_group){
            .group = {.transforms = section->transforms, .buffer = section->buffer}};
    struct forming_group *group = &forming->items[number];
    group->group.later |= later;
    if (later && section->buffer != BUFFER_PAYLOAD)
        *ARRAY_PUSH(&group->late_members) = rule_number;
    group->apps |= rule->apps & buffer_table[section->buffer].apps;
    *ARRAY_PUSH(&group->members) = rule_number;
}

void buffer_groups_build(struct buffer_groups by_app[APP_COUNT], struct prefilter_builder *builder,
                         struct rule *const rules[], struct rule_list list,
                         enum direction direction)
{
    struct names keys = {0};
    forming_list forming = {0};
    for (size_t i = 0; i < list.count; i++) {
        const struct rule *rule = rules[list.rules[i]];
        const struct section *section =
            fast_pattern_section(rule, &builder->fast_patterns[list.rules[i]]);
        join_group(&forming, &keys, rule, list.rules[i], section, direction);
        for (enum buffer other = 0; section->optional && other != BUFFER_NONE;
             other = buffer_next(other))
            if (other != section->buffer && absence_is_witnessed(rule, other))
                join_group(&forming, &keys, rule, list.rules[i],
                           &(struct section){.buffer = (uint16_t)other}, direction);
    }
    for (size_t i = 0; i < forming.count; i++) {
        struct forming_group *group = &forming.items[i];
        group->group.late = prefilter_for(
            builder, (struct rule_list){group->late_members.items, group->late_members.count});
        free(group->late_members.items);
        group->group.all =
            prefilter_for(builder, (struct rule_list){group->members.items, group->members.count});
        free(group->members.items);
    }
    for (enum app app = 0; app < APP_COUNT; app++)
        link_groups(&by_app[app], builder->arena, forming.items, forming.count, app);
    free(forming.items);
    names_free(&keys);
}
