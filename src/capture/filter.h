/* A BPF expression, compiled by libpcap for each link type as it is met. */
#pragma once

#include "assembler.h"
#include "link.h"

enum { SNAP_LENGTH = 262144 }; /* the most that libpcap allows */

/* Start it zeroed, with `expression` set. */
struct filter {
    const char *expression;
    bpf_code programs[LINK_TYPES];
};

/* For the link type of `handle`. */
bool filter_compile(pcap_t *handle, const char *expression, struct bpf_program *program,
                    struct error *error);
bool filter_prepare(struct filter *filter, uint8_t link, struct error *error);
/* Fails if the expression suits no link type at all. */
bool filter_check(struct filter *filter, struct error *error);
/* Moves the frames that pass to the front, and lowers `count` to their number. */
bool filter_apply(struct filter *filter, struct frame *frames, size_t *count, struct error *error);
/* The link type must be prepared. */
bool filter_passes(const struct filter *filter, uint8_t link, struct slice bytes,
                   uint32_t wire_length);
/* Has the kernel run the filter for a packet socket, after the code `before`. It may be NULL. */
bool filter_attach(const char *expression, const bpf_code *before, uint8_t link, int socket,
                   struct error *error);
void filter_free(struct filter *filter);
