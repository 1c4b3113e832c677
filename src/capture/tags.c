#include "tags.h"

#include <linux/if_ether.h>
#include <string.h>

enum { TAG = 4, TYPE_AT = 2 * ETH_ALEN, MOST_TAGS = 2 };

static bool loads_length(const struct sock_filter *step)
{
    return BPF_CLASS(step->code) <= BPF_LDX && BPF_MODE(step->code) == BPF_LEN;
}

/* libpcap writes each cell before it reads it, so the stores tell which ones it uses. */
static uint32_t find_free_cell(const struct bpf_program *compiled)
{
    uint32_t used = 0;
    for (size_t i = 0; i < compiled->bf_len; i++)
        if (compiled->bf_insns[i].code == BPF_ST || compiled->bf_insns[i].code == BPF_STX)
            used |= 1U << compiled->bf_insns[i].k;
    return (uint32_t)__builtin_ctz(~used);
}

/* `shift` is how much later than the program expects the bytes behind the addresses lie. */
static void shift_load(struct sock_filter *load, int shift)
{
    unsigned mode = BPF_MODE(load->code);
    bool absolute = mode == BPF_ABS;
    if (!(absolute || mode == BPF_IND || mode == BPF_MSH) || load->k >= (uint32_t)SKF_AD_OFF ||
        (absolute && load->k < TYPE_AT))
        return;
    bool of_missing_tag = shift < 0 && absolute && BPF_SIZE(load->code) == BPF_H;
    if (of_missing_tag && load->k == TYPE_AT)
        load->k = (uint32_t)(SKF_AD_OFF + SKF_AD_VLAN_TPID);
    else if (of_missing_tag && load->k == TYPE_AT + 2)
        load->k = (uint32_t)(SKF_AD_OFF + SKF_AD_VLAN_TAG);
    else
        load->k += (uint32_t)shift;
}

/* Each step stays one step, so the jumps stay right. That is why the length waits in a cell. */
static void add_shifted(bpf_code *code, const struct bpf_program *compiled, int shift)
{
    uint32_t cell = find_free_cell(compiled);
    bool moves_length = shift && cell < BPF_MEMWORDS;
    if (moves_length) {
        code_add(code, BPF_LD | BPF_LEN, 0);
        code_add(code, BPF_ALU | BPF_SUB, (uint32_t)shift);
        code_add(code, BPF_ST, cell);
    }
    size_t start = code->count;
    code_add_compiled(code, compiled);
    for (struct sock_filter *step = code->items + start; step < code->items + code->count; step++) {
        if (moves_length && loads_length(step))
            *step = (struct sock_filter){.code = BPF_CLASS(step->code) | BPF_MEM, .k = cell};
        else if (BPF_CLASS(step->code) <= BPF_LDX)
            shift_load(step, shift);
    }
}

static void look_past_tags(bpf_code *code, const struct bpf_program *compiled, int most)
{
    static const uint16_t types[] = {ETH_P_8021Q, ETH_P_8021AD, ETH_P_QINQ1};
    for (int tags = 0; tags < most; tags++) {
        struct label tagged = {0};
        code_add(code, BPF_LD | BPF_H | BPF_ABS, (uint32_t)(TYPE_AT + tags * TAG));
        for (size_t i = 0; i < COUNT_OF(types); i++)
            code_jump_if(code, BPF_JEQ, types[i], &tagged);
        add_shifted(code, compiled, tags * TAG);
        code_place(code, &tagged);
    }
    add_shifted(code, compiled, most * TAG);
}

static void put_tag_back(bpf_code *code, const struct bpf_program *compiled)
{
    struct label taken_off = {0};
    code_load_ancillary(code, SKF_AD_VLAN_TAG_PRESENT);
    code_jump_unless(code, BPF_JEQ, 0, &taken_off);
    add_shifted(code, compiled, 0);
    code_place(code, &taken_off);
    add_shifted(code, compiled, -TAG);
}

void tags_rewrite_filter(const char *expression, const struct bpf_program *compiled,
                         enum filter_place place, bpf_code *code)
{
    static const int tags_left[] = {[FILTER_IN_PROCESS] = MOST_TAGS,
                                    [FILTER_IN_KERNEL] = MOST_TAGS - 1,
                                    [FILTER_IN_KERNEL_SHORT] = 0};
    if (!strstr(expression, "vlan"))
        look_past_tags(code, compiled, tags_left[place]);
    else if (place != FILTER_IN_PROCESS)
        put_tag_back(code, compiled);
    else
        add_shifted(code, compiled, 0);
}
