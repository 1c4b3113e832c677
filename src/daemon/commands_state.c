/* Commands on datasets and on the bits of hosts. */
#include "commands.h"
#include "sounder/clock.h"
#include "sounder/host_bits.h"
#include "sounder/memcaps.h"

/* NULL after a refusal. */
static const struct dataset *find_set(struct call *call)
{
    const struct dataset *set =
        dataset_named(call->daemon->rules.ruleset, slice_of_string(call_text(call, "setname")));
    uint8_t type = 0;
    if (set && dataset_type_named(slice_of_string(call_text(call, "settype")), &type) &&
        type == set->type)
        return set;
    call_refuse(call, "set not found or wrong type");
    return NULL;
}

typedef bool member_command(struct call *call, const struct dataset *set, struct slice value);

static bool on_member(struct call *call, member_command *run)
{
    const struct dataset *set = find_set(call);
    if (!set)
        return false;
    struct text value = {0};
    const char *expected =
        dataset_decode(set->type, slice_of_string(call_text(call, "datavalue")), &value);
    bool good = expected ? call_refuse(call, "the value must be %s", expected)
                         : run(call, set, text_slice(&value));
    text_free(&value);
    return good;
}

static bool report_change(struct call *call, const struct dataset *set, const char *done)
{
    struct error error;
    return datasets_save_change(call->daemon, set, &error)
               ? call_say(call, done)
               : call_refuse(call, "%s, but %s", done, error.text);
}

static bool add_value(struct call *call, const struct dataset *set, struct slice value)
{
    datasets_freshen(call->daemon);
    uint64_t most = memcap_read(memcap_named(SLICE("host")), call->daemon->sensor).limit;
    switch (dataset_add(set, set->edits, value, most ? most : UINT64_MAX)) {
    case DATASET_DONE:
        return report_change(call, set, "data added");
    case DATASET_NO_CHANGE:
        return call_say(call, "data already in set");
    case DATASET_FULL:
        return call_refuse(call, "failed to add data: the set is at its memcap");
    default:
        return call_refuse(call, "failed to add data: the sets are at host.memcap");
    }
}

static bool remove_value(struct call *call, const struct dataset *set, struct slice value)
{
    datasets_freshen(call->daemon);
    enum dataset_result result = dataset_remove(set, set->edits, value);
    return result == DATASET_DONE ? report_change(call, set, "data removed")
                                  : call_refuse(call, "failed to remove data: %s",
                                                result == DATASET_NO_CHANGE ? "it is not in the set"
                                                                            : "out of memory");
}

static bool look_up_value(struct call *call, const struct dataset *set, struct slice value)
{
    return dataset_has(set, set->edits, value, &(int32_t){0})
               ? call_say(call, "item found in set")
               : call_refuse(call, "item not found in set");
}

static bool add_member(struct call *call)
{
    return on_member(call, add_value);
}

static bool remove_member(struct call *call)
{
    return on_member(call, remove_value);
}

static bool look_up_member(struct call *call)
{
    return on_member(call, look_up_value);
}

static bool clear_set(struct call *call)
{
    const struct dataset *set = find_set(call);
    if (!set)
        return false;
    datasets_freshen(call->daemon);
    dataset_clear(set->edits);
    return report_change(call, set, "dataset cleared");
}

static bool dump_sets(struct call *call)
{
    struct error error;
    return datasets_save(call->daemon, SAVE_ALL, &error) ? call_say(call, "datasets dump done")
                                                         : call_refuse(call, "%s", error.text);
}

static bool read_host(struct call *call, struct host *host)
{
    return address_parse(slice_of_string(call_text(call, "ipaddress")), &host->address,
                         &host->ip_version) ||
           call_refuse(call, "invalid address string");
}

static bool read_bit(struct call *call, uint32_t *bit)
{
    struct name_list names = call->daemon->rules.ruleset->xbits;
    for (*bit = 0; *bit < names.count; ++*bit)
        if (slice_equal(names.items[*bit], slice_of_string(call_text(call, "hostbit"))))
            return true;
    return call_refuse(call, "hostbit not found: no rule names it");
}

/* The clock's time would make all that a replay remembers look stale. */
static uint64_t present_of(const struct daemon *daemon, const struct sensor *sensor)
{
    return daemon->options.live || (daemon->options.plan && sensor == daemon->options.sensor)
               ? clock_wall()
               : host_bits_last_change(sensor->outputs);
}

static bool add_bit(struct call *call)
{
    struct host host;
    uint32_t bit = 0;
    uint64_t seconds = 0;
    if (!read_host(call, &host) || !read_bit(call, &bit) ||
        !call_number(call, "expire", UINT32_MAX, &seconds))
        return false;
    for (struct sensor *sensor = NULL; (sensor = daemon_next_sensor(call->daemon, sensor));)
        if (!host_bit_set(sensor->outputs, host, bit, present_of(call->daemon, sensor),
                          clock_wall() + seconds * NANOSECONDS))
            return call_refuse(call, "there is no room for it within host.memcap");
    return call_say(call, "hostbit added");
}

static bool remove_bit(struct call *call)
{
    struct host host;
    uint32_t bit = 0;
    if (!read_host(call, &host) || !read_bit(call, &bit))
        return false;
    for (struct sensor *sensor = NULL; (sensor = daemon_next_sensor(call->daemon, sensor));)
        host_bit_unset(sensor->outputs, host, bit);
    return call_say(call, "hostbit removed");
}

static bool list_bits(struct call *call)
{
    struct host host;
    if (!read_host(call, &host))
        return false;
    const struct sensor *sensor = call->daemon->sensor;
    struct name_list names = call->daemon->rules.ruleset->xbits;
    uint64_t present = present_of(call->daemon, sensor), wall = clock_wall(), count = 0;
    struct text *json = &call->message;
    json_open_object(json, NULL);
    json_open_array(json, "hostbits");
    for (uint32_t bit = 0; bit < names.count; bit++) {
        uint64_t expiry = host_bit_expiry(sensor->outputs, host, bit, present);
        if (!expiry)
            continue;
        json_open_object(json, NULL);
        json_bytes(json, "name", names.items[bit]);
        json_number(json, "expire",
                    (expiry - (expiry > wall ? wall : present) - 1) / NANOSECONDS + 1);
        json_close_object(json);
        count++;
    }
    json_close_array(json);
    json_number(json, "count", count);
    json_close_object(json);
    return true;
}

const struct control_command state_commands[] = {
    {"dataset-add", "setname settype datavalue", "add a value; a string is in base64", add_member},
    {"dataset-remove", "setname settype datavalue", "remove one", remove_member},
    {"dataset-lookup", "setname settype datavalue", "fails unless the set has it", look_up_member},
    {"dataset-clear", "setname settype", "remove them all", clear_set},
    {"dataset-dump", "", "write the sets that have save or state", dump_sets},
    {"add-hostbit", "ipaddress hostbit expire", "set a bit for so many seconds", add_bit},
    {"remove-hostbit", "ipaddress hostbit", "clear it", remove_bit},
    {"list-hostbit", "ipaddress", "the bits of a host", list_bits},
    {0},
};
