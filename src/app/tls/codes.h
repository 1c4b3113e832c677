/* The numbers in TLS's internal buffers, which the parser shares with the keywords. */
#pragma once

#include "sounder/slice.h"

enum tls_version {
    TLS_SSL_2 = 0x0002,
    TLS_SSL_3 = 0x0300,
    TLS_1_0 = 0x0301,
    TLS_1_1 = 0x0302,
    TLS_1_2 = 0x0303,
    TLS_1_3 = 0x0304,
    TLS_1_3_EARLY_DRAFT = 0x7f01, /* before draft 16, hellos said 1.3 in their own version field */
};

static inline bool tls_version_is_draft(uint16_t version)
{
    return version >> 8 == 0x7f || version >> 8 == 0xfb;
}

enum tls_step {
    TLS_STEP_UNKNOWN,
    TLS_STEP_CLIENT_HELLO,
    TLS_STEP_SERVER_HELLO,
    TLS_STEP_CLIENT_KEY_EXCHANGE,
    TLS_STEP_SERVER_KEY_EXCHANGE,
};

/* A moment in UTC. */
struct tls_date {
    int year, month, day, hour, minute, second;
};

/* Seconds since 1970. False if a part is out of its range. */
bool tls_date_seconds(const struct tls_date *date, int64_t *seconds);
