/* The settings of an `eve-log` output. */
#include <strings.h>

#include "eve.h"
#include "sounder/file.h"

enum { DEFAULT_PAYLOAD_LIMIT = 4096, DEFAULT_STATS_SECONDS = 8 };

static buffer_set described_buffers(app_set apps, bool for_logs)
{
    buffer_set buffers = 0;
    for (enum app app = 0; app < APP_COUNT; app++)
        if (protocol_table[app] && (apps & APP_BIT(app)))
            buffers |=
                protocol_table[app]->described | (for_logs ? protocol_table[app]->logged : 0);
    return buffers;
}

static bool read_xff(const struct setting *node, struct xff_config *xff, struct error *error)
{
    static const char *const modes[] = {"extra-data", "overwrite", NULL};
    static const char *const deployments[] = {"reverse", "forward", NULL};
    unsigned mode = xff->overwrite, deployment = xff->forward;
    if (!setting_bool(node, "enabled", &xff->enabled, error) ||
        !setting_choice(node, "mode", modes, &mode, error) ||
        !setting_choice(node, "deployment", deployments, &deployment, error))
        return false;
    xff->overwrite = mode;
    xff->forward = deployment;
    const struct setting *header = setting_find(node, "header");
    if (xff->enabled && setting_text(header) &&
        strcasecmp(setting_text(header), "X-Forwarded-For") != 0)
        return setting_refuse(header, "only X-Forwarded-For is supported", error);
    return true;
}

/* `metadata` is yes, no, or a map of its parts. */
static bool read_metadata(const struct setting *node, struct eve_alert_config *alert,
                          struct error *error)
{
    const struct setting *parts = setting_find(node, "metadata");
    bool all = true;
    if (!setting_first(parts) && !setting_bool(node, "metadata", &all, error))
        return false;
    alert->app_layer = alert->flow = alert->rule_metadata = all;
    return setting_bool(parts, "app-layer", &alert->app_layer, error) &&
           setting_bool(parts, "flow", &alert->flow, error) &&
           setting_bool(parts, "rule.metadata", &alert->rule_metadata, error) &&
           setting_bool(parts, "rule.raw", &alert->rule_text, error) &&
           setting_bool(parts, "rule.reference", &alert->references, error);
}

static bool read_alert(struct output *output, const struct setting *node, struct error *error)
{
    struct eve_config *config = output->config;
    struct eve_alert_config *alert = &config->alert;
    uint64_t limit = DEFAULT_PAYLOAD_LIMIT;
    alert->xff = config->xff;
    if (!read_metadata(node, alert, error) ||
        !read_xff(setting_find(node, "xff"), &alert->xff, error) ||
        !setting_bool(node, "payload", &alert->payload, error) ||
        !setting_bool(node, "payload-printable", &alert->payload_printable, error) ||
        !setting_bool(node, "payload-length", &alert->payload_length, error) ||
        !setting_size(node, "payload-buffer-size", &limit, error) ||
        !setting_bool(node, "packet", &alert->packet, error) ||
        !setting_bool(node, "tagged-packets", &output->tagged_packets, error))
        return false;
    output->alerts = true;
    if (alert->payload || alert->payload_printable || alert->payload_length)
        output->payload_limit = limit;
    if (alert->app_layer)
        output->needs.buffers |= described_buffers(APPS_ANY, false) | file_described();
    return true;
}

static bool read_anomaly(struct output *output, const struct setting *node, struct error *error)
{
    struct eve_config *config = output->config;
    config->parser_anomalies = true;
    if (!setting_bool(node, "types.decode", &config->decoder_anomalies, error) ||
        !setting_bool(node, "types.stream", &config->stream_anomalies, error) ||
        !setting_bool(node, "types.applayer", &config->parser_anomalies, error))
        return false;
    output->needs.anomalies = true;
    if (config->parser_anomalies)
        output->needs.buffers |= BUFFER_BIT(BUFFER_APP_EVENT);
    return true;
}

static bool read_stats(struct output *output, struct error *error)
{
    const struct setting *root = settings_root(output->options->settings);
    bool enabled = true;
    uint64_t seconds = DEFAULT_STATS_SECONDS;
    if (!setting_bool(root, "stats.enabled", &enabled, error) ||
        !setting_number(root, "stats.interval", 1, UINT32_MAX, &seconds, error))
        return false;
    output->needs.stats_interval = enabled ? (unsigned)seconds : 0;
    return true;
}

/* SHA-256 is always logged, and `force-hash` adds the others. */
static bool read_files(struct output *output, const struct setting *node, struct error *error)
{
    static const char *const names[] = {"md5", "sha1", "sha256", NULL};
    static const enum buffer digests[] = {BUFFER_FILE_MD5, BUFFER_FILE_SHA1, BUFFER_FILE_SHA256};
    output->needs.files = true;
    output->needs.buffers |=
        described_buffers(APPS_FILES, false) | file_described() | BUFFER_BIT(BUFFER_FILE_SHA256);
    const struct setting *list = setting_find(node, "force-hash");
    for (const struct setting *item = setting_first(list); item; item = setting_next(item)) {
        unsigned digest = 0;
        if (!setting_choice(list, setting_name(item), names, &digest, error))
            return false;
        output->needs.buffers |= BUFFER_BIT(digests[digest]);
    }
    return true;
}

static app_set apps_of_type(const char *name)
{
    for (enum app app = 0; app < APP_COUNT; app++) {
        if (!protocol_table[app] || strcmp(protocol_table[app]->name, name) != 0)
            continue;
        if (app == APP_FTP)
            return APP_BIT(APP_FTP) | APP_BIT(APP_FTP_DATA);
        return app == APP_HTTP1 ? APPS_HTTP : APP_BIT(app);
    }
    return 0;
}

static bool read_type(struct output *output, const char *name, const struct setting *node,
                      struct error *error)
{
    if (strcmp(name, "alert") == 0)
        return read_alert(output, node, error);
    if (strcmp(name, "anomaly") == 0)
        return read_anomaly(output, node, error);
    if (strcmp(name, "stats") == 0)
        return read_stats(output, error);
    if (strcmp(name, "files") == 0 || strcmp(name, "fileinfo") == 0)
        return read_files(output, node, error);
    output->needs.flows |= strcmp(name, "flow") == 0;
    output->needs.logged |= apps_of_type(name);
    return true;
}

static bool read_types(struct output *output, const struct setting *types, struct error *error)
{
    if (!setting_first(types))
        return read_alert(output, NULL, error);
    for (const struct setting *item = setting_first(types); item; item = setting_next(item)) {
        const struct setting *node = NULL;
        const char *name = output_item_name(item, &node);
        bool enabled = true;
        if (!setting_bool(node, "enabled", &enabled, error) ||
            (enabled && !read_type(output, name, node, error)))
            return false;
    }
    return true;
}

bool eve_configure(struct output *output, const struct setting *node, struct error *error)
{
    struct eve_config *config = output->config = must_allocate(1, sizeof *config);
    uint64_t seed = 0;
    if (!setting_bool(node, "community-id", &config->community_id, error) ||
        !setting_number(node, "community-id-seed", 0, UINT16_MAX, &seed, error) ||
        !transport_setting(settings_root(output->options->settings), "sensor-name", "",
                           config->sensor_name, sizeof config->sensor_name, error) ||
        !read_xff(setting_find(node, "xff"), &config->xff, error) ||
        !read_types(output, setting_find(node, "types"), error))
        return false;
    config->community_seed = (uint16_t)seed;
    struct outputs_needs *needs = &output->needs;
    needs->buffers |= described_buffers(needs->logged, true);
    if (config->xff.enabled || config->alert.xff.enabled)
        needs->buffers |= BUFFER_BIT(BUFFER_HTTP_XFF);
    return true;
}

static bool read_dns_version(const struct setting *eve, struct proto_config *config,
                             struct error *error)
{
    const struct setting *types = setting_find(eve, "types");
    uint64_t version = config->dns_log_version;
    for (const struct setting *item = setting_first(types); item; item = setting_next(item))
        if (!setting_number(item, "dns.version", 2, 3, &version, error))
            return false;
    config->dns_log_version = (unsigned)version;
    return true;
}

bool outputs_configure_protocols(const struct settings *settings, struct proto_config *config,
                                 struct error *error)
{
    const struct setting *outputs = setting_find(settings_root(settings), "outputs");
    for (const struct setting *item = setting_first(outputs); item; item = setting_next(item)) {
        const struct setting *eve = setting_find(item, output_eve.name);
        bool enabled = true;
        if (!setting_bool(eve, "enabled", &enabled, error) ||
            (enabled && !read_dns_version(eve, config, error)))
            return false;
    }
    return true;
}
