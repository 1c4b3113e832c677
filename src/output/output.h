/* An output is a format and a sink. A format's functions run on any thread and only append text. */
#pragma once

#include "format.h"
#include "sink.h"
#include "sounder/outputs.h"

enum { MAX_OUTPUTS = 16 };

/* Where a format writes: whole records, or nothing. */
struct page {
    struct text *text;
    struct calendar *calendar;
};

struct match {
    const struct rule *rule;
    const struct sighting *sighting;
    struct slice payload;
    const struct message *likely; /* for a raw rule, the transaction in its packet; or NULL */
    /* Inline only. */
    const struct decision *decision;
    uint8_t action;
};

static inline bool match_blocks(const struct match *match)
{
    return match->decision && (match->action == ACTION_DROP || match->action == ACTION_REJECT);
}

struct output {
    const struct output_type *type;
    const struct outputs_options *options;
    const struct sensor_shard *shard;
    const struct capture *capture; /* NULL when live */
    struct sink *sink;             /* NULL when discarding */
    struct text pending;           /* merged, and not yet given to the sink */
    struct counters *counters;     /* the merge's */
    struct budget held;            /* what it keeps for later, to be displayed */

    /* Set by `configure`. */
    void *config; /* freed with the output */
    struct outputs_needs needs;
    bool alerts, tagged_packets;
    size_t payload_limit; /* how much of a match's payload it reads */
};

struct output_type {
    const char *name, *help;
    const char *filename; /* unless the settings give one */
    const struct transport_type *transport;
    const struct framing *framing;
    bool (*configure)(struct output *output, const struct setting *node, struct error *error);
    void (*alert)(const struct output *output, struct page page, const struct match *match);

    /* These may be NULL. */
    void (*tagged)(const struct output *output, struct page page, const struct sighting *sighting,
                   uint64_t flow_id);
    void (*drop)(const struct output *output, struct page page, const struct sighting *sighting,
                 uint64_t flow_id, const struct decision *decision);
    void (*message)(const struct output *output, struct page page, const struct sighting *sighting);
    void (*anomaly)(const struct output *output, struct page page, const struct sighting *sighting);
    void (*flow)(const struct output *output, struct page page, const struct sighting *sighting,
                 const struct flow_record *record);
    void (*stats)(const struct output *output, struct page page,
                  const struct sensor_figures *figures);

    /* For an output with state of its own. The merge's thread calls them. */
    void (*batch)(struct output *output, struct packet_run packets); /* after its events */
    void (*flush)(struct output *output);
    void (*release)(struct output *output); /* what `config` points to */
};

extern const struct output_type output_eve, output_fast, output_syslog, output_pcapng, output_stats,
    output_terminal, output_recorder;

/* An item of `outputs` or `types` is a bare name, or a map with one key. *node is its options. */
const char *output_item_name(const struct setting *item, const struct setting **node);
