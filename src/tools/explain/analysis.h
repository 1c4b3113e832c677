/* `--engine-analysis`: what `rules show` and `rules check` know, in the form of Suricata's files.
 */
#pragma once

#include "sounder/describe.h"
#include "sounder/step_description.h"
#include "words.h"

enum rule_type {
    TYPE_IP_ONLY,
    TYPE_DECODER_EVENTS,
    TYPE_PACKET,
    TYPE_PACKET_AND_STREAM,
    TYPE_STREAM,
    TYPE_APP_LAYER,
    TYPE_TRANSACTION,
};

struct analysed_rule {
    const struct rule *rule;
    struct rule_description description;
    enum rule_type type;
    const struct op *fast_step; /* the content that holds the literal, or NULL */
    struct text warnings;       /* printable, a line each */
};

/* The keyword of an option, as it was written. */
struct slice option_name(const struct rule *rule, struct span span);
/* Whether a step's option, with its modifiers, has these words. `op` may be NULL. */
bool option_says(const struct rule *rule, const struct op *op, const char *words);
/* Suricata's reports call most buffers by their oldest keyword. */
struct slice buffer_report_name(enum buffer buffer);
/* The protocol of the rule's header, or the first that its buffers allow; else "unknown". */
struct slice rule_app_name(const struct rule *rule);

/* analysis_json.c: one line of rules.json. */
void analysis_add_json(const struct analysed_rule *analysed, struct text *json);

/* review.c: each warning of `rules check`. `detail` is untrusted. */
typedef void warning_visitor(void *context, const struct rule *rule, const char *label,
                             struct slice detail);
void rules_visit_warnings(const struct loaded_rules *rules, warning_visitor *visit, void *context);
/* By file and line. */
int rules_compare_places(const struct rule *a, const struct rule *b);
