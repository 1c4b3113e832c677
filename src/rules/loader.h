/* The state of one load, shared by the files of this folder. */
#pragma once

#include "sounder/ruleset.h"
#include "syntax.h"

enum {
    RULES_MAX_BYTES = 512 << 20, /* of all files together */
    RULES_MAX_PROBLEMS = 100000,
    RULES_MAX_LIST_PROBLEMS = 100,
    RULE_MAX_LENGTH = 64 << 10,
    RULE_MAX_STEPS = 512,
    INCLUDE_MAX_DEPTH = 8,
    INCLUDE_MAX_FILES = 4096,
    PATH_MAX_VARIABLES = 32,
};

#define SNORT3_ADVICE "put Snort 3 rules in a file whose first line is `# dialect: snort3`"

struct owned_object {
    void (*release)(void *object);
    void *object;
};

/* A rule set and all that it owns. */
struct stored_ruleset {
    struct ruleset ruleset;
    struct arena arena;
    ARRAY_OF(struct rule *) rules;
    ARRAY_OF(struct rule_problem) problems, list_problems;
    ARRAY_OF(struct owned_object) owned;
};

/* A map from names to pointers, whose slots do not move. Start it zeroed. */
struct registry {
    struct names names;
    ARRAY_OF(void **) slots;
};

/* The options in which the loader takes a part. */
enum role {
    ROLE_NONE,
    ROLE_CONTENT,
    ROLE_BUFFER_CONTENT, /* a content in the buffer `sticky` */
    ROLE_MODIFIER,
    ROLE_RAWBYTES,
    ROLE_BUFFERLEN,
    ROLE_DECODED,
};

/* What an option's name can mean. The dialect chooses where there is more than one meaning. */
struct word {
    const struct keyword *keyword;
    uint16_t sticky; /* a buffer, or BUFFER_NONE */
    enum role role;
};

struct vocabulary {
    struct names names;
    ARRAY_OF(struct word) words;
    ARRAY_OF(struct buffer_spelling) spellings;
};

/* Each naming of a buffer starts one of these. They are merged when the rule is complete. */
struct draft_section {
    const struct transform *transforms;
    struct span span;
    uint16_t buffer, step_count;
    bool named;   /* by a sticky buffer */
    bool decoded; /* its last steps read base64_data, so nothing may continue it */
};

struct draft_step {
    uint16_t section;
    bool movable; /* a content that no modifier has moved yet */
};

/* The rule being parsed. */
struct draft {
    struct op ops[RULE_MAX_STEPS];
    struct draft_step steps[RULE_MAX_STEPS];
    struct draft_section sections[RULE_MAX_STEPS];
    ARRAY_OF(struct test) tests;
    ARRAY_OF(struct rule_metadata) metadata;
    ARRAY_OF(struct slice) references;
    uint16_t step_count, section_count, sticky;
    uint32_t class_priority; /* 0 without a class */
    buffer_set of_response;  /* named with `:to_client` */
    bool transactional;      /* => */
    bool overflowed, unmet;
};

struct source {
    const char *name;
    const struct source *includer;
    struct statement_reader reader;
};

/* A line of threshold.config, kept until all rules are there. */
struct deferred_line {
    struct slice text;
    const char *file;
    uint32_t line;
};

struct loader {
    struct rule_builder builder; /* first, so that a builder leads to its loader */
    struct error error;
    struct stored_ruleset *store;
    const struct ruleset_options *options;
    struct vocabulary vocabulary;
    struct draft draft;
    struct registry shared, classes, variables, address_sets, port_sets, protocols;
    struct registry references; /* the start of the URL, by system */
    struct names identities;    /* gid and sid */
    ARRAY_OF(size_t) rule_of_identity;
    ARRAY_OF(struct deferred_line) threshold_lines;
    size_t bytes_read, include_count;
    uint32_t scope; /* counts the files that were not included by another */
    bool may_include;
};

static inline struct loader *loader_of(struct rule_builder *builder)
{
    return (struct loader *)builder;
}

static inline bool is_word(struct slice text, const char *word)
{
    return slice_equal_nocase(text, slice_of_string(word));
}

static inline bool is_name_byte(uint8_t byte)
{
    return ascii_is_digit(byte) || byte == '_' || (uint8_t)(ascii_lower(byte) - 'a') < 26;
}

/* Makes a part of the rule's text the place that steps and errors refer to. */
static inline void loader_point_at(struct loader *loader, struct slice part)
{
    const uint8_t *start = loader->builder.rule->text.data;
    loader->builder.span = (struct span){(uint32_t)(part.data - start), (uint32_t)part.length};
}

/* ruleset.c */
bool loader_read_file(struct loader *loader, const char *path, const struct source *includer);

/* files.c */
struct path_list {
    ARRAY_OF(const char *) paths;
    struct arena storage;
};

bool rule_paths_find(const struct ruleset_options *options, struct path_list *list,
                     struct error *error);
void path_list_free(struct path_list *list);
/* `name` if it is absolute, and else the file of that name in the folder of `file`. */
const char *path_beside(struct arena *arena, const char *file, struct slice name);
bool rule_file_read(const char *path, size_t limit, struct text *bytes, struct error *error);
/* Turns UTF-16 into UTF-8 and lone carriage returns into line feeds, and drops a leading mark. */
void rule_file_normalise(struct text *bytes);

/* parse.c: fills builder.rule from its text. On failure, builder.span is the place. */
bool rule_parse(struct loader *loader);
/* header.c */
bool header_parse(struct loader *loader, struct slice header);
bool begins_with_action(struct slice text);
/* Settles the transport from the application protocols. False if they do not fit. */
bool header_fit_transport(const struct rule_language *language, struct rule *rule);
/* options.c */
bool option_apply(struct loader *loader, const struct option *option);
/* Calls the keyword of that name. */
bool option_call(struct loader *loader, struct slice name, struct slice value);
/* snort3.c */
bool snort3_content(struct loader *loader, struct slice value);
bool snort3_buffer(struct loader *loader, enum buffer buffer, const struct option *option);

/* directives.c: a statement that is not a rule. */
bool directive_apply(struct loader *loader, const struct source *source, struct slice text);

/* builder.c */
void draft_start(struct draft *draft);
void draft_name_buffer(struct loader *loader, enum buffer buffer);
void draft_move_step(struct loader *loader, size_t step, enum buffer buffer);
/* Gives the rule its sections, tests, metadata and references. */
bool draft_complete(struct loader *loader);
/* After that: fits the rule's direction to its buffers. */
bool directions_narrow(struct loader *loader);
/* The buffer in which a response has this one of its request, named NAME:to_server; or BUFFER_NONE.
 */
enum buffer directions_of_request(const struct loader *loader, enum buffer buffer);
void draft_free(struct draft *draft);
void **registry_slot(struct registry *registry, struct slice name);
void *registry_find(const struct registry *registry, struct slice name);
void registry_free(struct registry *registry);

/* vocabulary.c */
void vocabulary_fill(struct vocabulary *vocabulary, const struct rule_language *language);
const struct word *vocabulary_find(const struct vocabulary *vocabulary, struct slice name);
/* Says why there is no such word. Returns false. */
bool vocabulary_refuse(const struct rule_language *language, const struct vocabulary *vocabulary,
                       struct slice name, struct error *error);
void vocabulary_free(struct vocabulary *vocabulary);

/* variables.c */
bool loader_port_set(struct loader *loader, struct slice text, const struct port_set **set);
void loader_define_variable(struct loader *loader, struct slice name, struct slice value);
/* `group` is the key of the settings that hold variables of the wanted kind, or NULL. */
bool loader_find_variable(struct loader *loader, const char *group, struct slice name,
                          struct slice *value);
void loader_end_scope(struct loader *loader);

/* classes.c */
void classes_add_usual(struct loader *loader);
/* "name,description,priority" */
bool class_define(struct loader *loader, struct slice definition);
bool reference_define(struct loader *loader, struct slice definition);
