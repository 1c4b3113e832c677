/* Link types as files and libpcap number them. */
#pragma once

#include "sounder/capture.h"

/* Says that Sounder cannot decode this link type, and which ones it can. */
bool link_refuse(uint32_t number, struct error *error);
