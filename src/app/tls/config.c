#include "config.h"

enum { HANDLING };
enum { HANDLING_FULL = 3 };

static const char *const handlings[] = {"default", "track-only", "bypass", "full", NULL};

const struct setting_row tls_settings[] = {
    [HANDLING] = {.key = "encryption-handling",
                  .type = SETTING_CHOICE,
                  .preset = "default",
                  .help = "With `full`, raw rules go on after a TLS or SSH handshake",
                  .choices = handlings},
    {0},
};

bool tls_configure(struct proto_config *config, const struct setting *node, struct error *error)
{
    unsigned handling = 0;
    if (!setting_read_choice(node, &tls_settings[HANDLING], &handling, error))
        return false;
    config->inspect_encrypted = handling == HANDLING_FULL;
    return true;
}
