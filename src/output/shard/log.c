/* A shard writes its events as any run does, and then puts a mark at the end of each line. */
#include "log.h"

#include <stdlib.h>

#include "../eve.h"

static bool is_eve(const struct output *output)
{
    return output->type == &output_eve;
}

static void open_mark(const struct sensor_shard *shard, struct text *json)
{
    text_add(json, SLICE(",\"shard\":{\"id\":\""));
    text_add_number(json, shard->index + 1);
    text_add_char(json, '/');
    text_add_number(json, shard->count);
    text_add_char(json, '"');
}

void shard_log_add_aside(const struct sensor_shard *shard, struct text *json)
{
    if (!shard->count)
        return;
    open_mark(shard, json);
    json_close_object(json);
}

/* Also ends the line. `match` may be empty. */
static void add_mark(const struct outputs *outputs, struct text *json, struct slice match,
                     bool ends)
{
    const struct item_place *place = &outputs->shard_log->place;
    open_mark(&outputs->shard, json);
    json_number(json, "v", SHARD_LOG_VERSION);
    json_number(json, outputs->options.live ? "clock" : "packet", place->moment);
    if (place->due != PLACE_OF_PACKET) {
        json_number(json, "due", place->due);
        json_number(json, "born", place->birth);
    }
    if (match.length)
        json_raw(json, "match", match);
    if (ends)
        json_bool(json, "end", true);
    json_close_object(json);
    eve_end(json);
}

static void mark_lines(struct outputs *outputs, uint8_t index, struct slice match)
{
    struct shard_log *log = outputs->shard_log;
    struct text *pending = &outputs->members[index].pending;
    log->lines.length = 0;
    text_add(&log->lines, slice_from(text_slice(pending), log->marked[index]));
    pending->length = log->marked[index];
    for (struct slice rest = text_slice(&log->lines); rest.length;) {
        struct slice line = slice_split(&rest, '\n');
        text_add(pending, slice_head(line, line.length - 1));
        add_mark(outputs, pending, match, false);
    }
    log->marked[index] = pending->length;
}

void shard_log_begin_item(struct outputs *outputs, struct item_place place)
{
    outputs->shard_log->place = place;
    for (uint8_t i = 0; i < outputs->output_count; i++)
        outputs->shard_log->marked[i] = outputs->members[i].pending.length;
}

void shard_log_end_item(struct outputs *outputs)
{
    for (uint8_t i = 0; i < outputs->output_count; i++)
        if (is_eve(&outputs->members[i]))
            mark_lines(outputs, i, SLICE(""));
}

void shard_log_end_batch(struct outputs *outputs, const struct batch_places *places)
{
    struct shard_log *log = outputs->shard_log;
    counter_add(&outputs->counters, COUNTER_SHARD_OTHERS, places->others);
    if (!log)
        return;
    log->has_begun = true;
    log->clock = places->clock;
    log->packets = places->packets;
}

static struct text *begin_own_event(struct outputs *outputs, struct output *output,
                                    const char *type, uint64_t time, uint64_t flow_id)
{
    const struct eve_config *config = output->config;
    eve_open(config, page_of(outputs, output), time);
    if (flow_id)
        json_number(&output->pending, "flow_id", flow_id);
    json_string(&output->pending, "event_type", type);
    if (config->sensor_name[0])
        json_string(&output->pending, "host", config->sensor_name);
    return &output->pending;
}

static struct slice format_alert(struct outputs *outputs, uint8_t index, const struct event *event)
{
    const struct event_list *list = event->list;
    struct text *lines = &outputs->shard_log->lines;
    lines->length = 0;
    if (event->deferred)
        eve_alert(&outputs->members[index], (struct page){lines, &outputs->calendar},
                  &event->match);
    for (uint32_t i = 0; i < event->piece_count; i++) {
        const struct piece *piece = &list->pieces.items[event->first_piece + i];
        if (piece->output == index)
            text_add(lines, slice_of(list->texts[index].data + piece->start, piece->length));
    }
    return slice_head(text_slice(lines), lines->length - 1);
}

/* The alert goes in a string, so that no reader of this log takes it for one that was raised. */
static void write_undecided(struct outputs *outputs, uint8_t index,
                            const struct passed_match *match)
{
    const struct sighting *sighting = match->event->match.sighting;
    struct text *json = begin_own_event(outputs, &outputs->members[index], "undecided",
                                        sighting ? sighting->time : outputs->shard_log->clock,
                                        sighting ? flow_id_of(sighting) : 0);
    if (match->may_alert)
        json_bytes(json, "undecided", format_alert(outputs, index, match->event));
    add_mark(outputs, json, text_slice(&outputs->shard_log->match), false);
    outputs->shard_log->marked[index] = json->length;
}

static void pass_on(struct outputs *outputs, const struct passed_match *match, bool alerted)
{
    struct shard_log *log = outputs->shard_log;
    log->match.length = 0;
    passed_match_write(match, &log->match);
    counter_bump(&outputs->counters, COUNTER_SHARD_UNDECIDED);
    for (uint8_t i = 0; i < outputs->output_count; i++) {
        if (!is_eve(&outputs->members[i]) || !outputs->members[i].alerts)
            continue;
        if (alerted)
            mark_lines(outputs, i, text_slice(&log->match));
        else
            write_undecided(outputs, i, match);
    }
}

/* Then which of its matches fit under packet-alert-max depends on how the others are decided. */
static bool is_crowded(const struct outputs *outputs, const struct queued_event *events,
                       size_t count)
{
    size_t matches = 0;
    bool undecided = false;
    for (size_t i = 0; count > outputs->packet_alert_max && i < count; i++) {
        const struct rule *rule = events[i].event->match.rule;
        matches += rule && rule_alerts(rule);
        undecided |= rule && rule_spans_flows(rule);
    }
    return undecided && matches > outputs->packet_alert_max;
}

static bool may_alert(const struct outputs *outputs, const struct event *event,
                      const struct event *pass, enum match_fate fate)
{
    const struct rule *rule = event->match.rule;
    if (!rule_spans_flows(rule))
        return fate == FATE_ALERTED || fate == FATE_OVERFLOW;
    return rule_alerts(rule) && !merge_silencer(outputs, pass, rule) &&
           !shared_state_suppresses(rule->shared_options->suppressions, event->match.sighting);
}

bool shard_log_merge_packet(struct outputs *outputs, const struct queued_event *events,
                            size_t count, const struct event *pass)
{
    uint64_t alerts = 0;
    struct passed_match match = {
        .room = is_crowded(outputs, events, count) ? outputs->packet_alert_max : 0,
        .is_first = true};
    for (size_t i = 0; i < count; i++) {
        const struct event *event = match.event = events[i].event;
        const struct rule *rule = event->match.rule;
        enum match_fate fate =
            rule ? merge_match(outputs, event, pass, &alerts).fate : FATE_ALERTED;
        bool spans = rule && rule_spans_flows(rule);
        match.may_alert = rule && may_alert(outputs, event, pass, fate);
        bool is_passed_on = match.may_alert ? spans || match.room
                                            : spans && (rule->shared_options->bits ||
                                                        rule->shared_options->datasets);
        if (is_passed_on)
            shard_log_end_item(outputs); /* so that only the alert's own line gets the match */
        if (fate == FATE_ALERTED)
            write_event(outputs, event, &event->match);
        if (is_passed_on)
            pass_on(outputs, &match, fate == FATE_ALERTED);
        match.is_first &= !is_passed_on;
    }
    return alerts > 0;
}

void shard_log_close(struct outputs *outputs)
{
    struct shard_log *log = outputs->shard_log;
    if (!log)
        return;
    log->place = place_of_packet(outputs->options.live ? log->clock / 1000 : log->packets + 1);
    for (uint8_t i = 0; log->has_begun && i < outputs->output_count; i++)
        if (is_eve(&outputs->members[i]))
            add_mark(outputs,
                     begin_own_event(outputs, &outputs->members[i], "shard", log->clock, 0),
                     SLICE(""), true);
    text_free(&log->lines);
    text_free(&log->match);
    free(log);
    outputs->shard_log = NULL;
}
