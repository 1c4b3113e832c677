/* The default command, which inspects captures or interfaces. */
#pragma once

#include "setup.h"
#include "sounder/daemon_process.h"
#include "sounder/logging.h"
#include "sounder/offloads.h"
#include "sounder/ways_in.h"
#include "version.h"

/* suricata-update reads the first number that -V prints. */
#define VERSION_LINE "Sounder (for the rules of Suricata " SURICATA_VERSION ") " SOUNDER_VERSION

struct run {
    /* From the command line. */
    struct setup setup;
    struct scheduling scheduling;
    struct process process;
    string_list files, interfaces, filter_words;
    const struct capture_source *live_source; /* may be NULL in a replay */
    char queue_names[CAPTURE_MAX_INTERFACES][sizeof QUEUE_NAME_PREFIX "65535"]; /* the interfaces */
    size_t queue_count;
    const char *interface_list; /* the setting that names the interfaces, if any does */
    const char *filter_file, *log_folder, *summary_file, *socket_path, *metrics_place;
    const char *data_folder;
    char shard_assignment[sizeof "shard.id=4096/4096"];
    struct file_options file_options; /* completed from the settings */
    bool socket_wanted;
    const char *passed_file;
    unsigned loops;
    bool simulates_ips;
    bool fanout, preload, print_alerts, quiet, verbose, detach, strict;
    bool ignores_af_packet; /* as --pcap and --af-xdp do */
    bool capture_given, disable_offloads;
    bool test, version, build_info, dump_config, analyse, list_protocols;
    const char *listed_keywords; /* the value of --list-keywords, or NULL */

    bool live;
    bool takes_captures; /* through the control socket, having no input of its own */
    bool blocks;         /* on a queue, or with `copy-mode: ips` */
    struct replay_plan plan;
    struct text filter, data_assignment;
    struct trace *trace;
    struct offloads offloads;
    struct sensor sensor;
    struct logging *logging;
    struct outputs *outputs;
    struct daemon *daemon;
    FILE *summary;
    uint64_t next_progress; /* 0 for no progress bar */
};

/* run_flags.c. False if the command should end with *status. */
bool run_parse(struct run *run, int argc, char **argv, enum exit_status *status);
/* Whether a flag asks for something in place of inspecting. */
bool run_only_asks(const struct run *run);
/* Takes what no flag has set from the settings. */
bool run_complete_flags(struct run *run, struct error *error);

/* run_input.c */
/* Completes the interfaces and the filter from the settings and -F, and finds any pairs. */
bool run_find_input(struct run *run, struct error *error);
/* In its place, for a run that only asks and needs no input. */
bool run_check_pairs(struct run *run, struct error *error);
/* Reads the settings of live capture as opening it would. */
bool run_check_capture(const struct run *run, struct error *error);
struct capture_options run_capture_options(const struct run *run);
bool run_open_input(struct run *run, struct error *error);

/* analysis.c */
bool run_analyse_rules(struct run *run, struct error *error);

/* about.c */
bool about_list_keywords(const char *choice, struct error *error);
bool about_list_protocols(struct setup *setup, struct error *error);
void about_print_build(void);
bool about_print_settings(struct settings *settings, struct error *error);
