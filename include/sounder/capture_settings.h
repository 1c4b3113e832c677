/* The lists `af-packet`, `pcap` and `af-xdp`, which have an item for each interface. */
#pragma once

#include "sounder/settings.h"

enum { PORT_INTERFACE, PORT_BPF_FILTER };

/* The rows that every item has. */
extern const struct setting_row port_rows[];

/* The items that apply to one interface. Either may be NULL. */
struct port_settings {
    const struct setting *own, *fallback;
};

struct port_settings port_settings_find(const struct setting *list, const char *interface);
/* The item that decides the row. */
const struct setting *port_setting(const struct port_settings *settings,
                                   const struct setting_row *row);
bool port_read_bool(const struct port_settings *settings, const struct setting_row *row,
                    bool *value, struct error *error);
bool port_read_number(const struct port_settings *settings, const struct setting_row *row,
                      uint64_t *value, struct error *error);
bool port_read_choice(const struct port_settings *settings, const struct setting_row *row,
                      unsigned *value, struct error *error);
