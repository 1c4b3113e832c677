/*
 * Loading rule files of three dialects into one set of rules. A file is read whole and stays in
 * memory, so that a rule's text, message and metadata are slices of it. Its first rules vote on its
 * dialect. Each rule is then cut into a header and options; the loader reads the options that
 * choose a buffer, and hands the others to their keywords.
 */
#pragma once

#include "sounder/keyword.h"

/* The release whose rules Sounder accepts: what `requires` and suricata-update are told. */
#define SURICATA_VERSION "7.0.10"

/* A rule, or a line, that was not loaded. */
struct rule_problem {
    const char *file, *cause;
    uint32_t line, column;
    uint32_t sid;      /* that a refused rule seems to have; else 0 */
    struct slice text; /* of the rule or the line, if it is known */
};

struct name_list {
    const struct slice *items;
    size_t count;
};

struct ruleset {
    struct rule **rules; /* in the order of their files */
    size_t count;
    const struct rule_problem *problems;
    size_t problem_count;
    size_t unmet_count; /* rules left out as their `requires` asks */
    /* Lines that datasets, reputation and hash lists left out; their rules are loaded. */
    size_t list_lines_skipped;
    const struct rule_problem *list_problems; /* the first of them */
    size_t list_problem_count;
    size_t file_count;
    uint64_t loaded_at; /* by the wall clock */
    const struct address_set *home_net;
    /* By number. These are copies, since a reload adds to state_names while events are written. */
    struct name_list flowbits, flowints, xbits;
    struct dataset *datasets; /* the first */
};

struct ruleset_options {
    /* Files, folders and globs. With none, `rule-files` and `default-rule-path` say. */
    const char *const *paths;
    size_t path_count;
    enum dialect dialect;
    const struct settings *settings;
    struct state_names *state_names;
    const struct rule_language *language;
};

/* "auto", "suricata", "snort2" or "snort3". */
bool dialect_named(struct slice name, enum dialect *dialect);

/* Bad rules become problems. NULL only if a file cannot be read or the settings are wrong. */
struct ruleset *ruleset_load(const struct ruleset_options *options, struct error *error);
/* The same from text, without the configuration files. */
struct ruleset *ruleset_parse(const struct ruleset_options *options, const char *name,
                              struct slice text, struct error *error);
void ruleset_free(struct ruleset *ruleset);

/* A rule's header as it was written. The source comes first. */
struct header_text {
    struct slice action, protocol, addresses[2], ports[2];
};

struct header_text rule_header_text(const struct rule *rule);
