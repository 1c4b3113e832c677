/*
 * Sources of packets. A source hands out blocks of frames that lie where they were read, and gets
 * them back in the same order. One thread at a time calls it, except where it says otherwise.
 */
#pragma once

#include "sounder/counters.h"
#include "sounder/settings.h"

#define NANOSECONDS 1000000000ULL

enum link_type {
    LINK_ETHERNET,
    LINK_RAW_IP,
    LINK_LOOPBACK,
    LINK_COOKED,
    LINK_COOKED2,
    LINK_PPP,
    LINK_HDLC,
    LINK_WIFI,
    LINK_RADIOTAP,
    LINK_PPI,
    LINK_NFLOG,
    LINK_PFLOG,
};
enum { LINK_TYPES = LINK_PFLOG + 1 };

/* From the number that files and libpcap use. False if Sounder cannot decode that link type. */
bool link_from_number(uint32_t number, uint8_t *link);

/* What the kernel says of a live frame's TCP or UDP checksum. */
enum frame_checksum {
    FRAME_CHECKSUM_UNKNOWN,
    FRAME_CHECKSUM_VERIFIED, /* by the card, in the outermost packet */
    /* The rest, and a segment size, stay within the source: see capture/segments.h. */
    FRAME_CHECKSUM_UNFINISHED,
    FRAME_CHECKSUM_IN_DOUBT, /* unfinished if it looks so */
};

struct frame {
    const uint8_t *data;
    uint64_t time; /* nanoseconds since 1970 */
    uint32_t length, wire_length;
    uint8_t link;          /* enum link_type */
    uint8_t interface;     /* index into the inputs of a live source */
    uint8_t checksum;      /* enum frame_checksum */
    uint16_t segment_size; /* of the payloads that were merged into it, or 0 */
};

/* A block holds about 256 KB, so that it stays in a core's cache from reading to scanning. */
enum { BLOCK_MAX_FRAMES = 1024 };

struct capture_block {
    const struct frame *frames;
    size_t count; /* at least 1, unless it came from `reserve` */
};

enum verdict_flag {
    VERDICT_DROP = 1 << 0,
    VERDICT_REJECT_SENDER = 1 << 1, /* with a reset or an ICMP error; these come with a drop */
    VERDICT_REJECT_RECEIVER = 1 << 2,
    VERDICT_BYPASS = 1 << 3, /* nothing more of its flow will be dropped */
};

/* What is to become of one frame. Zeroed, it passes. */
struct verdict {
    const struct packet *rejected; /* which may be inside the frame, or completed by it */
    uint32_t mark, mark_mask;      /* from nfq_set_mark */
    unsigned flags;
};

enum capture_status {
    CAPTURE_BLOCK,
    CAPTURE_IDLE, /* nothing came: at once if not waiting, else within a fifth of a second */
    CAPTURE_END,
    CAPTURE_FAILED,
};

enum { FILES_MOST_SECONDS = 86400, FILES_USUAL_DELAY = FILES_MOST_SECONDS + 1 };

/* The settings under `pcap-file`. */
struct file_options {
    bool continuous, recursive, deletes;
    uint64_t delay, poll_interval; /* in seconds */
};

bool file_options_read(struct file_options *options, const struct settings *settings,
                       struct error *error);

struct capture_options {
    const char *const *inputs; /* files, folders or "-"; or interfaces */
    size_t input_count;
    const char *filter; /* BPF, or NULL */
    const struct settings *settings;
    unsigned loops; /* files: how often to play them, each time later than any flow lives */
    struct file_options files;
    bool maps_files; /* for a reader that leaves most bytes untouched */
    unsigned rings;  /* capture_fanout: for each interface */
    /* afpacket: sources with the same number, if not 0, share the traffic by addresses. */
    uint16_t fanout_group;
    /* In a group: when any of it last heard each interface. The first source speaks for all. */
    _Atomic uint64_t *heard_at;
    bool follows;
};

struct capture_progress {
    uint64_t done, total;   /* bytes of input; total is 0 if unknown */
    uint64_t last_modified; /* when the last file that was finished was written, or 0 */
};

/* The first member of each source's own state. */
struct capture {
    const struct capture_source *source;
    struct bypass *bypass;    /* NULL unless the source can drop flows in the driver */
    struct capture **members; /* of a fan-out: the sources that it reads */
    size_t member_count;
    struct counters counters;
};

struct capture_source {
    const char *name, *help;
    bool live;
    bool in_driver; /* it needs CAP_NET_ADMIN, and cannot see a tag that the card strips */
    /* Fails at once on an input that cannot be used. */
    struct capture *(*open)(const struct capture_options *options, struct error *error);
    /* Any number of blocks may be out. A fan-out has only the steps below. */
    enum capture_status (*next)(struct capture *capture, bool wait, struct capture_block **block,
                                struct error *error);
    /*
     * Each of these three may be NULL. They do the work of `next` in steps, so that most of it can
     * run in parallel. `reserve` only says which block comes next. Any thread then loads it. Last,
     * blocks are settled one at a time, in order and perhaps during a `reserve`, which gives them
     * their frames: none, or up to a few times BLOCK_MAX_FRAMES.
     */
    enum capture_status (*reserve)(struct capture *capture, bool wait, struct capture_block **block,
                                   struct error *error);
    void (*load)(struct capture *capture, struct capture_block *block);
    void (*settle)(struct capture *capture, struct capture_block *block);
    /*
     * For a source that is in the packets' path, and else NULL. It gets each block in order, before
     * its release, one call at a time but perhaps during a `next`. `verdicts` has one for each
     * frame, or is NULL if all pass.
     */
    void (*forward)(struct capture *capture, struct capture_block *block,
                    const struct verdict *verdicts);
    void (*release)(struct capture *capture, struct capture_block *block);
    /* Any thread. May be NULL. */
    struct capture_progress (*progress)(const struct capture *capture);
    /* Any thread. The file of a frame that was read, by its number from 1. For 0, the only file.
     * It may be NULL, and so may its result. */
    const char *(*file_of)(const struct capture *capture, uint64_t frame_number);
    void (*close)(struct capture *capture);
};

/* Any thread. Adds those of the source and of its members. */
void capture_add_counters(const struct capture *capture, struct counters *total);

extern const struct capture_source capture_files;
/* Ends at once. */
extern const struct capture_source capture_nothing;
/* Several AF_PACKET rings, among which the kernel deals pairs of addresses. */
extern const struct capture_source capture_fanout;
/* The live sources, the default first, ended by NULL. */
extern const struct capture_source *const capture_live_sources[];

/* These take a live source only. */
enum { CAPTURE_MAX_INTERFACES = 32 };

struct interface_statistics {
    const char *name;
    uint64_t packets, drops; /* packets include the drops */
    unsigned ring_percent;
    bool up; /* and has a carrier */
};

/* Any thread; at most a quarter of a second old. False past the last interface. */
bool capture_interface(const struct capture *capture, size_t index,
                       struct interface_statistics *statistics);
/* How full the fullest ring is now, blocks that are out included. libpcap does not tell: 0. */
unsigned capture_ring_percent(const struct capture *capture);
/* Any thread. `next` then gives what was captured until now, and CAPTURE_END. */
void capture_stop(struct capture *capture);

/* A capture held in memory, to be played any number of times, also by several threads at once. */
struct trace;

/* Reads `capture` to its end. The caller still closes it. */
struct trace *trace_load(struct capture *capture, struct error *error);
void trace_free(struct trace *trace);
uint64_t trace_packets(const struct trace *trace);
uint64_t trace_bytes(const struct trace *trace); /* as captured */
/* Its counters start as those of the loading. Close it before the trace is freed. */
struct capture *capture_from_trace(const struct trace *trace, unsigned loops);
