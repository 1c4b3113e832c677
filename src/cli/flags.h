/* Command lines. A flag is one record that holds its help, and commands combine groups of them. */
#pragma once

#include <stdio.h>

#include "command.h"
#include "sounder/error.h"
#include "sounder/slice.h"

typedef ARRAY_OF(const char *) string_list;
typedef ARRAY_OF(unsigned) number_list;

enum flag_type {
    FLAG_SWITCH,  /* bool */
    FLAG_STRING,  /* const char * */
    FLAG_STRINGS, /* string_list */
    FLAG_NUMBER,  /* unsigned, from `least` to `most` */
    FLAG_NUMBERS, /* number_list, such as 1,2,8-11 */
    FLAG_CUSTOM,
    FLAG_BEFORE_DIGITS, /* custom; unless N or N:M follows, its letter is a later flag's */
};

typedef bool flag_function(void *target, const char *value, struct error *error);

struct flag {
    char letter;       /* or 0 */
    const char *name;  /* or NULL */
    const char *value; /* its name in the help; NULL if there is none; [IN_BRACKETS] if optional */
    const char *help;
    enum flag_type type;
    size_t offset; /* of the member in the group's target */
    unsigned least, most;
    /* FLAG_CUSTOM: gets the group's target. */
    flag_function *apply;
};

struct flag_group {
    const char *title;
    const struct flag *flags; /* ended by one without help */
    void *target;
};

struct command_line {
    const char *name;  /* such as "sounder compare" */
    const char *usage; /* the help's first lines */
    const struct flag_group *groups;
    size_t group_count;
    void (*more_help)(FILE *out); /* may be NULL */
    string_list *operands;        /* NULL if there are none */
};

/* False if the command should end with *status: after --help, or wrong usage. */
bool command_line_parse(const struct command_line *line, int argc, char **argv,
                        enum exit_status *status);
/* Says what is wrong and where the help is. */
enum exit_status command_line_refuse(const struct command_line *line, const char *why);
/* Stores a value as if the flag had been given with it. */
bool flag_apply(const struct flag *flag, void *target, const char *value, struct error *error);
