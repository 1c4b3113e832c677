#include "sounder/capture_settings.h"

const struct setting_row port_rows[] = {
    [PORT_INTERFACE] =
        {"interface", SETTING_TEXT, NULL,
         .help =
             "The interface that this item is for, or `default` for what other items leave out"},
    [PORT_BPF_FILTER] =
        {"bpf-filter", SETTING_TEXT, NULL,
         .help = "This interface's [filter](deployment.md#filters), when there is no other"},
    {0},
};

const struct setting_table port_item_settings = {"af-packet|pcap|af-xdp.*", port_rows};

static const struct setting *find_item(const struct setting *list, const char *interface)
{
    for (const struct setting *item = setting_first(list); item; item = setting_next(item)) {
        const char *name = setting_read_text(item, &port_rows[PORT_INTERFACE]);
        if (name && strcmp(name, interface) == 0)
            return item;
    }
    return NULL;
}

const struct setting *port_setting(const struct port_settings *settings,
                                   const struct setting_row *row)
{
    return setting_at(settings->own, row) ? settings->own : settings->fallback;
}

struct port_settings port_settings_find(const struct setting *list, const char *interface)
{
    struct port_settings settings = {find_item(list, interface), find_item(list, "default")};
    /* `--set af-packet.0.ring-size=N` alone makes an item that names no interface. */
    if (!settings.fallback && !setting_at(setting_first(list), &port_rows[PORT_INTERFACE]))
        settings.fallback = setting_first(list);
    return settings;
}

bool port_read_bool(const struct port_settings *settings, const struct setting_row *row,
                    bool *value, struct error *error)
{
    return setting_read_bool(port_setting(settings, row), row, value, error);
}

bool port_read_number(const struct port_settings *settings, const struct setting_row *row,
                      uint64_t *value, struct error *error)
{
    return setting_read_number(port_setting(settings, row), row, value, error);
}

bool port_read_choice(const struct port_settings *settings, const struct setting_row *row,
                      unsigned *value, struct error *error)
{
    return setting_read_choice(port_setting(settings, row), row, value, error);
}
