#include "cip.h"

enum {
    GET_ATTRIBUTE_LIST = 3,
    SET_ATTRIBUTE_LIST = 4,
    MULTIPLE_SERVICES = 10,
    RESPONSE_BIT = 0x80
};
enum { UNCONNECTED_SEND = 0x52, CONNECTION_MANAGER = 6 };

const struct named_number enip_commands[] = {
    {"nop", ENIP_NOP},
    {"list_services", ENIP_LIST_SERVICES},
    {"list_identity", ENIP_LIST_IDENTITY},
    {"list_interfaces", ENIP_LIST_INTERFACES},
    {"register_session", ENIP_REGISTER_SESSION},
    {"unregister_session", ENIP_UNREGISTER_SESSION},
    {"send_rr_data", ENIP_SEND_RR_DATA},
    {"send_unit_data", ENIP_SEND_UNIT_DATA},
    {"indicate_status", 0x72},
    {"cancel", 0x73},
    {0},
};

const struct named_number enip_statuses[] = {{"success", 0},
                                             {"invalid_cmd", 1},
                                             {"no_resources", 2},
                                             {"incorrect_data", 3},
                                             {"invalid_session", 0x64},
                                             {"invalid_length", 0x65},
                                             {"unsupported_prot_rev", 0x69},
                                             {"encap_header_error", 0x6a},
                                             {0}};

struct enip_items enip_items_of(struct slice wire)
{
    enum { HANDLE_AND_TIMEOUT = 6 };
    uint16_t command = load_le16(wire.data);
    struct enip_items items = {.rest = slice_from(wire, ENIP_HEADER_SIZE)};
    if (command == ENIP_REGISTER_SESSION) {
        items.session = true;
        items.left = items.rest.length > 0;
    } else if (command == ENIP_SEND_RR_DATA || command == ENIP_SEND_UNIT_DATA) {
        items.left = items.rest.length > 0; /* a broken item, unless the count is there */
        items.rest = slice_from(items.rest, HANDLE_AND_TIMEOUT);
        cursor_le16(&items.rest, &items.left);
    } else if (command == ENIP_LIST_SERVICES || command == ENIP_LIST_IDENTITY) {
        cursor_le16(&items.rest, &items.left);
    }
    return items;
}

static bool read_identity(struct slice data, struct enip_item *item)
{
    enum { SOCKET_ADDRESS_SIZE = 16 };
    uint8_t length;
    return cursor_le16(&data, &item->version) && cursor_skip(&data, SOCKET_ADDRESS_SIZE) &&
           cursor_le16(&data, &item->vendor) && cursor_le16(&data, &item->device_type) &&
           cursor_le16(&data, &item->product) && cursor_be16(&data, &item->revision) &&
           cursor_le16(&data, &item->status) && cursor_le32(&data, &item->serial) &&
           cursor_u8(&data, &length) && cursor_take(&data, length, &item->text) &&
           cursor_u8(&data, &item->state);
}

static bool read_item(struct enip_items *items, struct enip_item *item)
{
    enum { IDENTITY = 0x0c, CONNECTED_DATA = 0xb1, UNCONNECTED_DATA = 0xb2, SERVICE = 0x100 };
    uint16_t type, length;
    struct slice data;
    if (items->session) {
        item->kind = ENIP_SESSION;
        return cursor_le16(&items->rest, &item->version) && cursor_le16(&items->rest, &item->flags);
    }
    if (!cursor_le16(&items->rest, &type) || !cursor_le16(&items->rest, &length) ||
        !cursor_take(&items->rest, length, &data))
        return false;
    if (type == IDENTITY) {
        item->kind = ENIP_IDENTITY;
        return read_identity(data, item);
    }
    if (type == SERVICE) {
        item->kind = ENIP_SERVICE;
        if (!cursor_le16(&data, &item->version) || !cursor_le16(&data, &item->flags))
            return false;
        item->text = slice_split(&data, '\0');
    } else if (type == CONNECTED_DATA || type == UNCONNECTED_DATA) {
        item->text = slice_from(data, type == CONNECTED_DATA ? sizeof(uint16_t) : 0);
        item->kind = item->text.length ? ENIP_CIP : ENIP_OTHER;
    }
    return true;
}

bool enip_next_item(struct enip_items *items, struct enip_item *item)
{
    if (!items->left)
        return false;
    items->left--;
    *item = (struct enip_item){0};
    if (!read_item(items, item)) {
        item->kind = ENIP_BROKEN;
        items->left = 0;
    }
    return true;
}

/* Passes a segment that names a port, a symbol, data or an electronic key. */
static bool skip_segment(struct slice *path)
{
    enum { FIRST_LOGICAL = 0x20, LONG_ADDRESS = 0x10, LONG_PORT = 0x0f };
    enum { KEY = 0x34, KEY_SIZE = 10, DATA = 0x80, SYMBOL = 0x91 };
    size_t head = path->data[0], count = path->data[1], length;
    if (head < FIRST_LOGICAL)
        length = 2 + (head & LONG_ADDRESS ? count : 0) + ((head & LONG_PORT) == LONG_PORT ? 2 : 0);
    else if (head == KEY)
        length = KEY_SIZE;
    else if (head == DATA || head == SYMBOL)
        length = 2 + (head == DATA ? 2 * count : count);
    else
        return false;
    return cursor_skip(path, length + length % 2);
}

bool cip_next_segment(struct slice *path, enum cip_segment *type, uint32_t *value)
{
    enum { FIRST_LOGICAL = 0x20, LAST_LOGICAL = 0x33 };
    while (path->length >= 2 && (path->data[0] < FIRST_LOGICAL || path->data[0] > LAST_LOGICAL))
        if (!skip_segment(path))
            return false;
    struct slice head;
    if (!cursor_take(path, 2, &head))
        return false;
    *type = head.data[0] >> 2 & 7U;
    unsigned format = head.data[0] & 3U; /* 8 bits, or 16 or 32 after a byte of padding */
    uint16_t half = head.data[1];
    if (format == 1 && !cursor_le16(path, &half))
        return false;
    *value = half;
    return format < 2 || cursor_le32(path, value);
}

bool cip_read(struct slice wire, struct cip_message *cip)
{
    uint8_t code, words;
    *cip = (struct cip_message){.class = CIP_ABSENT};
    if (!cursor_u8(&wire, &code))
        return false;
    cip->service = code & (uint8_t)~RESPONSE_BIT;
    cip->response = code & RESPONSE_BIT;
    if ((cip->response && !(cursor_skip(&wire, 1) && cursor_u8(&wire, &cip->status))) ||
        !cursor_u8(&wire, &words) ||
        !cursor_take(&wire, 2 * (size_t)words, cip->response ? &cip->extended_status : &cip->path))
        return false;
    cip->data = wire;
    enum cip_segment type;
    uint32_t value;
    for (struct slice path = cip->path; cip_next_segment(&path, &type, &value);)
        if (type == CIP_CLASS)
            cip->class = value;
    return true;
}

/* A list is a count and 16-bit entries. */
static bool list_entry(struct slice list, size_t place, uint16_t *entry)
{
    uint16_t count;
    return cursor_le16(&list, &count) && place < count && cursor_skip(&list, 2 * place) &&
           cursor_le16(&list, entry);
}

/* In a Set, each attribute's value follows it, and only the device knows its size. */
bool cip_listed_attribute(const struct cip_message *cip, size_t place, uint16_t *attribute)
{
    return !cip->response &&
           (cip->service == GET_ATTRIBUTE_LIST || (cip->service == SET_ATTRIBUTE_LIST && !place)) &&
           list_entry(cip->data, place, attribute);
}

bool cip_next_inner(const struct cip_message *cip, struct cip_inner *inner)
{
    enum { TIMEOUT_SIZE = 2 };
    size_t place = inner->place++;
    uint16_t start, end;
    if (cip->service == UNCONNECTED_SEND && cip->class == CONNECTION_MANAGER) {
        struct slice data = slice_from(cip->data, TIMEOUT_SIZE);
        return !place && cursor_le16(&data, &end) && cursor_take(&data, end, &inner->wire);
    }
    if (cip->service != MULTIPLE_SERVICES || !list_entry(cip->data, place, &start))
        return false;
    /* Each ends where the next begins, so that no byte is read twice. */
    if (!list_entry(cip->data, place + 1, &end))
        end = (uint16_t)cip->data.length;
    if (end < start)
        inner->place = UINT16_MAX;
    inner->wire = slice_from(slice_head(cip->data, end), start);
    return true;
}
