#include "assembler.h"

#include <sys/socket.h>

void code_add(bpf_code *code, uint16_t operation, uint32_t operand)
{
    *ARRAY_PUSH(code) = (struct sock_filter){.code = operation, .k = operand};
}

void code_add_compiled(bpf_code *code, const struct bpf_program *compiled)
{
    for (size_t i = 0; i < compiled->bf_len; i++) {
        const struct bpf_insn *step = &compiled->bf_insns[i];
        *ARRAY_PUSH(code) = (struct sock_filter){step->code, step->jt, step->jf, step->k};
    }
}

void code_load_ancillary(bpf_code *code, int what)
{
    code_add(code, BPF_LD | BPF_ABS, (uint32_t)(SKF_AD_OFF + what));
}

void code_jump(bpf_code *code, struct label *label)
{
    code_add(code, BPF_JMP | BPF_JA, label->last_jump);
    label->last_jump = (uint32_t)code->count;
}

/* A test itself jumps at most 255 places, so it only steps over a jump that has no such limit. */
void code_jump_if(bpf_code *code, uint16_t test, uint32_t operand, struct label *label)
{
    *ARRAY_PUSH(code) = (struct sock_filter){.code = BPF_JMP | test, .jf = 1, .k = operand};
    code_jump(code, label);
}

void code_jump_unless(bpf_code *code, uint16_t test, uint32_t operand, struct label *label)
{
    *ARRAY_PUSH(code) = (struct sock_filter){.code = BPF_JMP | test, .jt = 1, .k = operand};
    code_jump(code, label);
}

void code_place(bpf_code *code, struct label *label)
{
    while (label->last_jump) {
        struct sock_filter *jump = &code->items[label->last_jump - 1];
        uint32_t distance = (uint32_t)code->count - label->last_jump;
        label->last_jump = jump->k;
        jump->k = distance;
    }
}

bool code_attach(const bpf_code *code, int socket, int level, int option)
{
    struct sock_fprog program = {(uint16_t)MIN_OF(code->count, UINT16_MAX), code->items};
    return setsockopt(socket, level, option, &program, sizeof program) == 0;
}
