/* Cutting text into statements, and rules into options. Nothing here knows what they mean. */
#pragma once

#include "sounder/keyword.h"

/* Where one of a file's lines begins within a statement. */
struct line_start {
    uint32_t offset, line;
};

/* Yields rules and directives, with their lines joined and without comments. */
struct statement_reader {
    struct slice rest;
    enum dialect dialect; /* in Snort 3 a rule runs on until its `)` */
    uint32_t line;        /* the last one read */
    bool in_comment;

    /* Of the latest statement. */
    struct slice text;
    bool is_copy; /* the next statement overwrites `text` */
    bool ran_on;  /* over a line's end without a backslash */
    ARRAY_OF(struct line_start) starts;
    struct text joined;
};

bool statement_next(struct statement_reader *reader);
/* The line and column, both from 1, of an offset in the latest statement. */
void statement_locate(const struct statement_reader *reader, size_t offset, uint32_t *line,
                      uint32_t *column);
void statement_reader_free(struct statement_reader *reader);

struct option {
    struct slice whole, name, value;
    bool has_value;
};

enum option_result { OPTION_FOUND, OPTIONS_END, OPTIONS_UNCLOSED, OPTIONS_TRAILING_TEXT };

/* `rest` starts as what follows the rule's `(`. */
enum option_result option_next(struct slice *rest, enum dialect dialect, struct option *option);
/* The length of a leading "string" or !"string"; 0 if there is none, or it has no end. */
size_t quoted_length(struct slice value);

/* The dialect that a file's first line names, or else the one that its rules suggest. */
bool dialect_stated(struct slice text, enum dialect *dialect, struct error *error);
/* `usual` is the answer where the evidence is absent or even. */
enum dialect dialect_guess(const struct rule_language *language, struct slice text,
                           enum dialect usual);
