#include "flags.h"

#include "sounder/text.h"

enum { HELP_COLUMN = 30, MOST_NUMBERS = 4096 };

static void print_flag(const struct flag *flag)
{
    struct text left = {0};
    if (flag->letter)
        text_format(&left, "-%c%s", flag->letter, flag->name ? ", " : "");
    if (flag->name)
        text_format(&left, "--%s", flag->name);
    if (flag->value && flag->value[0] == '[')
        text_format(&left, "[=%s", flag->value + 1);
    else if (flag->value)
        text_format(&left, " %s", flag->value);
    (void)printf("  %-*.*s %s\n", HELP_COLUMN - 3, SLICE_FORMAT(text_slice(&left)), flag->help);
    text_free(&left);
}

static void print_help(const struct command_line *line)
{
    (void)printf("%s\n", line->usage);
    for (size_t i = 0; i < line->group_count; i++) {
        (void)printf("\n%s:\n", line->groups[i].title);
        for (const struct flag *flag = line->groups[i].flags; flag->help; flag++)
            print_flag(flag);
    }
    if (line->more_help)
        line->more_help(stdout);
}

static bool read_number(const struct flag *flag, struct slice text, unsigned *value,
                        struct error *error)
{
    uint64_t number = 0;
    if (!slice_to_number(text, 10, &number) || number < flag->least || number > flag->most)
        return error_set(error, "expected a number from %u to %u, not \"%.*s\"", flag->least,
                         flag->most, SLICE_FORMAT(text));
    *value = (unsigned)number;
    return true;
}

static bool read_numbers(const struct flag *flag, struct slice rest, number_list *list,
                         struct error *error)
{
    do {
        struct slice upper = slice_split(&rest, ',');
        bool is_range = slice_find_byte(upper, '-') != SLICE_NOT_FOUND;
        struct slice lower = slice_split(&upper, '-');
        unsigned first = 0, last = 0;
        if (!read_number(flag, lower, &first, error) ||
            !read_number(flag, is_range ? upper : lower, &last, error))
            return false;
        if (last < first || last - first + list->count >= MOST_NUMBERS)
            return error_set(error, "%u-%u is not a usable range", first, last);
        for (unsigned number = first; number - first <= last - first; number++)
            *ARRAY_PUSH(list) = number;
    } while (rest.length);
    return true;
}

bool flag_apply(const struct flag *flag, void *target, const char *value, struct error *error)
{
    void *member = (char *)target + flag->offset;
    switch (flag->type) {
    case FLAG_SWITCH:
        *(bool *)member = true;
        return true;
    case FLAG_STRING:
        *(const char **)member = value;
        return true;
    case FLAG_STRINGS:
        *ARRAY_PUSH((string_list *)member) = value;
        return true;
    case FLAG_NUMBER:
        return read_number(flag, slice_of_string(value ? value : ""), member, error);
    case FLAG_NUMBERS:
        return read_numbers(flag, slice_of_string(value ? value : ""), member, error);
    default:
        return flag->apply(target, value, error);
    }
}

struct parsing {
    const struct command_line *line;
    char **next, **end;
    struct error error;
};

static bool value_fits(const struct parsing *parsing, const struct flag *flag, const char *attached)
{
    const char *value = attached ? attached : parsing->next < parsing->end ? *parsing->next : "";
    return flag->type != FLAG_BEFORE_DIGITS || (value[0] && !value[strspn(value, "0123456789:")]);
}

/* `name` is a letter or a long name; `attached` is the value in the same word, or NULL. */
static bool take_flag(struct parsing *parsing, struct slice name, bool is_letter,
                      const char **attached)
{
    const char *dashes = is_letter ? "-" : "--";
    for (size_t i = 0; i < parsing->line->group_count; i++) {
        const struct flag_group *group = &parsing->line->groups[i];
        for (const struct flag *flag = group->flags; flag->help; flag++) {
            if (is_letter
                    ? flag->letter != (char)name.data[0] || !value_fits(parsing, flag, *attached)
                    : !flag->name || !slice_equal(name, slice_of_string(flag->name)))
                continue;
            const char *value = flag->value ? *attached : NULL;
            if (flag->value && !value && flag->value[0] != '[') {
                if (parsing->next == parsing->end)
                    return error_set(&parsing->error, "%s%.*s needs a value: %s", dashes,
                                     SLICE_FORMAT(name), flag->value);
                value = *parsing->next++;
            }
            if (flag->value)
                *attached = NULL;
            return flag_apply(flag, group->target, value, &parsing->error) ||
                   error_prefix(&parsing->error, "%s%.*s: ", dashes, SLICE_FORMAT(name));
        }
    }
    return error_set(&parsing->error, "unknown option %s%.*s", dashes, SLICE_FORMAT(name));
}

static bool take_word(struct parsing *parsing, const char *word)
{
    if (word[1] == '-') {
        const char *equals = strchr(word, '='), *attached = equals ? equals + 1 : NULL;
        struct slice name = slice_of(word + 2, strcspn(word + 2, "="));
        return take_flag(parsing, name, false, &attached) &&
               (!attached ||
                error_set(&parsing->error, "--%.*s takes no value", SLICE_FORMAT(name)));
    }
    for (const char *letter = word + 1; letter;) {
        const char *rest = letter[1] ? letter + 1 : NULL;
        if (!take_flag(parsing, slice_of(letter, 1), true, &rest))
            return false;
        letter = rest;
    }
    return true;
}

enum exit_status command_line_refuse(const struct command_line *line, const char *why)
{
    log_error("%s; see %s --help", why, line->name);
    return STATUS_USAGE;
}

bool command_line_parse(const struct command_line *line, int argc, char **argv,
                        enum exit_status *status)
{
    struct parsing parsing = {.line = line, .next = argv + 1, .end = argv + argc};
    bool flags_ended = false, good = true;
    while (good && parsing.next < parsing.end) {
        const char *word = *parsing.next++;
        if (flags_ended || word[0] != '-' || !word[1]) {
            good = line->operands || error_set(&parsing.error, "unexpected argument \"%s\"", word);
            if (line->operands)
                *ARRAY_PUSH(line->operands) = word;
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            print_help(line);
            *status = STATUS_DONE;
            return false;
        } else {
            good = take_word(&parsing, word);
        }
    }
    if (!good)
        *status = command_line_refuse(line, parsing.error.text);
    return good;
}
