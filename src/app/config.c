#include <strings.h>

#include "sounder/proto.h"

enum { ENABLED };

static const struct setting_row protocol_rows[] = {
    [ENABLED] = {"enabled", SETTING_SWITCH, "yes",
                 "A protocol that is off is still parsed if a rule can use no other. "
                 "`detection-only` counts as `yes`",
                 .choices = (const char *const[]){"detection-only", NULL}},
    {"tcp.enabled", SETTING_FIXED, "yes", .help = "A protocol is on or off as a whole"},
    {"udp.enabled", SETTING_FIXED, "yes", .help = "The same"},
    {0},
};

const struct setting_table protocol_settings = {"app-layer.protocols.*", protocol_rows};

enum { REACH };

static const struct setting_row rows[] = {
    [REACH] = {"detect.reach", SETTING_SIZE, "1mb",
               .help = "The longest match that a stream or a file keeps bytes for, from 8 KB to 64 "
                       "MB: see [reach](architecture.md#reach)"},
    {0},
};

const struct setting_table reach_settings = {"", rows};

static bool read_protocols(struct proto_config *config, const struct setting *protocols,
                           struct error *error)
{
    for (enum app app = 0; app < APP_COUNT; app++) {
        if (!protocol_table[app])
            continue;
        const struct setting *node = setting_find(protocols, protocol_table[app]->setting);
        unsigned enabled = SWITCH_NO;
        if (!setting_read_choice(node, &protocol_rows[ENABLED], &enabled, error))
            return false;
        config->enabled |= enabled != SWITCH_NO ? APP_BIT(app) : 0;
        if (protocol_table[app]->configure && !protocol_table[app]->configure(config, node, error))
            return false;
    }
    return true;
}

bool proto_config_read(struct proto_config *config, const struct settings *settings,
                       struct error *error)
{
    *config = (struct proto_config){0};
    const struct setting *root = settings_root(settings);
    bool read = read_protocols(config, setting_find(root, "app-layer.protocols"), error) &&
                setting_read_number(root, &rows[REACH], &config->reach, error);
    config->reach =
        config->reach ? MIN_OF(MAX_OF(config->reach, LEAST_REACH), MOST_REACH) : MOST_REACH;
    return read;
}
