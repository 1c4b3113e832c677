/* What every command that runs rules begins with: flags, then settings, rules and a detector. */
#pragma once

#include "flags.h"
#include "sounder/daemon.h"
#include "sounder/services.h"

/* Start it zeroed. The flags fill in the first part. */
struct setup {
    string_list rule_paths, included_files, assignments;
    const char *settings_file;
    enum dialect dialect;
    bool simd_given, dialect_given, without_rules;
    service_list services;
    const struct matcher *matcher;
    const char *memory;
    string_list added_rule_paths; /* beside those of the settings */

    struct settings *settings;
    struct proto_config protocols;
    struct state_names state_names;
    struct ruleset *ruleset;
    struct detector *detector;
};

/* Their target is a struct setup. */
extern const struct flag setup_flags[];

/* The first half of setup_read_settings, for a caller that has to look at them in between. */
bool setup_load_settings(struct setup *setup, struct error *error);
bool setup_read_settings(struct setup *setup, struct error *error);
void setup_warn_of_settings(const struct setup *setup);
/* The value of a dotted key, or its default, or NULL. */
const char *setup_setting(const struct settings *settings, const char *key);
/* Hands the value of a flag's key, or its default, or each item of its list, to the flag's parser.
 */
bool setup_apply_key(const struct setting *root, const struct setting_row *row,
                     flag_function *apply, void *target, struct error *error);
bool setup_assign(struct settings *settings, const char *key, const char *value,
                  struct error *error);
/* Reads the rule files afresh, and prints at most `most_problems` of the bad rules. */
struct ruleset *setup_read_rules(struct setup *setup, size_t most_problems, struct error *error);
/* Fails if the set has no rule. */
struct detector *setup_compile(const struct setup *setup, const struct ruleset *ruleset,
                               unsigned threads, struct error *error);
/* Fills in `ruleset` and `detector`. The settings have been read. */
bool setup_load_rules(struct setup *setup, struct error *error);
/* Reads the settings and the rules afresh, and compiles them on the calling thread alone. */
bool setup_reload(struct setup *setup, struct generation *fresh, struct error *error);
void setup_free(struct setup *setup);

enum { USUAL_MOST_PROBLEMS = 20, LONGEST_QUEUE = 1024 };

/* Start it with scheduling_defaults, or else zeroed, and complete it after the flags. */
struct scheduling {
    const struct scheduler *scheduler;
    unsigned threads, reassign_threshold, queue_size;
    bool dedicated_producer, producer_given, runmode_given;
    number_list cpus;
};

/* Their target is a struct scheduling. */
extern const struct flag scheduling_flags[];

struct scheduling scheduling_defaults(void);
/* Takes what no flag has set from the settings. `interfaces` are those captured with AF_PACKET. */
bool scheduling_complete(struct scheduling *scheduling, const struct settings *settings,
                         string_list interfaces, struct error *error);
bool scheduler_named(const char *name, const struct scheduler **scheduler, struct error *error);
/* All but the capture and the report. */
struct engine_options setup_engine_options(const struct setup *setup,
                                           const struct scheduling *scheduling);
