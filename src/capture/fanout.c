/*
 * Classic BPF has no loops, so one round is written several times over. A round passes link
 * headers, an IP header and a tunnel's. Between steps, X is the offset of the next header and A is
 * its EtherType. Wherever the program cannot go on, the last addresses that it saw decide.
 *
 * A load past the packet's end ends the program with 0. So lengths are tested wherever a sound
 * packet may be short.
 */
#include "fanout.h"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <netinet/in.h>

enum { MOST_ROUNDS = 6, FEWEST_ROUNDS = 2, ROOM_FOR_THE_HASH = 100 };
enum { IPV4_HEADER = 20, IPV6_HEADER = 40, UDP_HEADER = 8 };
enum { TYPE_PPP = 0x880b, TYPE_FABRIC_PATH = 0x8903, TYPE_VNTAG = 0x8926 };
enum { MOST_LABELS = 6, MOST_EXTENSIONS = 2 };

/* The program's memory. */
enum cell { KEPT, FLAGS, IP_AT, IP_VERSION, SOURCE_HASH, CELLS };

#define GOLDEN_RATIO 0x9e3779b1U

struct writer {
    bpf_code *code;
    const struct tunnel_ports *ports;
    struct label done, next_round;
};

static void load(struct writer *writer, uint16_t size, uint32_t offset)
{
    code_add(writer->code, BPF_LD | BPF_IND | size, offset);
}

static void compute(struct writer *writer, uint16_t operation, uint32_t operand)
{
    code_add(writer->code, BPF_ALU | operation, operand);
}

static void keep(struct writer *writer, enum cell cell)
{
    code_add(writer->code, BPF_ST, cell);
}

static void recall(struct writer *writer, enum cell cell)
{
    code_add(writer->code, BPF_LD | BPF_MEM, cell);
}

/* These two overwrite A. */
static void advance_by_result(struct writer *writer)
{
    compute(writer, BPF_ADD | BPF_X, 0);
    code_add(writer->code, BPF_MISC | BPF_TAX, 0);
}

static void advance(struct writer *writer, uint32_t length)
{
    code_add(writer->code, BPF_LD | BPF_IMM, length);
    advance_by_result(writer);
}

static void load_bytes_left(struct writer *writer)
{
    code_add(writer->code, BPF_LD | BPF_LEN, 0);
    compute(writer, BPF_SUB | BPF_X, 0);
}

static void need(struct writer *writer, uint32_t length)
{
    load_bytes_left(writer);
    code_jump_unless(writer->code, BPF_JGE, length, &writer->done);
}

/* Passes a header that holds the type of the next. */
static void pass_header(struct writer *writer, uint32_t length, uint16_t size, uint32_t type_at)
{
    load(writer, size, type_at);
    keep(writer, KEPT);
    advance(writer, length);
    recall(writer, KEPT);
}

/* A header that states its own length in a byte, and the type of the next in another. */
struct measured_header {
    uint32_t type_at, length_at, mask, unit, more;
};

static void pass_measured(struct writer *writer, struct measured_header header)
{
    load(writer, BPF_B, header.type_at);
    keep(writer, KEPT);
    load(writer, BPF_B, header.length_at);
    compute(writer, BPF_AND, header.mask);
    compute(writer, BPF_MUL, header.unit);
    compute(writer, BPF_ADD, header.more);
    advance_by_result(writer);
    recall(writer, KEPT);
}

static void go_on_with(struct writer *writer, uint16_t type, struct label *label)
{
    code_add(writer->code, BPF_LD | BPF_IMM, type);
    code_jump(writer->code, label);
}

/* If A is `value`, what follows is of `type`. */
static void go_on_if(struct writer *writer, uint32_t value, uint16_t type, struct label *label)
{
    struct label other = {0};
    code_jump_unless(writer->code, BPF_JEQ, value, &other);
    go_on_with(writer, type, label);
    code_place(writer->code, &other);
}

/* Falls through, with the first four bits in A, unless they are an IP version. */
static void go_on_if_ip(struct writer *writer, struct label *label)
{
    load(writer, BPF_B, 0);
    compute(writer, BPF_RSH, 4);
    go_on_if(writer, 4, ETH_P_IP, label);
    go_on_if(writer, 6, ETH_P_IPV6, label);
}

static void pass_fixed(struct writer *writer, uint16_t type, uint32_t length)
{
    struct label other = {0};
    code_jump_unless(writer->code, BPF_JEQ, type, &other);
    pass_header(writer, length, BPF_H, length - 2);
    code_place(writer->code, &other);
}

static void pass_snap(struct writer *writer)
{
    struct label other = {0};
    code_jump_if(writer->code, BPF_JGT, ETH_DATA_LEN, &other);
    load(writer, BPF_H, 0);
    code_jump_unless(writer->code, BPF_JEQ, 0xaaaa, &writer->done);
    pass_header(writer, 8, BPF_H, 6);
    code_place(writer->code, &other);
}

static void pass_macsec(struct writer *writer)
{
    enum { HAS_CHANNEL = 0x20, ENCRYPTED = 0x0c };
    struct label other = {0}, no_channel = {0};
    code_jump_unless(writer->code, BPF_JEQ, ETH_P_MACSEC, &other);
    load(writer, BPF_B, 0);
    code_jump_if(writer->code, BPF_JSET, ENCRYPTED, &writer->done);
    code_jump_unless(writer->code, BPF_JSET, HAS_CHANNEL, &no_channel);
    advance(writer, 8);
    code_place(writer->code, &no_channel);
    pass_header(writer, 8, BPF_H, 6);
    code_place(writer->code, &other);
}

static void pass_nsh(struct writer *writer)
{
    static const uint16_t types[] = {ETH_P_IP, ETH_P_IPV6, ETH_P_TEB, ETH_P_NSH, ETH_P_MPLS_UC};
    struct label other = {0};
    code_jump_unless(writer->code, BPF_JEQ, ETH_P_NSH, &other);
    pass_measured(writer,
                  (struct measured_header){.type_at = 3, .length_at = 1, .mask = 0x3f, .unit = 4});
    for (uint32_t i = 0; i < COUNT_OF(types); i++)
        go_on_if(writer, i + 1, types[i], &other);
    code_jump(writer->code, &writer->done);
    code_place(writer->code, &other);
}

static void pass_mpls(struct writer *writer)
{
    enum { BOTTOM_OF_STACK = 1, CONTROL_WORD = 4 };
    struct label other = {0}, stack = {0}, bottom = {0};
    code_jump_if(writer->code, BPF_JEQ, ETH_P_MPLS_MC, &stack);
    code_jump_unless(writer->code, BPF_JEQ, ETH_P_MPLS_UC, &other);
    code_place(writer->code, &stack);
    for (unsigned i = 0; i < MOST_LABELS; i++) {
        pass_header(writer, 4, BPF_B, 2);
        code_jump_if(writer->code, BPF_JSET, BOTTOM_OF_STACK, &bottom);
    }
    go_on_with(writer, ETH_P_MPLS_UC, &writer->next_round);
    code_place(writer->code, &bottom);
    go_on_if_ip(writer, &other);
    code_jump_unless(writer->code, BPF_JEQ, 0, &writer->done);
    advance(writer, CONTROL_WORD);
    go_on_with(writer, ETH_P_TEB, &writer->next_round);
    code_place(writer->code, &other);
}

static void pass_ppp(struct writer *writer)
{
    enum { PPPOE_HEADER = 6, ADDRESS_AND_CONTROL = 0xff03 };
    struct label other = {0}, ppp = {0}, protocol = {0}, last_byte = {0};
    code_jump_if(writer->code, BPF_JEQ, TYPE_PPP, &ppp);
    code_jump_unless(writer->code, BPF_JEQ, ETH_P_PPP_SES, &other);
    advance(writer, PPPOE_HEADER);
    code_place(writer->code, &ppp);
    load(writer, BPF_H, 0);
    code_jump_unless(writer->code, BPF_JEQ, ADDRESS_AND_CONTROL, &protocol);
    advance(writer, 2);
    code_place(writer->code, &protocol);
    load(writer, BPF_B, 0); /* a leading zero may be left out */
    code_jump_if(writer->code, BPF_JSET, 1, &last_byte);
    pass_header(writer, 2, BPF_H, 0);
    struct label known = {0};
    code_jump(writer->code, &known);
    code_place(writer->code, &last_byte);
    pass_header(writer, 1, BPF_B, 0);
    code_place(writer->code, &known);
    go_on_if(writer, 0x21, ETH_P_IP, &other);
    go_on_if(writer, 0x57, ETH_P_IPV6, &other);
    go_on_if(writer, 0x281, ETH_P_MPLS_UC, &other);
    code_jump(writer->code, &writer->done);
    code_place(writer->code, &other);
}

/* In their usual order. Any other takes more rounds. */
static void pass_link_headers(struct writer *writer)
{
    static const struct {
        uint16_t type, length;
    } fixed[] = {{TYPE_FABRIC_PATH, 16}, {TYPE_VNTAG, 6},  {ETH_P_QINQ1, 4},  {ETH_P_8021AD, 4},
                 {ETH_P_8021Q, 4},       {ETH_P_8021Q, 4}, {ETH_P_8021AH, 18}};
    struct label ip = {0};
    pass_fixed(writer, ETH_P_TEB, ETH_HLEN);
    code_jump_if(writer->code, BPF_JEQ, ETH_P_IP, &ip);
    code_jump_if(writer->code, BPF_JEQ, ETH_P_IPV6, &ip);
    pass_macsec(writer);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        pass_fixed(writer, fixed[i].type, fixed[i].length);
    pass_snap(writer);
    pass_nsh(writer);
    pass_ppp(writer);
    pass_mpls(writer);
    code_place(writer->code, &ip);
}

static void note_addresses(struct writer *writer, uint32_t version, uint32_t header_length)
{
    need(writer, header_length);
    load(writer, BPF_B, 0);
    compute(writer, BPF_RSH, 4);
    code_jump_unless(writer->code, BPF_JEQ, version, &writer->done);
    keep(writer, IP_VERSION);
    code_add(writer->code, BPF_STX, IP_AT);
}

/*
 * Leaves the protocol in A. Only a first fragment shows what is inside, and all of them have to
 * meet, so each goes by its own addresses.
 */
static void pass_ip(struct writer *writer)
{
    enum { FRAGMENT_BITS = 0x3fff };
    struct label six = {0}, passed = {0};
    code_jump_unless(writer->code, BPF_JEQ, ETH_P_IP, &six);
    note_addresses(writer, 4, IPV4_HEADER);
    load(writer, BPF_H, 6);
    code_jump_if(writer->code, BPF_JSET, FRAGMENT_BITS, &writer->done);
    pass_measured(writer, (struct measured_header){.type_at = 9, .mask = 15, .unit = 4});
    code_jump(writer->code, &passed);

    code_place(writer->code, &six);
    code_jump_unless(writer->code, BPF_JEQ, ETH_P_IPV6, &writer->next_round);
    note_addresses(writer, 6, IPV6_HEADER);
    pass_header(writer, IPV6_HEADER, BPF_B, 6);
    for (unsigned i = 0; i < MOST_EXTENSIONS; i++) {
        struct label extension = {0};
        code_jump_if(writer->code, BPF_JEQ, IPPROTO_HOPOPTS, &extension);
        code_jump_if(writer->code, BPF_JEQ, IPPROTO_ROUTING, &extension);
        code_jump_unless(writer->code, BPF_JEQ, IPPROTO_DSTOPTS, &passed);
        code_place(writer->code, &extension);
        pass_measured(writer,
                      (struct measured_header){.length_at = 1, .mask = 0xff, .unit = 8, .more = 8});
    }
    code_place(writer->code, &passed);
}

static void pass_if_flag(struct writer *writer, uint32_t flag, uint32_t length)
{
    struct label absent = {0};
    recall(writer, FLAGS);
    code_jump_unless(writer->code, BPF_JSET, flag, &absent);
    advance(writer, length);
    code_place(writer->code, &absent);
}

static void pass_erspan(struct writer *writer)
{
    enum { HAS_SUBHEADER = 1, FRAME_KIND = 31 << 10, FRAME_IS_IP = 2 << 10 };
    struct label third = {0}, ethernet = {0};
    load(writer, BPF_B, 0);
    code_jump_if(writer->code, BPF_JGE, 0x20, &third);
    advance(writer, 8);
    code_jump(writer->code, &ethernet);
    code_place(writer->code, &third);
    pass_header(writer, 12, BPF_H, 10);
    keep(writer, FLAGS);
    pass_if_flag(writer, HAS_SUBHEADER, 8);
    recall(writer, FLAGS);
    compute(writer, BPF_AND, FRAME_KIND);
    code_jump_unless(writer->code, BPF_JEQ, FRAME_IS_IP, &ethernet);
    go_on_if_ip(writer, &writer->next_round);
    code_place(writer->code, &ethernet);
    go_on_with(writer, ETH_P_TEB, &writer->next_round);
}

static void pass_gre(struct writer *writer)
{
    enum { CHECKSUM = 0x8000, ROUTING = 0x4000, KEY = 0x2000, SEQUENCE = 0x1000, ACK = 0x80 };
    static const uint16_t fields[] = {CHECKSUM, KEY, SEQUENCE, ACK};
    struct label erspan = {0};
    load(writer, BPF_H, 0);
    code_jump_if(writer->code, BPF_JSET, ROUTING, &writer->done);
    keep(writer, FLAGS);
    pass_header(writer, 4, BPF_H, 2);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        pass_if_flag(writer, fields[i], 4);
    recall(writer, KEPT);
    code_jump_if(writer->code, BPF_JEQ, ETH_P_ERSPAN2, &erspan);
    code_jump_unless(writer->code, BPF_JEQ, ETH_P_ERSPAN, &writer->next_round);
    recall(writer, FLAGS);
    code_jump_if(writer->code, BPF_JSET, SEQUENCE, &erspan);
    go_on_with(writer, ETH_P_TEB, &writer->next_round); /* type I has no header */
    code_place(writer->code, &erspan);
    pass_erspan(writer);
}

/* Each of these begins at the UDP header, and goes to `other` if this is not its tunnel. */
static void pass_teredo(struct writer *writer, struct label *other)
{
    load(writer, BPF_B, UDP_HEADER);
    compute(writer, BPF_RSH, 4);
    code_jump_unless(writer->code, BPF_JEQ, 6, other);
    code_add(writer->code, BPF_STX, KEPT);
    load(writer, BPF_H, 4);
    keep(writer, FLAGS);
    load(writer, BPF_H, UDP_HEADER + 4);
    compute(writer, BPF_ADD, UDP_HEADER + IPV6_HEADER);
    code_add(writer->code, BPF_LDX | BPF_MEM, FLAGS);
    compute(writer, BPF_SUB | BPF_X, 0);
    code_add(writer->code, BPF_LDX | BPF_MEM, KEPT);
    code_jump_unless(writer->code, BPF_JEQ, 0, other); /* the packet has to fill the datagram */
    advance(writer, UDP_HEADER);
    go_on_with(writer, ETH_P_IPV6, &writer->next_round);
}

static void pass_geneve(struct writer *writer, struct label *other)
{
    load(writer, BPF_H, UDP_HEADER + 2);
    keep(writer, KEPT);
    load(writer, BPF_B, UDP_HEADER);
    code_jump_if(writer->code, BPF_JGT, 0x3f, other);
    compute(writer, BPF_LSH, 2);
    compute(writer, BPF_ADD, UDP_HEADER + 8);
    advance_by_result(writer);
    recall(writer, KEPT);
    code_jump(writer->code, &writer->next_round);
}

static void pass_vxlan(struct writer *writer, struct label *other)
{
    enum { VNI_PRESENT = 0x08 };
    load(writer, BPF_B, UDP_HEADER);
    code_jump_unless(writer->code, BPF_JSET, VNI_PRESENT, other);
    advance(writer, UDP_HEADER + 8);
    go_on_with(writer, ETH_P_TEB, &writer->next_round);
}

static void pass_gtp(struct writer *writer, struct label *other)
{
    enum { VERSION_AND_TYPE = 0xf0ff, USER_DATA = 0x30ff, OPTIONS = 7, EXTENDED = 4 };
    struct label inside = {0};
    load(writer, BPF_H, UDP_HEADER);
    compute(writer, BPF_AND, VERSION_AND_TYPE);
    code_jump_unless(writer->code, BPF_JEQ, USER_DATA, other);
    pass_header(writer, UDP_HEADER + 8, BPF_B, UDP_HEADER);
    code_jump_unless(writer->code, BPF_JSET, OPTIONS, &inside);
    keep(writer, FLAGS);
    advance(writer, 4);
    recall(writer, FLAGS);
    code_jump_unless(writer->code, BPF_JSET, EXTENDED, &inside);
    for (unsigned i = 0; i <= MOST_EXTENSIONS; i++) {
        load(writer, BPF_B, UINT32_MAX); /* the byte before names the next extension */
        code_jump_if(writer->code, BPF_JEQ, 0, &inside);
        load(writer, BPF_B, 0);
        compute(writer, BPF_LSH, 2);
        advance_by_result(writer);
    }
    code_place(writer->code, &inside);
    go_on_if_ip(writer, &writer->next_round);
    code_jump(writer->code, &writer->done);
}

static void jump_if_port_listed(struct writer *writer, enum udp_tunnel tunnel, struct label *listed)
{
    const uint8_t *tunnels = writer->ports->tunnels;
    for (uint32_t first = 0, end = 1; first <= UINT16_MAX; first = end++) {
        if (!(tunnels[first] & tunnel))
            continue;
        while (end <= UINT16_MAX && tunnels[end] & tunnel)
            end++;
        for (uint32_t port_at = 0; port_at <= 2; port_at += 2) {
            load(writer, BPF_H, port_at);
            compute(writer, BPF_SUB, first);
            code_jump_unless(writer->code, BPF_JGE, end - first, listed);
        }
    }
}

/* TZSP, CAPWAP and L2TP carry both directions between the same two ends, so those decide. */
static void pass_udp(struct writer *writer)
{
    static const struct {
        enum udp_tunnel tunnel;
        void (*pass)(struct writer *writer, struct label *other);
    } kinds[] = {{UDP_TEREDO, pass_teredo},
                 {UDP_GENEVE, pass_geneve},
                 {UDP_VXLAN, pass_vxlan},
                 {UDP_GTP, pass_gtp}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct label listed = {0}, other = {0};
        jump_if_port_listed(writer, kinds[i].tunnel, &listed);
        code_jump(writer->code, &other);
        code_place(writer->code, &listed);
        kinds[i].pass(writer, &other);
        code_place(writer->code, &other);
    }
    code_jump(writer->code, &writer->done);
}

static void pass_tunnel(struct writer *writer)
{
    struct label gre = {0};
    code_jump_if(writer->code, BPF_JEQ, IPPROTO_TCP, &writer->done);
    go_on_if(writer, IPPROTO_IPIP, ETH_P_IP, &writer->next_round);
    go_on_if(writer, IPPROTO_IPV6, ETH_P_IPV6, &writer->next_round);
    keep(writer, KEPT);
    need(writer, 4 + IPV4_HEADER);
    recall(writer, KEPT);
    code_jump_if(writer->code, BPF_JEQ, IPPROTO_GRE, &gre);
    code_jump_unless(writer->code, BPF_JEQ, IPPROTO_UDP, &writer->done);
    need(writer, UDP_HEADER + 8 + IPV4_HEADER);
    pass_udp(writer);
    code_place(writer->code, &gre);
    pass_gre(writer);
}

/* Multiplying carries each bit upward, and the shift brings it down again. Overwrites X. */
static void stir(struct writer *writer)
{
    compute(writer, BPF_MUL, GOLDEN_RATIO);
    code_add(writer->code, BPF_MISC | BPF_TAX, 0);
    compute(writer, BPF_RSH, 15);
    compute(writer, BPF_XOR | BPF_X, 0);
}

static void hash_address(struct writer *writer, uint32_t offset, uint32_t length)
{
    code_add(writer->code, BPF_LDX | BPF_MEM, IP_AT);
    load(writer, BPF_W, offset);
    for (uint32_t at = 4; at < length; at += 4) {
        compute(writer, BPF_MUL, GOLDEN_RATIO);
        keep(writer, KEPT);
        load(writer, BPF_W, offset + at);
        code_add(writer->code, BPF_LDX | BPF_MEM, KEPT);
        compute(writer, BPF_ADD | BPF_X, 0);
        code_add(writer->code, BPF_LDX | BPF_MEM, IP_AT);
    }
    stir(writer);
}

static void return_hash(struct writer *writer, uint32_t version, uint32_t offset, uint32_t length)
{
    struct label other = {0};
    code_jump_unless(writer->code, BPF_JEQ, version, &other);
    hash_address(writer, offset, length);
    keep(writer, SOURCE_HASH);
    hash_address(writer, offset + length, length);
    code_add(writer->code, BPF_LDX | BPF_MEM, SOURCE_HASH);
    compute(writer, BPF_ADD | BPF_X, 0);
    stir(writer);
    code_add(writer->code, BPF_RET | BPF_A, 0);
    code_place(writer->code, &other);
}

/*
 * A received packet begins after its link header and outer tag, and a sent one before them. Loads
 * from SKF_NET_OFF would serve both, but do not reach bytes that a driver left in pages.
 */
static void find_start(struct writer *writer, bool ethernet)
{
    struct label received = {0}, start = {0};
    code_add(writer->code, BPF_LDX | BPF_IMM, 0);
    for (enum cell cell = 0; cell < CELLS; cell++)
        code_add(writer->code, BPF_STX, cell);
    code_load_ancillary(writer->code, SKF_AD_PKTTYPE);
    code_jump_unless(writer->code, BPF_JEQ, PACKET_OUTGOING, &received);
    if (ethernet)
        go_on_with(writer, ETH_P_TEB, &start);
    else
        code_add(writer->code, BPF_LDX | BPF_IMM, (uint32_t)SKF_NET_OFF);
    code_place(writer->code, &received);
    code_load_ancillary(writer->code, SKF_AD_PROTOCOL);
    code_place(writer->code, &start);
}

bool fanout_write_program(bpf_code *code, bool ethernet, const struct tunnel_ports *ports,
                          struct error *error)
{
    struct writer writer = {.code = code, .ports = ports};
    find_start(&writer, ethernet);
    unsigned rounds = 0;
    for (size_t size = 0;
         rounds < MOST_ROUNDS && code->count + size + ROOM_FOR_THE_HASH <= BPF_MAXINSNS; rounds++) {
        size_t start = code->count;
        pass_link_headers(&writer);
        pass_ip(&writer);
        if (ports)
            pass_tunnel(&writer);
        else
            code_jump(code, &writer.done);
        code_place(code, &writer.next_round);
        size = code->count - start;
    }
    code_place(code, &writer.done);
    recall(&writer, IP_VERSION);
    return_hash(&writer, 4, 12, 4);
    return_hash(&writer, 6, 8, 16);
    code_add(code, BPF_RET | BPF_K, 0);
    return rounds >= FEWEST_ROUNDS ||
           error_set(error, "the decoder settings list too many ports for the fan-out program; "
                            "use ranges, or --capture afpacket");
}
