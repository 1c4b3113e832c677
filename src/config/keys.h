/* The catalog's keys as a tree, in the shape of the settings. */
#pragma once

#include "sounder/catalog.h"
#include "tree.h"

struct key {
    const char *name; /* * for any */
    const struct setting_row *row;
    bool irrelevant, is_feature;
    struct key *first, *next;
};

struct listed_table {
    const char *section;
    struct setting_table table;
};

struct catalog {
    struct arena arena;
    struct key root;
    const char *section;
    ARRAY_OF(struct listed_table) tables;
    ARRAY_OF(const char *) irrelevant;
};

/* The child of this name, or else the one for any name, or NULL. */
const struct key *key_child(const struct key *parent, const char *name);
/* Adds what was probably meant, as a dotted key under `parent`. False if nothing is near. */
bool key_suggest(const struct key *parent, const char *typed, struct text *out);
