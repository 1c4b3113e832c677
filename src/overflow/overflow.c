/* Opening overflow, and following the sensor's own load. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "parts.h"
#include "sounder/clock.h"

#define ROUND_PERIOD (NANOSECONDS / 200) /* of the peers; the load is followed block by block */

bool overflow_check_settings(const struct settings *settings, struct error *error)
{
    struct overflow_config config;
    return overflow_config_read(&config, settings, error);
}

static bool is_asked_for(const struct overflow_config *config)
{
    return config->peer_count || config->listen.ip_version;
}

/* Why such a run cannot have overflow, or NULL. */
static const char *obstacle_of(const struct capture_source *source, bool in_line)
{
    if (!source->live)
        return "a replay waits for its workers";
    if (in_line)
        return "a peer could give no verdict on packets in this sensor's path";
    return strcmp(source->name, "pcap") == 0
               ? "libpcap does not tell how full its ring is; use --capture afpacket"
               : NULL;
}

void overflow_warn_if_unused(const struct settings *settings, const struct capture_source *source,
                             bool in_line)
{
    struct overflow_config config;
    const char *obstacle = obstacle_of(source, in_line);
    if (obstacle && overflow_config_read(&config, settings, &(struct error){0}) &&
        is_asked_for(&config))
        log_warning("ignoring %s, since %s",
                    !config.peer_count         ? "overflow.listen"
                    : config.listen.ip_version ? "overflow.peers and overflow.listen"
                                               : "overflow.peers",
                    obstacle);
}

static bool open_sockets(struct overflow *overflow, struct error *error)
{
    const struct overflow_config *config = &overflow->config;
    overflow->listener = config->listen.ip_version ? udp_open_listener(&config->listen) : -1;
    if (config->listen.ip_version && overflow->listener < 0) {
        const char *why = strerror(errno);
        char name[ENDPOINT_NAME_SIZE];
        endpoint_name(&config->listen, name);
        return error_set(error,
                         "cannot listen for overflow on %s: %s; name an address of this host and "
                         "a free port in overflow.listen",
                         name, why);
    }
    for (size_t i = 0; i < config->peer_count; i++)
        if (!peer_open(&overflow->peers[i], &config->peers[i], config->timeout, error))
            return false;
    return true;
}

bool overflow_open(struct overflow **overflow, const struct settings *settings,
                   const struct capture_source *source, bool in_line, struct error *error)
{
    struct overflow_config config;
    *overflow = NULL;
    if (!overflow_config_read(&config, settings, error))
        return false;
    if (!is_asked_for(&config) || obstacle_of(source, in_line))
        return true;
    struct overflow *made = must_allocate_aligned(1, sizeof *made);
    made->judge.judge = arrivals_judge;
    made->config = config;
    if (!open_sockets(made, error)) {
        overflow_close(made);
        return false;
    }
    *overflow = made;
    return true;
}

void overflow_close(struct overflow *overflow)
{
    if (!overflow)
        return;
    for (size_t i = 0; i < overflow->config.peer_count; i++)
        peer_close(&overflow->peers[i]);
    if (overflow->listener >= 0)
        close(overflow->listener);
    free(overflow);
}

static void follow_load(struct overflow *overflow, struct sensor_load load)
{
    unsigned mark = overflow->config.mark;
    bool was_overloaded = atomic_load_explicit(&overflow->overloaded, memory_order_relaxed);
    bool overloaded = load.ring_percent * (was_overloaded ? 2 : 1) >= mark;
    unsigned room =
        overloaded || load.short_of_memory ? 0 : 100 * (mark - load.ring_percent) / mark;
    atomic_store_explicit(&overflow->overloaded, overloaded, memory_order_relaxed);
    atomic_store_explicit(&overflow->room, (uint8_t)room, memory_order_relaxed);
}

void overflow_tend(struct overflow *overflow, struct sensor_load load, struct counters *counters)
{
    follow_load(overflow, load);
    uint64_t now = clock_steady();
    if (now < overflow->next_round)
        return;
    overflow->next_round = now + ROUND_PERIOD;
    for (size_t i = 0; i < overflow->config.peer_count; i++)
        peer_tend(&overflow->peers[i], now, counters);
}

void overflow_make_plan(const struct overflow *overflow, struct overflow_plan *plan)
{
    plan->peer_count = (unsigned)overflow->config.peer_count;
    plan->overloaded =
        plan->peer_count && atomic_load_explicit(&overflow->overloaded, memory_order_relaxed);
    for (unsigned i = 0; i < plan->peer_count; i++) {
        const struct peer *peer = &overflow->peers[i];
        bool alive = atomic_load_explicit(&peer->alive, memory_order_acquire);
        uint8_t room = atomic_load_explicit(&peer->room, memory_order_relaxed);
        plan->peers[i] = (struct peer_outlook){&peer->config->endpoint, alive,
                                               !peer->config->midstream, alive ? room : 0};
    }
}

struct envelope_judge *overflow_judge(struct overflow *overflow)
{
    return &overflow->judge;
}

bool overflow_peer(const struct overflow *overflow, size_t index,
                   struct peer_statistics *statistics)
{
    if (!overflow || index >= overflow->config.peer_count)
        return false;
    const struct peer *peer = &overflow->peers[index];
    *statistics = (struct peer_statistics){peer->config->name, peer->alive,   peer->takes_trains,
                                           peer->room,         peer->packets, peer->bytes};
    return true;
}
