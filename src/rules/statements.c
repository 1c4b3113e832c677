#include <stdlib.h>

#include "loader.h"

static struct slice trim_end(struct slice text)
{
    while (text.length && ascii_is_space(text.data[text.length - 1]))
        text.length--;
    return text;
}

static bool ends_with(struct slice text, uint8_t byte)
{
    return text.length && text.data[text.length - 1] == byte;
}

static struct slice take_line(struct statement_reader *reader)
{
    reader->line++;
    return trim_end(slice_split(&reader->rest, '\n'));
}

/* Snort 3 also has comments from a line `#begin` to a line `#end`. */
static void skip_comment_block(struct statement_reader *reader)
{
    while (reader->rest.length)
        if (is_word(slice_trim(take_line(reader)), "#end"))
            return;
    reader->in_comment = true;
}

static bool take_code_line(struct statement_reader *reader, struct slice *line)
{
    while (reader->rest.length) {
        *line = take_line(reader);
        struct slice code = slice_trim(*line);
        if (code.length && (code.data[0] != '#' || reader->in_comment))
            return true;
        if (reader->dialect == DIALECT_SNORT3 && is_word(code, "#begin"))
            skip_comment_block(reader);
    }
    return false;
}

size_t quoted_length(struct slice value)
{
    size_t at = 0;
    while (at < value.length && (value.data[at] == '!' || ascii_is_space(value.data[at])))
        at++;
    if (at == value.length || value.data[at] != '"')
        return 0;
    for (at++; at < value.length; at += value.data[at] == '\\' ? 2 : 1)
        if (value.data[at] == '"')
            return at + 1;
    return 0;
}

/* Comments turn into spaces, so that columns stay as they are in the file. */
static void blank_comments(struct statement_reader *reader, char *line, size_t length)
{
    bool quoted = false, between_words = true;
    for (size_t at = 0; at < length; at++) {
        struct slice rest = slice_of(line + at, length - at);
        if (reader->in_comment) {
            reader->in_comment = !slice_starts_with(rest, SLICE("*/"));
            memset(line + at, ' ', reader->in_comment ? 1 : 2);
        } else if (quoted) {
            quoted = line[at] != '"';
            at += line[at] == '\\';
        } else if (between_words && line[at] == '#') {
            memset(line + at, ' ', rest.length);
        } else if (between_words && slice_starts_with(rest, SLICE("/*"))) {
            reader->in_comment = true;
            memset(line + at++, ' ', 2);
        } else {
            quoted = line[at] == '"';
            between_words = ascii_is_space(rest.data[0]) || line[at] == ';' || line[at] == '(';
        }
    }
}

static void append_line(struct statement_reader *reader, struct slice line)
{
    struct text *joined = &reader->joined;
    size_t start = joined->length;
    *ARRAY_PUSH(&reader->starts) = (struct line_start){(uint32_t)start, reader->line};
    text_add(joined, line);
    if (reader->dialect == DIALECT_SNORT3)
        blank_comments(reader, joined->data + start, line.length);
    joined->length = start + trim_end(slice_of(joined->data + start, line.length)).length;
}

/* A rule that lacks its `)` must not swallow the next one. */
static bool take_next_part(struct statement_reader *reader, struct slice *line)
{
    struct slice rest = reader->rest;
    uint32_t number = reader->line;
    if (take_code_line(reader, line) && (reader->in_comment || !begins_with_action(*line)))
        return true;
    reader->rest = rest;
    reader->line = number;
    return false;
}

static void join_lines(struct statement_reader *reader, struct slice line)
{
    struct text *joined = &reader->joined;
    joined->length = 0;
    for (bool more = true, runs_on = false; more;) {
        append_line(reader, line);
        if (reader->starts.count == 1)
            runs_on = reader->dialect == DIALECT_SNORT3 && begins_with_action(text_slice(joined));
        if (ends_with(text_slice(joined), '\\')) {
            joined->length--;
            more = take_code_line(reader, &line);
        } else {
            more = runs_on && !ends_with(text_slice(joined), ')') && take_next_part(reader, &line);
            reader->ran_on |= more;
            text_add_char(joined, ' ');
        }
    }
    reader->text = trim_end(text_slice(joined));
}

static bool stands_alone(const struct statement_reader *reader, struct slice line)
{
    if (reader->dialect != DIALECT_SNORT3)
        return !ends_with(line, '\\');
    return ends_with(line, ')') && !reader->in_comment &&
           slice_find_byte(line, '#') == SLICE_NOT_FOUND &&
           slice_find_byte(line, '*') == SLICE_NOT_FOUND;
}

bool statement_next(struct statement_reader *reader)
{
    struct slice line;
    while (take_code_line(reader, &line)) {
        reader->starts.count = 0;
        reader->ran_on = false;
        reader->is_copy = !stands_alone(reader, line);
        if (reader->is_copy) {
            join_lines(reader, line);
        } else {
            *ARRAY_PUSH(&reader->starts) = (struct line_start){0, reader->line};
            reader->text = line;
        }
        if (reader->text.length)
            return true;
    }
    return false;
}

void statement_locate(const struct statement_reader *reader, size_t offset, uint32_t *line,
                      uint32_t *column)
{
    const struct line_start *start = &reader->starts.items[reader->starts.count - 1];
    while (start->offset > offset)
        start--;
    *line = start->line;
    *column = (uint32_t)(offset - start->offset + 1);
}

void statement_reader_free(struct statement_reader *reader)
{
    free(reader->starts.items);
    text_free(&reader->joined);
}

static size_t find_semicolon(struct slice text, size_t from)
{
    for (;;) {
        size_t found = slice_find_byte(slice_from(text, from), ';');
        if (found == SLICE_NOT_FOUND)
            return found;
        from += found;
        if (!from || text.data[from - 1] != '\\')
            return from;
        from++;
    }
}

/* Only Snort 3 allows a bare semicolon between quotes. */
static size_t find_option_end(struct slice text, enum dialect dialect)
{
    size_t end = find_semicolon(text, 0);
    if (dialect != DIALECT_SNORT3)
        return end;
    size_t colon = slice_find_byte(slice_head(text, end), ':');
    if (colon == SLICE_NOT_FOUND)
        return end;
    return find_semicolon(text, colon + 1 + quoted_length(slice_from(text, colon + 1)));
}

enum option_result option_next(struct slice *rest, enum dialect dialect, struct option *option)
{
    while (rest->length && (ascii_is_space(rest->data[0]) || rest->data[0] == ';'))
        *rest = slice_from(*rest, 1);
    if (rest->length && rest->data[0] == ')') {
        *rest = slice_trim(slice_from(*rest, 1));
        bool ended = !rest->length || rest->data[0] == '#' || slice_equal(*rest, SLICE(";"));
        return ended ? OPTIONS_END : OPTIONS_TRAILING_TEXT;
    }
    size_t end = find_option_end(*rest, dialect);
    if (end == SLICE_NOT_FOUND) {
        if (!ends_with(*rest, ')'))
            return OPTIONS_UNCLOSED;
        end = rest->length - 1;
    }
    struct slice whole = trim_end(slice_head(*rest, end));
    *rest = slice_from(*rest, end);
    struct slice value = whole;
    struct slice name = slice_split(&value, ':');
    *option = (struct option){whole, trim_end(name), slice_trim(value), name.length < whole.length};
    return OPTION_FOUND;
}
