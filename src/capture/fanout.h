/*
 * The program by which the kernel deals packets to the sockets of a fan-out group. It hashes the
 * innermost pair of addresses, in either order, so that a worker gets both directions of a flow,
 * its fragments, and the connections that it announces. Classic BPF needs no compiler and no
 * privilege beyond the socket's.
 */
#pragma once

#include "assembler.h"
#include "sounder/tunnel_ports.h"

/* With `ports` NULL it enters no tunnel. `ethernet` is the kind of the interface. */
bool fanout_write_program(bpf_code *code, bool ethernet, const struct tunnel_ports *ports,
                          struct error *error);
