/* The references of keywords and counters, from the tables that the program itself runs on. */
#include "sounder/keyword_table.h"
#include "words.h"

enum { NAME_WIDTH = 30 };

struct reference {
    const char *word;
    enum presentation presentation;
    struct text *out;
    const char *heading, *columns; /* of the part at hand */
    bool headed;
};

static void begin_part(struct reference *reference, const char *heading, const char *columns)
{
    reference->heading = heading;
    reference->columns = columns;
    reference->headed = false;
}

static void add_heading(struct reference *reference)
{
    struct text *out = reference->out;
    reference->headed = true;
    text_add_string(out, out->length ? "\n" : "");
    if (reference->presentation != AS_MARKDOWN) {
        add_inked(out, reference->presentation, INK_STRONG, reference->heading);
        text_add_char(out, '\n');
        return;
    }
    text_format(out, "## %s\n\n%s\n|", reference->heading, reference->columns);
    for (const char *at = reference->columns + 1; *at; at++)
        text_add_string(out, *at == '|' ? "---|" : "");
    text_add_char(out, '\n');
}

static void add_cell(struct text *out, const char *words)
{
    text_add_char(out, ' ');
    for (bool in_code = false; *words; words++) {
        in_code ^= *words == '`';
        text_add_string(out, *words == '|' || (!in_code && strchr("<*", *words)) ? "\\" : "");
        text_add_char(out, *words);
    }
    text_add_string(out, " |");
}

static void add_names(struct text *out, const char *names, const char *quote)
{
    for (struct slice rest = slice_of_string(names); rest.length;) {
        struct slice name = slice_split(&rest, ' ');
        text_format(out, "%s%.*s%s%s", quote, SLICE_FORMAT(name), quote, rest.length ? ", " : "");
    }
}

/* `aliases` is NULL in a table without that column. */
static void add_row(struct reference *reference, const char *name, const char *aliases,
                    const char *help)
{
    struct text *out = reference->out;
    const char *word = reference->word;
    if (word && !strcasestr(name, word) && !strcasestr(help, word) &&
        !(aliases && strcasestr(aliases, word)))
        return;
    if (reference->presentation == AS_JSON) {
        json_open_object(out, NULL);
        json_string(out, "name", name);
        json_string(out, "part", reference->heading);
        json_string(out, "help", help);
        json_open_array(out, "aliases");
        for (struct slice rest = slice_of_string(aliases ? aliases : ""); rest.length;)
            json_bytes(out, NULL, slice_split(&rest, ' '));
        json_close_array(out);
        json_close_object(out);
        return;
    }
    if (!reference->headed)
        add_heading(reference);
    if (reference->presentation == AS_MARKDOWN) {
        text_format(out, "| `%s` |", name);
        add_cell(out, help);
        if (aliases) {
            text_add_char(out, ' ');
            add_names(out, aliases, "`");
            text_add_string(out, " |");
        }
        text_add_char(out, '\n');
        return;
    }
    struct text words = {0};
    text_add_string(&words, help);
    if (aliases && *aliases) {
        text_add_string(&words, ". Also: ");
        add_names(&words, aliases, "");
    }
    if (strlen(name) >= NAME_WIDTH)
        text_format(out, "  %s\n", name);
    text_format(out, "  %-*s", NAME_WIDTH, strlen(name) < NAME_WIDTH ? name : "");
    add_wrapped(out, 2 + NAME_WIDTH, text_slice(&words));
    text_free(&words);
}

static void begin_reference(const struct reference *reference, const char *title,
                            const char *command, const char *introduction)
{
    if (reference->presentation == AS_JSON)
        json_open_array(reference->out, NULL);
    else if (reference->presentation == AS_MARKDOWN)
        text_format(reference->out,
                    "# %s\n\n<!-- Written by ./dev docs from the program's tables. -->\n\n%s\n"
                    "`sounder rules %s WORD` searches this page.\n",
                    title, introduction, command);
}

static void end_reference(const struct reference *reference)
{
    if (reference->presentation == AS_JSON)
        text_add_string(reference->out, "]\n");
}

void reference_keywords(const char *word, enum presentation presentation, struct text *out)
{
    struct reference reference = {word, presentation, .out = out};
    begin_reference(&reference, "Keywords", "keywords",
                    "The options that rules may use. A rule with any other is refused by name.");
    for (const struct keyword_family *const *family = keyword_families; *family; family++) {
        begin_part(&reference, (*family)->title, "| Keyword | Meaning | Also written |");
        for (size_t i = 0; i < (*family)->count; i++) {
            const struct keyword *keyword = &(*family)->keywords[i];
            add_row(&reference, keyword->name, keyword->aliases ? keyword->aliases : "",
                    keyword->help);
        }
    }
    begin_part(&reference, "Sticky buffers",
               "| Buffer | What the options after it see | Also written |");
    for (enum buffer at = BUFFER_PAYLOAD; at != BUFFER_NONE; at = buffer_next(at)) {
        const struct buffer_info *buffer = &buffer_table[at];
        if (!(buffer->flags & BUFFER_INTERNAL))
            add_row(&reference, buffer->name, buffer->aliases, buffer->help);
    }
    end_reference(&reference);
}

void reference_counters(const char *word, enum presentation presentation, struct text *out)
{
    static const char *const kinds[] = {
        [COUNTS_WORK] = "Ordinary work",
        [COUNTS_ANOMALY] = "Anomalies, in traffic that was still inspected",
        [COUNTS_SKIPPED] = "Not inspected, as the settings ask or the traffic dictates",
        [COUNTS_LOSS] = "Lost to a limit or a failure",
        [COUNTS_MEMCAP] = "Lost at a memory cap, after which runs may differ",
    };
    struct reference reference = {word, presentation, .out = out};
    begin_reference(&reference, "Counters", "counters",
                    "The counts in the closing summary and in `stats` events.");
    for (enum counter_kind kind = 0; kind < COUNT_OF(kinds); kind++) {
        begin_part(&reference, kinds[kind], "| Counter | What it counts |");
        for (enum counter counter = counter_next(COUNTER_NONE); counter;
             counter = counter_next(counter))
            if (counter_table[counter].kind == kind)
                add_row(&reference, counter_table[counter].name, NULL, counter_table[counter].help);
    }
    end_reference(&reference);
}
