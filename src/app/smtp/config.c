#include "config.h"

enum { LIMIT, FIRST, WINDOW };

const struct setting_row smtp_settings[] = {
    [LIMIT] = {.key = "inspected-tracker.content-limit",
               .type = SETTING_SIZE,
               .preset = "0",
               .help = "How much of a file is inspected, in every protocol but HTTP; 0 for all"},
    [FIRST] = {.key = "inspected-tracker.content-inspect-min-size",
               .type = SETTING_SIZE,
               .preset = "32kb",
               .help = "The first window of such a file"},
    [WINDOW] = {.key = "inspected-tracker.content-inspect-window",
                .type = SETTING_SIZE,
                .preset = "4kb",
                .help = "The later windows of such a file"},
    {0},
};

bool smtp_configure(struct proto_config *config, const struct setting *node, struct error *error)
{
    return setting_read_number(node, &smtp_settings[LIMIT], &config->files.limit, error) &&
           setting_read_number(node, &smtp_settings[FIRST], &config->files.first_window, error) &&
           setting_read_number(node, &smtp_settings[WINDOW], &config->files.window, error);
}
