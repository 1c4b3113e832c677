/*
 * Settings: built-in defaults, then a YAML file, then --set, as one tree with Suricata's dotted
 * keys. Each module reads its own keys once, at start-up, through rows that catalog.h gathers.
 * A list's items are named 0, 1, 2... A later map merges into an earlier one; a later list or value
 * replaces it.
 */
#pragma once

#include "sounder/error.h"
#include "sounder/text.h"

struct settings;
struct setting; /* a node: a value, a map or a list */

struct settings *settings_new(void); /* holds the defaults */
void settings_free(struct settings *settings);
bool settings_read_file(struct settings *settings, const char *path, struct error *error);
/* One more file, as `include` in the last one would name it; or else from the working folder. */
bool settings_include(struct settings *settings, const char *path, struct error *error);
/* KEY=VALUE. */
bool settings_assign(struct settings *settings, const char *assignment, struct error *error);
/* Adds a line `a.b.c = value` for each node, as Suricata's --dump-config does. */
void settings_dump(const struct settings *settings, struct text *out);
/* The folder of the last file given to settings_read_file, or NULL. */
const char *settings_folder(const struct settings *settings);

const struct setting *settings_root(const struct settings *settings);
/* These accept a NULL node, and give NULL for what is absent. */
const struct setting *setting_find(const struct setting *node, const char *dotted_key);
const struct setting *setting_first(const struct setting *node);
const struct setting *setting_next(const struct setting *node);
const char *setting_name(const struct setting *node);
/* NULL for a map, a list, or a key with nothing after it. */
const char *setting_text(const struct setting *node);
/* The text for people to see, which is SECRET_MASK if the key holds a secret. */
const char *setting_shown_text(const struct setting *node);

#define SECRET_MASK "********"

/* Whether a dotted key, of the settings or of a library, is one whose value is never shown. */
bool key_is_secret(struct slice dotted_key);

enum setting_type {
    SETTING_BOOL,   /* yes or no */
    SETTING_SWITCH, /* yes, no, or one of `choices` */
    SETTING_NUMBER, /* from `least` to `most` */
    SETTING_SIZE,   /* bytes, such as 100kb; from `least` to `most`, unless `most` is 0 */
    SETTING_CHOICE, /* one of `choices` */
    SETTING_TEXT,
    SETTING_LIST,  /* the module walks all that is under the key; `choices` may name the items */
    SETTING_FIXED, /* never read: Sounder always acts as `preset` says, and warns of other values */
};

/*
 * One setting. A module lists its rows in an array that ends with {0}, and reads through them:
 *
 *     [TIMEOUT] = {"timeout", SETTING_NUMBER, "60", "Seconds to wait", .least = 1, .most = 3600},
 *     [STRICT] = {"strict", SETTING_BOOL, "no", .help = "Refuse what overlaps"},
 *     [POLICY] = {"policy", SETTING_CHOICE, "bsd", "Which copy wins", .choices = policies},
 */
struct setting_row {
    const char *key; /* dotted, from the node that the row is read under */
    enum setting_type type;
    const char *preset; /* the default, as a file would spell it; NULL if there is none */
    const char *help;   /* one line of Markdown, without a full stop */
    uint64_t least, most;
    const char *const *choices; /* ends with NULL */
};

/* Rows, and where they are read. */
struct setting_table {
    /* A dotted key, or "" for the top. A step may be * for each item of a list, or a|b for both. */
    const char *place;
    const struct setting_row *rows;
};

/* What a SETTING_SWITCH gives. Its choices follow, from SWITCH_CHOICE on. */
enum { SWITCH_NO, SWITCH_YES, SWITCH_CHOICE };

/*
 * Reads of a row's key under `node`, which may be NULL. An absent key gives the row's default, and
 * leaves *value as it was if there is none. A wrong value fails with the file, the line, the key
 * and what is allowed.
 */
bool setting_read_bool(const struct setting *node, const struct setting_row *row, bool *value,
                       struct error *error);
/* For a SETTING_NUMBER or a SETTING_SIZE. */
bool setting_read_number(const struct setting *node, const struct setting_row *row, uint64_t *value,
                         struct error *error);
/* For a SETTING_CHOICE, the index in `choices`, or a SETTING_SWITCH. */
bool setting_read_choice(const struct setting *node, const struct setting_row *row, unsigned *value,
                         struct error *error);
/* For an item of a SETTING_LIST: its index in `choices`. */
bool setting_read_item(const struct setting *item, const struct setting_row *row, unsigned *value,
                       struct error *error);
/* Reads each row that has a type to check, and keeps nothing. */
bool setting_rows_check(const struct setting *node, const struct setting_row *rows,
                        struct error *error);
/* Whether the key is there and holds something. */
bool setting_is_given(const struct setting *node, const struct setting_row *row);
/* Whether a section says `enabled: no`. */
bool setting_is_disabled(const struct setting *section);
/* The text, or the default, or NULL. */
const char *setting_read_text(const struct setting *node, const struct setting_row *row);
/* The row's own node, to walk a list or to refuse a value. NULL if the key is absent. */
const struct setting *setting_at(const struct setting *node, const struct setting_row *row);

/* Bytes, such as 100kb or 1 MiB. */
bool size_from_text(struct slice text, uint64_t *size);
/* Fails with `why` and the place where `node` was set. */
bool setting_refuse(const struct setting *node, const char *why, struct error *error);
/* The same without the value, which may be a secret under a wrong name. */
bool setting_refuse_key(const struct setting *node, const char *why, struct error *error);
