/* Negotiations, and the NTLM message or the Kerberos ticket of a login. */
#include "../krb5/ticket.h"
#include "numbers/smb.h"
#include "smb.h"

void smb_negotiation_begin(const struct smb_unit *unit)
{
    struct rpc_envelope *header = &smb_record_begin(unit, RECORD_NEGOTIATE)->header;
    uint8_t version = header->version;
    header->session = header->tree = 0; /* there are none yet, whatever the client wrote */
    if (unit->smb->negotiating == version)
        proto_anomaly(unit->context, COUNTER_SMB_DUPLICATE_NEGOTIATE);
    unit->smb->negotiating = version;
}

/* `at` is that of a length, a capacity and an offset. */
static bool read_ntlm_field(struct slice ntlm, size_t at, struct slice *field)
{
    struct slice rest = ntlm;
    return cursor_skip(&rest, load_le32(ntlm.data + at + 4)) &&
           cursor_take(&rest, load_le16(ntlm.data + at), field);
}

/* AUTHENTICATE_MESSAGE: [MS-NLMP] 2.2.1.3. */
static void read_ntlm(const struct smb_unit *unit, struct slice ntlm)
{
    enum { AT_DOMAIN = 28, AT_USER = 36, AT_HOST = 44, AT_FLAGS = 60, AT_VERSION = 64 };
    enum { VERSION_LENGTH = 8, FLAG_VERSION = 1 << 25 };
    struct proto_context *context = unit->context;
    struct slice domain, user, host;
    if (ntlm.length < AT_HOST || !read_ntlm_field(ntlm, AT_DOMAIN, &domain) ||
        !read_ntlm_field(ntlm, AT_USER, &user)) {
        proto_anomaly(context, COUNTER_SMB_MALFORMED_NTLMSSP);
        return;
    }
    domain = smb_text(context, domain);
    user = smb_text(context, user);
    smb_unit_note(unit, NOTE_DOMAIN, domain);
    smb_unit_note(unit, NOTE_USER, user);
    if (ntlm.length >= AT_FLAGS && read_ntlm_field(ntlm, AT_HOST, &host))
        smb_unit_note(unit, NOTE_HOST, smb_text(context, host));
    if (ntlm.length >= AT_VERSION + VERSION_LENGTH &&
        (load_le32(ntlm.data + AT_FLAGS) & FLAG_VERSION))
        smb_unit_note(unit, NOTE_NTLM_VERSION, slice_of(ntlm.data + AT_VERSION, VERSION_LENGTH));
    smb_begin_message(unit->smb, context, TO_SERVER, unit->request);
    message_add(context, BUFFER_SMB_NTLMSSP_DOMAIN, domain);
    message_add(context, BUFFER_SMB_NTLMSSP_USER, user);
    message_send(context, 0);
}

/* The mechanism's token in either message of SPNEGO (RFC 4178, 4.2), or else all of it. */
static struct slice unwrap_token(struct slice security)
{
    enum { GSS_TOKEN = 0x60, MECHANISM_TOKEN = 2 };
    struct slice rest = security, inner, members, token;
    uint8_t choice;
    if (ber_take(&rest, GSS_TOKEN, &inner) && ber_take(&inner, BER_IDENTIFIER, &token))
        rest = inner;
    return ber_next(&rest, &choice, &inner) && ber_take(&inner, BER_SEQUENCE, &members) &&
                   krb5_member(members, MECHANISM_TOKEN, BER_OCTETS, &token)
               ? token
               : security;
}

void smb_login(const struct smb_unit *unit, struct slice security)
{
    static const char signature[] = "NTLMSSP\0\3\0\0";
    smb_record_begin(unit, RECORD_SESSION_SETUP);
    struct krb5_ticket ticket;
    if (krb5_ticket_of_token(unwrap_token(security), &ticket)) {
        smb_unit_note(unit, NOTE_REALM, ticket.realm);
        for (struct slice part; krb5_name_next(&ticket.service, &part);)
            smb_unit_note(unit, NOTE_SERVICE_NAME, part);
    }
    const uint8_t *found = security.length
                               ? memmem(security.data, security.length, signature, sizeof signature)
                               : NULL;
    if (found)
        read_ntlm(unit, slice_from(security, (size_t)(found - security.data)));
}
