/* `--list-keywords`, in the forms that tools for Suricata read. Each spelling is an entry. */
#include "sounder/keyword_table.h"
#include "words.h"

enum listing_form { LIST_SHORT, LIST_ALL, LIST_CSV, LIST_ONE };

struct listing {
    enum listing_form form;
    const char *choice, *manual;
    struct text *out;
    struct names listed;
};

struct entry {
    const char *help, *app;
    bool no_option;
    const char *kind; /* or NULL */
};

static void add_features(struct text *out, struct entry entry, const char *separator)
{
    text_add_string(out, entry.no_option ? "No option" : "");
    text_add_string(out, entry.no_option && entry.kind ? separator : "");
    text_add_string(out, entry.kind ? entry.kind : entry.no_option ? "" : "none");
}

static void add_entry(struct listing *listing, struct slice name, struct entry entry)
{
    struct text *out = listing->out;
    size_t known = listing->listed.list.count;
    if (names_intern(&listing->listed, name) < known)
        return;
    if (listing->form == LIST_SHORT) {
        text_format(out, "- %.*s\n", SLICE_FORMAT(name));
    } else if (listing->form == LIST_CSV) {
        text_format(out, "%.*s;", SLICE_FORMAT(name));
        for (const char *at = entry.help; *at; at++)
            text_add_char(out, (char)(*at == ';' ? ',' : *at == '"' ? '\'' : *at));
        text_format(out, ";%s;", entry.app ? entry.app : "Unset");
        add_features(out, entry, ":");
        text_format(out, ";%s;\n", listing->manual);
    } else if (listing->form == LIST_ALL || slice_equal(name, slice_of_string(listing->choice))) {
        const char *indent = listing->form == LIST_ALL ? "\t" : "";
        text_format(out, listing->form == LIST_ALL ? "%.*s:\n" : "= %.*s =\n", SLICE_FORMAT(name));
        text_format(out, "%sDescription: %s\n%sFeatures: ", indent, entry.help, indent);
        add_features(out, entry, ",");
        text_format(out, "\n%sDocumentation: %s\n", indent, listing->manual);
    }
}

/* `names` are apart by spaces, and may be NULL. */
static void add_entries(struct listing *listing, const char *names, struct entry entry)
{
    for (struct slice rest = slice_of_string(names ? names : ""); rest.length;)
        add_entry(listing, slice_split(&rest, ' '), entry);
}

static struct entry buffer_entry(enum buffer buffer, const char *kind)
{
    const struct buffer_info *info = &buffer_table[buffer];
    const char *app = buffer < BUFFER_SHARED_END ? NULL : first_app_name(info->apps);
    return (struct entry){info->help, app, kind != NULL, kind};
}

static void add_family(struct listing *listing, const struct keyword_family *family)
{
    const char *kind = strcmp(family->title, "transform") == 0 ? "transform" : NULL;
    for (const struct keyword *keyword = family->keywords;
         keyword < family->keywords + family->count; keyword++) {
        struct entry entry = {keyword->help, NULL, keyword->value == VALUE_NONE, kind};
        add_entries(listing, keyword->name, entry);
        add_entries(listing, keyword->aliases, entry);
    }
    for (size_t i = 0; i < family->spelling_count; i++) {
        const struct buffer_spelling *spelling = &family->spellings[i];
        add_entries(listing, spelling->modifier,
                    buffer_entry(spelling->buffer, "content modifier"));
        add_entries(listing, spelling->content, buffer_entry(spelling->buffer, NULL));
    }
}

bool reference_list_keywords(const char *choice, const char *manual, struct text *out)
{
    struct listing listing = {LIST_ONE, choice, manual, .out = out};
    if (strcmp(choice, "short") == 0) {
        listing.form = LIST_SHORT;
        text_add_string(out, "=====Supported keywords=====\n");
    } else if (strcmp(choice, "csv") == 0) {
        listing.form = LIST_CSV;
        text_add_string(out, "name;description;app layer;features;documentation\n");
    } else if (strcmp(choice, "all") == 0) {
        listing.form = LIST_ALL;
    }
    for (const struct keyword_family *const *family = keyword_families; *family; family++)
        add_family(&listing, *family);
    /* The loader reads these itself. */
    add_entries(&listing, "rawbytes",
                (struct entry){"The last content sees bytes as they were sent", .no_option = true});
    add_entries(&listing, "bufferlen", (struct entry){.help = "Snort's name for bsize"});
    for (enum buffer at = BUFFER_PAYLOAD; at != BUFFER_NONE; at = buffer_next(at)) {
        if (buffer_table[at].flags & BUFFER_INTERNAL)
            continue;
        add_entries(&listing, buffer_table[at].name, buffer_entry(at, "sticky buffer"));
        add_entries(&listing, buffer_table[at].aliases, buffer_entry(at, "sticky buffer"));
    }
    names_free(&listing.listed);
    return out->length > 0;
}
