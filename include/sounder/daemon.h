/*
 * What goes on beside a running sensor: signals, reloads, the control and metrics sockets, stats
 * and the watchdog. It is one loop on the main thread, which never waits for a client and which
 * no worker waits for. Only a reload has a thread of its own.
 */
#pragma once

#include <sys/types.h>

#include "sounder/daemon_sensor.h"

#define CONTROL_FOLDER "/run/sounder"
#define CONTROL_SOCKET CONTROL_FOLDER "/sounder.socket"

/* Rules as they were loaded at one time. */
struct generation {
    struct settings *settings; /* those read again for it, or NULL */
    struct ruleset *ruleset;
    struct detector *detector;
};

void generation_free(struct generation *generation);

/* How a submitted capture is run. It brings its own input and log folder. */
struct replay_plan {
    struct capture_options capture;
    struct outputs_options outputs;
    struct engine_options engine;
};

struct daemon_options {
    const struct settings *settings;
    struct sensor *sensor;
    bool live;
    bool serves; /* it has no end of its own. Only then are there sockets and a sandbox */
    const struct replay_plan *plan; /* NULL unless it takes captures. Complete by daemon_begin */
    bool verbose;
    uid_t user; /* of the control socket; -1 leaves each as it is */
    gid_t group;
    const char *version, *release; /* the line of -V, and the number alone */

    void *context;
    /* On the reload thread. What it leaves in `fresh` is freed also if it fails. */
    bool (*load_rules)(void *context, struct generation *fresh, struct error *error);
    /* On the main thread. `turn` comes a few times a second. */
    void (*reopen)(void *context);
    void (*turn)(void *context);
    /* A setting's value in force, or NULL. `reloaded` are the settings of the last reload, if any.
     */
    const char *(*setting)(void *context, const struct settings *reloaded, const char *key);
};

struct daemon;

bool daemon_check_settings(const struct settings *settings, struct error *error);
/* Where the settings put the control socket. The caller frees it. */
char *daemon_socket_path(const struct settings *settings);
/* Opens the sockets. From here on, SIGHUP and SIGUSR2 wait for daemon_run. */
struct daemon *daemon_new(const struct daemon_options *options, struct error *error);
/* So do SIGINT and SIGTERM after this, which until then end the process. */
void daemon_hold_endings(void);
/* Before privileges are dropped, since it may have to make the data folder. */
void daemon_bind_datasets(struct daemon *daemon, struct ruleset *ruleset);
/* After that. Fails if what the rules add could not be saved. */
bool daemon_check_datasets(const struct daemon *daemon, const struct ruleset *ruleset,
                           struct error *error);
/* Adds what the daemon needs of its engines. */
void daemon_complete_options(const struct daemon *daemon, struct engine_options *options);
/* Takes over the rules that the started sensor uses, and enters the sandbox. */
void daemon_begin(struct daemon *daemon, struct generation rules);
/* Returns when the sensor has finished. False if a dataset could not be saved then. */
bool daemon_run(struct daemon *daemon, struct error *error);
/* The sensor's, those of the captures before it, and the daemon's own counters. */
void daemon_statistics(const struct daemon *daemon, struct engine_statistics *statistics);
const struct ruleset *daemon_ruleset(const struct daemon *daemon);
/*
 * After the sensor is closed. False if a reload is still compiling, which may take minutes: the
 * process should then end by _exit, and free nothing that load_rules uses.
 */
bool daemon_free(struct daemon *daemon);

/* Sets every memory cap from the `memory` setting, if there is one. */
bool budget_apply(struct settings *settings, struct error *error);

/* Advice on a mirror port or settings that look wrong. */
enum { HINTS = 20 };

/* NULL unless the counters call for that hint. */
const char *hint_for(unsigned hint, const struct counters *counters);
