#include "hello.h"
#include "numbers/tls.h"

enum { LONGEST_SERVER_NAME = 255, LAST_DRAFT_WITHOUT_SESSION = 0x7f15 };

bool tls_next_extension(struct slice *extensions, uint16_t *type, struct slice *data)
{
    struct slice cursor = *extensions;
    if (!cursor_be16(&cursor, type) || !tls_take_vector(&cursor, 2, data))
        return false;
    *extensions = cursor;
    return true;
}

static void read_server_name(struct tls_hello *hello, struct slice data)
{
    uint8_t type = 0;
    struct slice name;
    if (!data.length || !hello->from_client)
        return;
    if (!cursor_skip(&data, 2) || !cursor_u8(&data, &type) || type)
        hello->anomaly = COUNTER_TLS_SNI_TYPE;
    else if (!tls_take_vector(&data, 2, &name) || !name.length || name.length > LONGEST_SERVER_NAME)
        hello->anomaly = COUNTER_TLS_SNI_LENGTH;
    else if (hello->server_name.length)
        hello->anomaly = COUNTER_TLS_MULTIPLE_SNI;
    else
        hello->server_name = name;
}

static void read_list(struct tls_hello *hello, struct slice data, size_t width, struct slice *list)
{
    if (data.length && !tls_take_vector(&data, width, list))
        hello->anomaly = COUNTER_TLS_HANDSHAKE_LENGTH;
}

static void read_versions(struct tls_hello *hello, struct slice data)
{
    if (hello->from_client)
        read_list(hello, data, 1, &hello->versions);
    else
        hello->versions = data;
    struct slice versions = hello->versions;
    for (uint16_t version = 0; cursor_be16(&versions, &version);) {
        if (!tls_is_grease(version)) {
            hello->version = version;
            return;
        }
    }
}

static void read_extension(struct tls_hello *hello, uint16_t type, struct slice data)
{
    switch (type) {
    case EXTENSION_SERVER_NAME:
        read_server_name(hello, data);
        break;
    case EXTENSION_GROUPS:
        read_list(hello, data, 2, &hello->groups);
        break;
    case EXTENSION_POINT_FORMATS:
        read_list(hello, data, 1, &hello->point_formats);
        break;
    case EXTENSION_SIGNATURES:
        read_list(hello, data, 2, &hello->signatures);
        break;
    case EXTENSION_PROTOCOLS:
        read_list(hello, data, 2, &hello->protocols);
        break;
    case EXTENSION_TICKET:
        hello->has_ticket = data.length > 0;
        break;
    case EXTENSION_EARLY_DATA:
        hello->has_early_data = true;
        break;
    case EXTENSION_VERSIONS:
        read_versions(hello, data);
        break;
    default:
        break;
    }
}

static void read_extensions(struct tls_hello *hello, struct slice rest)
{
    uint16_t length = 0, type = 0;
    if (!cursor_be16(&rest, &length))
        return;
    struct slice extensions = slice_head(rest, length), data;
    hello->extensions = extensions;
    while (tls_next_extension(&extensions, &type, &data))
        read_extension(hello, type, data);
    if (extensions.length || length > rest.length)
        hello->anomaly = COUNTER_TLS_HANDSHAKE_LENGTH;
}

static bool read_choices(struct tls_hello *hello, struct slice *cursor)
{
    struct slice compression;
    if (hello->from_client)
        return tls_take_vector(cursor, 1, &hello->session) &&
               tls_take_vector(cursor, 2, &hello->ciphers) &&
               tls_take_vector(cursor, 1, &compression);
    if (hello->version >= TLS_1_3_EARLY_DRAFT && hello->version <= LAST_DRAFT_WITHOUT_SESSION)
        return cursor_take(cursor, 2, &hello->ciphers);
    return tls_take_vector(cursor, 1, &hello->session) && cursor_take(cursor, 2, &hello->ciphers) &&
           cursor_skip(cursor, 1);
}

bool tls_hello_read(struct slice body, bool from_client, struct tls_hello *hello)
{
    *hello = (struct tls_hello){.body = body, .from_client = from_client};
    if (!cursor_be16(&body, &hello->legacy_version) ||
        !cursor_take(&body, TLS_RANDOM_SIZE, &hello->random))
        return false;
    hello->version = hello->legacy_version == TLS_1_3 ? TLS_1_3_EARLY_DRAFT : hello->legacy_version;
    if (!read_choices(hello, &body))
        return false;
    read_extensions(hello, body);
    return true;
}

bool tls_carried_hello(const struct message *message, enum direction sender,
                       struct tls_hello *hello)
{
    bool client = sender == TO_SERVER;
    const struct field *body =
        message_find(message, client ? BUFFER_TLS_CLIENT_HELLO : BUFFER_TLS_SERVER_HELLO);
    return body && tls_hello_read(body->value, client, hello);
}
