#include "replay.h"
#include "sounder/common_settings.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const struct flag replay_flags[] = {
    {'r', NULL, "FILE|DIR|-", "pcap or pcapng, plain or compressed; may be repeated", FLAG_STRINGS,
     .offset = offsetof(struct replay, files)},
    {0},
};

static struct capture *open_capture(const struct replay *replay, const struct settings *settings,
                                    struct error *error)
{
    struct text filter = {0};
    for (size_t i = 0; i < replay->filter_words.count; i++)
        text_format(&filter, "%s%c", replay->filter_words.items[i],
                    i + 1 < replay->filter_words.count ? ' ' : '\0');
    const struct capture_options options = {
        .inputs = replay->files.items,
        .input_count = replay->files.count,
        .filter = filter.length
                      ? filter.data
                      : setting_read_text(settings_root(settings), &common_rows[COMMON_BPF_FILTER]),
        .settings = settings,
        .loops = 1,
    };
    struct capture *capture = capture_files.open(&options, error);
    text_free(&filter);
    return capture;
}

static bool run_engine(const struct engine_options *options, struct trial *trial,
                       struct error *error)
{
    struct engine *engine = engine_new(options, error);
    bool done = engine && engine_start(engine, error);
    if (done) {
        /* Like a plain run, this one says what it can of a capture that is damaged at its end. */
        struct engine_statistics *statistics = must_allocate(1, sizeof *statistics);
        bool whole = engine_join(engine, error);
        engine_statistics(engine, statistics);
        trial->packets = counter_value(&statistics->counters, COUNTER_FRAMES);
        done = whole || trial->packets;
        if (done && !whole && !trial->assignment_count)
            log_warning("%s", error->text);
        free(statistics);
    }
    engine_free(engine);
    return done;
}

static bool run_with(const struct replay *replay, const struct setup *setup, struct trial *trial,
                     struct error *error)
{
    struct scheduling scheduling = scheduling_defaults();
    scheduling.threads = 1;
    const struct outputs_options outputs = {.settings = setup->settings,
                                            .proto_config = &setup->protocols,
                                            .discard = true,
                                            .observer = trial->outputs_observer};
    struct engine_options options = setup_engine_options(setup, &scheduling);
    options.detector = replay->setup->detector;
    options.observer = trial->engine_observer;
    options.capture = open_capture(replay, setup->settings, error);
    if (!options.capture)
        return false;
    options.outputs = outputs_open(&outputs, error);
    bool done = options.outputs && run_engine(&options, trial, error);
    outputs_close(options.outputs, &(struct error){0});
    options.capture->source->close(options.capture);
    return done;
}

static bool run_trial(struct trial_runner *runner, struct trial *trial, struct error *error)
{
    const struct replay *replay = (const struct replay *)runner;
    if (!trial->assignment_count)
        return run_with(replay, replay->setup, trial, error);
    struct setup changed = {.settings_file = replay->setup->settings_file};
    for (size_t i = 0; i < replay->setup->assignments.count; i++)
        *ARRAY_PUSH(&changed.assignments) = replay->setup->assignments.items[i];
    for (size_t i = 0; i < trial->assignment_count; i++)
        *ARRAY_PUSH(&changed.assignments) = trial->assignments[i];
    bool done = setup_read_settings(&changed, error) && run_with(replay, &changed, trial, error);
    setup_free(&changed);
    return done;
}

static bool is_repeatable(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 &&
           (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

struct trial_runner *replay_runner(struct replay *replay, const struct setup *setup)
{
    replay->setup = setup;
    replay->runner = (struct trial_runner){run_trial, !setup->settings_file ||
                                                          is_repeatable(setup->settings_file)};
    for (size_t i = 0; i < replay->files.count; i++)
        replay->runner.repeatable &= is_repeatable(replay->files.items[i]);
    return &replay->runner;
}

void replay_free(struct replay *replay)
{
    free(replay->files.items);
    free(replay->filter_words.items);
}

bool rule_identity_parse(const char *text, struct rule_identity *identity, struct error *error)
{
    struct slice rest = slice_of_string(text);
    uint64_t gid = 0, sid = 0;
    if ((strchr(text, ':') && !slice_to_number(slice_split(&rest, ':'), 10, &gid)) ||
        !slice_to_number(rest, 10, &sid) || gid > UINT32_MAX || sid > UINT32_MAX)
        return error_set(error, "expected SID or GID:SID, not \"%s\"", text);
    *identity = (struct rule_identity){(uint32_t)gid, (uint32_t)sid};
    return true;
}

static struct rule *find_rule(const struct ruleset *ruleset, struct rule_identity identity)
{
    struct rule *found = NULL;
    for (size_t i = 0; i < ruleset->count; i++) {
        struct rule *rule = ruleset->rules[i];
        if (rule->sid == identity.sid &&
            (identity.gid ? rule->gid == identity.gid : !found || rule->gid == 1))
            found = rule;
    }
    return found;
}

static void say_why_absent(const struct ruleset *ruleset, uint32_t sid, struct error *error)
{
    error_set(error,
              "no loaded rule has sid %u; is its file named with -S, and is it commented out?",
              sid);
    for (size_t i = 0; i < ruleset->problem_count; i++) {
        const struct rule_problem *problem = &ruleset->problems[i];
        if (problem->sid && problem->sid == sid) {
            error_set(error, "sid %u was not loaded: %s:%u:%u: %s", sid, problem->file,
                      problem->line, problem->column, problem->cause);
            return;
        }
    }
}

struct rule *load_rules_with(struct setup *setup, struct rule_identity identity,
                             struct error *error)
{
    if (!setup_read_settings(setup, error) || !(setup->ruleset = setup_read_rules(setup, 0, error)))
        return NULL;
    struct rule *rule = find_rule(setup->ruleset, identity);
    if (!rule) {
        say_why_absent(setup->ruleset, identity.sid, error);
        return NULL;
    }
    if (setup->ruleset->problem_count)
        log_warning("other rules or lines were skipped (%zu); `sounder rules check` lists them",
                    setup->ruleset->problem_count);
    setup->detector = setup_compile(setup, setup->ruleset, engine_usable_cpus(), error);
    return setup->detector ? rule : NULL;
}

struct loaded_rules loaded_rules_of(const struct setup *setup)
{
    return (struct loaded_rules){setup->ruleset, setup->detector, &setup->state_names,
                                 setup->protocols.reach};
}

enum presentation presentation_for(bool json)
{
    const char *refusal = getenv("NO_COLOR");
    return json                                              ? AS_JSON
           : isatty(STDOUT_FILENO) && !(refusal && *refusal) ? AS_COLOURED_TEXT
                                                             : AS_TEXT;
}

enum exit_status conclude(bool done, struct text *text, const struct error *error)
{
    bool written = !text->length ||
                   (fwrite(text->data, 1, text->length, stdout) == text->length && !fflush(stdout));
    if (!written && errno != EPIPE)
        log_error("cannot write to standard output: %s", strerror(errno));
    if (!done)
        log_error("%s", error->text);
    text_free(text);
    return done && written ? STATUS_DONE : STATUS_FAILED;
}
