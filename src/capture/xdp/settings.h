/* The settings of capture with AF_XDP. */
#pragma once

#include "sounder/bypass.h"
#include "sounder/capture_settings.h"

enum { MOST_CHUNKS = 1 << 20 };

enum xdp_attach { ATTACH_BEST, ATTACH_NATIVE, ATTACH_GENERIC };

struct xdp_settings {
    uint64_t ring_size; /* 0 for the usual */
    unsigned attach, bind;
    bool not_promiscuous, force;
};

bool xdp_settings_read(struct xdp_settings *read, const struct port_settings *settings,
                       struct error *error);
bool xdp_settings_read_bypass(const struct settings *settings, unsigned *mode, struct error *error);
