#include <strings.h>

#include "sounder/proto.h"

enum { KB = 1024 };

static bool read_enabled(struct proto_config *config, const struct setting *protocols,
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
    }
    return true;
}

static bool read_http(struct proto_config *config, const struct setting *http, struct error *error)
{
    struct body_limits *request = &config->bodies[TO_SERVER];
    struct body_limits *response = &config->bodies[TO_CLIENT];
    return setting_size(http, "request-body-limit", &request->limit, error) &&
           setting_size(http, "request-body-minimal-inspect-size", &request->first_window, error) &&
           setting_size(http, "request-body-inspect-window", &request->window, error) &&
           setting_size(http, "response-body-limit", &response->limit, error) &&
           setting_size(http, "response-body-minimal-inspect-size", &response->first_window,
                        error) &&
           setting_size(http, "response-body-inspect-window", &response->window, error) &&
           setting_bool(http, "double-decode-path", &config->double_decode_path, error) &&
           setting_bool(http, "double-decode-query", &config->double_decode_query, error);
}

bool proto_config_read(struct proto_config *config, const struct settings *settings,
                       struct error *error)
{
    static const char *const handlings[] = {"default", "track-only", "bypass", "full", NULL};
    enum { HANDLING_FULL = 3 };
    *config = (struct proto_config){
        .bodies = {{100UL * KB, 32UL * KB, 4UL * KB}, {100UL * KB, 40UL * KB, 16UL * KB}},
        .files = {0, 32UL * KB, 4UL * KB},
        .reach = USUAL_REACH,
        .dns_log_version = 2,
    };
    const struct setting *protocols = setting_find(settings_root(settings), "app-layer.protocols");
    const struct setting *files = setting_find(protocols, "smtp.inspected-tracker");
    unsigned handling = 0;
    bool read =
        read_enabled(config, protocols, error) &&
        read_http(config, setting_find(protocols, "http.libhtp.default-config"), error) &&
        setting_size(settings_root(settings), "detect.reach", &config->reach, error) &&
        setting_size(files, "content-limit", &config->files.limit, error) &&
        setting_size(files, "content-inspect-min-size", &config->files.first_window, error) &&
        setting_size(files, "content-inspect-window", &config->files.window, error) &&
        setting_choice(protocols, "tls.encryption-handling", handlings, &handling, error);
    config->inspect_encrypted = handling == HANDLING_FULL;
    config->reach =
        config->reach ? MIN_OF(MAX_OF(config->reach, LEAST_REACH), MOST_REACH) : MOST_REACH;
    return read;
}
