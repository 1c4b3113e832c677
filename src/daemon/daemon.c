/* The daemon's settings, signals and loop. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "parts.h"
#include "sounder/clock.h"
#include "sounder/common_settings.h"

enum { TURN_MILLISECONDS = 250, REPLAY_TURN_MILLISECONDS = 50 };

struct daemon_config {
    bool control, control_optional, fanout_enters_tunnels;
    const char *metrics_place; /* or NULL */
    enum sandbox_mode sandbox;
    uint64_t interval_seconds;
};

enum { CONTROL_ENABLED, CONTROL_FILENAME, METRICS_PLACE };

static const struct setting_row rows[] = {
    [CONTROL_ENABLED] = {"unix-command.enabled", SETTING_SWITCH, "no",
                         "Open the control socket of a sensor that is live or watches a folder. "
                         "With `auto`, failing to is no error",
                         .choices = (const char *const[]){"auto", NULL}},
    [CONTROL_FILENAME] = {"unix-command.filename", SETTING_TEXT, CONTROL_SOCKET,
                          .help = "The socket's path. A bare name is in the default's folder"},
    [METRICS_PLACE] = {"metrics.listen", SETTING_TEXT, NULL,
                       .help = "The port, or address and port, that serves Prometheus metrics"},
    {0},
};

const struct setting_table daemon_settings = {"", rows};

static bool read_config(const struct settings *settings, struct daemon_config *config,
                        struct error *error)
{
    const struct setting *root = settings_root(settings);
    *config =
        (struct daemon_config){.metrics_place = setting_read_text(root, &rows[METRICS_PLACE])};
    if (config->metrics_place && !listen_place_is_valid(config->metrics_place))
        return setting_refuse(setting_at(root, &rows[METRICS_PLACE]),
                              "use a port, or an address and port such as 10.0.0.2:9917", error);
    unsigned filter = 0, control = 0;
    if (!setting_read_choice(root, &common_rows[COMMON_SECCOMP], &filter, error) ||
        !setting_read_choice(root, &rows[CONTROL_ENABLED], &control, error))
        return false;
    config->sandbox = filter == SWITCH_CHOICE ? SANDBOX_KILL
                      : filter == SWITCH_YES  ? SANDBOX_REFUSE
                                              : SANDBOX_OFF;
    config->control = control != SWITCH_NO;
    config->control_optional = control == SWITCH_CHOICE;
    return setting_read_bool(root, &common_rows[COMMON_FANOUT_ENTERS_TUNNELS],
                             &config->fanout_enters_tunnels, error) &&
           setting_read_number(root, &common_rows[COMMON_STATS_INTERVAL], &config->interval_seconds,
                               error);
}

bool daemon_check_settings(const struct settings *settings, struct error *error)
{
    struct daemon_config config;
    return read_config(settings, &config, error);
}

char *daemon_socket_path(const struct settings *settings)
{
    const char *name = setting_read_text(settings_root(settings), &rows[CONTROL_FILENAME]);
    struct text path = {0};
    text_format(&path, "%s%s%c", strchr(name, '/') ? "" : CONTROL_FOLDER "/", name, '\0');
    return path.data;
}

static bool open_control(struct daemon *daemon, bool optional, struct error *error)
{
    char *path = daemon_socket_path(daemon->options.settings);
    int listener = listen_unix(path, daemon->options.user, daemon->options.group, error);
    daemon->servers[CONTROL_SERVER].listener = listener;
    if (listener >= 0) {
        daemon->socket_path = path;
        return true;
    }
    free(path);
    if (optional)
        log_warning("%s", error->text);
    return optional;
}

static bool open_sockets(struct daemon *daemon, const struct daemon_config *config,
                         struct error *error)
{
    notifier_open(&daemon->notifier);
    if (config->control && !open_control(daemon, config->control_optional, error))
        return false;
    if (!config->metrics_place)
        return true;
    daemon->servers[METRICS_SERVER].listener = listen_tcp(config->metrics_place, error);
    return daemon->servers[METRICS_SERVER].listener >= 0;
}

static sigset_t handled_signals(bool with_endings)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGUSR2);
    if (with_endings) {
        sigaddset(&set, SIGINT);
        sigaddset(&set, SIGTERM);
    }
    return set;
}

void daemon_hold_endings(void)
{
    sigset_t all = handled_signals(true);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static bool open_events(struct daemon *daemon, struct error *error)
{
    sigset_t early = handled_signals(false), all = handled_signals(true);
    pthread_sigmask(SIG_BLOCK, &early, NULL);
    /* Past a limit on the size of files, a write should fail as on a full disk. */
    (void)signal(SIGXFSZ, SIG_IGN);
    daemon->signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    daemon->reload.done_event = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    daemon->end_event = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    return (daemon->signals >= 0 && daemon->end_event >= 0 && daemon->reload.done_event >= 0) ||
           error_set(error, "cannot wait for signals: %s", strerror(errno));
}

struct daemon *daemon_new(const struct daemon_options *options, struct error *error)
{
    struct daemon_config config;
    if (!read_config(options->settings, &config, error))
        return NULL;
    struct daemon *daemon = must_allocate(1, sizeof *daemon);
    daemon->options = *options;
    daemon->sensor = options->sensor;
    daemon->sandbox = options->serves && sandbox_is_built() ? config.sandbox : SANDBOX_OFF;
    daemon->fanout_enters_tunnels = config.fanout_enters_tunnels;
    daemon->health.interval = config.interval_seconds * NANOSECONDS;
    daemon->notifier.descriptor = -1;
    server_init(&daemon->servers[CONTROL_SERVER], control_answer);
    server_init(&daemon->servers[METRICS_SERVER], metrics_answer);
    if (open_events(daemon, error) && (!options->serves || open_sockets(daemon, &config, error)))
        return daemon;
    daemon_free(daemon);
    return NULL;
}

bool daemon_free(struct daemon *daemon)
{
    if (!daemon)
        return true;
    for (size_t i = 0; i < SERVERS; i++)
        server_close(&daemon->servers[i]);
    if (daemon->socket_path)
        unlink(daemon->socket_path);
    notifier_close(&daemon->notifier);
    if (daemon->reload.phase == RELOAD_ABANDONED)
        return false;
    close(daemon->signals);
    close(daemon->reload.done_event);
    close(daemon->end_event);
    dataset_store_free(&daemon->datasets.store);
    generation_free(&daemon->rules);
    free(daemon->socket_path);
    free(daemon);
    return true;
}

void daemon_complete_options(const struct daemon *daemon, struct engine_options *options)
{
    options->end_event = &daemon->end_event;
    options->caps_may_rise = daemon->socket_path != NULL;
}

void daemon_begin(struct daemon *daemon, struct generation rules)
{
    daemon->rules = rules;
    daemon->started_at = daemon->health.last_sample = clock_steady();
    daemon->health.next_interval = daemon->started_at + daemon->health.interval;
    struct error error;
    if (daemon->sandbox != SANDBOX_OFF && !sandbox_enter(daemon->sandbox, &error))
        log_warning("%s", error.text);
}

void daemon_stop(struct daemon *daemon)
{
    daemon->stopping = true;
    notifier_send(&daemon->notifier, "STOPPING=1");
    sensor_stop(daemon->sensor);
}

void daemon_reopen_logs(struct daemon *daemon)
{
    outputs_reopen(daemon->sensor->outputs);
    daemon->options.reopen(daemon->options.context);
}

static void take_signals(struct daemon *daemon)
{
    struct signalfd_siginfo signal;
    while (read(daemon->signals, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGHUP)
            daemon_reopen_logs(daemon);
        else if (signal.ssi_signo == SIGUSR2)
            reload_request(daemon);
        else
            daemon_stop(daemon);
    }
}

static void take_turn(struct daemon *daemon, int milliseconds)
{
    enum { OWN_POLLS = 3 };
    struct pollfd polls[OWN_POLLS + SERVERS * SERVER_POLLS] = {
        {.fd = daemon->signals, .events = POLLIN},
        {.fd = daemon->reload.done_event, .events = POLLIN},
        {.fd = daemon->end_event, .events = POLLIN},
    };
    for (size_t i = 0; i < SERVERS; i++)
        server_prepare(&daemon->servers[i], polls + OWN_POLLS + i * SERVER_POLLS);
    (void)poll(polls, COUNT_OF(polls), milliseconds);
    if (polls[0].revents)
        take_signals(daemon);
    if (polls[2].revents)
        eventfd_read(daemon->end_event, &(eventfd_t){0});
    for (size_t i = 0; i < SERVERS; i++)
        server_serve(&daemon->servers[i], daemon, polls + OWN_POLLS + i * SERVER_POLLS);
    reload_tend(daemon);
    submissions_tend(daemon);
    uint64_t now = clock_steady();
    datasets_tend(daemon, now);
    health_tend(daemon, now);
    notifier_tend(&daemon->notifier, daemon->sensor, now);
    daemon->options.turn(daemon->options.context);
}

static bool has_finished(struct daemon *daemon)
{
    return daemon->options.plan ? daemon->stopping && !daemon->submissions.current
                                : engine_wait(daemon->sensor->engine, 0);
}

bool daemon_run(struct daemon *daemon, struct error *error)
{
    notifier_send(&daemon->notifier, "READY=1\nMAINPID=%d\nSTATUS=%zu rules", (int)getpid(),
                  daemon->rules.ruleset->count);
    uint64_t period = daemon->notifier.period / 1000000;
    int turn = daemon->options.serves ? TURN_MILLISECONDS : REPLAY_TURN_MILLISECONDS;
    if (period && period < (uint64_t)turn)
        turn = (int)period;
    const struct submissions *submissions = &daemon->submissions;
    do
        take_turn(daemon, submissions->count && !submissions->current ? 0 : turn);
    while (!has_finished(daemon));
    submissions_drop(&daemon->submissions);
    daemon->stopping = true;
    reload_settle(daemon);
    outputs_flush(daemon->sensor->outputs); /* so that the closing stats come last */
    bool saved = datasets_save(daemon, daemon->options.plan ? SAVE_CHANGED : SAVE_RESULTS, error);
    health_end_interval(daemon);
    return saved;
}

struct sensor *daemon_next_sensor(const struct daemon *daemon, const struct sensor *previous)
{
    return !previous                            ? daemon->sensor
           : previous != daemon->options.sensor ? daemon->options.sensor
                                                : NULL;
}

void statistics_add(struct engine_statistics *total, const struct engine_statistics *more)
{
    counters_add_all(&total->counters, &more->counters);
    total->seconds += more->seconds;
    for (size_t i = 0; i < COUNT_OF(total->workers); i++) {
        total->workers[i].packets += more->workers[i].packets;
        total->workers[i].scanned_bytes += more->workers[i].scanned_bytes;
        total->workers[i].busy_nanoseconds += more->workers[i].busy_nanoseconds;
    }
}

void daemon_statistics(const struct daemon *daemon, struct engine_statistics *statistics)
{
    daemon_current_statistics(daemon, statistics);
    statistics_add(statistics, &daemon->submissions.totals);
}

void daemon_current_statistics(const struct daemon *daemon, struct engine_statistics *statistics)
{
    engine_statistics(daemon->sensor->engine, statistics);
    counters_add_all(&statistics->counters, &daemon->counters);
}

const struct ruleset *daemon_ruleset(const struct daemon *daemon)
{
    return daemon->rules.ruleset;
}

uint64_t daemon_uptime(const struct daemon *daemon)
{
    return (clock_steady() - daemon->started_at) / NANOSECONDS;
}
