#include "tally.h"

#include <stdlib.h>

#include "sounder/json_parser.h"

enum {
    MOST_RULES = 50000,
    MOST_HOSTS = 1 << 19,
    MOST_STEPS = 2000,
    AMPLE_STEPS = 100, /* beyond these, hosts matter more than time */
    MOST_CELLS = 500000,
    PAGE_CELLS = 250000, /* far more than MOST_RULES, so that shrinking can reach it */
    PAGE_BUSIEST_HOSTS = 2000,
    LONGEST_ADDRESS = 45,
    LONGEST_TITLE = 300,
};

/* Hosts are numbered from 1 in cells. */
#define HOST_NONE 0U
#define HOST_LEFT_OUT UINT32_MAX

struct cell {
    uint64_t time; /* a multiple of the step */
    uint32_t rule, hosts[2];
    uint32_t sensor;
};

static struct slice copy_member(struct tally *tally, const json_t *object, const char *name)
{
    const json_t *member = json_object_get(object, name);
    struct slice text = slice_of(json_string_value(member), json_string_length(member));
    return text.length ? arena_slice(&tally->strings, slice_head(text, LONGEST_TITLE)) : SLICE("");
}

static struct rule_tally describe_rule(struct tally *tally, const struct skimmed *alert)
{
    json_t *object = json_loadb((const char *)alert->rule.data, alert->rule.length,
                                JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    double severity = json_number_value(json_object_get(object, "severity"));
    struct rule_tally rule = {
        .gid = alert->gid,
        .sid = alert->sid,
        .severity = severity >= 1 && severity <= UINT32_MAX ? (uint64_t)severity : 0,
        .title = copy_member(tally, object, "signature"),
        .category = copy_member(tally, object, "category"),
    };
    json_decref(object);
    return rule;
}

static uint32_t count_rule(struct tally *tally, const struct skimmed *alert)
{
    const uint64_t id[] = {alert->gid, alert->sid};
    struct slice key = slice_of(id, sizeof id);
    bool fits = tally->rules.count < MOST_RULES || names_find(&tally->rule_keys, key) < MOST_RULES;
    uint32_t number = names_intern(&tally->rule_keys, fits ? key : SLICE("others"));
    if (number == tally->rules.count)
        *ARRAY_PUSH(&tally->rules) = fits ? describe_rule(tally, alert)
                                          : (struct rule_tally){.title = SLICE("All other rules")};
    tally->rules.items[number].alerts++;
    tally->beyond_rules += !fits;
    return number;
}

static uint32_t find_host(struct tally *tally, struct slice name)
{
    if (!name.length || name.length > LONGEST_ADDRESS)
        return HOST_NONE;
    uint32_t number = tally->hosts.count < MOST_HOSTS ? names_intern(&tally->host_names, name)
                                                      : names_find(&tally->host_names, name);
    if (number == tally->hosts.count)
        *ARRAY_PUSH(&tally->hosts) = (struct host_tally){0};
    return number == NAME_UNKNOWN ? HOST_LEFT_OUT : number + 1;
}

static bool is_named(uint32_t host)
{
    return host != HOST_NONE && host != HOST_LEFT_OUT;
}

static struct cell cell_at(const struct names *keys, size_t index)
{
    struct cell cell;
    memcpy(&cell, keys->list.items[index].data, sizeof cell);
    return cell;
}

static uint64_t add_to_cell(struct tally *tally, struct cell cell, uint64_t alerts)
{
    cell.time -= cell.time % tally->step;
    if (tally->cells_lack_sensors)
        cell.sensor = 0;
    uint32_t number = names_intern(&tally->cell_keys, slice_of(&cell, sizeof cell));
    if (number == tally->cells.count)
        *ARRAY_PUSH(&tally->cells) = 0;
    return tally->cells.items[number] += alerts;
}

/* Each step is a multiple of the one before, so that cells merge whole. */
static uint64_t next_step(uint64_t step)
{
    static const uint64_t steps[] = {1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 86400};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i] > step)
            return steps[i];
    return 2 * step;
}

/* Which hosts stay in cells: those of the cells marked `whole`, and others with enough alerts. */
struct keeping {
    const bool *whole;
    uint64_t least_alerts;
};

static uint64_t alerts_of_host(const struct tally *tally, uint32_t host)
{
    return is_named(host)
               ? tally->hosts.items[host - 1].sent + tally->hosts.items[host - 1].received
               : 0;
}

/* Adds the cells anew, at the present step. Without `keeping`, all hosts stay. */
static void merge_cells(struct tally *tally, const struct keeping *keeping)
{
    struct names keys = tally->cell_keys;
    uint64_t *alerts = tally->cells.items;
    tally->cell_keys = (struct names){0};
    memset(&tally->cells, 0, sizeof tally->cells);
    for (size_t i = 0; i < keys.list.count; i++) {
        struct cell cell = cell_at(&keys, i);
        for (unsigned end = 0; keeping && !keeping->whole[i] && end < 2; end++)
            if (alerts_of_host(tally, cell.hosts[end]) < keeping->least_alerts)
                cell.hosts[end] = HOST_LEFT_OUT;
        add_to_cell(tally, cell, alerts[i]);
    }
    names_free(&keys);
    free(alerts);
}

struct ranked {
    double rank; /* the lowest come first */
    size_t index;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Gives each rule an equal share of the cells that stay whole, and favours its full ones. */
static void leave_out_hosts(struct tally *tally, size_t whole_cells, uint64_t least_alerts)
{
    struct ranked *order = must_allocate(tally->cells.count, sizeof *order);
    size_t count = 0;
    for (size_t i = 0; i < tally->cell_keys.list.count; i++) {
        struct cell cell = cell_at(&tally->cell_keys, i);
        double share = (double)tally->cells.items[i] / (double)tally->rules.items[cell.rule].alerts;
        if (cell.hosts[0] != HOST_LEFT_OUT && cell.hosts[1] != HOST_LEFT_OUT)
            order[count++] = (struct ranked){
                tally_lot(hash_bytes(tally->cell_keys.list.items[i], 1)) / share, i};
    }
    qsort(order, count, sizeof *order, compare_ranks);
    bool *whole = must_allocate(tally->cells.count, sizeof *whole);
    for (size_t i = 0; i < MIN_OF(count, whole_cells); i++)
        whole[order[i].index] = true;
    free(order);
    merge_cells(tally, &(struct keeping){whole, least_alerts});
    free(whole);
}

static void widen_steps(struct tally *tally)
{
    tally->step = next_step(tally->step);
    merge_cells(tally, NULL);
}

static void shrink_cells(struct tally *tally, size_t most)
{
    while (tally->cells.count > most && tally->last - tally->first > tally->step * AMPLE_STEPS)
        widen_steps(tally);
    for (uint64_t least = tally->alerts / 512 + 1;
         tally->cells.count > most && least <= 2 * tally->alerts; least *= 2)
        leave_out_hosts(tally, most / 8, least);
    while (tally->cells.count > most) {
        tally->cells_lack_sensors |= tally->step > tally->last - tally->first;
        widen_steps(tally);
    }
}

static void cover_time(struct tally *tally, uint64_t time)
{
    uint64_t step = tally->step;
    tally->first = step ? MIN_OF(tally->first, time) : time;
    tally->last = MAX_OF(tally->last, time);
    while (tally->last - tally->first >= tally->step * MOST_STEPS)
        tally->step = next_step(tally->step);
    if (tally->step != step)
        merge_cells(tally, NULL);
}

struct tallied tally_add(struct tally *tally, const struct skimmed *alert)
{
    tally->alerts++;
    cover_time(tally, alert->time);
    if (tally->cells.count >= MOST_CELLS)
        shrink_cells(tally, MOST_CELLS / 2);
    uint32_t source = find_host(tally, alert->source);
    uint32_t destination = find_host(tally, alert->destination);
    if (is_named(source))
        tally->hosts.items[source - 1].sent++;
    if (is_named(destination) && destination != source)
        tally->hosts.items[destination - 1].received++;
    tally->beyond_hosts += source == HOST_LEFT_OUT || destination == HOST_LEFT_OUT;
    struct cell cell = {alert->time,
                        count_rule(tally, alert),
                        {source, destination},
                        sensors_number(&tally->sensors, alert)};
    return (struct tallied){cell.rule, add_to_cell(tally, cell, 1) > 1};
}

static void write_rules(const struct tally *tally, struct text *json)
{
    json_open_array(json, "rules");
    for (size_t i = 0; i < tally->rules.count; i++) {
        const struct rule_tally *rule = &tally->rules.items[i];
        json_open_object(json, NULL);
        json_number(json, "gid", rule->gid);
        json_number(json, "sid", rule->sid);
        json_number(json, "alerts", rule->alerts);
        json_number(json, "severity", rule->severity);
        json_bytes(json, "title", rule->title);
        json_bytes(json, "category", rule->category);
        json_close_object(json);
    }
    json_close_array(json);
}

/* Writes the busiest hosts and those in cells. Gives each host's place in that list. */
static uint32_t *write_hosts(const struct tally *tally, struct text *json)
{
    uint32_t *places = must_allocate(tally->hosts.count, sizeof *places);
    for (size_t i = 0; i < tally->cell_keys.list.count; i++)
        for (unsigned end = 0; end < 2; end++) {
            uint32_t host = cell_at(&tally->cell_keys, i).hosts[end];
            if (is_named(host))
                places[host - 1] = true;
        }
    struct ranked *order = must_allocate(tally->hosts.count, sizeof *order);
    for (size_t i = 0; i < tally->hosts.count; i++)
        order[i] = (struct ranked){-(double)alerts_of_host(tally, (uint32_t)i + 1), i};
    qsort(order, tally->hosts.count, sizeof *order, compare_ranks);
    json_open_array(json, "hosts");
    for (uint32_t i = 0, written = 0; i < tally->hosts.count; i++) {
        size_t host = order[i].index;
        if (i >= PAGE_BUSIEST_HOSTS && !places[host])
            continue;
        places[host] = written++;
        json_open_array(json, NULL);
        json_bytes(json, NULL, tally->host_names.list.items[host]);
        json_number(json, NULL, tally->hosts.items[host].sent);
        json_number(json, NULL, tally->hosts.items[host].received);
        json_close_array(json);
    }
    json_close_array(json);
    free(order);
    return places;
}

/* Five numbers each: step, rule, source, destination, alerts. A host of -1 is none, -2 left out. */
static void write_cells(const struct tally *tally, const uint32_t *places, struct text *json)
{
    json_open_array(json, "cells");
    for (size_t i = 0; i < tally->cell_keys.list.count; i++) {
        struct cell cell = cell_at(&tally->cell_keys, i);
        json_number(json, NULL, cell.time / tally->step - tally->first / tally->step);
        json_number(json, NULL, cell.rule);
        for (unsigned end = 0; end < 2; end++)
            if (is_named(cell.hosts[end]))
                json_number(json, NULL, places[cell.hosts[end] - 1]);
            else
                json_raw(json, NULL, cell.hosts[end] == HOST_NONE ? SLICE("-1") : SLICE("-2"));
        json_number(json, NULL, tally->cells.items[i]);
    }
    json_close_array(json);
}

static void write_sensors(const struct tally *tally, struct text *json)
{
    sensors_write(&tally->sensors, json);
    if (!sensors_are_known(&tally->sensors) || tally->cells_lack_sensors)
        return;
    json_open_array(json, "cell_sensors");
    for (size_t i = 0; i < tally->cell_keys.list.count; i++)
        json_number(json, NULL, cell_at(&tally->cell_keys, i).sensor);
    json_close_array(json);
}

void tally_write(struct tally *tally, struct text *json)
{
    shrink_cells(tally, PAGE_CELLS);
    json_number(json, "first", tally->first);
    json_number(json, "last", tally->last);
    json_number(json, "step", MAX_OF(tally->step, 1));
    json_number(json, "host_count", tally->hosts.count);
    json_number(json, "beyond_rules", tally->beyond_rules);
    json_number(json, "beyond_hosts", tally->beyond_hosts);
    write_rules(tally, json);
    uint32_t *places = write_hosts(tally, json);
    write_cells(tally, places, json);
    free(places);
    write_sensors(tally, json);
}

void tally_free(struct tally *tally)
{
    names_free(&tally->rule_keys);
    names_free(&tally->host_names);
    names_free(&tally->cell_keys);
    free(tally->rules.items);
    free(tally->hosts.items);
    free(tally->cells.items);
    sensors_free(&tally->sensors);
    arena_free(&tally->strings);
}
