/* `rules show`: how a rule was understood, as rows of a label and words. */
#include "sounder/describe.h"
#include "words.h"

enum { LABEL_WIDTH = 14 };

struct sheet {
    const struct loaded_rules *rules;
    const struct rule *rule;
    enum presentation presentation;
    struct text *out;
    struct text words; /* of the row at hand; untrusted */
};

/* Writes the words gathered since the last row, if there are any. */
static void end_row(struct sheet *sheet, const char *label)
{
    if (!sheet->words.length)
        return;
    if (sheet->presentation == AS_JSON) {
        json_open_object(sheet->out, NULL);
        json_string(sheet->out, "label", label);
        json_bytes(sheet->out, "text", text_slice(&sheet->words));
        json_close_object(sheet->out);
    } else {
        add_ink(sheet->out, sheet->presentation, INK_STRONG);
        text_format(sheet->out, "%-*s", LABEL_WIDTH, label);
        add_ink(sheet->out, sheet->presentation, INK_PLAIN);
        add_wrapped(sheet->out, LABEL_WIDTH, text_slice(&sheet->words));
    }
    sheet->words.length = 0;
}

static struct text *next_item(struct sheet *sheet, const char *separator)
{
    text_add_string(&sheet->words, sheet->words.length ? separator : "");
    return &sheet->words;
}

static void add_traffic(struct text *words, const struct rule *rule)
{
    if (rule->apps != APPS_ANY) {
        add_apps(words, rule->apps);
        text_add_string(words, " over ");
    }
    add_ip_protocol(words, rule->protocol);
    if (rule->ip_version)
        text_format(words, " (IPv%u)", rule->ip_version);
    text_format(
        words, ", %s",
        rule->directions == DIRECTIONS_BOTH
            ? "in both directions"
            : direction_name(rule->directions == DIRECTIONS_TO_SERVER ? TO_SERVER : TO_CLIENT));
}

static void show_header(struct sheet *sheet)
{
    static const char *const actions[] = {"pass", "drop (an alert unless inline)",
                                          "reject (an alert unless inline)", "alert"};
    static const char *const facts[] = {"in a flow", "established", "not established",
                                        "reassembled from fragments", "not fragmented"};
    const struct rule *rule = sheet->rule;
    struct text *words = &sheet->words;
    text_format(words, "%s, priority %u",
                rule->flags & RULE_NO_ALERT ? "no alert" : actions[rule->action], rule->priority);
    if (rule->category.length)
        text_format(words, ", %.*s", SLICE_FORMAT(rule->category));
    end_row(sheet, "Action");
    add_traffic(words, rule);
    for (size_t bit = 0; bit < COUNT_OF(facts); bit++)
        if (rule->facts >> bit & 1 && (bit || rule->facts == FACT_FLOW))
            text_format(words, ", %s", facts[bit]);
    if (rule->flags & RULE_BOTH_WAYS)
        text_add_string(words, ", with either end as the source");
    end_row(sheet, "Traffic");
    for (unsigned end = 0; end < 2; end++) {
        add_address_set(words, end ? rule->destination : rule->source);
        text_add_string(words, "; port ");
        add_port_set(words, end ? rule->destination_ports : rule->source_ports);
        end_row(sheet, end ? "Destination" : "Source");
    }
    add_apps(words, rule->services);
    end_row(sheet, "On any port");
}

static void show_options(struct sheet *sheet)
{
    const struct rule *rule = sheet->rule;
    for (size_t i = 0; i < rule->test_count; i++)
        text_add(next_item(sheet, "; "), option_text(rule, rule->tests[i].span));
    end_row(sheet, "Tests");
    for (size_t i = 0; i < rule->section_count; i++) {
        const struct section *section = &rule->sections[i];
        text_format(&sheet->words, "%s%s", buffer_table[section->buffer].name,
                    section->transforms ? ", transformed" : "");
        end_row(sheet, "Buffer");
        for (size_t step = 0; step < section->op_count; step++) {
            text_add(&sheet->words, option_text(rule, section->ops[step].span));
            end_row(sheet, step ? "  then" : "  first");
        }
    }
}

static void show_state(struct sheet *sheet)
{
    static const char *const roles[] = {"needs", "forbids", "sets", "clears"};
    static const char *const commands[] = {"sets", "clears", "toggles", "needs", "forbids"};
    const struct state_names *names = sheet->rules->names;
    const char *separator = ", ";
    struct variable_use use;
    for (size_t i = 0; flow_options_use(sheet->rule->flow_options, i, &use); i++) {
        const char *verb = !use.is_integer           ? roles[use.role]
                           : use.role < VARIABLE_SET ? "tests"
                                                     : "changes";
        text_format(next_item(sheet, separator), "%s %s %.*s", verb, variable_kind(use),
                    SLICE_FORMAT(variable_name(names, use)));
        separator = use.or_next ? " or " : ", ";
    }
    for (const struct host_bit *bit = host_bits_of(sheet->rule); bit; bit = bit->next)
        text_format(next_item(sheet, ", "), "%s xbit %.*s", commands[bit->command],
                    SLICE_FORMAT(names->xbits.list.items[bit->name]));
    end_row(sheet, "State");
    const struct shared_options *options = sheet->rule->shared_options;
    if (!options)
        return;
    if (options->filter.type)
        add_threshold(&sheet->words, &options->filter);
    if (options->threshold.type)
        add_threshold(next_item(sheet, "; of those, "), &options->threshold);
    end_row(sheet, "Threshold");
    for (const struct suppression *each = options->suppressions; each; each = each->next) {
        text_format(next_item(sheet, "; "), "%s ",
                    !each->by_destination ? "from"
                    : !each->by_source    ? "to"
                                          : "from or to");
        add_address_set(&sheet->words, each->addresses);
    }
    end_row(sheet, "Suppressed");
}

static void show_group(struct sheet *sheet, const struct rule_description *description)
{
    static const char *const scopes[] = {"the first packet of each direction", "every packet",
                                         "payloads", "parsed messages"};
    const struct rule *rule = sheet->rule;
    struct text *words = &sheet->words;
    text_add_string(words, description->scope == SCOPE_MESSAGES && description->section
                               ? buffer_table[description->section->buffer].name
                               : scopes[description->scope]);
    text_add_string(words, " of ");
    add_traffic(words, rule);
    end_row(sheet, "Group");
    if (description->scope != SCOPE_PAYLOADS ||
        (rule->protocol != IP_TCP && rule->protocol != ANY_PROTOCOL))
        return;
    if (description->on_segments)
        text_add_string(words, "each segment by itself");
    if (description->on_stream)
        text_format(next_item(sheet, ", and "), "the reassembled stream%s%s",
                    description->from_chunk ? ", with offsets from the start of each chunk" : "",
                    description->waits_for_end ? ", once the sender pauses" : "");
    end_row(sheet, "In TCP");
}

static void show_literal(struct sheet *sheet, const struct rule_description *description)
{
    struct text *words = &sheet->words;
    if (description->search == SEARCH_NONE) {
        text_add_string(words, "none, so the rule is verified on all of its group's traffic");
        end_row(sheet, "Literal");
        return;
    }
    add_content(words, description->literal);
    text_add_string(words, description->nocase ? " in any case, " : " ");
    if (description->search != SEARCH_AT_OFFSET)
        text_add_string(words,
                        description->search == SEARCH_AT_END ? "at the end of" : "anywhere in");
    else if (description->first == description->last)
        text_format(words, "at offset %u of", description->first);
    else
        text_format(words, "at offsets %u to %u of", description->first, description->last);
    text_format(words, " %s; about one place in 2^%u has it by chance",
                buffer_table[description->section->buffer].name, description->rarity);
    end_row(sheet, "Literal");
}

void rule_show(const struct loaded_rules *rules, const struct rule *rule,
               enum presentation presentation, struct text *out)
{
    struct sheet sheet = {rules, rule, presentation, out, {0}};
    struct rule_description description =
        detector_describe(rules->detector, detector_number_of(rules->detector, rule));
    if (presentation == AS_JSON) {
        json_open_object(out, NULL);
        json_rule_name(out, rule);
        json_bytes(out, "text", rule->text);
        json_open_array(out, "rows");
    } else {
        add_rule_heading(out, presentation, rule);
    }
    show_header(&sheet);
    show_options(&sheet);
    show_state(&sheet);
    show_group(&sheet, &description);
    show_literal(&sheet, &description);
    if (presentation == AS_JSON) {
        json_close_array(out);
        json_close_object(out);
        text_add_char(out, '\n');
    }
    text_free(&sheet.words);
}
