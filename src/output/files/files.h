/*
 * Stored files and certificates, and files that are joined from ranges. Workers pass on the pieces
 * of files and the matches that ask for them as events. The merge meets them in capture order, so
 * it alone decides what is stored, numbers it, and writes its fileinfo event.
 */
#pragma once

#include "../output.h"

struct event;
struct file_event;
struct files;

struct files *files_open(struct outputs *outputs, struct error *error);
/* Takes the item of `outputs` with this name, if it is a store. */
bool files_add_store(struct files *files, const char *name, const struct setting *node,
                     struct outputs_needs *needs, struct error *error);
/* Sets what the stores decide of the parsers' settings. */
bool files_configure_protocols(const struct setting *item, struct proto_config *config,
                               struct error *error);
/* A replay waits until all is written. */
void files_flush(struct files *files);
void files_close(struct files *files);

/* For a worker: what a match asks to have stored, or NULL. */
struct file_event *files_request(const struct outputs *outputs, struct event_list *list,
                                 const struct rule *rule, const struct sighting *sighting);
/* For the merge. */
void files_merge(struct files *files, const struct event *merged);
/* For an event that may never be merged. */
void files_abandon(const struct event *event);
