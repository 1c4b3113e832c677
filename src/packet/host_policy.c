#include "sounder/host_policy.h"

#include <stdlib.h>
#include <strings.h>

struct host_network {
    struct address_range range;
    const struct host_system *system;
    uint8_t ip_version, prefix_length;
};

static const struct host_system systems[] = {
    {"bsd", OVERLAP_BSD, FRAGMENTS_BSD},
    {"bsd-right", OVERLAP_BSD, FRAGMENTS_BSD},
    {"macos", OVERLAP_BSD, FRAGMENTS_BSD},
    {"irix", OVERLAP_BSD, FRAGMENTS_BSD},
    {"hpux10", OVERLAP_BSD, FRAGMENTS_BSD},
    {"windows", OVERLAP_BSD, FRAGMENTS_FIRST},
    {"windows2k3", OVERLAP_BSD, FRAGMENTS_FIRST},
    {"vista", OVERLAP_FIRST, FRAGMENTS_FIRST},
    {"linux", OVERLAP_LINUX, FRAGMENTS_LINUX},
    {"old-linux", OVERLAP_LINUX, FRAGMENTS_LINUX},
    {"solaris", OVERLAP_SOLARIS, FRAGMENTS_FIRST},
    {"hpux11", OVERLAP_SOLARIS, FRAGMENTS_FIRST},
    {"old-solaris", OVERLAP_LAST, FRAGMENTS_FIRST},
    {"first", OVERLAP_FIRST, FRAGMENTS_FIRST},
    {"last", OVERLAP_LAST, FRAGMENTS_LAST},
};

static bool parse_network(const char *text, struct host_network *network)
{
    struct slice prefix = slice_of_string(text), host = slice_split(&prefix, '/');
    struct address address;
    if (!address_parse(slice_trim(host), &address, &network->ip_version))
        return false;
    uint64_t bits = network->ip_version == 4 ? 32 : 128, length = bits;
    if (prefix.length && (!slice_to_number(slice_trim(prefix), 10, &length) || length > bits))
        return false;
    __uint128_t hosts = length == bits ? 0 : ~(__uint128_t)0 >> (128 - (bits - length));
    struct address mask = {(uint64_t)(hosts >> 64), (uint64_t)hosts};
    network->range.first = (struct address){address.high & ~mask.high, address.low & ~mask.low};
    network->range.last = (struct address){address.high | mask.high, address.low | mask.low};
    network->prefix_length = (uint8_t)length;
    return true;
}

enum { POLICIES };

static const struct setting_row rows[] = {
    [POLICIES] = {"host-os-policy", SETTING_LIST, NULL,
                  .help = "The networks of each system, which decide the copy of overlapping data "
                          "that wins. Other hosts count as `bsd`"},
    {0},
};

const struct setting_table host_policy_settings = {"", rows};

bool host_policies_read(struct host_policies *policies, const struct settings *settings,
                        struct error *error)
{
    const struct setting *lists = setting_at(settings_root(settings), &rows[POLICIES]);
    for (const struct setting *list = setting_first(lists); list; list = setting_next(list)) {
        size_t known = 0;
        while (known < COUNT_OF(systems) &&
               strcasecmp(systems[known].name, setting_name(list)) != 0)
            known++;
        if (known == COUNT_OF(systems))
            return setting_refuse(
                list, "unknown system; use bsd, linux, windows, solaris, first or last", error);
        const struct setting *item = setting_first(list);
        bool single = !item && setting_text(list) && *setting_text(list);
        for (item = single ? list : item; item; item = single ? NULL : setting_next(item)) {
            struct host_network network = {.system = &systems[known]};
            if (!setting_text(item) || !parse_network(setting_text(item), &network))
                return setting_refuse(item, "expected an address or a network such as 10.0.0.0/8",
                                      error);
            *ARRAY_PUSH(&policies->networks) = network;
        }
    }
    return true;
}

void host_policies_free(struct host_policies *policies)
{
    free(policies->networks.items);
}

const struct host_system *host_policies_find(const struct host_policies *policies,
                                             struct address address, unsigned ip_version)
{
    const struct host_network *best = NULL;
    for (size_t i = 0; i < policies->networks.count; i++) {
        const struct host_network *network = &policies->networks.items[i];
        if (network->ip_version == ip_version && !address_less(address, network->range.first) &&
            !address_less(network->range.last, address) &&
            (!best || network->prefix_length > best->prefix_length))
            best = network;
    }
    return best ? best->system : NULL;
}
