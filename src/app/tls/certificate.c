#include "certificate.h"

#include <arpa/inet.h>

#include "numbers/tls.h"
#include "tls/codes.h"

enum { TAG_VERSION = 0xa0, TAG_ISSUER_ID = 0x81, TAG_SUBJECT_ID = 0x82, TAG_EXTENSIONS = 0xa3 };
enum { LAST_VERSION = 2 };
enum { NAME_MAILBOX = 0x81, NAME_HOST = 0x82, NAME_URI = 0x86, NAME_ADDRESS = 0x87 };

static bool take_digits(struct slice *cursor, size_t count, int *number)
{
    uint64_t value = 0;
    if (cursor->length < count || !slice_to_number(slice_head(*cursor, count), 10, &value))
        return false;
    *number = (int)value;
    return cursor_skip(cursor, count);
}

/* How many seconds a zone such as +0100 is ahead of UTC. */
static int zone_offset(struct slice zone)
{
    uint8_t sign = 0;
    int hours = 0, minutes = 0;
    if (!cursor_u8(&zone, &sign) || (sign != '+' && sign != '-') ||
        !take_digits(&zone, 2, &hours) || !take_digits(&zone, 2, &minutes))
        return 0;
    return (sign == '+' ? 60 : -60) * (60 * hours + minutes);
}

static bool take_time(struct slice *cursor, int64_t *seconds)
{
    struct slice text;
    struct tls_date date = {0};
    bool short_year = ber_take(cursor, BER_UTC_TIME, &text);
    if (!short_year && !ber_take(cursor, BER_GENERALIZED_TIME, &text))
        return false;
    if (!take_digits(&text, short_year ? 2 : 4, &date.year) ||
        !take_digits(&text, 2, &date.month) || !take_digits(&text, 2, &date.day) ||
        !take_digits(&text, 2, &date.hour) || !take_digits(&text, 2, &date.minute))
        return false;
    take_digits(&text, 2, &date.second);
    if (short_year)
        date.year += date.year < 50 ? 2000 : 1900;
    if (!tls_date_seconds(&date, seconds))
        return false;
    *seconds -= zone_offset(text);
    return true;
}

static bool take_name(struct slice *cursor, struct slice *name, enum counter *flaw)
{
    return ber_take(cursor, BER_SEQUENCE, name) && name_is_valid(*name, flaw);
}

static bool is_known_version(struct slice tagged)
{
    struct slice number;
    return ber_take(&tagged, BER_INTEGER, &number) && number.length == 1 &&
           number.data[0] <= LAST_VERSION;
}

static struct slice extensions_of(const struct certificate *certificate)
{
    struct slice rest = certificate->rest, part, extensions;
    for (uint8_t tag = 0; ber_next(&rest, &tag, &part);)
        if (tag == TAG_EXTENSIONS && ber_take(&part, BER_SEQUENCE, &extensions))
            return extensions;
    return SLICE("");
}

static bool extensions_are_valid(struct slice extensions)
{
    for (struct slice extension, identifier; extensions.length;)
        if (!ber_take(&extensions, BER_SEQUENCE, &extension) ||
            !ber_take(&extension, BER_IDENTIFIER, &identifier))
            return false;
    return true;
}

/* The public key and the optional fields after it. */
static void check_last_fields(struct slice rest, bool is_signed, enum counter *flaw)
{
    struct slice field;
    if (!ber_take(&rest, BER_SEQUENCE, &field) && is_signed)
        *flaw = COUNTER_TLS_CERTIFICATE_MISSING;
    for (uint8_t tag = 0; ber_next(&rest, &tag, &field);)
        if (tag != TAG_ISSUER_ID && tag != TAG_SUBJECT_ID && tag != TAG_EXTENSIONS)
            *flaw = COUNTER_TLS_CERTIFICATE_UNKNOWN;
}

enum counter certificate_read(struct slice der, struct certificate *certificate)
{
    struct slice whole, body, skipped, validity;
    certificate->flaw = COUNTER_NONE;
    if (!ber_take(&der, BER_SEQUENCE, &whole))
        return COUNTER_TLS_CERTIFICATE_DER;
    if (der.length)
        certificate->flaw = COUNTER_TLS_CERTIFICATE_LENGTH;
    if (!ber_take(&whole, BER_SEQUENCE, &body))
        return COUNTER_TLS_CERTIFICATE_DER;
    if (ber_take(&body, TAG_VERSION, &skipped) && !is_known_version(skipped))
        certificate->flaw = COUNTER_TLS_CERTIFICATE_VERSION;
    if (!ber_take(&body, BER_INTEGER, &certificate->serial))
        return COUNTER_TLS_CERTIFICATE_SERIAL;
    if (!ber_take(&body, BER_SEQUENCE, &skipped))
        return COUNTER_TLS_CERTIFICATE_ALGORITHM;
    if (!take_name(&body, &certificate->issuer, &certificate->flaw))
        return COUNTER_TLS_CERTIFICATE_ISSUER;
    if (!ber_take(&body, BER_SEQUENCE, &validity))
        return COUNTER_TLS_CERTIFICATE_VALIDITY;
    if (!take_time(&validity, &certificate->not_before) ||
        !take_time(&validity, &certificate->not_after))
        return COUNTER_TLS_CERTIFICATE_DATE;
    if (!take_name(&body, &certificate->subject, &certificate->flaw))
        return COUNTER_TLS_CERTIFICATE_SUBJECT;
    certificate->rest = body;
    check_last_fields(body, whole.length > 0, &certificate->flaw);
    if (!extensions_are_valid(extensions_of(certificate)))
        certificate->flaw = COUNTER_TLS_CERTIFICATE_EXTENSIONS;
    return COUNTER_NONE;
}

struct slice certificate_alternative_names(const struct certificate *certificate)
{
    struct slice extensions = extensions_of(certificate), extension, identifier, value, names;
    while (ber_take(&extensions, BER_SEQUENCE, &extension)) {
        if (!ber_take(&extension, BER_IDENTIFIER, &identifier) ||
            !slice_equal(identifier, SLICE("\x55\x1d\x11")))
            continue;
        ber_take(&extension, BER_BOOLEAN, &value);
        if (ber_take(&extension, BER_OCTETS, &value) && ber_take(&value, BER_SEQUENCE, &names))
            return names;
    }
    return SLICE("");
}

bool certificate_next_name(struct slice *names, char address[ADDRESS_NAME_SIZE], struct slice *name)
{
    for (uint8_t tag = 0; ber_next(names, &tag, name);) {
        if (tag == NAME_HOST || tag == NAME_MAILBOX || tag == NAME_URI)
            return true;
        if (tag == NAME_ADDRESS && (name->length == 4 || name->length == 16) &&
            inet_ntop(name->length == 4 ? AF_INET : AF_INET6, name->data, address,
                      ADDRESS_NAME_SIZE)) {
            *name = slice_of_string(address);
            return true;
        }
    }
    return false;
}

struct slice certificate_fingerprint(struct slice der, uint8_t text[FINGERPRINT_TEXT_SIZE])
{
    uint8_t digest[SHA1_SIZE];
    digest_sha1(der, digest);
    return hex_write(slice_of(digest, sizeof digest), HEX_COLONS, text);
}
