/* What a detector made of a rule, for the commands that show rules to people. */
#pragma once

#include "sounder/detect.h"

enum rule_scope {
    SCOPE_FIRST_PACKETS, /* of each direction */
    SCOPE_PACKETS,
    SCOPE_PAYLOADS,
    SCOPE_MESSAGES,
};

enum literal_search { SEARCH_NONE, SEARCH_ANYWHERE, SEARCH_AT_OFFSET, SEARCH_AT_END };

struct rule_description {
    enum rule_scope scope;
    bool on_segments, on_stream; /* of TCP, in SCOPE_PAYLOADS */
    bool from_chunk;             /* its offsets count from the start of the stream's chunk */
    bool waits_for_end;          /* more bytes could undo its match */

    /* What has to be seen before the rule is verified. */
    enum literal_search search;
    struct slice literal;
    const struct section *section; /* NULL without a literal */
    unsigned first, last;          /* SEARCH_AT_OFFSET: where it may start */
    unsigned rarity;               /* about one place in 2^rarity holds it by chance */
    bool nocase;
};

/* The rule is one of the detector's. */
uint32_t detector_number_of(const struct detector *detector, const struct rule *rule);
struct rule_description detector_describe(const struct detector *detector, uint32_t number);

/* One way in which a rule sees a job: the buffers of `sighting`, with `raw` as the payload. */
struct job_view {
    const struct sighting *sighting;
    struct slice raw;
};

enum { MOST_VIEWS = 4 };

struct job_views {
    struct job_view items[MOST_VIEWS];
    size_t count; /* 0 if the rule is not tried on such a job */
};

/* In the order in which the engine tries them. They may point into the job and into `arena`. */
struct job_views detector_views(const struct detector *detector, uint32_t number,
                                const struct job *job, struct arena *arena);
/* Whether the rule is grouped with those for the key's transport, or for frames without IP. */
bool detector_takes_frame(const struct rule *rule, const struct flow_key *key);
