/* sounder extract: one flow out of the stored packets. */
#include <inttypes.h>
#include <stdlib.h>

#include "flags.h"
#include "sounder/extract.h"
#include "sounder/settings.h"

struct request {
    const char *flow_id, *log_folder, *settings_file, *output;
};

static const struct flag extract_flags[] = {
    {0, "flow-id", "ID", "the flow_id of any of its events", FLAG_STRING,
     .offset = offsetof(struct request, flow_id)},
    {'l', NULL, "DIR", "the log folder, or that of the packets (.)", FLAG_STRING,
     .offset = offsetof(struct request, log_folder)},
    {'c', NULL, "YAML", "find the folders in the sensor's settings", FLAG_STRING,
     .offset = offsetof(struct request, settings_file)},
    {'w', "output", "FILE|-", "where the capture goes (flow-ID.pcap)", FLAG_STRING,
     .offset = offsetof(struct request, output)},
    {0},
};

static char *path_under(const char *folder, const char *name)
{
    struct text path = {0};
    bool absolute = name[0] == '/';
    text_format(&path, "%s%s%s%c", absolute ? "" : folder, absolute || !name[0] ? "" : "/", name,
                '\0');
    return path.data;
}

typedef ARRAY_OF(char *) folder_list;

static void list_folders(const struct request *request, const struct setting *root,
                         folder_list *folders)
{
    const char *logs = request->log_folder;
    logs = logs ? logs : setting_text(setting_find(root, "default-log-dir"));
    logs = logs ? logs : ".";
    for (const struct setting *item = setting_first(setting_find(root, "outputs")); item;
         item = setting_next(item)) {
        const struct setting *node = setting_find(item, "pcap-log");
        const char *folder = setting_text(setting_find(node, "dir"));
        if (node)
            *ARRAY_PUSH(folders) = path_under(logs, folder ? folder : "");
    }
    if (!folders->count)
        *ARRAY_PUSH(folders) = must_copy_string(logs);
}

static enum exit_status extract(const struct request *request, uint64_t flow_id)
{
    char usual_name[sizeof "flow-.pcap" + 20];
    (void)snprintf(usual_name, sizeof usual_name, "flow-%" PRIu64 ".pcap", flow_id);
    struct settings *settings = settings_new();
    folder_list folders = {0};
    struct error error;
    bool done =
        !request->settings_file || settings_read_file(settings, request->settings_file, &error);
    list_folders(request, settings_root(settings), &folders);
    struct extraction extraction = {(const char *const *)folders.items, folders.count, flow_id,
                                    .output = request->output ? request->output : usual_name};
    done = done && extract_flow(&extraction, &error);
    if (done)
        log_notice("wrote %" PRIu64 " packets to %s", extraction.packets,
                   strcmp(extraction.output, "-") == 0 ? "standard output" : extraction.output);
    else
        log_error("%s", error.text);
    while (folders.count)
        free(folders.items[--folders.count]);
    free(folders.items);
    settings_free(settings);
    return done && !extraction.unreadable ? STATUS_DONE : STATUS_FAILED;
}

static enum exit_status run_extract(int argc, char **argv)
{
    struct request request = {0};
    const struct command_line line = {
        .name = "sounder extract",
        .usage = "Usage: sounder extract --flow-id ID [-l DIR] [-c YAML] [-w FILE]\n\n"
                 "Writes one flow from the packets that pcap-log has stored, as a capture.",
        .groups = &(const struct flag_group){"Options", extract_flags, &request},
        .group_count = 1,
    };
    enum exit_status status = STATUS_DONE;
    uint64_t flow_id = 0;
    if (!command_line_parse(&line, argc, argv, &status))
        return status;
    if (!request.flow_id || !slice_to_number(slice_of_string(request.flow_id), 10, &flow_id))
        return command_line_refuse(&line, "give an event's flow_id with --flow-id");
    return extract(&request, flow_id);
}

const struct command command_extract = {"extract", "write one stored flow as a capture",
                                        run_extract};
