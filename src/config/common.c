#include "sounder/common_settings.h"

const struct setting_row common_rows[] = {
    [COMMON_RULE_FILES] =
        {"rule-files", SETTING_LIST, NULL,
         .help = "The rules to load when there is no `-S`. Without it, the installed starter set"},
    [COMMON_RULE_PATH] = {"default-rule-path", SETTING_TEXT, NULL,
                          .help = "The folder that relative `rule-files` are in"},
    [COMMON_ADDRESS_GROUPS] =
        {"vars.address-groups", SETTING_LIST, NULL,
         .help =
             "Address variables. The usual ones are built in, with private networks as `HOME_NET`"},
    [COMMON_PORT_GROUPS] = {"vars.port-groups", SETTING_LIST, NULL,
                            .help = "Port variables. The usual ones are built in"},
    [COMMON_BPF_FILTER] = {"bpf-filter", SETTING_TEXT, NULL,
                           .help = "The capture filter, when the command line has none"},
    [COMMON_MEMORY] =
        {"memory", SETTING_SIZE, NULL,
         .help = "One budget that sets every `memcap` and `queue-size`, as `--memory` does"},
    [COMMON_VLAN_TRACKING] =
        {"vlan.use-for-tracking", SETTING_BOOL, "no",
         .help = "Tell flows apart by VLAN and VNI. With `suricata-version`, the default is `yes`"},
    [COMMON_STATS_INTERVAL] = {"stats.interval", SETTING_NUMBER, "8",
                               "Seconds between two `stats` events", .least = 1,
                               .most = UINT32_MAX},
    [COMMON_FANOUT_ENTERS_TUNNELS] =
        {"capture.fanout-enters-tunnels", SETTING_BOOL, "yes",
         .help = "Under fan-out, deal tunnelled packets by their inner addresses"},
    [COMMON_SECCOMP] =
        {"security.seccomp", SETTING_SWITCH, "yes",
         "Refuse a live sensor the system calls that it does not need. `kill` ends it instead",
         .choices = (const char *const[]){"kill", NULL}},
    [COMMON_OUTPUTS] =
        {"outputs", SETTING_LIST, NULL,
         .help = "The [outputs](outputs.md). Without it, alerts go to `eve.json` and `fast.log`"},
    [COMMON_SURICATA_VERSION] =
        {"suricata-version", SETTING_TEXT, NULL,
         .help = "With 8.0 or later, events have the formats of Suricata 8. Otherwise those of 7. "
                 "Any version also makes [flows](compatibility.md#flows) follow Suricata's"},
    {0},
};

const struct setting_table common_settings = {"", common_rows};

unsigned settings_suricata_version(const struct setting *root)
{
    const char *text = setting_read_text(root, &common_rows[COMMON_SURICATA_VERSION]);
    struct slice rest = slice_of_string(text ? text : "");
    uint64_t major = 0;
    return slice_to_number(slice_split(&rest, '.'), 10, &major) && major <= UINT8_MAX
               ? (unsigned)major
               : 0;
}

bool settings_follow_suricata(const struct setting *root)
{
    return setting_read_text(root, &common_rows[COMMON_SURICATA_VERSION]);
}

bool setting_read_contrary_bool(const struct setting *root, const struct setting_row *row,
                                bool *value, struct error *error)
{
    if (!setting_read_bool(root, row, value, error))
        return false;
    if (!setting_text(setting_at(root, row)) && settings_follow_suricata(root))
        *value = !*value;
    return true;
}
