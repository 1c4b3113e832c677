/* DNS's codes and their names, which the parser shares with the keywords. */
#pragma once

#include "wire/codes.h"

extern const struct named_number dns_types[], dns_response_codes[];

static inline unsigned dns_opcode(uint16_t flags)
{
    return flags >> 11 & 15U;
}

static inline unsigned dns_response_code(uint16_t flags)
{
    return flags & 15U;
}
