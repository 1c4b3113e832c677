/* The inside of the daemon. All of it belongs to the main thread, except where a reload says. */
#pragma once

#include <poll.h>

#include "sounder/daemon.h"
#include "sounder/daemon_control.h"
#include "sounder/dataset.h"

enum { MAX_CLIENTS = 16, SERVER_POLLS = 1 + MAX_CLIENTS };

struct client {
    int descriptor; /* -1 for a free place */
    struct text input, output;
    size_t sent;
    uint64_t last_active;
    uint64_t awaited_reload; /* its number, or 0 */
    bool leaving;            /* once its output is sent */
};

struct server {
    int listener; /* or -1 */
    /* Takes a request off `input`, and adds the answer to the client's output. */
    enum reading (*answer)(struct daemon *daemon, struct client *client, struct slice *input);
    struct client clients[MAX_CLIENTS];
};

enum reload_phase { RELOAD_IDLE, RELOAD_COMPILING, RELOAD_SWAPPING, RELOAD_DONE, RELOAD_ABANDONED };

struct reload {
    uint64_t wanted, begun; /* reloads are numbered from 1 */
    uint64_t begun_at;
    pthread_t thread;
    int done_event;
    _Atomic enum reload_phase phase;
    /* The thread's, until RELOAD_DONE. */
    struct generation fresh;
    bool loaded;
    struct error error;
};

struct health {
    uint64_t interval, next_interval, last_sample;
    struct counters before, deltas;
    bool hinted[HINTS], told_of_fragments, reload_failed;
    struct hot_flow hot_flows[HOT_FLOWS]; /* in bytes a second */
    size_t hot_count;
};

struct notifier {
    int descriptor;              /* or -1 */
    uint64_t period, next_check; /* of the watchdog; 0 without one */
    uint32_t heartbeat;
};

enum { MOST_SUBMISSIONS = 65536 };

struct submission {
    struct submission *next;
    char *path, *log_folder;
    struct file_options files;
};

struct submissions {
    struct submission *first, *last; /* of those that wait */
    size_t count;
    struct submission *current;      /* or NULL */
    struct sensor sensor;            /* of the current one */
    struct engine_statistics totals; /* of the finished ones */
    uint64_t last_modified;
};

struct datasets {
    struct dataset_store store; /* a reload's thread binds to it */
    uint64_t next_saving, paid_at;
    bool failing;
    bool hold_results; /* of a submitted capture, which the next one must not see */
};

enum sandbox_mode { SANDBOX_OFF, SANDBOX_REFUSE, SANDBOX_KILL };
enum { CONTROL_SERVER, METRICS_SERVER, SERVERS };

struct daemon {
    struct daemon_options options;
    struct sensor *sensor; /* that of the options, except during a submitted capture */
    struct generation rules;
    uint64_t started_at;
    enum sandbox_mode sandbox;
    bool stopping, fanout_enters_tunnels;
    int signals, end_event;
    char *socket_path; /* while it is ours */
    struct server servers[SERVERS];
    struct reload reload;
    struct health health;
    struct notifier notifier;
    struct submissions submissions;
    struct datasets datasets;
    struct counters counters;
};

/* daemon.c */
void daemon_stop(struct daemon *daemon);
void daemon_reopen_logs(struct daemon *daemon);
uint64_t daemon_uptime(const struct daemon *daemon); /* in seconds */
/* Without those of earlier captures. */
void daemon_current_statistics(const struct daemon *daemon, struct engine_statistics *statistics);
void statistics_add(struct engine_statistics *total, const struct engine_statistics *more);
/* Gives the current sensor, and then the first one if that is another. Start it with NULL. */
struct sensor *daemon_next_sensor(const struct daemon *daemon, const struct sensor *previous);

/* submissions.c */
/* False if too many wait. */
bool submissions_add(struct submissions *submissions, const char *path, const char *log_folder,
                     struct file_options files);
/* Ends a finished capture, and begins the next. */
void submissions_tend(struct daemon *daemon);
uint64_t submissions_last_modified(const struct daemon *daemon);
void submissions_drop(struct submissions *submissions);

/* datasets.c. A failure to save is logged and counted. */
enum saving { SAVE_CHANGED, SAVE_RESULTS, SAVE_ALL };

bool datasets_save(struct daemon *daemon, enum saving which, struct error *error);
/* At once if there is time for it, and else soon. */
bool datasets_save_change(struct daemon *daemon, const struct dataset *set, struct error *error);
void datasets_tend(struct daemon *daemon, uint64_t now);
/* Takes back what the last submitted capture did to sets without `state`. */
void datasets_freshen(struct daemon *daemon);

/* listen.c */
/* If it is missing. */
void make_folder_for(const char *folder, uid_t user, gid_t group);
/* These two give a descriptor, or -1. */
int listen_unix(const char *path, uid_t user, gid_t group, struct error *error);
/* PORT, ADDRESS:PORT or [ADDRESS]:PORT. */
int listen_tcp(const char *place, struct error *error);
bool listen_place_is_valid(const char *place);

/* server.c */
void server_init(struct server *server,
                 enum reading (*answer)(struct daemon *, struct client *, struct slice *));
void server_prepare(const struct server *server, struct pollfd polls[SERVER_POLLS]);
void server_serve(struct server *server, struct daemon *daemon,
                  const struct pollfd polls[SERVER_POLLS]);
void server_close(struct server *server);

/* control.c */
enum reading control_answer(struct daemon *daemon, struct client *client, struct slice *input);
/* Answers those who wait for this reload. `failure` is NULL if it worked. */
void control_reload_ended(struct daemon *daemon, uint64_t number, const char *failure);

/* status.c: each writes one JSON value. */
void status_add_counters(const struct daemon *daemon, struct text *json);
void status_add_overview(const struct daemon *daemon, struct text *json);

/* metrics.c */
enum reading metrics_answer(struct daemon *daemon, struct client *client, struct slice *input);

/* reload.c */
/* Gives the number of the reload that will see the files as they are now. */
uint64_t reload_request(struct daemon *daemon);
/* Collects a finished reload, and begins a wanted one. */
void reload_tend(struct daemon *daemon);
/* Ends a reload, or leaves it to compile for nobody. */
void reload_settle(struct daemon *daemon);

/* health.c */
void health_tend(struct daemon *daemon, uint64_t now);
void health_end_interval(struct daemon *daemon);
/* The version, the time of the rules and the memory caps, as members of an open object. */
void health_add_overview(const struct daemon *daemon, struct text *json);
bool counter_is_delta(enum counter counter);

/* notify.c: systemd's protocol. Without NOTIFY_SOCKET these do nothing. */
void notifier_open(struct notifier *notifier);
void notifier_send(const struct notifier *notifier, const char *format, ...) PRINTF_LIKE(2, 3);
void notifier_tend(struct notifier *notifier, const struct sensor *sensor, uint64_t now);
void notifier_close(struct notifier *notifier);

/* sandbox.c */
bool sandbox_is_built(void);
bool sandbox_enter(enum sandbox_mode mode, struct error *error);
