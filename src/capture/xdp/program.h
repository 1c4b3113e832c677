/* The XDP program, loaded once for all of a source's interfaces, and the memory that it shares. */
#pragma once

#include "settings.h"
#include "shared.h"
#include "sounder/bypass.h"

extern const unsigned char xdp_object[];
extern const size_t xdp_object_length;

struct xdp_driver {
    struct bypass bypass; /* first, so that its calls can find the rest */
    struct bpf_object *object;
    int program, sockets;
    struct xdp_bucket *buckets;
    struct xdp_control *control;
};

struct xdp_driver *xdp_driver_load(const struct settings *settings, struct error *error);
void xdp_driver_free(struct xdp_driver *driver);
/* These two set errno. The program stays attached until the descriptor is closed; -1 for none. */
int xdp_driver_attach(struct xdp_driver *driver, unsigned port, unsigned interface,
                      enum xdp_attach how);
bool xdp_driver_serve(const struct xdp_driver *driver, unsigned port, unsigned queue, int socket);
/* Explains errno. */
bool xdp_failed_to(const char *what, struct error *error);

/* Fills in the calls of `bypass`. */
void xdp_leases_init(struct xdp_driver *driver);

static inline struct xdp_stamp xdp_stamp_of(const uint8_t *frame)
{
    struct xdp_stamp stamp;
    memcpy(&stamp, frame - sizeof stamp, sizeof stamp);
    return stamp;
}
