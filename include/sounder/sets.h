/* Lists of addresses and ports, as rule headers and settings spell them. */
#pragma once

#include "sounder/address.h"
#include "sounder/arena.h"
#include "sounder/settings.h"

struct set_reader {
    struct arena *arena; /* takes the sets */
    struct error *error;
    /* Looks up a `$name`, or sets the error. `group` is the key of such variables in the settings.
     */
    bool (*find_variable)(const void *context, const char *group, struct slice name,
                          struct slice *value, struct error *error);
    const void *context;
};

/* A list that holds everything gives NULL. */
bool address_set_read(const struct set_reader *reader, struct slice text,
                      const struct address_set **set);
bool port_set_read(const struct set_reader *reader, struct slice text, const struct port_set **set);
/* The same, with only the variables of the settings. */
bool port_set_parse(const struct settings *settings, struct slice text, struct arena *arena,
                    const struct port_set **set, struct error *error);

/* `settings` and `group` may be NULL. Fails if they have no such variable. */
bool settings_variable(const struct settings *settings, const char *group, struct slice name,
                       struct slice *value, struct error *error);
