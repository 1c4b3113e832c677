/* sounder compare: the schedulers side by side on one trace. */
#include "sounder/compare.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "compare_sweeps.h"
#include "setup.h"
#include "sounder/common_settings.h"
#include "summary.h"

enum { USUAL_RUNS = 7, MOST_RUNS = 10000, MOST_SCHEDULERS = 16 };
enum { MOST_FIRMWARE = 1000000, MOST_MEGAHERTZ = 10000 };

struct request {
    struct setup setup;
    struct scheduling scheduling;
    string_list files;
    const struct scheduler *schedulers[MOST_SCHEDULERS];
    size_t scheduler_count;
    number_list threads, predicted, clocks;
    unsigned runs, loops;
    struct sweep sweeps[KNOBS];
    struct firmware firmware;
    bool all_matchers, split_memory;
    const char *json_path, *html_path;

    FILE *json, *html;
    struct trace *trace;
    struct text trace_name;
    struct matcher matcher; /* a copy, which a study may write to */
    ARRAY_OF(struct compared_matcher) matchers;
};

static void add_scheduler(struct request *request, const struct scheduler *scheduler)
{
    for (size_t i = 0; i < request->scheduler_count; i++)
        if (request->schedulers[i] == scheduler)
            return;
    INVARIANT(request->scheduler_count < MOST_SCHEDULERS);
    request->schedulers[request->scheduler_count++] = scheduler;
}

static bool set_schedulers(void *target, const char *value, struct error *error)
{
    char *names = must_copy_string(value), *rest = names;
    const struct scheduler *scheduler = NULL;
    bool known = true;
    while (rest && (known = scheduler_named(strsep(&rest, ","), &scheduler, error)))
        add_scheduler(target, scheduler);
    free(names);
    return known;
}

static bool set_json(void *target, const char *value, struct error *error)
{
    (void)error;
    ((struct request *)target)->json_path = value ? value : "-";
    return true;
}

static const struct flag run_flags[] = {
    {'r', NULL, "FILE|DIR|-", "the trace, which is read into memory; may be repeated", FLAG_STRINGS,
     .offset = offsetof(struct request, files)},
    {0, "loop", "N", "play it N times in each run", FLAG_NUMBER, offsetof(struct request, loops), 1,
     MOST_LOOPS, NULL},
    {0, "runs", "N", "runs of each scheduler at each thread count (7)", FLAG_NUMBER,
     offsetof(struct request, runs), 1, MOST_RUNS, NULL},
    {0, "schedulers", "LIST", "such as flow,optimistic (all)", FLAG_CUSTOM,
     .apply = set_schedulers},
    {0, "threads", "LIST", "such as 1,2,4 (doubling up to this machine's cores)", FLAG_NUMBERS,
     offsetof(struct request, threads), 1, MAX_WORKERS, NULL},
    {0, "matchers", NULL, "also run each literal matcher, on one thread", FLAG_SWITCH,
     .offset = offsetof(struct request, all_matchers)},
    {0},
};

static const struct flag prediction_flags[] = {
    {0, "predict", "LIST", "thread counts to predict, such as 4,8,16,32", FLAG_NUMBERS,
     offsetof(struct request, predicted), 1, MAX_WORKERS, NULL},
    {0, "split-memory", NULL, "tell memory's time from the processor's, as the memory flags do",
     FLAG_SWITCH, .offset = offsetof(struct request, split_memory)},
    {0},
};

static const struct flag controller_flags[] = {
    {0, "frame-instructions", "N", "for one frame sent and one received", FLAG_NUMBER,
     offsetof(struct request, firmware.instructions), 1, MOST_FIRMWARE, NULL},
    {0, "frame-bytes", "N", "of metadata that those read and write", FLAG_NUMBER,
     offsetof(struct request, firmware.bytes), 1, MOST_FIRMWARE, NULL},
    {0, "clock", "LIST", "the cores' MHz; --predict gives their numbers", FLAG_NUMBERS,
     offsetof(struct request, clocks), 1, MOST_MEGAHERTZ, NULL},
    {0},
};

static const struct flag output_flags[] = {
    {0, "json", "[FILE]", "print JSON instead of tables, or write it to FILE", FLAG_CUSTOM,
     .apply = set_json},
    {0, "html", "FILE", "write one self-contained page with charts", FLAG_STRING,
     .offset = offsetof(struct request, html_path)},
    {0},
};

typedef ARRAY_OF(struct flag) flag_list;

/* The sensor's flags for threads, but for those that are lists here. */
static flag_list shared_scheduling_flags(void)
{
    flag_list flags = {0};
    for (const struct flag *flag = scheduling_flags; flag->help; flag++)
        if (strcmp(flag->name, "scheduler") != 0 && strcmp(flag->name, "threads") != 0 &&
            strcmp(flag->name, "reassign-threshold") != 0 && strcmp(flag->name, "queue-size") != 0)
            *ARRAY_PUSH(&flags) = *flag;
    *ARRAY_PUSH(&flags) = (struct flag){0};
    return flags;
}

static struct thread_counts sort_counts(number_list *list)
{
    bool listed[MAX_WORKERS + 1] = {0};
    while (list->count)
        listed[list->items[--list->count]] = true;
    for (unsigned threads = 1; threads <= MAX_WORKERS; threads++)
        if (listed[threads])
            *ARRAY_PUSH(list) = threads;
    return (struct thread_counts){list->items, list->count};
}

static bool assumes_anything(const struct request *request)
{
    bool any = false;
    for (enum knob knob = ENGINE_KNOBS; knob < KNOBS; knob++) {
        const struct sweep *sweep = &request->sweeps[knob];
        any |= knob < KNOB_LATENCY ? sweep->count > 1 || sweep->values[0] != 1 : sweep->count > 0;
    }
    return any;
}

static void fill_in_defaults(struct request *request, unsigned most_threads)
{
    if (!request->scheduler_count)
        for (size_t i = 0; scheduler_table[i]; i++)
            add_scheduler(request, scheduler_table[i]);
    if (!request->threads.count)
        for (unsigned threads = 1; threads < 2 * most_threads; threads *= 2)
            *ARRAY_PUSH(&request->threads) = MIN_OF(threads, most_threads);
    /* What is measured is predicted too, so that the reader can see how far to trust the rest. */
    if (request->predicted.count || assumes_anything(request)) {
        *ARRAY_PUSH(&request->predicted) = 1;
        for (size_t i = 0; i < request->threads.count; i++)
            *ARRAY_PUSH(&request->predicted) = request->threads.items[i];
    }
}

static bool open_output(const char *path, FILE **file, struct error *error)
{
    if (path)
        *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    return !path || *file || error_set(error, "cannot write %s: %s", path, strerror(errno));
}

static bool load_trace(struct request *request, struct error *error)
{
    const struct settings *settings = request->setup.settings;
    const struct capture_options options = {
        .inputs = request->files.items,
        .input_count = request->files.count,
        .filter = setting_read_text(settings_root(settings), &common_rows[COMMON_BPF_FILTER]),
        .settings = settings,
        .loops = 1,
    };
    struct capture *capture = capture_files.open(&options, error);
    if (!capture)
        return false;
    request->trace = trace_load(capture, error);
    capture->source->close(capture);
    for (size_t i = 0; i < request->files.count; i++)
        text_format(&request->trace_name, "%s%s", i ? ", " : "", request->files.items[i]);
    text_add_char(&request->trace_name, '\0');
    return request->trace != NULL;
}

/* A matcher that cannot work here, such as one without its device, is named and left out. */
static void compile_for_each_matcher(struct request *request)
{
    struct setup other = request->setup;
    for (size_t i = 0; matcher_table[i]; i++) {
        struct error error;
        other.matcher = matcher_table[i];
        struct detector *detector =
            strcmp(other.matcher->name, request->matcher.name) == 0
                ? request->setup.detector
                : setup_compile(&other, other.ruleset, engine_usable_cpus(), &error);
        if (detector)
            *ARRAY_PUSH(&request->matchers) =
                (struct compared_matcher){other.matcher->name, detector};
        else
            log_warning("leaving out %s: %s", other.matcher->name, error.text);
    }
}

static bool prepare(struct request *request, struct error *error)
{
    struct setup *setup = &request->setup;
    if (!setup_read_settings(setup, error) ||
        !sweeps_complete(request->sweeps, setup->settings, error))
        return false;
    request->matcher = *(setup->matcher ? setup->matcher : matcher_table[0]);
    setup->matcher = &request->matcher;
    if (!load_trace(request, error) || !open_output(request->json_path, &request->json, error) ||
        !open_output(request->html_path, &request->html, error) || !setup_load_rules(setup, error))
        return false;
    if (request->all_matchers)
        compile_for_each_matcher(request);
    return true;
}

static void show_progress(size_t done, size_t total)
{
    (void)fprintf(stderr, "\rRun %zu of %zu\033[K\r", done + 1, total);
}

/* Empties the text. */
static bool write_output(FILE *file, const char *path, struct text *text, struct error *error)
{
    bool written = fwrite(text->data, 1, text->length, file) == text->length && !fflush(file);
    text->length = 0;
    return written || error_set(error, "cannot write %s: %s",
                                file == stdout ? "to standard output" : path, strerror(errno));
}

static bool write_outputs(const struct request *request, const struct study *study,
                          struct error *error)
{
    struct text text = {0};
    bool written = true;
    if (request->json != stdout && request->html != stdout) {
        const char *no_colour = secure_getenv("NO_COLOR");
        study_text(study, isatty(STDOUT_FILENO) && !(no_colour && *no_colour), &text);
        written &= write_output(stdout, NULL, &text, error);
    }
    if (request->json) {
        study_json(study, &text);
        written &= write_output(request->json, request->json_path, &text, error);
    }
    if (request->html) {
        study_page(study, &text);
        written &= write_output(request->html, request->html_path, &text, error);
    }
    text_free(&text);
    return written;
}

static bool compare(struct request *request, struct error *error)
{
    struct engine_options engine = setup_engine_options(&request->setup, &request->scheduling);
    fill_in_defaults(request, engine.threads);
    struct compare_options options = {
        .engine = engine,
        .matcher = &request->matcher,
        .trace = request->trace,
        .trace_name = request->trace_name.data,
        .rule_count = request->setup.ruleset->count,
        .runs = request->runs,
        .loops = request->loops,
        .schedulers = request->schedulers,
        .scheduler_count = request->scheduler_count,
        .measured = sort_counts(&request->threads),
        .predicted = sort_counts(&request->predicted),
        .split_memory = request->split_memory,
        .matchers = request->matchers.items,
        .matcher_count = request->matchers.count,
        .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
    };
    memcpy(options.sweeps, request->sweeps, sizeof options.sweeps);
    struct study study;
    bool done = study_run(&study, &options, error);
    if (options.progress)
        progress_clear();
    done = done && write_outputs(request, &study, error) &&
           (!study.dissenter || error_set(error, "the runs did not raise the same alerts"));
    study_free(&study);
    return done;
}

static bool model_controller(struct request *request, struct error *error)
{
    struct firmware *firmware = &request->firmware;
    firmware->cores = sort_counts(&request->predicted);
    firmware->clocks = request->clocks.items;
    firmware->clock_count = request->clocks.count;
    struct text text = {0};
    bool written = open_output(request->json_path, &request->json, error);
    if (written && request->json != stdout) {
        controller_text(firmware, &text);
        written = write_output(stdout, NULL, &text, error);
    }
    if (written && request->json) {
        controller_json(firmware, &text);
        written = write_output(request->json, request->json_path, &text, error);
    }
    text_free(&text);
    return written;
}

static void request_free(struct request *request)
{
    if (request->json && request->json != stdout)
        (void)fclose(request->json);
    if (request->html && request->html != stdout)
        (void)fclose(request->html);
    for (size_t i = 0; i < request->matchers.count; i++)
        if (request->matchers.items[i].detector != request->setup.detector)
            detector_free(request->matchers.items[i].detector);
    trace_free(request->trace);
    text_free(&request->trace_name);
    setup_free(&request->setup);
    free(request->matchers.items);
    free(request->scheduling.cpus.items);
    free(request->predicted.items);
    free(request->threads.items);
    free(request->clocks.items);
    free(request->files.items);
}

/* NULL if nothing is wrong. */
static const char *misuse_of(const struct request *request, bool controller)
{
    if (controller && !(request->firmware.instructions && request->firmware.bytes &&
                        request->clocks.count && request->predicted.count))
        return "a controller needs --frame-instructions, --frame-bytes, --clock and --predict";
    if (controller && (request->files.count || request->html_path || request->split_memory ||
                       assumes_anything(request)))
        return "a controller takes no trace, no assumptions and no --html";
    if (!controller && !request->files.count)
        return "name a trace with -r";
    if (request->json_path && request->html_path &&
        strcmp(request->json_path, request->html_path) == 0)
        return "--json and --html cannot go to the same place";
    if (sweeps_count(request->sweeps, KNOBS) > MOST_VARIANTS ||
        request->clocks.count > MOST_VARIANTS)
        return "the lists make more than 1024 combinations; shorten them";
    return NULL;
}

static enum exit_status dispatch(struct request *request, const struct command_line *line)
{
    bool controller =
        request->firmware.instructions || request->firmware.bytes || request->clocks.count;
    const char *misuse = misuse_of(request, controller);
    if (misuse)
        return command_line_refuse(line, misuse);
    struct error error;
    if (controller ? model_controller(request, &error)
                   : prepare(request, &error) && compare(request, &error))
        return STATUS_DONE;
    log_error("%s", error.text);
    return STATUS_FAILED;
}

static enum exit_status run_compare(int argc, char **argv)
{
    struct request request = {
        .scheduling = scheduling_defaults(),
        .runs = USUAL_RUNS,
        .loops = 1,
        .sweeps = {[KNOB_CORE_SPEED] = {{1}, 1}, [KNOB_MATCHER_SPEEDUP] = {{1}, 1}}};
    flag_list thread_flags = shared_scheduling_flags();
    const struct flag_group groups[] = {
        {"Runs", run_flags, &request},
        {"Rules and settings", setup_flags, &request.setup},
        {"Threads", thread_flags.items, &request.scheduling},
        {"Sweeps, of which every combination is tried", engine_sweep_flags, request.sweeps},
        {"Predictions", prediction_flags, &request},
        {"What predictions assume, in every combination", assumption_flags, request.sweeps},
        {"A programmable 10 Gb/s controller, in place of a trace", controller_flags, &request},
        {"Output", output_flags, &request},
    };
    const struct command_line line = {
        .name = "sounder compare",
        .usage = "Runs each scheduler at each thread count on one trace, and recommends one.\n\n"
                 "Usage: sounder compare -r TRACE [-S RULES]... [OPTION]...",
        .groups = groups,
        .group_count = COUNT_OF(groups),
    };
    enum exit_status status = STATUS_DONE;
    if (command_line_parse(&line, argc, argv, &status))
        status = dispatch(&request, &line);
    request_free(&request);
    free(thread_flags.items);
    return status;
}

const struct command command_compare = {
    .name = "compare",
    .help = "measure the schedulers on a trace, and predict more cores",
    .run = run_compare,
};
