#include "stats.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "sounder/common_settings.h"

enum { ENABLED, DECODER_EVENTS, EVENT_PREFIX, STREAM_EVENTS };

static const struct setting_row root_rows[] = {
    [ENABLED] = {"stats.enabled", SETTING_BOOL, "yes",
                 .help = "Write `stats` events and `stats.log`, where the outputs list them"},
    [DECODER_EVENTS] = {"stats.decoder-events", SETTING_BOOL, "yes",
                        .help = "Include the counts of the decoder's anomalies"},
    [EVENT_PREFIX] = {"stats.decoder-events-prefix", SETTING_TEXT, "decoder.event",
                      .help = "What their names begin with"},
    [STREAM_EVENTS] = {"stats.stream-events", SETTING_BOOL, "yes",
                       .help = "Include the counts of the anomalies of TCP streams"},
    {0},
};

const struct setting_table stats_root_settings = {"", root_rows};

enum { DELTAS, NULL_VALUES };

static const struct setting_row event_rows[] = {
    [DELTAS] = {"deltas", SETTING_BOOL, "no",
                .help = "Add each count's growth since the last event, as `NAME_delta`"},
    [NULL_VALUES] = {"null-values", SETTING_BOOL, "yes", .help = "Include the counts that are 0"},
    {0},
};

const struct setting_table stats_event_settings = {"outputs.*.eve-log.types.*.stats", event_rows};

enum { LOG_NULL_VALUES, LOG_TOTALS, LOG_THREADS };

static const struct setting_row log_rows[] = {
    [LOG_NULL_VALUES] = {"null-values", SETTING_BOOL, "no",
                         .help = "Include the counts that are 0"},
    [LOG_TOTALS] = {"totals", SETTING_BOOL, "yes", .help = "Write the sums over all threads"},
    [LOG_THREADS] = {"threads", SETTING_BOOL, "no",
                     .help = "Write each thread's own counts, as `W#01` and so on"},
    {0},
};

const struct setting_table stats_log_settings = {"outputs.*.stats", log_rows};

bool stats_configure(struct output *output, const struct setting *node, struct stats_config *config,
                     struct error *error)
{
    const struct setting *root = settings_root(output->options->settings);
    bool enabled = true;
    uint64_t seconds = 0;
    if (!setting_read_bool(root, &root_rows[ENABLED], &enabled, error) ||
        !setting_read_number(root, &common_rows[COMMON_STATS_INTERVAL], &seconds, error) ||
        !setting_read_bool(root, &root_rows[DECODER_EVENTS], &config->decoder_events, error) ||
        !setting_read_bool(root, &root_rows[STREAM_EVENTS], &config->stream_events, error) ||
        !transport_setting(root, &root_rows[EVENT_PREFIX], config->event_prefix,
                           sizeof config->event_prefix, error) ||
        !setting_read_bool(node, &event_rows[DELTAS], &config->deltas, error) ||
        !setting_read_bool(node, &event_rows[NULL_VALUES], &config->null_values, error))
        return false;
    output->needs.stats_interval = enabled ? (unsigned)seconds : 0;
    return true;
}

struct statistic {
    char name[128];
    uint64_t value;
};

typedef ARRAY_OF(struct statistic) statistic_list;

static void add(statistic_list *list, uint64_t value, const char *format, ...) PRINTF_LIKE(3, 4);

static void add(statistic_list *list, uint64_t value, const char *format, ...)
{
    struct statistic *statistic = ARRAY_PUSH(list);
    statistic->value = value;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(statistic->name, sizeof statistic->name, format, arguments);
    va_end(arguments);
}

/* As in Suricata, decoder.ipv4 is a number, so decoder.ipv4.NAME goes under decoder.event. */
static void add_counters(statistic_list *list, const struct stats_config *config,
                         const struct counters *counters)
{
    uint64_t invalid = 0;
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter)) {
        const struct counter_info *info = &counter_table[counter];
        uint64_t value = counter_value(counters, counter);
        struct slice rest = slice_of_string(info->name), first = slice_split(&rest, '.');
        if (slice_equal(first, SLICE("decoder")) && slice_find_byte(rest, '.') != SLICE_NOT_FOUND) {
            invalid += info->kind == COUNTS_ANOMALY ? value : 0;
            if (config->decoder_events)
                add(list, value, "%s.%.*s", config->event_prefix, SLICE_FORMAT(rest));
        } else if (config->stream_events || !slice_equal(first, SLICE("stream"))) {
            add(list, value, "%s", info->name);
        }
    }
    add(list, invalid, "decoder.invalid");
}

/* Threads are read one after another, so what ended may be ahead of what began. */
static uint64_t excess(uint64_t total, uint64_t part)
{
    return total - MIN_OF(total, part);
}

static void add_levels(statistic_list *list, const struct sensor_figures *figures)
{
    const struct counters *counters = figures->counters;
    uint64_t frames = counter_value(counters, COUNTER_FRAMES);
    uint64_t flows = excess(counter_value(counters, COUNTER_FLOWS),
                            counter_value(counters, COUNTER_FLOWS_ENDED));
    uint64_t sessions = excess(counter_value(counters, COUNTER_TCP_SESSIONS),
                               counter_value(counters, COUNTER_TCP_SESSIONS_ENDED));
    uint64_t session_bytes = sessions * figures->session_size;
    add(list, counter_value(counters, COUNTER_FRAME_BYTES) / MAX_OF(frames, 1),
        "decoder.avg_pkt_size");
    add(list, flows, "flow.active");
    add(list, flows * figures->flow_size, "flow.memuse");
    add(list, sessions, "tcp.active_sessions");
    add(list, session_bytes, "tcp.memuse");
    add(list, excess(figures->tracked_bytes, session_bytes), "tcp.reassembly_memuse");
}

/* A protocol that runs over both transports has two names, such as dns_tcp and dns_udp. */
static void add_protocol(statistic_list *list, const struct counters *counters, enum app app)
{
    const struct protocol *protocol = protocol_table[app];
    const char *name = protocol->name;
    uint64_t tallies[TALLY_KINDS];
    for (enum tally tally = 0; tally < TALLY_KINDS; tally++)
        tallies[tally] = counter_value(counters, counter_of_tally(tally, app));
    bool both = protocol->over_tcp && protocol->over_udp;
    const char *tcp = both ? "_tcp" : "", *udp = both ? "_udp" : "";
    if (protocol->over_tcp) {
        add(list, tallies[TALLY_TCP_FLOWS], "app_layer.flow.%s%s", name, tcp);
        add(list, tallies[TALLY_TCP_TRANSACTIONS], "app_layer.tx.%s%s", name, tcp);
        add(list, tallies[TALLY_GAPS], "app_layer.error.%s%s.gap", name, tcp);
        add(list, tallies[TALLY_TCP_MEMCAPS], "app_layer.error.%s%s.alloc", name, tcp);
        add(list, tallies[TALLY_TCP_ANOMALIES], "app_layer.error.%s%s.parser", name, tcp);
    }
    if (protocol->over_udp) {
        add(list, tallies[TALLY_UDP_FLOWS], "app_layer.flow.%s%s", name, udp);
        add(list, tallies[TALLY_UDP_TRANSACTIONS], "app_layer.tx.%s%s", name, udp);
        add(list, tallies[TALLY_UDP_MEMCAPS], "app_layer.error.%s%s.alloc", name, udp);
        add(list, tallies[TALLY_UDP_ANOMALIES], "app_layer.error.%s%s.parser", name, udp);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct statistic *)a)->name, ((const struct statistic *)b)->name);
}

/* Sorted by name, which gives the same order each time. `figures` is NULL for one thread's. */
static statistic_list gather(const struct stats_config *config, const struct counters *counters,
                             const struct sensor_figures *figures)
{
    statistic_list list = {0};
    add_counters(&list, config, counters);
    if (figures)
        add_levels(&list, figures);
    for (enum app app = 0; app < APP_COUNT; app++)
        if (protocol_table[app])
            add_protocol(&list, counters, app);
    add(&list, counter_value(counters, counter_of_tally(TALLY_TCP_FLOWS, APP_FAILED)),
        "app_layer.flow.failed_tcp");
    add(&list, counter_value(counters, counter_of_tally(TALLY_UDP_FLOWS, APP_FAILED)),
        "app_layer.flow.failed_udp");
    INVARIANT(list.count <= MOST_STATISTICS);
    qsort(list.items, list.count, sizeof *list.items, compare_names);
    return list;
}

/* Closes the objects of the previous name that `name` is not in, and opens its own. Gives the last
 * part of `name`. */
static struct slice move_between(struct text *json, struct slice previous, struct slice name)
{
    size_t shared = 0;
    for (size_t i = 0; i < MIN_OF(previous.length, name.length); i++) {
        if (previous.data[i] != name.data[i])
            break;
        if (name.data[i] == '.')
            shared = i + 1;
    }
    for (size_t i = shared; i < previous.length; i++)
        if (previous.data[i] == '.')
            json_close_object(json);
    name = slice_from(name, shared);
    while (slice_find_byte(name, '.') != SLICE_NOT_FOUND) {
        json_key(json, slice_split(&name, '.'));
        json_open_object(json, NULL);
    }
    return name;
}

static void add_engines(struct page page, const struct ruleset *ruleset)
{
    json_open_array(page.text, NULL);
    json_open_object(page.text, NULL);
    json_number(page.text, "id", 0);
    json_time(page.text, "last_reload", page.calendar, ruleset->loaded_at);
    json_number(page.text, "rules_loaded", ruleset->count);
    json_number(page.text, "rules_failed", ruleset->problem_count);
    json_number(page.text, "rules_skipped", ruleset->unmet_count);
    json_close_object(page.text);
    json_close_array(page.text);
}

/* Some counts have a delta of their own, which is written always. */
static void add_delta(struct text *json, const char *name, struct slice last_part, uint64_t growth)
{
    char delta[sizeof(struct statistic)];
    (void)snprintf(delta, sizeof delta, "%s_delta", name);
    if (strstr(name, "_delta") || counter_find(slice_of_string(delta)))
        return;
    json_key(json, slice_of_string(delta + strlen(name) - last_part.length));
    json_number(json, NULL, growth);
}

void stats_add_json(struct stats_config *config, struct page page,
                    const struct sensor_figures *figures)
{
    statistic_list list = gather(config, figures->counters, figures);
    struct text *json = page.text;
    json_open_object(json, "stats");
    json_number(json, "uptime", figures->uptime);
    struct slice previous = {0}, engines = SLICE("detect.engines");
    bool has_engines = false;
    for (size_t i = 0; i < list.count; i++) {
        const struct statistic *statistic = &list.items[i];
        struct slice name = slice_of_string(statistic->name);
        if (!has_engines && strcmp(statistic->name, "detect.engines") > 0) {
            json_key(json, move_between(json, previous, engines));
            add_engines(page, figures->ruleset);
            previous = engines;
            has_engines = true;
        }
        if (statistic->value || config->null_values) {
            struct slice last_part = move_between(json, previous, name);
            json_key(json, last_part);
            json_number(json, NULL, statistic->value);
            if (config->deltas)
                add_delta(json, statistic->name, last_part,
                          excess(statistic->value, config->previous[i]));
            previous = name;
        }
        config->previous[i] = statistic->value;
    }
    move_between(json, previous, SLICE(""));
    json_close_object(json);
    free(list.items);
}

static bool configure_log(struct output *output, const struct setting *node, struct error *error)
{
    struct stats_config *config = output->config = must_allocate(1, sizeof *config);
    if (!stats_configure(output, NULL, config, error) ||
        !setting_read_bool(node, &log_rows[LOG_NULL_VALUES], &config->null_values, error) ||
        !setting_read_bool(node, &log_rows[LOG_TOTALS], &config->totals, error) ||
        !setting_read_bool(node, &log_rows[LOG_THREADS], &config->threads, error))
        return false;
    if (!config->totals && !config->threads)
        log_warning(
            "stats.log would be empty without `totals` and `threads`, so it has the totals");
    config->totals |= !config->threads;
    return true;
}

/* Frees the list. */
static void add_rows(struct text *text, const struct stats_config *config, const char *thread,
                     statistic_list list)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].value || config->null_values)
            text_format(text, "%-45s | %-25s | %" PRIu64 "\n", list.items[i].name, thread,
                        list.items[i].value);
    free(list.items);
}

static void write_log(const struct output *output, struct page page,
                      const struct sensor_figures *figures)
{
    static const char rule[] =
        "------------------------------------------------------------------------------------\n";
    const struct stats_config *config = output->config;
    uint64_t up = figures->uptime;
    text_format(page.text, "%sDate: ", rule);
    text_add_stats_time(page.text, page.calendar, figures->time);
    text_format(page.text,
                " (uptime: %" PRIu64 "d, %02" PRIu64 "h %02" PRIu64 "m %02" PRIu64 "s)\n",
                up / 86400, up / 3600 % 24, up / 60 % 60, up % 60);
    text_format(page.text, "%s%-45s | %-25s | Value\n%s", rule, "Counter", "TM Name", rule);
    if (config->totals)
        add_rows(page.text, config, "Total", gather(config, figures->counters, figures));
    for (unsigned i = 0; config->threads && i < figures->thread_count; i++) {
        char thread[16];
        (void)snprintf(thread, sizeof thread, "W#%02u", i + 1);
        add_rows(page.text, config, thread, gather(config, figures->thread_counters[i], NULL));
    }
}

const struct output_type output_stats = {
    .name = "stats",
    .help = "A table of the counters at each interval",
    .filename = "stats.log",
    .transport = &transport_file,
    .framing = &framing_lines,
    .configure = configure_log,
    .stats = write_log,
};
