#include "sounder/tunnel_ports.h"

#include "sounder/common_settings.h"
#include "sounder/sets.h"

#define TUNNEL_ROWS(key, name, ports)                                                              \
    {"decoder." key ".enabled", SETTING_BOOL, "yes", .help = "Decode " name},                      \
    {                                                                                              \
        "decoder." key ".ports", SETTING_LIST, ports, .help = "The UDP ports of " name             \
    }

enum { ENABLED, PORTS, ROWS_PER_TUNNEL };

/* In the same order. */
static const enum udp_tunnel tunnels[] = {UDP_TEREDO, UDP_VXLAN,  UDP_GENEVE, UDP_GTP,
                                          UDP_TZSP,   UDP_CAPWAP, UDP_L2TP};
static const struct setting_row rows[] = {
    TUNNEL_ROWS("teredo", "Teredo", "any"),  TUNNEL_ROWS("vxlan", "VXLAN", "4789"),
    TUNNEL_ROWS("geneve", "Geneve", "6081"), TUNNEL_ROWS("gtp", "GTP-U", "2152"),
    TUNNEL_ROWS("tzsp", "TZSP", "37008"),    TUNNEL_ROWS("capwap", "CAPWAP", "5247"),
    TUNNEL_ROWS("l2tp", "L2TP", "1701"),     {0},
};
_Static_assert(COUNT_OF(rows) == COUNT_OF(tunnels) * ROWS_PER_TUNNEL + 1, "rows for each");

const struct setting_table tunnel_settings = {"", rows};

enum { ESP_IN_UDP_PORT = 4500 };

/* The value may be one text, or a YAML list of texts. */
static bool join_ports(const struct setting *node, struct text *list, struct error *error)
{
    if (setting_text(node))
        text_add_string(list, setting_text(node));
    for (const struct setting *item = setting_first(node); item; item = setting_next(item)) {
        if (!setting_text(item) || !ascii_is_digit((uint8_t)*setting_name(item)))
            return setting_refuse(item, "expected ports, such as 4789 or [4789, 8472]", error);
        text_format(list, "%s%s", list->length ? "," : "", setting_text(item));
    }
    return true;
}

static bool mark_ports(struct tunnel_ports *ports, const struct settings *settings, size_t tunnel,
                       struct error *error)
{
    const struct setting_row *own = &rows[tunnel * ROWS_PER_TUNNEL];
    const struct setting *node = setting_at(settings_root(settings), &own[PORTS]);
    bool enabled = false;
    if (!setting_read_bool(settings_root(settings), &own[ENABLED], &enabled, error))
        return false;
    if (!enabled)
        return true;
    struct text list = {0};
    struct arena arena = {0};
    const struct port_set *set = NULL;
    struct error why;
    bool read = join_ports(node, &list, error);
    if (!list.length)
        text_add_string(&list, own[PORTS].preset);
    read = read && (port_set_parse(settings, text_slice(&list), &arena, &set, &why) ||
                    setting_refuse(node, why.text, error));
    for (uint32_t port = 0; read && port <= UINT16_MAX; port++)
        if (port_set_has(set, (uint16_t)port))
            ports->tunnels[port] |= (uint8_t)tunnels[tunnel];
    arena_free(&arena);
    text_free(&list);
    return read;
}

bool tunnel_ports_read(struct tunnel_ports *ports, const struct settings *settings,
                       struct error *error)
{
    ports->tunnels[ESP_IN_UDP_PORT] = UDP_ESP;
    ports->erspan_vlans = settings_follow_suricata(settings_root(settings));
    for (size_t i = 0; i < COUNT_OF(tunnels); i++)
        if (!mark_ports(ports, settings, i, error))
            return false;
    return true;
}
