/* Signs, in the counters, that the sensor does not see what its owner thinks it sees. */
#include "sounder/daemon.h"

static const struct hint {
    enum counter part, whole;
    uint64_t least_whole; /* a smaller sample says nothing */
    unsigned from_percent, to_percent;
    const char *advice;
} hints[] = {
    {COUNTER_FLOWS_HOME_NET, COUNTER_FLOWS, 10, 0, 4,
     "almost no traffic touches HOME_NET, so most rules cannot match; name your networks with "
     "--set vars.address-groups.HOME_NET=..."},
    {COUNTER_TCP_ONE_SIDED, COUNTER_TCP_SESSIONS, 5, 80, 100,
     "most TCP connections are seen in one direction only; mirror both directions, or give each "
     "side of a tap its own -i"},
    {COUNTER_PACKETS_CUT, COUNTER_FRAMES, 20, 5, 100,
     "many packets were cut by a snap length, which hides their ends from the rules; capture whole "
     "packets (tcpdump -s 0)"},
    /* If every packet comes twice, half of the segments repeat another. */
    {COUNTER_TCP_RETRANSMISSIONS, COUNTER_TCP_SEGMENTS, 20, 35, 100,
     "most packets arrive twice, which doubles the load; mirror each packet at one point only"},
    {COUNTER_BAD_CHECKSUM, COUNTER_FRAMES, 20, 50, 100,
     "most checksums are wrong, as on a host that leaves them to its card; -k none stops checking "
     "them"},
    {COUNTER_IEEE80211_PROTECTED, COUNTER_DECODER_IEEE80211, 10, 20, 100,
     "much of the 802.11 traffic is encrypted, which hides it from the rules; mirror the wired "
     "side of the access points"},
    {COUNTER_MACSEC_ENCRYPTED, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic is encrypted MACsec, which hides it from the rules; mirror it where it "
     "is in the clear"},
    {COUNTER_DECODER_ESP, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic is IPsec ESP, which hides it from the rules; mirror the inner side of "
     "the VPN gateway"},
    {COUNTER_DECODER_ESP_IN_UDP, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic is IPsec ESP in UDP, which hides it from the rules; mirror the inner "
     "side of the VPN gateway"},
    {COUNTER_CAPWAP_ENCRYPTED, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic is CAPWAP in DTLS, which hides it from the rules; mirror the wired side "
     "of the wireless controller"},
    {COUNTER_CAPWAP_FRAGMENTS, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic is CAPWAP fragments, which Sounder does not put together; mirror the "
     "wired side of the wireless controller"},
    {COUNTER_VXLAN_UNLISTED_PORT, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic looks like VXLAN that is not opened; enable decoder.vxlan and add the "
     "port (Linux uses 8472) to decoder.vxlan.ports"},
    {COUNTER_GENEVE_UNLISTED_PORT, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic looks like Geneve that is not opened; enable decoder.geneve and add the "
     "port to decoder.geneve.ports"},
    {COUNTER_GRE_UNKNOWN_TYPE, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic is GRE of a protocol type that Sounder cannot open; have the mirror send "
     "ERSPAN or plain Ethernet"},
    {COUNTER_DECODER_UNKNOWN_ETHERTYPE, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic has an EtherType that Sounder cannot open; `tcpdump -e` shows which, and "
     "the mirror may be able to strip it"},
    {COUNTER_DECODER_UNKNOWN_LINK_TYPE, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic is PPI, TZSP or CAPWAP around a link type that Sounder cannot open; have "
     "the mirror send Ethernet or 802.11"},
    {COUNTER_MPLS_UNKNOWN_PAYLOAD_TYPE, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic is MPLS with a payload that Sounder cannot tell; turn on the control "
     "word of the pseudowires"},
    {COUNTER_GTP_UNKNOWN_PAYLOAD, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic is GTP-U around something other than IP, which Sounder cannot open; "
     "mirror it behind the gateway"},
    {COUNTER_L2TP_UNKNOWN_PAYLOAD, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic is L2TPv3 with a payload that Sounder cannot tell; mirror it outside the "
     "tunnel"},
    {COUNTER_PPP_UNOPENED, COUNTER_FRAMES, 10, 20, 100,
     "much of the traffic is compressed, encrypted or multilink PPP, which Sounder cannot open; "
     "mirror it outside the tunnel"},
};

_Static_assert(COUNT_OF(hints) == HINTS, "HINTS counts the rows");

const char *hint_for(unsigned hint, const struct counters *counters)
{
    const struct hint *row = &hints[hint];
    uint64_t part = counter_value(counters, row->part), whole = counter_value(counters, row->whole);
    if (whole < row->least_whole)
        return NULL;
    uint64_t percent = 100 * MIN_OF(part, whole) / whole;
    return percent >= row->from_percent && percent <= row->to_percent ? row->advice : NULL;
}
