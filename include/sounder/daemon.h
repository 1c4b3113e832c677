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

struct daemon_options {
    const struct settings *settings;
    struct sensor *sensor;
    bool live; /* only then are there sockets and a sandbox */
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
};

struct daemon;

bool daemon_check_settings(const struct settings *settings, struct error *error);
/* Where the settings put the control socket. The caller frees it. */
char *daemon_socket_path(const struct settings *settings);
/* Opens the sockets. From here on, SIGHUP and SIGUSR2 wait for daemon_run. */
struct daemon *daemon_new(const struct daemon_options *options, struct error *error);
/* So do SIGINT and SIGTERM after this, which until then end the process. */
void daemon_hold_endings(void);
/* Takes over the rules that the started sensor uses, and enters the sandbox. */
void daemon_begin(struct daemon *daemon, struct generation rules);
/* Returns when the sensor has finished. */
void daemon_run(struct daemon *daemon);
/* The sensor's, and the daemon's own counters. */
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
