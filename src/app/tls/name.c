/* Distinguished names, in the words and punctuation that Suricata's rules expect. */
#include <inttypes.h>
#include <stdio.h>

#include "certificate.h"
#include "numbers/tls.h"

enum { TAG_UTF32 = 28, TAG_UTF16 = 30, LONGEST_ARC = 24 };
/* The tags of strings that are shown as they are. Other values are shown in hexadecimal. */
enum { TEXT_TAGS = 1 << 7 | 1 << 12 | 0x1f << 18 | 7 << 25 };

#define X520(last) "\x55\x04" last
#define PKCS9(last) "\x2a\x86\x48\x86\xf7\x0d\x01\x09" last
#define PILOT(last) "\x09\x92\x26\x89\x93\xf2\x2c\x64\x01" last
#define JURISDICTION(last) "\x2b\x06\x01\x04\x01\x82\x37\x3c\x02\x01" last
#define LABEL(identifier, text)                                                                    \
    {                                                                                              \
        identifier, sizeof(identifier) - 1, text                                                   \
    }

static const struct {
    const char *identifier;
    size_t length;
    const char *text;
} labels[] = {
    LABEL(X520("\x03"), "CN"),
    LABEL(X520("\x06"), "C"),
    LABEL(X520("\x0a"), "O"),
    LABEL(X520("\x0b"), "OU"),
    LABEL(X520("\x07"), "L"),
    LABEL(X520("\x08"), "ST"),
    LABEL(X520("\x00"), "objectClass"),
    LABEL(X520("\x01"), "aliasedEntryName"),
    LABEL(X520("\x02"), "knowledgeInformation"),
    LABEL(X520("\x04"), "surname"),
    LABEL(X520("\x05"), "serialNumber"),
    LABEL(X520("\x09"), "streetAddress"),
    LABEL(X520("\x0c"), "title"),
    LABEL(X520("\x0d"), "description"),
    LABEL(X520("\x0e"), "searchGuide"),
    LABEL(X520("\x0f"), "businessCategory"),
    LABEL(X520("\x10"), "postalAddress"),
    LABEL(X520("\x11"), "postalCode"),
    LABEL(X520("\x29"), "name"),
    LABEL(X520("\x2a"), "givenName"),
    LABEL(X520("\x2b"), "initials"),
    LABEL(X520("\x2c"), "generationQualifier"),
    LABEL(X520("\x2d"), "uniqueIdentifier"),
    LABEL(X520("\x2e"), "dnQualifier"),
    LABEL(PKCS9("\x01"), "Email"),
    LABEL(PKCS9("\x02"), "unstructuredName"),
    LABEL(PKCS9("\x03"), "contentType"),
    LABEL(PKCS9("\x04"), "id-messageDigest"),
    LABEL(PKCS9("\x05"), "signing-time"),
    LABEL(PKCS9("\x07"), "challengePassword"),
    LABEL(PKCS9("\x14"), "friendlyName"),
    LABEL(PILOT("\x01"), "uid"),
    LABEL(PILOT("\x19"), "DC"),
    LABEL(JURISDICTION("\x01"), "msJurisdictionLocality"),
    LABEL(JURISDICTION("\x02"), "msJurisdictionStateOrProvince"),
    LABEL(JURISDICTION("\x03"), "msJurisdictionCountry"),
};

struct attribute {
    struct slice identifier, value;
    uint8_t tag;
};

static bool next_attribute(struct slice *set, struct attribute *attribute)
{
    struct slice pair;
    return ber_take(set, BER_SEQUENCE, &pair) &&
           ber_take(&pair, BER_IDENTIFIER, &attribute->identifier) &&
           attribute->identifier.length && ber_next(&pair, &attribute->tag, &attribute->value);
}

static bool ends_inside_character(const struct attribute *attribute)
{
    return (attribute->tag == TAG_UTF16 && attribute->value.length % 2) ||
           (attribute->tag == TAG_UTF32 && attribute->value.length % 4);
}

bool name_is_valid(struct slice name, enum counter *flaw)
{
    struct attribute attribute;
    for (struct slice set; ber_take(&name, BER_SET, &set);) {
        if (!set.length)
            *flaw = COUNTER_TLS_CERTIFICATE_NAME;
        while (set.length) {
            if (!next_attribute(&set, &attribute))
                return false;
            if (ends_inside_character(&attribute))
                *flaw = COUNTER_TLS_CERTIFICATE_STRING;
        }
    }
    return !name.length;
}

static uint8_t *put(uint8_t *out, struct slice bytes)
{
    return mempcpy(out, bytes.data, bytes.length);
}

static uint8_t *put_arc(uint8_t *out, const char *before, uint64_t arc)
{
    char text[LONGEST_ARC];
    int length = snprintf(text, sizeof text, "%s%" PRIu64, before, arc);
    return put(out, slice_of(text, (size_t)length));
}

static uint8_t *put_dotted(uint8_t *out, struct slice identifier)
{
    uint64_t arc = 0;
    bool first = true;
    for (size_t i = 0; i < identifier.length; i++) {
        arc = arc << 7 | (identifier.data[i] & 0x7fU);
        if (identifier.data[i] & 0x80)
            continue;
        if (first) {
            uint64_t top = MIN_OF(arc / 40, 2);
            out = put_arc(out, "", top);
            arc -= 40 * top;
        }
        out = put_arc(out, ".", arc);
        arc = 0;
        first = false;
    }
    return out;
}

static uint8_t *put_label(uint8_t *out, struct slice identifier)
{
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (slice_equal(identifier, slice_of(labels[i].identifier, labels[i].length)))
            return put(out, slice_of_string(labels[i].text));
    return put(put_dotted(put(out, SLICE("OID(")), identifier), SLICE(")"));
}

static uint8_t *put_utf16(uint8_t *out, struct slice text)
{
    for (uint16_t unit = 0; cursor_be16(&text, &unit);) {
        if (unit < 0x80) {
            *out++ = (uint8_t)unit;
            continue;
        }
        if (unit >= 0x800)
            *out++ = (uint8_t)(0xe0 | unit >> 12);
        *out++ = (uint8_t)((unit >= 0x800 ? 0x80 : 0xc0) | (unit >> 6 & 0x3f));
        *out++ = (uint8_t)(0x80 | (unit & 0x3f));
    }
    return out;
}

static uint8_t *put_value(uint8_t *out, const struct attribute *attribute)
{
    if (attribute->tag == TAG_UTF16)
        return put_utf16(out, attribute->value);
    if (attribute->tag < TAG_UTF16 && (TEXT_TAGS >> attribute->tag & 1))
        return put(out, attribute->value);
    return out + hex_write(attribute->value, HEX_UPPER, out).length;
}

struct slice name_write(struct slice name, uint8_t *out)
{
    uint8_t *end = out;
    struct attribute attribute;
    for (struct slice set; ber_take(&name, BER_SET, &set);) {
        struct slice separator = end == out ? SLICE("") : SLICE(", ");
        while (next_attribute(&set, &attribute)) {
            end = put(put_label(put(end, separator), attribute.identifier), SLICE("="));
            end = put_value(end, &attribute);
            separator = SLICE(" + ");
        }
    }
    return slice_of(out, (size_t)(end - out));
}
