/* Members as Suricata's files and its control socket spell them. */
#include <endian.h>
#include <openssl/evp.h>

#include "parts.h"
#include "sounder/json_payload.h"

bool dataset_type_named(struct slice name, uint8_t *type)
{
    static const char *const names[] = {"string", "md5", "sha256", "ipv4", "ip", "ipv6"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!slice_equal_nocase(name, slice_of_string(names[i])))
            continue;
        *type = (uint8_t)MIN_OF(i, DATASET_IP);
        return true;
    }
    return false;
}

bool dataset_takes(enum dataset_type type, struct slice value)
{
    static const size_t lengths[] = {
        [DATASET_MD5] = 16, [DATASET_SHA256] = 32, [DATASET_IPV4] = 4, [DATASET_IP] = 16};
    return type == DATASET_STRING || value.length == lengths[type] ||
           (type == DATASET_IP && value.length == 4);
}

static bool decode_base64(struct slice line, struct text *bytes)
{
    if (line.length % 4)
        return false;
    int length =
        EVP_DecodeBlock((uint8_t *)text_reserve(bytes, line.length), line.data, (int)line.length);
    if (length < 3)
        return false;
    int padding = (line.data[line.length - 1] == '=') + (line.data[line.length - 2] == '=');
    bytes->length = (size_t)(length - padding);
    return true;
}

static bool decode_hex(struct slice line, size_t length, struct text *bytes)
{
    uint8_t *digest = (uint8_t *)text_reserve(bytes, length);
    bytes->length = length;
    return list_decode_hex(line, length, digest);
}

static bool decode_address(struct slice line, bool allows_ipv6, struct text *bytes)
{
    struct address address;
    uint8_t version = 0;
    if (!address_parse(line, &address, &version) || (version == 6 && !allows_ipv6))
        return false;
    uint64_t wire[] = {htobe64(address.high), htobe64(address.low)};
    text_add(bytes, slice_from(slice_of(wire, sizeof wire), version == 4 ? 12 : 0));
    return true;
}

const char *dataset_decode(enum dataset_type type, struct slice written, struct text *value)
{
    value->length = 0;
    switch (type) {
    case DATASET_STRING:
        return decode_base64(written, value) ? NULL : "base64";
    case DATASET_MD5:
        return decode_hex(written, 16, value) ? NULL : "32 hexadecimal digits";
    case DATASET_SHA256:
        return decode_hex(written, 32, value) ? NULL : "64 hexadecimal digits";
    case DATASET_IPV4:
        return decode_address(written, false, value) ? NULL : "an IPv4 address";
    default:
        return decode_address(written, true, value) ? NULL : "an IP address";
    }
}

void dataset_encode(enum dataset_type type, struct slice value, struct text *written)
{
    unsigned version = value.length == 4 ? 4 : 6;
    if (type == DATASET_STRING)
        text_add_base64(written, value);
    else if (type == DATASET_MD5 || type == DATASET_SHA256)
        text_add_hex(written, value);
    else
        text_add_address(written, address_load(value.data, version), version);
}
