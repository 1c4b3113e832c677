/* One interface of a live source: its settings, its health and its statistics. */
#include <errno.h>
#include <inttypes.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "filter.h"
#include "live.h"
#include "shard_filter.h"
#include "sounder/common_settings.h"

enum { MAX_SILENCE_SECONDS = 365 * 24 * 60 * 60 };
enum { SILENCE_WARNING };

static const struct setting_row rows[] = {
    [SILENCE_WARNING] = {"capture.silence-warning", SETTING_NUMBER, "60",
                         "Seconds without a packet on an interface before a warning",
                         .most = MAX_SILENCE_SECONDS},
    {0},
};

const struct setting_table capture_settings = {"", rows};

struct presence {
    unsigned index, mtu;
    bool exists, up, carrier;
};

bool interface_ask(const char *name, unsigned long question, struct ifreq *request)
{
    memcpy(request->ifr_name, name, strnlen(name, IFNAMSIZ - 1));
    int asker = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool answered = ioctl(asker, question, request) == 0;
    int cause = errno;
    close(asker);
    errno = cause;
    return answered;
}

/* IFF_RUNNING may follow the carrier by a second, so its absence is checked with the driver. */
static bool has_carrier(const char *name, int flags)
{
    struct ethtool_value link = {.cmd = ETHTOOL_GLINK};
    return flags & IFF_RUNNING ||
           (interface_ask(name, SIOCETHTOOL, &(struct ifreq){.ifr_data = (void *)&link}) &&
            link.data);
}

static struct presence look_up(const char *name)
{
    if (strcmp(name, "any") == 0)
        return (struct presence){.exists = true, .up = true, .carrier = true};
    struct presence presence = {0};
    struct ifreq request = {0};
    presence.exists = strlen(name) < IFNAMSIZ && interface_ask(name, SIOCGIFINDEX, &request);
    if (!presence.exists)
        return presence;
    presence.index = (unsigned)request.ifr_ifindex;
    presence.mtu = interface_ask(name, SIOCGIFMTU, &request) ? (unsigned)request.ifr_mtu : 0;
    presence.up = interface_ask(name, SIOCGIFFLAGS, &request) && (request.ifr_flags & IFF_UP);
    presence.carrier = presence.up && has_carrier(name, request.ifr_flags);
    return presence;
}

/* Capture goes on without a carrier, so that the first packet after its return is not missed. */
static void watch_carrier(struct port *port, struct presence presence)
{
    port->mtu = presence.mtu;
    if (!presence.up || presence.carrier == port->carrier)
        return;
    port->carrier = presence.carrier;
    if (port->follows)
        return;
    counter_add(port->counters, COUNTER_CAPTURE_ERRORS, !presence.carrier && port->up);
    if (presence.carrier)
        log_notice("%s has a carrier", port->name);
    else
        log_warning("%s has no carrier; check the cable and the port at its other end", port->name);
}

static bool refuse_name(struct error *error)
{
    struct text names = {0};
    struct if_nameindex *all = if_nameindex();
    for (const struct if_nameindex *each = all; each && each->if_name; each++)
        text_format(&names, "%s%s", each == all ? ": " : ", ", each->if_name);
    text_add_char(&names, '\0');
    error_set(error, "no such interface; name one that `ip link` lists%s", names.data);
    text_free(&names);
    if (all)
        if_freenameindex(all);
    return false;
}

bool port_refuse_permission(struct error *error)
{
    return error_set(error, "permission denied; run as root, or allow capture with "
                            "`setcap cap_net_raw+ep` on the sounder program");
}

bool port_open(struct port *port, const char *name, const struct capture_options *options,
               struct error *error)
{
    const struct setting *root = settings_root(options->settings);
    struct port_settings settings =
        port_settings_find(setting_find(root, port->driver->section), name);
    const char *filter = options->filter;
    if (!filter || !filter[0])
        filter = setting_read_text(port_setting(&settings, &port_rows[PORT_BPF_FILTER]),
                                   &port_rows[PORT_BPF_FILTER]);
    port->name = must_copy_string(name);
    port->filter = filter && filter[0] ? must_copy_string(filter) : NULL;
    port->descriptor = -1;
    port->heard_at = options->heard_at ? &options->heard_at[port->number] : &port->own_heard_at;
    port->follows = options->follows;
    if (options->fanout_group) /* the kernel wants a group for each interface; none may be 0 */
        port->fanout_group =
            (uint16_t)((options->fanout_group - 1 + port->number) % UINT16_MAX + 1);

    uint64_t seconds = 0;
    if (!setting_read_number(root, &rows[SILENCE_WARNING], &seconds, error) ||
        !sensor_shard_read(options->settings, true, &port->shard, error) ||
        !setting_read_bool(root, &common_rows[COMMON_FANOUT_ENTERS_TUNNELS],
                           &port->fanout_enters_tunnels, error))
        return false;
    port->silence_limit = seconds * NANOSECONDS;

    struct presence presence = look_up(name);
    port->kernel_index = presence.index;
    port->up = presence.up;
    port->mtu = presence.mtu;
    port->carrier = true; /* until it is first tended */
    if (!(presence.exists || refuse_name(error)) || !port->driver->open(port, &settings, error) ||
        (presence.up && !port->driver->resume(port, error)))
        return error_prefix(error, "cannot capture on %s: ", name);
    if (!presence.up && !port->follows)
        log_warning("%s is down; capture begins after `ip link set %s up`", name, name);
    return true;
}

bool port_attach_filter(const struct port *port, uint8_t link, int socket, struct error *error)
{
    bpf_code before = {0};
    if (port->shard.count > 1)
        shard_filter_write(&before, &port->shard, link == LINK_ETHERNET, port->tunnel_ports);
    bool attached = before.count && filter_attach(port->filter, &before, link, socket, error);
    free(before.items);
    if (attached)
        return true;
    if (port->filter && !filter_attach(port->filter, &(bpf_code){0}, link, socket, error))
        return false;
    if (before.count && !port->follows)
        log_warning("%s: the kernel does not discard other shards' packets, so Sounder does: %s",
                    port->name, error->text);
    return true;
}

void port_close(struct port *port)
{
    if (port->current)
        port_give_back(port->current);
    while (port->spare) {
        struct port_batch *batch = port->spare;
        port->spare = batch->next;
        free(batch);
    }
    if (port->state)
        port->driver->close(port);
    free(port->name);
    free(port->filter);
}

bool port_refill(struct port *port)
{
    if (port->current)
        return true;
    if (!port->spare)
        port->spare = must_allocate(1, sizeof *port->spare);
    struct port_batch *batch = port->spare;
    batch->batch.count = batch->merged = batch->split = 0;
    batch->port = port;
    if (!port->driver->take(port, batch))
        return false;
    port->spare = batch->next;
    port->current = batch;
    return true;
}

void port_give_back(struct port_batch *batch)
{
    struct port *port = batch->port;
    port->driver->give_back(port, batch);
    batch->next = port->spare;
    port->spare = batch;
}

static void publish(struct port *port)
{
    uint64_t drops = port->driver->new_drops(port);
    counter_add(port->counters, COUNTER_CAPTURE_KERNEL_DROPS, drops);
    counter_add(port->counters, COUNTER_CAPTURE_KERNEL_PACKETS, port->taken + drops);
    port->packets += port->taken + drops;
    port->drops += drops;
    port->taken = 0;
    if (port->driver->ring_percent)
        port->ring_percent = port->driver->ring_percent(port);
}

static void watch_silence(struct port *port, uint64_t now)
{
    if (port->taken || !port->up || !*port->heard_at)
        *port->heard_at = now;
    bool silent = port->silence_limit && now >= *port->heard_at + port->silence_limit;
    if (port->follows || silent == port->silent)
        return;
    if (!silent) {
        if (port->up)
            log_notice("packets arrive on %s again", port->name);
        port->silent = false;
        return;
    }
    port->silent = true;
    counter_bump(port->counters, COUNTER_CAPTURE_SILENCES);
    log_warning("no packet on %s for %" PRIu64
                " s; check the cable, the mirror port and the filter",
                port->name, (uint64_t)(port->silence_limit / NANOSECONDS));
}

static void watch_presence(struct port *port)
{
    struct presence presence = look_up(port->name);
    watch_carrier(port, presence);
    bool interrupted = port->driver->interrupted(port);
    if (port->up && (interrupted || !presence.up || presence.index != port->kernel_index)) {
        port->up = port->told_of_failure = false;
        counter_add(port->counters, COUNTER_CAPTURE_ERRORS, !port->follows);
        if (!port->follows)
            log_warning("%s %s; capture resumes when it is back", port->name,
                        presence.exists ? "went down" : "vanished");
    }
    if (port->up || !presence.up)
        return;
    struct error why;
    port->kernel_index = presence.index;
    port->up = port->driver->resume(port, &why);
    if (port->up && !port->follows)
        log_notice("capturing on %s", port->name);
    else if (!port->up && !port->told_of_failure)
        log_warning("cannot capture on %s yet: %s", port->name, why.text);
    port->told_of_failure = !port->up;
}

void port_tend(struct port *port, uint64_t now)
{
    bool is_interface = port->driver->section;
    if (is_interface)
        watch_silence(port, now);
    publish(port);
    if (is_interface)
        watch_presence(port);
}
