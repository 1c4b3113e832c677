#include "sounder/known.h"
#include "sounder/app_table.h"

#include "sounder/message.h"

/* A row stays when its protocol gets a parser. */
static const struct known_protocol known[] = {
    {"bittorrent-dht", "", KNOWN_BOTH},
    {"cvs", "cvs", 0},
    {"dhcp", "dhcp.", KNOWN_BOTH},
    {"dnp3", "dnp3_ dnp3.", KNOWN_BOTH},
    {"doh2", "", KNOWN_BOTH},
    {"enip", "enip_ enip. cip_", KNOWN_BOTH},
    {"gtp", "gtp_", 0},
    {"iec104", "iec104_", 0},
    {"ike", "ike.", KNOWN_BOTH},
    {"imap", "", KNOWN_SETTING},
    {"krb5", "krb5_ krb5.", KNOWN_BOTH},
    {"ldap", "ldap.", KNOWN_BOTH},
    {"mdns", "mdns.", KNOWN_BOTH},
    {"mms", "mms_", 0},
    {"modbus", "modbus modbus_", KNOWN_BOTH},
    {"mqtt", "mqtt.", KNOWN_BOTH},
    {"nfs", "nfs_ nfs.", KNOWN_BOTH},
    {"ntp", "ntp.", KNOWN_BOTH},
    {"pgsql", "pgsql.", KNOWN_BOTH},
    {"pop3", "", KNOWN_BOTH},
    {"rdp", "", KNOWN_BOTH},
    {"rfb", "rfb.", KNOWN_BOTH},
    {"s7commplus", "s7commplus_", 0},
    {"snmp", "snmp.", KNOWN_BOTH},
    {"telnet", "", KNOWN_SETTING},
    {"tftp", "", KNOWN_BOTH},
    {"websocket", "websocket.", KNOWN_BOTH},
};

const struct known_protocol *protocol_lacking(const struct known_protocol *previous)
{
    for (const struct known_protocol *at = previous ? previous + 1 : known;
         at < known + COUNT_OF(known); at++)
        if (!apps_called(slice_of_string(at->name)))
            return at;
    return NULL;
}
