/* The default command's flags. */
#include "run.h"
#include "sounder/capabilities.h"
#include "sounder/shard.h"

enum { LOG_FOLDER, CAPTURE_METHOD, DISABLE_OFFLOADING, ERRORS_FATAL };

static const struct setting_row rows[] = {
    [LOG_FOLDER] = {"default-log-dir", SETTING_TEXT, ".",
                    .help = "As `-l`: the folder of the logs"},
    [CAPTURE_METHOD] =
        {"capture.method", SETTING_TEXT, "afpacket",
         .help =
             "As `--capture`: `afpacket`, `fanout`, `xdp` or `pcap`. A replay does not read it"},
    [DISABLE_OFFLOADING] = {"capture.disable-offloading", SETTING_BOOL, "yes",
                            .help =
                                "Turn off an interface's merging of packets while it is captured"},
    [ERRORS_FATAL] = {"init-errors-fatal", SETTING_BOOL, "no",
                      .help = "As `--init-errors-fatal`: a rule that cannot be loaded fails the "
                              "start, or the reload"},
    {0},
};

const struct setting_table run_settings = {"", rows};

static bool use_source(struct run *run, const char *name, struct error *error)
{
    error_set(error, "no way to capture is called \"%s\"; this build has fanout", name);
    for (size_t i = 0; capture_live_sources[i]; i++) {
        run->live_source = capture_live_sources[i];
        if (strcmp(name, run->live_source->name) == 0)
            return true;
        error_set(error, "%s, %s", error->text, run->live_source->name);
    }
    return false;
}

static bool set_capture(void *target, const char *value, struct error *error)
{
    struct run *run = target;
    run->capture_given = true;
    run->fanout = strcmp(value, "fanout") == 0;
    return use_source(run, run->fanout ? "afpacket" : value, error);
}

static void name_interface(struct run *run, const char *interface, const char *otherwise_list)
{
    if (interface)
        *ARRAY_PUSH(&run->interfaces) = interface;
    else
        run->interface_list = otherwise_list;
}

static bool add_queues(void *target, const char *value, struct error *error)
{
    struct run *run = target;
    struct slice upper = slice_of_string(value), lower = slice_split(&upper, ':');
    uint64_t first = 0, last = 0;
    if (!slice_to_number(lower, 10, &first) ||
        !slice_to_number(strchr(value, ':') ? upper : lower, 10, &last) || last < first ||
        last > UINT16_MAX)
        return error_set(error, "expected a queue from 0 to 65535, or a range such as 0:3");
    if (run->queue_count + last - first >= CAPTURE_MAX_INTERFACES)
        return error_set(error, "name at most %d queues", CAPTURE_MAX_INTERFACES);
    for (uint64_t number = first; number <= last; number++) {
        char *name = run->queue_names[run->queue_count++];
        (void)snprintf(name, sizeof run->queue_names[0], QUEUE_NAME_PREFIX "%hu", (uint16_t)number);
        *ARRAY_PUSH(&run->interfaces) = name;
    }
    return true;
}

static bool set_af_packet(void *target, const char *value, struct error *error)
{
    name_interface(target, value, "af-packet");
    return use_source(target, "afpacket", error);
}

static bool set_pcap(void *target, const char *value, struct error *error)
{
    ((struct run *)target)->ignores_af_packet = true;
    name_interface(target, value, "pcap");
    return set_capture(target, "pcap", error);
}

static bool set_af_xdp(void *target, const char *value, struct error *error)
{
    ((struct run *)target)->ignores_af_packet = true;
    name_interface(target, value, "af-xdp");
    return set_capture(target, "xdp", error);
}

static bool list_keywords(void *target, const char *value, struct error *error)
{
    (void)error;
    ((struct run *)target)->listed_keywords = value && value[0] ? value : "short";
    return true;
}

static bool set_runmode(void *target, const char *value, struct error *error)
{
    bool single = strcmp(value, "single") == 0;
    ((struct run *)target)->scheduling.runmode_given = true;
    if (single)
        ((struct run *)target)->scheduling.threads = 1;
    return single || strcmp(value, "autofp") == 0 || strcmp(value, "workers") == 0 ||
           error_set(error, "expected single, autofp or workers, not \"%s\"", value);
}

static bool set_socket(void *target, const char *value, struct error *error)
{
    struct run *run = target;
    *ARRAY_PUSH(&run->setup.assignments) = "unix-command.enabled=yes";
    run->socket_wanted = true;
    run->socket_path = value;
    return !value || value[0] || error_set(error, "name a file, or leave out the =");
}

static bool set_shard(void *target, const char *value, struct error *error)
{
    struct run *run = target;
    struct sensor_shard shard;
    if (!sensor_shard_parse(slice_of_string(value), &shard, error))
        return false;
    (void)snprintf(run->shard_assignment, sizeof run->shard_assignment, "shard.id=%u/%u",
                   shard.index + 1, shard.count);
    *ARRAY_PUSH(&run->setup.assignments) = run->shard_assignment;
    return true;
}

#define AT(member) .offset = offsetof(struct run, member)

static const struct flag input_flags[] = {
    {'r', NULL, "FILE|DIR|-", "replay pcap or pcapng, plain or compressed; may be repeated",
     FLAG_STRINGS, AT(files)},
    {0, "loop", "N", "replay it N times", FLAG_NUMBER, AT(loops), .least = 1, .most = 20000},
    {0, "preload", NULL, "read it into memory first, and leave that out of the time", FLAG_SWITCH,
     AT(preload)},
    {0, "pcap-file-continuous", NULL, "go on with the captures that come into the folder",
     FLAG_SWITCH, AT(file_options.continuous)},
    {0, "pcap-file-recursive", NULL, "read the folders within it too", FLAG_SWITCH,
     AT(file_options.recursive)},
    {0, "pcap-file-delete", NULL, "remove each capture that was read to its end", FLAG_SWITCH,
     AT(file_options.deletes)},
    {0, "simulate-ips", NULL, "give the verdicts that an inline sensor would", FLAG_SWITCH,
     AT(simulates_ips)},
    {0, "write-passed", "FILE", "save the packets that it would let through", FLAG_STRING,
     AT(passed_file)},
    {'i', NULL, "IFACE", "capture live; may be repeated", FLAG_STRINGS, AT(interfaces)},
    {'q', NULL, "N[:M]", "be inline on these Netfilter queues; may be repeated", FLAG_BEFORE_DIGITS,
     .apply = add_queues},
    {0, "capture", "NAME", "afpacket (the default), pcap, xdp, or fanout: a socket per worker",
     FLAG_CUSTOM, .apply = set_capture},
    {'F', NULL, "FILE", "read the BPF filter from a file", FLAG_STRING, AT(filter_file)},
    {0, "shard", "K/N", "inspect only the Kth of N parts of the traffic; see `sounder merge`",
     FLAG_CUSTOM, .apply = set_shard},
    {0},
};

static const struct flag output_flags[] = {
    {'l', NULL, "DIR", "where eve.json and fast.log go (here)", FLAG_STRING, AT(log_folder)},
    {0, "data-dir", "DIR", "where datasets are saved (/var/lib/sounder/data)", FLAG_STRING,
     AT(data_folder)},
    {0, "summary", "FILE", "write the closing summary as JSON", FLAG_STRING, AT(summary_file)},
    {0, "print-alerts", NULL, "print alerts even if the output is not a terminal", FLAG_SWITCH,
     AT(print_alerts)},
    {'q', "quiet", NULL, "print no alerts, progress or summary", FLAG_SWITCH, AT(quiet)},
    {'v', NULL, NULL, "say what was done in each stats interval", FLAG_SWITCH, AT(verbose)},
    {0},
};

static const struct flag service_flags[] = {
    {'D', NULL, NULL, "detach once running; messages then go to sounder.log", FLAG_SWITCH,
     AT(detach)},
    {0, "pidfile", "FILE", "write the process ID once capture has begun", FLAG_STRING,
     AT(process.pid_file)},
    {0, "user", "NAME", "become this user, without needless capabilities, once sockets are open",
     FLAG_STRING, AT(process.user_name)},
    {0, "group", "NAME", "and this group (the user's own)", FLAG_STRING, AT(process.group_name)},
    {0, "unix-socket", "[FILE]",
     "listen for requests, and with no input for captures (" CONTROL_SOCKET ")", FLAG_CUSTOM,
     .apply = set_socket},
    {0, "metrics", "PORT|ADDRESS:PORT", "serve Prometheus metrics (on 127.0.0.1)", FLAG_STRING,
     AT(metrics_place)},
    {0},
};

static const struct flag suricata_flags[] = {
    {'s', NULL, "RULES", "rules beside those that the settings name", FLAG_STRINGS,
     AT(setup.added_rule_paths)},
    {0, "af-packet", "[IFACE]", "capture on it, or on those in the af-packet settings", FLAG_CUSTOM,
     .apply = set_af_packet},
    {0, "pcap", "[IFACE]", "the same with libpcap and the pcap settings", FLAG_CUSTOM,
     .apply = set_pcap},
    {0, "af-xdp", "[IFACE]", "the same with XDP and the af-xdp settings", FLAG_CUSTOM,
     .apply = set_af_xdp},
    {0, "disable-detection", NULL, "load no rules, and only write the other events", FLAG_SWITCH,
     AT(setup.without_rules)},
    {0, "runmode", "NAME", "single is --threads 1; autofp and workers are the default", FLAG_CUSTOM,
     .apply = set_runmode},
    {0, "init-errors-fatal", NULL, "a rule that cannot be loaded fails the start, or the reload",
     FLAG_SWITCH, AT(strict)},
    {0},
};

static const struct flag query_flags[] = {
    {'T', NULL, NULL, "check the settings and rules, and list every bad rule", FLAG_SWITCH,
     AT(test)},
    {0, "engine-analysis", NULL, "write Suricata's reports on the rules to the log folder",
     FLAG_SWITCH, AT(analyse)},
    {0, "list-keywords", "[all|csv|NAME]", "list the rule keywords, or describe them", FLAG_CUSTOM,
     .apply = list_keywords},
    {0, "list-app-layer-protos", NULL, "list the protocols that the settings leave on", FLAG_SWITCH,
     AT(list_protocols)},
    {0, "dump-config", NULL, "print the settings", FLAG_SWITCH, AT(dump_config)},
    {0, "build-info", NULL, "print how this program was built", FLAG_SWITCH, AT(build_info)},
    {'V', "version", NULL, "print the version", FLAG_SWITCH, AT(version)},
    {0},
};

static void print_choices(FILE *out)
{
    (void)fputs("\nSchedulers:\n", out);
    for (size_t i = 0; scheduler_table[i]; i++)
        (void)fprintf(out, "  %-14s %s\n", scheduler_table[i]->name, scheduler_table[i]->help);
    (void)fputs("\nCommands, each with its own --help:\n", out);
    for (size_t i = 0; command_table[i]; i++)
        (void)fprintf(out, "  %-14s %s\n", command_table[i]->name, command_table[i]->help);
}

bool run_only_asks(const struct run *run)
{
    return run->test || run->analyse || run->version || run->build_info || run->dump_config ||
           run->listed_keywords || run->list_protocols;
}

/* NULL if the flags go together. */
static const char *find_conflict(const struct run *run)
{
    if (run_only_asks(run))
        return NULL;
    if (run->queue_count &&
        (run->files.count || run->interfaces.count > run->queue_count || run->live_source))
        return "-q with a number names a queue, which goes with no other input or way to capture";
    if (run->live == (run->files.count > 0) && !run->takes_captures)
        return "name either a capture with -r or an interface with -i, or give --unix-socket alone";
    if (run->live && run->simulates_ips)
        return "--simulate-ips is for -r; to block, use -q or af-packet's copy-mode";
    if (run->passed_file && (!run->simulates_ips || !run->files.count))
        return "--write-passed needs --simulate-ips and -r";
    if (!run->files.count && (run->preload || run->loops > 1))
        return "--loop and --preload are for -r";
    const struct file_options *files = &run->file_options;
    if (files->continuous && !run->files.count)
        return "--pcap-file-continuous is for -r";
    if (run->live && (files->recursive || files->deletes))
        return "--pcap-file-recursive and --pcap-file-delete are not for -i";
    if (!run->live && run->fanout)
        return "--capture fanout is for -i";
    if (run->files.count && !files->continuous && (run->socket_path || run->metrics_place))
        return "--unix-socket and --metrics are for -i, or for -r with --pcap-file-continuous";
    if (run->fanout && run->scheduling.dedicated_producer)
        return "--capture fanout has no producer";
    if (run->filter_file && run->filter_words.count)
        return "give the filter either with -F or as arguments";
    return NULL;
}

/* -S leaves out the settings' rules, so then -s is the same as -S. */
static void join_rule_paths(struct setup *setup)
{
    if (!setup->rule_paths.count)
        return;
    for (size_t i = 0; i < setup->added_rule_paths.count; i++)
        *ARRAY_PUSH(&setup->rule_paths) = setup->added_rule_paths.items[i];
    setup->added_rule_paths.count = 0;
}

bool run_parse(struct run *run, int argc, char **argv, enum exit_status *status)
{
    const struct flag_group groups[] = {
        {"Input", input_flags, run},
        {"Rules and settings", setup_flags, &run->setup},
        {"Threads", scheduling_flags, &run->scheduling},
        {"Output", output_flags, run},
        {"As a service", service_flags, run},
        {"Suricata's spellings", suricata_flags, run},
        {"Instead of running", query_flags, run},
    };
    const struct command_line line = {
        .name = "sounder",
        .usage = "Sounder, a network intrusion detection daemon.\n\n"
                 "Usage: sounder -r FILE|DIR|- [-S RULES]... [OPTION]... [BPF FILTER]\n"
                 "       sounder -i IFACE...   [-S RULES]... [OPTION]... [BPF FILTER]\n"
                 "       sounder -q QUEUE...   [-S RULES]... [OPTION]... [BPF FILTER]\n"
                 "       sounder --unix-socket [-S RULES]... [OPTION]... [BPF FILTER]\n"
                 "       sounder COMMAND ...",
        .groups = groups,
        .group_count = COUNT_OF(groups),
        .more_help = print_choices,
        .operands = &run->filter_words,
    };
    if (!command_line_parse(&line, argc, argv, status))
        return false;
    join_rule_paths(&run->setup);
    run->live = run->interfaces.count || run->interface_list;
    run->takes_captures = run->socket_wanted && !run->live && !run->files.count;
    const char *conflict = find_conflict(run);
    if (conflict)
        *status = command_line_refuse(&line, conflict);
    return !conflict;
}

/* --af-packet leaves the settings only the choice of fan-out. */
static bool choose_capture(struct run *run, const struct setting *root, struct error *error)
{
    const struct setting_row *row = &rows[CAPTURE_METHOD];
    if (run->queue_count) {
        run->live_source = &capture_queues;
        run->blocks = true;
        run->process.kept_capabilities = 1ULL << CAP_NET_ADMIN;
        return true;
    }
    if (run->capture_given || run->files.count ||
        (run->live_source && strcmp(setting_read_text(root, row), "fanout") != 0))
        return true;
    return setup_apply_key(root, row, set_capture, run, error);
}

bool run_complete_flags(struct run *run, struct error *error)
{
    const struct setting *root = settings_root(run->setup.settings);
    if (!run->log_folder)
        run->log_folder = setting_read_text(root, &rows[LOG_FOLDER]);
    if (run->setup.without_rules &&
        (run->setup.rule_paths.count || run->setup.added_rule_paths.count))
        log_warning("ignoring -S and -s, since --disable-detection loads no rules");
    return choose_capture(run, root, error) &&
           (run->strict || setting_read_bool(root, &rows[ERRORS_FATAL], &run->strict, error)) &&
           (run->files.count ||
            setting_read_bool(root, &rows[DISABLE_OFFLOADING], &run->disable_offloads, error));
}
