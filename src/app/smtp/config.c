#include "config.h"

#include "email/options.h"
#include "wire/options.h"

enum { LIMIT, FIRST, WINDOW, RAW, URLS, SCHEMES, KEEP_SCHEME, BODY_MD5 };

const struct setting_row smtp_settings[] = {
    [LIMIT] = {.key = "inspected-tracker.content-limit",
               .type = SETTING_SIZE,
               .preset = "0",
               .help = "How much of a file is inspected, in every protocol but HTTP; 0 for all"},
    [FIRST] = {.key = "inspected-tracker.content-inspect-min-size",
               .type = SETTING_SIZE,
               .preset = "32kb",
               .help = "The first window of such a file"},
    [WINDOW] = {.key = "inspected-tracker.content-inspect-window",
                .type = SETTING_SIZE,
                .preset = "4kb",
                .help = "The later windows of such a file"},
    [RAW] = {"raw-extraction", SETTING_BOOL, "no",
             .help = "The file of a mail is all of it, named `rawmsg`, and not each attachment"},
    [URLS] = {"mime.extract-urls", SETTING_BOOL, "yes", .help = "Look for URLs in a mail's text"},
    [SCHEMES] = {"mime.extract-urls-schemes", SETTING_LIST, NULL,
                 "The schemes of those URLs; `http` alone without it", .choices = mail_schemes},
    [KEEP_SCHEME] = {"mime.log-url-scheme", SETTING_BOOL, "no", .help = "A URL keeps its scheme"},
    [BODY_MD5] = {"mime.body-md5", SETTING_SWITCH, "auto",
                  "With `yes`, every body is digested, and not only for a rule that asks",
                  .choices = options_automatic},
    {0},
};

bool smtp_configure(struct proto_config *config, const struct setting *node, struct error *error)
{
    bool raw = false, urls = true, keep_scheme = false;
    unsigned body_md5 = 0;
    if (!setting_read_bool(node, &smtp_settings[RAW], &raw, error) ||
        !setting_read_bool(node, &smtp_settings[URLS], &urls, error) ||
        !setting_read_bool(node, &smtp_settings[KEEP_SCHEME], &keep_scheme, error) ||
        !setting_read_choice(node, &smtp_settings[BODY_MD5], &body_md5, error))
        return false;
    uint64_t *own = config->own[APP_SMTP];
    own[MAIL_RAW_FILE] = raw;
    own[MAIL_WITHOUT_URLS] = !urls;
    own[MAIL_SCHEMES] = options_read_names(node, &smtp_settings[SCHEMES]);
    own[MAIL_URLS_KEEP_SCHEME] = keep_scheme;
    own[MAIL_DIGESTS_BODY] = body_md5 == SWITCH_YES;
    return setting_read_number(node, &smtp_settings[LIMIT], &config->files.limit, error) &&
           setting_read_number(node, &smtp_settings[FIRST], &config->files.first_window, error) &&
           setting_read_number(node, &smtp_settings[WINDOW], &config->files.window, error);
}

enum { EXTENDED, CUSTOM, DIGESTS };

static const char *const digested[] = {"body", "subject", NULL};

const struct setting_row smtp_log_settings[] = {
    [EXTENDED] = {"extended", SETTING_BOOL, "no",
                  .help = "Add a mail's Bcc, Message-ID, Subject, X-Mailer and User-Agent"},
    [CUSTOM] = {"custom", SETTING_LIST, NULL, "More headers to add", .choices = mail_loggable},
    [DIGESTS] = {"md5", SETTING_LIST, NULL, "Add these digests. The body's needs `mime.body-md5`",
                 .choices = digested},
    {0},
};

bool smtp_configure_log(struct proto_config *config, const struct setting *node,
                        struct error *error)
{
    bool extended = false;
    if (!setting_read_bool(node, &smtp_log_settings[EXTENDED], &extended, error))
        return false;
    config->own[APP_SMTP][MAIL_LOGGED_HEADERS] =
        options_read_names(node, &smtp_log_settings[CUSTOM]) | (extended ? EXTENDED_HEADERS : 0);
    config->own[APP_SMTP][MAIL_LOGGED_DIGESTS] =
        options_read_names(node, &smtp_log_settings[DIGESTS]);
    return true;
}
