#include "tree.h"

#include <stdio.h>
#include <stdlib.h>

struct settings *settings_new(void)
{
    struct settings *settings = must_allocate(1, sizeof *settings);
    settings->root = (struct setting){.name = "", .origin = {.file = "defaults"}};
    struct error error;
    if (!yaml_merge_text(settings, slice_of_string(settings_defaults), "defaults", &error))
        out_of_memory(); /* nothing else can be wrong with them */
    return settings;
}

void settings_free(struct settings *settings)
{
    if (settings)
        arena_free(&settings->arena);
    free(settings);
}

const char *settings_folder(const struct settings *settings)
{
    return settings ? settings->folder : NULL;
}

const struct setting *settings_root(const struct settings *settings)
{
    return settings ? &settings->root : NULL;
}

static struct setting *find_child(const struct setting *node, struct slice name)
{
    struct setting *child = node->first;
    while (child && !slice_equal(slice_of_string(child->name), name))
        child = child->next;
    return child;
}

const struct setting *setting_find(const struct setting *node, const char *dotted_key)
{
    struct slice rest = slice_of_string(dotted_key ? dotted_key : "");
    while (node && rest.length)
        node = find_child(node, slice_split(&rest, '.'));
    return node;
}

const struct setting *setting_first(const struct setting *node)
{
    return node ? node->first : NULL;
}

const struct setting *setting_next(const struct setting *node)
{
    return node ? node->next : NULL;
}

const char *setting_name(const struct setting *node)
{
    return node ? node->name : NULL;
}

const char *setting_text(const struct setting *node)
{
    return node ? node->text : NULL;
}

static struct setting *add_child(struct settings *settings, struct setting *parent,
                                 struct slice name, struct origin origin)
{
    struct setting *child = ARENA_NEW(&settings->arena, struct setting);
    child->name = arena_string(&settings->arena, name);
    child->parent = parent;
    child->origin = origin;
    child->depth = parent->depth + 1;
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    parent->child_count++;
    parent->text = NULL;
    return child;
}

struct setting *tree_append(struct settings *settings, struct setting *list, struct origin origin)
{
    char name[24];
    (void)snprintf(name, sizeof name, "%zu", list->child_count);
    return add_child(settings, list, slice_of_string(name), origin);
}

static bool may_add_child(const struct setting *node, struct slice name, bool is_index,
                          struct error *error)
{
    if (!name.length)
        return error_set(error, "a key, or a part of one between dots, is empty");
    if (node->is_list && !is_index)
        return error_set(error, "%s is a list; name its item by number, as in %s.0.%.*s",
                         node->name, node->name, SLICE_FORMAT(name));
    if (node->depth >= SETTINGS_MAX_DEPTH)
        return error_set(error, "nested more than %d deep", SETTINGS_MAX_DEPTH);
    return true;
}

struct setting *tree_reach(struct settings *settings, struct setting *node, struct slice dotted_key,
                           struct origin origin, struct error *error)
{
    do {
        if (node->child_count >= SETTINGS_MAX_KEYS) {
            error_set(error, "more than %d keys in one map", SETTINGS_MAX_KEYS);
            return NULL;
        }
        struct slice name = slice_split(&dotted_key, '.');
        struct setting *child = find_child(node, name);
        if (!child) {
            uint64_t index = 0;
            bool is_index = slice_to_number(name, 10, &index);
            if (!may_add_child(node, name, is_index, error))
                return NULL;
            node->is_list |= is_index && index == 0 && !node->first;
            child = add_child(settings, node, name, origin);
        }
        node = child;
    } while (dotted_key.length);
    node->origin = origin;
    return node;
}

void tree_clear(struct setting *node)
{
    node->text = NULL;
    node->first = node->last = NULL;
    node->child_count = 0;
    node->is_list = false;
}

/* Suricata gives a list item that is a map its first key as a value: outputs.0 = eve-log. */
static const char *item_label(const struct setting *node)
{
    bool labelled = node->parent && node->parent->is_list && node->first && !node->is_list;
    return labelled ? node->first->name : NULL;
}

void tree_set_text(struct settings *settings, struct setting *node, struct slice text)
{
    tree_clear(node);
    node->text = arena_string(&settings->arena, text);
}

bool settings_assign(struct settings *settings, const char *assignment, struct error *error)
{
    if (!strchr(assignment, '='))
        return error_set(error, "--set %.*s: write it as KEY=VALUE", (int)strcspn(assignment, ": "),
                         assignment);
    struct slice value = slice_of_string(assignment);
    struct slice key = slice_trim(slice_split(&value, '='));
    value = slice_trim(value);
    struct setting *node =
        tree_reach(settings, &settings->root, key, (struct origin){.file = "--set"}, error);
    if (!node)
        return error_prefix(error, "--set %.*s=%.*s: ", SLICE_FORMAT(key),
                            SLICE_FORMAT(key_is_secret(key) ? SLICE(SECRET_MASK) : value));
    const char *label = item_label(node);
    if (!label || !slice_equal(slice_of_string(label), value))
        tree_set_text(settings, node, value);
    return true;
}

void tree_add_path(const struct setting *node, struct text *out)
{
    if (node->depth > 1) {
        tree_add_path(node->parent, out);
        text_add_char(out, '.');
    }
    text_add_printable(out, slice_of_string(node->name));
}

bool origin_prefix(struct origin origin, struct error *error)
{
    return origin.line ? error_prefix(error, "%s:%zu: ", origin.file, origin.line)
                       : error_prefix(error, "%s: ", origin.file);
}

static void dump_children(const struct setting *parent, struct text *out)
{
    for (const struct setting *node = parent->first; node; node = node->next) {
        const char *value = node->text ? setting_shown_text(node) : item_label(node);
        tree_add_path(node, out);
        text_add_string(out, " = ");
        text_add_printable(out, slice_of_string(value ? value : "(null)"));
        text_add_char(out, '\n');
        dump_children(node, out);
    }
}

void settings_dump(const struct settings *settings, struct text *out)
{
    dump_children(&settings->root, out);
}
