#include "link.h"

#include <pcap/pcap.h>

static const struct {
    uint16_t number;
    enum link_type link;
} links[] = {
    {0, LINK_LOOPBACK}, {1, LINK_ETHERNET}, {9, LINK_PPP},      {12, LINK_RAW_IP},
    {14, LINK_RAW_IP},  {50, LINK_PPP},     {101, LINK_RAW_IP}, {108, LINK_LOOPBACK},
    {113, LINK_COOKED}, {228, LINK_RAW_IP}, {229, LINK_RAW_IP}, {276, LINK_COOKED2},
    {104, LINK_HDLC},   {112, LINK_HDLC},   {105, LINK_WIFI},   {127, LINK_RADIOTAP},
    {192, LINK_PPI},    {239, LINK_NFLOG},  {117, LINK_PFLOG},
};

bool link_from_number(uint32_t number, uint8_t *link)
{
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        if (links[i].number == number) {
            *link = (uint8_t)links[i].link;
            return true;
        }
    }
    return false;
}

bool link_refuse(uint32_t number, struct error *error)
{
    const char *name = pcap_datalink_val_to_description((int)number);
    return error_set(
        error,
        "link type %u (%s) is not supported; Sounder reads Ethernet, raw IP, "
        "BSD loopback, Linux cooked, PPP, Cisco HDLC, 802.11, radiotap, PPI, NFLOG and pflog",
        number, name ? name : "unknown");
}
