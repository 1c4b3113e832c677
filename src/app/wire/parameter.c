#include "parameter.h"

/* A backslash protects the byte after it. */
static struct slice take_quoted(struct slice *rest)
{
    size_t end = 1;
    while (end < rest->length && rest->data[end] != '"')
        end += rest->data[end] == '\\' ? 2 : 1;
    struct slice value = slice_from(slice_head(*rest, end), 1);
    *rest = slice_from(*rest, end + 1);
    return value;
}

bool parameter_next(struct slice *rest, struct slice *key, struct slice *value)
{
    if (!rest->length)
        return false;
    size_t end = 0;
    while (end < rest->length && rest->data[end] != '=' && rest->data[end] != ';')
        end++;
    bool has_value = end < rest->length && rest->data[end] == '=';
    *key = slice_trim(slice_head(*rest, end));
    *value = (struct slice){0};
    *rest = slice_from(*rest, end + 1);
    if (!has_value)
        return true;
    while (rest->length && ascii_is_space(rest->data[0]))
        *rest = slice_from(*rest, 1);
    *value = slice_starts_with(*rest, SLICE("\"")) ? take_quoted(rest)
                                                   : slice_trim(slice_split(rest, ';'));
    return true;
}

struct slice parameter_find(struct slice header, struct slice key)
{
    for (struct slice found, value; parameter_next(&header, &found, &value);)
        if (value.data && slice_equal_nocase(found, key))
            return value;
    return (struct slice){0};
}
