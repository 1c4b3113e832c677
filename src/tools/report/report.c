#include "sounder/report.h"

#include <inttypes.h>
#include <stdlib.h>

#include "excerpt.h"
#include "log_file.h"
#include "page.h"
#include "sample.h"

enum { CONTEXT_BYTES = 12 << 20, MOST_FLOW_EVENTS = 200 };

/* What has been kept of a listed alert's flow. */
struct flow_share {
    size_t events, bytes;
    uint64_t left_out;
    bool has_record;
};

struct report {
    struct report_totals *totals;
    struct text json;
    const struct log_file *file; /* being read */
    uint64_t position;           /* lines so far in this pass */
    struct tally tally;
    struct sample sample;
    size_t next_pick;
    struct names flow_ids;
    struct flow_share *flows;
    size_t record_bytes;
};

static void count_line(void *context, const struct log_line *line)
{
    struct report *report = context;
    struct report_totals *totals = report->totals;
    struct skimmed event;
    report->position++;
    if (!line->lost && !slice_trim(line->text).length)
        return;
    if (!skim_event(line->text, &event)) {
        if (!totals->damaged++) {
            totals->damaged_path = report->file->path;
            totals->damaged_line = line->number;
        }
        return;
    }
    totals->events++;
    totals->alerts += event.is_alert;
    if (event.is_alert)
        sample_offer(&report->sample, &report->tally, &event, line->text, report->position);
}

static void note_flows(struct report *report)
{
    for (size_t i = 0; i < report->sample.picks.count; i++) {
        const uint64_t *id = &report->sample.picks.items[i].flow_id;
        if (*id)
            names_intern(&report->flow_ids, slice_of(id, sizeof *id));
    }
    report->flows = must_allocate(report->flow_ids.list.count, sizeof *report->flows);
}

static uint32_t find_flow(const struct report *report, uint64_t id)
{
    return names_find(&report->flow_ids, slice_of(&id, sizeof id));
}

/* Flows share the room equally. The `flow` record comes last, so it has room of its own. */
static bool make_room(struct report *report, struct flow_share *flow, bool is_record, size_t size)
{
    if (is_record && !flow->has_record && report->record_bytes + size <= CONTEXT_BYTES) {
        report->record_bytes += size;
        return flow->has_record = true;
    }
    if (flow->events == MOST_FLOW_EVENTS ||
        flow->bytes + size > CONTEXT_BYTES / report->flow_ids.list.count) {
        flow->left_out++;
        return false;
    }
    flow->events++;
    flow->bytes += size;
    return true;
}

/* NULL unless the line was chosen, and is still what it was. */
static const struct pick *take_pick(struct report *report, struct slice line)
{
    if (report->next_pick == report->sample.picks.count)
        return NULL;
    const struct pick *pick = &report->sample.picks.items[report->next_pick];
    if (pick->position != report->position)
        return NULL;
    report->next_pick++;
    return pick_is_line(pick, line) ? pick : NULL;
}

static void collect_line(void *context, const struct log_line *line)
{
    struct report *report = context;
    struct text *json = &report->json;
    struct skimmed event;
    report->position++;
    const struct pick *pick = take_pick(report, line->text);
    if ((!pick && find_flow(report, skim_flow_id(line->text)) == NAME_UNKNOWN) ||
        !skim_event(line->text, &event))
        return;
    uint32_t flow = find_flow(report, event.flow_id);
    if (!pick && (flow == NAME_UNKNOWN ||
                  !make_room(report, &report->flows[flow], slice_equal(event.type, SLICE("flow")),
                             MIN_OF(line->text.length, EXCERPT_LONGEST))))
        return;
    json_open_object(json, NULL);
    if (flow != NAME_UNKNOWN)
        json_number(json, "flow", flow);
    if (pick) {
        json_number(json, "rule", pick->rule);
        json_number(json, "time", event.time);
        report->totals->listed++;
    }
    excerpt_write(json, line->text);
    json_close_object(json);
}

static bool read_all(struct report *report, struct log_file *files, size_t count,
                     log_visitor *visit, struct error *error)
{
    report->position = 0;
    for (size_t i = 0; i < count; i++) {
        report->file = &files[i];
        if (!log_file_read(&files[i], visit, report, error))
            return false;
    }
    return true;
}

/* Ids are strings, since a script's numbers have only 53 bits. */
static void write_flows(const struct report *report, struct text *json)
{
    json_open_array(json, "flows");
    for (size_t i = 0; i < report->flow_ids.list.count; i++) {
        uint64_t id = 0;
        memcpy(&id, report->flow_ids.list.items[i].data, sizeof id);
        json_open_object(json, NULL);
        json_raw(json, "id", SLICE("\""));
        text_format(json, "%" PRIu64 "\"", id);
        json_number(json, "left_out", report->flows[i].left_out);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_totals(const struct report_totals *totals, struct text *json)
{
    json_number(json, "event_count", totals->events);
    json_number(json, "alert_count", totals->alerts);
    json_number(json, "damaged", totals->damaged);
    if (totals->damaged) {
        json_string(json, "damaged_path", totals->damaged_path);
        json_number(json, "damaged_line", totals->damaged_line);
    }
}

static bool write_data(struct report *report, struct log_file *files, size_t count,
                       struct error *error)
{
    struct text *json = &report->json;
    if (!read_all(report, files, count, count_line, error))
        return false;
    sample_finish(&report->sample, &report->tally);
    note_flows(report);
    json_open_object(json, NULL);
    json_open_array(json, "files");
    for (size_t i = 0; i < count; i++)
        json_string(json, NULL, files[i].path);
    json_close_array(json);
    write_totals(report->totals, json);
    tally_write(&report->tally, json);
    json_open_array(json, "entries");
    if (!read_all(report, files, count, collect_line, error))
        return false;
    json_close_array(json);
    write_flows(report, json);
    json_close_object(json);
    return true;
}

bool report_logs(const char *const *paths, size_t path_count, struct text *page,
                 struct report_totals *totals, struct error *error)
{
    *totals = (struct report_totals){0};
    struct report report = {.totals = totals};
    struct log_file *files = must_allocate(path_count, sizeof *files);
    size_t opened = 0;
    bool done = true;
    for (; done && opened < path_count; opened++)
        done = log_file_open(&files[opened], paths[opened], error);
    done = done && write_data(&report, files, path_count, error);
    if (done)
        page_write(page, text_slice(&report.json));
    while (opened)
        log_file_close(&files[--opened]);
    free(files);
    text_free(&report.json);
    tally_free(&report.tally);
    free(report.sample.picks.items);
    names_free(&report.flow_ids);
    free(report.flows);
    return done;
}
