/* The inside of an offload. All belongs to its caller's thread, except where it says otherwise. */
#pragma once

#include <pthread.h>

#include "../match/opencl.h"
#include "book.h"
#include "rows.h"

enum { READ_PAST_END = 16 /* kernels load that many bytes at once */, STEP_ARGUMENTS = 10 };

/* A book on the device. */
struct edition {
    _Atomic unsigned holders;
    uint32_t number;
    uint64_t detector;
    prefilter_list groups;
    cl_mem book, bins;
};

/* Frames of one of the source's blocks, as the caller gets them. */
struct view {
    struct digested_block head; /* first, so that a block is its view */
    struct trip *trip;
    struct capture_block *finishes; /* the source's block, if these are its last frames */
};

/* Bytes to be moved to the device: of a block as it lies, or of the trip's pinned memory. */
struct transfer {
    const uint8_t *from;
    size_t to, length;
};

/* One batch on its way to the device and back. It is used again once its views are released. */
struct trip {
    struct trip *next;
    struct mirror input, results;
    ARRAY_OF(struct view) views;
    ARRAY_OF(struct transfer) transfers;
    ARRAY_OF(struct late_scan) late;
    size_t handed, released; /* views */
    size_t input_used, words_asked;
    uint32_t frame_count;
    uint64_t latest; /* the greatest time in it */
    struct edition *edition;
    cl_event arrival; /* NULL unless it is out */
};

/* The results' words up to the end of the digests. */
static inline size_t trip_digest_words(const struct trip *trip)
{
    return (sizeof(struct batch_results) + trip->frame_count * sizeof(struct digest)) /
           sizeof(uint32_t);
}

enum step {
    STEP_EXPIRE,
    STEP_DECODE,
    STEP_FIND,
    STEP_FILE,
    STEP_PAIR,
    STEP_FOLLOW,
    STEP_PLAN,
    STEP_SORT,
    STEP_SEARCH,
    STEPS
};

/* The kernels, and what they keep from batch to batch. */
struct station {
    struct driver *driver;
    struct lane kernels, transfers; /* so that one batch moves while another is searched */
    cl_kernel steps[STEPS];
    size_t group_size;
    cl_mem flows, segments, starts, order;
    cl_mem waiting[2]; /* by turns read and written */
    struct batch_facts facts;
    size_t first_byte, input_size; /* of a trip's frames, and of all its input */
    size_t usual_words;            /* of results after the digests, which come back unasked */
    uint64_t sent, last_expiry, flow_timeout;
    struct counters *counters;
};

/* station.c */
bool station_open(struct station *station, const struct settings *settings,
                  const struct offload_limits *limits, struct error *error);
void station_close(struct station *station);
/* Any thread. The edition has no book if the device has failed, as it has without room for one. */
struct edition *edition_new(const struct station *station, const struct offload_options *options,
                            uint32_t number);
void edition_release(const struct station *station, struct edition *edition);
/* Queues the trip's transfers and kernels. Without `arrival` afterwards, the device has failed. */
void station_send(struct station *station, struct trip *trip);
/* Waits for the results. Gives their words, or 0 if the device has failed. */
size_t station_receive(struct station *station, struct trip *trip);

/* trip.c */
/* If the device has no room for it, that has failed, and the trip only passes frames on. */
struct trip *trip_new(struct station *station);
void trip_free(const struct station *station, struct trip *trip);
void trip_clear(const struct station *station, struct trip *trip);
/* Takes as many of the frames as fit, off `rest`. False if the trip is then full. */
bool trip_load(const struct station *station, struct trip *trip, struct capture_block *rest,
               struct capture_block *whole);
/* Gives its views their digests, from this many words of results. False if they cannot be right. */
bool trip_unload(const struct station *station, struct trip *trip, size_t words);
