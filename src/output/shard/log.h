/* The merge's side of sounder/shard_log.h. */
#pragma once

#include "../merge.h"
#include "sounder/shard_log.h"

struct shard_log {
    struct item_place place;    /* of the item at hand */
    size_t marked[MAX_OUTPUTS]; /* how much of each output's `pending` has its marks */
    uint64_t clock, packets;
    bool has_begun;
    struct text lines, match;
};

/* start.c */
bool shard_log_open(struct outputs *outputs, struct error *error);

/* log.c. The first two are called while `outputs->shard_log` is not NULL. */
void shard_log_begin_item(struct outputs *outputs, struct item_place place);
void shard_log_end_item(struct outputs *outputs);
void shard_log_end_batch(struct outputs *outputs, const struct batch_places *places);
/* In place of the plain merge of one packet's events. Says whether they raised an alert. */
bool shard_log_merge_packet(struct outputs *outputs, const struct queued_event *events,
                            size_t count, const struct event *pass);
/* Writes the end of the run. */
void shard_log_close(struct outputs *outputs);
/* The member "shard" of an event that has no place, under --shard. */
void shard_log_add_aside(const struct sensor_shard *shard, struct text *json);

/* match.c */
/* Whether a rule has state that one flow does not have to itself, or only such of several pairs. */
bool rule_spans_flows(const struct rule *rule);
bool rule_spans_pairs(const struct rule *rule);

struct passed_match {
    const struct event *event;
    bool may_alert;
    /* For a packet with more matches than may alert: how many may, and if this is its first. */
    uint64_t room;
    bool is_first;
};

void passed_match_write(const struct passed_match *match, struct text *json);

/* The format's words, by enum threshold_type, track, bit_command and dataset_command. */
extern const char *const shard_threshold_words[],
    *const shard_track_words[], *const shard_bit_words[], *const shard_set_words[];
