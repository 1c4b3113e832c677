/* Linux's capabilities. They belong to threads, so give them up before any other starts. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

/* Gives up for good all but those in `kept`, which has a bit for each. Sets errno. */
bool capabilities_limit(uint64_t kept);
