/* The parts of rules and flows, in words. */
#pragma once

#include "sounder/explain.h"
#include "sounder/rule_header.h"

enum ink { INK_PLAIN, INK_STRONG, INK_FAINT, INK_GOOD, INK_BAD, INK_NOTABLE };

/* Changes the colour of what follows, on a terminal. */
void add_ink(struct text *out, enum presentation presentation, enum ink ink);
void add_inked(struct text *out, enum presentation presentation, enum ink ink, const char *words);
/* Untrusted text, broken between words. `indent` columns of the first line are written already. */
void add_wrapped(struct text *out, size_t indent, struct slice words);
/* Such as "1 flow" and "2 flows". */
void add_count(struct text *out, uint64_t count, const char *noun);

/* Such as: sid 7 "A message" (a.rules:3). The caller makes it printable. */
void add_rule_name(struct text *out, const struct rule *rule);
/* A rule's name and its text, as the first lines of an answer. */
void add_rule_heading(struct text *out, enum presentation presentation, const struct rule *rule);
void json_rule_name(struct text *json, const struct rule *rule);
/* An option as it was written, with the modifiers that follow it. */
struct slice option_text(const struct rule *rule, struct span span);

/* Bytes that are unprintable or `special` go between bars, in hexadecimal. */
void add_hex_runs(struct text *out, struct slice bytes, const char *special, bool in_capitals);
/* Bytes in quotes, as `content` takes them. */
void add_content(struct text *out, struct slice bytes);

const char *app_name(enum app app);
const char *first_app_name(app_set apps); /* NULL if none has a parser */
void add_apps(struct text *out, app_set apps);
void add_ip_protocol(struct text *out, unsigned protocol);
const char *direction_name(enum direction direction);
void add_short_address(struct text *out, struct address address, unsigned ip_version);
void add_address_set(struct text *out, const struct address_set *set);
void add_port_set(struct text *out, const struct port_set *set);
void add_threshold(struct text *out, const struct threshold *threshold);

struct slice variable_name(const struct state_names *names, struct variable_use use);
static inline const char *variable_kind(struct variable_use use)
{
    return use.is_integer ? "flowint" : "flowbit";
}

static inline bool host_bit_is_set_by(const struct host_bit *bit)
{
    return bit->command == BIT_SET || bit->command == BIT_TOGGLE;
}

static inline const struct host_bit *host_bits_of(const struct rule *rule)
{
    return rule->shared_options ? rule->shared_options->bits : NULL;
}
