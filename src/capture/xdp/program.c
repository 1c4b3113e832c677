#include "program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/if_link.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "sounder/common_settings.h"
#include "sounder/hash.h"
#include "sounder/shard.h"
#include "sounder/tunnel_ports.h"

#define BUCKETS_BYTES (XDP_BUCKETS * sizeof(struct xdp_bucket))

_Static_assert((int)XDP_MOST_PORTS >= (int)CAPTURE_MAX_INTERFACES, "each interface is a port");

bool xdp_failed_to(const char *what, struct error *error)
{
    const char *advice =
        errno == EPERM || errno == EACCES
            ? "; XDP needs root, or CAP_BPF, CAP_PERFMON, CAP_NET_ADMIN and CAP_NET_RAW"
        : errno == ENOBUFS ? "; allow CAP_IPC_LOCK, raise `ulimit -l` or lower af-xdp's ring-size"
        : errno == EBUSY || errno == EEXIST ? "; does another program use XDP on it? See `ip link`"
                                            : "; try --capture afpacket";
    return error_set(error, "cannot %s: %s%s", what, strerror(errno), advice);
}

static bool read_settings(struct xdp_driver *driver, const struct settings *settings,
                          bool *vlans_in_key, struct error *error)
{
    unsigned mode = 0;
    bool read = xdp_settings_read_bypass(settings, &mode, error) &&
                setting_read_contrary_bool(settings_root(settings),
                                           &common_rows[COMMON_VLAN_TRACKING], vlans_in_key, error);
    driver->bypass.mode = mode;
    return read;
}

static void *map_shared(const struct xdp_driver *driver, const char *name, size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_object__find_map_fd_by_name(driver->object, name), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Of the object's programs, only the one that is named. Sets errno. */
static bool load_program(struct xdp_driver *driver, const char *name)
{
    bpf_object__close(driver->object);
    driver->object = bpf_object__open_mem(xdp_object, xdp_object_length, NULL);
    if (!driver->object)
        return false;
    struct bpf_program *wanted = bpf_object__find_program_by_name(driver->object, name);
    for (struct bpf_program *each = NULL; (each = bpf_object__next_program(driver->object, each));)
        bpf_program__set_autoload(each, each == wanted);
    if (bpf_object__load(driver->object) != 0)
        return false;
    driver->program = bpf_program__fd(wanted);
    return true;
}

static bool load(struct xdp_driver *driver, struct error *error)
{
    libbpf_set_print(NULL);
    if (!load_program(driver, "sounder") && !load_program(driver, "sounder_bare"))
        return xdp_failed_to("load the XDP program (it needs Linux 5.19 or later)", error);
    driver->sockets = bpf_object__find_map_fd_by_name(driver->object, "sockets");
    driver->buckets = map_shared(driver, "buckets", BUCKETS_BYTES);
    if (driver->buckets)
        driver->control = map_shared(driver, "controls", sizeof *driver->control);
    return driver->control || xdp_failed_to("map the XDP program's tables", error);
}

static bool tell_shard(struct xdp_control *control, const struct settings *settings,
                       struct error *error)
{
    struct sensor_shard shard;
    struct tunnel_ports *ports = must_allocate(1, sizeof *ports);
    bool read = sensor_shard_read(settings, true, &shard, error) &&
                tunnel_ports_read(ports, settings, error);
    control->shard_index = shard.index;
    control->shard_count = shard.count;
    control->enters_tunnels = shard.kernel_enters_tunnels;
    memcpy(control->tunnels, ports->tunnels, sizeof control->tunnels);
    free(ports);
    return read;
}

struct xdp_driver *xdp_driver_load(const struct settings *settings, struct error *error)
{
    struct xdp_driver *driver = must_allocate(1, sizeof *driver);
    bool vlans_in_key = false;
    if (!read_settings(driver, settings, &vlans_in_key, error) || !load(driver, error) ||
        !driver->control || !tell_shard(driver->control, settings, error)) {
        xdp_driver_free(driver);
        return NULL;
    }
    driver->control->seed = hash_random_seed();
    driver->control->vlans_in_key = vlans_in_key;
    xdp_leases_init(driver);
    return driver;
}

void xdp_driver_free(struct xdp_driver *driver)
{
    if (driver->buckets)
        munmap(driver->buckets, BUCKETS_BYTES);
    if (driver->control)
        munmap(driver->control, sizeof *driver->control);
    bpf_object__close(driver->object);
    free(driver);
}

static int make_link(const struct xdp_driver *driver, unsigned interface, unsigned mode)
{
    const struct bpf_link_create_opts options = {.sz = sizeof options, .flags = mode};
    int link = bpf_link_create(driver->program, (int)interface, BPF_XDP, &options);
    return MAX_OF(link, -1);
}

int xdp_driver_attach(struct xdp_driver *driver, unsigned port, unsigned interface,
                      enum xdp_attach how)
{
    for (unsigned each = 0; each < XDP_MOST_PORTS; each++)
        if (each == port || driver->control->interfaces[each] == interface)
            driver->control->interfaces[each] = each == port ? interface : 0;
    int link = how == ATTACH_GENERIC ? -1 : make_link(driver, interface, XDP_FLAGS_DRV_MODE);
    if (how == ATTACH_GENERIC || (link < 0 && how == ATTACH_BEST && errno != EBUSY))
        link = make_link(driver, interface, XDP_FLAGS_SKB_MODE);
    return link;
}

bool xdp_driver_serve(const struct xdp_driver *driver, unsigned port, unsigned queue, int socket)
{
    uint32_t key = port * XDP_MOST_QUEUES + queue;
    return bpf_map_update_elem(driver->sockets, &key, &socket, BPF_ANY) == 0;
}
