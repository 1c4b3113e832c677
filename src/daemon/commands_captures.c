/* Commands that submit captures, and ask how far they are. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "commands.h"

static bool takes_captures(struct call *call)
{
    return call->daemon->options.plan ||
           call_refuse(call, "this sensor has an input of its own; to submit captures, start one "
                             "with --unix-socket and neither -i nor -r");
}

static bool check_paths(struct call *call, const char *path, const char *log_folder)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return call_refuse(call, "cannot use the file %s: %s", path, strerror(errno));
    /* A pipe could keep the sensor from answering. */
    if (strcmp(path, "-") == 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return call_refuse(call, "%s is neither a file nor a folder", path);
    return (stat(log_folder, &status) == 0 && S_ISDIR(status.st_mode)) ||
           call_refuse(call, "output-dir does not exist");
}

static bool submit(struct call *call, bool continuous)
{
    if (!takes_captures(call))
        return false;
    struct file_options files = call->daemon->options.plan->capture.files;
    files.continuous = continuous;
    const char *path = call_text(call, "filename"), *log_folder = call_text(call, "output-dir");
    uint64_t tenant = 0;
    if (!check_paths(call, path, log_folder) || !call_number(call, "tenant", UINT32_MAX, &tenant) ||
        !call_switch(call, "continuous", &files.continuous) ||
        !call_switch(call, "delete-when-done", &files.deletes) ||
        !call_number(call, "delay", FILES_MOST_SECONDS, &files.delay) ||
        !call_number(call, "poll-interval", FILES_MOST_SECONDS, &files.poll_interval))
        return false;
    if (tenant)
        return call_refuse(call, "there are no tenants; give tenant 0, or none");
    if (call->daemon->stopping)
        return call_refuse(call, "the sensor is stopping");
    return submissions_add(&call->daemon->submissions, path, log_folder, files)
               ? call_say(call, "Successfully added file to list")
               : call_refuse(call, "%d captures are waiting already", MOST_SUBMISSIONS);
}

static bool submit_once(struct call *call)
{
    return submit(call, false);
}

static bool submit_continuous(struct call *call)
{
    return submit(call, true);
}

static bool tell_number(struct call *call)
{
    if (!takes_captures(call))
        return false;
    json_number(&call->message, NULL, call->daemon->submissions.count);
    return true;
}

static bool list_waiting(struct call *call)
{
    if (!takes_captures(call))
        return false;
    const struct submissions *submissions = &call->daemon->submissions;
    struct text *json = &call->message;
    json_open_object(json, NULL);
    json_number(json, "count", submissions->count);
    json_open_array(json, "files");
    for (const struct submission *one = submissions->first; one; one = one->next)
        json_string(json, NULL, one->path);
    json_close_array(json);
    json_close_object(json);
    return true;
}

static bool tell_current(struct call *call)
{
    const struct submission *current = call->daemon->submissions.current;
    return takes_captures(call) && call_say(call, current ? current->path : "None");
}

static bool tell_last(struct call *call)
{
    if (!takes_captures(call))
        return false;
    json_number(&call->message, NULL, submissions_last_modified(call->daemon) / 1000000);
    return true;
}

static bool interrupt(struct call *call)
{
    if (!takes_captures(call))
        return false;
    sensor_stop(call->daemon->sensor);
    return call_say(call, "Interrupted");
}

const struct control_command capture_commands[] = {
    {"pcap-file", "filename output-dir [tenant] [continuous] [delete-when-done]",
     "inspect a capture, or a folder of them", submit_once},
    {"pcap-file-continuous", "filename output-dir [tenant] [delete-when-done]",
     "inspect a folder, and the captures that come into it", submit_continuous},
    {"pcap-file-number", "", "how many captures wait", tell_number},
    {"pcap-file-list", "", "which ones", list_waiting},
    {"pcap-current", "", "the one being inspected, or None", tell_current},
    {"pcap-last-processed", "", "when the last finished file was written, in ms", tell_last},
    {"pcap-interrupt", "", "end the current one, and go on with the next", interrupt},
    {0},
};
