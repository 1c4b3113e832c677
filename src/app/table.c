#include "sounder/preamble.h"

extern const struct protocol protocol_http1, protocol_http2, protocol_tls, protocol_quic,
    protocol_dns, protocol_ssh, protocol_smtp, protocol_ftp, protocol_ftp_data, protocol_smb,
    protocol_dcerpc, protocol_sip;

const struct protocol *const protocol_table[APP_COUNT] = {
    [APP_HTTP1] = &protocol_http1,       [APP_HTTP2] = &protocol_http2,
    [APP_TLS] = &protocol_tls,           [APP_QUIC] = &protocol_quic,
    [APP_DNS] = &protocol_dns,           [APP_SSH] = &protocol_ssh,
    [APP_SMTP] = &protocol_smtp,         [APP_FTP] = &protocol_ftp,
    [APP_FTP_DATA] = &protocol_ftp_data, [APP_SMB] = &protocol_smb,
    [APP_DCERPC] = &protocol_dcerpc,     [APP_SIP] = &protocol_sip,
};

extern const struct preamble preamble_proxy, preamble_socks;

const struct preamble *const preamble_table[] = {&preamble_proxy, &preamble_socks, NULL};

extern const struct upgrade upgrade_imap, upgrade_pop3, upgrade_ldap, upgrade_xmpp,
    upgrade_postgresql;

enum app upgrade_find(struct slice client, struct slice server, struct slice next)
{
    static const struct upgrade *const upgrades[] = {&upgrade_imap, &upgrade_pop3, &upgrade_ldap,
                                                     &upgrade_xmpp, &upgrade_postgresql};
    if (!client.length || !server.length ||
        protocol_tls.probe(&(struct probe_input){.data = next}) == PROBE_NO)
        return APP_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(upgrades); i++)
        if (upgrades[i]->agreed(client, server))
            return APP_TLS;
    return APP_UNKNOWN;
}
