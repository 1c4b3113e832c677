#include "sensors.h"

#include <stdlib.h>

enum { MOST_SENSORS = 4096, LONGEST_NAME = 255 };

uint32_t sensors_number(struct sensors *sensors, const struct skimmed *event)
{
    struct slice name = slice_head(event->sensor, LONGEST_NAME);
    if (sensors->tallies.count >= MOST_SENSORS && names_find(&sensors->names, name) == NAME_UNKNOWN)
        name = SLICE("All other sensors");
    uint32_t number = names_intern(&sensors->names, name);
    if (number == sensors->tallies.count)
        *ARRAY_PUSH(&sensors->tallies) = (struct sensor_tally){0};
    return number;
}

void sensors_count(struct sensors *sensors, const struct skimmed *event)
{
    uint32_t number = sensors_number(sensors, event);
    struct sensor_tally *tally = &sensors->tallies.items[number];
    tally->events++;
    tally->alerts += event->is_alert;
    /* One sensor has one zone, so its timestamps sort as text. */
    struct slice time = event->timestamp;
    if (time.length && time.length < sizeof tally->latest &&
        memcmp(time.data, tally->latest, time.length) > 0) {
        memcpy(tally->latest, time.data, time.length);
        tally->latest[time.length] = '\0';
    }
}

bool sensors_are_known(const struct sensors *sensors)
{
    return sensors->tallies.count > 1 ||
           (sensors->tallies.count && sensors->names.list.items[0].length);
}

void sensors_write(const struct sensors *sensors, struct text *json)
{
    json_open_array(json, "sensors");
    for (size_t i = 0; sensors_are_known(sensors) && i < sensors->tallies.count; i++) {
        const struct sensor_tally *tally = &sensors->tallies.items[i];
        uint64_t latest = 0;
        json_open_object(json, NULL);
        json_bytes(json, "name", sensors->names.list.items[i]);
        json_number(json, "events", tally->events);
        json_number(json, "alerts", tally->alerts);
        if (skim_time(slice_of_string(tally->latest), &latest))
            json_number(json, "latest", latest / 1000000);
        json_close_object(json);
    }
    json_close_array(json);
}

void sensors_free(struct sensors *sensors)
{
    names_free(&sensors->names);
    free(sensors->tallies.items);
}
