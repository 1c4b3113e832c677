/* Building messages from their parts. The bytes last until wire_free. */
#pragma once

#include "numbers/tls.h"
#include "sounder/slice.h"

struct slice wire_join(const struct slice *parts, size_t count);
#define JOIN(...)                                                                                  \
    wire_join((struct slice[]){__VA_ARGS__},                                                       \
              sizeof((struct slice[]){__VA_ARGS__}) / sizeof(struct slice))

struct slice wire_number(size_t width, uint64_t number);
struct slice wire_repeat(struct slice part, size_t count);
/* The bytes after their length, which is `width` bytes wide. */
struct slice wire_vector(size_t width, struct slice bytes);
struct slice wire_extension(uint16_t type, struct slice data);
struct slice wire_handshake(uint8_t type, struct slice body);
/* For example.org, with GREASE, TLS 1.3 and 1.2, and h2. */
struct slice wire_client_hello(struct slice more_extensions);
/* A cmocka teardown. */
int wire_free(void **state);

#define CLIENT_JA3 "771,4865-47,0-10-11-13-16-43,29-23,0"
#define CLIENT_JA3_HASH "8520497e701d328ca849031134f31582"
/* Without the first letter, which names the transport. */
#define CLIENT_JA4 "13d0206h2_84cdcbea686c_1c0340dc273e"
