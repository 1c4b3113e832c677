#include "cip.h"
#include "numbers/enip.h"

static const struct named_number services[] = {{"Get Attributes All", 0x01},
                                               {"Set Attributes All", 0x02},
                                               {"Get Attribute List", 0x03},
                                               {"Set Attribute List", 0x04},
                                               {"Reset", 0x05},
                                               {"Start", 0x06},
                                               {"Stop", 0x07},
                                               {"Create", 0x08},
                                               {"Delete", 0x09},
                                               {"Multiple Service Packet", 0x0a},
                                               {"Apply Attributes", 0x0d},
                                               {"Get Attribute Single", 0x0e},
                                               {"Set Attribute Single", 0x10},
                                               {"Find Next Object Instance", 0x11},
                                               {"Restore", 0x15},
                                               {"Save", 0x16},
                                               {"Nop", 0x17},
                                               {"Get Member", 0x18},
                                               {"Set Member", 0x19},
                                               {"Insert Member", 0x1a},
                                               {"Remove Member", 0x1b},
                                               {"Group Sync", 0x1c},
                                               {0}};

static const struct named_number classes[] = {{"Identity", 0x01},
                                              {"Message Router", 0x02},
                                              {"DeviceNet", 0x03},
                                              {"Assembly", 0x04},
                                              {"Connection", 0x05},
                                              {"Connection Manager", 0x06},
                                              {"Register", 0x07},
                                              {"Discrete Input Point", 0x08},
                                              {"Discrete Output Point", 0x09},
                                              {"Analog Input Point", 0x0a},
                                              {"Analog Output Point", 0x0b},
                                              {"Parameter", 0x0f},
                                              {"File", 0x37},
                                              {"Time Sync", 0x43},
                                              {"Device Level Ring (DLR)", 0x47},
                                              {"QoS", 0x48},
                                              {"Port", 0xf4},
                                              {"TCP/IP Interface", 0xf5},
                                              {"Ethernet Link", 0xf6},
                                              {0}};

static const struct named_number statuses[] = {{"Success", 0x00},
                                               {"Connection failure", 0x01},
                                               {"Resource unavailable", 0x02},
                                               {"Invalid parameter value", 0x03},
                                               {"Path segment error", 0x04},
                                               {"Path destination unknown", 0x05},
                                               {"Partial transfer", 0x06},
                                               {"Connection lost", 0x07},
                                               {"Service not supported", 0x08},
                                               {"Invalid attribute value", 0x09},
                                               {"Attribute list error", 0x0a},
                                               {"Already in requested mode/state", 0x0b},
                                               {"Object state conflict", 0x0c},
                                               {"Object already exists", 0x0d},
                                               {"Attribute not settable", 0x0e},
                                               {"Privilege violation", 0x0f},
                                               {"Device state conflict", 0x10},
                                               {"Reply data too large", 0x11},
                                               {"Not enough data", 0x13},
                                               {"Attribute not supported", 0x14},
                                               {"Too much data", 0x15},
                                               {"Object does not exist", 0x16},
                                               {"Embedded service error", 0x1e},
                                               {"Vendor specific error", 0x1f},
                                               {"Invalid parameter", 0x20},
                                               {0}};

static const struct named_number vendors[] = {{"Rockwell Automation/Allen-Bradley", 1},
                                              {"Omron Corporation", 47},
                                              {"Wago Corporation", 40},
                                              {"HMS Industrial Networks AB", 90},
                                              {0}};

static const struct named_number device_types[] = {{"AC Drive", 0x02},
                                                   {"Motor Overload", 0x03},
                                                   {"General Purpose Discrete I/O", 0x07},
                                                   {"Communications Adapter", 0x0c},
                                                   {"Programmable Logic Controller", 0x0e},
                                                   {"Human-Machine Interface", 0x18},
                                                   {"Generic Device (keyable)", 0x2b},
                                                   {"Managed Ethernet Switch", 0x2c},
                                                   {0}};

static void write_path(struct text *json, struct slice path)
{
    static const struct named_number types[] = {
        {"class", CIP_CLASS},    {"instance", CIP_INSTANCE},   {"member", 2},
        {"connection_point", 3}, {"attribute", CIP_ATTRIBUTE}, {0}};
    enum cip_segment type;
    uint32_t value;
    if (!cip_next_segment(&path, &type, &value))
        return;
    json_open_array(json, "path");
    do {
        json_open_object(json, NULL);
        json_named_number(json, "segment_type", types, type);
        json_number(json, "value", value);
        json_close_object(json);
    } while (cip_next_segment(&path, &type, &value));
    json_close_array(json);
}

/* NOLINTNEXTLINE(misc-no-recursion): CIP_DEEPEST bounds it */
static void write_cip(struct text *json, const char *key, const struct cip_message *cip,
                      unsigned depth)
{
    json_open_object(json, key);
    json_named_number(json, "service", services, cip->service);
    if (cip->response)
        json_named_number(json, "status", statuses, cip->status);
    if (cip->extended_status.length)
        json_hex_string(json, "status_extended", cip->extended_status);
    write_path(json, cip->path);
    if (cip->class != CIP_ABSENT)
        json_named_number(json, "class_name", classes, (uint64_t)cip->class);
    bool listing = false;
    struct cip_message next;
    for (struct cip_inner inner = {0}; depth < CIP_DEEPEST && cip_next_inner(cip, &inner);) {
        if (!cip_read(inner.wire, &next))
            continue;
        if (!listing)
            json_open_array(json, "multiple");
        listing = true;
        write_cip(json, NULL, &next, depth + 1);
    }
    if (listing)
        json_close_array(json);
    json_close_object(json);
}

static void write_identity(struct text *json, const struct enip_item *item)
{
    json_open_object(json, "identity");
    json_number(json, "protocol_version", item->version);
    json_raw(json, "revision", SLICE("\""));
    text_format(json, "%d.%d\"", item->revision >> 8, item->revision & 0xff);
    json_named_number(json, "vendor_id", vendors, item->vendor);
    json_named_number(json, "device_type", device_types, item->device_type);
    json_number(json, "product_code", item->product);
    json_number(json, "status", item->status);
    json_number(json, "serial", item->serial);
    json_bytes(json, "product_name", item->text);
    json_number(json, "state", item->state);
    json_close_object(json);
}

static void write_item(struct text *json, const struct enip_item *item)
{
    struct cip_message cip;
    if (item->kind == ENIP_IDENTITY) {
        write_identity(json, item);
    } else if (item->kind == ENIP_CIP && cip_read(item->text, &cip)) {
        write_cip(json, "cip", &cip, 1);
    } else if (item->kind == ENIP_SERVICE || item->kind == ENIP_SESSION) {
        bool service = item->kind == ENIP_SERVICE;
        json_open_object(json, service ? "list_services" : "register_session");
        json_number(json, "protocol_version", item->version);
        json_number(json, service ? "capabilities" : "options", item->flags);
        if (service)
            json_bytes(json, "service_name", item->text);
        json_close_object(json);
    }
}

/* The first item of each kind is logged. */
static void write_message(struct text *json, const char *key, const struct field *field)
{
    if (!field)
        return;
    json_open_object(json, key);
    json_named_number(json, "command", enip_commands, load_le16(field->value.data));
    json_named_number(json, "status", enip_statuses, load_le32(field->value.data + ENIP_STATUS_AT));
    struct enip_items items = enip_items_of(field->value);
    unsigned written = 0;
    for (struct enip_item item; enip_next_item(&items, &item); written |= 1U << item.kind)
        if (!(written & 1U << item.kind))
            write_item(json, &item);
    json_close_object(json);
}

void enip_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    (void)config;
    const struct field *request = message_find(message, BUFFER_ENIP_REQUEST);
    const struct field *response = message_find(message, BUFFER_ENIP_RESPONSE);
    if (!request && !response)
        return;
    json_open_object(json, "enip");
    write_message(json, "request", request);
    write_message(json, "response", response);
    json_close_object(json);
}
