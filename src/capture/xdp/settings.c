#include "settings.h"

static const char *const attaches[] = {
    [ATTACH_BEST] = "none", [ATTACH_NATIVE] = "drv", [ATTACH_GENERIC] = "skb", NULL};
static const char *const binds[] = {"none", "copy", "zero", NULL};
static const char *const modes[] = {
    [BYPASS_NEVER] = "never", [BYPASS_SAFE] = "safe", [BYPASS_ALWAYS] = "always", NULL};

enum { RING_SIZE, XDP_MODE, BIND_MODE, DISABLE_PROMISC, FORCE };

static const struct setting_row rows[] = {
    [RING_SIZE] = {"ring-size", SETTING_NUMBER, NULL,
                   "Packets of 4 KB for each queue, rounded up to a power of two. Without it, "
                   "32,768 over all queues and at least 4,096 each",
                   .least = 1, .most = MOST_CHUNKS},
    [XDP_MODE] = {"force-xdp-mode", SETTING_CHOICE, "none",
                  "`drv` is native and `skb` generic. `none` tries them in that order",
                  .choices = attaches},
    [BIND_MODE] = {"force-bind-mode", SETTING_CHOICE, "none",
                   "`none` tries zero-copy first, then copying", .choices = binds},
    [DISABLE_PROMISC] = {"disable-promisc", SETTING_BOOL, "no",
                         .help = "Leave promiscuous mode off"},
    [FORCE] = {"force", SETTING_BOOL, "no",
               .help = "Capture although the interface has an address"},
    {0},
};

const struct setting_table xdp_item_settings = {"af-xdp.*", rows};

enum { DRIVER_DROP };

static const struct setting_row driver_rows[] = {
    [DRIVER_DROP] =
        {"capture.driver-drop", SETTING_CHOICE, "safe",
         "When [XDP](xdp.md) drops encrypted flows. `always` drops even what a rule or a tag needs",
         .choices = modes},
    {0},
};

const struct setting_table xdp_driver_settings = {"", driver_rows};

bool xdp_settings_read(struct xdp_settings *read, const struct port_settings *settings,
                       struct error *error)
{
    return port_read_number(settings, &rows[RING_SIZE], &read->ring_size, error) &&
           port_read_choice(settings, &rows[XDP_MODE], &read->attach, error) &&
           port_read_choice(settings, &rows[BIND_MODE], &read->bind, error) &&
           port_read_bool(settings, &rows[DISABLE_PROMISC], &read->not_promiscuous, error) &&
           port_read_bool(settings, &rows[FORCE], &read->force, error);
}

bool xdp_settings_read_bypass(const struct settings *settings, unsigned *mode, struct error *error)
{
    return setting_read_choice(settings_root(settings), &driver_rows[DRIVER_DROP], mode, error);
}
