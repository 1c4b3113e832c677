/* The settings of an `eve-log` output. */
#include <strings.h>

#include "eve.h"
#include "files/files.h"
#include "sounder/common_settings.h"
#include "sounder/file.h"

static const char *const xff_modes[] = {"extra-data", "overwrite", NULL};
static const char *const xff_deployments[] = {"reverse", "forward", NULL};
static const char *const digest_names[] = {"md5", "sha1", "sha256", NULL};

enum { SENSOR_NAME };

static const struct setting_row root_rows[] = {
    [SENSOR_NAME] = {"sensor-name", SETTING_TEXT, NULL, .help = "The `host` field of every event"},
    {0},
};

const struct setting_table eve_root_settings = {"", root_rows};

enum { PREFIX, FLOW_METADATA, ETHERNET, PCAP_FILE, COMMUNITY_ID, COMMUNITY_SEED, TYPES };

static const struct setting_row eve_rows[] = {
    [PREFIX] = {"prefix", SETTING_TEXT, NULL, .help = "Text to put before each event"},
    [FLOW_METADATA] = {"metadata", SETTING_BOOL, "yes",
                       .help = "Add the flow's flowbits and flowints"},
    [ETHERNET] = {"ethernet", SETTING_BOOL, "no", .help = "Add the Ethernet addresses"},
    [PCAP_FILE] = {"pcap-file", SETTING_BOOL, "no", .help = "Add the name of the capture file"},
    [COMMUNITY_ID] = {"community-id", SETTING_BOOL, "no", .help = "Add each flow's Community ID"},
    [COMMUNITY_SEED] = {"community-id-seed", SETTING_NUMBER, "0", "The seed of that ID",
                        .most = UINT16_MAX},
    [TYPES] = {"types", SETTING_LIST, NULL,
               .help = "The types of event to write. Without it, alerts"},
    {0},
};

const struct setting_table eve_settings = {"outputs.*.eve-log", eve_rows};

enum { XFF_ENABLED, XFF_MODE, XFF_DEPLOYMENT, XFF_HEADER };

static const struct setting_row xff_rows[] = {
    [XFF_ENABLED] = {"xff.enabled", SETTING_BOOL, "no",
                     .help = "Log the client's address that a proxy gives"},
    [XFF_MODE] = {"xff.mode", SETTING_CHOICE, "extra-data",
                  "Add an `xff` field, or overwrite the proxy's address", .choices = xff_modes},
    [XFF_DEPLOYMENT] = {"xff.deployment", SETTING_CHOICE, "reverse",
                        "Take the header's last address, or its first", .choices = xff_deployments},
    [XFF_HEADER] = {"xff.header", SETTING_TEXT, "X-Forwarded-For",
                    .help = "The header that lists the addresses, the same in every output"},
    {0},
};

const struct setting_table eve_xff_settings = {"outputs.*.eve-log|file-store", xff_rows};

const struct setting_table eve_alert_xff_settings = {"outputs.*.eve-log.types.*.alert", xff_rows};

enum { TYPE_ENABLED };

static const struct setting_row type_rows[] = {
    [TYPE_ENABLED] = {"enabled", SETTING_BOOL, "yes", .help = "Write this type of event"},
    {0},
};

const struct setting_table eve_type_settings = {
    "outputs.*.eve-log.types.*.alert|anomaly|arp|drop|files|fileinfo|flow|netflow|stats",
    type_rows};

enum {
    PAYLOAD,
    PAYLOAD_PRINTABLE,
    PAYLOAD_LENGTH,
    PAYLOAD_LIMIT,
    PACKET,
    TAGGED_PACKETS,
    VERDICT,
    METADATA,
    METADATA_APP,
    METADATA_FLOW,
    METADATA_RULE,
    METADATA_RAW,
    METADATA_REFERENCE
};

static const struct setting_row alert_rows[] = {
    [PAYLOAD] = {"payload", SETTING_BOOL, "no", .help = "Add the payload in base64"},
    [PAYLOAD_PRINTABLE] = {"payload-printable", SETTING_BOOL, "no",
                           .help = "Add the payload as printable text"},
    [PAYLOAD_LENGTH] = {"payload-length", SETTING_BOOL, "no", .help = "Add the payload's length"},
    [PAYLOAD_LIMIT] = {"payload-buffer-size", SETTING_SIZE, "4kb",
                       .help = "The most payload that is added"},
    [PACKET] = {"packet", SETTING_BOOL, "no", .help = "Add the packet in base64"},
    [TAGGED_PACKETS] = {"tagged-packets", SETTING_BOOL, "no",
                        .help = "Write an event for each tagged packet"},
    [VERDICT] = {"verdict", SETTING_BOOL, "no", .help = "Add what became of the packet"},
    [METADATA] = {"metadata", SETTING_BOOL, "yes",
                  .help = "The default of the next three. It may be a map of its parts instead"},
    [METADATA_APP] = {"metadata.app-layer", SETTING_BOOL, NULL,
                      .help = "Add the protocol's fields"},
    [METADATA_FLOW] = {"metadata.flow", SETTING_BOOL, NULL, .help = "Add the flow's counts"},
    [METADATA_RULE] = {"metadata.rule.metadata", SETTING_BOOL, NULL,
                       .help = "Add the rule's metadata"},
    [METADATA_RAW] = {"metadata.rule.raw", SETTING_BOOL, "no", .help = "Add the rule's text"},
    [METADATA_REFERENCE] = {"metadata.rule.reference", SETTING_BOOL, "no",
                            .help = "Add the rule's references"},
    {0},
};

const struct setting_table eve_alert_settings = {"outputs.*.eve-log.types.*.alert", alert_rows};

enum { DROP_ALERTS, DROP_FLOWS, DROP_VERDICT };

static const struct setting_row drop_rows[] = {
    [DROP_ALERTS] = {"alerts", SETTING_BOOL, "no", .help = "Add the rule that dropped the packet"},
    [DROP_FLOWS] = {"flows", SETTING_CHOICE, "start",
                    "Of a dropped flow, log the first packet in each direction, or all",
                    .choices = (const char *const[]){"start", "all", NULL}},
    [DROP_VERDICT] = {"verdict", SETTING_BOOL, "no", .help = "Add what became of the packet"},
    {0},
};

const struct setting_table eve_drop_settings = {"outputs.*.eve-log.types.*.drop", drop_rows};

enum { DECODER_ANOMALIES, STREAM_ANOMALIES, PARSER_ANOMALIES, ANOMALY_PACKETS };

static const struct setting_row anomaly_rows[] = {
    [DECODER_ANOMALIES] = {"types.decode", SETTING_BOOL, "no",
                           .help = "Write the anomalies of packets"},
    [STREAM_ANOMALIES] = {"types.stream", SETTING_BOOL, "no",
                          .help = "Write the anomalies of TCP streams"},
    [PARSER_ANOMALIES] = {"types.applayer", SETTING_BOOL, "yes",
                          .help = "Write the anomalies of protocols"},
    [ANOMALY_PACKETS] = {"packethdr", SETTING_BOOL, "no",
                         .help = "Add a packet's first 32 bytes to its anomalies"},
    {0},
};

const struct setting_table eve_anomaly_settings = {"outputs.*.eve-log.types.*.anomaly",
                                                   anomaly_rows};

enum { FORCE_HASH, FORCE_MAGIC };

static const struct setting_row files_rows[] = {
    [FORCE_HASH] = {"force-hash", SETTING_LIST, NULL,
                    "The digests to log. SHA-256 is always logged", .choices = digest_names},
    [FORCE_MAGIC] = {"force-magic", SETTING_BOOL, "no",
                     .help = "Log the [type](files.md#types) of every file"},
    {0},
};

const struct setting_table eve_files_settings = {"outputs.*.eve-log.types.*.files|fileinfo",
                                                 files_rows};

const struct setting_table file_record_settings = {"outputs.*.file-store", files_rows};

static void need_described(struct output *output, app_set apps, buffer_set shared, bool for_logs)
{
    for (enum app app = 0; app < APP_COUNT; app++)
        if (protocol_table[app] && (apps & APP_BIT(app)))
            output->needs.buffers.by_app[app] |= shared | protocol_table[app]->described |
                                                 (for_logs ? protocol_table[app]->logged : 0);
}

/* An alert's own `xff` inherits what it leaves out from that of the output. */
static bool read_xff(const struct setting *node, bool inherits, struct xff_config *xff,
                     struct error *error)
{
    struct setting_row rows[COUNT_OF(xff_rows)];
    memcpy(rows, xff_rows, sizeof rows);
    if (inherits)
        rows[XFF_ENABLED].preset = rows[XFF_MODE].preset = rows[XFF_DEPLOYMENT].preset = NULL;
    unsigned mode = xff->overwrite, deployment = xff->forward;
    if (!setting_read_bool(node, &rows[XFF_ENABLED], &xff->enabled, error) ||
        !setting_read_choice(node, &rows[XFF_MODE], &mode, error) ||
        !setting_read_choice(node, &rows[XFF_DEPLOYMENT], &deployment, error))
        return false;
    xff->overwrite = mode;
    xff->forward = deployment;
    return true;
}

/* `metadata` is yes, no, or a map of its parts. */
static bool read_metadata(const struct setting *node, struct eve_alert_config *alert,
                          struct error *error)
{
    bool is_map = setting_first(setting_at(node, &alert_rows[METADATA])), all = false;
    if (!setting_read_bool(is_map ? NULL : node, &alert_rows[METADATA], &all, error))
        return false;
    alert->app_layer = alert->flow = alert->rule_metadata = all;
    return setting_read_bool(node, &alert_rows[METADATA_APP], &alert->app_layer, error) &&
           setting_read_bool(node, &alert_rows[METADATA_FLOW], &alert->flow, error) &&
           setting_read_bool(node, &alert_rows[METADATA_RULE], &alert->rule_metadata, error) &&
           setting_read_bool(node, &alert_rows[METADATA_RAW], &alert->rule_text, error) &&
           setting_read_bool(node, &alert_rows[METADATA_REFERENCE], &alert->references, error);
}

static bool read_alert(struct output *output, const struct setting *node, struct error *error)
{
    struct eve_config *config = output->config;
    struct eve_alert_config *alert = &config->alert;
    uint64_t limit = 0;
    alert->xff = config->xff;
    if (!read_metadata(node, alert, error) || !read_xff(node, true, &alert->xff, error) ||
        !setting_read_bool(node, &alert_rows[PAYLOAD], &alert->payload, error) ||
        !setting_read_bool(node, &alert_rows[PAYLOAD_PRINTABLE], &alert->payload_printable,
                           error) ||
        !setting_read_bool(node, &alert_rows[PAYLOAD_LENGTH], &alert->payload_length, error) ||
        !setting_read_number(node, &alert_rows[PAYLOAD_LIMIT], &limit, error) ||
        !setting_read_bool(node, &alert_rows[PACKET], &alert->packet, error) ||
        !setting_read_bool(node, &alert_rows[VERDICT], &alert->verdict, error) ||
        !setting_read_bool(node, &alert_rows[TAGGED_PACKETS], &output->tagged_packets, error))
        return false;
    output->alerts = true;
    if (alert->payload || alert->payload_printable || alert->payload_length)
        output->payload_limit = limit;
    if (alert->app_layer)
        need_described(output, APPS_ANY, file_described(), false);
    return true;
}

static bool read_anomaly(struct output *output, const struct setting *node, struct error *error)
{
    struct eve_config *config = output->config;
    if (!setting_read_bool(node, &anomaly_rows[DECODER_ANOMALIES], &config->decoder_anomalies,
                           error) ||
        !setting_read_bool(node, &anomaly_rows[STREAM_ANOMALIES], &config->stream_anomalies,
                           error) ||
        !setting_read_bool(node, &anomaly_rows[ANOMALY_PACKETS], &config->anomaly_packets, error) ||
        !setting_read_bool(node, &anomaly_rows[PARSER_ANOMALIES], &config->parser_anomalies, error))
        return false;
    output->needs.anomalies = true;
    if (config->parser_anomalies)
        buffer_needs_add(&output->needs.buffers, BUFFER_APP_EVENT);
    return true;
}

static bool read_magic(struct output *output, const struct setting *node, struct error *error)
{
    bool forced = false;
    struct error cause;
    if (!setting_read_bool(node, &files_rows[FORCE_MAGIC], &forced, error))
        return false;
    if (forced && file_magic_check(output->options->settings, &cause))
        buffer_needs_add(&output->needs.buffers, BUFFER_FILE_MAGIC);
    else if (forced)
        log_warning("force-magic is ignored: %s", cause.text);
    return true;
}

/* SHA-256 is always logged, and `force-hash` adds the others. */
static bool read_files(struct output *output, const struct setting *node, struct error *error)
{
    static const enum buffer digests[] = {BUFFER_FILE_MD5, BUFFER_FILE_SHA1, BUFFER_FILE_SHA256};
    output->needs.files = true;
    need_described(
        output, buffer_table[BUFFER_FILE_DATA].apps,
        file_described() | BUFFER_BIT(BUFFER_FILE_SHA256) | BUFFER_BIT(BUFFER_FILE_PIECE), false);
    const struct setting *list = setting_at(node, &files_rows[FORCE_HASH]);
    for (const struct setting *item = setting_first(list); item; item = setting_next(item)) {
        unsigned digest = 0;
        if (!setting_read_item(item, &files_rows[FORCE_HASH], &digest, error))
            return false;
        buffer_needs_add(&output->needs.buffers, digests[digest]);
        if (digests[digest] == BUFFER_FILE_SHA256)
            buffer_needs_add(&output->needs.buffers, BUFFER_FILE_PARTIAL_SHA256);
    }
    return read_magic(output, node, error);
}

static bool read_drop(struct eve_drop_config *drop, const struct setting *node, struct error *error)
{
    unsigned flows = 0;
    bool read = setting_read_bool(node, &drop_rows[DROP_ALERTS], &drop->alerts, error) &&
                setting_read_choice(node, &drop_rows[DROP_FLOWS], &flows, error) &&
                setting_read_bool(node, &drop_rows[DROP_VERDICT], &drop->verdict, error);
    drop->enabled = true;
    drop->all_packets = flows;
    return read;
}

static bool read_type(struct output *output, const char *name, const struct setting *node,
                      struct error *error)
{
    struct eve_config *config = output->config;
    if (strcmp(name, "alert") == 0)
        return read_alert(output, node, error);
    if (strcmp(name, "anomaly") == 0)
        return read_anomaly(output, node, error);
    if (strcmp(name, "drop") == 0)
        return read_drop(&config->drop, node, error);
    if (strcmp(name, "stats") == 0)
        return stats_configure(output, node, &config->stats, error);
    if (strcmp(name, "files") == 0 || strcmp(name, "fileinfo") == 0)
        return read_files(output, node, error);
    config->flows |= strcmp(name, "flow") == 0;
    config->netflows |= strcmp(name, "netflow") == 0;
    config->arp |= strcmp(name, "arp") == 0;
    output->needs.logged |= apps_logged_as(slice_of_string(name));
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
        if (!setting_read_bool(node, &type_rows[TYPE_ENABLED], &enabled, error) ||
            (enabled && !read_type(output, name, node, error)))
            return false;
    }
    return true;
}

static bool read_alert_options(const struct setting *node, struct proto_config *config,
                               struct error *error)
{
    for (enum app app = 0; app < APP_COUNT; app++)
        if (protocol_table[app] && protocol_table[app]->configure_alert &&
            !protocol_table[app]->configure_alert(config, node, error))
            return false;
    return true;
}

static bool read_log_options(const struct setting *eve, struct proto_config *config,
                             struct error *error)
{
    const struct setting *types = setting_at(eve, &eve_rows[TYPES]);
    for (const struct setting *item = setting_first(types); item; item = setting_next(item)) {
        const struct setting *node = NULL;
        struct slice name = slice_of_string(output_item_name(item, &node));
        if (slice_equal(name, SLICE("alert")) && !read_alert_options(node, config, error))
            return false;
        app_set apps = apps_logged_as(name);
        bool enabled = true;
        if (apps && !setting_read_bool(node, &type_rows[TYPE_ENABLED], &enabled, error))
            return false;
        for (; enabled && apps; apps &= apps - 1) {
            const struct protocol *protocol = protocol_table[__builtin_ctzll(apps)];
            if (protocol->configure_log && !protocol->configure_log(config, node, error))
                return false;
        }
    }
    return true;
}

static void need_forwarded_for(struct output *output)
{
    const struct eve_config *config = output->config;
    bool xff = config->xff.enabled || config->alert.xff.enabled;
    for (enum app app = 0; xff && app < APP_COUNT; app++)
        if (protocol_table[app] && protocol_table[app]->forwarded_for)
            buffer_needs_add(&output->needs.buffers, protocol_table[app]->forwarded_for);
}

bool eve_configure_records(struct output *output, const struct setting *node, struct error *error)
{
    struct eve_config *config = output->config = must_allocate(1, sizeof *config);
    if (output->options->proto_config)
        config->protocols = *output->options->proto_config;
    config->version_8 = config->protocols.suricata_version >= 8;
    config->names_tunnels = config->protocols.suricata_version > 0;
    if (!tunnel_ports_read(&config->tunnel_ports, output->options->settings, error) ||
        !read_xff(node, false, &config->xff, error) || !read_files(output, node, error))
        return false;
    need_forwarded_for(output);
    return true;
}

bool eve_configure(struct output *output, const struct setting *node, struct error *error)
{
    struct eve_config *config = output->config = must_allocate(1, sizeof *config);
    uint64_t seed = 0;
    if (!transport_setting(node, &eve_rows[PREFIX], config->prefix, sizeof config->prefix, error) ||
        !setting_read_bool(node, &eve_rows[FLOW_METADATA], &config->metadata, error) ||
        !setting_read_bool(node, &eve_rows[ETHERNET], &config->ethernet, error) ||
        !setting_read_bool(node, &eve_rows[PCAP_FILE], &config->pcap_file, error) ||
        !tunnel_ports_read(&config->tunnel_ports, output->options->settings, error) ||
        !setting_read_bool(node, &eve_rows[COMMUNITY_ID], &config->community_id, error) ||
        !setting_read_number(node, &eve_rows[COMMUNITY_SEED], &seed, error) ||
        !transport_setting(settings_root(output->options->settings), &root_rows[SENSOR_NAME],
                           config->sensor_name, sizeof config->sensor_name, error) ||
        !read_xff(node, false, &config->xff, error) ||
        !read_types(output, setting_at(node, &eve_rows[TYPES]), error))
        return false;
    if (output->options->proto_config)
        config->protocols = *output->options->proto_config;
    if (!read_log_options(node, &config->protocols, error))
        return false;
    config->community_seed = (uint16_t)seed;
    unsigned version = config->protocols.suricata_version;
    config->version_8 = version >= 8;
    config->names_tunnels = version > 0;
    struct outputs_needs *needs = &output->needs;
    needs->flows = config->flows || config->netflows;
    needs->links = config->netflows || (config->flows && config->ethernet);
    needs->anomalies |= config->arp;
    need_described(output, needs->logged, 0, true);
    need_forwarded_for(output);
    return true;
}

/* Parsers pick out one header, so all that enable `xff` have to agree on it. */
bool eve_read_xff_header(const struct setting *node, bool *enabled, struct proto_config *config,
                         struct error *error)
{
    const struct setting_row *row = &xff_rows[XFF_HEADER], *on = &xff_rows[XFF_ENABLED];
    if (setting_is_given(node, on) && !setting_read_bool(node, on, enabled, error))
        return false;
    if (!*enabled || !setting_is_given(node, row))
        return true;
    char name[sizeof config->forwarded_header] = "";
    if (!transport_setting(node, row, name, sizeof name, error))
        return false;
    if (config->forwarded_header[0] && strcasecmp(name, config->forwarded_header) != 0)
        return setting_refuse(setting_at(node, row), "every xff must name the same header", error);
    for (size_t i = 0; i < sizeof name; i++)
        config->forwarded_header[i] = (char)ascii_lower((uint8_t)name[i]);
    return true;
}

static bool read_xff_headers(const struct setting *eve, struct proto_config *config,
                             struct error *error)
{
    bool enabled = false, read = eve_read_xff_header(eve, &enabled, config, error);
    for (const struct setting *item = setting_first(setting_at(eve, &eve_rows[TYPES]));
         read && item; item = setting_next(item))
        read = eve_read_xff_header(setting_find(item, "alert"), &(bool){enabled}, config, error);
    return read;
}

bool outputs_configure_protocols(const struct settings *settings, struct proto_config *config,
                                 struct error *error)
{
    const struct setting *outputs =
        setting_at(settings_root(settings), &common_rows[COMMON_OUTPUTS]);
    for (const struct setting *item = setting_first(outputs); item; item = setting_next(item)) {
        const struct setting *eve = setting_find(item, output_eve.name);
        if (!files_configure_protocols(item, config, error))
            return false;
        if (!setting_is_disabled(eve) &&
            !(read_log_options(eve, config, error) && read_xff_headers(eve, config, error)))
            return false;
    }
    return true;
}
