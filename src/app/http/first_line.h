/* The first line of an HTTP/1 message: telling one from other bytes, and its parts. */
#pragma once

#include "head.h"

enum likeness { LIKENESS_NO, LIKENESS_YES, LIKENESS_MORE };

enum { FIRST_LINE_MAX_METHOD = 24 };

/* Whether a message begins with these bytes. Twice the longest method and a few more tell. */
enum likeness first_line_begins(struct slice bytes, enum direction direction);
/* The same among bytes of unknown meaning, where a word of prose must not pass. */
enum likeness first_line_resumes(struct slice bytes, enum direction direction);
/* Where a first line begins that ends `line` and follows other bytes on it; else its length. */
size_t first_line_within(struct slice line, enum direction direction);
enum probe_result first_line_probe(const struct probe_input *input);
enum probe_result first_line_search(const struct probe_input *input);
/* `text` is without its line end. */
struct first_line first_line_split(struct slice text, enum direction direction);
void first_line_check(const struct first_line *line, struct proto_context *context);
