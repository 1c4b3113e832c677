/* A Modbus/TCP message, as the Modbus Application Protocol 1.1b3 defines it. */
#pragma once

#include "sounder/proto.h"
#include "wire/codes.h"

enum { MODBUS_HEADER_SIZE = 8 }; /* with the function code */
enum { MODBUS_DIAGNOSTIC = 8, MODBUS_ENCAPSULATED = 43, MODBUS_EXCEPTION = 0x80 };

enum modbus_access {
    MODBUS_READ = 1 << 0,
    MODBUS_WRITE = 1 << 1,
    MODBUS_DISCRETES = 1 << 2,
    MODBUS_COILS = 1 << 3,
    MODBUS_INPUT = 1 << 4,
    MODBUS_HOLDING = 1 << 5,
    MODBUS_SINGLE = 1 << 6,
    MODBUS_MULTIPLE = 1 << 7,
};

enum modbus_category {
    MODBUS_ASSIGNED = 1 << 0,
    MODBUS_UNASSIGNED = 1 << 1,
    MODBUS_USER_DEFINED = 1 << 2,
    MODBUS_RESERVED = 1 << 3,
};

enum modbus_fault {
    MODBUS_BAD_VALUE = 1 << 0,
    MODBUS_BAD_LENGTH = 1 << 1,
    MODBUS_BAD_EXCEPTION = 1 << 2,
    MODBUS_BAD_FUNCTION = 1 << 3,
    MODBUS_BAD_PROTOCOL = 1 << 4,
};

enum modbus_shape {
    MODBUS_SHAPE_RAW,
    MODBUS_SHAPE_EXCEPTION,    /* `code` */
    MODBUS_SHAPE_DIAGNOSTIC,   /* `code` and `values` */
    MODBUS_SHAPE_ENCAPSULATED, /* `code` and `values` */
    MODBUS_SHAPE_READ,         /* `read` */
    MODBUS_SHAPE_VALUES,       /* `values` */
    MODBUS_SHAPE_WRITE_ONE,    /* `write`, whose quantity is the value, or the echo of a quantity */
    MODBUS_SHAPE_WRITE_MANY,   /* `write` and `values` */
    MODBUS_SHAPE_MASK,         /* `write.address` and the masks */
    MODBUS_SHAPE_READ_WRITE,   /* `read`, `write` and `values` */
};

struct modbus_span {
    uint16_t address, quantity;
};

struct modbus_pdu {
    uint16_t transaction, protocol;
    uint8_t unit, raw_function, function;
    unsigned access, category, faults;
    enum modbus_shape shape;
    struct slice data, values;
    struct modbus_span read, write;
    uint16_t code, and_mask, or_mask;
};

/* `wire` holds at least a header. */
struct modbus_pdu modbus_read(struct slice wire, enum direction direction);
/* Whether a sound response is the one that its request asks for. */
bool modbus_response_fits(const struct modbus_pdu *request, const struct modbus_pdu *response);
/* NULL if the code is not defined. */
const char *modbus_function_name(uint8_t function);

extern const struct named_number modbus_exceptions[], modbus_diagnostics[];

void modbus_describe(const struct message *message, const struct proto_config *config,
                     struct text *json);
