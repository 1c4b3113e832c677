#include "sounder/tunnel_ports.h"

#include "sounder/ruleset.h"

static const struct tunnel_setting {
    const char *key, *usual_ports;
    enum udp_tunnel tunnel;
} tunnel_settings[] = {
    {"decoder.teredo", "any", UDP_TEREDO},  {"decoder.vxlan", "4789", UDP_VXLAN},
    {"decoder.geneve", "6081", UDP_GENEVE}, {"decoder.gtp", "2152", UDP_GTP},
    {"decoder.tzsp", "37008", UDP_TZSP},    {"decoder.capwap", "5247", UDP_CAPWAP},
    {"decoder.l2tp", "1701", UDP_L2TP},
};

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

static bool mark_ports(struct tunnel_ports *ports, const struct settings *settings,
                       const struct tunnel_setting *row, struct error *error)
{
    const struct setting *section = setting_find(settings_root(settings), row->key);
    const struct setting *node = setting_find(section, "ports");
    bool enabled = true;
    if (!setting_bool(section, "enabled", &enabled, error))
        return false;
    if (!enabled)
        return true;
    struct text list = {0};
    struct arena arena = {0};
    const struct port_set *set = NULL;
    struct error why;
    bool read = join_ports(node, &list, error);
    if (!list.length)
        text_add_string(&list, row->usual_ports);
    read = read && (port_set_parse(settings, text_slice(&list), &arena, &set, &why) ||
                    setting_refuse(node, why.text, error));
    for (uint32_t port = 0; read && port <= UINT16_MAX; port++)
        if (port_set_has(set, (uint16_t)port))
            ports->tunnels[port] |= (uint8_t)row->tunnel;
    arena_free(&arena);
    text_free(&list);
    return read;
}

bool tunnel_ports_read(struct tunnel_ports *ports, const struct settings *settings,
                       struct error *error)
{
    ports->tunnels[ESP_IN_UDP_PORT] = UDP_ESP;
    for (size_t i = 0; i < COUNT_OF(tunnel_settings); i++)
        if (!mark_ports(ports, settings, &tunnel_settings[i], error))
            return false;
    return true;
}
