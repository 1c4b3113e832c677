/*
 * Gives a filter one meaning on tagged Ethernet frames. An expression that says `vlan` sees the
 * frame as it was on the wire. Any other looks past up to two tags. The program that libpcap
 * compiled is rewritten to that end, since a packet socket's filter runs after the kernel has
 * taken the outer tag off, and one for a file or XDP with the tag in place.
 */
#pragma once

#include "assembler.h"

enum filter_place {
    FILTER_IN_PROCESS,
    FILTER_IN_KERNEL,
    FILTER_IN_KERNEL_SHORT, /* half as long without `vlan`, as it looks past only one tag */
};

void tags_rewrite_filter(const char *expression, const struct bpf_program *compiled,
                         enum filter_place place, bpf_code *code);
