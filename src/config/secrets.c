/* Which values are never shown. The name decides, so a misplaced or unused key is covered too. */
#include "tree.h"

static bool ends_with(struct slice text, const char *end)
{
    struct slice wanted = slice_of_string(end);
    return text.length >= wanted.length &&
           slice_equal(slice_from(text, text.length - wanted.length), wanted);
}

static bool has_step(struct slice key, struct slice step)
{
    while (key.length)
        if (slice_equal(slice_split(&key, '.'), step))
            return true;
    return false;
}

bool key_is_secret(struct slice dotted_key)
{
    static const char *const endings[] = {"password", "passphrase", "secret", "key.pem"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(dotted_key, endings[i]))
            return true;
    return has_step(dotted_key, SLICE("sasl")) && !ends_with(dotted_key, "mechanism") &&
           !ends_with(dotted_key, "mechanisms");
}

const char *setting_shown_text(const struct setting *node)
{
    if (!node || !node->text)
        return NULL;
    const struct setting *named = node;
    while (named->parent && named->parent->is_list)
        named = named->parent;
    struct text path = {0};
    tree_add_path(named, &path);
    bool is_secret = key_is_secret(text_slice(&path));
    text_free(&path);
    return is_secret ? SECRET_MASK : node->text;
}
