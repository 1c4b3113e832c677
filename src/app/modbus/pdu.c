#include "pdu.h"

enum { READ_FILE = 20, WRITE_FILE = 21, MASK_WRITE = 22, READ_QUEUE = 24 };
enum { COIL_ON = 0xff00, BITS = MODBUS_DISCRETES | MODBUS_COILS };

static const struct {
    const char *name;
    unsigned access;
    bool reserved;
} functions[] = {
    [1] = {"RdCoils", MODBUS_READ | MODBUS_COILS, false},
    [2] = {"RdDiscreteInputs", MODBUS_READ | MODBUS_DISCRETES, false},
    [3] = {"RdHoldRegs", MODBUS_READ | MODBUS_HOLDING, false},
    [4] = {"RdInputRegs", MODBUS_READ | MODBUS_INPUT, false},
    [5] = {"WrSingleCoil", MODBUS_WRITE | MODBUS_COILS | MODBUS_SINGLE, false},
    [6] = {"WrSingleReg", MODBUS_WRITE | MODBUS_HOLDING | MODBUS_SINGLE, false},
    [7] = {.name = "RdExcStatus"},
    [MODBUS_DIAGNOSTIC] = {.name = "Diagnostic"},
    [9] = {.name = "Program484"},
    [10] = {.name = "Poll484"},
    [11] = {.name = "GetCommEventCtr"},
    [12] = {.name = "GetCommEventLog"},
    [13] = {.name = "ProgramController"},
    [14] = {.name = "PollController"},
    [15] = {"WrMultCoils", MODBUS_WRITE | MODBUS_COILS | MODBUS_MULTIPLE, false},
    [16] = {"WrMultRegs", MODBUS_WRITE | MODBUS_HOLDING | MODBUS_MULTIPLE, false},
    [17] = {.name = "ReportServerID"},
    [18] = {.name = "Program884"},
    [19] = {.name = "ResetCommLink"},
    [20] = {.name = "RdFileRec"},
    [21] = {.name = "WrFileRec"},
    [MASK_WRITE] = {"MaskWrReg", MODBUS_WRITE | MODBUS_HOLDING, false},
    [23] = {"RdWrMultRegs", MODBUS_READ | MODBUS_WRITE | MODBUS_HOLDING | MODBUS_MULTIPLE, false},
    [24] = {.name = "RdFIFOQueue"},
    [41] = {.reserved = true},
    [42] = {.reserved = true},
    [MODBUS_ENCAPSULATED] = {.name = "MEI"},
    [90] = {.reserved = true},
    [91] = {.reserved = true},
    [125] = {.reserved = true},
    [126] = {.reserved = true},
    [127] = {.reserved = true},
};

const struct named_number modbus_exceptions[] = {{"IllegalFunction", 1},
                                                 {"IllegalDataAddr", 2},
                                                 {"IllegalDataValue", 3},
                                                 {"ServerDeviceFail", 4},
                                                 {"Ack", 5},
                                                 {"ServerDeviceBusy", 6},
                                                 {"NegAck", 7},
                                                 {"MemParityErr", 8},
                                                 {"GatewayPathUnavailable", 10},
                                                 {"GatewayTargetFailToResp", 11},
                                                 {0}};

const struct named_number modbus_diagnostics[] = {{"RetQueryData", 0},
                                                  {"RestartCommOpt", 1},
                                                  {"RetDiagReg", 2},
                                                  {"ChangeInputDelimiter", 3},
                                                  {"ForceListenOnlyMode", 4},
                                                  {"ClearCtrDiagReg", 10},
                                                  {"RetBusMsgCount", 11},
                                                  {"RetBusCommErrCount", 12},
                                                  {"RetBusExcErrCount", 13},
                                                  {"RetServerMsgCount", 14},
                                                  {"RetServerNoRespCount", 15},
                                                  {"RetServerNAKCount", 16},
                                                  {"RetServerBusyCount", 17},
                                                  {"RetBusCharOverrunCount", 18},
                                                  {"RetOverrunErrCount", 19},
                                                  {"ClearOverrunCounterFlag", 20},
                                                  {"GetClearPlusStats", 21},
                                                  {0}};

const char *modbus_function_name(uint8_t function)
{
    return functions[function].name;
}

static unsigned category_of(const struct modbus_pdu *pdu)
{
    enum { FIRST_INTERFACE = 13, LAST_INTERFACE = 14 };
    unsigned code = pdu->function;
    bool by_subcode = code == MODBUS_DIAGNOSTIC || code == MODBUS_ENCAPSULATED;
    if (!code || ((by_subcode || !functions[code].name) && pdu->raw_function != code))
        return 0;
    if (functions[code].reserved ||
        (pdu->shape == MODBUS_SHAPE_DIAGNOSTIC && !number_name(modbus_diagnostics, pdu->code)) ||
        (pdu->shape == MODBUS_SHAPE_ENCAPSULATED &&
         (pdu->code < FIRST_INTERFACE || pdu->code > LAST_INTERFACE)))
        return MODBUS_RESERVED;
    if ((code >= 65 && code <= 72) || (code >= 100 && code <= 110))
        return MODBUS_USER_DEFINED;
    return functions[code].name ? MODBUS_ASSIGNED : MODBUS_UNASSIGNED;
}

static void require(struct modbus_pdu *pdu, bool condition, enum modbus_fault fault)
{
    pdu->faults |= condition ? 0 : fault;
}

static size_t size_of_values(unsigned access, size_t quantity)
{
    return access & BITS ? (quantity + 7) / 8 : 2 * quantity;
}

static bool take_span(struct slice *data, struct modbus_span *span)
{
    return cursor_be16(data, &span->address) && cursor_be16(data, &span->quantity);
}

static void check_quantity(struct modbus_pdu *pdu, unsigned quantity, unsigned most_bits,
                           unsigned most_registers)
{
    require(pdu, quantity && quantity <= (pdu->access & BITS ? most_bits : most_registers),
            MODBUS_BAD_VALUE);
}

/* Values follow a count of their bytes. */
static bool take_values(struct slice *data, struct modbus_pdu *pdu, uint8_t *count)
{
    return cursor_u8(data, count) && cursor_take(data, data->length, &pdu->values);
}

/* These give the shape, which is raw if the data are too short for any other. */

static enum modbus_shape read_write(struct slice *data, struct modbus_pdu *pdu, bool request)
{
    uint8_t count;
    if (pdu->function == MASK_WRITE)
        return cursor_be16(data, &pdu->write.address) && cursor_be16(data, &pdu->and_mask) &&
                       cursor_be16(data, &pdu->or_mask)
                   ? MODBUS_SHAPE_MASK
                   : MODBUS_SHAPE_RAW;
    if (!take_span(data, &pdu->write))
        return MODBUS_SHAPE_RAW;
    if (pdu->access & MODBUS_SINGLE) {
        require(pdu,
                !(pdu->access & BITS) || !pdu->write.quantity || pdu->write.quantity == COIL_ON,
                MODBUS_BAD_VALUE);
        return MODBUS_SHAPE_WRITE_ONE;
    }
    check_quantity(pdu, pdu->write.quantity, 1968, 123);
    if (!request)
        return MODBUS_SHAPE_WRITE_ONE;
    if (!take_values(data, pdu, &count))
        return MODBUS_SHAPE_RAW;
    require(pdu, count == size_of_values(pdu->access, pdu->write.quantity), MODBUS_BAD_VALUE);
    require(pdu, count == pdu->values.length, MODBUS_BAD_LENGTH);
    return pdu->access & MODBUS_READ ? MODBUS_SHAPE_READ_WRITE : MODBUS_SHAPE_WRITE_MANY;
}

static enum modbus_shape read_access(struct slice *data, struct modbus_pdu *pdu, bool request)
{
    uint8_t count;
    if (!(pdu->access & MODBUS_READ))
        return read_write(data, pdu, request);
    if (!request) {
        if (!take_values(data, pdu, &count))
            return MODBUS_SHAPE_RAW;
        require(pdu, count == pdu->values.length, MODBUS_BAD_VALUE);
        return MODBUS_SHAPE_VALUES;
    }
    if (!take_span(data, &pdu->read))
        return MODBUS_SHAPE_RAW;
    check_quantity(pdu, pdu->read.quantity, 2000, 125);
    return pdu->access & MODBUS_WRITE ? read_write(data, pdu, request) : MODBUS_SHAPE_READ;
}

static enum modbus_shape read_diagnostic(struct slice *data, struct modbus_pdu *pdu, bool request)
{
    enum { ECHO = 0, RESTART = 1, CHANGE_DELIMITER = 3, PLUS_STATISTICS = 21 };
    if (!cursor_be16(data, &pdu->code))
        return MODBUS_SHAPE_RAW;
    cursor_take(data, data->length, &pdu->values);
    if (!request || pdu->code == ECHO || pdu->code == PLUS_STATISTICS ||
        !number_name(modbus_diagnostics, pdu->code))
        return MODBUS_SHAPE_DIAGNOSTIC;
    require(pdu, pdu->values.length == 2, MODBUS_BAD_LENGTH);
    uint16_t value = pdu->values.length == 2 ? load_be16(pdu->values.data) : 0;
    require(pdu,
            !value || (pdu->code == RESTART && value == COIL_ON) ||
                (pdu->code == CHANGE_DELIMITER && !(value & 0xffU)),
            MODBUS_BAD_VALUE);
    return MODBUS_SHAPE_DIAGNOSTIC;
}

/* An exception's code, or an encapsulated interface's. */
static enum modbus_shape read_coded(struct slice *data, struct modbus_pdu *pdu)
{
    uint8_t code;
    if (!cursor_u8(data, &code))
        return MODBUS_SHAPE_RAW;
    pdu->code = code;
    if (pdu->raw_function == MODBUS_ENCAPSULATED) {
        cursor_take(data, data->length, &pdu->values);
        return MODBUS_SHAPE_ENCAPSULATED;
    }
    require(pdu, number_name(modbus_exceptions, code), MODBUS_BAD_EXCEPTION);
    return MODBUS_SHAPE_EXCEPTION;
}

static void read_data(struct modbus_pdu *pdu, bool request)
{
    static const char bare_requests[] = {7, 11, 12, 17};
    struct slice data = pdu->data;
    if (pdu->raw_function >= MODBUS_EXCEPTION || pdu->function == MODBUS_ENCAPSULATED) {
        pdu->shape = read_coded(&data, pdu);
    } else if (pdu->function == MODBUS_DIAGNOSTIC) {
        pdu->shape = read_diagnostic(&data, pdu, request);
    } else if (pdu->access) {
        pdu->shape = read_access(&data, pdu, request);
    } else {
        if (request && memchr(bare_requests, pdu->function, sizeof bare_requests))
            require(pdu, !data.length, MODBUS_BAD_LENGTH);
        else if (request && pdu->function == READ_QUEUE)
            require(pdu, data.length == 2, MODBUS_BAD_LENGTH);
        else if (pdu->function == READ_FILE || pdu->function == WRITE_FILE)
            require(pdu, data.length && data.data[0] == data.length - 1, MODBUS_BAD_LENGTH);
        return;
    }
    require(pdu, pdu->shape != MODBUS_SHAPE_RAW && !data.length, MODBUS_BAD_LENGTH);
}

struct modbus_pdu modbus_read(struct slice wire, enum direction direction)
{
    struct modbus_pdu pdu = {.transaction = load_be16(wire.data),
                             .protocol = load_be16(wire.data + 2),
                             .unit = wire.data[6],
                             .raw_function = wire.data[7],
                             .function = wire.data[7] & (uint8_t)~MODBUS_EXCEPTION,
                             .data = slice_from(wire, MODBUS_HEADER_SIZE)};
    pdu.access = functions[pdu.function].access;
    require(&pdu, !pdu.protocol, MODBUS_BAD_PROTOCOL);
    require(&pdu, pdu.function, MODBUS_BAD_FUNCTION);
    read_data(&pdu, direction == TO_SERVER);
    pdu.category = category_of(&pdu);
    return pdu;
}

bool modbus_response_fits(const struct modbus_pdu *request, const struct modbus_pdu *response)
{
    if (request->shape == MODBUS_SHAPE_RAW || request->raw_function != response->raw_function)
        return true;
    if (response->shape == MODBUS_SHAPE_VALUES)
        return response->values.length == size_of_values(request->access, request->read.quantity);
    if (response->shape == MODBUS_SHAPE_WRITE_ONE || response->shape == MODBUS_SHAPE_MASK)
        return slice_starts_with(request->data, response->data);
    return true;
}
