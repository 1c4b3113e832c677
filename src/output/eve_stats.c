/* EVE's `stats` event. The dots in counters' names become nested objects. */
#include <stdio.h>
#include <stdlib.h>

#include "eve.h"

struct statistic {
    char name[128];
    uint64_t value;
};

/* As in Suricata, decoder.ipv4 is a number, so decoder.ipv4.NAME goes under decoder.event. */
static struct statistic statistic_of(const struct counters *counters, enum counter counter)
{
    struct statistic statistic = {.value = counter_value(counters, counter)};
    struct slice rest = slice_of_string(counter_table[counter].name);
    struct slice first = slice_split(&rest, '.');
    if (slice_equal(first, SLICE("decoder")) && slice_find_byte(rest, '.') != SLICE_NOT_FOUND)
        (void)snprintf(statistic.name, sizeof statistic.name, "decoder.event.%.*s",
                       SLICE_FORMAT(rest));
    else
        (void)snprintf(statistic.name, sizeof statistic.name, "%s", counter_table[counter].name);
    return statistic;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct statistic *)a)->name, ((const struct statistic *)b)->name);
}

/* Closes the objects of the previous name that `name` is not in, and opens its own. Gives the last
 * part of `name`. */
static struct slice move_between(struct text *json, struct slice previous, struct slice name)
{
    size_t shared = 0;
    for (size_t i = 0; i < MIN_OF(previous.length, name.length); i++) {
        if (previous.data[i] != name.data[i])
            break;
        if (name.data[i] == '.')
            shared = i + 1;
    }
    for (size_t i = shared; i < previous.length; i++)
        if (previous.data[i] == '.')
            json_close_object(json);
    name = slice_from(name, shared);
    while (slice_find_byte(name, '.') != SLICE_NOT_FOUND) {
        json_key(json, slice_split(&name, '.'));
        json_open_object(json, NULL);
    }
    return name;
}

void eve_stats(struct page page, uint64_t time, const struct counters *counters, uint64_t uptime)
{
    size_t count = 0;
    struct statistic *sorted = must_allocate(COUNTER_LIMIT, sizeof *sorted);
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter))
        sorted[count++] = statistic_of(counters, counter);
    qsort(sorted, count, sizeof *sorted, compare_names);

    struct text *json = page.text;
    json_open_object(json, NULL);
    json_time(json, "timestamp", page.calendar, time);
    json_string(json, "event_type", "stats");
    json_open_object(json, "stats");
    json_number(json, "uptime", uptime);
    struct slice previous = {0};
    for (size_t i = 0; i < count; i++) {
        struct slice name = slice_of_string(sorted[i].name);
        json_key(json, move_between(json, previous, name));
        json_number(json, NULL, sorted[i].value);
        previous = name;
    }
    move_between(json, previous, SLICE(""));
    json_close_object(json);
    eve_end(json);
    free(sorted);
}
