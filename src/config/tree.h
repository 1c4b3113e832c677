/* The tree behind settings.h. It lives in one arena, and nodes are never freed singly. */
#pragma once

#include "sounder/arena.h"
#include "sounder/settings.h"

enum {
    SETTINGS_MAX_FILE_BYTES = 1 << 20,
    SETTINGS_MAX_EXPANDED_BYTES = 16 << 20, /* of the tree, with includes and aliases expanded */
    SETTINGS_MAX_DEPTH = 32,                /* of maps, lists, aliases and includes together */
    SETTINGS_MAX_KEYS = 1024,               /* in one map */
    SETTINGS_MAX_ANCHORS = 256,             /* in one file */
};

struct origin {
    const char *file; /* or what stands for one, such as --set */
    size_t line;      /* 0 if there is none */
};

struct setting {
    const char *name, *text;
    struct setting *parent, *first, *last, *next;
    struct origin origin;
    size_t child_count;
    unsigned depth;
    bool is_list;
};

struct settings {
    struct arena arena;
    struct setting root;
    const char *folder;
};

extern const char settings_defaults[];

/* Finds or makes the node at `dotted_key`. NULL on a key that cannot be. */
struct setting *tree_reach(struct settings *settings, struct setting *node, struct slice dotted_key,
                           struct origin origin, struct error *error);
struct setting *tree_append(struct settings *settings, struct setting *list, struct origin origin);
void tree_clear(struct setting *node);
void tree_set_text(struct settings *settings, struct setting *node, struct slice text);
void tree_add_path(const struct setting *node, struct text *out);
/* Puts the file and line before the error's text. */
bool origin_prefix(struct origin origin, struct error *error);

bool yaml_merge_text(struct settings *settings, struct slice yaml, const char *name,
                     struct error *error);

struct size_text {
    char text[24];
};

/* As a file would spell it. */
struct size_text size_to_text(uint64_t size);
/* Whether two values mean the same, as `yes` and `true` do, or `1mb` and `1024kb`. */
bool values_agree(const char *one, const char *other);
