/* The settings of mail. They are SMTP's, and hold for every protocol that carries mail. */
#pragma once

#include "numbers/smtp.h"
#include "sounder/proto.h"

/* In config->own[APP_SMTP]. Zeros are the defaults. */
enum {
    MAIL_RAW_FILE,
    MAIL_WITHOUT_URLS,
    MAIL_SCHEMES, /* a bit for each of mail_schemes; none stands for the first */
    MAIL_URLS_KEEP_SCHEME,
    MAIL_LOGGED_HEADERS, /* a bit for each of mail_loggable */
    MAIL_LOGGED_DIGESTS,
    MAIL_DIGESTS_BODY,
};

enum { DIGEST_OF_BODY = 1, DIGEST_OF_SUBJECT = 2 };
/* The first of mail_loggable are those that `extended` adds. */
enum { EXTENDED_HEADERS = 0x1f };

/* Each ends with NULL. */
extern const char *const mail_schemes[], *const mail_loggable[];

static inline uint64_t mail_option(const struct proto_config *config, unsigned option)
{
    return config->own[APP_SMTP][option];
}
