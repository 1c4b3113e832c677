#include "config.h"

#include <stdio.h>
#include <stdlib.h>

#include "sockets.h"

enum { USUAL_PORT = 4789 };

enum { PEERS, MARK, PADDING, TIMEOUT, LISTEN, SENDERS };

static const struct setting_row rows[] = {
    [PEERS] = {"overflow.peers", SETTING_LIST, NULL,
               .help = "Up to 16 sensors that take [new flows in overload](overflow.md). Each is "
                       "`ADDRESS[:PORT]`, or a map with that as its `address`"},
    [MARK] = {"overflow.mark", SETTING_NUMBER, "20",
              "The percentage of a ring from which a sensor hands new flows over, and takes none. "
              "It stops at half of that",
              .most = 100},
    [PADDING] = {"overflow.padding", SETTING_NUMBER, "100",
                 "The percentage by which padding may add to what is sent, to save CPU time",
                 .most = 10000},
    [TIMEOUT] = {"overflow.timeout", SETTING_NUMBER, "1000",
                 "Milliseconds without a report after which a peer is silent", .least = 300,
                 .most = 600000},
    [LISTEN] = {"overflow.listen", SETTING_TEXT, NULL,
                .help = "The `ADDRESS[:PORT]` at which this sensor is a peer. It must capture on "
                        "that interface"},
    [SENDERS] = {"overflow.senders", SETTING_LIST, NULL,
                 .help = "The addresses of up to 64 sensors to which it reports its room"},
    {0},
};

const struct setting_table overflow_settings = {"", rows};

enum { ADDRESS, REPORTS, MIDSTREAM, MOST_MEGABITS, TRAINS };

static const struct setting_row peer_rows[] = {
    [ADDRESS] = {"address", .type = SETTING_TEXT},
    [REPORTS] = {"reports", SETTING_BOOL, .preset = "yes"},
    [MIDSTREAM] = {"midstream", .type = SETTING_BOOL},
    [MOST_MEGABITS] = {"max-mbps", SETTING_NUMBER, "0", .most = 10000000},
    [TRAINS] = {"trains", SETTING_SWITCH, "auto", .choices = (const char *const[]){"auto", NULL}},
    {0},
};

/* The kernel would turn these into other addresses, or send to many hosts. */
static bool names_one_host(const struct endpoint *endpoint)
{
    enum { FIRST_MULTICAST = 224, MAPPED_IPV4 = 0xffff, LINK_LOCAL = 0xfe80 >> 6 };
    struct address address = endpoint->address;
    if (endpoint->ip_version == 4)
        return address.low && address.low >> 24 < FIRST_MULTICAST;
    return address.high ? address.high >> 56 != UINT8_MAX && address.high >> 54 != LINK_LOCAL
                        : address.low && address.low >> 32 != MAPPED_IPV4;
}

/* ADDRESS, ADDRESS:PORT or [ADDRESS]:PORT. The port is 0 if there is none. */
static bool parse_endpoint(struct slice text, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){0};
    if (address_parse(text, &endpoint->address, &endpoint->ip_version))
        return names_one_host(endpoint);
    bool bracketed = slice_starts_with(text, SLICE("["));
    struct slice rest = slice_from(text, bracketed);
    struct slice host = slice_split(&rest, bracketed ? ']' : ':');
    uint64_t port = 0;
    bool read = (!bracketed || (slice_starts_with(rest, SLICE(":")) && cursor_skip(&rest, 1))) &&
                slice_to_number(rest, 10, &port) && port && port <= UINT16_MAX &&
                address_parse(host, &endpoint->address, &endpoint->ip_version);
    endpoint->port = (uint16_t)port;
    return read && names_one_host(endpoint);
}

static bool read_place(const struct setting *node, struct slice text, struct endpoint *endpoint,
                       struct error *error)
{
    if (!parse_endpoint(text, endpoint))
        return setting_refuse(node,
                              "use one host's address, perhaps with a port, such as 192.0.2.7, "
                              "192.0.2.7:4789 or \"[2001:db8::7]:4789\"; not a link-local one",
                              error);
    if (!endpoint->port)
        endpoint->port = USUAL_PORT;
    return true;
}

static bool is_same_place(const struct endpoint *a, const struct endpoint *b)
{
    return endpoint_is_at(a, b->address, b->ip_version) && a->port == b->port;
}

static bool add_peer(struct overflow_config *config, const struct setting *node, struct slice text,
                     struct error *error)
{
    if (config->peer_count == MOST_PEERS)
        return setting_refuse(node, "name at most 16 peers", error);
    struct peer_config *peer = &config->peers[config->peer_count];
    if (!read_place(node, text, &peer->endpoint, error))
        return false;
    if (is_same_place(&peer->endpoint, &config->listen))
        return setting_refuse(node, "that is this sensor's own overflow.listen", error);
    for (size_t i = 0; i < config->peer_count; i++)
        if (is_same_place(&peer->endpoint, &config->peers[i].endpoint))
            return setting_refuse(node, "name each peer once", error);
    endpoint_name(&peer->endpoint, peer->name);
    peer->reports = peer->midstream = true;
    peer->trains = SWITCH_CHOICE;
    config->peer_count++;
    return true;
}

static bool add_described_peer(struct overflow_config *config, const struct setting *item,
                               struct error *error)
{
    for (const struct setting *key = setting_first(item); key; key = setting_next(key)) {
        const struct setting_row *row = peer_rows;
        while (row->key && strcmp(row->key, setting_name(key)) != 0)
            row++;
        if (!row->key)
            return setting_refuse(
                key, "a peer has only address, reports, midstream, max-mbps and trains", error);
    }
    const char *address = setting_read_text(item, &peer_rows[ADDRESS]);
    if (!address)
        return setting_refuse(item, "a peer needs an address", error);
    struct peer_config *peer = &config->peers[config->peer_count];
    if (!add_peer(config, item, slice_of_string(address), error) ||
        !setting_read_bool(item, &peer_rows[REPORTS], &peer->reports, error))
        return false;
    peer->midstream = peer->reports;
    return setting_read_bool(item, &peer_rows[MIDSTREAM], &peer->midstream, error) &&
           setting_read_choice(item, &peer_rows[TRAINS], &peer->trains, error) &&
           setting_read_number(item, &peer_rows[MOST_MEGABITS], &peer->most_megabits, error);
}

static bool add_sender(struct overflow_config *config, const struct setting *node,
                       struct slice text, struct error *error)
{
    if (config->sender_count == MOST_SENDERS)
        return setting_refuse(node, "name at most 64 senders", error);
    struct endpoint *sender = &config->senders[config->sender_count++];
    if (!parse_endpoint(text, sender) || sender->port)
        return setting_refuse(node, "use one host's address, without a port", error);
    return sender->ip_version == config->listen.ip_version ||
           setting_refuse(node, "a sender needs an overflow.listen of its IP version", error);
}

typedef bool adder(struct overflow_config *config, const struct setting *node, struct slice text,
                   struct error *error);

/* A text may name several, with commas between them, as is handy after --set. */
static bool add_each(struct overflow_config *config, const struct setting *node, adder *add,
                     struct error *error)
{
    const char *text = setting_text(node);
    for (struct slice rest = slice_of_string(text ? text : ""); rest.length;)
        if (!add(config, node, slice_trim(slice_split(&rest, ',')), error))
            return false;
    return true;
}

static bool read_peers(struct overflow_config *config, const struct setting *list,
                       struct error *error)
{
    for (const struct setting *item = setting_first(list); item; item = setting_next(item)) {
        if (!ascii_is_digit((uint8_t)*setting_name(item)))
            return setting_refuse(item, "expected a list of peers", error);
        if (!(setting_text(item) ? add_each(config, item, add_peer, error)
                                 : add_described_peer(config, item, error)))
            return false;
    }
    return add_each(config, list, add_peer, error);
}

static bool read_senders(struct overflow_config *config, const struct setting *list,
                         struct error *error)
{
    for (const struct setting *item = setting_first(list); item; item = setting_next(item)) {
        if (!setting_text(item))
            return setting_refuse(item, "expected an address", error);
        if (!add_each(config, item, add_sender, error))
            return false;
    }
    return add_each(config, list, add_sender, error);
}

static bool check_decoded(const struct settings *settings, const struct setting *node,
                          uint16_t port, struct error *error)
{
    struct tunnel_ports *ports = must_allocate(1, sizeof *ports);
    bool decoded =
        tunnel_ports_read(ports, settings, error) &&
        (ports->tunnels[port] & UDP_VXLAN ||
         setting_refuse(node, "enable decoder.vxlan, and add this port to decoder.vxlan.ports",
                        error));
    free(ports);
    return decoded;
}

static bool read_listen(struct overflow_config *config, const struct settings *settings,
                        struct error *error)
{
    const struct setting *root = settings_root(settings), *node = setting_at(root, &rows[LISTEN]);
    const char *place = setting_text(node);
    if (!place && !setting_first(node))
        return read_senders(config, setting_at(root, &rows[SENDERS]), error);
    return read_place(node, slice_of_string(place ? place : ""), &config->listen, error) &&
           check_decoded(settings, node, config->listen.port, error) &&
           read_senders(config, setting_at(root, &rows[SENDERS]), error) &&
           (config->sender_count ||
            setting_refuse(node, "name the sensors to report to in overflow.senders", error));
}

bool overflow_config_read(struct overflow_config *config, const struct settings *settings,
                          struct error *error)
{
    const struct setting *root = settings_root(settings);
    uint64_t mark = 0, padding = 0, milliseconds = 0;
    if (!setting_read_number(root, &rows[MARK], &mark, error) ||
        !setting_read_number(root, &rows[PADDING], &padding, error) ||
        !setting_read_number(root, &rows[TIMEOUT], &milliseconds, error))
        return false;
    *config = (struct overflow_config){.mark = (unsigned)mark,
                                       .padding_percent = (unsigned)padding,
                                       .timeout = milliseconds * (NANOSECONDS / 1000)};
    return read_listen(config, settings, error) &&
           read_peers(config, setting_at(root, &rows[PEERS]), error);
}
