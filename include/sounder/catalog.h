/*
 * The catalog holds every module's rows, and what is known of Suricata's other keys. A key that has
 * no row, and is not listed as irrelevant, is named in a warning. A row outranks every list, so
 * giving a key a row removes nothing by hand.
 */
#pragma once

#include "sounder/settings.h"

struct catalog;

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);
/* Starts a section of the reference. The title must outlive the catalog, and so must all rows. */
void catalog_begin_section(struct catalog *catalog, const char *title);
void catalog_add(struct catalog *catalog, struct setting_table table);
/* These take places, as a table has one, with spaces between them. */
void catalog_add_irrelevant(struct catalog *catalog, const char *places);
/* Features that Suricata has. Turning one off draws no warning, and none is taken for a typo. */
void catalog_add_features(struct catalog *catalog, const char *places);
/* Adds the last section, and the lists of Suricata's keys that belong to no protocol. */
void catalog_add_suricata(struct catalog *catalog);

/* Names the keys that are ignored although they ask for something, in one line for each section. */
void catalog_warn(const struct catalog *catalog, const struct settings *settings);
/* Adds a line for each value: what becomes of it, and its key. */
void catalog_account(const struct catalog *catalog, const struct settings *settings,
                     struct text *out);
/* The default of a dotted key, or NULL. It outlives the catalog. */
const char *catalog_default(const struct catalog *catalog, const char *dotted_key);
/* The reference, in Markdown. */
void catalog_describe(const struct catalog *catalog, struct text *out);
