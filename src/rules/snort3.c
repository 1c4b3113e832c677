/* Snort 3's own forms, said again in the common ones. */
#include <stdio.h>

#include "loader.h"

struct fast_pattern {
    int64_t offset, length;
    bool wanted;
};

static bool apply_content_option(struct loader *loader, struct slice item,
                                 struct fast_pattern *fast)
{
    struct slice name = value_word(&item);
    if (is_word(name, "fast_pattern") && !item.length) {
        fast->wanted = true;
        return true;
    }
    if (is_word(name, "fast_pattern_offset"))
        return value_number(&loader->builder, item, 0, UINT16_MAX, &fast->offset);
    if (is_word(name, "fast_pattern_length"))
        return value_number(&loader->builder, item, 1, UINT16_MAX, &fast->length);
    if (is_word(name, "nocase") || is_word(name, "offset") || is_word(name, "depth") ||
        is_word(name, "distance") || is_word(name, "within"))
        return option_call(loader, name, item);
    return error_set(&loader->error,
                     "expected nocase, offset, depth, distance, within or fast_pattern, "
                     "not \"%.*s\"",
                     SLICE_FORMAT(name));
}

/* An offset alone leaves the whole content as the fast pattern, which finds the same. */
static bool apply_fast_pattern(struct loader *loader, const struct fast_pattern *fast)
{
    char part[16] = "";
    if (fast->length)
        (void)snprintf(part, sizeof part, "%d,%d", (int)fast->offset, (int)fast->length);
    return !(fast->wanted || fast->offset || fast->length) ||
           option_call(loader, SLICE("fast_pattern"), slice_of_string(part));
}

bool snort3_content(struct loader *loader, struct slice value)
{
    size_t length = quoted_length(value);
    struct slice rest = slice_trim(slice_from(value, length)), item;
    if (!length || (rest.length && rest.data[0] != ','))
        return error_set(&loader->error, "expected a quoted string, and then `,` or `;`");
    if (!option_call(loader, SLICE("content"), slice_head(value, length)))
        return false;
    struct fast_pattern fast = {0};
    for (rest = slice_from(rest, 1); value_next(&rest, &item);) {
        loader_point_at(loader, item);
        if (!apply_content_option(loader, item, &fast))
            return false;
    }
    return apply_fast_pattern(loader, &fast);
}

static bool apply_argument(struct loader *loader, struct slice name, struct slice argument,
                           struct buffer_choice *choice)
{
    for (const struct keyword_family *const *family = loader->builder.language->families; *family;
         family++) {
        enum argument_result result =
            (*family)->buffer_argument
                ? (*family)->buffer_argument(&loader->builder, name, argument, choice)
                : ARGUMENT_UNKNOWN;
        if (result != ARGUMENT_UNKNOWN)
            return result == ARGUMENT_TAKEN;
    }
    /* A buffer that only requests have is the request's already. */
    if (is_word(argument, "request") &&
        loader->builder.language->buffers[choice->buffer].directions == DIRECTIONS_TO_SERVER)
        return true;
    return error_set(&loader->error, "\"%.*s\" is not supported; inspect the whole buffer",
                     SLICE_FORMAT(argument));
}

bool snort3_buffer(struct loader *loader, enum buffer buffer, const struct option *option)
{
    struct buffer_choice choice = {.buffer = buffer};
    struct slice rest = option->value, argument;
    while (value_next(&rest, &argument))
        if (!apply_argument(loader, option->name, argument, &choice))
            return false;
    if (choice.presence.length) {
        draft_name_buffer(loader, choice.buffer);
        if (!option_call(loader, SLICE("pcre"), choice.presence))
            return false;
    }
    draft_name_buffer(loader, choice.buffer);
    return !choice.part.length || option_call(loader, SLICE("pcrexform"), choice.part);
}
