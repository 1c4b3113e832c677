/* What is known of Suricata's keys that have no row. A key stays here when it gets one. */
#include "sounder/catalog.h"

/* They tune its tables, threads and matchers, or its ways to capture that no flag here selects. */
static const char irrelevant[] =
    "host-mode max-pending-packets default-packet-size autofp-scheduler "
    "mpm-algo spm-algo luajit profiling coredump "
    "dpdk|napatech|netmap|pfring|nflog|ipfw "
    "af-packet.*.cluster-id|defrag|use-mmap|mmap-locked|tpacket-v3|buffer-size "
    "af-packet.*.use-emergency-flush|v2-block-size "
    "af-xdp.*.threads|mem-unaligned|enable-busy-poll|busy-poll-time|busy-poll-budget "
    "af-xdp.*.gro-flush-timeout|napi-defer-hard-irq pcap.*.threads pcap-file.buffer-size "
    "defrag.hash-size|trackers|max-frags|prealloc host.hash-size|prealloc "
    "ippair.hash-size|prealloc "
    "flow.hash-size|prealloc|emergency-recovery|managers|recyclers "
    "flow-timeouts.default|tcp|udp|icmp.bypassed|emergency-bypassed "
    "flow-timeouts.default|tcp|udp|icmp.emergency-new|emergency-established|emergency-closed "
    "stream.memcap|prealloc-sessions "
    "stream.reassembly.toserver-chunk-size|toclient-chunk-size|segment-prealloc "
    "stream.reassembly.randomize-chunk-size|randomize-chunk-range "
    "detect.profile|custom-values|grouping|prefilter|profiling|thresholds "
    "detect.sgh-mpm-context|sgh-mpm-caching|sgh-mpm-caching-path|inspection-recursion-limit "
    "pcre.match-limit-recursion asn1-max-frames "
    "threading.detect-thread-ratio|stack-size|autopin "
    "threading.cpu-affinity.management-cpu-set|receive-cpu-set|verdict-cpu-set "
    "threading.cpu-affinity.*.management-cpu-set|receive-cpu-set|verdict-cpu-set "
    "threading.cpu-affinity.worker-cpu-set.mode|prio "
    "threading.cpu-affinity.*.worker-cpu-set.mode|prio";

static const char features[] =
    "firewall multi-detect plugins heartbeat reference-config-file "
    "engine.init-failure-fatal datasets.defaults|limits|rules "
    "security.landlock|limit-noproc|lua "
    "pcap-file.checksum-checks af-packet|pcap.*.checksum-checks "
    "af-packet.*.bypass|ebpf-filter-file|xdp-filter-file "
    "logging.stacktrace-on-signal "
    "outputs.*.alert-debug|http-body-data|http-log|lua|tcp-data|tls-log "
    "outputs.*.eve-log.threaded|suricata-version "
    "outputs.*.eve-log.types.*.frame|metadata "
    "outputs.*.eve-log.types.*.anomaly.packethdr "
    "outputs.*.eve-log.types.*.stats.threads|deltas "
    "app-layer.protocols.smtp.raw-extraction app-layer.protocols.smtp.mime.body-md5|extract-urls "
    "app-layer.protocols.http.libhtp.server-config "
    "app-layer.protocols.http.libhtp.default-config.http-body-inline|swf-decompression";

static const struct setting_row fixed[] = {
    {"af-packet.*.cluster-type", SETTING_FIXED, "cluster_flow",
     .help = "A flow always stays whole. `capture.method: fanout` gives each worker a socket"},
    {"livedev.use-for-tracking", SETTING_FIXED, "no",
     .help = "A flow may come on several interfaces, as from the two sides of a tap"},
    {"stream.inline", SETTING_FIXED, "auto",
     .help = "Streams are guarded when packets get verdicts"},
    {"legacy.uricontent", SETTING_FIXED, "enabled", .help = "Rules may use `uricontent`"},
    {"outputs.*.eve-log.types.*.stats.totals", SETTING_FIXED, "yes",
     .help = "Counters are totals over all threads"},
    {"detect.guess-applayer-tx", SETTING_FIXED, "yes",
     .help = "A raw rule's alert describes the transaction in its packet"},
    {"stream.reassembly.urgent.policy", SETTING_FIXED, "inline",
     .help = "Urgent data stays in the stream"},
    {"app-layer.protocols.http.libhtp.default-config.response-body-decompress-layer-limit",
     SETTING_FIXED, "3", .help = "Three stacked encodings are undone"},
    {"app-layer.protocols.smtp.mime.decode-mime", SETTING_FIXED, "yes", .help = "Mail is decoded"},
    {"app-layer.protocols.smtp.mime.decode-base64", SETTING_FIXED, "yes",
     .help = "Mail is decoded"},
    {"app-layer.protocols.smtp.mime.decode-quoted-printable", SETTING_FIXED, "yes",
     .help = "Mail is decoded"},
    {0},
};

void catalog_add_suricata(struct catalog *catalog)
{
    catalog_begin_section(catalog, "Keys with one value");
    catalog_add(catalog, (struct setting_table){"", fixed});
    catalog_add_irrelevant(catalog, irrelevant);
    catalog_add_features(catalog, features);
}
