/* The packets of a control connection that may lead to a data connection. */
#include "sounder/announcer.h"

enum { FTP_PORT = 21 };

static bool may_control(const struct packet *packet)
{
    struct slice payload = packet_payload(packet);
    return packet->source_port == FTP_PORT || packet->destination_port == FTP_PORT ||
           slice_starts_with(payload, SLICE("220")) || slice_starts_with(payload, SLICE("USER"));
}

static bool negotiates(const struct packet *packet)
{
    static const char starts[][5] = {"PASV", "EPSV", "PORT", "EPRT", "227 ", "229 "};
    struct slice verb = slice_head(packet_payload(packet), 4);
    bool found = packet->destination_port == FTP_PORT || verb.length < 4;
    for (size_t i = 0; i < COUNT_OF(starts) && !found; i++)
        found = slice_equal_nocase(verb, slice_of(starts[i], 4));
    return found;
}

const struct announcer announcer_ftp = {IP_TCP, may_control, negotiates};
