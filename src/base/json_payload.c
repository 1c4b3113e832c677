#include "sounder/json_payload.h"

#include <openssl/evp.h>

void text_add_base64(struct text *text, struct slice bytes)
{
    unsigned char *out = (unsigned char *)text_reserve(text, bytes.length / 3 * 4 + 5);
    text->length += (size_t)EVP_EncodeBlock(out, bytes.data, (int)bytes.length);
}

void json_base64(struct text *json, const char *key, struct slice bytes)
{
    json_raw(json, key, SLICE("\""));
    text_add_base64(json, bytes);
    text_add_char(json, '"');
}

void json_printable(struct text *json, const char *key, struct slice bytes)
{
    json_raw(json, key, SLICE("\""));
    char *out = text_reserve(json, 2 * bytes.length);
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = bytes.data[i];
        if (byte == '\r' || byte == '\n' || byte == '"' || byte == '\\')
            *out++ = '\\';
        if (byte == '\r' || byte == '\n')
            *out++ = byte == '\r' ? 'r' : 'n';
        else
            *out++ = (char)(byte >= ' ' && byte <= '~' ? byte : '.');
    }
    json->length = (size_t)(out - json->data);
    text_add_char(json, '"');
}
