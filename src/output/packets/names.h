/* The names of numbered capture files, and keeping only the newest. */
#pragma once

#include <limits.h>

#include "settings.h"

struct capture_name {
    char file[PATH_MAX], index[PATH_MAX + sizeof INDEX_SUFFIX + 1];
};

/* `base` is the folder. False if the name is too long. */
bool capture_name_at(const struct packet_log_settings *settings, const char *base, uint64_t time,
                     struct capture_name *name);
/* Deletes the oldest files but `kept`, also those of earlier runs. Gives their number. */
size_t capture_names_prune(const struct packet_log_settings *settings, const char *base,
                           size_t kept);
