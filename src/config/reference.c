/* Writes the reference of settings from the catalog. */
#include <inttypes.h>
#include <stdlib.h>

#include "keys.h"

static void add_choices(const char *const *choices, struct text *out)
{
    for (size_t i = 0; choices[i]; i++)
        text_format(out, "%s`%s`", i ? ", " : "", choices[i]);
}

static void add_values(const struct setting_row *row, struct text *out)
{
    static const char *const kinds[] = {[SETTING_BOOL] = "`yes`, `no`",
                                        [SETTING_SWITCH] = "`yes`, `no`, ",
                                        [SETTING_NUMBER] = "",
                                        [SETTING_SIZE] = "A size",
                                        [SETTING_CHOICE] = "",
                                        [SETTING_TEXT] = "Text",
                                        [SETTING_LIST] = "A list or a map",
                                        [SETTING_FIXED] = "Only the default"};
    text_add_string(out,
                    row->type == SETTING_LIST && row->choices ? "A list of " : kinds[row->type]);
    if (row->choices)
        add_choices(row->choices, out);
    else if (row->type == SETTING_NUMBER && row->most >= INT64_MAX)
        text_format(out, "%" PRIu64 " or more", row->least);
    else if (row->type == SETTING_NUMBER)
        text_format(out, "%" PRIu64 " to %" PRIu64, row->least, row->most);
    else if (row->most)
        text_format(out, " from `%s` to `%s`", size_to_text(row->least).text,
                    size_to_text(row->most).text);
}

static void add_row(const struct setting_row *row, struct text *out)
{
    text_format(out, "| `%s` | ", row->key);
    add_values(row, out);
    text_add_string(out, " | ");
    if (row->preset)
        text_format(out, "`%s` ", row->preset);
    text_format(out, "| %s |\n", row->help);
}

void catalog_describe(const struct catalog *catalog, struct text *out)
{
    const char *section = NULL, *place = "";
    for (size_t i = 0; i < catalog->tables.count; i++) {
        const struct listed_table *listed = &catalog->tables.items[i];
        bool begins = listed->section != section;
        if (begins)
            text_format(out, "\n## %s\n", listed->section);
        if (begins || strcmp(place, listed->table.place) != 0) {
            if (listed->table.place[0])
                text_format(out, "\nThese are under `%s`.\n", listed->table.place);
            text_add_string(out, "\n| Key | Values | Default | Meaning |\n|---|---|---|---|\n");
        }
        section = listed->section;
        place = listed->table.place;
        for (const struct setting_row *row = listed->table.rows; row->key; row++)
            add_row(row, out);
    }
    text_add_string(out, "\n## Irrelevant keys\n\nThese tune parts of Suricata that Sounder does "
                         "not have, and are ignored without a warning.\n\n");
    for (size_t i = 0; i < catalog->irrelevant.count; i++)
        for (struct slice rest = slice_of_string(catalog->irrelevant.items[i]); rest.length;) {
            struct slice key = slice_split(&rest, ' ');
            text_format(out, "- `%.*s`\n", SLICE_FORMAT(key));
        }
}

const char *catalog_default(const struct catalog *catalog, const char *dotted_key)
{
    char *steps = must_copy_string(dotted_key);
    const struct key *key = &catalog->root;
    for (char *rest = steps; key && rest;)
        key = key_child(key, strsep(&rest, "."));
    free(steps);
    return key && key->row ? key->row->preset : NULL;
}
