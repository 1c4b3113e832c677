#include "keys.h"

#include <stdlib.h>

struct catalog *catalog_new(void)
{
    return must_allocate(1, sizeof(struct catalog));
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    arena_free(&catalog->arena);
    free(catalog->tables.items);
    free(catalog->irrelevant.items);
    free(catalog);
}

static struct key *named_child(const struct key *parent, struct slice name)
{
    struct key *child = parent->first;
    while (child && !slice_equal(name, slice_of_string(child->name)))
        child = child->next;
    return child;
}

const struct key *key_child(const struct key *parent, const char *name)
{
    const struct key *child = named_child(parent, slice_of_string(name));
    return child ? child : named_child(parent, SLICE("*"));
}

/* Adds what `marks` says to each key at `place`, or at `below` under those. */
static void mark(struct arena *arena, struct key *key, struct slice place, struct slice below,
                 const struct key *marks)
{
    if (!place.length && below.length) {
        place = below;
        below = SLICE("");
    }
    if (!place.length) {
        if (marks->row && (!key->row || key->row->type == SETTING_FIXED))
            key->row = marks->row;
        key->irrelevant |= marks->irrelevant;
        key->is_feature |= marks->is_feature;
        return;
    }
    for (struct slice names = slice_split(&place, '.'); names.length;) {
        struct slice name = slice_split(&names, '|');
        struct key *child = named_child(key, name);
        if (!child) {
            child = ARENA_NEW(arena, struct key);
            *child = (struct key){.name = arena_string(arena, name), .next = key->first};
            key->first = child;
        }
        mark(arena, child, place, below, marks);
    }
}

void catalog_begin_section(struct catalog *catalog, const char *title)
{
    catalog->section = title;
}

void catalog_add(struct catalog *catalog, struct setting_table table)
{
    struct slice place = slice_of_string(table.place);
    if (!table.rows)
        return;
    table.place = arena_string(&catalog->arena, place);
    *ARRAY_PUSH(&catalog->tables) = (struct listed_table){catalog->section, table};
    for (const struct setting_row *row = table.rows; row->key; row++)
        mark(&catalog->arena, &catalog->root, place, slice_of_string(row->key),
             &(struct key){.row = row});
}

static void mark_each(struct catalog *catalog, const char *places, const struct key *marks)
{
    for (struct slice rest = slice_of_string(places); rest.length;)
        mark(&catalog->arena, &catalog->root, slice_split(&rest, ' '), SLICE(""), marks);
}

void catalog_add_irrelevant(struct catalog *catalog, const char *places)
{
    *ARRAY_PUSH(&catalog->irrelevant) = arena_string(&catalog->arena, slice_of_string(places));
    mark_each(catalog, places, &(struct key){.irrelevant = true});
}

void catalog_add_features(struct catalog *catalog, const char *places)
{
    mark_each(catalog, places, &(struct key){.is_feature = true});
}

/* The right name in too short a path, such as stream.depth. */
static bool suggest_deeper(const struct key *parent, const char *typed, struct text *out)
{
    for (const struct key *child = parent->first; child; child = child->next) {
        const struct key *key = named_child(child, slice_of_string(typed));
        if (key && key->row && strcmp(child->name, "*") != 0 && strcmp(typed, "enabled") != 0) {
            text_format(out, "%s.%s", child->name, key->name);
            return true;
        }
    }
    return false;
}

bool key_suggest(const struct key *parent, const char *typed, struct text *out)
{
    enum { SHORT_NAME = 4, LONG_NAME = 12 };
    struct slice name = slice_of_string(typed);
    size_t least = name.length <= SHORT_NAME ? 2 : name.length < LONG_NAME ? 3 : 4;
    const struct key *nearest = NULL;
    for (const struct key *key = parent->first; key; key = key->next) {
        size_t distance = slice_edit_distance(name, slice_of_string(key->name));
        if (distance < least) {
            least = distance;
            nearest = key;
        }
    }
    if (!nearest)
        return suggest_deeper(parent, typed, out);
    text_add_string(out, nearest->name);
    return true;
}
