/* The direction in which a rule is tried. A response knows some of its request's buffers, but a
 * request cannot know its response. */
#include "loader.h"

static bool check_carried(struct loader *loader)
{
    const struct rule *rule = loader->builder.rule;
    for (size_t i = 0; i < rule->section_count; i++) {
        const struct buffer_info *buffer =
            &loader->builder.language->buffers[rule->sections[i].buffer];
        if (buffer->directions == DIRECTIONS_TO_SERVER && !(buffer->flags & BUFFER_CARRIED))
            return error_set(&loader->error,
                             "%s is not kept until the response; set a flowbit on it in one rule, "
                             "and test that in another",
                             buffer->name);
    }
    return true;
}

enum buffer directions_of_request(const struct loader *loader, enum buffer buffer)
{
    const struct rule_language *language = loader->builder.language;
    const struct buffer_info *sent = &language->buffers[buffer];
    if (sent->flags & BUFFER_CARRIED)
        return buffer;
    struct slice name = slice_of_string(sent->name);
    for (enum buffer other = BUFFER_PAYLOAD; other != BUFFER_NONE;
         other = language->buffer_next(other)) {
        struct slice rest = slice_of_string(language->buffers[other].name);
        if (slice_equal(slice_split(&rest, ':'), name) && slice_equal(rest, SLICE("to_server")))
            return other;
    }
    return BUFFER_NONE;
}

static void use_kept_buffers(struct loader *loader)
{
    struct rule *rule = loader->builder.rule;
    struct section *sections =
        arena_copy(loader->builder.arena, rule->sections, rule->section_count * sizeof *sections);
    for (size_t i = 0; i < rule->section_count; i++) {
        enum buffer sent = sections[i].buffer;
        if (loader->builder.language->buffers[sent].directions != DIRECTIONS_TO_SERVER)
            continue;
        enum buffer kept = directions_of_request(loader, sent);
        if (kept != BUFFER_NONE) {
            sections[i].buffer = (uint16_t)kept;
            rule->buffers = (rule->buffers & ~BUFFER_BIT(sent)) | BUFFER_BIT(kept);
        }
    }
    rule->sections = sections;
}

/* With =>, the header names the client first, and the rule is tried on the response. */
static bool turn_to_response(struct loader *loader, bool has_response_buffer)
{
    struct rule *rule = loader->builder.rule;
    if (rule->directions != DIRECTIONS_BOTH)
        return error_set(&loader->error, "a rule with => has both directions; take out its own");
    for (size_t i = 0; i < rule->section_count; i++) {
        enum buffer buffer = rule->sections[i].buffer;
        if (loader->builder.language->buffers[buffer].directions == DIRECTIONS_BOTH &&
            !(loader->draft.of_response & BUFFER_BIT(buffer)))
            return error_set(&loader->error,
                             "in a rule with =>, %s needs `:to_client` or `:to_server`",
                             loader->builder.language->buffers[buffer].name);
    }
    if (!has_response_buffer && !loader->draft.of_response)
        return error_set(&loader->error, "a rule with => needs a buffer of the response");
    const struct rule written = *rule;
    rule->source = written.destination;
    rule->destination = written.source;
    rule->source_ports = written.destination_ports;
    rule->destination_ports = written.source_ports;
    rule->directions = DIRECTIONS_TO_CLIENT;
    use_kept_buffers(loader);
    return check_carried(loader);
}

bool directions_narrow(struct loader *loader)
{
    struct rule *rule = loader->builder.rule;
    const struct buffer_info *of_request = NULL, *of_response = NULL;
    bool fresh_in_response = false;
    for (size_t i = 0; i < rule->section_count; i++) {
        const struct buffer_info *buffer =
            &loader->builder.language->buffers[rule->sections[i].buffer];
        if (buffer->directions == DIRECTIONS_TO_SERVER)
            of_request = buffer;
        else if (buffer->directions == DIRECTIONS_TO_CLIENT)
            of_response = buffer;
        fresh_in_response |= rule->sections[i].buffer != BUFFER_PAYLOAD &&
                             (buffer->directions & DIRECTIONS_TO_CLIENT);
    }
    if (loader->draft.transactional)
        return turn_to_response(loader, of_response != NULL);
    if (of_response) {
        rule->directions &= DIRECTIONS_TO_CLIENT;
        if (!rule->directions)
            return error_set(&loader->error, "%s is sent to the client, but the rule is to_server",
                             of_response->name);
    } else if (of_request && rule->directions & DIRECTIONS_TO_SERVER) {
        rule->directions = DIRECTIONS_TO_SERVER;
    } else if (of_request && !fresh_in_response) {
        return error_set(&loader->error, "%s is sent to the server, but the rule is to_client",
                         of_request->name);
    }
    return rule->directions != DIRECTIONS_TO_CLIENT || check_carried(loader);
}
