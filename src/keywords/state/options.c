#include "options.h"

bool state_choice(struct rule_builder *builder, struct slice word, const char *what,
                  const char *const choices[], uint8_t *index)
{
    for (uint8_t i = 0; choices[i]; i++) {
        if (slice_equal_nocase(word, slice_of_string(choices[i]))) {
            *index = i;
            return true;
        }
    }
    struct text list = {0};
    for (size_t i = 0; choices[i]; i++)
        text_format(&list, "%s%s", i ? ", " : "", choices[i]);
    error_set(builder->error, "%s is \"%.*s\", and must be one of: %.*s", what,
              SLICE_FORMAT(slice_head(word, 64)), SLICE_FORMAT(text_slice(&list)));
    text_free(&list);
    return false;
}

bool state_next_option(struct slice *rest, struct slice *name, struct slice *value)
{
    struct slice item = {0};
    while (!item.length)
        if (!value_next(rest, &item))
            return false;
    size_t length = 0;
    while (length < item.length &&
           ((uint8_t)(ascii_lower(item.data[length]) - 'a') < 26 || item.data[length] == '_'))
        length++;
    *name = slice_head(item, length ? length : item.length);
    *value = slice_trim(slice_from(item, name->length));
    if (slice_starts_with(*value, SLICE(":")) || slice_starts_with(*value, SLICE("=")))
        *value = slice_trim(slice_from(*value, 1));
    return true;
}

static struct slice without_last(struct slice text, uint8_t byte)
{
    text = slice_trim(text);
    return slice_head(text, text.length - (text.length && text.data[text.length - 1] == byte));
}

struct slice state_without_last_comma(struct slice value)
{
    return without_last(value, ',');
}

bool state_seconds(struct rule_builder *builder, struct slice value, uint32_t least,
                   uint32_t *seconds)
{
    return state_number(builder, without_last(value, 's'), least, seconds);
}

bool state_number(struct rule_builder *builder, struct slice value, uint32_t least,
                  uint32_t *number)
{
    int64_t wide = 0;
    if (!value_number(builder, slice_trim(value), least, UINT32_MAX, &wide))
        return false;
    *number = (uint32_t)wide;
    return true;
}

bool state_name(struct rule_builder *builder, struct names *names, struct slice name,
                uint32_t *number)
{
    name = slice_trim(name);
    if (!name.length)
        return error_set(builder->error, "a name is missing");
    for (size_t i = 0; i < name.length; i++)
        if (ascii_is_space(name.data[i]))
            return error_set(builder->error, "the name \"%.*s\" has a space in it",
                             SLICE_FORMAT(name));
    *number = names_intern(names, name);
    return true;
}

struct shared_options *shared_options_of(struct arena *arena, struct rule *rule)
{
    if (!rule->shared_options)
        rule->shared_options = ARENA_NEW(arena, struct shared_options);
    return (struct shared_options *)rule->shared_options;
}
