/* Drives one parser as the engine would, and writes down what comes out. */
#pragma once

#include "../../unit.h"
#include "numbers/tls.h"
#include "sounder/proto.h"
#include "sounder/ruleset.h"
#include "sounder/verify.h"

enum { RIG_TIME = 1700000000 }; /* November 2023 */

struct rig {
    struct proto_context context; /* first, so that a context leads back to its rig */
    struct proto_config config;
    struct counters counters;
    struct budget budget;
    struct pool pool;
    struct arena scratch;
    struct flow_key key;
    void *thread_state[APP_COUNT], *state;
    struct proto_log log;
    size_t cut;          /* the most bytes in one call to the parser */
    struct text buffers; /* "name=value\n" for each fresh sticky buffer */
    struct text events;  /* log events, one a line */
    struct text alerts;  /* what `describe` makes of each message, one a line */
    struct state_names names;
    struct ruleset *rules;
    bool matched; /* by the one rule in `rules` */
};

/* Every buffer is wanted. `cut` is 0 to pass data on whole. */
struct rig *rig_new(enum app app, uint8_t protocol, size_t cut);
/* Also checks that the parser gave back all its memory. */
void rig_free(struct rig *rig);
void rig_send(struct rig *rig, enum direction direction, struct slice data);
void rig_gap(struct rig *rig, enum direction direction, uint64_t length);
void rig_finish(struct rig *rig);
uint64_t rig_count(const struct rig *rig, enum counter counter);

/* Sends `data` with each of its bytes spoilt in turn, for the sanitizers to watch. */
void rig_send_spoilt(enum app app, uint8_t protocol, enum direction direction, struct slice data);

struct rule_case {
    const char *options;
    enum { MISSES, MATCHES, REFUSED } result;
};

/* Calls `traffic` once for each case, with a rule of those options loaded. */
void rig_check_rules(enum app app, uint8_t protocol, const struct rule_case *cases, size_t count,
                     void (*traffic)(struct rig *rig));

enum probe_result probe(enum app app, uint8_t protocol, uint16_t port, struct slice data);

bool text_has(const struct text *text, const char *part);
void assert_has_at(const struct text *text, const char *part, const char *file, int line);
#define assert_has(text, part) assert_has_at(&(text), part, __FILE__, __LINE__)
