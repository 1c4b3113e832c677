#include <ctype.h>
#include <stdlib.h>

#include "file/types.h"
#include "sounder/common_settings.h"
#include "sounder/proto.h"

enum { ENABLED, PORTS, UDP_PORTS, TCP_PORTS };

static const struct setting_row protocol_rows[] = {
    [ENABLED] = {"enabled", SETTING_SWITCH, "yes",
                 "Off by default for pgsql, dnp3, enip and modbus. "
                 "A protocol that is off is still parsed if a rule can use no other. "
                 "One that is `detection-only` is just recognised, but is parsed for a rule unless "
                 "`suricata-version` is 8 or more",
                 .choices = (const char *const[]){"detection-only", NULL}},
    [PORTS] = {"detection-ports", SETTING_LIST, NULL,
               .help =
                   "Under `dp` or `sp`, up to 15 ports or ranges that count as the protocol's "
                   "usual port when it is [recognised](architecture.md#recognising-a-protocol)"},
    [UDP_PORTS] = {"udp.detection-ports", SETTING_LIST, NULL, .help = "The same, for UDP alone"},
    [TCP_PORTS] = {"tcp.detection-ports", SETTING_LIST, NULL, .help = "The same, for TCP alone"},
    {"tcp.enabled", SETTING_FIXED, "yes", .help = "A protocol is on or off as a whole"},
    {"udp.enabled", SETTING_FIXED, "yes", .help = "The same"},
    {0},
};

const struct setting_table protocol_settings = {"app-layer.protocols.*", protocol_rows};

enum { REACH };

static const struct setting_row rows[] = {
    [REACH] = {"detect.reach", SETTING_SIZE, "1mb",
               .help = "The longest match that a stream or a file keeps bytes for, from 8 KB to 64 "
                       "MB: see [reach](architecture.md#reach)"},
    {0},
};

const struct setting_table reach_settings = {"", rows};

bool own_numbers_read(uint64_t *own, const struct setting_row *row, const struct setting *node,
                      struct error *error)
{
    for (; row->key && (row->type == SETTING_NUMBER || row->type == SETTING_SIZE); row++)
        if (!setting_read_number(node, row, own++, error))
            return false;
    return true;
}

static void read_ports(struct proto_config *config, enum app app, const struct setting *node,
                       const struct setting *root)
{
    const struct protocol *protocol = protocol_table[app];
    struct listed_ports both = {0};
    listed_ports_add(&both, setting_at(node, &protocol_rows[PORTS]), root, protocol->setting,
                     protocol->usual_port);
    for (unsigned tcp = 0; tcp < 2; tcp++) {
        struct listed_ports *ports = &config->listed_ports[app][tcp];
        *ports = both;
        listed_ports_add(ports, setting_at(node, &protocol_rows[UDP_PORTS + tcp]), root,
                         protocol->setting, protocol->usual_port);
        config->with_listed_ports |= ports->count && protocol->usual_port ? APP_BIT(app) : 0;
    }
}

static bool read_protocols(struct proto_config *config, const struct setting *root,
                           struct error *error)
{
    const struct setting *protocols = setting_find(root, "app-layer.protocols");
    for (enum app app = 0; app < APP_COUNT; app++) {
        if (!protocol_table[app])
            continue;
        const struct setting *node = setting_find(protocols, protocol_table[app]->setting);
        unsigned enabled = SWITCH_NO;
        if (!setting_read_choice(node, &protocol_rows[ENABLED], &enabled, error))
            return false;
        if (protocol_table[app]->traits & TRAIT_OFF_BY_DEFAULT &&
            !setting_is_given(node, &protocol_rows[ENABLED]))
            enabled = SWITCH_NO;
        config->detection_only |= enabled == SWITCH_CHOICE ? APP_BIT(app) : 0;
        config->enabled |= enabled != SWITCH_NO ? APP_BIT(app) : 0;
        read_ports(config, app, node, root);
        if (protocol_table[app]->configure && !protocol_table[app]->configure(config, node, error))
            return false;
    }
    return true;
}

static bool read_version(struct proto_config *config, const struct setting *root,
                         struct error *error)
{
    const struct setting_row *row = &common_rows[COMMON_SURICATA_VERSION];
    const char *text = setting_read_text(root, row);
    if (!text)
        return true;
    config->suricata_version = settings_suricata_version(root);
    return config->suricata_version || text[0] == '0' ||
           setting_refuse(setting_at(root, row), "expected a version such as 8.0", error);
}

bool proto_config_read(struct proto_config *config, const struct settings *settings,
                       struct error *error)
{
    *config = (struct proto_config){0};
    const struct setting *root = settings_root(settings);
    bool read = read_version(config, root, error) && read_protocols(config, root, error) &&
                file_magic_configure(config, root, error) &&
                setting_read_number(root, &rows[REACH], &config->reach, error);
    config->reach =
        config->reach ? MIN_OF(MAX_OF(config->reach, LEAST_REACH), MOST_REACH) : MOST_REACH;
    return read;
}
