/* Decides what becomes of each key of the settings, and warns of those that are ignored. */
#include "keys.h"

enum fate { HONOURED, IRRELEVANT, UNUSED, AS_USUAL, WARNED };

static const char *const fate_names[] = {"honoured", "irrelevant", "unused", "as-usual", "warned"};

enum { FULL_LINE = 800, LONGEST_SHOWN_NAME = 100 };

/* The ignored keys of one map or list, for one warning. */
struct group {
    const struct setting *section, *first;
    size_t count;
    struct text names;
};

static bool is_item(const struct setting *node)
{
    return node->parent && node->parent->is_list;
}

static void account_for(const struct setting *node, enum fate fate, struct text *account)
{
    if (!account)
        return;
    for (const struct setting *child = node->first; child; child = child->next)
        account_for(child, fate, account);
    if (node->first)
        return;
    text_format(account, "%-10s ", fate_names[fate]);
    tree_add_path(node, account);
    text_add_char(account, '\n');
}

static void warn_at(const struct setting *node, struct text *line)
{
    struct error place = {0};
    origin_prefix(node->origin, &place);
    log_warning("%s%.*s", place.text, SLICE_FORMAT(text_slice(line)));
    text_free(line);
}

static void flush(struct group *group)
{
    if (!group->count)
        return;
    struct text line = {0};
    text_add_string(&line, "ignoring what Sounder does not have");
    if (group->count == 1 && !is_item(group->first)) {
        text_add_string(&line, ": ");
        tree_add_path(group->first, &line);
    } else {
        if (group->section->parent) {
            text_add_string(&line, " under ");
            tree_add_path(group->section, &line);
        }
        text_format(&line, ": %.*s", SLICE_FORMAT(text_slice(&group->names)));
    }
    warn_at(group->first, &line);
    text_free(&group->names);
    *group = (struct group){.section = group->section};
}

static void add_to_group(struct group *group, const struct setting *node, const char *name)
{
    text_format(&group->names, "%s%.*s", group->count ? ", " : "", LONGEST_SHOWN_NAME, name);
    if (!group->count++)
        group->first = node;
    if (group->names.length > FULL_LINE)
        flush(group);
}

/* Follows a section that holds one key, so that a.b.c is named whole when b is mistyped. */
static void add_only_keys(const struct setting *node, struct text *line)
{
    for (; node->child_count == 1 && !node->is_list; node = node->first)
        text_format(line, ".%.*s", LONGEST_SHOWN_NAME, node->first->name);
}

static bool warn_of_typo(const struct setting *node, const char *name, const struct key *parent)
{
    struct text meant = {0}, line = {0};
    if (!key_suggest(parent, name, &meant))
        return false;
    const struct setting *section = name == node->text ? node : node->parent;
    struct text path = {0};
    if (section->parent) {
        tree_add_path(section, &path);
        text_add_char(&path, '.');
    }
    text_add_string(&line, "ignoring the unknown key ");
    text_add(&line, text_slice(&path));
    text_add_string(&line, name);
    add_only_keys(node, &line);
    text_add_string(&line, "; did you mean ");
    text_add(&line, text_slice(&path));
    text_add(&line, text_slice(&meant));
    add_only_keys(node, &line);
    text_add_char(&line, '?');
    warn_at(node, &line);
    text_free(&path);
    text_free(&meant);
    return true;
}

static void warn_of_fixed(const struct setting *node, const struct setting_row *row)
{
    struct text line = {0};
    text_add_string(&line, "ignoring ");
    tree_add_path(node, &line);
    text_format(&line, ": Sounder always acts as if it were \"%s\"", row->preset);
    warn_at(node, &line);
}

/* Empty or turned off, all the way down. An item of a list asks for a feature by naming it. */
static bool asks_nothing(const struct setting *node)
{
    if (setting_is_disabled(node))
        return true;
    if (node->text || (!node->first && is_item(node->parent)))
        return false;
    for (const struct setting *child = node->first; child; child = child->next)
        if (!asks_nothing(child))
            return false;
    return true;
}

static bool is_as_usual(const struct setting *node, const struct key *key)
{
    if (!key || !node->text)
        return false;
    return (key->row && values_agree(node->text, key->row->preset)) ||
           (key->is_feature &&
            (values_agree(node->text, "no") || values_agree(node->text, "none") ||
             values_agree(node->text, "auto")));
}

static bool is_read(const struct key *key)
{
    return key && key->row && key->row->type != SETTING_FIXED;
}

/* For a node that is not looked into. `is_name` says that its text is what `key` was found by. */
static enum fate fate_of(const struct setting *node, const struct key *key, bool is_name)
{
    if (is_read(key) || (key && key->first && (is_name || (!node->text && is_item(node->parent)))))
        return HONOURED;
    if (key && key->irrelevant)
        return IRRELEVANT;
    if (!is_name && is_as_usual(node, key))
        return AS_USUAL;
    return asks_nothing(node) ? UNUSED : WARNED;
}

static void review_children(const struct setting *section, const struct key *key,
                            struct group *group, struct text *account);

/* With no account to write, it warns. */
static void review(const struct setting *node, const struct key *parent, struct group *group,
                   struct text *account)
{
    const char *name = node->name;
    const struct key *key = key_child(parent, name);
    bool is_name = key && key->first && node->text && is_item(node);
    if (is_name) {
        name = node->text;
        parent = key;
        key = key_child(parent, name);
    }
    if (key && key->first && node->first) {
        struct group own = {.section = node};
        review_children(node, key, is_item(node) ? group : &own, account);
        flush(&own);
        return;
    }
    enum fate fate = fate_of(node, key, is_name);
    account_for(node, fate, account);
    if (fate != WARNED || account)
        return;
    if (key && key->row)
        warn_of_fixed(node, key->row);
    else if (key || !warn_of_typo(node, name, parent))
        add_to_group(group, node, name);
}

static void review_children(const struct setting *section, const struct key *key,
                            struct group *group, struct text *account)
{
    const struct key *enabled = key_child(key, "enabled");
    bool off = is_read(enabled) && setting_is_disabled(section);
    for (const struct setting *node = section->first; node; node = node->next) {
        if (off && key_child(key, node->name) != enabled)
            account_for(node, UNUSED, account);
        else
            review(node, key, group, account);
    }
}

void catalog_warn(const struct catalog *catalog, const struct settings *settings)
{
    struct group group = {.section = &settings->root};
    review_children(&settings->root, &catalog->root, &group, NULL);
    flush(&group);
}

void catalog_account(const struct catalog *catalog, const struct settings *settings,
                     struct text *out)
{
    review_children(&settings->root, &catalog->root, &(struct group){0}, out);
}
