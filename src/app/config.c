#include <strings.h>

#include "sounder/proto.h"

static bool read_protocols(struct proto_config *config, const struct setting *protocols,
                           struct error *error)
{
    for (enum app app = 0; app < APP_COUNT; app++) {
        if (!protocol_table[app])
            continue;
        const struct setting *node = setting_find(protocols, protocol_table[app]->setting);
        const char *text = setting_text(setting_find(node, "enabled"));
        bool enabled = true;
        if (!(text && strcasecmp(text, "detection-only") == 0) &&
            !setting_bool(node, "enabled", &enabled, error))
            return false;
        config->enabled |= enabled ? APP_BIT(app) : 0;
        if (protocol_table[app]->configure && !protocol_table[app]->configure(config, node, error))
            return false;
    }
    return true;
}

bool proto_config_read(struct proto_config *config, const struct settings *settings,
                       struct error *error)
{
    *config = (struct proto_config){.reach = USUAL_REACH};
    const struct setting *root = settings_root(settings);
    bool read = read_protocols(config, setting_find(root, "app-layer.protocols"), error) &&
                setting_size(root, "detect.reach", &config->reach, error);
    config->reach =
        config->reach ? MIN_OF(MAX_OF(config->reach, LEAST_REACH), MOST_REACH) : MOST_REACH;
    return read;
}
