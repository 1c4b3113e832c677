/*
 * What a keyword sees of the rule being parsed. By then the dialects are one: Snort 3's options
 * inside `content` have become options of their own, and each dialect's names for buffers have
 * become sections.
 */
#pragma once

#include "sounder/arena.h"
#include "sounder/hash.h"
#include "sounder/rule.h"
#include "sounder/text.h"

enum dialect { DIALECT_AUTO, DIALECT_SURICATA, DIALECT_SNORT2, DIALECT_SNORT3 };

/* One step of a section. Its type and data belong to the keyword: see verify.h. */
struct op {
    const struct op_type *type;
    void *data;
    struct span span;
};

/* Names that keep their numbers when rules are reloaded. Only the loading thread uses it. */
struct state_names {
    struct names flowbits, flowints, xbits;
};

enum { RULE_MAX_VARIABLES = 16 };

struct rule_builder {
    struct rule *rule;
    struct arena *arena; /* lives as long as the rule */
    struct error *error;
    enum dialect dialect;
    struct span span; /* of the option being parsed */
    const struct settings *settings;
    const struct rule_language *language;
    struct state_names *state_names;
    struct slice variables[RULE_MAX_VARIABLES]; /* named by byte_extract and byte_math */
    unsigned variable_count;
};

enum keyword_value { VALUE_NONE, VALUE_REQUIRED, VALUE_OPTIONAL };

struct keyword {
    const char *name, *aliases /* apart by spaces, or NULL */, *help;
    enum keyword_value value;
    /* `value` is trimmed, and still has its quotes and escapes. Fails through builder->error. */
    bool (*parse)(struct rule_builder *builder, struct slice value);
};

/* What the arguments of a Snort 3 buffer choose. Expressions are written as in a rule. */
struct buffer_choice {
    enum buffer buffer;
    struct slice presence; /* for pcre: the buffer has the part. Empty if it always has */
    struct slice part;     /* for pcrexform. Empty for the whole buffer */
};

enum argument_result { ARGUMENT_UNKNOWN, ARGUMENT_TAKEN, ARGUMENT_REFUSED };

/* The older ways in which rules choose a buffer. */
struct buffer_spelling {
    enum buffer buffer;
    const char *modifier;   /* the alias that follows its content, except in Snort 3; or NULL */
    const char *pcre_flags; /* letters, or NULL */
    const char *content;    /* a keyword that is `content` in this buffer, or NULL */
    enum buffer raw;        /* where `rawbytes` moves its content, if not to the payload */
};

struct ruleset;

/* The keywords of one file. */
struct keyword_family {
    const char *title;
    const struct keyword *keywords;
    size_t count;
    /* Checks or completes a rule after its last option; its sections are final. May be NULL. */
    bool (*finish)(struct rule_builder *builder);
    const struct buffer_spelling *spellings;
    size_t spelling_count;
    /* Reads an argument of the Snort 3 buffer `name`. May be NULL. */
    enum argument_result (*buffer_argument)(struct rule_builder *builder, struct slice name,
                                            struct slice argument, struct buffer_choice *choice);
    /* After the last rule. The builder has none. May be NULL. */
    void (*complete)(struct rule_builder *builder, struct ruleset *ruleset);
};

/* What the loader is handed, so that it names no keyword and no protocol: see keyword_table.h. */
struct rule_language {
    const struct keyword_family *const *families; /* ended by NULL */
    /* Equal for chains that do the same; 0 for NULL. */
    uint64_t (*transforms_identity)(const struct transform *chain);
    /* Applies one line of threshold.config to the rules. The builder has no rule. */
    bool (*threshold_line)(struct rule_builder *builder, struct ruleset *ruleset,
                           struct slice line);

    /* These are described in app_table.h and known.h. */
    const struct buffer_info *buffers;
    enum buffer (*buffer_next)(enum buffer buffer);
    app_set (*apps_with)(enum app_trait trait);
    app_set (*apps_over)(unsigned transport);
    app_set (*apps_called)(struct slice name);
    app_set (*apps_named)(struct slice name);
    const struct known_protocol *(*protocol_lacking)(const struct known_protocol *previous);
};

/* The buffer that a flag of pcre chooses, or BUFFER_NONE. */
enum buffer builder_flag_buffer(const struct rule_builder *builder, uint8_t letter);
/* The sticky buffer in force; BUFFER_PAYLOAD at first. */
enum buffer builder_buffer(const struct rule_builder *builder);
/* Adds a step to the sticky buffer's section. `data` lives in the arena. */
void builder_add_op(struct rule_builder *builder, const struct op_type *type, void *data);
/* Adds a step to another buffer's section, and leaves the sticky buffer as it is. A buffer with
 * BUFFER_MULTIPLE gets a new section each time. */
void builder_add_op_to(struct rule_builder *builder, enum buffer buffer, const struct op_type *type,
                       void *data);
/* The rule's latest step of `type` (of any type if NULL), wherever it has moved; or NULL. */
struct op *builder_last_op(struct rule_builder *builder, const struct op_type *type);
/* The buffer that holds a step. */
enum buffer builder_buffer_of(const struct rule_builder *builder, const struct op *op);
/* The transforms of the sticky buffer's section, to append to. After steps on the plain buffer they
 * start a new section, as in Suricata; after any other steps there are none, and this is NULL. */
const struct transform **builder_transforms(struct rule_builder *builder);
void builder_add_test(struct rule_builder *builder,
                      bool (*passes)(const void *data, const struct sighting *sighting),
                      const void *data);
/* Calls release(object) when the rule set is freed, also if this rule is then refused. */
void builder_own(struct rule_builder *builder, void (*release)(void *object), void *object);
/* An object that the rules of a set share, found by name; *slot is NULL the first time. */
void **builder_shared(struct rule_builder *builder, struct slice name);
/* A whole file as UTF-8, with line feeds. The caller frees `text`, also after a failure. */
bool builder_read_file(struct rule_builder *builder, const char *path, size_t limit,
                       struct text *text);
/* Counts a line that a list left out, and names it if `expected` is not NULL. */
void builder_skip_list_line(struct rule_builder *builder, const char *path, uint32_t line,
                            const char *expected);
/* Parses an address list, with variables. *set is NULL for any. */
bool builder_address_set(struct rule_builder *builder, struct slice text,
                         const struct address_set **set);

/* Both are parts of the rule's text. */
void builder_add_metadata(struct rule_builder *builder, struct slice key, struct slice value);
void builder_add_reference(struct rule_builder *builder, struct slice reference);
/* Of several class types, the one with the highest priority counts. */
void builder_set_class(struct rule_builder *builder, struct slice name);
bool builder_knows_keyword(const struct rule_builder *builder, struct slice name);
/* After a failure: the rule asks to be left out here, so it is not a problem. */
void builder_set_unmet(struct rule_builder *builder);

/* Reading values. Each fails through builder->error with what it expected. */

/* A leading `!`, which is removed. */
bool value_negated(struct slice *value);
/* Removes quotes, if it has them, and the backslashes before `"`, `;`, `:` and `\`. */
bool value_string(struct rule_builder *builder, struct slice value, struct slice *string);
/* The next comma-separated item, trimmed. False when none is left. */
bool value_next(struct slice *rest, struct slice *item);
/* The next word, up to white space. */
struct slice value_word(struct slice *rest);
bool value_number(struct rule_builder *builder, struct slice value, int64_t least, int64_t most,
                  int64_t *number);

/* N, =N, !N, !=N, <N, <=N, >N, >=N, A<>B and A-B (exclusive), A<=>B (inclusive). In Snort 2 `<>`
 * means what it does there. */
struct comparison {
    uint64_t least, most;
    bool negated;
};

bool value_comparison(struct rule_builder *builder, struct slice value, uint64_t most,
                      struct comparison *comparison);

static inline bool comparison_holds(const struct comparison *comparison, uint64_t number)
{
    return (comparison->least <= number && number <= comparison->most) != comparison->negated;
}
