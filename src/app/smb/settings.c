#include "numbers/smb.h"
#include "record.h"

const struct setting_row smb_settings[] = {
    [SMB_MOST_REQUESTS] = {"max-tx", SETTING_NUMBER, "1024",
                           "Requests of a connection that may wait for a response", .least = 1,
                           .most = UINT16_MAX},
    [SMB_LARGEST +
        TO_SERVER] = {"max-write-size", SETTING_SIZE, "16mb",
                      .help =
                          "A larger write is an anomaly, and is still inspected; 0 for no limit"},
    [SMB_LARGEST +
        TO_CLIENT] = {"max-read-size", SETTING_SIZE, "16mb", .help = "The same for a read"},
    [SMB_QUEUE_SIZE + TO_SERVER] = {"max-write-queue-size", SETTING_SIZE, "0",
                                    .help = "Written bytes of a connection that may wait for "
                                            "earlier ones; 0 means 4 MB, and no anomaly beyond it"},
    [SMB_QUEUE_SIZE + TO_CLIENT] = {"max-read-queue-size", SETTING_SIZE, "0",
                                    .help = "The same for bytes that are read"},
    [SMB_QUEUE_COUNT + TO_SERVER] = {"max-write-queue-cnt", SETTING_NUMBER, "64",
                                     "Writes of a connection that may wait for earlier ones; 0 "
                                     "means 64, and no anomaly beyond it",
                                     .most = UINT16_MAX},
    [SMB_QUEUE_COUNT + TO_CLIENT] = {"max-read-queue-cnt", SETTING_NUMBER, "64",
                                     "The same for reads", .most = UINT16_MAX},
    {0},
};

bool smb_configure(struct proto_config *config, const struct setting *node, struct error *error)
{
    for (size_t i = 0; smb_settings[i].key; i++)
        if (!setting_read_number(node, &smb_settings[i], &config->own[APP_SMB][i], error))
            return false;
    return true;
}

static const char *const kinds[] = {
    "file",  "tree_connect", "negotiate",          "dcerpc",  "create", "session_setup",
    "ioctl", "rename",       "set_file_path_info", "generic", NULL};

const struct setting_row smb_log_settings[] = {
    {"types", SETTING_LIST, .help = "The kinds of command that are logged; all if it is absent",
     .choices = kinds},
    {0},
};

bool smb_configure_log(struct proto_config *config, const struct setting *node, struct error *error)
{
    uint64_t *logged = &config->own[APP_SMB][SMB_LOGGED_KINDS];
    const struct setting *item = setting_first(setting_at(node, smb_log_settings));
    if (!item)
        *logged = UINT64_MAX;
    for (unsigned kind; item; item = setting_next(item)) {
        if (!setting_read_item(item, smb_log_settings, &kind, error))
            return false;
        *logged |= 1ULL << kind;
    }
    return true;
}
