#include "rig.h"
#include "sounder/keyword_table.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int rig_set_up(void **state)
{
    struct rig *rig = *state = must_allocate(1, sizeof *rig);
    strcpy(rig->folder, "/tmp/sounder-test-XXXXXX");
    rig->settings = settings_new();
    rig->events.limit = SIZE_MAX;
    rig->list = event_list_new(&rig->events);
    return mkdtemp(rig->folder) ? setenv("TZ", "UTC", 1) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

int rig_tear_down(void **state)
{
    struct rig *rig = *state;
    outputs_close(rig->outputs, &rig->error);
    if (rig->child > 0 && kill(rig->child, SIGKILL) == 0)
        waitpid(rig->child, NULL, 0);
    int result = nftw(rig->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    event_list_free(rig->list);
    ruleset_free(rig->rules);
    names_free(&rig->names.flowbits);
    names_free(&rig->names.flowints);
    names_free(&rig->names.xbits);
    settings_free(rig->settings);
    arena_free(&rig->arena);
    free(rig);
    return result;
}

static struct slice keep(struct rig *rig, struct text *text)
{
    struct slice kept = slice_of(arena_string(&rig->arena, text_slice(text)), text->length);
    text_free(text);
    return kept;
}

const char *rig_path(struct rig *rig, const char *name)
{
    struct text path = {0};
    text_format(&path, "%s/%s", rig->folder, name);
    return (const char *)keep(rig, &path).data;
}

void rig_write(struct rig *rig, const char *name, const char *text)
{
    FILE *file = fopen(rig_path(rig, name), "we");
    assert_non_null(file);
    for (; *text; text++)
        assert_true((*text == '~' ? fputs(rig->folder, file) : fputc(*text, file)) != EOF);
    assert_int_equal(fclose(file), 0);
}

struct slice rig_read(struct rig *rig, const char *name)
{
    struct text text = {0};
    FILE *file = fopen(rig_path(rig, name), "re");
    for (size_t length; file && (length = fread(text_reserve(&text, BUFSIZ), 1, BUFSIZ, file));)
        text.length += length;
    assert_true(!file || fclose(file) == 0);
    return keep(rig, &text);
}

void rig_settings(struct rig *rig, const char *yaml)
{
    rig_write(rig, "settings.yaml", yaml);
    if (!settings_read_file(rig->settings, rig_path(rig, "settings.yaml"), &rig->error))
        fail_msg("%s", rig->error.text);
}

static void load(struct rig *rig, const char *text)
{
    const char *path = rig_path(rig, "test.rules");
    rig_write(rig, "test.rules", text);
    ruleset_free(rig->rules);
    rig->rules = ruleset_load(&(struct ruleset_options){&path, 1, DIALECT_AUTO, rig->settings,
                                                        &rig->names, &rule_language},
                              &rig->error);
    if (!rig->rules)
        fail_msg("%s", rig->error.text);
}

void rig_load(struct rig *rig, const char *const rules[])
{
    struct text text = {0};
    for (; *rules; rules++)
        text_add_string(&text, *rules);
    load(rig, (const char *)keep(rig, &text).data);
    if (rig->rules->problem_count)
        fail_msg("line %u: %s", rig->rules->problems[0].line, rig->rules->problems[0].cause);
}

void rig_expect_refusal(struct rig *rig, const char *text, const char *cause)
{
    load(rig, text);
    if (rig->rules->problem_count != 1)
        fail_msg("%s has %zu problems", text, rig->rules->problem_count);
    assert_has(slice_of_string(rig->rules->problems[0].cause), cause);
}

const struct rule *rig_rule(const struct rig *rig, uint32_t sid)
{
    size_t at = 0;
    while (at + 1 < rig->rules->count && rig->rules->rules[at]->sid != sid)
        at++;
    assert_int_equal(rig->rules->rules[at]->sid, sid);
    return rig->rules->rules[at];
}

bool rig_try_open(struct rig *rig, bool live)
{
    static const char *const interfaces[] = {"tap0"};
    assert_true(proto_config_read(&rig->protocols, rig->settings, &rig->error));
    assert_true(outputs_configure_protocols(rig->settings, &rig->protocols, &rig->error));
    struct outputs_options options = {
        .settings = rig->settings,
        .proto_config = &rig->protocols,
        .log_folder = rig->folder,
        .live = live,
        .interfaces = interfaces,
    };
    rig->outputs = outputs_open(&options, &rig->error);
    return rig->outputs != NULL;
}

void rig_open(struct rig *rig, bool live)
{
    if (!rig_try_open(rig, live))
        fail_msg("%s", rig->error.text);
}

void rig_close(struct rig *rig)
{
    bool closed = outputs_close(rig->outputs, &rig->error);
    rig->outputs = NULL;
    assert_true(closed);
}

uint64_t rig_count(const struct rig *rig, enum counter counter)
{
    return counter_value(outputs_counters(rig->outputs), counter);
}

static void add_address(struct text *frame, struct address address, unsigned ip_version)
{
    uint64_t wire[] = {htobe64(address.high), htobe64(address.low)};
    text_add(frame, slice_from(slice_of(wire, sizeof wire), ip_version == 4 ? 12 : 0));
}

static struct slice udp_frame(struct rig *rig, const struct address ends[2], unsigned ip_version,
                              struct slice payload)
{
    uint8_t length = (uint8_t)(8 + payload.length);
    const uint8_t ipv4[] = {8, 0, 0x45, 0, 0, (uint8_t)(20 + length), 0, 0, 0, 0, 64, IP_UDP, 0, 0};
    const uint8_t ipv6[] = {0x86, 0xdd, 0x60, 0, 0, 0, 0, length, IP_UDP, 64};
    const uint8_t udp[] = {1000 >> 8, 1000 & 0xff, 2000 >> 8, 2000 & 0xff, 0, length, 0, 0};
    struct text frame = {0};
    text_add(&frame, SLICE("\0\0\0\0\0\0\0\0\0\0\0\0"));
    text_add(&frame, ip_version == 4 ? slice_of(ipv4, sizeof ipv4) : slice_of(ipv6, sizeof ipv6));
    add_address(&frame, ends[0], ip_version);
    add_address(&frame, ends[1], ip_version);
    text_add(&frame, slice_of(udp, sizeof udp));
    text_add(&frame, payload);
    return keep(rig, &frame);
}

struct sighting rig_sighting(struct rig *rig, const char *source, const char *destination,
                             uint64_t second, struct slice payload)
{
    struct address ends[2];
    struct flow_key *key = ARENA_NEW(&rig->arena, struct flow_key);
    assert_true(address_parse(slice_of_string(source), &ends[0], &key->ip_version));
    assert_true(address_parse(slice_of_string(destination), &ends[1], &key->ip_version));
    uint8_t side = address_less(ends[1], ends[0]);
    key->addresses[side] = ends[0];
    key->addresses[!side] = ends[1];
    key->ports[side] = 1000;
    key->ports[!side] = 2000;
    key->protocol = IP_UDP;

    uint64_t time = (RIG_EPOCH + second) * NANOSECONDS + 5000;
    struct slice bytes = udp_frame(rig, ends, key->ip_version, payload);
    uint32_t length = (uint32_t)bytes.length;
    struct packet *packet = ARENA_NEW(&rig->arena, struct packet);
    struct counters counters = {0};
    static const struct tunnel_ports no_tunnels;
    packet_decode(&(struct decoder){.counters = &counters, .ports = &no_tunnels},
                  &(struct frame){bytes.data, time, length, length, .link = LINK_ETHERNET}, packet);
    struct flow_totals totals = {RIG_EPOCH * NANOSECONDS, time, {length, 0}, {1, 0}};
    return (struct sighting){
        .packet = packet,
        .key = key,
        .totals = arena_copy(&rig->arena, &totals, sizeof totals),
        .time = time,
        .frame_number = 1,
        .side = side,
    };
}

void rig_merge(struct rig *rig)
{
    outputs_merge(rig->outputs, &rig->list, 1, (struct packet_run){0});
}

bool rig_match(struct rig *rig, uint32_t sid, const char *source, const char *destination,
               uint64_t second)
{
    uint64_t before = rig_count(rig, COUNTER_ALERTS);
    struct sighting sighting = rig_sighting(rig, source, destination, second, SLICE("data"));
    outputs_match(rig->outputs, rig->list, rig_rule(rig, sid), &sighting, SLICE("data"), false);
    rig_merge(rig);
    return rig_count(rig, COUNTER_ALERTS) > before;
}

size_t count_in(struct slice text, const char *part)
{
    size_t count = 0;
    for (size_t at = 0; at < text.length; at++)
        count += slice_starts_with(slice_from(text, at), slice_of_string(part));
    return count;
}

void assert_has_at(struct slice text, const char *part, const char *file, int line)
{
    if (!count_in(text, part)) {
        print_error("%s is not in %.*s\n", part, SLICE_FORMAT(text));
        _fail(file, line);
    }
}
