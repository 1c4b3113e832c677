/* From the command line and the settings to open captures. */
#include <errno.h>
#include <stdlib.h>

#include "run.h"
#include "sounder/capture_settings.h"
#include "sounder/common_settings.h"
#include "sounder/offload.h"

enum { FILTER_FILE_MAX_BYTES = 1 << 20 };

/* As in tcpdump, a # begins a comment. */
static bool read_filter_file(const char *path, struct text *filter, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "cannot read the filter in %s: %s", path, strerror(errno));
    bool in_comment = false;
    for (int byte; filter->length <= FILTER_FILE_MAX_BYTES && (byte = getc(file)) != EOF;) {
        in_comment = byte == '#' || (in_comment && byte != '\n');
        text_add_char(filter, (char)(in_comment || byte < ' ' ? ' ' : byte));
    }
    int failure = ferror(file) ? errno : filter->length > FILTER_FILE_MAX_BYTES ? EFBIG : 0;
    (void)fclose(file);
    text_add_char(filter, '\0');
    return !failure ||
           error_set(error, "cannot read the filter in %s: %s", path, strerror(failure));
}

static void add_listed_interfaces(const struct run *run, string_list *interfaces)
{
    const struct setting *list =
        setting_find(settings_root(run->setup.settings), run->interface_list);
    for (const struct setting *item = setting_first(list); item; item = setting_next(item)) {
        const char *name = setting_read_text(item, &port_rows[PORT_INTERFACE]);
        if (name && strcmp(name, "default") != 0)
            *ARRAY_PUSH(interfaces) = name;
    }
}

static bool find_copy_mode(const struct run *run, string_list interfaces, enum copy_mode *mode,
                           struct error *error)
{
    const struct capture_options options = {.inputs = interfaces.items,
                                            .input_count = interfaces.count,
                                            .settings = run->setup.settings};
    *mode = COPY_NONE;
    if (!interfaces.count || run->files.count || run->queue_count || run->ignores_af_packet)
        return true;
    const char *method = run->fanout ? "fanout" : run->live_source->name;
    return pairs_find_mode(&options, mode, error) &&
           (*mode == COPY_NONE || strcmp(method, capture_pairs.name) == 0 ||
            error_set(error, "%s has a copy-mode, and %s cannot forward; use --capture afpacket",
                      interfaces.items[0], method));
}

static bool find_interfaces(struct run *run, struct error *error)
{
    if (run->interface_list && !run->interfaces.count)
        add_listed_interfaces(run, &run->interfaces);
    if (run->interface_list && !run->interfaces.count)
        return error_set(error, "the settings name no interface under %s; add one there, or use -i",
                         run->interface_list);
    enum copy_mode mode;
    if (!find_copy_mode(run, run->interfaces, &mode, error))
        return false;
    if (mode != COPY_NONE)
        run->live_source = &capture_pairs;
    run->blocks |= mode == COPY_IPS;
    return true;
}

bool run_check_pairs(struct run *run, struct error *error)
{
    string_list listed = {0};
    if (run->interface_list)
        add_listed_interfaces(run, &listed);
    enum copy_mode mode;
    bool whole =
        find_copy_mode(run, run->interfaces.count ? run->interfaces : listed, &mode, error);
    free(listed.items);
    run->blocks |= mode == COPY_IPS;
    return whole;
}

bool run_find_input(struct run *run, struct error *error)
{
    for (size_t i = 0; i < run->filter_words.count; i++)
        text_format(&run->filter, "%s%c", run->filter_words.items[i],
                    i + 1 < run->filter_words.count ? ' ' : '\0');
    return (!run->filter_file || read_filter_file(run->filter_file, &run->filter, error)) &&
           find_interfaces(run, error);
}

static bool preload(struct run *run, struct error *error)
{
    run->trace = trace_load(run->sensor.capture, error);
    sensor_close(&run->sensor);
    if (run->trace)
        run->sensor.capture = capture_from_trace(run->trace, run->loops);
    return run->trace != NULL;
}

struct capture_options run_capture_options(const struct run *run)
{
    const struct setting *root = settings_root(run->setup.settings);
    const string_list *inputs = run->live ? &run->interfaces : &run->files;
    return (struct capture_options){
        .inputs = inputs->items,
        .input_count = inputs->count,
        .filter = run->filter.length ? run->filter.data
                                     : setting_read_text(root, &common_rows[COMMON_BPF_FILTER]),
        .settings = run->setup.settings,
        .loops = run->preload ? 1 : run->loops,
        .files = run->file_options,
        .maps_files = !run->preload && offload_maps_files(run->setup.settings),
        .rings = setup_engine_options(&run->setup, &run->scheduling).threads,
    };
}

bool run_open_input(struct run *run, struct error *error)
{
    const struct capture_options options = run_capture_options(run);
    const struct capture_source *live = run->fanout ? &capture_fanout : run->live_source;
    const struct capture_source *files = run->takes_captures ? &capture_nothing : &capture_files;
    if (run->preload && run->file_options.continuous)
        return error_set(error, "a watched folder has no end; leave out --preload");
    run->sensor.capture = (run->live ? live : files)->open(&options, error);
    return run->sensor.capture && (!run->preload || preload(run, error));
}

extern const struct setting_table capture_settings, xdp_driver_settings, afpacket_settings,
    libpcap_settings, xdp_item_settings, packet_socket_settings, pair_settings;

bool run_check_capture(const struct run *run, struct error *error)
{
    const struct setting *root = settings_root(run->setup.settings);
    if (run->queue_count)
        return queues_check_settings(run->setup.settings, error);
    bool in_driver = run->live_source->in_driver;
    const struct setting_table *table = in_driver ? &xdp_item_settings
                                        : strcmp(run->live_source->name, "pcap") == 0
                                            ? &libpcap_settings
                                            : &afpacket_settings;
    struct slice place = slice_of_string(table->place), section = slice_split(&place, '.');
    const struct setting *list = setting_first(root);
    while (list && !slice_equal(section, slice_of_string(setting_name(list))))
        list = setting_next(list);
    for (const struct setting *item = setting_first(list); item; item = setting_next(item))
        if (!setting_rows_check(item, table->rows, error) ||
            (table == &afpacket_settings &&
             !(setting_rows_check(item, packet_socket_settings.rows, error) &&
               setting_rows_check(item, pair_settings.rows, error))))
            return false;
    return setting_rows_check(root, capture_settings.rows, error) &&
           (!in_driver || setting_rows_check(root, xdp_driver_settings.rows, error));
}
