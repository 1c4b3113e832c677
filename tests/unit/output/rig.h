/* A folder of its own, settings, rules and a report, and sightings to give them. */
#pragma once

#include <sys/types.h>

#include "../unit.h"

#include "sounder/outputs.h"
#include "sounder/state.h"

#define RULE(options) "alert ip any any -> any any (" options ")\n"
#define RIG_TEST(name)                                                                             \
    static void name##_body(struct rig *rig);                                                      \
    static void name(void **state)                                                                 \
    {                                                                                              \
        name##_body(*state);                                                                       \
    }                                                                                              \
    static void name##_body(struct rig *rig)
#define WITH_RIG(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

enum { RIG_EPOCH = 1700000000 }; /* 2023-11-14 22:13:20 UTC */

struct rig {
    char folder[32];
    struct arena arena;
    struct settings *settings;
    struct proto_config protocols;
    struct state_names names;
    struct ruleset *rules;
    struct outputs *outputs;
    struct budget events;
    struct event_list *list;
    struct error error;
    pid_t child; /* ended with the test */
};

int rig_set_up(void **state);
int rig_tear_down(void **state);

const char *rig_path(struct rig *rig, const char *name);
void rig_write(struct rig *rig, const char *name, const char *text);
/* Empty if there is no such file. A NUL follows the bytes. */
struct slice rig_read(struct rig *rig, const char *name);
/* Each ~ stands for the rig's folder. */
void rig_settings(struct rig *rig, const char *yaml);
/* Replaces the rules, as a reload does. They must all load. */
#define rig_rules(rig, ...) rig_load(rig, (const char *const[]){__VA_ARGS__, NULL})
void rig_load(struct rig *rig, const char *const rules[]);
void rig_expect_refusal(struct rig *rig, const char *text, const char *cause);
const struct rule *rig_rule(const struct rig *rig, uint32_t sid);
bool rig_try_open(struct rig *rig, bool live);
void rig_open(struct rig *rig, bool live);
void rig_close(struct rig *rig);
uint64_t rig_count(const struct rig *rig, enum counter counter);

/* The first packet of a UDP flow, from port 1000 to port 2000, over Ethernet. */
struct sighting rig_sighting(struct rig *rig, const char *source, const char *destination,
                             uint64_t second, struct slice payload);
void rig_merge(struct rig *rig);
/* Reports and merges one match, and says whether it raised an alert. */
bool rig_match(struct rig *rig, uint32_t sid, const char *source, const char *destination,
               uint64_t second);

size_t count_in(struct slice text, const char *part);
#define assert_has(text, part) assert_has_at(text, part, __FILE__, __LINE__)
void assert_has_at(struct slice text, const char *part, const char *file, int line);
