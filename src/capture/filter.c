#include "filter.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "sounder/packet.h"
#include "tags.h"

/*
 * Filters start behind some headers. The meaning of loopback's and pflog's depends on the host that
 * wrote them, and libpcap cannot look behind NFLOG's, or behind PPI's for anything but 802.11.
 */
static const int datalinks[LINK_TYPES] = {
    [LINK_ETHERNET] = DLT_EN10MB,
    [LINK_RAW_IP] = DLT_RAW,
    [LINK_LOOPBACK] = DLT_RAW,
    [LINK_COOKED] = DLT_LINUX_SLL,
    [LINK_COOKED2] = DLT_LINUX_SLL2,
    [LINK_PPP] = DLT_PPP,
    [LINK_HDLC] = DLT_C_HDLC,
    [LINK_WIFI] = DLT_IEEE802_11,
    [LINK_RADIOTAP] = DLT_IEEE802_11_RADIO,
    [LINK_PPI] = DLT_IEEE802_11,
    [LINK_NFLOG] = DLT_RAW,
    [LINK_PFLOG] = DLT_RAW,
};

bool filter_compile(pcap_t *handle, const char *expression, struct bpf_program *program,
                    struct error *error)
{
    return pcap_compile(handle, program, expression, 1, PCAP_NETMASK_UNKNOWN) == 0 ||
           error_set(error, "BPF filter \"%.200s\" on %s: %s; see `man pcap-filter`", expression,
                     pcap_datalink_val_to_description(pcap_datalink(handle)), pcap_geterr(handle));
}

static bool compile_for(const char *expression, uint8_t link, enum filter_place place,
                        bpf_code *code, struct error *error)
{
    pcap_t *compiler = pcap_open_dead(datalinks[link], SNAP_LENGTH);
    if (!compiler)
        return error_set(error, "out of memory");
    struct bpf_program program;
    bool compiled = filter_compile(compiler, expression, &program, error);
    pcap_close(compiler);
    if (!compiled)
        return false;
    if (link == LINK_ETHERNET)
        tags_rewrite_filter(expression, &program, place, code);
    else
        code_add_compiled(code, &program);
    pcap_freecode(&program);
    return true;
}

/* Outside the kernel, such a load would reject every packet. */
static bool asks_the_kernel(const bpf_code *code)
{
    for (const struct sock_filter *step = code->items; step < code->items + code->count; step++)
        if (BPF_CLASS(step->code) == BPF_LD && BPF_MODE(step->code) == BPF_ABS &&
            step->k >= (uint32_t)SKF_AD_OFF)
            return true;
    return false;
}

bool filter_prepare(struct filter *filter, uint8_t link, struct error *error)
{
    bpf_code *code = &filter->programs[link];
    if (code->count)
        return true;
    if (!compile_for(filter->expression, link, FILTER_IN_PROCESS, code, error))
        return false;
    if (!asks_the_kernel(code))
        return true;
    code->count = 0;
    return error_set(error,
                     "BPF filter \"%.200s\": these frames do not tell their direction or "
                     "interface; leave out inbound, outbound and ifindex",
                     filter->expression);
}

static bool attach(const char *expression, const bpf_code *before, uint8_t link,
                   enum filter_place place, int socket, struct error *error)
{
    bpf_code code = {0};
    for (size_t i = 0; i < before->count; i++)
        *ARRAY_PUSH(&code) = before->items[i];
    if (!expression)
        code_add(&code, BPF_RET | BPF_K, SNAP_LENGTH);
    bool attached = (!expression || compile_for(expression, link, place, &code, error)) &&
                    (code_attach(&code, socket, SOL_SOCKET, SO_ATTACH_FILTER) ||
                     error_set(error,
                               "cannot hand the filter to the kernel (is it too long for "
                               "net.core.optmem_max?): %s",
                               strerror(errno)));
    free(code.items);
    return attached;
}

bool filter_attach(const char *expression, const bpf_code *before, uint8_t link, int socket,
                   struct error *error)
{
    if (attach(expression, before, link, FILTER_IN_KERNEL, socket, error))
        return true;
    if (!attach(expression, before, link, FILTER_IN_KERNEL_SHORT, socket, error))
        return false;
    log_warning("the filter is so long that it looks past only one VLAN tag");
    return true;
}

bool filter_passes(const struct filter *filter, uint8_t link, struct slice bytes,
                   uint32_t wire_length)
{
    return bpf_filter((const struct bpf_insn *)filter->programs[link].items, bytes.data,
                      wire_length, (uint32_t)bytes.length);
}

bool filter_check(struct filter *filter, struct error *error)
{
    /* Ethernet comes last, so that the error is about it. */
    for (int link = LINK_TYPES - 1; link >= LINK_ETHERNET; link--)
        if (filter_prepare(filter, (uint8_t)link, error))
            return true;
    return false;
}

bool filter_apply(struct filter *filter, struct frame *frames, size_t *count, struct error *error)
{
    size_t kept = 0;
    for (const struct frame *frame = frames; frame < frames + *count; frame++) {
        struct slice bytes = slice_of(frame->data, frame->length);
        uint8_t link = link_skip_preamble(frame->link, &bytes);
        if (!filter_prepare(filter, link, error))
            return false;
        if (filter_passes(filter, link, bytes, frame->wire_length))
            frames[kept++] = *frame;
    }
    *count = kept;
    return true;
}

void filter_free(struct filter *filter)
{
    for (size_t link = 0; link < LINK_TYPES; link++)
        free(filter->programs[link].items);
}
