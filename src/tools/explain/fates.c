/* Says what other rules, and state that spans flows, had to do with a rule's silence. */
#include "inquiry.h"

enum { MOST_SETTERS = 3 };

/* A flowbit or flowint, or else an xbit. */
struct wanted {
    const struct variable_use *variable;
    const struct host_bit *bit;
};

static bool rule_sets(const struct rule *rule, struct wanted wanted)
{
    struct variable_use use;
    for (size_t i = 0; wanted.variable && flow_options_use(rule->flow_options, i, &use); i++)
        if (use.role == VARIABLE_SET && use.name == wanted.variable->name &&
            use.is_integer == wanted.variable->is_integer)
            return true;
    for (const struct host_bit *bit = host_bits_of(rule); wanted.bit && bit; bit = bit->next)
        if (host_bit_is_set_by(bit) && bit->name == wanted.bit->name)
            return true;
    return false;
}

static void word_setters(const struct ruleset *ruleset, struct wanted wanted, struct slice name,
                         struct obstacle *obstacle)
{
    size_t count = 0;
    for (size_t i = 0; i < ruleset->count; i++) {
        const struct rule *rule = ruleset->rules[i];
        if (!rule_sets(rule, wanted) || ++count > MOST_SETTERS)
            continue;
        if (count == 1)
            text_format(&obstacle->detail, " \"%.*s\" is set by ", SLICE_FORMAT(name));
        else
            text_add_string(&obstacle->detail, ", ");
        add_rule_name(&obstacle->detail, rule);
        if (!obstacle->remedy.length)
            text_format(&obstacle->remedy, "Ask about that rule next: --sid %u:%u", rule->gid,
                        rule->sid);
    }
    if (count > MOST_SETTERS)
        text_format(&obstacle->detail, " and %zu more", count - MOST_SETTERS);
    if (!count)
        text_format(&obstacle->detail, " No loaded rule sets \"%.*s\"", SLICE_FORMAT(name));
    text_add_char(&obstacle->detail, '.');
}

static void word_variables(const struct subject *subject, size_t first, struct obstacle *obstacle)
{
    struct variable_use use = {.or_next = true};
    for (size_t i = first; use.or_next && flow_options_use(subject->rule->flow_options, i, &use);
         i++) {
        struct slice name = variable_name(subject->rules.names, use);
        text_format(&obstacle->detail, "%sThe %s \"%.*s\" %s.", i > first ? " " : "",
                    variable_kind(use), SLICE_FORMAT(name),
                    use.role == VARIABLE_FORBIDDEN ? "was set, which the rule forbids"
                    : use.is_integer               ? "did not have a value that the rule accepts"
                                                   : "was not set");
        word_setters(subject->rules.ruleset, (struct wanted){.variable = &use}, name, obstacle);
    }
    if (!obstacle->remedy.length)
        text_add_string(&obstacle->remedy, "Load or enable the rule that sets it.");
}

static void word_ender(const struct rule *rule, const char *what, struct obstacle *obstacle)
{
    text_format(&obstacle->detail, "The %s rule", cause_table[obstacle->cause].name);
    if (rule) {
        text_add_char(&obstacle->detail, ' ');
        add_rule_name(&obstacle->detail, rule);
    }
    text_format(&obstacle->detail, " %s.", what);
    text_add_string(&obstacle->remedy, "Narrow that rule, or take it out.");
}

void word_memory(const struct subject *subject, const struct reading *reading, struct enders enders,
                 struct account *account)
{
    if (reading->causes & CAUSE_BIT(CAUSE_FLOWBIT))
        word_variables(subject, reading->failed_use, account_add(account, CAUSE_FLOWBIT));
    if (reading->causes & CAUSE_BIT(CAUSE_PASS))
        word_ender(enders.pass, "had matched, and ended the inspection of this flow",
                   account_add(account, CAUSE_PASS));
    if (reading->causes & CAUSE_BIT(CAUSE_DROP))
        word_ender(enders.drop,
                   "had matched, and a flow that would have been cut off raises nothing more",
                   account_add(account, CAUSE_DROP));
}

enum cause cause_of_fate(const struct subject *subject, enum match_fate fate)
{
    static const enum cause causes[] = {
        [FATE_ALERTED] = CAUSE_NONE,        [FATE_SILENT] = CAUSE_NOALERT,
        [FATE_HOST_BIT] = CAUSE_XBIT,       [FATE_KNOWN_VALUE] = CAUSE_DATASET,
        [FATE_PASSED] = CAUSE_PASS,         [FATE_SUPPRESSED] = CAUSE_SUPPRESS,
        [FATE_FILTERED] = CAUSE_THRESHOLD,  [FATE_THRESHOLD] = CAUSE_THRESHOLD,
        [FATE_OVERFLOW] = CAUSE_ALERT_LIMIT};
    bool took_effect = fate != FATE_HOST_BIT && fate != FATE_KNOWN_VALUE;
    return subject->silent && took_effect ? CAUSE_NOALERT : causes[fate];
}

static void word_host_bit(const struct subject *subject, const struct host_bit *bit,
                          struct obstacle *obstacle)
{
    struct slice name = subject->rules.names->xbits.list.items[bit->name];
    text_format(&obstacle->detail, "The xbit \"%.*s\" was %s for the %s.", SLICE_FORMAT(name),
                bit->command == BIT_IS_SET ? "not set, or had expired," : "set",
                bit->track == TRACK_PAIR     ? "pair of hosts"
                : bit->track == TRACK_SOURCE ? "source"
                                             : "destination");
    word_setters(subject->rules.ruleset, (struct wanted){.bit = bit}, name, obstacle);
}

void word_judgement(const struct subject *subject, const struct judgement *judgement,
                    struct account *account)
{
    enum cause cause = cause_of_fate(subject, judgement->fate);
    if (cause == CAUSE_NONE)
        return;
    const struct shared_options *options = subject->rule->shared_options;
    struct obstacle *obstacle = account_add(account, cause);
    struct text *detail = &obstacle->detail, *remedy = &obstacle->remedy;
    switch (cause) {
    case CAUSE_XBIT:
        word_host_bit(subject, judgement->bit, obstacle);
        break;
    case CAUSE_DATASET:
        text_add_string(detail,
                        "dataset:set matches a value only when it adds it, and unset only when it "
                        "removes it. The set was full, or did not hold what the rule needs.");
        break;
    case CAUSE_PASS:
        word_ender(judgement->pass, "matched the same packet", obstacle);
        break;
    case CAUSE_SUPPRESS:
        text_add_string(detail, "The rule matched, but a `suppress` line covers this traffic.");
        text_add_string(remedy, "Narrow that line of threshold.config, or take it out.");
        break;
    case CAUSE_THRESHOLD:
        text_add_string(detail, "The rule matched, but it ");
        add_threshold(detail,
                      judgement->fate == FATE_FILTERED ? &options->filter : &options->threshold);
        text_add_char(detail, '.');
        text_add_string(remedy, "Change the count in the rule, or in threshold.config.");
        break;
    case CAUSE_ALERT_LIMIT:
        text_add_string(detail,
                        "The rule matched, but the packet had raised all the alerts that it may.");
        text_add_string(remedy, "Raise packet-alert-max.");
        break;
    default:
        text_format(detail, "The rule matched and took effect, but %s.",
                    subject->rule->action == ACTION_PASS ? "a pass rule raises no alert"
                                                         : "it is written not to alert");
    }
}
