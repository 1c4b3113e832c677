/* sounder report: EVE logs as one HTML page. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "flags.h"
#include "sounder/report.h"
#include "summary.h"

struct request {
    string_list logs;
    const char *output, *folder;
};

static const struct flag report_flags[] = {
    {'o', "output", "FILE|-", "where the page goes (report.html)", FLAG_STRING,
     .offset = offsetof(struct request, output)},
    {'l', NULL, "DIR", "the sensor's log folder, as the page names it (each log's own)",
     FLAG_STRING, .offset = offsetof(struct request, folder)},
    {0},
};

static bool is_standard(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool spares_logs(const struct request *request, struct error *error)
{
    struct stat page, log;
    if (is_standard(request->output) || stat(request->output, &page) < 0 || !S_ISREG(page.st_mode))
        return true;
    for (size_t i = 0; i < request->logs.count; i++) {
        const char *path = request->logs.items[i];
        if ((is_standard(path) ? fstat(STDIN_FILENO, &log) : stat(path, &log)) == 0 &&
            log.st_dev == page.st_dev && log.st_ino == page.st_ino)
            return error_set(error, "the page would overwrite the log %s", request->output);
    }
    return true;
}

static bool save(const char *path, const struct text *page, struct error *error)
{
    FILE *out = is_standard(path) ? stdout : fopen(path, "w");
    bool written = out && fwrite(page->data, 1, page->length, out) == page->length;
    if (out && (out == stdout ? fflush(out) : fclose(out)) != 0)
        written = false;
    return written || error_set(error, "cannot write %s: %s", path, strerror(errno));
}

static bool check_totals(const struct report_totals *totals, struct error *error)
{
    if (!totals->damaged)
        return true;
    if (!totals->events)
        return error_set(error, "%s holds no event; expected EVE JSON, plain or gzipped",
                         totals->damaged_path);
    log_warning("%s damaged %s passed over, the first at %s:%llu",
                figure_count(totals->damaged).text, totals->damaged == 1 ? "line" : "lines",
                totals->damaged_path, (unsigned long long)totals->damaged_line);
    return true;
}

static enum exit_status write_report(const struct request *request)
{
    const struct report_input input = {request->logs.items, request->logs.count, request->folder};
    struct text page = {0};
    struct report_totals totals;
    struct error error;
    bool done = spares_logs(request, &error) && report_logs(&input, &page, &totals, &error) &&
                check_totals(&totals, &error) && save(request->output, &page, &error);
    if (done)
        log_notice("wrote %s (%s): events %s, alerts %s, listed in full %s",
                   is_standard(request->output) ? "the page" : request->output,
                   figure_scaled((double)page.length, "B").text, figure_count(totals.events).text,
                   figure_count(totals.alerts).text, figure_count(totals.listed).text);
    else
        log_error("%s", error.text);
    text_free(&page);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static enum exit_status run_report(int argc, char **argv)
{
    struct request request = {.output = "report.html"};
    const struct flag_group group = {"Options", report_flags, &request};
    const struct command_line line = {
        .name = "sounder report",
        .usage = "Usage: sounder report [-o FILE] [-l DIR] LOG...\n\n"
                 "Writes one HTML page of the alerts in EVE logs, Sounder's or Suricata's.\n"
                 "A log may be gzipped, - is standard input, and kafka://BROKERS/TOPIC a topic.",
        .groups = &group,
        .group_count = 1,
        .operands = &request.logs,
    };
    enum exit_status status = STATUS_DONE;
    if (command_line_parse(&line, argc, argv, &status))
        status = request.logs.count ? write_report(&request)
                                    : command_line_refuse(&line, "name a log, such as eve.json");
    free(request.logs.items);
    return status;
}

const struct command command_report = {"report", "turn eve.json into one HTML page", run_report};
