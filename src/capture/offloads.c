#include "sounder/offloads.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sounder/capabilities.h"
#include "sounder/capture.h"

/* The kernel numbers its features as it likes, and keeps their names. */
static const struct feature {
    const char *name, *ethtool_name;
    enum offload kind;
} features[] = {
    {"rx-gro", "gro", OFFLOAD_MERGING},
    {"rx-gro-hw", "rx-gro-hw", OFFLOAD_MERGING},
    {"rx-lro", "lro", OFFLOAD_MERGING},
    {"rx-vlan-hw-parse", "rxvlan", OFFLOAD_TAG_STRIPPING},
};

enum { WORD_BITS = 32, MOST_WORDS = 8 };

/* Some of an interface's features, in the kernel's numbering. */
struct selection {
    unsigned interface; /* its index, which outlasts a new name and not a new interface */
    uint32_t word_count, words[MOST_WORDS];
};

/* True also if some feature of a change is fixed. */
static bool ask(unsigned interface, void *command)
{
    struct ifreq request = {.ifr_data = command};
    int asker = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool answered =
        if_indextoname(interface, request.ifr_name) && ioctl(asker, SIOCETHTOOL, &request) >= 0;
    close(asker);
    return answered;
}

static uint32_t count_features(unsigned interface)
{
    struct ethtool_sset_info *sets = must_allocate(1, sizeof *sets + sizeof sets->data[0]);
    *sets = (struct ethtool_sset_info){ETHTOOL_GSSET_INFO, .sset_mask = 1 << ETH_SS_FEATURES};
    uint32_t count = ask(interface, sets) ? sets->data[0] : 0;
    free(sets);
    return count <= MOST_WORDS * WORD_BITS ? count : 0;
}

/* Selects the features of these kinds that are on, and names them as ethtool would turn them off.
 */
static struct selection find_active(const char *name, unsigned kinds, struct text *words)
{
    struct selection active = {.interface = if_nametoindex(name)};
    uint32_t count = count_features(active.interface);
    active.word_count = (count + WORD_BITS - 1) / WORD_BITS;
    struct ethtool_gstrings *names = must_allocate(1, sizeof *names + count * ETH_GSTRING_LEN);
    struct ethtool_gfeatures *states =
        must_allocate(1, sizeof *states + MOST_WORDS * sizeof states->features[0]);
    *names = (struct ethtool_gstrings){ETHTOOL_GSTRINGS, ETH_SS_FEATURES, count};
    *states = (struct ethtool_gfeatures){ETHTOOL_GFEATURES, MOST_WORDS};
    if (!count || !ask(active.interface, names) || !ask(active.interface, states))
        count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bit = states->features[i / WORD_BITS].active & 1U << i % WORD_BITS;
        for (const struct feature *each = features; each < features + COUNT_OF(features); each++) {
            if (bit && each->kind & kinds &&
                strcmp((const char *)names->data + i * ETH_GSTRING_LEN, each->name) == 0) {
                active.words[i / WORD_BITS] |= bit;
                text_format(words, " %s off", each->ethtool_name);
            }
        }
    }
    free(names);
    free(states);
    return active;
}

static bool set_features(const struct selection *selection, bool on)
{
    struct ethtool_sfeatures *change =
        must_allocate(1, sizeof *change + MOST_WORDS * sizeof change->features[0]);
    *change = (struct ethtool_sfeatures){ETHTOOL_SFEATURES, selection->word_count};
    for (size_t i = 0; i < selection->word_count; i++)
        change->features[i] =
            (struct ethtool_set_features_block){selection->words[i], on ? selection->words[i] : 0};
    bool set = ask(selection->interface, change);
    free(change);
    return set;
}

bool offloads_merge(const char *interface)
{
    struct text words = {0};
    find_active(interface, OFFLOAD_MERGING, &words);
    bool merges = words.length > 0;
    text_free(&words);
    return merges;
}

/* False if there is nothing to restore. */
static bool disable(const char *name, unsigned kinds, struct selection *was_on)
{
    struct text words = {0};
    *was_on = find_active(name, kinds, &words);
    bool changed = words.length && set_features(was_on, false);
    if (changed) {
        words.length = 0;
        find_active(name, kinds, &words);
    }
    if (words.length)
        log_warning("receive offloads stay on for %s, since %s; undoing their work costs time, and "
                    "is exact only under afpacket and fanout; try `ethtool -K %s%.*s`",
                    name,
                    changed ? "its driver keeps them" : "turning them off takes CAP_NET_ADMIN",
                    name, SLICE_FORMAT(text_slice(&words)));
    text_free(&words);
    return changed;
}

/* A service manager signals all of a service's processes, and this one has to be the last. */
static _Noreturn void run_restorer(int sensor, const struct selection *changes, size_t count)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "sounder-restore", 0, 0, 0);
    dup2(sensor, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    (void)capabilities_limit(1ULL << CAP_NET_ADMIN);
    (void)recv(STDIN_FILENO, &(char){0}, 1, 0);
    bool restored = true;
    for (size_t i = 0; i < count; i++)
        restored &= set_features(&changes[i], true) ||
                    !if_indextoname(changes[i].interface, (char[IF_NAMESIZE]){0});
    if (restored)
        (void)send(STDIN_FILENO, "", 1, MSG_NOSIGNAL);
    _exit(EXIT_SUCCESS);
}

void offloads_disable(struct offloads *offloads, const char *const *interfaces, size_t count,
                      unsigned kinds)
{
    struct selection changes[CAPTURE_MAX_INTERFACES];
    size_t changed = 0;
    INVARIANT(count <= CAPTURE_MAX_INTERFACES);
    for (size_t i = 0; i < count; i++)
        changed += disable(interfaces[i], kinds, &changes[changed]);
    if (!changed)
        return;
    int ends[2] = {-1, -1};
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (!child)
        run_restorer(ends[0], changes, changed);
    if (child < 0)
        log_warning("receive offloads will stay off after the end: %s", strerror(errno));
    close(ends[0]);
    offloads->restorer = MAX_OF(ends[1], 0);
}

void offloads_restore(struct offloads *offloads)
{
    if (!offloads->restorer)
        return;
    shutdown(offloads->restorer, SHUT_WR);
    if (recv(offloads->restorer, &(char){0}, 1, 0) != 1)
        log_warning("receive offloads could not be turned on again; use `ethtool -K`");
    close(offloads->restorer);
    offloads->restorer = 0;
}
