/* The inside of datasets. */
#pragma once

#include "../state/lists.h"
#include "sounder/dataset.h"

enum { MOST_SCORE = UINT16_MAX, TYPE_UNSTATED = DATASET_TYPES };

/* What a rule or the settings say of a set. */
struct definition {
    uint8_t type;
    struct slice load, save;   /* `state` is both */
    uint64_t memcap, hashsize; /* 0 if unstated */
    bool is_json;
    struct json_layout layout;
    struct slice context_key;
};

/* definition.c */
bool definition_parse(struct rule_builder *builder, struct slice options,
                      struct definition *definition);
/* Takes what is unstated from the settings. */
bool definition_complete(struct rule_builder *builder, struct slice name,
                         struct definition *definition);
/* Sets *inside to the file's name within the data folder. Fails if it may not be written. */
bool definition_place(const struct rule_builder *builder, struct slice file, struct slice *inside,
                      struct error *error);
/* The first entry under `datasets` that defines a set, or the one after `previous`. */
const struct setting *definition_next(const struct settings *settings,
                                      const struct setting *previous);

/* load.c */
struct dataset *dataset_find_or_load(struct rule_builder *builder, struct slice name,
                                     struct definition definition);
bool dataset_read_scores(struct rule_builder *builder, struct dataset *set);
/* Also loads the sets that only the settings name. */
struct dataset *dataset_list_all(struct rule_builder *builder);

/* values.c */
bool dataset_takes(enum dataset_type type, struct slice value);
void dataset_encode(enum dataset_type type, struct slice value, struct text *written);

/* edits.c */
typedef void member_visitor(void *context, struct slice value, int32_t score);

/* Visits the members as they were at one moment, and gives that moment's version. */
uint64_t dataset_visit(const struct dataset *set, member_visitor *visit, void *context);
void dataset_mark_saved(const struct dataset *set, uint64_t version);
