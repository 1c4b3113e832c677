/* One item of `pcap-log`. It asks for numbered capture files, for alerts.pcapng, or for both. */
#pragma once

#include "sounder/stored_packets.h"

enum packet_condition { KEEP_ALL, KEEP_ALERTED, KEEP_TAGGED };

struct packet_log_settings {
    bool records, annotates; /* the numbered files, and alerts.pcapng */
    enum packet_condition condition;
    const char *folder, *filename; /* `folder` may be NULL; both live as long as the settings */
    uint64_t limit, max_files;     /* 0 files for any number */
    uint64_t memcap;
    struct compressor compressor;
    bool by_day, microseconds, honours_depth, honours_pass;
};

bool packet_log_read(const struct setting *node, struct packet_log_settings *settings,
                     struct error *error);
