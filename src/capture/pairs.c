/* The source behind `copy-mode`: what comes in on one interface of a pair leaves by the other. */
#include "slots.h"
#include "sounder/ways_in.h"

enum { COPY_MODE, COPY_IFACE };

static const char *const modes[] = {
    [COPY_NONE] = "none", [COPY_TAP] = "tap", [COPY_IPS] = "ips", NULL};

static const struct setting_row rows[] = {
    [COPY_MODE] = {"copy-mode", SETTING_CHOICE, "none",
                   "[Forward](inline-links.md) frames to `copy-iface`: all of them, or with `ips` "
                   "those that are not dropped",
                   .choices = modes},
    [COPY_IFACE] = {"copy-iface", SETTING_TEXT, NULL, .help = "The other interface of the pair"},
    {0},
};

const struct setting_table pair_settings = {"af-packet.*", rows};

struct pairs {
    struct transit transit;
    uint8_t peers[CAPTURE_MAX_INTERFACES];
};

static struct port_settings settings_of(const struct settings *settings, const char *interface)
{
    return port_settings_find(setting_find(settings_root(settings), "af-packet"), interface);
}

static const char *peer_name(const struct settings *settings, const char *interface)
{
    struct port_settings own = settings_of(settings, interface);
    return setting_read_text(port_setting(&own, &rows[COPY_IFACE]), &rows[COPY_IFACE]);
}

static size_t index_of(const struct capture_options *options, const char *interface)
{
    size_t index = 0;
    while (index < options->input_count && strcmp(options->inputs[index], interface) != 0)
        index++;
    return index;
}

static bool check_peer(const struct capture_options *options, const char *name, struct error *error)
{
    const char *peer = peer_name(options->settings, name);
    if (!peer || strcmp(peer, name) == 0)
        return error_set(error, "%s has a copy-mode, so its copy-iface must name another interface",
                         name);
    const char *back = peer_name(options->settings, peer);
    if (!back || strcmp(back, name) != 0)
        return error_set(error,
                         "%s copies to %s, but not the other way; give %s an item under af-packet "
                         "with `copy-iface: %s`",
                         name, peer, peer, name);
    return index_of(options, peer) < options->input_count ||
           error_set(error,
                     "%s copies to %s, which is not captured; name both, or use --af-packet "
                     "without a name",
                     name, peer);
}

bool pairs_find_mode(const struct capture_options *options, enum copy_mode *mode,
                     struct error *error)
{
    *mode = COPY_NONE;
    for (size_t i = 0; i < options->input_count; i++) {
        const char *name = options->inputs[i];
        struct port_settings settings = settings_of(options->settings, name);
        unsigned own = COPY_NONE;
        if (!port_read_choice(&settings, &rows[COPY_MODE], &own, error) ||
            (own != COPY_NONE && !check_peer(options, name, error)))
            return false;
        if (i && own != *mode)
            return error_set(error,
                             "the copy-mode of %s is %s, and that of %s is %s; give all interfaces "
                             "the same",
                             options->inputs[0], modes[*mode], name, modes[own]);
        *mode = own;
    }
    return true;
}

/* By time, so that a busy port cannot starve another. */
static void fill(struct transit *transit, struct transit_block *block, uint64_t stop_time)
{
    struct live *live = &transit->live;
    while (transit_has_room(block)) {
        struct port *earliest = NULL;
        uint64_t least = stop_time ? stop_time : UINT64_MAX;
        for (struct port *port = live->ports; port < live->ports + live->port_count; port++) {
            uint64_t time = slots_next_time(port);
            if (time && time < least) {
                least = time;
                earliest = port;
            }
        }
        if (!earliest)
            return;
        slots_take(earliest, transit, block);
    }
}

static enum capture_status pairs_reserve(struct capture *capture, bool wait,
                                         struct capture_block **block, struct error *error)
{
    return transit_reserve((struct transit *)capture, fill, wait, block, error);
}

static struct outbox *outbox_of(struct pairs *pairs, size_t port)
{
    return &((struct slots *)pairs->transit.live.ports[port].state)->outbox;
}

static bool goes_whole(const struct passage *passage, const struct verdict *verdicts)
{
    for (size_t i = 0; verdicts && i < passage->count; i++)
        if (verdicts[passage->first + i].flags & VERDICT_DROP)
            return false;
    return passage->kind == PASSAGE_PLAIN;
}

static void forward_frames(struct pairs *pairs, const struct capture_block *block,
                           const struct passage *passage, const struct verdict *verdicts)
{
    struct outbox *onward = outbox_of(pairs, pairs->peers[passage->port]);
    for (size_t i = passage->first; i < (size_t)passage->first + passage->count; i++) {
        if (!verdicts || !(verdicts[i].flags & VERDICT_DROP)) {
            outbox_add(onward, NULL, slice_of(block->frames[i].data, block->frames[i].length));
            continue;
        }
        struct reject reject;
        if (transit_reject(&pairs->transit, &verdicts[i], REJECT_SENDER, 0, &reject))
            outbox_send_reject(outbox_of(pairs, passage->port), &reject);
        if (transit_reject(&pairs->transit, &verdicts[i], REJECT_RECEIVER, 0, &reject))
            outbox_send_reject(onward, &reject);
    }
}

static void pairs_forward(struct capture *capture, struct capture_block *block,
                          const struct verdict *verdicts)
{
    struct pairs *pairs = (struct pairs *)capture;
    const struct transit_block *own = (struct transit_block *)block;
    for (size_t i = 0; i < own->passage_count; i++) {
        const struct passage *passage = &own->passages[i];
        if (goes_whole(passage, verdicts))
            outbox_add(outbox_of(pairs, pairs->peers[passage->port]), &passage->offloads,
                       passage->bytes);
        else
            forward_frames(pairs, block, passage, verdicts);
    }
    for (size_t port = 0; port < pairs->transit.live.port_count; port++)
        outbox_flush(outbox_of(pairs, port));
}

static void pairs_release(struct capture *capture, struct capture_block *block)
{
    const struct transit_block *own = (struct transit_block *)block;
    for (size_t i = 0; i < own->passage_count; i++)
        slots_release(&((struct live *)capture)->ports[own->passages[i].port]);
    transit_release(capture, block);
}

static struct capture *pairs_open(const struct capture_options *options, struct error *error)
{
    struct pairs *pairs = must_allocate(1, sizeof *pairs);
    struct live *live = &pairs->transit.live;
    if (!live_init(live, &capture_pairs, options, error) ||
        !live_open_ports(live, &slots_driver, NULL, options, error) ||
        !transit_prepare_filters(&pairs->transit, LINK_ETHERNET, error)) {
        transit_close(&live->capture);
        return NULL;
    }
    for (size_t i = 0; i < options->input_count; i++)
        pairs->peers[i] =
            (uint8_t)index_of(options, peer_name(options->settings, options->inputs[i]));
    return &live->capture;
}

const struct capture_source capture_pairs = {
    .name = "afpacket",
    .help = "pairs of interfaces, each forwarding to the other",
    .live = true,
    .open = pairs_open,
    .reserve = pairs_reserve,
    .forward = pairs_forward,
    .release = pairs_release,
    .close = transit_close,
};
