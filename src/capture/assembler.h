/* Writes classic BPF, which the kernel runs for any packet socket. It can only jump forward. */
#pragma once

#include <pcap/pcap.h>
#include <stdbool.h>

#include "sounder/check.h"

/* After libpcap's header, whose BPF macros it would otherwise clash with. */
#include <linux/filter.h>

/* Start it zeroed, and free its items. */
typedef ARRAY_OF(struct sock_filter) bpf_code;

/* A place further on. Start it zeroed. */
struct label {
    uint32_t last_jump; /* counted from 1; until the label is placed, each jump names the last */
};

void code_add(bpf_code *code, uint16_t operation, uint32_t operand);
void code_add_compiled(bpf_code *code, const struct bpf_program *compiled);
/* Loads what the kernel knows beside the bytes: one of SKF_AD_*. */
void code_load_ancillary(bpf_code *code, int what);
void code_jump(bpf_code *code, struct label *label);
/* `test` compares the accumulator with `operand`: BPF_JEQ, BPF_JGT, BPF_JGE or BPF_JSET. */
void code_jump_if(bpf_code *code, uint16_t test, uint32_t operand, struct label *label);
void code_jump_unless(bpf_code *code, uint16_t test, uint32_t operand, struct label *label);
void code_place(bpf_code *code, struct label *label);
/* Sets errno. */
bool code_attach(const bpf_code *code, int socket, int level, int option);
