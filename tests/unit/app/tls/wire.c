#include "wire.h"

#include "numbers/tls.h"
#include "sounder/arena.h"

static struct arena storage;

struct slice wire_join(const struct slice *parts, size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += parts[i].length;
    uint8_t *start = arena_take(&storage, length), *end = start;
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, parts[i].data, parts[i].length);
    return slice_of(start, length);
}

struct slice wire_number(size_t width, uint64_t number)
{
    uint8_t *bytes = arena_take(&storage, width);
    for (size_t i = width; i--; number >>= 8)
        bytes[i] = (uint8_t)number;
    return slice_of(bytes, width);
}

struct slice wire_repeat(struct slice part, size_t count)
{
    uint8_t *bytes = arena_take(&storage, part.length * count);
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + i * part.length, part.data, part.length);
    return slice_of(bytes, part.length * count);
}

struct slice wire_vector(size_t width, struct slice bytes)
{
    return JOIN(wire_number(width, bytes.length), bytes);
}

struct slice wire_extension(uint16_t type, struct slice data)
{
    return JOIN(wire_number(2, type), wire_vector(2, data));
}

struct slice wire_handshake(uint8_t type, struct slice body)
{
    return JOIN(wire_number(1, type), wire_vector(3, body));
}

struct slice wire_client_hello(struct slice more_extensions)
{
    struct slice name = JOIN(SLICE("\0"), wire_vector(2, SLICE("example.org")));
    struct slice extensions = JOIN(
        wire_extension(0x1a1a, SLICE("")), wire_extension(0, wire_vector(2, name)),
        wire_extension(10, SLICE("\0\6\x2a\x2a\0\x1d\0\x17")), wire_extension(11, SLICE("\1\0")),
        wire_extension(13, SLICE("\0\4\x08\4\4\3")), wire_extension(16, SLICE("\0\6\2h2\2h3")),
        wire_extension(43, SLICE("\6\x3a\x3a\3\4\3\3")), more_extensions);
    return wire_handshake(1, JOIN(SLICE("\3\3time"), wire_repeat(SLICE("c"), 28), SLICE("\2id"),
                                  SLICE("\0\6\x0a\x0a\x13\1\0\x2f"), SLICE("\1\0"),
                                  wire_vector(2, extensions)));
}

int wire_free(void **state)
{
    (void)state;
    arena_free(&storage);
    return 0;
}
