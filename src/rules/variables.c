/*
 * A file's own variables hold in it and in what it includes. Later files see them only where the
 * settings have no variable of that name, so one Snort file cannot change another set's HOME_NET.
 */
#include "loader.h"
#include "sounder/sets.h"

struct variable {
    struct slice value;
    uint32_t scope;
};

static void forget_sets(struct loader *loader)
{
    registry_free(&loader->address_sets);
    registry_free(&loader->port_sets);
}

void loader_define_variable(struct loader *loader, struct slice name, struct slice value)
{
    struct arena *arena = loader->builder.arena;
    struct variable variable = {arena_slice(arena, value), loader->scope};
    *registry_slot(&loader->variables, name) = arena_copy(arena, &variable, sizeof variable);
    forget_sets(loader);
}

void loader_end_scope(struct loader *loader)
{
    loader->scope++;
    if (loader->variables.slots.count)
        forget_sets(loader);
}

static bool find_variable(const void *context, const char *group, struct slice name,
                          struct slice *value, struct error *error)
{
    const struct loader *loader = context;
    const struct settings *settings = loader->builder.settings;
    const struct variable *own = registry_find(&loader->variables, name);
    if (!own)
        return settings_variable(settings, group, name, value, error);
    struct error absent;
    if (own->scope == loader->scope || !settings_variable(settings, group, name, value, &absent))
        *value = own->value;
    return true;
}

bool loader_find_variable(struct loader *loader, const char *group, struct slice name,
                          struct slice *value)
{
    return find_variable(loader, group, name, value, &loader->error);
}

static struct set_reader reader_of(struct loader *loader)
{
    return (struct set_reader){loader->builder.arena, &loader->error, find_variable, loader};
}

/* Each spelling of a set is read once, and its rules share the result. */
bool builder_address_set(struct rule_builder *builder, struct slice text,
                         const struct address_set **set)
{
    *set = NULL;
    if (slice_equal(text, SLICE("any")))
        return true;
    struct set_reader reader = reader_of(loader_of(builder));
    void **known = registry_slot(&loader_of(builder)->address_sets, text);
    *set = *known;
    bool read = *set || address_set_read(&reader, text, set);
    *known = (void *)*set;
    return read;
}

bool loader_port_set(struct loader *loader, struct slice text, const struct port_set **set)
{
    *set = NULL;
    if (slice_equal(text, SLICE("any")))
        return true;
    struct set_reader reader = reader_of(loader);
    void **known = registry_slot(&loader->port_sets, text);
    *set = *known;
    bool read = *set || port_set_read(&reader, text, set);
    *known = (void *)*set;
    return read;
}
