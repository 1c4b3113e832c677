/* The rows of the settings that more than one module reads. They are read under the root. */
#pragma once

#include "sounder/settings.h"

enum {
    COMMON_RULE_FILES,
    COMMON_RULE_PATH,
    COMMON_ADDRESS_GROUPS,
    COMMON_PORT_GROUPS,
    COMMON_BPF_FILTER,
    COMMON_MEMORY,
    COMMON_VLAN_TRACKING,
    COMMON_STATS_INTERVAL,
    COMMON_FANOUT_ENTERS_TUNNELS,
    COMMON_SECCOMP,
    COMMON_OUTPUTS,
    COMMON_SURICATA_VERSION,
};

extern const struct setting_row common_rows[];

/* Whether `suricata-version` is set, which asks for Suricata's behaviour where ours differs. */
bool settings_follow_suricata(const struct setting *root);
/* Its first number, or 0. */
unsigned settings_suricata_version(const struct setting *root);
/* For a row whose default is the opposite of Suricata's. */
bool setting_read_contrary_bool(const struct setting *root, const struct setting_row *row,
                                bool *value, struct error *error);
