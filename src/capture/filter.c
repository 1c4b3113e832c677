#include "filter.h"

#include "sounder/packet.h"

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

bool filter_prepare(struct filter *filter, uint8_t link, struct error *error)
{
    struct bpf_program *program = &filter->programs[link];
    if (program->bf_insns)
        return true;
    pcap_t *compiler = pcap_open_dead(datalinks[link], SNAP_LENGTH);
    if (!compiler)
        return error_set(error, "out of memory");
    bool compiled = filter_compile(compiler, filter->expression, program, error);
    pcap_close(compiler);
    return compiled;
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
        if (bpf_filter(filter->programs[link].bf_insns, bytes.data, frame->wire_length,
                       (uint32_t)bytes.length))
            frames[kept++] = *frame;
    }
    *count = kept;
    return true;
}

void filter_free(struct filter *filter)
{
    for (size_t link = 0; link < LINK_TYPES; link++)
        pcap_freecode(&filter->programs[link]);
}
