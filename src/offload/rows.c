#include "rows.h"

#include "../match/driver.h"
#include "layout.h"
#include "src/match/built_with.h"

enum { MODE, BATCH_PACKETS, FLOWS, FLOW_TIMEOUT, MAP_FILES, SORT };

static const char *const modes[] = {"none", "flows", NULL};

static const struct setting_row rows[] = {
    [MODE] =
        {"offload.mode", SETTING_CHOICE, "none",
         "As `--offload`: with `flows`, an OpenCL device [follows and searches flows](offload.md)",
         .choices = modes},
    [BATCH_PACKETS] = {"offload.batch-packets", SETTING_NUMBER, "8192",
                       "The most packets that go to the device at once", .least = 1,
                       .most = 1 << 16},
    [FLOWS] = {"offload.flows", SETTING_NUMBER, "262144",
               "Places in the device's table of flows, of 224 bytes each", .least = FLOW_WINDOW,
               .most = 1 << 24},
    [FLOW_TIMEOUT] =
        {"offload.flow-timeout", SETTING_NUMBER, "60",
         "The device forgets a flow that was idle for one to two times this many seconds",
         .least = 1, .most = 86400},
    [MAP_FILES] = {"offload.map-files", SETTING_BOOL, "yes",
                   .help =
                       "Map plain captures into memory, so that only the device reads all of them"},
    [SORT] = {"debug.offload-sort", SETTING_BOOL, "yes",
              .help = "For measuring: sort the device's work items by group of rules and length"},
    {0},
};

const struct setting_table offload_settings = {"", rows};

static bool refuse_for_build(struct error *error)
{
    return error_set(error, "--offload flows needs OpenCL, which this build lacks");
}

bool offload_read_mode(const struct settings *settings, bool *wanted, struct error *error)
{
    const struct setting *root = settings_root(settings);
    unsigned mode = 0;
    if (!setting_read_choice(root, &rows[MODE], &mode, error))
        return false;
    *wanted = mode;
    if (mode && !HAVE_OPENCL)
        return refuse_for_build(error);
    return !mode ||
           (setting_rows_check(root, rows, error) && setting_rows_check(root, device_rows, error));
}

bool offload_maps_files(const struct settings *settings)
{
    struct error told_elsewhere;
    bool wanted = false, maps = false;
    return offload_read_mode(settings, &wanted, &told_elsewhere) && wanted &&
           setting_read_bool(settings_root(settings), &rows[MAP_FILES], &maps, &told_elsewhere) &&
           maps;
}

bool offload_read_limits(const struct settings *settings, struct offload_limits *limits,
                         struct error *error)
{
    const struct setting *root = settings_root(settings);
    return setting_read_number(root, &rows[BATCH_PACKETS], &limits->packets, error) &&
           setting_read_number(root, &rows[FLOWS], &limits->flows, error) &&
           setting_read_number(root, &rows[FLOW_TIMEOUT], &limits->flow_timeout, error) &&
           setting_read_bool(root, &rows[SORT], &limits->sorts, error);
}

struct flow_offload *offload_open(const struct offload_options *options, struct error *error)
{
    if (options->capture->source->forward) {
        error_set(error,
                  "packets that are forwarded cannot wait for a device; leave out --offload");
        return NULL;
    }
#if HAVE_OPENCL
    return line_open(options, error);
#else
    refuse_for_build(error);
    return NULL;
#endif
}
