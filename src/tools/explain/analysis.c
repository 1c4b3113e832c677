#include "analysis.h"

#include <stdlib.h>
#include <time.h>

struct analysed_rules {
    struct analysed_rule *items; /* by place */
    size_t count;
};

struct slice option_name(const struct rule *rule, struct span span)
{
    struct slice option = option_text(rule, span);
    option = slice_split(&option, ';');
    return slice_trim(slice_split(&option, ':'));
}

bool option_says(const struct rule *rule, const struct op *op, const char *words)
{
    struct slice option = op ? option_text(rule, op->span) : SLICE("");
    return memmem(option.data, option.length, words, strlen(words)) != NULL;
}

struct slice buffer_report_name(enum buffer buffer)
{
    static const char *const renamed[] = {"tls.", "ja3", "ssh."};
    const struct buffer_info *info = &buffer_table[buffer];
    struct slice aliases = slice_of_string(info->aliases ? info->aliases : "");
    if (buffer == BUFFER_PAYLOAD)
        return SLICE("payload");
    struct slice name = slice_of_string(info->name);
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (slice_starts_with(name, slice_of_string(renamed[i])))
            return name;
    return aliases.length ? slice_split(&aliases, ' ') : name;
}

struct slice rule_app_name(const struct rule *rule)
{
    struct slice named = rule_header_text(rule).protocol;
    if (apps_called(named))
        return slice_equal(named, SLICE("http")) ? SLICE("http_any") : named;
    const char *first = rule->apps == APPS_ANY ? NULL : first_app_name(rule->apps);
    return slice_of_string(first ? first : "unknown");
}

static enum rule_type type_of(const struct rule *rule, const struct rule_description *description)
{
    if (description->scope == SCOPE_MESSAGES)
        return TYPE_TRANSACTION;
    if (description->scope != SCOPE_PAYLOADS)
        return rule->apps != APPS_ANY                      ? TYPE_APP_LAYER
               : rule->flags & RULE_NEEDS_NO_IP            ? TYPE_DECODER_EVENTS
               : description->scope == SCOPE_FIRST_PACKETS ? TYPE_IP_ONLY
                                                           : TYPE_PACKET;
    if (!description->on_stream || (rule->protocol != IP_TCP && rule->protocol != ANY_PROTOCOL))
        return TYPE_PACKET;
    return description->on_segments ? TYPE_PACKET_AND_STREAM : TYPE_STREAM;
}

static bool holds_literal(struct slice pattern, struct slice literal)
{
    for (size_t at = 0; at + literal.length <= pattern.length; at++)
        if (slice_equal_nocase(slice_of(pattern.data + at, literal.length), literal))
            return true;
    return false;
}

static const struct op *find_fast_step(const struct rule_description *description)
{
    const struct section *section = description->section;
    const struct op *found = NULL;
    for (size_t i = 0; section && i < section->op_count; i++) {
        struct step_description step = step_describe(&section->ops[i]);
        if (!step.negated && holds_literal(step.pattern, description->literal) &&
            (!found || step.fast_pattern || step.pattern.length == description->literal.length))
            found = &section->ops[i];
    }
    return found;
}

static int by_place(const void *a, const void *b)
{
    return rules_compare_places(((const struct analysed_rule *)a)->rule,
                                ((const struct analysed_rule *)b)->rule);
}

static void keep_warning(void *context, const struct rule *rule, const char *label,
                         struct slice detail)
{
    const struct analysed_rules *all = context;
    struct analysed_rule *analysed = bsearch(&(struct analysed_rule){.rule = rule}, all->items,
                                             all->count, sizeof *all->items, by_place);
    text_format(&analysed->warnings, "%s: ", label);
    text_add_printable(&analysed->warnings, detail);
    text_add_char(&analysed->warnings, '\n');
}

static struct analysed_rules analyse(const struct loaded_rules *rules)
{
    size_t count = rules->ruleset->count;
    struct analysed_rules all = {must_allocate(count + 1, sizeof *all.items), count};
    for (uint32_t number = 0; number < count; number++) {
        struct analysed_rule *analysed = &all.items[number];
        analysed->rule = detector_rule(rules->detector, number);
        analysed->description = detector_describe(rules->detector, number);
        analysed->type = type_of(analysed->rule, &analysed->description);
        analysed->fast_step = find_fast_step(&analysed->description);
    }
    qsort(all.items, count, sizeof *all.items, by_place);
    rules_visit_warnings(rules, keep_warning, &all);
    return all;
}

static void add_date(struct text *out)
{
    static const char line[] =
        "-------------------------------------------------------------------\n";
    struct tm now = {0};
    localtime_r(&(time_t){time(NULL)}, &now);
    text_format(out, "%sDate: %d/%d/%04d -- %02d:%02d:%02d\n%s", line, now.tm_mday, now.tm_mon + 1,
                now.tm_year + 1900, now.tm_hour, now.tm_min, now.tm_sec, line);
}

static void add_heading(struct text *out, const struct rule *rule)
{
    text_format(out, "== Sid: %u ==\n", rule->sid);
    text_add_printable(out, rule->text);
    text_add_char(out, '\n');
}

static void add_pattern(struct text *out, struct slice pattern)
{
    for (size_t i = 0; i < pattern.length; i++) {
        uint8_t byte = pattern.data[i];
        if (byte < ' ' || byte > '~' || byte == '"')
            text_format(out, "\\x%02X", byte);
        else
            text_format(out, "%s%c", byte == '\\' ? "\\" : "", byte);
    }
}

static void add_pattern_line(struct text *out, const char *label, struct slice pattern)
{
    text_format(out, "        %s content: ", label);
    add_pattern(out, pattern);
    text_add_char(out, '\n');
}

static void add_fast_pattern(struct text *out, const struct analysed_rule *analysed)
{
    static const char *const bounds[CONTENT_BOUNDS] = {"Offset", "Depth", "Distance", "Within"};
    const struct rule_description *description = &analysed->description;
    add_heading(out, analysed->rule);
    text_add_string(out, "    Fast Pattern analysis:\n");
    if (!description->section) {
        text_add_string(out, "        No content present\n\n");
        return;
    }
    struct step_description step = {.pattern = description->literal};
    if (analysed->fast_step)
        step = step_describe(analysed->fast_step);
    enum buffer buffer = description->section->buffer;
    if (buffer == BUFFER_PAYLOAD)
        text_add_string(out, "        Fast pattern matcher: content\n");
    else
        text_format(out, "        Fast pattern matcher: %s (%.*s)\n", buffer_table[buffer].name,
                    SLICE_FORMAT(buffer_report_name(buffer)));
    text_add_string(out, "        Flags:");
    size_t without_flags = out->length;
    for (size_t i = 0; i < CONTENT_BOUNDS; i++)
        if (step.bounds[i].given)
            text_format(out, " %s", bounds[i]);
    text_add_string(out, description->nocase ? " Nocase" : "");
    text_add_string(out, out->length == without_flags ? " None\n" : "\n");
    bool only =
        step.fast_pattern && (option_says(analysed->rule, analysed->fast_step, "pattern:only") ||
                              option_says(analysed->rule, analysed->fast_step, "pattern: only"));
    bool chopped = step.fast_offset || step.fast_length;
    text_format(out,
                "        Fast pattern set: %s\n        Fast pattern only set: %s\n"
                "        Fast pattern chop set: %s\n",
                step.fast_pattern ? "yes" : "no", only ? "yes" : "no", chopped ? "yes" : "no");
    if (chopped)
        text_format(out, "        Fast pattern offset, length: %u, %u\n", step.fast_offset,
                    step.fast_length);
    add_pattern_line(out, "Original", step.pattern);
    add_pattern_line(out, "Final", description->literal);
    text_add_char(out, '\n');
}

static void add_pattern_summary(struct text *out, struct analysed_rules all, enum buffer buffer)
{
    size_t count = 0, total = 0, least = SIZE_MAX, most = 0;
    for (size_t i = 0; i < all.count; i++) {
        const struct rule_description *description = &all.items[i].description;
        if (!description->section || description->section->buffer != buffer)
            continue;
        count++;
        total += description->literal.length;
        least = MIN_OF(least, description->literal.length);
        most = MAX_OF(most, description->literal.length);
    }
    if (count)
        text_format(out,
                    "%s, smallest pattern %zu byte(s), longest pattern %zu byte(s), number of "
                    "patterns %zu, avg pattern len %.2f byte(s)\n",
                    buffer == BUFFER_PAYLOAD ? "packet/stream payload" : buffer_table[buffer].name,
                    least, most, count, (double)total / (double)count);
}

static void add_option_counts(struct text *out, const struct rule *rule)
{
    unsigned contents[2] = {0}, expressions[2] = {0}; /* on the payload, and on other buffers */
    for (const struct section *section = rule->sections;
         section < rule->sections + rule->section_count; section++) {
        for (const struct op *op = section->ops; op < section->ops + section->op_count; op++) {
            bool in_buffer = section->buffer != BUFFER_PAYLOAD;
            contents[in_buffer] += step_describe(op).pattern.length > 0;
            expressions[in_buffer] += slice_equal(option_name(rule, op->span), SLICE("pcre"));
        }
    }
    if (contents[0] + contents[1] + expressions[0] + expressions[1])
        text_format(out,
                    "    Rule contains %u content options, %u http content options, %u pcre "
                    "options, and %u pcre options with http modifiers.\n",
                    contents[0], contents[1], expressions[0], expressions[1]);
}

static void add_rule(struct text *out, const struct analysed_rule *analysed)
{
    static const struct {
        const char *name;
        bool on_packets, on_stream;
    } types[] = {
        [TYPE_IP_ONLY] = {"ip only"},
        [TYPE_DECODER_EVENTS] = {"Decoder Event inspecting"},
        [TYPE_PACKET] = {"packet inspecting", true},
        [TYPE_PACKET_AND_STREAM] = {"packet and stream inspecting", true, true},
        [TYPE_STREAM] = {"stream inspecting", false, true},
        [TYPE_APP_LAYER] = {"app-layer inspecting"},
        [TYPE_TRANSACTION] = {"App-layer TX inspecting"},
    };
    const struct rule *rule = analysed->rule;
    const struct section *section = analysed->description.section;
    add_heading(out, rule);
    text_format(out, "    Rule is %s.\n%s%s", types[analysed->type].name,
                types[analysed->type].on_packets ? "    Rule matches on packets.\n" : "",
                types[analysed->type].on_stream ? "    Rule matches on reassembled stream.\n" : "");
    if (rule->apps != APPS_ANY)
        text_format(out, "    App layer protocol is %.*s.\n", SLICE_FORMAT(rule_app_name(rule)));
    add_option_counts(out, rule);
    if (section) {
        text_add_string(out, "    Fast Pattern \"");
        add_pattern(out, analysed->description.literal);
        if (section->buffer == BUFFER_PAYLOAD)
            text_format(out, "\" on \"payload%s\" buffer.\n",
                        analysed->type == TYPE_PACKET ? "" : " and reassembled stream");
        else
            text_format(out, "\" on \"%s (%.*s)\" buffer.\n", buffer_table[section->buffer].name,
                        SLICE_FORMAT(buffer_report_name(section->buffer)));
    }
    for (struct slice rest = text_slice(&analysed->warnings); rest.length;) {
        struct slice warning = slice_split(&rest, '\n');
        text_format(out, "    Warning: %.*s.\n", SLICE_FORMAT(warning));
    }
    text_add_string(out, analysed->warnings.length ? "\n" : "    No warnings for this rule.\n\n");
}

static void add_failure(struct text *out, const struct rule_problem *problem)
{
    text_add_string(out, "== Sid: UNKNOWN ==\n");
    text_add_printable(out, problem->text);
    text_add_string(out, "\n    FAILURE: invalid rule.\n    File: ");
    text_add_printable(out, slice_of_string(problem->file));
    text_format(out, ".\n    Line: %u.\n    Cause: ", problem->line);
    text_add_printable(out, slice_of_string(problem->cause));
    text_add_string(out, ".\n\n");
}

void rules_analyse(const struct loaded_rules *rules, struct rules_analysis *out)
{
    struct analysed_rules all = analyse(rules);
    add_date(&out->rules);
    add_date(&out->fast_patterns);
    for (size_t i = 0; i < all.count; i++) {
        add_rule(&out->rules, &all.items[i]);
        add_fast_pattern(&out->fast_patterns, &all.items[i]);
        analysis_add_json(&all.items[i], &out->json);
        text_free(&all.items[i].warnings);
    }
    for (size_t i = 0; i < rules->ruleset->problem_count; i++)
        add_failure(&out->rules, &rules->ruleset->problems[i]);
    text_add_string(&out->fast_patterns, "============\nSummary:\n============\n");
    for (enum buffer buffer = BUFFER_PAYLOAD; buffer != BUFFER_NONE; buffer = buffer_next(buffer))
        add_pattern_summary(&out->fast_patterns, all, buffer);
    free(all.items);
}
