/* Telnet (RFC 854) is recognised by its negotiation of options, and left to raw rules. */
#include "numbers/telnet.h"
#include "sounder/proto.h"
#include "wire/framing.h"

enum {
    TELNET_PORT = 23,
    WILL = 251,
    DONT = 254,
    COMMAND = 255,
    COMMAND_SIZE = 3,
    LAST_OPTION = 49
};

/* Off its port, it takes two commands in a row. */
static enum probe_result telnet_probe(const struct probe_input *input)
{
    bool on_port = probe_has_port(input, TELNET_PORT);
    struct slice data = input->data, command;
    for (unsigned count = 0; count < (on_port ? 1U : 2U); count++) {
        if (data.length && data.data[0] != COMMAND)
            return PROBE_NO;
        if (!cursor_take(&data, COMMAND_SIZE, &command))
            return PROBE_MORE;
        if (command.data[1] < WILL || command.data[1] > DONT || command.data[2] > LAST_OPTION)
            return PROBE_NO;
    }
    return PROBE_EITHER;
}

const struct protocol protocol_telnet = {
    .name = "telnet",
    .help = "Telnet, which is only recognised",
    .setting = "telnet",
    .traits = TRAIT_KNOWN_BY_GREETING,
    .over_tcp = true,
    .usual_port = TELNET_PORT,
    .first_bytes = BYTE_RANGES("\xff\xff"),
    .probe = telnet_probe,
};
