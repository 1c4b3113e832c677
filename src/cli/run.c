/* The default command, from start to end. */
#include "run.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "sounder/capabilities.h"
#include "sounder/clock.h"
#include "sounder/folder.h"
#include "summary.h"

#define PROGRESS_DELAY (NANOSECONDS / 2)
#define PROGRESS_PERIOD (NANOSECONDS / 10)

static bool all_rules_loaded(const struct ruleset *ruleset, struct error *error)
{
    return !ruleset->problem_count || error_set(error, "some rules cannot be loaded");
}

static bool check_settings(const struct run *run, struct error *error)
{
    struct engine_options options = setup_engine_options(&run->setup, &run->scheduling);
    return engine_check_settings(&options, error) &&
           daemon_check_settings(run->setup.settings, error);
}

extern const struct setting_table device_settings;

/* Goes through the readers of the start, and opens nothing. */
static bool test_settings(struct run *run, struct error *error)
{
    const struct outputs_options options = {.settings = run->setup.settings,
                                            .proto_config = &run->setup.protocols,
                                            .log_folder = run->log_folder,
                                            .discard = true};
    bool on_device = run->setup.matcher && strcmp(run->setup.matcher->name, "opencl") == 0;
    struct outputs *outputs = outputs_open(&options, error);
    return outputs && outputs_close(outputs, error) && check_settings(run, error) &&
           process_configure(&run->process, run->setup.settings, error) &&
           (!on_device ||
            setting_rows_check(settings_root(run->setup.settings), device_settings.rows, error)) &&
           (run->files.count || run_check_capture(run, error));
}

static bool test_rules(struct run *run, struct error *error)
{
    struct setup *setup = &run->setup;
    setup->ruleset = setup_read_rules(setup, SIZE_MAX, error);
    if (!setup->ruleset)
        return false;
    log_notice("%s rules loaded, %s skipped", figure_count(setup->ruleset->count).text,
               figure_count(setup->ruleset->problem_count).text);
    setup->detector = setup_compile(setup, setup->ruleset, engine_usable_cpus(), error);
    return setup->detector && test_settings(run, error) && all_rules_loaded(setup->ruleset, error);
}

static struct outputs_options outputs_options_of(const struct run *run)
{
    return (struct outputs_options){
        .settings = run->setup.settings,
        .proto_config = &run->setup.protocols,
        .log_folder = run->log_folder,
        .print_alerts = run->print_alerts || (!run->quiet && !run->detach && isatty(STDOUT_FILENO)),
        .live = run->live,
        .prompt = run->file_options.continuous,
        .interfaces = run->interfaces.items,
        .passed_file = run->passed_file,
    };
}

static bool open_outputs(struct run *run, struct error *error)
{
    struct outputs_options options = outputs_options_of(run);
    options.discard = run->takes_captures; /* each capture brings its own log folder */
    run->outputs = outputs_open(&options, error);
    if (run->takes_captures)
        (void)folder_make(run->log_folder, 0755); /* for its messages, which say if they lack it */
    logging_open(run->logging, run->log_folder);
    return run->outputs != NULL;
}

static bool refuse_summary(const struct run *run, struct error *error)
{
    return error_set(error, "cannot write the summary to %s: %s", run->summary_file,
                     strerror(errno));
}

static bool open_summary(struct run *run, struct error *error)
{
    if (!run->summary_file)
        return true;
    run->summary = strcmp(run->summary_file, "-") == 0 ? fdopen(dup(STDOUT_FILENO), "w")
                                                       : fopen(run->summary_file, "we");
    return run->summary || refuse_summary(run, error);
}

static bool reload_rules(void *context, struct generation *fresh, struct error *error)
{
    struct run *run = context;
    return setup_reload(&run->setup, fresh, error) &&
           (!run->strict || all_rules_loaded(fresh->ruleset, error));
}

static void reopen_log(void *context)
{
    struct run *run = context;
    process_reopen_log(&run->process);
    logging_open(run->logging, run->log_folder);
}

static void show_progress(void *context)
{
    struct run *run = context;
    if (!run->next_progress || clock_steady() < run->next_progress)
        return;
    run->next_progress = clock_steady() + PROGRESS_PERIOD;
    const struct capture *capture = run->sensor.capture;
    struct engine_statistics statistics;
    engine_statistics(run->sensor.engine, &statistics);
    progress_show(&statistics, capture->source->progress(capture));
}

/* A reload takes up the variables and the rule files, and nothing else. */
static const char *tell_setting(void *context, const struct settings *reloaded, const char *key)
{
    struct slice rest = slice_of_string(key), section = slice_split(&rest, '.');
    bool reloads =
        slice_equal(section, SLICE("vars")) || slice_equal(section, SLICE("rule-files")) ||
        slice_equal(section, SLICE("default-rule-path")) || slice_equal(section, SLICE("datasets"));
    const struct run *run = context;
    if (strcmp(key, "default-log-dir") == 0)
        return run->log_folder;
    return setup_setting(reloaded && reloads ? reloaded : run->setup.settings, key);
}

static bool open_daemon(struct run *run, struct error *error)
{
    const struct daemon_options options = {
        .settings = run->setup.settings,
        .sensor = &run->sensor,
        .live = run->live,
        .serves = !run->files.count || run->file_options.continuous,
        .plan = run->takes_captures ? &run->plan : NULL,
        .verbose = run->verbose,
        .user = run->process.user,
        .group = run->process.group,
        .version = VERSION_LINE,
        .release = SOUNDER_VERSION,
        .context = run,
        .load_rules = reload_rules,
        .reopen = reopen_log,
        .turn = show_progress,
        .setting = tell_setting,
    };
    run->daemon = daemon_new(&options, error);
    return run->daemon != NULL;
}

/* Outputs are opened by the user who must later rotate them, and their threads must be its own. */
static bool open_outputs_early(struct run *run, struct error *error)
{
    return process_changes_identity(&run->process) || open_outputs(run, error);
}

static void disable_offloads(struct run *run)
{
    bool in_driver = run->live_source->in_driver;
    if (run->disable_offloads && !run->queue_count)
        offloads_disable(&run->offloads, run->interfaces.items, run->interfaces.count,
                         OFFLOAD_MERGING | (in_driver ? OFFLOAD_TAG_STRIPPING : 0));
    /* A service is given the capability for this alone. Root gives up all of them, or none. */
    if (geteuid() != 0 && !in_driver && !run->queue_count)
        (void)capabilities_limit(~(1ULL << CAP_NET_ADMIN));
}

/* What can fail at once comes before the rules, which take longest. */
static bool prepare(struct run *run, struct error *error)
{
    struct process *process = &run->process;
    if (!process_configure(process, run->setup.settings, error) ||
        !process_check_pid_file(process, error) ||
        (run->detach && !process_detach(process, run->log_folder, error)) ||
        !run_open_input(run, error))
        return false;
    /* That was a trial: a ring left open while rules compile would overflow. */
    if (run->live) {
        sensor_close(&run->sensor);
        if (!check_settings(run, error))
            return false;
        disable_offloads(run);
    }
    return open_daemon(run, error) && open_outputs_early(run, error) &&
           (!run->outputs || open_summary(run, error)) && setup_load_rules(&run->setup, error) &&
           (!run->strict || all_rules_loaded(run->setup.ruleset, error));
}

static bool start(struct run *run, struct engine_options *options, struct error *error)
{
    daemon_hold_endings();
    daemon_bind_datasets(run->daemon, run->setup.ruleset);
    if ((run->live && !run_open_input(run, error)) ||
        !process_write_pid_file(&run->process, error) ||
        !process_drop_privileges(&run->process, run->log_folder, error) ||
        !daemon_check_datasets(run->daemon, run->setup.ruleset, error) ||
        (!run->outputs && !(open_outputs(run, error) && open_summary(run, error))))
        return false;
    *options = setup_engine_options(&run->setup, &run->scheduling);
    options->outputs = run->outputs;
    overflow_warn_if_unused(options->settings, run->sensor.capture->source,
                            options->protocols->in_line);
    outputs_warn_of_stores(run->outputs, run->setup.ruleset);
    outputs_tell_of_shard(run->outputs, run->setup.ruleset);
    daemon_complete_options(run->daemon, options);
    run->plan = (struct replay_plan){run_capture_options(run), outputs_options_of(run), *options};
    if (!sensor_start(&run->sensor, options, error))
        return false;
    struct setup *setup = &run->setup;
    daemon_begin(run->daemon, (struct generation){NULL, setup->ruleset, setup->detector});
    setup->ruleset = NULL;
    setup->detector = NULL;
    for (size_t i = 0; i < run->interfaces.count; i++)
        log_notice("capturing on %s", run->interfaces.items[i]);
    log_info("Engine started, with %u workers", options->threads);
    if (run->takes_captures)
        log_notice("waiting for captures on the control socket");
    process_ready(&run->process);
    return true;
}

static bool summarise(struct run *run, const struct engine_options *options, struct error *error)
{
    struct engine_statistics statistics;
    daemon_statistics(run->daemon, &statistics);
    const struct summary summary = {&statistics, options, daemon_ruleset(run->daemon)};
    bool written =
        outputs_close_counting(run->outputs, &statistics.of_outputs, &statistics.counters, error);
    run->outputs = NULL;
    if (!run->quiet)
        summary_print(&summary);
    if (run->summary) {
        struct text json = {0};
        summary_json(&summary, &json);
        if (fwrite(json.data, 1, json.length, run->summary) != json.length || fflush(run->summary))
            written = refuse_summary(run, error);
        text_free(&json);
    }
    return written;
}

static bool inspect(struct run *run, struct error *error)
{
    struct engine_options options;
    if (!prepare(run, error) || !start(run, &options, error))
        return false;
    if (!run->quiet && isatty(STDERR_FILENO) && run->sensor.capture->source->progress)
        run->next_progress = clock_steady() + PROGRESS_DELAY;
    bool saved = daemon_run(run->daemon, error);
    if (run->next_progress)
        progress_clear();
    bool captured = engine_join(run->sensor.engine, error);
    return summarise(run, &options, error) && captured && saved;
}

static bool plan_threads(struct run *run, struct error *error)
{
    bool af_packet =
        run->live && !run->files.count && strcmp(run->live_source->name, "afpacket") == 0;
    if (!scheduling_complete(&run->scheduling, run->setup.settings,
                             af_packet ? run->interfaces : (string_list){0}, error))
        return false;
    return !(run->fanout && run->scheduling.dedicated_producer) ||
           error_set(error, "fan-out has no producer; leave out the dedicated one");
}

/* As assignments, so that they outrank the file at each reload too. */
static void assign_flags(struct run *run)
{
    string_list *assignments = &run->setup.assignments;
    if (run->file_options.continuous)
        *ARRAY_PUSH(assignments) = "pcap-file.continuous=yes";
    if (run->file_options.recursive)
        *ARRAY_PUSH(assignments) = "pcap-file.recursive=yes";
    if (run->file_options.deletes)
        *ARRAY_PUSH(assignments) = "pcap-file.delete-when-done=yes";
    if (run->data_folder) {
        text_format(&run->data_assignment, "default-data-dir=%s%c", run->data_folder, '\0');
        *ARRAY_PUSH(assignments) = run->data_assignment.data;
    }
}

static bool read_settings(struct run *run, struct error *error)
{
    assign_flags(run);
    if (!setup_load_settings(&run->setup, error))
        return false;
    run->logging = logging_new(run->setup.settings, error);
    if (!run->logging)
        return false;
    log_info("This is " VERSION_LINE);
    if (!run->dump_config)
        setup_warn_of_settings(&run->setup);
    if (!run_complete_flags(run, error) ||
        !(run_only_asks(run) ? run_check_pairs : run_find_input)(run, error) ||
        !plan_threads(run, error) || !setup_read_settings(&run->setup, error))
        return false;
    run->setup.protocols.in_line = run->simulates_ips || run->blocks;
    struct settings *settings = run->setup.settings;
    return file_options_read(&run->file_options, settings, error) &&
           (!run->socket_path ||
            setup_assign(settings, "unix-command.filename", run->socket_path, error)) &&
           (!run->metrics_place ||
            setup_assign(settings, "metrics.listen", run->metrics_place, error));
}

static bool dispatch(struct run *run, struct error *error)
{
    if (run->version)
        (void)puts(VERSION_LINE);
    else if (run->build_info)
        about_print_build();
    if (run->version || run->build_info)
        return true;
    if (run->listed_keywords)
        return about_list_keywords(run->listed_keywords, error);
    if (run->list_protocols)
        return about_list_protocols(&run->setup, error);
    if (!read_settings(run, error))
        return false;
    if (run->dump_config)
        return about_print_settings(run->setup.settings, error);
    if (run->analyse)
        return run_analyse_rules(run, error);
    return run->test ? test_rules(run, error) : inspect(run, error);
}

/* Not for a sensor that was to become another user, whom a file of root's would lock out. */
static void log_early_failure(struct run *run)
{
    if (run->logging && run->log_folder && !run_only_asks(run) &&
        process_configure(&run->process, run->setup.settings, &(struct error){0}) &&
        !process_changes_identity(&run->process))
        logging_open(run->logging, run->log_folder);
}

static void run_end(struct run *run, enum exit_status status)
{
    if (run->summary)
        (void)fclose(run->summary);
    sensor_close(&run->sensor);
    offloads_restore(&run->offloads);
    outputs_close(run->outputs, &(struct error){0});
    bool reload_ended = daemon_free(run->daemon);
    process_end(&run->process);
    if (status)
        log_early_failure(run);
    logging_free(run->logging);
    if (!reload_ended)
        _exit((int)status);
    trace_free(run->trace);
    setup_free(&run->setup);
    text_free(&run->filter);
    text_free(&run->data_assignment);
    free(run->scheduling.cpus.items);
    free(run->filter_words.items);
    free(run->interfaces.items);
    free(run->files.items);
}

enum exit_status run_sensor(int argc, char **argv)
{
    struct run run = {.loops = 1};
    enum exit_status status = STATUS_DONE;
    struct error error;
    if (run_parse(&run, argc, argv, &status) && !dispatch(&run, &error)) {
        log_error("%s", error.text);
        status = STATUS_FAILED;
    }
    run_end(&run, status);
    return status;
}
