/* What running a parser and recognising a protocol share. */
#pragma once

#include "tracker.h"

static inline bool app_over_tcp(const struct tracker *tracker)
{
    return tracker->flow->key.protocol == IP_TCP;
}

static inline struct half *app_half(const struct tracker *tracker, unsigned side)
{
    return &tracker->track->session->halves[side];
}

static inline struct stream_window app_newest_window(const struct tracker *tracker, unsigned side)
{
    return stream_window(tracker_filled_stream(tracker, side), app_half(tracker, side)->newest);
}

/* The bytes that no parser has had, as far as the stream still has them. */
static inline struct slice app_unparsed(const struct tracker *tracker, unsigned side)
{
    uint64_t parsed = app_half(tracker, side)->parsed;
    struct stream_window window = app_newest_window(tracker, side);
    return slice_from(window.bytes, parsed - MIN_OF(parsed, window.start));
}

/* app.c */
void app_open_parser(struct tracker *tracker, enum app app, const struct expectation *expected);
void app_tell_gap(struct tracker *tracker, unsigned side, uint64_t length);
/* False if the flow has changed its protocol too often. */
bool app_count_switch(struct tracker *tracker);
/* Another protocol follows, from the last `unread` bytes of `side` on. */
void app_switch(struct tracker *tracker, unsigned side, enum app next, size_t unread);

/* recognise.c */
void recognise_init(struct tracker *tracker);
/* False while it is open where the preambles of `side` end. */
bool recognise_pass_preambles(struct tracker *tracker, unsigned side);
/* The peers have agreed on another protocol, which the next bytes may or may not be. */
void recognise_offer(struct tracker *tracker, unsigned side, enum app offered);
void recognise_gap(struct tracker *tracker, unsigned side, uint64_t offset);
void recognise_datagram(struct tracker *tracker, struct slice payload);

/* `kind` is the one for TCP. */
static inline void app_tally(struct tracker *tracker, enum tally kind, uint64_t amount)
{
    counter_add(tracker->counters,
                counter_of_tally(kind + !app_over_tcp(tracker), tracker->track->app), amount);
}
