/* Opening and closing the outputs that the settings name. */
#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "events.h"
#include "inline/verdicts.h"
#include "packets/settings.h"
#include "shard/log.h"
#include "sounder/common_settings.h"
#include "sounder/folder.h"

enum { HOST_MEMCAP, PACKET_ALERT_MAX, ACTION_ORDER };

static const struct setting_row rows[] = {
    [HOST_MEMCAP] = {"host.memcap", SETTING_SIZE, "256mb",
                     .help = "Memory for thresholds, xbits, tags and growing datasets"},
    [PACKET_ALERT_MAX] = {"packet-alert-max", SETTING_NUMBER, "200",
                          "The most alerts on one packet", .least = 1, .most = UINT16_MAX},
    [ACTION_ORDER] = {"action-order", SETTING_LIST, NULL,
                      "A `pass` rule does not silence the actions before it on the packet that it "
                      "matches. Without a list it comes first",
                      .choices = (const char *const[]){[ACTION_PASS] = "pass",
                                                       [ACTION_DROP] = "drop",
                                                       [ACTION_REJECT] = "reject",
                                                       [ACTION_ALERT] = "alert",
                                                       NULL}},
    {0},
};

const struct setting_table output_settings = {"", rows};

enum { ENABLED };

static const struct setting_row item_rows[] = {
    [ENABLED] = {"enabled", SETTING_BOOL, "yes", .help = "Write this output"},
    {0},
};

const struct setting_table output_item_settings = {ALL_OUTPUTS, item_rows};

static const struct output_type *const output_types[] = {
    &output_eve, &output_fast, &output_syslog, &output_pcapng, &output_stats,
};

static bool read_action_order(const struct setting *root, unsigned *before_pass,
                              struct error *error)
{
    const struct setting_row *row = &rows[ACTION_ORDER];
    unsigned seen = 0, action = 0;
    for (const struct setting *item = setting_first(setting_at(root, row)); item;
         item = setting_next(item)) {
        if (!setting_read_item(item, row, &action, error))
            return false;
        if (action == ACTION_PASS)
            *before_pass = seen;
        else
            seen |= 1U << action;
    }
    return true;
}

const char *output_item_name(const struct setting *item, const struct setting **node)
{
    *node = setting_first(item);
    const char *name = *node ? setting_name(*node) : setting_text(item);
    return name ? name : "";
}

static bool make_folder(const char *folder, struct error *error)
{
    return folder_make(folder, 0755) ||
           error_set(error, "cannot create the log folder %s: %s; name another with -l", folder,
                     strerror(errno));
}

static void add_needs(struct outputs *outputs, const struct output *output)
{
    struct outputs_needs *needs = &outputs->needs;
    for (enum app app = 0; app < APP_COUNT; app++)
        needs->buffers.by_app[app] |= output->needs.buffers.by_app[app];
    needs->logged |= output->needs.logged;
    needs->files |= output->needs.files;
    needs->stores_files |= output->needs.stores_files;
    needs->stores_all_files |= output->needs.stores_all_files;
    needs->stores_chains |= output->needs.stores_chains;
    needs->flows |= output->needs.flows;
    needs->links |= output->needs.links;
    needs->tags |= output->tagged_packets || output->needs.tags;
    needs->notes |= output->needs.notes;
    needs->anomalies |= output->needs.anomalies;
    needs->stats_interval = MAX_OF(needs->stats_interval, output->needs.stats_interval);
    outputs->payload_limit = MAX_OF(outputs->payload_limit, output->payload_limit);
}

static bool add_output(struct outputs *outputs, const struct output_type *type,
                       const struct setting *node, struct error *error)
{
    if (outputs->output_count == MAX_OUTPUTS)
        return error_set(error, "at most %d outputs can be enabled", MAX_OUTPUTS);
    struct output *output = &outputs->members[outputs->output_count++];
    *output = (struct output){.type = type,
                              .options = &outputs->options,
                              .shard = &outputs->shard,
                              .counters = &outputs->counters};
    if (!type->configure(output, node, error))
        return false;
    add_needs(outputs, output);
    struct sink_options options = {
        .node = node,
        .transport = type->transport,
        .framing = type->framing,
        .folder = outputs->options.log_folder,
        .filename = type->filename,
        .sensor_name =
            setting_text(setting_find(settings_root(outputs->options.settings), "sensor-name")),
        .live = outputs->options.live,
        .counters = &outputs->counters,
    };
    if (outputs->options.discard)
        return sink_check(&options, error);
    output->sink = sink_open(&options, error);
    return output->sink != NULL;
}

static bool add_packet_log(struct outputs *outputs, const struct setting *node, struct error *error)
{
    struct packet_log_settings settings;
    return packet_log_read(node, &settings, error) &&
           (!settings.annotates || add_output(outputs, &output_pcapng, node, error)) &&
           (!settings.records || add_output(outputs, &output_recorder, node, error));
}

static bool add_listed_output(struct outputs *outputs, const struct setting *item,
                              struct error *error)
{
    const struct setting *node = NULL;
    const char *name = output_item_name(item, &node);
    for (size_t i = 0; i < COUNT_OF(output_types); i++) {
        if (strcmp(name, output_types[i]->name) != 0)
            continue;
        bool enabled = false;
        if (!setting_read_bool(node, &item_rows[ENABLED], &enabled, error))
            return false;
        return !enabled || (output_types[i] == &output_pcapng
                                ? add_packet_log(outputs, node, error)
                                : add_output(outputs, output_types[i], node, error));
    }
    struct output store = {0};
    bool added = files_add_store(outputs->files, name, node, &store.needs, error);
    add_needs(outputs, &store);
    return added; /* any other has no rows, so a warning names it */
}

static bool add_outputs(struct outputs *outputs, const struct setting *list, struct error *error)
{
    for (const struct setting *item = setting_first(list); item; item = setting_next(item))
        if (!add_listed_output(outputs, item, error))
            return false;
    bool prints = outputs->options.print_alerts;
    for (uint8_t i = 0; i < outputs->output_count; i++)
        prints &= !sink_is_stdout(outputs->members[i].sink);
    return !prints || add_output(outputs, &output_terminal, NULL, error);
}

static bool read_host_memcap(const struct setting *root, struct budget *budget, struct error *error)
{
    uint64_t memcap = 0;
    bool read = setting_read_number(root, &rows[HOST_MEMCAP], &memcap, error);
    budget->limit = memcap;
    return read;
}

static bool open_verdicts(struct outputs *outputs, const struct setting *root, struct error *error)
{
    const struct outputs_options *options = &outputs->options;
    bool in_line = options->proto_config && options->proto_config->in_line;
    uint8_t policies[OBJECTIONS];
    if (!policies_read(root, in_line, policies, error))
        return false;
    if (!in_line)
        return true;
    outputs->needs.notes = true;
    outputs->needs.forbids_shedding = policies[OBJECTION_OVERLOAD] >= POLICY_DROP_PACKET;
    outputs->verdicts =
        verdicts_open(options, policies, &outputs->shared.table, &outputs->counters, error);
    return outputs->verdicts != NULL;
}

struct outputs *outputs_open(const struct outputs_options *options, struct error *error)
{
    tzset();
    struct outputs *outputs = must_allocate(1, sizeof *outputs);
    outputs->options = *options;
    if (!options->log_folder)
        outputs->options.log_folder = ".";
    outputs->shared.table = (struct state_table){.seed = hash_random_seed(),
                                                 .budget = &outputs->host_budget,
                                                 .counters = &outputs->counters};
    pthread_mutex_init(&outputs->shared.lock, NULL);
    pthread_mutex_init(&outputs->recent_lock, NULL);
    const struct setting *root = settings_root(options->settings);
    if (read_host_memcap(root, &outputs->host_budget, error) &&
        setting_read_number(root, &rows[PACKET_ALERT_MAX], &outputs->packet_alert_max, error) &&
        read_action_order(root, &outputs->before_pass, error) && shard_log_open(outputs, error) &&
        (options->discard || make_folder(outputs->options.log_folder, error)) &&
        open_verdicts(outputs, root, error) && (outputs->files = files_open(outputs, error)) &&
        add_outputs(outputs, setting_at(root, &common_rows[COMMON_OUTPUTS]), error))
        return outputs;
    outputs_close(outputs, &(struct error){0});
    return NULL;
}

void outputs_flush(struct outputs *outputs)
{
    files_flush(outputs->files);
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        struct output *output = &outputs->members[i];
        if (output->sink && output->type->flush)
            output->type->flush(output);
        if (output->sink)
            sink_submit(output->sink, &output->pending);
    }
}

bool outputs_close(struct outputs *outputs, struct error *error)
{
    struct counters unused = {0};
    return !outputs || outputs_close_counting(outputs, &unused, &unused, error);
}

bool outputs_close_counting(struct outputs *outputs, const struct counters *before,
                            struct counters *counters, struct error *error)
{
    shard_log_close(outputs);
    outputs_flush(outputs);
    files_close(outputs->files);
    bool written = true;
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        struct output *output = &outputs->members[i];
        written &= sink_close(output->sink, error);
        text_free(&output->pending);
        if (output->config && output->type->release)
            output->type->release(output);
        free(output->config);
    }
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter))
        counter_add(counters, counter,
                    counter_value(&outputs->counters, counter) - counter_value(before, counter));
    written &= verdicts_close(outputs->verdicts, error);
    free(outputs->judged.items);
    state_table_free(&outputs->shared.table);
    dataset_store_free(&outputs->shared.unbound_sets);
    pthread_mutex_destroy(&outputs->shared.lock);
    pthread_mutex_destroy(&outputs->recent_lock);
    free(outputs);
    return written;
}

void outputs_set_capture(struct outputs *outputs, const struct capture *capture)
{
    for (uint8_t i = 0; i < outputs->output_count; i++)
        outputs->members[i].capture = capture;
}

struct outputs_needs outputs_needs(const struct outputs *outputs)
{
    return outputs->needs;
}

const struct counters *outputs_counters(const struct outputs *outputs)
{
    return &outputs->counters;
}

uint64_t outputs_digest(const struct outputs *outputs)
{
    return outputs->digest;
}

void outputs_reopen(struct outputs *outputs)
{
    for (uint8_t i = 0; i < outputs->output_count; i++)
        if (outputs->members[i].sink)
            sink_reopen(outputs->members[i].sink);
}

struct budget *outputs_host_budget(struct outputs *outputs)
{
    return &outputs->host_budget;
}

struct memory_use outputs_held_packets(struct outputs *outputs)
{
    struct memory_use use = {0};
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        use.used += outputs->members[i].held.used;
        use.limit += outputs->members[i].held.limit;
    }
    return use;
}

struct memory_use outputs_fullest_queue(struct outputs *outputs)
{
    struct memory_use fullest = {0};
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        struct sink *sink = outputs->members[i].sink;
        struct memory_use queue = sink ? sink_queue(sink) : fullest;
        if (!fullest.limit ||
            (double)queue.used * (double)fullest.limit > (double)fullest.used * (double)queue.limit)
            fullest = queue;
    }
    return fullest;
}

void outputs_stats(struct outputs *outputs, const struct sensor_figures *figures)
{
    struct text text = {0};
    struct calendar calendar = {0};
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        const struct output *output = &outputs->members[i];
        if (output->sink && output->needs.stats_interval) {
            output->type->stats(output, (struct page){&text, &calendar}, figures);
            sink_submit(output->sink, &text);
        }
    }
    text_free(&text);
}

size_t outputs_recent_alerts(struct outputs *outputs, struct recent_alert alerts[RECENT_ALERTS])
{
    pthread_mutex_lock(&outputs->recent_lock);
    size_t count = MIN_OF(outputs->recent_count, RECENT_ALERTS);
    for (size_t i = 0; i < count; i++)
        alerts[i] = outputs->recent[(outputs->recent_count - 1 - i) % RECENT_ALERTS];
    pthread_mutex_unlock(&outputs->recent_lock);
    return count;
}
