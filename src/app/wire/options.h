/* Reading the options of protocols. */
#pragma once

#include "sounder/settings.h"

/* A bit for each of the row's choices that its list names. An unknown name only gets a warning. */
static inline uint64_t options_read_names(const struct setting *node, const struct setting_row *row)
{
    uint64_t names = 0;
    for (const struct setting *item = setting_first(setting_find(node, row->key)); item;
         item = setting_next(item)) {
        unsigned name = 0;
        struct error problem;
        if (setting_read_item(item, row, &name, &problem))
            names |= (uint64_t)1 << name;
        else
            log_warning("%s", problem.text);
    }
    return names;
}
