/*
 * A sink carries whole records to a file or a receiver. Each has a bounded queue and a thread that
 * sleeps while the queue is empty, so one that stalls holds up no other. When the queue is full a
 * replay waits, and a live run loses records and counts them.
 */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "sounder/counters.h"
#include "sounder/pool.h"
#include "sounder/settings.h"
#include "sounder/text.h"

/* The places of the outputs that write lines, and of all outputs. */
#define LINE_OUTPUTS "outputs.*.eve-log|fast|stats|syslog"
#define ALL_OUTPUTS LINE_OUTPUTS "|pcap-log"

/* How a stream of bytes divides into records. */
struct framing {
    /* The length of the first of some whole records. */
    size_t (*first_length)(struct slice records);
    /* How much of a file is whole records; negative if it is not of this kind. */
    off_t (*whole_length)(int file, off_t size);
    /* What a file needs before its records. May be NULL. */
    void (*add_header)(struct text *text);
    /* If a record holds packets, and is not one event: how many the first has. */
    uint64_t (*packets_in_first)(struct slice records);
};

extern const struct framing framing_lines;

struct sink_options {
    const struct setting *node;
    const struct transport_type *transport; /* unless `filetype` names another */
    const struct framing *framing;
    const char *folder, *filename;
    const char *sensor_name; /* may be NULL */
    bool live;
    struct counters *counters;
};

struct sink;

/* Reads the settings as sink_open does, and opens nothing. */
bool sink_check(const struct sink_options *options, struct error *error);
struct sink *sink_open(const struct sink_options *options, struct error *error);
/* False if a replay's records could not be written. Accepts NULL. */
bool sink_close(struct sink *sink, struct error *error);
/* Any thread. Leaves `records` empty. */
void sink_submit(struct sink *sink, struct text *records);
void sink_reopen(struct sink *sink);
struct memory_use sink_queue(struct sink *sink);
bool sink_is_stdout(const struct sink *sink);

enum send_result {
    SEND_DONE,
    SEND_SLOW,   /* nothing moved for a while, but the way is open */
    SEND_FAILED, /* disconnect, and try again later */
};

enum {
    SEND_WAIT_MILLISECONDS = 500,
    RETRY_MILLISECONDS = 500,
    CLOSE_GRACE_NANOSECONDS = 1500000000, /* that a slow receiver gets at the end of a live run */
};

/* The first member of each transport's own state, which is one allocation. */
struct transport {
    const struct transport_type *type;
    const struct framing *framing;
    char name[4096];    /* a path or a server */
    int descriptor;     /* -1 while disconnected */
    size_t partly_sent; /* bytes of the first record */
    uint64_t refused;   /* records that the receiver will never take; the sink clears it */
    const char *topic;  /* if it has one */
    /* Which run of a sensor made the records, and the number in it of the first that is unsent. */
    uint64_t run, sequence;

    struct sink *sink; /* NULL if the settings are only being checked */
    bool live;
    bool is_patient; /* a failure is a warning, and it is tried again */
    bool connected, failing, ended;
    struct error error; /* the last failure */
};

struct transport_type {
    const char *name; /* as a `filetype` */
    size_t size;
    bool may_be_down;      /* a live run starts without it */
    bool spools_when_live; /* unless the settings say otherwise */
    bool (*configure)(struct transport *transport, const struct sink_options *options,
                      struct error *error);
    bool (*connect)(struct transport *transport, struct error *error);
    /* Takes what it sends from the front of `records`, and need not send all. */
    enum send_result (*send)(struct transport *transport, struct slice *records,
                             struct error *error);
    void (*disconnect)(struct transport *transport); /* may be NULL */
    /* At the end, also if `configure` failed. May be NULL. */
    void (*release)(struct transport *transport);
};

extern const struct transport_type transport_file, transport_stdout, transport_unix_stream,
    transport_unix_datagram, transport_syslog, transport_redis, transport_kafka;

extern const char *const syslog_facilities[]; /* by number, ended by NULL */

/* For those who drive a transport: a sink, and a spool. */

struct transport *transport_new(const struct transport_type *type,
                                const struct sink_options *options, struct sink *sink);
/* Puts a spool in front of a configured transport, if the settings want one. */
bool transport_add_spool(struct transport **transport, const struct sink_options *options,
                         struct error *error);
/* Connects if it must, sends some, and tells when failures begin and end. It may block. */
enum send_result transport_send(struct transport *transport, struct slice *records, bool reopen);
/* Leaves only its own memory to free. It may block, and may be called again. */
void transport_end(struct transport *transport);
/* The events or packets in some whole records. */
uint64_t transport_count(const struct transport *transport, struct slice records);
const char *transport_cargo(const struct transport *transport);
bool transport_start_thread(const struct transport *transport, pthread_t *thread,
                            void *(*run)(void *), void *argument, struct error *error);
struct timespec time_from_now(clockid_t clock, long milliseconds);
/* Any thread, but not within the sink's own lock. */
void sink_count(struct sink *sink, enum counter counter, uint64_t amount);
void sink_lose(struct sink *sink, uint64_t records);

/* For transports. */

/* Names it by `filename`, which is relative to the log folder. */
bool transport_name_path(struct transport *transport, const struct sink_options *options,
                         struct error *error);
enum send_result transport_write(struct transport *transport, struct slice *records,
                                 struct error *error);
/* After a write that failed with `errno`: waits for room, or gives the cause. */
enum send_result transport_wait(const struct transport *transport, struct error *error);
void transport_close(struct transport *transport);
bool transport_read_mode(const struct setting *node, mode_t *mode, struct error *error);
/* Copies the text of a setting, or its default, or else nothing. */
bool transport_setting(const struct setting *node, const struct setting_row *row, char *text,
                       size_t size, struct error *error);
