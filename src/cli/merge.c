/* sounder merge: the logs of several sensors as one. */
#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "flags.h"
#include "sounder/log_merge.h"
#include "sounder/settings.h"

enum { USUAL_MEMORY_CAP = 256 << 20 };

struct request {
    struct log_merge_options options;
    bool strict;
};

static bool set_memory_cap(void *target, const char *value, struct error *error)
{
    return size_from_text(slice_of_string(value),
                          &((struct request *)target)->options.memory_cap) ||
           error_set(error, "expected a size, such as 1gb");
}

static const struct flag merge_flags[] = {
    {0, "by-sensor", NULL, "give each event without `host` the name of its sensor or file",
     FLAG_SWITCH, .offset = offsetof(struct request, options.names_sensors)},
    {0, "memcap", "SIZE", "memory for thresholds, xbits and growing datasets (256mb)", FLAG_CUSTOM,
     .apply = set_memory_cap},
    {0, "strict", NULL, "fail after any warning, as of a missing shard or a damaged line",
     FLAG_SWITCH, .offset = offsetof(struct request, strict)},
    {'q', "quiet", NULL, "print no summary", FLAG_SWITCH,
     .offset = offsetof(struct request, options.quiet)},
    {0},
};

/* Or it would read its own lines for ever. */
static bool spares_logs(string_list logs, struct error *error)
{
    struct stat out, log;
    for (size_t i = 0; i < logs.count && !fstat(STDOUT_FILENO, &out) && S_ISREG(out.st_mode); i++)
        if (!stat(logs.items[i], &log) && log.st_dev == out.st_dev && log.st_ino == out.st_ino)
            return error_set(error, "%s is also the output; write to another file", logs.items[i]);
    return true;
}

/* All the logs are open at once. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static enum exit_status merge_logs(struct request *request, string_list logs)
{
    struct error error;
    bool whole = false;
    request->options.sources = logs.items;
    request->options.source_count = logs.count;
    allow_many_files();
    if (spares_logs(logs, &error) && log_merge(&request->options, stdout, &whole, &error))
        return whole || !request->strict ? STATUS_DONE : STATUS_FAILED;
    if (!ferror(stdout) || errno != EPIPE)
        log_error("%s", error.text);
    return STATUS_FAILED;
}

static enum exit_status run_merge(int argc, char **argv)
{
    struct request request = {.options.memory_cap = USUAL_MEMORY_CAP};
    string_list logs = {0};
    const struct flag_group group = {"Options", merge_flags, &request};
    const struct command_line line = {
        .name = "sounder merge",
        .usage =
            "Usage: sounder merge [OPTION]... LOG...\n\n"
            "Joins EVE logs in capture order, on standard output. Those of --shard become the\n"
            "log of one run. A log may be gzipped, - for standard input, or\n"
            "kafka://BROKERS/TOPIC.",
        .groups = &group,
        .group_count = 1,
        .operands = &logs,
    };
    enum exit_status status = STATUS_DONE;
    if (command_line_parse(&line, argc, argv, &status))
        status = logs.count ? merge_logs(&request, logs)
                            : command_line_refuse(&line, "name the logs, such as */eve.json");
    free(logs.items);
    return status;
}

const struct command command_merge = {"merge", "join the logs of shards or sensors", run_merge};
