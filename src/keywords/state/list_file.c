#include <sys/stat.h>
#include <unistd.h>

#include "lists.h"
#include "sounder/common_settings.h"
#include "sounder/settings.h"

enum { MOST_NAMED_LINES = 10 };

const char *list_path(struct rule_builder *builder, struct slice folder, struct slice name)
{
    struct text path = {0};
    if (folder.length && !slice_starts_with(name, SLICE("/"))) {
        text_add(&path, folder);
        if (folder.data[folder.length - 1] != '/')
            text_add_char(&path, '/');
    }
    text_add(&path, name);
    const char *joined = arena_string(builder->arena, text_slice(&path));
    text_free(&path);
    return joined;
}

const char *list_find(struct rule_builder *builder, struct slice name)
{
    const char *rules = builder->rule && builder->rule->file ? builder->rule->file : "";
    const char *slash = strrchr(rules, '/');
    const char *folder =
        setting_read_text(settings_root(builder->settings), &common_rows[COMMON_RULE_PATH]);
    const char *beside =
        list_path(builder, slice_of(rules, slash ? (size_t)(slash - rules) + 1 : 0), name);
    if (!folder || access(beside, F_OK) == 0)
        return beside;
    const char *other = list_path(builder, slice_of_string(folder), name);
    return access(other, F_OK) == 0 ? other : beside;
}

static bool is_separator(uint8_t byte)
{
    return byte == ',' || byte == ';' || byte == '\t';
}

struct slice list_field(struct slice *line)
{
    struct slice rest = slice_trim(*line);
    size_t end = 0;
    while (end < rest.length && !is_separator(rest.data[end]))
        end++;
    struct slice field = slice_trim(slice_head(rest, end));
    *line = slice_from(rest, end + 1);
    bool quoted = field.length >= 2 && field.data[0] == '"' && field.data[field.length - 1] == '"';
    return quoted ? slice_trim(slice_of(field.data + 1, field.length - 2)) : field;
}

bool list_number(struct slice field, uint64_t most, uint64_t *number)
{
    uint64_t fraction = 0;
    return slice_to_number(slice_split(&field, '.'), 10, number) && *number <= most &&
           (!field.length || (slice_to_number(field, 10, &fraction) && !fraction));
}

bool list_decode_hex(struct slice digits, size_t length, uint8_t *bytes)
{
    if (digits.length != 2 * length)
        return false;
    for (size_t i = 0; i < length; i++) {
        int high = ascii_hex_value(digits.data[2 * i]),
            low = ascii_hex_value(digits.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

/* Empty for a comment, or for a spreadsheet's empty row. */
static struct slice content_of(struct slice line)
{
    for (size_t at = 0; at < line.length; at++)
        if (line.data[at] == '#' && (!at || ascii_is_space(line.data[at - 1])))
            line = slice_head(line, at);
    for (struct slice rest = line; rest.length;)
        if (list_field(&rest).length)
            return slice_trim(line);
    return SLICE("");
}

static bool add_lines(struct rule_builder *builder, const char *path, struct slice text,
                      enum list_need need, list_adder *add, void *list)
{
    struct bad_line {
        uint32_t number;
        const char *expected;
    } named[MOST_NAMED_LINES];
    size_t good = 0, bad = 0;
    for (uint32_t number = 1; text.length; number++) {
        struct slice line = content_of(slice_split(&text, '\n'));
        const char *expected = line.length ? add(list, line) : NULL;
        if (expected && bad < MOST_NAMED_LINES)
            named[bad] = (struct bad_line){number, expected};
        bad += expected != NULL;
        good += line.length && !expected;
    }
    if (!bad && !good)
        log_warning("the list %s is empty", path);
    if (bad && !good && need == LIST_ONE_GOOD_LINE)
        return error_set(builder->error, "%s:%u: expected %s, which no line of the list has", path,
                         named[0].number, named[0].expected);
    for (size_t i = 0; i < bad; i++) {
        struct bad_line line = i < MOST_NAMED_LINES ? named[i] : (struct bad_line){0};
        builder_skip_list_line(builder, path, line.number, line.expected);
    }
    return true;
}

bool list_read(struct rule_builder *builder, const char *path, enum list_need need, list_adder *add,
               void *list)
{
    struct stat status;
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > LIST_MAX_BYTES))
        return error_set(builder->error, "%s is not a regular file of at most 1 GiB", path);
    struct text text = {0};
    bool read = builder_read_file(builder, path, LIST_MAX_BYTES, &text) &&
                add_lines(builder, path, text_slice(&text), need, add, list);
    text_free(&text);
    return read;
}
