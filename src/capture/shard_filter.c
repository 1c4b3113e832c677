/*
 * The steps of shard_glance.h in classic BPF. It may be unsure where those are sure, but never the
 * other way round. X is the offset of the next header, and between steps A is its type.
 *
 * A load past the frame's end would discard it in every shard, so each has a test of the length.
 */
#include "shard_filter.h"

#include "sounder/shard_glance.h"

enum cell { TYPE, FIELD, IP_AT, IP_TYPE, CELLS };

struct program {
    bpf_code *code;
    const struct tunnel_ports *ports;
    struct label sure, unsure, inside;
};

static void fetch(struct program *program, uint16_t size, uint32_t offset)
{
    code_add(program->code, BPF_LD | BPF_IND | size, offset);
}

static void fetch_masked(struct program *program, uint16_t size, uint32_t offset, uint32_t mask)
{
    fetch(program, size, offset);
    code_add(program->code, BPF_ALU | BPF_AND, mask);
}

static void unsure_unless(struct program *program, uint32_t value)
{
    code_jump_unless(program->code, BPF_JEQ, value, &program->unsure);
}

/* These overwrite A. X may lie past the end. */
static void jump_if_short(struct program *program, uint32_t length, struct label *label)
{
    struct label enough = {0};
    code_add(program->code, BPF_LD | BPF_LEN, 0);
    code_jump_unless(program->code, BPF_JGE, length, label);
    code_add(program->code, BPF_ALU | BPF_SUB, length);
    code_jump_if(program->code, BPF_JGE | BPF_X, 0, &enough);
    code_jump(program->code, label);
    code_place(program->code, &enough);
}

static void skip_computed(struct program *program)
{
    code_add(program->code, BPF_ALU | BPF_ADD | BPF_X, 0);
    code_add(program->code, BPF_MISC | BPF_TAX, 0);
}

static void skip(struct program *program, uint32_t length)
{
    code_add(program->code, BPF_LD | BPF_IMM, length);
    skip_computed(program);
}

static void skip_to(struct program *program, uint32_t length, uint32_t type, struct label *label)
{
    if (length)
        skip(program, length);
    code_add(program->code, BPF_LD | BPF_IMM, type);
    code_jump(program->code, label);
}

/* The same, if A is `value`. */
static void skip_if(struct program *program, uint32_t value, uint32_t length, uint32_t type,
                    struct label *label)
{
    struct label other = {0};
    code_jump_unless(program->code, BPF_JEQ, value, &other);
    skip_to(program, length, type, label);
    code_place(program->code, &other);
}

/* Passes a header, and leaves one of its fields in A. */
static void pass(struct program *program, uint32_t length, uint16_t size, uint32_t offset)
{
    jump_if_short(program, length, &program->unsure);
    fetch(program, size, offset);
    code_add(program->code, BPF_ST, TYPE);
    skip(program, length);
    code_add(program->code, BPF_LD | BPF_MEM, TYPE);
}

/* One tag fewer, since the kernel may have taken one off. */
static void pass_ethernet(struct program *program)
{
    struct label untagged = {0};
    code_jump_unless(program->code, BPF_JEQ, ETH_P_TEB, &untagged);
    pass(program, ETH_HLEN, BPF_H, ETH_HLEN - 2);
    for (int i = 0; i < GLANCE_MOST_TAGS - 1; i++) {
        struct label tagged = {0};
        code_jump_unless(program->code, BPF_JGT, UINT8_MAX, &program->unsure);
        code_jump_if(program->code, BPF_JEQ, ETH_P_8021Q, &tagged);
        code_jump_unless(program->code, BPF_JEQ, ETH_P_8021AD, &untagged);
        code_place(program->code, &tagged);
        pass(program, 4, BPF_H, 2);
    }
    code_jump_unless(program->code, BPF_JGT, UINT8_MAX, &program->unsure);
    code_place(program->code, &untagged);
}

static void pass_link(struct program *program)
{
    struct label ip = {0}, other = {0}, bottom = {0};
    pass_ethernet(program);
    code_jump_unless(program->code, BPF_JEQ, ETH_P_PPP_SES, &other);
    pass(program, 8, BPF_H, 6);
    skip_if(program, 0x21, 0, ETH_P_IP, &ip);
    unsure_unless(program, 0x57);
    skip_to(program, 0, ETH_P_IPV6, &ip);
    code_place(program->code, &other);
    code_jump_unless(program->code, BPF_JEQ, ETH_P_MPLS_UC, &ip);
    for (int i = 0; i < GLANCE_MOST_LABELS; i++) {
        pass(program, 4, BPF_B, 2);
        code_jump_if(program->code, BPF_JSET, 1, &bottom);
    }
    code_jump(program->code, &program->unsure);
    code_place(program->code, &bottom);
    code_add(program->code, BPF_LD | BPF_IMM, GLANCE_BARE_IP);
    code_place(program->code, &ip);
}

static void note_version(struct program *program, uint32_t type)
{
    struct label fits = {0};
    code_add(program->code, BPF_LD | BPF_MEM, IP_TYPE);
    code_jump_if(program->code, BPF_JEQ, type, &fits);
    unsure_unless(program, GLANCE_BARE_IP);
    code_add(program->code, BPF_LD | BPF_IMM, type);
    code_add(program->code, BPF_ST, IP_TYPE);
    code_place(program->code, &fits);
}

/* Leaves the protocol in A. */
static void pass_ip(struct program *program)
{
    struct label six = {0}, passed = {0};
    code_add(program->code, BPF_ST, IP_TYPE);
    code_add(program->code, BPF_STX, IP_AT);
    jump_if_short(program, GLANCE_IPV4_HEADER, &program->unsure);
    fetch(program, BPF_B, 0);
    code_jump_unless(program->code, BPF_JEQ, 0x45, &six);
    note_version(program, ETH_P_IP);
    fetch(program, BPF_B, 9);
    code_jump_if(program->code, BPF_JEQ, GLANCE_TCP, &program->sure);
    fetch(program, BPF_H, 6);
    code_jump_if(program->code, BPF_JSET, GLANCE_FRAGMENT_BITS, &program->unsure);
    fetch(program, BPF_H, 2);
    code_jump_if(program->code, BPF_JEQ, 0, &program->unsure);
    pass(program, GLANCE_IPV4_HEADER, BPF_B, 9);
    code_jump(program->code, &passed);

    code_place(program->code, &six);
    code_add(program->code, BPF_ALU | BPF_RSH, 4);
    unsure_unless(program, 6);
    note_version(program, ETH_P_IPV6);
    fetch(program, BPF_H, 4);
    code_jump_if(program->code, BPF_JEQ, 0, &program->unsure);
    pass(program, GLANCE_IPV6_HEADER, BPF_B, 6);
    code_place(program->code, &passed);
}

/* At the UDP header, with its length in FIELD. */
static void refuse_teredo_at(struct program *program, uint32_t offset, struct label *other)
{
    fetch_masked(program, BPF_B, offset, 0xf0);
    code_jump_unless(program->code, BPF_JEQ, 0x60, other);
    code_add(program->code, BPF_STX, TYPE);
    fetch(program, BPF_H, offset + 4);
    code_add(program->code, BPF_ALU | BPF_ADD, offset + GLANCE_IPV6_HEADER);
    code_add(program->code, BPF_LDX | BPF_MEM, FIELD);
    code_jump_if(program->code, BPF_JEQ | BPF_X, 0, &program->unsure);
    code_add(program->code, BPF_LDX | BPF_MEM, TYPE);
    code_jump(program->code, other);
}

static void refuse_teredo(struct program *program)
{
    struct label other = {0}, origin = {0};
    jump_if_short(program, GLANCE_UDP_HEADER + 14, &other);
    fetch(program, BPF_H, 4);
    code_add(program->code, BPF_ST, FIELD);
    fetch(program, BPF_H, GLANCE_UDP_HEADER);
    code_jump_if(program->code, BPF_JEQ, 0, &origin);
    refuse_teredo_at(program, GLANCE_UDP_HEADER, &other);
    code_place(program->code, &origin);
    refuse_teredo_at(program, GLANCE_UDP_HEADER + 8, &other);
    code_place(program->code, &other);
}

enum { KIND_VXLAN, KIND_GENEVE, KIND_GTP, KINDS };

/* By the port in A. Without `kinds`, any tunnel's port leaves it unsure. */
static void jump_by_port(struct program *program, struct label *kinds)
{
    const uint8_t *tunnels = program->ports->tunnels;
    for (uint32_t first = 0, end = 1; first <= UINT16_MAX; first = end++) {
        unsigned tunnel = tunnels[first] & GLANCE_PORT_TUNNELS;
        while (end <= UINT16_MAX && (tunnels[end] & GLANCE_PORT_TUNNELS) == tunnel)
            end++;
        if (!tunnel)
            continue;
        struct label other = {0}, *target = &program->unsure;
        if (kinds && (tunnel == GLANCE_VXLAN || tunnel == GLANCE_GENEVE || tunnel == GLANCE_GTP))
            target = &kinds[__builtin_ctz(tunnel / GLANCE_VXLAN)];
        if (end - first == 1) {
            code_jump_if(program->code, BPF_JEQ, first, target);
            continue;
        }
        code_jump_unless(program->code, BPF_JGE, first, &other);
        code_jump_unless(program->code, BPF_JGE, end, target);
        code_place(program->code, &other);
    }
}

static void enter_gtp(struct program *program)
{
    enum { OPTIONS = 7, EXTENDED = 4, AT = GLANCE_UDP_HEADER };
    struct label unextended = {0};
    fetch_masked(program, BPF_H, AT, 0xf0ff);
    unsure_unless(program, 0x30ff);
    fetch_masked(program, BPF_B, AT, OPTIONS);
    skip_if(program, 0, AT + 8, GLANCE_BARE_IP, &program->inside);
    code_jump_unless(program->code, BPF_JSET, EXTENDED, &unextended);
    fetch(program, BPF_B, AT + 11);
    code_jump_if(program->code, BPF_JEQ, 0, &unextended);
    fetch_masked(program, BPF_W, AT + 12, 0xff0000ff);
    unsure_unless(program, 0x01000000);
    skip_to(program, AT + 16, GLANCE_BARE_IP, &program->inside);
    code_place(program->code, &unextended);
    skip_to(program, AT + 12, GLANCE_BARE_IP, &program->inside);
}

static void enter_udp_tunnels(struct program *program, struct label kinds[KINDS])
{
    enum { AT = GLANCE_UDP_HEADER, LONGEST = AT + 16 };
    code_place(program->code, &kinds[KIND_VXLAN]);
    jump_if_short(program, LONGEST, &program->unsure);
    fetch_masked(program, BPF_B, AT, 0x08);
    unsure_unless(program, 0x08);
    skip_to(program, AT + 8, ETH_P_TEB, &program->inside);

    code_place(program->code, &kinds[KIND_GENEVE]);
    jump_if_short(program, LONGEST, &program->unsure);
    fetch_masked(program, BPF_W, AT, 0xc000ffff);
    unsure_unless(program, ETH_P_TEB);
    fetch(program, BPF_B, AT);
    code_add(program->code, BPF_ALU | BPF_MUL, 4);
    skip_computed(program);
    skip_to(program, AT + 8, ETH_P_TEB, &program->inside);

    code_place(program->code, &kinds[KIND_GTP]);
    jump_if_short(program, LONGEST, &program->unsure);
    enter_gtp(program);
}

static void look_at_udp(struct program *program, bool enters)
{
    struct label kinds[KINDS] = {0};
    jump_if_short(program, GLANCE_UDP_HEADER, &program->unsure);
    refuse_teredo(program);
    fetch(program, BPF_H, 2);
    jump_by_port(program, enters ? kinds : NULL);
    fetch(program, BPF_H, 0);
    jump_by_port(program, NULL);
    code_jump(program->code, &program->sure);
    if (enters)
        enter_udp_tunnels(program, kinds);
}

static void enter_gre(struct program *program)
{
    static const uint32_t fields[] = {GLANCE_GRE_CHECKSUM, GLANCE_GRE_KEY, GLANCE_GRE_SEQUENCE};
    static const uint32_t carried[] = {ETH_P_TEB, ETH_P_IP, ETH_P_IPV6};
    struct label erspan = {0};
    pass(program, 4, BPF_W, 0);
    code_jump_if(program->code, BPF_JSET, ~(fields[0] | fields[1] | fields[2]) << 16,
                 &program->unsure);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        struct label absent = {0};
        code_jump_unless(program->code, BPF_JSET, fields[i] << 16, &absent);
        skip(program, 4);
        code_add(program->code, BPF_LD | BPF_MEM, TYPE);
        code_place(program->code, &absent);
    }
    code_add(program->code, BPF_ALU | BPF_AND, GLANCE_GRE_SEQUENCE << 16 | UINT16_MAX);
    skip_if(program, ETH_P_ERSPAN, 0, ETH_P_TEB, &program->inside);
    code_add(program->code, BPF_ALU | BPF_AND, UINT16_MAX);
    for (size_t i = 0; i < COUNT_OF(carried); i++)
        code_jump_if(program->code, BPF_JEQ, carried[i], &program->inside);
    code_jump_if(program->code, BPF_JEQ, ETH_P_ERSPAN, &erspan);
    unsure_unless(program, ETH_P_ERSPAN2);
    code_place(program->code, &erspan);
    jump_if_short(program, 12, &program->unsure);
    fetch_masked(program, BPF_B, 0, 0xf0);
    skip_if(program, 0x10, 8, ETH_P_TEB, &program->inside);
    unsure_unless(program, 0x20);
    fetch_masked(program, BPF_H, 10, 0x7c01);
    unsure_unless(program, 0);
    skip_to(program, 12, ETH_P_TEB, &program->inside);
}

static void look_at_transport(struct program *program, bool enters)
{
    static const uint32_t plain[] = {GLANCE_TCP, GLANCE_ESP, GLANCE_ICMP6, GLANCE_SCTP};
    struct label udp = {0}, other = {0};
    code_jump_if(program->code, BPF_JEQ, GLANCE_UDP, &udp);
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        code_jump_if(program->code, BPF_JEQ, plain[i], &program->sure);
    code_jump_unless(program->code, BPF_JEQ, GLANCE_ICMP, enters ? &other : &program->unsure);
    pass(program, 1, BPF_B, 0);
    code_jump_if(program->code, BPF_JEQ, GLANCE_UNREACHABLE, &program->unsure);
    code_jump(program->code, &program->sure);
    code_place(program->code, &udp);
    look_at_udp(program, enters);
    if (!enters)
        return;
    code_place(program->code, &other);
    skip_if(program, GLANCE_IPIP, 0, ETH_P_IP, &program->inside);
    skip_if(program, GLANCE_IP6IP, 0, ETH_P_IPV6, &program->inside);
    unsure_unless(program, GLANCE_GRE);
    enter_gre(program);
}

/* As shard_mix. Overwrites X. */
static void mix(bpf_code *code)
{
    static const struct {
        uint32_t shift, factor;
    } rounds[] = {{16, SHARD_MIX_FIRST}, {13, SHARD_MIX_SECOND}, {16, 0}};
    for (size_t i = 0; i < COUNT_OF(rounds); i++) {
        code_add(code, BPF_MISC | BPF_TAX, 0);
        code_add(code, BPF_ALU | BPF_RSH, rounds[i].shift);
        code_add(code, BPF_ALU | BPF_XOR | BPF_X, 0);
        if (rounds[i].factor)
            code_add(code, BPF_ALU | BPF_MUL, rounds[i].factor);
    }
}

static void add_cell(bpf_code *code, enum cell cell)
{
    code_add(code, BPF_LDX | BPF_MEM, cell);
    code_add(code, BPF_ALU | BPF_ADD | BPF_X, 0);
}

static void mix_address(struct program *program, uint32_t offset, uint32_t length)
{
    for (uint32_t at = 0; at < length; at += 4) {
        if (at) {
            code_add(program->code, BPF_ALU | BPF_MUL, SHARD_FOLD);
            code_add(program->code, BPF_ST, TYPE);
        }
        code_add(program->code, BPF_LDX | BPF_MEM, IP_AT);
        fetch(program, BPF_W, offset + at);
        if (at)
            add_cell(program->code, TYPE);
    }
    mix(program->code);
}

/* Leaves one address in FIELD and the other in A. */
static void mix_pair(struct program *program, uint32_t offset, uint32_t length)
{
    mix_address(program, offset, length);
    code_add(program->code, BPF_ST, FIELD);
    mix_address(program, offset + length, length);
}

static void discard_if_others(struct program *program, const struct sensor_shard *shard)
{
    struct label six = {0}, mixed = {0};
    code_add(program->code, BPF_LD | BPF_MEM, IP_TYPE);
    code_jump_unless(program->code, BPF_JEQ, ETH_P_IP, &six);
    mix_pair(program, 12, 4);
    code_jump(program->code, &mixed);
    code_place(program->code, &six);
    mix_pair(program, 8, 16);
    code_place(program->code, &mixed);
    add_cell(program->code, FIELD);
    mix(program->code);
    code_add(program->code, BPF_ALU | BPF_MOD, shard->count);
    code_jump_if(program->code, BPF_JEQ, shard->index, &program->unsure);
    code_add(program->code, BPF_RET | BPF_K, 0);
}

void shard_filter_write(bpf_code *code, const struct sensor_shard *shard, bool ethernet,
                        const struct tunnel_ports *ports)
{
    struct program program = {.code = code, .ports = ports};
    code_add(code, BPF_LDX | BPF_IMM, 0);
    for (enum cell cell = 0; cell < CELLS; cell++)
        code_add(code, BPF_STX, cell);
    code_add(code, BPF_LD | BPF_IMM, ethernet ? ETH_P_TEB : GLANCE_BARE_IP);
    for (int tunnels = shard->kernel_enters_tunnels; tunnels >= 0; tunnels--) {
        code_place(code, &program.inside);
        pass_link(&program);
        pass_ip(&program);
        look_at_transport(&program, tunnels);
    }
    code_place(code, &program.sure);
    discard_if_others(&program, shard);
    code_place(code, &program.unsure);
}
