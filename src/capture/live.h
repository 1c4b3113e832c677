/*
 * What the live sources share. A driver takes batches of frames from one interface, a port watches
 * over that interface, and live.c merges the ports' batches by time.
 */
#pragma once

#include "segments.h"
#include "sounder/capture_settings.h"
#include "sounder/shard.h"

#define MILLISECONDS 1000000ULL

enum { IDLE_WAIT_MILLISECONDS = 125 };

extern const struct capture_source capture_afpacket, capture_libpcap, capture_xdp;

struct ifreq;

struct port_batch {
    struct batch batch;
    size_t merged; /* frames already passed on */
    size_t split;  /* bytes of the next one's payload, likewise */
    struct port *port;
    struct port_batch *next;
    union { /* what the driver needs to take it back */
        uint64_t blocks_read;
        struct read_buffer *copies;
    };
};

/* The producer writes all of it. Other threads read the name and the atomics. */
struct port {
    const struct live_driver *driver;
    struct counters *counters;
    void *shared;        /* the driver's, for all of the source's ports */
    char *name, *filter; /* the filter may be NULL */
    const struct tunnel_ports *tunnel_ports;
    struct sensor_shard shard;
    uint8_t number;
    uint16_t fanout_group;
    bool fanout_enters_tunnels;
    /* The driver sets these three. */
    void *state;
    int descriptor;    /* signals new frames; -1 for none */
    uint64_t max_wait; /* how long the kernel may keep a frame, in nanoseconds */

    unsigned kernel_index; /* of the interface; 0 for libpcap's "any" */
    unsigned mtu;
    struct port_batch *current, *spare;
    uint64_t stop_time; /* of the source; 0 until it is stopped */
    uint64_t taken, silence_limit;
    _Atomic uint64_t own_heard_at, *heard_at;
    bool follows; /* another port of its fan-out group tells of the link */
    bool silent, told_of_failure;
    _Atomic uint64_t packets, drops;
    _Atomic unsigned ring_percent;
    _Atomic bool up, carrier;
};

struct live_driver {
    const char *section; /* of the settings; NULL if its ports are not interfaces */
    /* Sets port->state, also when it fails. An interface that is down is no failure. */
    bool (*open)(struct port *port, const struct port_settings *settings, struct error *error);
    /* The interface is up, and may be a new one of the same name. Batches may be out. */
    bool (*resume)(struct port *port, struct error *error);
    /* Whether capture was interrupted since the last call. */
    bool (*interrupted)(struct port *port);
    /* False if nothing is ready. Batches are never empty, and come back in order. */
    bool (*take)(struct port *port, struct port_batch *batch);
    bool (*is_ready)(const struct port *port); /* whether `take` would find anything; for fan-out */
    void (*give_back)(struct port *port, struct port_batch *batch);
    uint64_t (*new_drops)(struct port *port);
    unsigned (*ring_percent)(const struct port *port); /* may be NULL */
    void (*close)(struct port *port);
};

/* The kernel's timer closes a block after up to two timeouts, and may be late. */
static inline uint64_t max_wait_for(uint64_t block_timeout_milliseconds)
{
    return (2 * block_timeout_milliseconds + 20) * MILLISECONDS;
}

bool port_refuse_permission(struct error *error);
/* An ioctl about the interface of this name. Sets errno. */
bool interface_ask(const char *name, unsigned long question, struct ifreq *request);

bool port_open(struct port *port, const char *name, const struct capture_options *options,
               struct error *error);
void port_close(struct port *port);
/* Has the kernel run its filter, and discard other shards' frames, for a packet socket. */
bool port_attach_filter(const struct port *port, uint8_t link, int socket, struct error *error);
/* Sees to it that there is a current batch, if one has come. */
bool port_refill(struct port *port);
void port_give_back(struct port_batch *batch);
/* Publishes statistics, and notes and mends what happened to the interface. `now` is monotonic. */
void port_tend(struct port *port, uint64_t now);

struct live {
    struct capture capture;
    struct port ports[CAPTURE_MAX_INTERFACES];
    size_t port_count;
    int events;
    uint64_t max_wait, tended_at;
    _Atomic uint64_t stop_time; /* 0 until capture_stop */
    struct live_block *spare;
    struct splitter splitter;
};

/* The steps of live_open, for a source that begins with a struct live. live_close frees all of it.
 */
bool live_init(struct live *live, const struct capture_source *source,
               const struct capture_options *options, struct error *error);
struct port *live_add_port(struct live *live, const struct live_driver *driver, void *shared);
bool live_open_ports(struct live *live, const struct live_driver *driver, void *shared,
                     const struct capture_options *options, struct error *error);
/* `now` is monotonic. */
void live_tend(struct live *live, uint64_t now);
void live_tend_if_due(struct live *live, uint64_t now);
/* Until a frame comes, at the latest. */
bool live_wait(const struct live *live, int milliseconds, struct error *error);

struct capture *live_open(const struct capture_source *source, const struct live_driver *driver,
                          void *shared, const struct capture_options *options, struct error *error);
enum capture_status live_next(struct capture *capture, bool wait, struct capture_block **block,
                              struct error *error);
void live_release(struct capture *capture, struct capture_block *block);
void live_close(struct capture *capture);

/* For the members of a fan-out. */
/* Tends the ports if that is due, and says whether live_next has anything to do. */
bool live_poll(struct capture *capture, uint64_t now);
/* Readable when frames have come since the last live_forget_arrivals. */
int live_descriptor(const struct capture *capture);
void live_forget_arrivals(struct capture *capture);
unsigned rings_fullest_percent(const struct capture *capture);
