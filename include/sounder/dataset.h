/*
 * Datasets. The list that a set is loaded with belongs to the rules and never changes. What rules
 * and the control socket add or remove is laid over it as edits, which a store keeps. Inspection
 * tests the sets that no rule changes. All uses of the others wait for the outputs' merge, so they
 * happen in capture order.
 */
#pragma once

#include <stdatomic.h>

#include "sounder/ruleset.h"

enum dataset_type {
    DATASET_STRING,
    DATASET_MD5,
    DATASET_SHA256,
    DATASET_IPV4,
    DATASET_IP,
    DATASET_TYPES
};

enum { DATASET_NO_SCORE = -1 };

struct dataset {
    struct dataset *next; /* of its rule set */
    const char *name;
    uint8_t type;
    const char *file;            /* as it was written; empty for none */
    const char *path;            /* where it was found, or NULL */
    const char *saved_as;        /* within the data folder, or NULL */
    const char *unsaved_because; /* of a `state` that cannot be saved, and so is only loaded */
    bool is_state;               /* it is loaded from the file that it is saved to */
    bool changed_by_rules;       /* with `set` or `unset` */
    const struct rule *pinner;   /* one whose test of the set cannot wait for the merge, or NULL */
    uint64_t memcap, hashsize;   /* 0 for none */
    uint64_t size;               /* of the list */
    struct names members;
    int32_t *scores; /* by member, once datarep uses the set */
    bool is_json;
    struct names objects;        /* of a set in JSON */
    ARRAY_OF(uint32_t) contexts; /* by member: its object */
    struct dataset_edits *edits; /* NULL unless it is bound to a store */
};

enum dataset_command { DATASET_IS_SET, DATASET_IS_NOT_SET, DATASET_SET, DATASET_UNSET };

/* An option that waits for the merge. Those of one section are adjacent. */
struct dataset_use {
    const struct dataset_use *next;
    const struct dataset *set;
    const struct section *section;
    enum dataset_command command;
};

/* NULL if there is none. */
const struct dataset *dataset_named(const struct ruleset *ruleset, struct slice name);
bool dataset_type_named(struct slice name, uint8_t *type);
/* Replaces `value` with what `written` spells in a set's file. Gives NULL, or what it expected. */
const char *dataset_decode(enum dataset_type type, struct slice written, struct text *value);

/* Start it zeroed. One thread at a time. */
struct dataset_store {
    ARRAY_OF(struct dataset_edits *) edits;
    _Atomic uint64_t bytes; /* that all of them take */
};

/*
 * Before any thread uses the rules. A set that rules change, or that is saved, goes on with the
 * edits of its earlier self. The others begin as their files say.
 */
void dataset_store_bind(struct dataset_store *store, struct ruleset *ruleset);
/* Frees the edits that these rules are not bound to. */
void dataset_store_sweep(struct dataset_store *store, const struct ruleset *ruleset);
/* Those that the set is bound to, and else the store's. */
struct dataset_edits *dataset_store_edits(struct dataset_store *store, const struct dataset *set);
void dataset_store_free(struct dataset_store *store);

/* Any thread. */

enum dataset_result { DATASET_DONE, DATASET_NO_CHANGE, DATASET_FULL, DATASET_STORE_FULL };

/* `edits` may be NULL. `score` is set for a member. */
bool dataset_has(const struct dataset *set, struct dataset_edits *edits, struct slice value,
                 int32_t *score);
/* `most` bounds the bytes of the store. */
enum dataset_result dataset_add(const struct dataset *set, struct dataset_edits *edits,
                                struct slice value, uint64_t most);
enum dataset_result dataset_remove(const struct dataset *set, struct dataset_edits *edits,
                                   struct slice value);
void dataset_clear(struct dataset_edits *edits);
/* Back to the list. That is no change to save. */
void dataset_revert(struct dataset_edits *edits);
uint64_t dataset_store_bytes(const struct dataset_edits *edits);

/* Saving a bound set. One thread at a time. */

const char *dataset_folder(const struct settings *settings);
bool dataset_has_unsaved_changes(const struct dataset *set);
/* Makes the folders that are missing within `folder`, and writes nothing. */
bool dataset_can_be_saved(const struct dataset *set, const char *folder, struct error *error);
/* The file is replaced whole or not at all. */
bool dataset_save(const struct dataset *set, const char *folder, struct error *error);
