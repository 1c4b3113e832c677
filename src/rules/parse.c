/* One rule, from its text to its final form. */
#include "loader.h"

enum { DEFAULT_GID = 1, DEFAULT_PRIORITY = 3 };

/* A rule may use keywords that are unknown here if a later `requires` says so. */
static void look_for_unmet_requirement(struct loader *loader, struct slice rest)
{
    struct error cause = loader->error;
    struct option option;
    while (option_next(&rest, loader->builder.dialect, &option) == OPTION_FOUND)
        if (is_word(option.name, "requires"))
            (void)option_call(loader, option.name, option.value);
    loader->error = cause;
}

static bool parse_options(struct loader *loader, struct slice rest)
{
    struct option option;
    enum option_result result;
    while ((result = option_next(&rest, loader->builder.dialect, &option)) == OPTION_FOUND)
        if (!option_apply(loader, &option))
            return false;
    if (result == OPTIONS_END)
        return true;
    loader_point_at(loader, rest);
    return error_set(&loader->error, "%s",
                     result == OPTIONS_UNCLOSED
                         ? "expected `;)` at the rule's end; to continue a line, end it with `\\`"
                         : "text follows the rule's closing `)`");
}

static bool narrow_apps(struct loader *loader)
{
    struct rule *rule = loader->builder.rule;
    for (size_t i = 0; i < rule->section_count; i++) {
        const struct buffer_info *buffer =
            &loader->builder.language->buffers[rule->sections[i].buffer];
        if (buffer->flags & BUFFER_HEADER)
            rule->flags |= RULE_PACKET_ONLY;
        rule->apps &= buffer->apps;
        if (!rule->apps) {
            if (rule->sections[i].op_count)
                loader->builder.span = rule->sections[i].ops[0].span;
            return error_set(&loader->error,
                             "%s belongs to another protocol than the rest of the rule",
                             buffer->name);
        }
    }
    return header_fit_transport(loader->builder.language, rule) ||
           error_set(
               &loader->error,
               "the rule's options belong to a protocol that does not run over its transport");
}

static bool complete(struct loader *loader)
{
    struct rule *rule = loader->builder.rule;
    loader_point_at(loader, slice_trim(rule->text));
    if (!rule->priority)
        rule->priority =
            loader->draft.class_priority ? loader->draft.class_priority : DEFAULT_PRIORITY;
    if (!draft_complete(loader) || !narrow_apps(loader) || !directions_narrow(loader))
        return false;
    for (const struct keyword_family *const *family = loader->builder.language->families; *family;
         family++)
        if ((*family)->finish && !(*family)->finish(&loader->builder))
            return false;
    return true;
}

static void set_defaults(struct rule *rule)
{
    rule->apps = APPS_ANY;
    rule->protocol = ANY_PROTOCOL;
    rule->directions = DIRECTIONS_BOTH;
    rule->filter = (struct packet_filter){.most_payload = UINT32_MAX, .most_icmp_type = UINT8_MAX};
    rule->gid = DEFAULT_GID;
    rule->message = rule->class_name = rule->category = SLICE("");
}

bool rule_parse(struct loader *loader)
{
    struct rule *rule = loader->builder.rule;
    set_defaults(rule);
    draft_start(&loader->draft);
    loader->builder.variable_count = 0;

    struct slice options = rule->text, header = slice_split(&options, '(');
    if (header.length == rule->text.length) {
        loader_point_at(loader, options);
        return error_set(&loader->error, "expected `(` and the rule's options");
    }
    if (header_parse(loader, header) && parse_options(loader, options))
        return complete(loader);
    look_for_unmet_requirement(loader, options);
    return false;
}
