/* A buffer as rows of text or of hexadecimal. Only the rows around its marks are shown. */
#include <stdlib.h>

#include "inquiry.h"

enum { TEXT_COLUMNS = 80, HEX_BYTES = 16, FEW_ROWS = 8, MOST_ROWS = 32 };

/* A later one covers an earlier one. */
enum mark { MARK_NONE, MARK_SEARCHED, MARK_STRAY, MARK_MATCHED };

static const struct {
    char sign;
    enum ink ink;
    const char *meaning;
} marks[] = {
    [MARK_NONE] = {' ', INK_PLAIN, ""},
    [MARK_SEARCHED] = {'~', INK_BAD, "where the option that failed looked"},
    [MARK_STRAY] = {'!', INK_NOTABLE, "its content"},
    [MARK_MATCHED] = {'^', INK_GOOD, "matched"},
};

struct excerpt {
    struct slice bytes;
    uint8_t *marks; /* one for each byte */
    bool as_text;
    enum presentation presentation;
    struct text *out;
    struct text signs; /* under the row at hand */
    enum mark inked;
    unsigned shown; /* a bit for each mark */
};

static bool is_plain(uint8_t byte)
{
    return byte >= ' ' && byte < 0x7f;
}

static bool looks_like_text(struct slice bytes)
{
    size_t odd = 0;
    for (size_t i = 0; i < bytes.length; i++)
        odd += !is_plain(bytes.data[i]) && !ascii_is_space(bytes.data[i]);
    return odd * 8 <= bytes.length;
}

static void mark_range(struct excerpt *excerpt, struct step_range range, enum mark mark)
{
    for (size_t at = range.start; at < MIN_OF(range.end, excerpt->bytes.length); at++)
        excerpt->marks[at] = MAX_OF(excerpt->marks[at], (uint8_t)mark);
}

static void mark_all(struct excerpt *excerpt, const struct exhibit *exhibit)
{
    const struct section_trace *trace = &exhibit->trace;
    for (uint32_t step = 0; step < trace->passed && exhibit_places(exhibit, step); step++)
        mark_range(excerpt, trace->matched[step], MARK_MATCHED);
    if (exhibit_failed(exhibit) && exhibit_places(exhibit, trace->passed))
        mark_range(excerpt, trace->searched, MARK_SEARCHED);
    mark_range(excerpt, exhibit->stray, MARK_STRAY);
}

struct glyph {
    char text[5];
};

static struct glyph hex_glyph(const char *prefix, uint8_t byte)
{
    struct glyph glyph = {0};
    size_t at = strlen(prefix);
    memcpy(glyph.text, prefix, at);
    glyph.text[at] = "0123456789abcdef"[byte >> 4];
    glyph.text[at + 1] = "0123456789abcdef"[byte & 15];
    return glyph;
}

static struct glyph text_glyph(uint8_t byte)
{
    size_t escape = slice_find_byte(SLICE("\r\n\t\\"), byte);
    if (escape != SLICE_NOT_FOUND)
        return (struct glyph){{'\\', "rnt\\"[escape]}};
    return is_plain(byte) ? (struct glyph){{(char)byte}} : hex_glyph("\\x", byte);
}

static size_t row_end(const struct excerpt *excerpt, size_t start)
{
    if (!excerpt->as_text)
        return MIN_OF(start + HEX_BYTES, excerpt->bytes.length);
    size_t end = start;
    for (size_t columns = 0; end < excerpt->bytes.length && columns < TEXT_COLUMNS;) {
        uint8_t byte = excerpt->bytes.data[end++];
        columns += byte == '\n' ? TEXT_COLUMNS : strlen(text_glyph(byte).text);
    }
    return end;
}

static void put(struct excerpt *excerpt, const char *glyph, enum mark mark)
{
    if (mark != excerpt->inked)
        add_ink(excerpt->out, excerpt->presentation, marks[mark].ink);
    excerpt->inked = mark;
    excerpt->shown |= 1U << mark;
    text_add_string(excerpt->out, glyph);
    for (; *glyph; glyph++)
        text_add_char(&excerpt->signs, marks[mark].sign);
}

static void put_bytes(struct excerpt *excerpt, size_t start, size_t end)
{
    for (size_t at = start; !excerpt->as_text && at < start + HEX_BYTES; at++) {
        if (at < end)
            put(excerpt, hex_glyph("", excerpt->bytes.data[at]).text, excerpt->marks[at]);
        put(excerpt, at < end ? " " : "   ", MARK_NONE);
        put(excerpt, (at - start) % 8 == 7 ? " " : "", MARK_NONE);
    }
    for (size_t at = start; at < end; at++) {
        uint8_t byte = excerpt->bytes.data[at];
        struct glyph glyph = excerpt->as_text
                                 ? text_glyph(byte)
                                 : (struct glyph){{(char)(is_plain(byte) ? byte : '.')}};
        put(excerpt, glyph.text, excerpt->marks[at]);
    }
    put(excerpt, "", MARK_NONE);
}

static void print_row(struct excerpt *excerpt, int indent, uint64_t origin, size_t start,
                      size_t end)
{
    struct text *out = excerpt->out, *signs = &excerpt->signs;
    add_ink(out, excerpt->presentation, INK_FAINT);
    text_format(out, "%*s%7llu | ", indent, "", (unsigned long long)origin + start);
    add_ink(out, excerpt->presentation, INK_PLAIN);
    signs->length = 0;
    put_bytes(excerpt, start, end);
    text_add_char(out, '\n');
    while (signs->length && signs->data[signs->length - 1] == ' ')
        signs->length--;
    if (signs->length && excerpt->presentation == AS_TEXT)
        text_format(out, "%*s | %.*s\n", indent + 7, "", SLICE_FORMAT(text_slice(signs)));
}

/* Whether a mark begins or ends in these bytes. */
static bool has_edge(const struct excerpt *excerpt, size_t start, size_t end)
{
    for (size_t at = start; at < end; at++)
        if (excerpt->marks[at] != (at ? excerpt->marks[at - 1] : MARK_NONE))
            return true;
    return false;
}

static void print_gap(const struct excerpt *excerpt, int indent, size_t length)
{
    if (!length)
        return;
    add_ink(excerpt->out, excerpt->presentation, INK_FAINT);
    text_format(excerpt->out, "%*s : ", indent + 7, "");
    add_count(excerpt->out, length, "more byte");
    add_ink(excerpt->out, excerpt->presentation, INK_PLAIN);
    text_add_char(excerpt->out, '\n');
}

static void print_legend(const struct excerpt *excerpt, int indent)
{
    if (!(excerpt->shown & (1U << MARK_SEARCHED | 1U << MARK_STRAY)))
        return;
    text_format(excerpt->out, "%*s", indent + 7, "");
    for (enum mark mark = MARK_SEARCHED; mark <= MARK_MATCHED; mark++) {
        if (!(excerpt->shown >> mark & 1))
            continue;
        text_add_string(excerpt->out, "   ");
        if (excerpt->presentation == AS_TEXT)
            text_format(excerpt->out, "%c ", marks[mark].sign);
        add_inked(excerpt->out, excerpt->presentation, marks[mark].ink, marks[mark].meaning);
    }
    text_add_char(excerpt->out, '\n');
}

static bool is_short(const struct excerpt *excerpt)
{
    size_t at = 0;
    for (size_t rows = 0; rows < FEW_ROWS; rows++)
        at = row_end(excerpt, at);
    return at == excerpt->bytes.length;
}

void excerpt_print(const struct exhibit *exhibit, size_t indent, enum presentation presentation,
                   struct text *out)
{
    struct slice bytes = text_slice(&exhibit->bytes);
    struct excerpt excerpt = {bytes, must_allocate(bytes.length + 1, 1), looks_like_text(bytes),
                              presentation, .out = out};
    mark_all(&excerpt, exhibit);
    /* With no place that stands out, the start is shown. */
    size_t leading = is_short(&excerpt)                    ? FEW_ROWS
                     : has_edge(&excerpt, 1, bytes.length) ? 0
                                                           : FEW_ROWS / 2;
    size_t printed = 0, rows = 0;
    for (size_t previous = 0, start = 0; start < bytes.length && rows < MOST_ROWS;) {
        size_t end = row_end(&excerpt, start);
        if (rows < leading || has_edge(&excerpt, previous, row_end(&excerpt, end))) {
            print_gap(&excerpt, (int)indent, start - printed);
            print_row(&excerpt, (int)indent, exhibit->origin, start, end);
            printed = end;
            rows++;
        }
        previous = start;
        start = end;
    }
    print_gap(&excerpt, (int)indent, bytes.length - printed);
    print_legend(&excerpt, (int)indent);
    text_free(&excerpt.signs);
    free(excerpt.marks);
}
