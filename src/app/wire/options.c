#include "options.h"

const char *const options_automatic[] = {"auto", NULL};
const char *const options_handlings[] = {"default", "track-only", "bypass", "full", NULL};

uint64_t options_read_names(const struct setting *node, const struct setting_row *row)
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
