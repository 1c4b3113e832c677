/* BitTorrent's distributed hash table (BEP 5 and 32). Each datagram is a transaction. */
#include "numbers/bittorrent_dht.h"
#include "wire/codes.h"
#include "wire/framing.h"

enum { NODE_ID_SIZE = 20, PORT_SIZE = 2, IPV4_SIZE = 4, IPV6_SIZE = 16 };

struct dht {
    uint64_t transactions;
};

/* Bencoding. */

static bool take_string(struct slice *cursor, struct slice *string)
{
    struct slice rest = *cursor;
    uint64_t length;
    if (slice_find_byte(rest, ':') == SLICE_NOT_FOUND ||
        !slice_to_number(slice_split(&rest, ':'), 10, &length) ||
        !cursor_take(&rest, length, string))
        return false;
    *cursor = rest;
    return true;
}

/* A whole value of any kind, with what it holds. */
static bool take_value(struct slice *cursor, struct slice *value)
{
    struct slice rest = *cursor, string;
    size_t depth = 0;
    do {
        uint8_t mark = rest.length ? rest.data[0] : 0;
        if (mark == 'd' || mark == 'l' || (mark == 'e' && depth)) {
            depth = mark == 'e' ? depth - 1 : depth + 1;
            cursor_skip(&rest, 1);
        } else if (mark == 'i' && slice_find_byte(rest, 'e') != SLICE_NOT_FOUND) {
            slice_split(&rest, 'e');
        } else if (!take_string(&rest, &string)) {
            return false;
        }
    } while (depth);
    return cursor_take(cursor, cursor->length - rest.length, value);
}

/* What follows `mark`, if the value is of that kind; else nothing. */
static struct slice inside(struct slice value, uint8_t mark)
{
    return value.length && value.data[0] == mark ? slice_from(value, 1) : SLICE("");
}

/* Empty if the dictionary has no such key. */
static struct slice member(struct slice dictionary, const char *wanted)
{
    struct slice rest = inside(dictionary, 'd'), key, value;
    while (take_string(&rest, &key) && take_value(&rest, &value))
        if (slice_equal(key, slice_of_string(wanted)))
            return value;
    return SLICE("");
}

static bool string_member(struct slice dictionary, const char *key, struct slice *string)
{
    struct slice value = member(dictionary, key);
    return take_string(&value, string);
}

/* Parsing. */

/* Keys are sorted, so a message begins with its arguments, its result, its error or `ip`. */
static enum probe_result dht_probe(const struct probe_input *input)
{
    static const char *const starts[] = {"d1:ad", "d1:rd", "d2:ip", "d1:el"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (slice_starts_with(input->data, slice_of_string(starts[i])))
            return PROBE_EITHER;
    return PROBE_NO;
}

static bool is_well_formed(struct slice wire)
{
    struct slice rest = wire, kind, text;
    if (!take_value(&rest, &text) || rest.length || !string_member(wire, "t", &text) ||
        !string_member(wire, "y", &kind))
        return false;
    if (slice_equal(kind, SLICE("q")))
        return string_member(wire, "q", &text) && string_member(member(wire, "a"), "id", &text);
    if (slice_equal(kind, SLICE("r")))
        return string_member(member(wire, "r"), "id", &text);
    return slice_equal(kind, SLICE("e")) && inside(member(wire, "e"), 'l').length > 1;
}

static void *dht_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct dht));
}

static void dht_parse(void *state, struct proto_context *context, struct slice data)
{
    struct dht *dht = state;
    /* Clients run uTP, their transport, on the same ports. */
    if (data.data[0] != 'd')
        return;
    if (!is_well_formed(data))
        proto_anomaly(context, COUNTER_BITTORRENT_DHT_MALFORMED_PACKET);
    message_begin(context, context->direction, dht->transactions++);
    message_add(context, BUFFER_BITTORRENT_DHT_WIRE, data);
    message_send(context, MESSAGE_LOG);
}

static void dht_close(void *state, struct pool *pool)
{
    pool_give(pool, state, sizeof(struct dht));
}

/* Events. */

static void write_hex(struct text *json, struct slice dictionary, const char *key)
{
    struct slice string;
    if (string_member(dictionary, key, &string))
        json_hex_string(json, key, string);
}

static void write_integer(struct text *json, const char *key, struct slice value)
{
    struct slice rest = inside(value, 'i');
    uint64_t number;
    if (slice_to_number(slice_split(&rest, 'e'), 10, &number))
        json_number(json, key, number);
}

/* An address and a port, after a node's identifier if `id_size` is not 0. */
static void write_contact(struct text *json, struct slice contact, size_t id_size)
{
    unsigned version = contact.length == id_size + IPV4_SIZE + PORT_SIZE ? 4 : 6;
    json_open_object(json, NULL);
    if (id_size)
        json_hex_string(json, "id", slice_head(contact, id_size));
    json_raw(json, "ip", SLICE("\""));
    text_add_address(json, address_load(contact.data + id_size, version), version);
    text_add_char(json, '"');
    json_number(json, "port", load_be16(contact.data + contact.length - PORT_SIZE));
    json_close_object(json);
}

static void write_nodes(struct text *json, struct slice result, const char *key,
                        size_t address_size)
{
    size_t size = NODE_ID_SIZE + address_size + PORT_SIZE;
    struct slice nodes, node;
    if (!string_member(result, key, &nodes) || nodes.length < size)
        return;
    json_open_array(json, key);
    while (cursor_take(&nodes, size, &node))
        write_contact(json, node, NODE_ID_SIZE);
    json_close_array(json);
}

static bool take_peer(struct slice *list, struct slice *peer)
{
    while (take_string(list, peer))
        if (peer->length == IPV4_SIZE + PORT_SIZE || peer->length == IPV6_SIZE + PORT_SIZE)
            return true;
    return false;
}

static void write_response(struct text *json, struct slice result)
{
    json_open_object(json, "response");
    write_hex(json, result, "id");
    write_nodes(json, result, "nodes", IPV4_SIZE);
    write_nodes(json, result, "nodes6", IPV6_SIZE);
    struct slice peers = inside(member(result, "values"), 'l'), peer;
    if (take_peer(&peers, &peer)) {
        json_open_array(json, "values");
        do
            write_contact(json, peer, 0);
        while (take_peer(&peers, &peer));
        json_close_array(json);
    }
    write_hex(json, result, "token");
    json_close_object(json);
}

static void write_request(struct text *json, struct slice arguments)
{
    json_open_object(json, "request");
    write_hex(json, arguments, "id");
    write_hex(json, arguments, "target");
    write_hex(json, arguments, "info_hash");
    write_hex(json, arguments, "token");
    write_integer(json, "implied_port", member(arguments, "implied_port"));
    write_integer(json, "port", member(arguments, "port"));
    json_close_object(json);
}

static void dht_describe(const struct message *message, const struct proto_config *config,
                         struct text *json)
{
    (void)config;
    const struct field *field = message_find(message, BUFFER_BITTORRENT_DHT_WIRE);
    if (!field)
        return;
    struct slice wire = field->value, text;
    struct slice arguments = member(wire, "a"), result = member(wire, "r");
    struct slice error = inside(member(wire, "e"), 'l');
    json_open_object(json, "bittorrent_dht");
    json_hex_string(json, "transaction_id", string_member(wire, "t", &text) ? text : SLICE(""));
    if (string_member(wire, "v", &text))
        json_hex_string(json, "client_version", text);
    if (string_member(wire, "q", &text))
        json_bytes(json, "request_type", text);
    if (arguments.length)
        write_request(json, arguments);
    if (result.length)
        write_response(json, result);
    if (take_value(&error, &text)) {
        json_open_object(json, "error");
        write_integer(json, "num", text);
        if (take_string(&error, &text))
            json_bytes(json, "msg", text);
        json_close_object(json);
    }
    json_close_object(json);
}

const struct protocol protocol_bittorrent_dht = {
    .name = "bittorrent-dht",
    .help = "BitTorrent's distributed hash table",
    .setting = "bittorrent-dht",
    .event_type = "bittorrent_dht",
    .traits = TRAIT_NO_TX_ID,
    .over_udp = true,
    .first_bytes = BYTE_RANGES("dd"),
    .probe = dht_probe,
    .open = dht_open,
    .parse = dht_parse,
    .close = dht_close,
    .described = BUFFER_BIT(BUFFER_BITTORRENT_DHT_WIRE),
    .logs_sender = proto_always_logs_sender,
    .describe = dht_describe,
};
