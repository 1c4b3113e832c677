/* From files to a rule set: statements in, rules and problems out. */
#include <stdlib.h>
#include <unistd.h>

#include "loader.h"
#include "sounder/clock.h"
#include "sounder/settings.h"

/* A rule that is refused may not have been read as far as its sid. */
static uint32_t apparent_sid(const struct rule *rule)
{
    struct slice rest = rule ? rule->text : SLICE("");
    slice_split(&rest, '(');
    while (rest.length) {
        struct slice value = slice_split(&rest, ';'), name = slice_trim(slice_split(&value, ':'));
        uint64_t sid = 0;
        if (is_word(name, "sid") && slice_to_number(slice_trim(slice_split(&value, ')')), 10, &sid))
            return sid <= UINT32_MAX ? (uint32_t)sid : 0;
    }
    return 0;
}

/* Records loader->error. */
static void add_problem(struct loader *loader, const char *file, uint32_t line, uint32_t column,
                        struct slice text)
{
    struct stored_ruleset *store = loader->store;
    if (store->problems.count > RULES_MAX_PROBLEMS)
        return;
    if (store->problems.count == RULES_MAX_PROBLEMS)
        error_set(&loader->error, "there are more than %d problems; the rest are not listed",
                  RULES_MAX_PROBLEMS);
    const char *cause = arena_string(&store->arena, slice_of_string(loader->error.text));
    *ARRAY_PUSH(&store->problems) =
        (struct rule_problem){file,
                              cause,
                              line,
                              column,
                              apparent_sid(loader->builder.rule),
                              arena_slice(&store->arena, slice_head(text, RULE_MAX_LENGTH))};
}

static bool has_bytes(struct slice text, struct slice bytes)
{
    return memmem(text.data, text.length, bytes.data, bytes.length) != NULL;
}

/* What a rule picks up when it is copied from a web page, and what is hard to see in it. */
static void mention_look_alikes(struct slice text, struct error *error)
{
    if (has_bytes(text, SLICE("\xc2\xa0")))
        error_set(error, "%s (it has a no-break space; use a plain one)", error->text);
    else if (has_bytes(text, SLICE("\xe2\x80\x9c")) || has_bytes(text, SLICE("\xe2\x80\x9d")))
        error_set(error, "%s (it has a curly quote; use a straight one)", error->text);
}

static void add_problem_at(struct loader *loader, const struct source *source, size_t offset)
{
    mention_look_alikes(source->reader.text, &loader->error);
    uint32_t line = 0, column = 0;
    statement_locate(&source->reader, offset, &line, &column);
    add_problem(loader, source->name, line, column, slice_trim(source->reader.text));
}

/* Of two rules with one gid and sid, the higher revision stays; of equals, the first. */
static void keep_rule(struct loader *loader, struct rule *rule)
{
    struct stored_ruleset *store = loader->store;
    uint32_t key[] = {rule->gid, rule->sid};
    uint32_t identity = names_intern(&loader->identities, slice_of(key, sizeof key));
    if (identity == loader->rule_of_identity.count) {
        *ARRAY_PUSH(&loader->rule_of_identity) = store->rules.count;
        *ARRAY_PUSH(&store->rules) = rule;
        return;
    }
    struct rule **kept = &store->rules.items[loader->rule_of_identity.items[identity]];
    const struct rule *dropped = rule;
    if (rule->rev > (*kept)->rev) {
        dropped = *kept;
        *kept = rule;
    }
    /* A later revision with `requires` is meant to stand in for the plain one where it can. */
    if ((*kept)->flags & RULE_CONDITIONAL && (*kept)->rev > dropped->rev)
        return;
    error_set(&loader->error, "duplicate of sid %u at %s:%u, whose rev %u is used instead",
              rule->sid, (*kept)->file, (*kept)->line, (*kept)->rev);
    add_problem(loader, dropped->file, dropped->line, 1, dropped->text);
}

static void read_rule(struct loader *loader, const struct source *source, struct slice text,
                      size_t indent)
{
    struct arena *arena = loader->builder.arena;
    struct rule *rule = ARENA_NEW(arena, struct rule);
    rule->text = source->reader.is_copy ? arena_slice(arena, text) : text;
    rule->file = source->name;
    rule->line = source->reader.starts.items[0].line;
    loader->builder.rule = rule;
    loader->builder.dialect = source->reader.dialect;
    if (rule_parse(loader))
        keep_rule(loader, rule);
    else if (loader->draft.unmet)
        loader->store->ruleset.unmet_count++;
    else
        add_problem_at(loader, source, indent + loader->builder.span.start);
    loader->builder.rule = NULL;
}

static void read_statement(struct loader *loader, const struct source *source)
{
    struct slice text = slice_trim(source->reader.text), rest = text;
    size_t indent = (size_t)(text.data - source->reader.text.data);
    if (text.length > RULE_MAX_LENGTH) {
        error_set(&loader->error, "a rule may be at most %d bytes long", RULE_MAX_LENGTH);
        add_problem_at(loader, source, indent);
    } else if (slice_find_byte(text, 0) != SLICE_NOT_FOUND) {
        error_set(&loader->error, "a rule cannot hold a zero byte; in a content, write |00|");
        add_problem_at(loader, source, indent + slice_find_byte(text, 0));
    } else if (begins_with_action(rest)) {
        read_rule(loader, source, text, indent);
    } else if (!directive_apply(loader, source, text)) {
        add_problem_at(loader, source, indent);
    }
}

/* A file's own first line counts for more than the option, so that one run can mix dialects. */
static enum dialect choose_dialect(struct loader *loader, const struct source *source)
{
    enum dialect dialect = loader->options->dialect;
    if (!dialect_stated(source->reader.rest, &dialect, &loader->error))
        add_problem(loader, source->name, 1, 1, SLICE(""));
    if (dialect != DIALECT_AUTO)
        return dialect;
    bool within_snort2 = source->includer && source->includer->reader.dialect == DIALECT_SNORT2;
    return dialect_guess(loader->builder.language, source->reader.rest,
                         within_snort2 ? DIALECT_SNORT2 : DIALECT_SURICATA);
}

/* `text` lives as long as the rule set. */
static void read_text(struct loader *loader, const char *path, struct text text,
                      const struct source *includer)
{
    rule_file_normalise(&text);
    builder_own(&loader->builder, free, text.data);
    const char *name = arena_string(loader->builder.arena, slice_of_string(path));
    struct source source = {name, includer, {.rest = text_slice(&text)}};
    source.reader.dialect = choose_dialect(loader, &source);
    while (statement_next(&source.reader))
        read_statement(loader, &source);
    if (source.reader.in_comment) {
        error_set(&loader->error, "the file ends within a comment; close it with */ or #end");
        add_problem(loader, name, source.reader.line, 1, SLICE(""));
    }
    statement_reader_free(&source.reader);
}

static bool is_packed(struct slice bytes)
{
    return slice_starts_with(bytes, SLICE("\x1f\x8b")) ||
           slice_starts_with(bytes, SLICE("PK\3\4")) ||
           slice_starts_with(bytes, SLICE("\3757zXZ")) ||
           slice_starts_with(bytes, SLICE("\x28\xb5\x2f\xfd"));
}

static bool is_capture(struct slice bytes)
{
    return slice_starts_with(bytes, SLICE("\xd4\xc3\xb2\xa1")) ||
           slice_starts_with(bytes, SLICE("\x4d\x3c\xb2\xa1")) ||
           slice_starts_with(bytes, SLICE("\xa1\xb2")) ||
           (slice_starts_with(bytes, SLICE("\n\r\r\n")) &&
            slice_find_byte(slice_head(bytes, 8), 0) != SLICE_NOT_FOUND);
}

bool loader_read_file(struct loader *loader, const char *path, const struct source *includer)
{
    struct text text = {0};
    bool read = rule_file_read(path, RULES_MAX_BYTES - loader->bytes_read, &text, &loader->error);
    if (read && is_packed(text_slice(&text)))
        read = error_set(&loader->error, "%s is compressed; unpack it first", path);
    if (read && is_capture(text_slice(&text)))
        read = error_set(&loader->error, "%s is a capture, not a rule file", path);
    if (!read) {
        text_free(&text);
        return false;
    }
    loader->bytes_read += text.length;
    loader->store->ruleset.file_count += includer != NULL;
    read_text(loader, path, text, includer);
    return true;
}

enum { CLASSIFICATION_FILE, REFERENCE_FILE, THRESHOLD_FILE };

static const struct setting_row rows[] = {
    [CLASSIFICATION_FILE] = {"classification-file", SETTING_TEXT, NULL,
                             .help = "Class types. Without it, `classification.config` beside the "
                                     "rules, or else the built-in ones"},
    [REFERENCE_FILE] = {"reference-config-file", SETTING_TEXT, NULL,
                        .help = "The URL of each system of references. Without it, "
                                "`reference.config` beside the rules"},
    [THRESHOLD_FILE] = {"threshold-file", SETTING_TEXT, NULL,
                        .help = "`threshold`, `event_filter` and `suppress` lines. Without it, "
                                "`threshold.config` beside the rules"},
    {0},
};

const struct setting_table ruleset_settings = {"", rows};

/* Reads the file that a setting names, or else each file of the usual name beside the rules. */
static bool read_companions(struct loader *loader, struct path_list *list,
                            const struct setting_row *row, struct slice usual_name)
{
    const char *named = setting_read_text(settings_root(loader->builder.settings), row);
    if (named && *named) {
        if (access(named, F_OK) == 0)
            return loader_read_file(loader, named, NULL);
        log_warning("%s: there is no file %s; going on without it", row->key, named);
    }
    struct names seen = {0};
    bool read = true;
    for (size_t i = 0; read && i < list->paths.count; i++) {
        const char *path = path_beside(&list->storage, list->paths.items[i], usual_name);
        size_t count = seen.list.count;
        if (names_intern(&seen, slice_of_string(path)) == count && access(path, F_OK) == 0)
            read = loader_read_file(loader, path, NULL);
    }
    names_free(&seen);
    return read;
}

static bool read_files(struct loader *loader, struct path_list *list)
{
    loader->may_include = true;
    if (!read_companions(loader, list, &rows[CLASSIFICATION_FILE],
                         SLICE("classification.config")) ||
        !read_companions(loader, list, &rows[REFERENCE_FILE], SLICE("reference.config")))
        return false;
    for (size_t i = 0; i < list->paths.count; i++) {
        loader_end_scope(loader);
        loader->store->ruleset.file_count++;
        if (!loader_read_file(loader, list->paths.items[i], NULL))
            return false;
    }
    return read_companions(loader, list, &rows[THRESHOLD_FILE], SLICE("threshold.config"));
}

static struct loader *loader_new(const struct ruleset_options *options)
{
    struct loader *loader = must_allocate(1, sizeof *loader);
    loader->store = must_allocate(1, sizeof *loader->store);
    loader->options = options;
    loader->builder = (struct rule_builder){.arena = &loader->store->arena,
                                            .error = &loader->error,
                                            .settings = options->settings,
                                            .language = options->language,
                                            .state_names = options->state_names};
    vocabulary_fill(&loader->vocabulary, options->language);
    classes_add_usual(loader);
    return loader;
}

static bool read_home_net(struct loader *loader)
{
    return !loader->builder.settings ||
           builder_address_set(&loader->builder, SLICE("$HOME_NET"),
                               &loader->store->ruleset.home_net) ||
           error_prefix(&loader->error, "vars.address-groups.HOME_NET: ");
}

static struct name_list copy_names(struct arena *arena, const struct names *names)
{
    size_t count = names->list.count;
    return (struct name_list){
        count ? arena_copy(arena, names->list.items, count * sizeof(struct slice)) : NULL, count};
}

static void publish(struct loader *loader)
{
    struct stored_ruleset *store = loader->store;
    store->ruleset.rules = store->rules.items;
    store->ruleset.count = store->rules.count;
    loader->builder.dialect = DIALECT_SURICATA;
    for (size_t i = 0; i < loader->threshold_lines.count; i++) {
        const struct deferred_line *line = &loader->threshold_lines.items[i];
        if (!loader->builder.language->threshold_line(&loader->builder, &store->ruleset,
                                                      line->text))
            add_problem(loader, line->file, line->line, 1, line->text);
    }
    for (const struct keyword_family *const *family = loader->builder.language->families; *family;
         family++)
        if ((*family)->complete)
            (*family)->complete(&loader->builder, &store->ruleset);
    store->ruleset.problems = store->problems.items;
    store->ruleset.problem_count = store->problems.count;
    store->ruleset.list_problems = store->list_problems.items;
    store->ruleset.list_problem_count = store->list_problems.count;
}

/* Frees the loader. */
static struct ruleset *loader_finish(struct loader *loader, bool succeeded, struct error *error)
{
    struct ruleset *ruleset = &loader->store->ruleset;
    if (succeeded) {
        publish(loader);
        ruleset->loaded_at = clock_wall();
        const struct state_names *names = loader->builder.state_names;
        ruleset->flowbits = copy_names(loader->builder.arena, &names->flowbits);
        ruleset->flowints = copy_names(loader->builder.arena, &names->flowints);
        ruleset->xbits = copy_names(loader->builder.arena, &names->xbits);
    } else {
        *error = loader->error;
        ruleset_free(ruleset);
        ruleset = NULL;
    }
    vocabulary_free(&loader->vocabulary);
    draft_free(&loader->draft);
    registry_free(&loader->shared);
    registry_free(&loader->classes);
    registry_free(&loader->references);
    registry_free(&loader->variables);
    registry_free(&loader->address_sets);
    registry_free(&loader->port_sets);
    registry_free(&loader->protocols);
    names_free(&loader->identities);
    free(loader->rule_of_identity.items);
    free(loader->threshold_lines.items);
    free(loader);
    return ruleset;
}

struct ruleset *ruleset_load(const struct ruleset_options *options, struct error *error)
{
    struct loader *loader = loader_new(options);
    struct path_list list = {0};
    bool loaded = read_home_net(loader) && rule_paths_find(options, &list, &loader->error) &&
                  read_files(loader, &list);
    path_list_free(&list);
    return loader_finish(loader, loaded, error);
}

struct ruleset *ruleset_parse(const struct ruleset_options *options, const char *name,
                              struct slice text, struct error *error)
{
    struct loader *loader = loader_new(options);
    bool ready = read_home_net(loader);
    if (ready) {
        struct text copy = {0};
        text_add(&copy, text);
        loader->store->ruleset.file_count = 1;
        read_text(loader, name, copy, NULL);
    }
    return loader_finish(loader, ready, error);
}

void ruleset_free(struct ruleset *ruleset)
{
    struct stored_ruleset *store = (struct stored_ruleset *)ruleset;
    if (!store)
        return;
    for (size_t i = store->owned.count; i--;)
        store->owned.items[i].release(store->owned.items[i].object);
    free(store->owned.items);
    free(store->rules.items);
    free(store->problems.items);
    free(store->list_problems.items);
    arena_free(&store->arena);
    free(store);
}
