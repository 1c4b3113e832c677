/*
 * SOCKS 4, 4a and 5 (RFC 1928 and 1929). Each side is read by itself, since a client may send
 * everything, even its data, before the first answer.
 */
#include "sounder/preamble.h"

enum { COMMAND_CONNECT = 1, COMMAND_BIND = 2 };
enum { V4_HEADER = 8, V4_GRANTED = 90, V4_LAST_REFUSAL = 93 };
enum { MOST_METHODS = 16, PASSWORD_VERSION = 1 };
enum { ADDRESS_IPV4 = 1, ADDRESS_NAME = 3, ADDRESS_IPV6 = 4, ADDRESS_AT = 4, PORT_SIZE = 2 };
enum step { STEP_FIRST, STEP_GREETED, STEP_AUTHENTICATED };
enum note { NOTE_V4 = 1 << 0, NOTE_TWO_REPLIES = 1 << 1 };

static enum preamble_result take(struct preamble_reading *reading, size_t length, enum step next)
{
    if (reading->data.length < length)
        return PREAMBLE_MORE;
    reading->length = length;
    *reading->step = (uint8_t)next;
    return PREAMBLE_PART;
}

/* BIND is answered when the proxy listens, and again when the peer has connected. */
static enum preamble_result take_command(struct preamble_reading *reading, size_t length)
{
    if (take(reading, length, STEP_AUTHENTICATED) == PREAMBLE_MORE)
        return PREAMBLE_MORE;
    if (!reading->answer) {
        *reading->note |= reading->data.data[1] == COMMAND_BIND ? NOTE_TWO_REPLIES : 0;
        return PREAMBLE_LAST;
    }
    bool again = *reading->note & NOTE_TWO_REPLIES;
    *reading->note &= (uint8_t)~NOTE_TWO_REPLIES;
    return again ? PREAMBLE_PART : PREAMBLE_LAST;
}

static enum preamble_result read_v4_request(struct preamble_reading *reading)
{
    struct slice data = reading->data;
    if (data.data[1] != COMMAND_CONNECT && data.data[1] != COMMAND_BIND)
        return PREAMBLE_NO;
    if (data.length < V4_HEADER)
        return PREAMBLE_MORE;
    /* In 4a, an address of 0.0.0.x says that a host's name follows the user's. */
    uint32_t address = load_be32(data.data + 4);
    size_t length = V4_HEADER;
    for (unsigned names = address && address <= UINT8_MAX ? 2 : 1; names; length++) {
        if (length == data.length)
            return PREAMBLE_MORE;
        if (data.data[length] && data.data[length] < ' ')
            return PREAMBLE_NO;
        names -= !data.data[length];
    }
    *reading->note = NOTE_V4;
    return take_command(reading, length);
}

static enum preamble_result read_v4_reply(struct preamble_reading *reading)
{
    uint8_t status = reading->data.data[1];
    bool valid = status >= V4_GRANTED && status <= V4_LAST_REFUSAL;
    return valid ? take_command(reading, V4_HEADER) : PREAMBLE_NO;
}

/* A request and its reply have the same layout. */
static enum preamble_result read_v5_command(struct preamble_reading *reading)
{
    const uint8_t *at = reading->data.data;
    if (reading->data.length <= ADDRESS_AT)
        return PREAMBLE_MORE;
    switch (at[ADDRESS_AT - 1]) {
    case ADDRESS_IPV4:
        return take_command(reading, ADDRESS_AT + 4 + PORT_SIZE);
    case ADDRESS_IPV6:
        return take_command(reading, ADDRESS_AT + 16 + PORT_SIZE);
    case ADDRESS_NAME:
        return take_command(reading, ADDRESS_AT + 1U + at[ADDRESS_AT] + PORT_SIZE);
    default:
        return PREAMBLE_NO;
    }
}

static enum preamble_result read_password(struct preamble_reading *reading)
{
    size_t after_user = 2U + reading->data.data[1];
    if (reading->data.length <= after_user)
        return PREAMBLE_MORE;
    return take(reading, after_user + 1 + reading->data.data[after_user], STEP_AUTHENTICATED);
}

static enum preamble_result read_greeting(struct preamble_reading *reading)
{
    uint8_t methods = reading->data.data[1];
    if (reading->answer)
        return take(reading, 2, STEP_GREETED);
    return methods && methods <= MOST_METHODS ? take(reading, 2U + methods, STEP_GREETED)
                                              : PREAMBLE_NO;
}

static enum preamble_result socks_read(struct preamble_reading *reading)
{
    uint8_t version = reading->data.data[0];
    enum step step = *reading->step;
    bool v4 = reading->answer ? *reading->note & NOTE_V4 : version == 4 && step == STEP_FIRST;
    bool password = version == PASSWORD_VERSION && step == STEP_GREETED;
    if (!v4 && !password && version != 5)
        return PREAMBLE_NO;
    if (reading->data.length < 2)
        return PREAMBLE_MORE;
    if (v4)
        return (reading->answer ? read_v4_reply : read_v4_request)(reading);
    if (password)
        return reading->answer ? take(reading, 2, STEP_AUTHENTICATED) : read_password(reading);
    return (step == STEP_FIRST ? read_greeting : read_v5_command)(reading);
}

const struct preamble preamble_socks = {.answered = true, .read = socks_read};
