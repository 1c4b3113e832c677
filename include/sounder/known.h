/* The protocols that Suricata or Snort has. What Sounder lacks is these, less its own. */
#pragma once

#include "sounder/message.h"

/* The next that has no parser here, from NULL to NULL. */
const struct known_protocol *protocol_lacking(const struct known_protocol *previous);
