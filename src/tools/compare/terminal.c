/* A study for a terminal. */
#include <math.h>

#include "present.h"

enum { LINE_WIDTH = 96, INDENT = 2, GUTTER = 2, BAR_CELLS = 30 };

static const char BOLD[] = "\033[1m", DIM[] = "\033[2m", RED[] = "\033[1;31m", GREEN[] = "\033[32m",
                  YELLOW[] = "\033[33m", CYAN[] = "\033[36m", PLAIN[] = "\033[0m";

struct screen {
    struct text *out;
    bool colour;
};

static void set_style(struct screen screen, const char *style)
{
    if (screen.colour)
        text_add_string(screen.out, style);
}

static int columns_of(struct slice text)
{
    int columns = 0;
    for (size_t i = 0; i < text.length; i++)
        columns += (text.data[i] & 0xc0) != 0x80;
    return columns;
}

static void add_title(struct screen screen, const char *title)
{
    text_add_char(screen.out, '\n');
    set_style(screen, BOLD);
    text_add_string(screen.out, title);
    set_style(screen, PLAIN);
    text_add_char(screen.out, '\n');
}

/* Wraps the words, and empties them. */
static void add_paragraph(struct screen screen, const char *style, int indent, struct text *words)
{
    int column = indent;
    set_style(screen, style);
    text_format(screen.out, "%*s", indent, "");
    for (struct slice rest = text_slice(words); rest.length;) {
        struct slice word = slice_split(&rest, ' ');
        if (column > indent && column + 1 + columns_of(word) > LINE_WIDTH) {
            text_format(screen.out, "\n%*s", indent, "");
            column = indent;
        } else if (column > indent) {
            text_add_char(screen.out, ' ');
            column++;
        }
        text_add(screen.out, word);
        column += columns_of(word);
    }
    set_style(screen, PLAIN);
    text_add_char(screen.out, '\n');
    words->length = 0;
}

static void add_row(struct screen screen, const struct table *table, const struct row *row,
                    const int widths[MOST_COLUMNS])
{
    int owed = INDENT;
    for (unsigned column = 0; column < row->count; column++) {
        int padding = widths[column] - columns_of(slice_of_string(row->cells[column]));
        bool words = table->words >> column & 1;
        text_format(screen.out, "%*s%s", owed + (words ? 0 : padding), "", row->cells[column]);
        owed = GUTTER + (words ? padding : 0);
    }
}

static void add_table(struct screen screen, const char *title, struct table table)
{
    int widths[MOST_COLUMNS] = {0};
    const struct row *rows = table.rows.items;
    for (size_t i = 0; i < table.rows.count; i++)
        for (unsigned column = 0; column < rows[i].count; column++)
            widths[column] =
                MAX_OF(widths[column], columns_of(slice_of_string(rows[i].cells[column])));
    for (size_t i = 0; i < table.rows.count; i++) {
        if (!i)
            add_title(screen, title);
        if (rows[i].begins_group)
            text_add_char(screen.out, '\n');
        set_style(screen, !i ? DIM : rows[i].best ? CYAN : "");
        add_row(screen, &table, &rows[i], widths);
        set_style(screen, PLAIN);
        text_add_char(screen.out, '\n');
    }
    if (table.note.length) {
        text_add_char(screen.out, '\n');
        add_paragraph(screen, DIM, INDENT, &table.note);
    }
    table_free(&table);
}

static void add_bar(struct screen screen, double fraction)
{
    static const char *const blocks[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    long eighths = lround(fraction * BAR_CELLS * 8);
    set_style(screen, CYAN);
    for (int cell = 0; cell < BAR_CELLS; cell++, eighths -= 8)
        text_add_string(screen.out, blocks[MIN_OF(MAX_OF(eighths, 0), 8)]);
    set_style(screen, PLAIN);
}

static void add_flows(struct screen screen, const struct trace_description *trace)
{
    enum { MOMENTS_A_CELL = 2 };
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    if (!trace->most_at_once || !trace->moment_count)
        return;
    add_title(screen, "Flows at once");
    text_format(screen.out, "%*s", INDENT, "");
    set_style(screen, CYAN);
    for (size_t i = 0; i < trace->moment_count; i += MOMENTS_A_CELL) {
        uint64_t most = MAX_OF(trace->moments[i].most_at_once, trace->moments[i + 1].most_at_once);
        text_add_string(screen.out,
                        blocks[(8 * most + trace->most_at_once - 1) / trace->most_at_once]);
    }
    set_style(screen, PLAIN);
    text_format(screen.out, "  up to %s, over %.3g s\n", grouped((double)trace->most_at_once).text,
                trace->moments[trace->moment_count - 1].seconds);
}

static void add_phases(struct screen screen, const struct study *study)
{
    double largest = 1.0 / PHASES;
    for (enum phase phase = 0; phase < PHASES; phase++)
        largest = fmax(largest, study->phases[phase]);
    add_title(screen, "Where one thread's time goes");
    for (enum phase phase = 0; phase < PHASES; phase++) {
        text_format(screen.out, "  %-9s%5.1f%%  ", phase_table[phase].name,
                    100 * study->phases[phase]);
        add_bar(screen, study->phases[phase] / largest);
        set_style(screen, DIM);
        text_format(screen.out, "  %s", phase_table[phase].help);
        set_style(screen, PLAIN);
        text_add_char(screen.out, '\n');
    }
}

void study_text(const struct study *study, bool colour, struct text *out)
{
    const struct screen screen = {out, colour};
    struct text words = {0};
    set_style(screen, BOLD);
    text_add_printable(out, slice_of_string(study->options->trace_name));
    set_style(screen, PLAIN);
    text_add_char(out, '\n');
    say_size(study, &words);
    add_paragraph(screen, "", INDENT, &words);
    say_flows(study, &words);
    add_paragraph(screen, "", INDENT, &words);

    add_flows(screen, &study->trace);
    add_phases(screen, study);
    add_table(screen, "Processor and memory", table_of_memory(study));
    add_table(screen, "Measured", table_of_measurements(study));
    add_table(screen, "Matchers", table_of_matchers(study));
    add_table(screen, "Predicted, not measured", table_of_predictions(study));

    text_add_char(out, '\n');
    say_agreement(study, &words);
    add_paragraph(screen, study->dissenter ? RED : GREEN, 0, &words);
    for (enum doubt doubt = 0; doubt < DOUBTS; doubt++)
        if (say_doubt(study, doubt, &words))
            add_paragraph(screen, YELLOW, 0, &words);
    say_recommendation(study, &words);
    add_paragraph(screen, BOLD, 0, &words);
    text_free(&words);
}
