/* What follows kafka://, and the files of properties that it names. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "topic.h"

enum { USUAL_TIMEOUT = 30, DAY = 86400, LONGEST_SPAN = 20 * 365 * DAY };

static char *copy_of(struct slice text)
{
    char *copy = must_allocate(text.length + 1, 1);
    if (text.length)
        memcpy(copy, text.data, text.length);
    return copy;
}

static bool set_property(struct topic *topic, struct slice assignment, struct error *error)
{
    if (slice_find_byte(assignment, '=') == SLICE_NOT_FOUND)
        return error_set(error, "write each property as NAME=VALUE");
    char *name = copy_of(slice_trim(slice_split(&assignment, '=')));
    char *value = copy_of(slice_trim(assignment));
    bool accepted = kafka_set(&topic->kafka, name, value, error);
    free(name);
    free(value);
    return accepted;
}

static bool read_properties(struct topic *topic, const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    char *buffer = NULL;
    size_t capacity = 0, number = 0;
    bool accepted = true;
    for (ssize_t got; accepted && (got = getline(&buffer, &capacity, file)) >= 0;) {
        struct slice line = slice_trim(slice_of(buffer, (size_t)got));
        number++;
        accepted = !line.length || line.data[0] == '#' || set_property(topic, line, error) ||
                   error_prefix(error, "%s:%zu: ", path, number);
    }
    if (accepted && ferror(file))
        accepted = error_set(error, "cannot read %s: %s", path, strerror(errno));
    free(buffer);
    (void)fclose(file);
    return accepted;
}

static bool read_span(struct slice name, struct slice text, uint64_t *seconds, struct error *error)
{
    static const uint64_t units[] = {1, 60, 3600, DAY};
    size_t unit =
        text.length ? slice_find_byte(SLICE("smhd"), text.data[text.length - 1]) : SLICE_NOT_FOUND;
    uint64_t factor = unit == SLICE_NOT_FOUND ? 1 : units[unit];
    if (!slice_to_number(slice_head(text, text.length - (unit != SLICE_NOT_FOUND)), 10, seconds) ||
        !*seconds || *seconds > LONGEST_SPAN / factor)
        return error_set(error, "%.*s takes a time such as 90s, 15m, 12h or 7d",
                         SLICE_FORMAT(name));
    *seconds *= factor;
    return true;
}

static bool read_option(struct topic *topic, struct slice option, struct error *error)
{
    struct slice value = option, name = slice_split(&value, '=');
    if (slice_equal(name, SLICE("since")))
        return read_span(name, value, &topic->since, error);
    if (slice_equal(name, SLICE("timeout")))
        return read_span(name, value, &topic->timeout, error);
    if (!slice_equal(name, SLICE("properties")))
        return set_property(topic, option, error);
    char *path = copy_of(value);
    bool read = read_properties(topic, path, error);
    free(path);
    return read;
}

bool topic_configure(struct topic *topic, struct slice address, struct error *error)
{
    /* It joins no group and stores no offset, so reading leaves no trace. */
    static const char *const fixed[] = {"enable.partition.eof",
                                        "true",
                                        "auto.commit.enable",
                                        "false",
                                        "auto.offset.reset",
                                        "smallest",
                                        NULL};
    struct slice options = address, name = slice_split(&options, '?');
    const char *why =
        slice_find_byte(name, '@') == SLICE_NOT_FOUND ? NULL : kafka_check_brokers(name);
    struct slice brokers = slice_split(&name, '/');
    if (why || (why = kafka_check_brokers(brokers)) || (why = kafka_check_topic(name)))
        return error_set(error, "expected kafka://BROKERS/TOPIC: %s", why);
    topic->name = copy_of(name);
    topic->timeout = USUAL_TIMEOUT;
    if (!kafka_prepare(&topic->kafka, error) ||
        !kafka_set(&topic->kafka, "fetch.wait.max.ms", "10", error))
        return false;
    while (options.length)
        if (!read_option(topic, slice_split(&options, '&'), error))
            return false;
    char *servers = copy_of(brokers);
    bool accepted = kafka_set(&topic->kafka, "bootstrap.servers", servers, error) &&
                    kafka_set_all(&topic->kafka, fixed, error);
    free(servers);
    return accepted;
}

void topic_free(struct topic *topic)
{
    kafka_free(&topic->kafka);
    free(topic->name);
}
