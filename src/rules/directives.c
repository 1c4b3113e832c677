/* The statements of rule files and their companions that are not rules. */
#include <sys/stat.h>

#include "loader.h"

static size_t name_length(struct slice text)
{
    size_t length = 0;
    while (length < text.length && is_name_byte(text.data[length]))
        length++;
    return length;
}

static bool define(struct loader *loader, struct slice rest)
{
    struct slice name = value_word(&rest), value;
    rest = slice_trim(slice_split(&rest, '#'));
    if (!rest.length || name_length(name) != name.length)
        return error_set(&loader->error, "expected a variable's name and its value");
    if (!value_string(&loader->builder, rest, &value))
        return false;
    loader_define_variable(loader, name, value);
    return !slice_equal(name, SLICE("HOME_NET")) ||
           builder_address_set(&loader->builder, SLICE("$HOME_NET"),
                               &loader->store->ruleset.home_net);
}

/* Replaces the first $NAME. */
static bool expand_variable(struct loader *loader, struct text *path)
{
    struct slice rest = text_slice(path), before = slice_split(&rest, '$'), value;
    struct slice name = slice_head(rest, name_length(rest));
    if (!loader_find_variable(loader, NULL, name, &value))
        return false;
    struct text expanded = {0};
    text_add(&expanded, before);
    text_add(&expanded, value);
    text_add(&expanded, slice_from(rest, name.length));
    text_free(path);
    *path = expanded;
    return true;
}

static bool expand_path(struct loader *loader, struct text *path)
{
    for (unsigned count = 0; slice_find_byte(text_slice(path), '$') != SLICE_NOT_FOUND; count++) {
        if (count == PATH_MAX_VARIABLES)
            return error_set(&loader->error, "a path may use at most %d variables",
                             PATH_MAX_VARIABLES);
        if (!expand_variable(loader, path))
            return false;
    }
    return true;
}

static bool same_file(const char *path, const struct stat *other)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == other->st_dev &&
           status.st_ino == other->st_ino;
}

static bool include_file(struct loader *loader, const struct source *source, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return error_set(&loader->error, "%s is not a plain file", path);
    unsigned depth = 0;
    for (const struct source *outer = source; outer; outer = outer->includer, depth++)
        if (exists && same_file(outer->name, &status))
            return error_set(&loader->error, "%s includes itself", path);
    if (depth > INCLUDE_MAX_DEPTH)
        return error_set(&loader->error, "includes nest more than %d deep", INCLUDE_MAX_DEPTH);
    if (++loader->include_count > INCLUDE_MAX_FILES)
        return error_set(&loader->error, "more than %d files are included", INCLUDE_MAX_FILES);
    return loader_read_file(loader, path, source);
}

static bool include(struct loader *loader, const struct source *source, struct slice rest)
{
    struct slice name;
    if (!loader->may_include)
        return error_set(&loader->error, "only a rule file can include another");
    if (!value_string(&loader->builder, slice_trim(slice_split(&rest, '#')), &name))
        return false;
    if (!name.length)
        return error_set(&loader->error, "expected a file to include");
    struct text path = {0};
    text_add(&path, name);
    bool included =
        expand_path(loader, &path) &&
        include_file(loader, source,
                     path_beside(loader->builder.arena, source->name, text_slice(&path)));
    text_free(&path);
    return included;
}

static bool configure(struct loader *loader, struct slice rest)
{
    struct slice name = slice_trim(slice_split(&rest, ':'));
    if (is_word(name, "classification"))
        return class_define(loader, rest);
    if (is_word(name, "reference"))
        return reference_define(loader, rest);
    return error_set(&loader->error, "config %.*s is not supported; settings go in the YAML file",
                     SLICE_FORMAT(name));
}

bool directive_apply(struct loader *loader, const struct source *source, struct slice text)
{
    struct slice rest = text, word = value_word(&rest);
    if (is_word(word, "var") || is_word(word, "ipvar") || is_word(word, "portvar"))
        return define(loader, rest);
    if (is_word(word, "include"))
        return include(loader, source, rest);
    if (is_word(word, "config"))
        return configure(loader, rest);
    if (is_word(word, "threshold") || is_word(word, "event_filter") || is_word(word, "suppress") ||
        is_word(word, "rate_filter")) {
        *ARRAY_PUSH(&loader->threshold_lines) =
            (struct deferred_line){arena_slice(loader->builder.arena, slice_trim(text)),
                                   source->name, source->reader.starts.items[0].line};
        return true;
    }
    return error_set(&loader->error, "expected an action such as alert, drop or pass, not \"%.*s\"",
                     SLICE_FORMAT(slice_head(word, 40)));
}
