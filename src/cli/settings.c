/* Gathers every module's rows of settings. `sounder settings` prints what they say. */
#include "setup.h"
#include "sounder/catalog.h"
#include "sounder/known.h"

extern const struct setting_table protocol_settings, common_settings, ruleset_settings,
    pcre_settings, reputation_settings, geoip_settings, setup_settings, run_settings,
    dataset_settings, scheduling_settings, worker_cpu_settings, worker_cpu_item_settings,
    flow_settings, timeout_settings, tracking_settings, reach_settings, defrag_settings,
    host_policy_settings, tunnel_settings, engine_settings, capture_settings, xdp_driver_settings,
    port_item_settings, afpacket_settings, afpacket_thread_settings, libpcap_settings,
    xdp_item_settings, daemon_settings, process_settings, device_settings, output_settings,
    eve_root_settings, output_item_settings, path_settings, sink_settings, file_settings,
    filetype_settings, syslog_settings, redis_settings, packet_log_settings, line_file_settings,
    eve_settings, policy_settings, eve_drop_settings, eve_xff_settings, eve_type_settings,
    eve_alert_settings, eve_alert_xff_settings, eve_anomaly_settings, eve_files_settings,
    stats_root_settings, stats_event_settings, stats_log_settings;
extern const struct setting_table file_store_settings, file_record_settings, tls_store_settings,
    range_settings, magic_settings;
extern const struct setting_table kafka_settings, spool_settings;
extern const struct setting_table playlist_settings, dataset_general_settings;

extern const struct setting_table analysis_settings, logging_settings, log_output_settings,
    log_file_settings, log_syslog_settings;

extern const struct setting_table packet_socket_settings, pair_settings, nfq_settings;

extern const struct setting_table overflow_settings, offload_settings;
extern const struct setting_table shard_settings;

enum { MOST_TABLES = 20 };

static const struct chapter {
    const char *title;
    const struct setting_table *tables[MOST_TABLES];
} sections[] = {
    {"Rules and general",
     {&common_settings, &ruleset_settings, &pcre_settings, &reputation_settings, &geoip_settings,
      &setup_settings, &run_settings, &analysis_settings, &dataset_general_settings,
      &dataset_settings}},
    {"Threads", {&scheduling_settings, &worker_cpu_settings, &worker_cpu_item_settings}},
    {"Flows and streams",
     {&flow_settings, &timeout_settings, &tracking_settings, &reach_settings, &defrag_settings,
      &host_policy_settings, &tunnel_settings, &engine_settings}},
    {"Capture",
     {&capture_settings, &playlist_settings, &xdp_driver_settings, &port_item_settings,
      &packet_socket_settings, &afpacket_settings, &pair_settings, &afpacket_thread_settings,
      &libpcap_settings, &xdp_item_settings, &nfq_settings}},
    {"Overflow", {&overflow_settings}},
    {"Shards", {&shard_settings}},
    {"The daemon", {&daemon_settings, &process_settings}},
    {"Messages",
     {&logging_settings, &log_output_settings, &log_file_settings, &log_syslog_settings}},
    {"Inline", {&policy_settings}},
    {"Devices", {&device_settings, &offload_settings}},
    {"Outputs",
     {&output_settings, &eve_root_settings, &output_item_settings, &path_settings, &sink_settings,
      &file_settings, &line_file_settings, &filetype_settings, &syslog_settings, &redis_settings,
      &kafka_settings, &spool_settings, &packet_log_settings}},
    {"Stored files",
     {&file_store_settings, &file_record_settings, &tls_store_settings, &range_settings,
      &magic_settings}},
    {"EVE",
     {&eve_settings, &eve_xff_settings, &eve_type_settings, &eve_alert_settings,
      &eve_alert_xff_settings, &eve_anomaly_settings, &eve_drop_settings, &eve_files_settings,
      &stats_root_settings, &stats_event_settings, &stats_log_settings}},
};

#define PROTOCOLS "app-layer.protocols."
#define EVE_TYPES "outputs.*.eve-log.types.*."

struct place {
    char text[1024];
};

/* `names` are apart by spaces or bars, and each is an alternative. */
static struct place place_of(const char *before, struct slice names, const char *after)
{
    struct place place;
    (void)snprintf(place.text, sizeof place.text, "%s%.*s%s", before, SLICE_FORMAT(names), after);
    for (char *space = strchr(place.text, ' '); space; space = strchr(space, ' '))
        *space = '|';
    return place;
}

static void add_rows(struct catalog *catalog, const char *before, struct slice names,
                     const struct setting_row *rows)
{
    catalog_add(catalog, (struct setting_table){place_of(before, names, "").text, rows});
}

static void add_names(struct text *names, const char *added)
{
    for (struct slice rest = slice_of_string(added); rest.length;) {
        struct slice name = slice_split(&rest, ' ');
        bool seen = false;
        for (struct slice earlier = text_slice(names); earlier.length;)
            seen |= slice_equal(name, slice_split(&earlier, ' '));
        if (!seen)
            text_format(names, "%s%.*s", names->length ? " " : "", SLICE_FORMAT(name));
    }
}

static void add_protocols(struct catalog *catalog)
{
    struct text sections_named = {0}, types_named = {0};
    catalog_begin_section(catalog, "Protocols");
    for (size_t i = 0; i < APP_COUNT; i++) {
        const struct protocol *protocol = protocol_table[i];
        if (!protocol)
            continue;
        const char *types = protocol->log_names ? protocol->log_names : protocol->name;
        add_rows(catalog, PROTOCOLS, slice_of_string(protocol->setting), protocol->settings);
        add_rows(catalog, EVE_TYPES, slice_of_string(types), protocol->log_settings);
        add_rows(catalog, EVE_TYPES, SLICE("alert"), protocol->alert_settings);
        add_names(&sections_named, protocol->setting);
        add_names(&types_named, types);
    }
    struct slice all = text_slice(&sections_named);
    add_rows(catalog, PROTOCOLS, all, protocol_settings.rows);
    add_rows(catalog, EVE_TYPES, text_slice(&types_named), eve_type_settings.rows);
    for (const struct known_protocol *known = NULL; (known = protocol_lacking(known));) {
        catalog_add_features(catalog, place_of(PROTOCOLS, slice_of_string(known->name), "").text);
        catalog_add_features(catalog, place_of(EVE_TYPES, slice_of_string(known->name), "").text);
    }
    text_free(&sections_named);
    text_free(&types_named);
}

static struct catalog *gather(void)
{
    struct catalog *catalog = catalog_new();
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        catalog_begin_section(catalog, sections[i].title);
        for (size_t k = 0; k < MOST_TABLES && sections[i].tables[k]; k++)
            catalog_add(catalog, *sections[i].tables[k]);
    }
    add_protocols(catalog);
    catalog_add_suricata(catalog);
    return catalog;
}

const char *setup_setting(const struct settings *settings, const char *key)
{
    const char *value = setting_shown_text(setting_find(settings_root(settings), key));
    if (value)
        return value;
    struct catalog *catalog = gather();
    value = catalog_default(catalog, key);
    catalog_free(catalog);
    return value;
}

void setup_warn_of_settings(const struct setup *setup)
{
    struct catalog *catalog = gather();
    catalog_warn(catalog, setup->settings);
    catalog_free(catalog);
}

static bool print_settings(const char *file, struct error *error)
{
    struct catalog *catalog = gather();
    struct settings *settings = settings_new();
    struct text out = {0};
    bool done = !file || settings_read_file(settings, file, error);
    if (file)
        catalog_account(catalog, settings, &out);
    else
        catalog_describe(catalog, &out);
    done = done && ((fwrite(out.data, 1, out.length, stdout) == out.length && !fflush(stdout)) ||
                    error_set(error, "cannot write to the standard output"));
    text_free(&out);
    settings_free(settings);
    catalog_free(catalog);
    return done;
}

static enum exit_status run_command(int argc, char **argv)
{
    static const struct flag flags[] = {
        {'c', NULL, "YAML", "say what becomes of each key in this file", .type = FLAG_STRING},
        {0},
    };
    const char *file = NULL;
    const struct command_line line = {
        .name = "sounder settings",
        .usage = "Prints the reference of settings.\n\nUsage: sounder settings [-c YAML]",
        .groups = &(const struct flag_group){"Instead of the reference", flags, (void *)&file},
        .group_count = 1,
    };
    enum exit_status status = STATUS_DONE;
    struct error error;
    if (command_line_parse(&line, argc, argv, &status) && !print_settings(file, &error)) {
        log_error("%s", error.text);
        status = STATUS_FAILED;
    }
    return status;
}

const struct command command_settings = {
    "settings", "list the settings, or what becomes of each key in a file", run_command};
