/* The protocols that Suricata or Snort has. What Sounder lacks is these, less its own. */
#pragma once

struct known_protocol {
    const char *name;     /* in app-layer.protocols and in EVE's `types` */
    const char *keywords; /* apart by spaces; one that ends in `.` or `_` is a prefix */
    enum { KNOWN_SETTING = 1 << 0, KNOWN_EVENTS = 1 << 1, KNOWN_BOTH = 3 } uses;
};

/* The next that has no parser here, from NULL to NULL. */
const struct known_protocol *protocol_lacking(const struct known_protocol *previous);
