/* Typed reads of settings. */
#include <inttypes.h>
#include <stdio.h>

#include "tree.h"

/* The odd ones mean yes. */
static const char *const bool_words[] = {"no", "yes", "false", "true", "off", "on", "0", "1", NULL};

static bool refuse(const struct setting *node, const char *value, const char *why,
                   struct error *error)
{
    if (!node)
        return error_set(error, "%s", why);
    struct text path = {0};
    tree_add_path(node, &path);
    if (value)
        error_set(error, "%.*s is \"%.100s\": %s", SLICE_FORMAT(text_slice(&path)), value, why);
    else
        error_set(error, "%.*s: %s", SLICE_FORMAT(text_slice(&path)), why);
    text_free(&path);
    return origin_prefix(node->origin, error);
}

bool setting_refuse(const struct setting *node, const char *why, struct error *error)
{
    return refuse(node, setting_shown_text(node), why, error);
}

bool setting_refuse_key(const struct setting *node, const char *why, struct error *error)
{
    return refuse(node, NULL, why, error);
}

static bool is_absent(const struct setting *node)
{
    return !node || (!node->text && !node->first);
}

static struct slice value_of(const struct setting *node)
{
    return slice_trim(slice_of_string(node->text ? node->text : ""));
}

static bool find_word(struct slice word, const char *const words[], unsigned *index)
{
    for (unsigned i = 0; words[i]; i++) {
        if (slice_equal_nocase(word, slice_of_string(words[i]))) {
            *index = i;
            return true;
        }
    }
    return false;
}

static bool parse_bool(const struct setting *node, bool *value, struct error *error)
{
    if (is_absent(node))
        return true;
    unsigned index = 0;
    if (!find_word(value_of(node), bool_words, &index))
        return setting_refuse(node, "use yes or no", error);
    *value = index % 2;
    return true;
}

static bool parse_number(const struct setting *node, uint64_t least, uint64_t most, uint64_t *value,
                         struct error *error)
{
    if (is_absent(node))
        return true;
    uint64_t number = 0;
    if (!slice_to_number(value_of(node), 0, &number) || number < least || number > most) {
        char why[96];
        (void)snprintf(why, sizeof why, "use a whole number from %" PRIu64 " to %" PRIu64, least,
                       most);
        return setting_refuse(node, why, error);
    }
    *value = number;
    return true;
}

static struct slice take_digits(struct slice *cursor)
{
    size_t length = 0;
    while (length < cursor->length && ascii_is_digit(cursor->data[length]))
        length++;
    struct slice digits = slice_head(*cursor, length);
    *cursor = slice_from(*cursor, length);
    return digits;
}

bool size_from_text(struct slice text, uint64_t *size)
{
    /* Three spellings for each power of 1024. */
    static const char *const units[] = {"",    "b", "bytes", "k",   "kb", "kib", "m",   "mb",
                                        "mib", "g", "gb",    "gib", "t",  "tb",  "tib", NULL};
    enum { FRACTION_DIGITS = 6 };
    uint64_t whole = 0;
    if (!slice_to_number(take_digits(&text), 10, &whole))
        return false;
    uint64_t numerator = 0;
    uint64_t denominator = 1;
    if (slice_starts_with(text, SLICE("."))) {
        text = slice_from(text, 1);
        struct slice digits = slice_head(take_digits(&text), FRACTION_DIGITS);
        if (!slice_to_number(digits, 10, &numerator))
            return false;
        for (size_t i = 0; i < digits.length; i++)
            denominator *= 10;
    }
    unsigned index = 0;
    if (!find_word(slice_trim(text), units, &index))
        return false;
    uint64_t unit = UINT64_C(1) << (index / 3 * 10);
    if (whole > UINT64_MAX / unit)
        return false;
    *size = whole * unit + numerator * unit / denominator;
    return true;
}

struct size_text size_to_text(uint64_t size)
{
    static const char *const units[] = {"", "kb", "mb", "gb"};
    size_t unit = 0;
    for (; size && size % 1024 == 0 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    struct size_text written;
    (void)snprintf(written.text, sizeof written.text, "%" PRIu64 "%s", size, units[unit]);
    return written;
}

static bool parse_size(const struct setting *node, uint64_t *value, struct error *error)
{
    return is_absent(node) || size_from_text(value_of(node), value) ||
           setting_refuse(node, "use a size such as 4096, 100kb, 1.5mb or 2 GiB", error);
}

static bool parse_choice(const struct setting *node, const char *const choices[], unsigned *value,
                         struct error *error)
{
    if (is_absent(node) || find_word(value_of(node), choices, value))
        return true;
    struct text why = {0};
    text_add_string(&why, "use ");
    for (size_t i = 0; choices[i]; i++) {
        if (i)
            text_add_string(&why, choices[i + 1] ? ", " : " or ");
        text_add_string(&why, choices[i]);
    }
    text_add_char(&why, '\0');
    setting_refuse(node, why.data, error);
    text_free(&why);
    return false;
}

const struct setting *setting_at(const struct setting *node, const struct setting_row *row)
{
    return setting_find(node, row->key);
}

const char *setting_read_text(const struct setting *node, const struct setting_row *row)
{
    const char *text = setting_text(setting_at(node, row));
    return text ? text : row->preset;
}

/* What was set, or else `spare` filled in with the default, so that both are parsed alike. */
static const struct setting *given_or_preset(const struct setting *node,
                                             const struct setting_row *row, struct setting *spare)
{
    node = setting_at(node, row);
    *spare = (struct setting){.name = row->key, .text = row->preset, .origin.file = "defaults"};
    return is_absent(node) ? spare : node;
}

bool setting_read_bool(const struct setting *node, const struct setting_row *row, bool *value,
                       struct error *error)
{
    struct setting spare;
    return parse_bool(given_or_preset(node, row, &spare), value, error);
}

bool setting_read_number(const struct setting *node, const struct setting_row *row, uint64_t *value,
                         struct error *error)
{
    struct setting spare;
    node = given_or_preset(node, row, &spare);
    if (row->type == SETTING_NUMBER)
        return parse_number(node, row->least, row->most, value, error);
    if (!parse_size(node, value, error))
        return false;
    if (!row->most || is_absent(node) || (*value >= row->least && *value <= row->most))
        return true;
    char why[64];
    (void)snprintf(why, sizeof why, "expected %s to %s", size_to_text(row->least).text,
                   size_to_text(row->most).text);
    return setting_refuse(node, why, error);
}

bool setting_read_choice(const struct setting *node, const struct setting_row *row, unsigned *value,
                         struct error *error)
{
    struct setting spare;
    node = given_or_preset(node, row, &spare);
    if (row->type != SETTING_SWITCH || is_absent(node))
        return parse_choice(node, row->choices, value, error);
    bool on = false;
    if (find_word(value_of(node), row->choices, value))
        *value += SWITCH_CHOICE;
    else if (parse_bool(node, &on, error))
        *value = on;
    else
        return false;
    return true;
}

bool setting_read_item(const struct setting *item, const struct setting_row *row, unsigned *value,
                       struct error *error)
{
    return parse_choice(item, row->choices, value, error);
}

static bool check_row(const struct setting *node, const struct setting_row *row,
                      struct error *error)
{
    switch (row->type) {
    case SETTING_BOOL:
        return setting_read_bool(node, row, &(bool){0}, error);
    case SETTING_NUMBER:
    case SETTING_SIZE:
        return setting_read_number(node, row, &(uint64_t){0}, error);
    case SETTING_SWITCH:
    case SETTING_CHOICE:
        return setting_read_choice(node, row, &(unsigned){0}, error);
    default:
        return true;
    }
}

bool setting_rows_check(const struct setting *node, const struct setting_row *rows,
                        struct error *error)
{
    for (; rows->key; rows++)
        if (!check_row(node, rows, error))
            return false;
    return true;
}

bool setting_is_given(const struct setting *node, const struct setting_row *row)
{
    return !is_absent(setting_at(node, row));
}

bool setting_is_disabled(const struct setting *section)
{
    bool enabled = true;
    (void)parse_bool(setting_find(section, "enabled"), &enabled, &(struct error){0});
    return !enabled;
}

bool values_agree(const char *one, const char *other)
{
    struct slice first = slice_trim(slice_of_string(one)), second = slice_of_string(other);
    unsigned words[2] = {0};
    uint64_t sizes[2] = {0};
    if (find_word(first, bool_words, &words[0]) && find_word(second, bool_words, &words[1]))
        return words[0] % 2 == words[1] % 2;
    if (size_from_text(first, &sizes[0]) && size_from_text(second, &sizes[1]))
        return sizes[0] == sizes[1];
    return slice_equal_nocase(first, second);
}
