#include "sounder/report.h"

#include <stdio.h>
#include <stdlib.h>

#include "excerpt.h"
#include "listed_flows.h"
#include "page.h"
#include "sample.h"
#include "shell.h"
#include "sounder/log_reader.h"

enum { ANSWERS_ROOM = 12 << 20 };

struct report {
    const struct report_input *input;
    struct report_totals *totals;
    struct text json;
    struct log_reader **files;
    size_t file;        /* being read */
    const char *sensor; /* of the stream being read, if its source tells */
    uint64_t position;  /* lines so far in this pass */
    bool has_dns, has_announced_files;
    struct tally tally;
    struct sample sample;
    size_t next_pick;
    struct listed_flows flows;
    struct lookups lookups;
    struct names answers; /* the positions of those that were found */
    size_t answer_bytes;
};

static bool skim(const struct report *report, struct slice line, struct skimmed *event)
{
    bool is_event = skim_event(line, event);
    if (report->sensor)
        event->sensor = slice_of_string(report->sensor);
    return is_event;
}

static void count_line(void *context, const struct log_line *line)
{
    struct report *report = context;
    struct report_totals *totals = report->totals;
    struct skimmed event;
    report->position++;
    if (!line->lost && !slice_trim(line->text).length)
        return;
    if (!skim(report, line->text, &event)) {
        if (!totals->damaged++) {
            (void)snprintf(totals->damaged_path, sizeof totals->damaged_path, "%s",
                           log_reader_name(report->files[report->file]));
            totals->damaged_line = line->number;
        }
        return;
    }
    totals->events++;
    sensors_count(&report->tally.sensors, &event);
    totals->alerts += event.is_alert;
    report->has_dns |= event.dns.length > 0;
    report->has_announced_files |= event.is_file && event.parent_id;
    if (event.is_alert)
        sample_offer(&report->sample, &report->tally, &event, line->text, report->position);
}

typedef void log_visitor(void *context, const struct log_line *line);

static bool read_log(struct report *report, log_visitor *visit, struct error *error)
{
    struct log_reader *log = report->files[report->file];
    enum log_step step = LOG_END;
    struct log_line line;
    for (size_t stream = 0; step == LOG_END && stream < log_reader_streams(log); stream++) {
        report->sensor = log_reader_sensor(log, stream);
        while ((step = log_reader_next(log, stream, &line, error)) == LOG_LINE)
            visit(report, &line);
    }
    return step == LOG_END && log_reader_rewind(log, error);
}

static bool read_all(struct report *report, log_visitor *visit, struct error *error)
{
    report->position = 0;
    for (report->file = 0; report->file < report->input->path_count; report->file++)
        if (!read_log(report, visit, error))
            return false;
    return true;
}

static void offer_line(void *context, const struct log_line *line)
{
    struct report *report = context;
    const struct slice name = SLICE("\"dns\"");
    struct skimmed event;
    report->position++;
    if (memmem(line->text.data, line->text.length, name.data, name.length) &&
        skim_event(line->text, &event) && event.dns.length)
        lookups_offer(&report->lookups, &event, report->position);
}

static struct slice key_of(const uint64_t *position)
{
    return slice_of(position, sizeof *position);
}

static bool find_answers(struct report *report, struct error *error)
{
    const struct pick *picks = report->sample.picks.items;
    size_t count = report->has_dns ? report->sample.picks.count : 0;
    for (size_t i = 0; i < count; i++)
        lookups_seek(&report->lookups, &picks[i].meeting);
    lookups_begin(&report->lookups);
    if (count && !read_all(report, offer_line, error))
        return false;
    lookups_end(&report->lookups);
    for (size_t i = 0; i < count; i++) {
        uint64_t position = lookups_find(&report->lookups, &picks[i].meeting);
        if (position)
            names_intern(&report->answers, key_of(&position));
    }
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

static size_t kept_size(struct slice line)
{
    return MIN_OF(line.length, EXCERPT_LONGEST);
}

static uint32_t take_answer(struct report *report, struct slice line)
{
    uint32_t answer = names_find(&report->answers, key_of(&report->position));
    if (answer == NAME_UNKNOWN || report->answer_bytes + kept_size(line) > ANSWERS_ROOM)
        return NAME_UNKNOWN;
    report->answer_bytes += kept_size(line);
    return answer;
}

static bool seems_of_listed_flow(const struct report *report, struct slice line)
{
    const struct listed_flows *flows = &report->flows;
    return listed_flows_find(flows, skim_number(line, SLICE("\"flow_id\""))) != NAME_UNKNOWN ||
           (report->has_announced_files &&
            listed_flows_find(flows, skim_number(line, SLICE("\"parent_id\""))) != NAME_UNKNOWN);
}

/* The number of the flow with this id, if it is listed and has room for the event. */
static uint32_t place_in_flow(struct report *report, uint64_t id, const struct skimmed *event,
                              struct slice line)
{
    uint32_t flow = listed_flows_find(&report->flows, id);
    return flow != NAME_UNKNOWN &&
                   listed_flows_make_room(&report->flows, flow, event, kept_size(line))
               ? flow
               : NAME_UNKNOWN;
}

static void write_if_known(struct text *json, const char *key, uint32_t number)
{
    if (number != NAME_UNKNOWN)
        json_number(json, key, number);
}

static void write_pick(struct report *report, const struct pick *pick, const struct skimmed *alert)
{
    struct text *json = &report->json;
    uint64_t position = lookups_find(&report->lookups, &pick->meeting);
    json_number(json, "rule", pick->rule);
    json_number(json, "time", alert->time);
    json_number(json, "log", report->file);
    if (sensors_are_known(&report->tally.sensors))
        json_number(json, "sensor", sensors_number(&report->tally.sensors, alert));
    write_if_known(json, "lookup", names_find(&report->answers, key_of(&position)));
    report->totals->listed++;
}

static void collect_line(void *context, const struct log_line *line)
{
    struct report *report = context;
    struct text *json = &report->json;
    struct skimmed event;
    report->position++;
    const struct pick *pick = take_pick(report, line->text);
    uint32_t answer = take_answer(report, line->text);
    if (!(pick || answer != NAME_UNKNOWN || seems_of_listed_flow(report, line->text)) ||
        !skim(report, line->text, &event))
        return;
    uint32_t flow = pick ? listed_flows_find(&report->flows, event.flow_id)
                         : place_in_flow(report, event.flow_id, &event, line->text);
    /* FTP's files travel in flows of their own. */
    uint32_t parent = event.is_file && event.parent_id != event.flow_id
                          ? place_in_flow(report, event.parent_id, &event, line->text)
                          : NAME_UNKNOWN;
    if (!pick && answer == NAME_UNKNOWN && flow == NAME_UNKNOWN && parent == NAME_UNKNOWN)
        return;
    json_open_object(json, NULL);
    write_if_known(json, "flow", flow);
    write_if_known(json, "parent", parent);
    write_if_known(json, "answer", answer);
    if (pick)
        write_pick(report, pick, &event);
    excerpt_write(json, line->text);
    json_close_object(json);
}

/* Each log's name, and its folder as one word of a shell command. */
static void write_files(const struct report *report, struct text *json)
{
    json_open_array(json, "files");
    for (size_t i = 0; i < report->input->path_count; i++)
        json_string(json, NULL, log_reader_name(report->files[i]));
    json_close_array(json);
    json_open_array(json, "folders");
    for (size_t i = 0; i < report->input->path_count; i++) {
        const char *folder =
            report->input->folder ? report->input->folder : log_reader_folder(report->files[i]);
        struct text word = {0};
        if (folder)
            shell_quote(&word, slice_of_string(folder));
        json_bytes(json, NULL, folder ? text_slice(&word) : SLICE(""));
        text_free(&word);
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

static bool write_data(struct report *report, struct error *error)
{
    struct text *json = &report->json;
    if (!read_all(report, count_line, error))
        return false;
    sample_finish(&report->sample, &report->tally);
    for (size_t i = 0; i < report->sample.picks.count; i++) {
        const struct pick *pick = &report->sample.picks.items[i];
        if (pick->flow_id)
            listed_flows_add(&report->flows, pick->flow_id, pick->transaction);
    }
    if (!find_answers(report, error))
        return false;
    json_open_object(json, NULL);
    write_files(report, json);
    write_totals(report->totals, json);
    tally_write(&report->tally, json);
    json_open_array(json, "entries");
    if (!read_all(report, collect_line, error))
        return false;
    json_close_array(json);
    listed_flows_write(&report->flows, json);
    json_close_object(json);
    return true;
}

bool report_logs(const struct report_input *input, struct text *page, struct report_totals *totals,
                 struct error *error)
{
    *totals = (struct report_totals){0};
    struct log_reader **files = must_allocate(input->path_count, sizeof(struct log_reader *));
    struct report report = {.input = input, .totals = totals, .files = files};
    size_t opened = 0;
    bool done = true;
    for (; done && opened < input->path_count; opened++)
        done = (files[opened] = log_reader_open(input->paths[opened], LOG_MANY_PASSES, error));
    done = done && write_data(&report, error);
    if (done)
        page_write(page, text_slice(&report.json));
    while (opened)
        log_reader_close(files[--opened]);
    free(files);
    text_free(&report.json);
    tally_free(&report.tally);
    free(report.sample.picks.items);
    listed_flows_free(&report.flows);
    lookups_free(&report.lookups);
    names_free(&report.answers);
    return done;
}
