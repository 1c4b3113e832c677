#include "numbers/modbus.h"
#include "pdu.h"

/* The names of all the flags, and of all the sets of flags, that `flags` holds. */
static void write_flags(struct text *json, const char *key, const struct named_number *names,
                        unsigned flags)
{
    json_raw(json, key, flags ? SLICE("\"") : SLICE("\"NONE"));
    for (const char *separator = ""; names->name; names++) {
        if ((flags & names->number) != names->number)
            continue;
        text_add_string(json, separator);
        text_add_string(json, names->name);
        separator = " | ";
    }
    text_add_char(json, '"');
}

static void write_coded(struct text *json, const char *key, const struct modbus_pdu *pdu,
                        const struct named_number *names, const char *other)
{
    const char *name = number_name(names, pdu->code);
    json_open_object(json, key);
    json_number(json, "raw", pdu->code);
    json_string(json, "code", name ? name : other);
    if (pdu->shape != MODBUS_SHAPE_EXCEPTION)
        json_bytes(json, "data", pdu->values);
    json_close_object(json);
}

static void write_read(struct text *json, const struct modbus_pdu *pdu)
{
    json_open_object(json, "read");
    if (pdu->shape == MODBUS_SHAPE_VALUES) {
        json_bytes(json, "data", pdu->values);
    } else {
        json_number(json, "address", pdu->read.address);
        json_number(json, "quantity", pdu->read.quantity);
    }
    json_close_object(json);
}

static void write_write(struct text *json, const struct modbus_pdu *pdu)
{
    json_open_object(json, "write");
    json_number(json, "address", pdu->write.address);
    if (pdu->shape == MODBUS_SHAPE_MASK) {
        json_number(json, "and_mask", pdu->and_mask);
        json_number(json, "or_mask", pdu->or_mask);
    } else if (pdu->shape == MODBUS_SHAPE_WRITE_ONE) {
        json_number(json, "data", pdu->write.quantity);
    } else {
        json_number(json, "quantity", pdu->write.quantity);
        json_bytes(json, "data", pdu->values);
    }
    json_close_object(json);
}

static void write_data(struct text *json, const struct modbus_pdu *pdu)
{
    static const struct named_number interfaces[] = {
        {"CANOpenGenRefReqResp", 13}, {"RdDevId", 14}, {0}};
    switch (pdu->shape) {
    case MODBUS_SHAPE_RAW:
        json_bytes(json, "data", pdu->data);
        break;
    case MODBUS_SHAPE_EXCEPTION:
        write_coded(json, "exception", pdu, modbus_exceptions, "Unknown");
        break;
    case MODBUS_SHAPE_DIAGNOSTIC:
        write_coded(json, "diagnostic", pdu, modbus_diagnostics, "Reserved");
        break;
    case MODBUS_SHAPE_ENCAPSULATED:
        write_coded(json, "mei", pdu, interfaces, "Unknown");
        break;
    case MODBUS_SHAPE_READ:
    case MODBUS_SHAPE_VALUES:
        write_read(json, pdu);
        break;
    default:
        if (pdu->shape == MODBUS_SHAPE_READ_WRITE)
            write_read(json, pdu);
        write_write(json, pdu);
    }
}

static void write_pdu(struct text *json, const struct field *field, enum direction direction)
{
    static const struct named_number accesses[] = {
        {"READ", MODBUS_READ},
        {"WRITE", MODBUS_WRITE},
        {"DISCRETES", MODBUS_DISCRETES},
        {"COILS", MODBUS_COILS},
        {"INPUT", MODBUS_INPUT},
        {"HOLDING", MODBUS_HOLDING},
        {"SINGLE", MODBUS_SINGLE},
        {"MULTIPLE", MODBUS_MULTIPLE},
        {"WRITE_SINGLE", MODBUS_WRITE | MODBUS_SINGLE},
        {"WRITE_MULTIPLE", MODBUS_WRITE | MODBUS_MULTIPLE},
        {0}};
    static const struct named_number categories[] = {{"PUBLIC_ASSIGNED", MODBUS_ASSIGNED},
                                                     {"PUBLIC_UNASSIGNED", MODBUS_UNASSIGNED},
                                                     {"USER_DEFINED", MODBUS_USER_DEFINED},
                                                     {"RESERVED", MODBUS_RESERVED},
                                                     {0}};
    static const struct named_number faults[] = {
        {"DATA_VALUE", MODBUS_BAD_VALUE},   {"DATA_LENGTH", MODBUS_BAD_LENGTH},
        {"EXC_CODE", MODBUS_BAD_EXCEPTION}, {"FUNC_CODE", MODBUS_BAD_FUNCTION},
        {"PROTO_ID", MODBUS_BAD_PROTOCOL},  {0}};
    if (!field)
        return;
    struct modbus_pdu pdu = modbus_read(field->value, direction);
    const char *name = modbus_function_name(pdu.function);
    json_open_object(json, direction == TO_SERVER ? "request" : "response");
    json_number(json, "transaction_id", pdu.transaction);
    json_number(json, "protocol_id", pdu.protocol);
    json_number(json, "unit_id", pdu.unit);
    json_number(json, "function_raw", pdu.raw_function);
    json_string(json, "function_code", name ? name : "Unknown");
    write_flags(json, "access_type", accesses, pdu.access);
    write_flags(json, "category", categories, pdu.category);
    write_flags(json, "error_flags", faults, pdu.faults);
    write_data(json, &pdu);
    json_close_object(json);
}

void modbus_describe(const struct message *message, const struct proto_config *config,
                     struct text *json)
{
    (void)config;
    const struct field *request = message_find(message, BUFFER_MODBUS_REQUEST);
    const struct field *response = message_find(message, BUFFER_MODBUS_RESPONSE);
    if (!request && !response)
        return;
    json_open_object(json, "modbus");
    json_number(json, "id", message->transaction + 1);
    write_pdu(json, request, TO_SERVER);
    write_pdu(json, response, TO_CLIENT);
    json_close_object(json);
}
