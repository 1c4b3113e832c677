/* Which values of a packet or a message a section is run on. */
#pragma once

#include "sounder/app_table.h"
#include "sounder/verify.h"

typedef bool value_test(void *context, const struct section *section, struct slice value,
                        uint32_t origin);

/* Tests each value of the section's buffer until one passes. `raw` stands for the payload. */
static inline bool section_try_values(const struct section *section,
                                      const struct sighting *sighting, struct slice raw,
                                      value_test *test, void *context)
{
    if (section->buffer == BUFFER_PAYLOAD)
        return raw.length && test(context, section, raw, 0);
    struct slice header;
    if (buffer_table[section->buffer].flags & BUFFER_HEADER)
        return sighting->packet &&
               packet_header_buffer(sighting->packet, section->buffer, &header) &&
               test(context, section, header, 0);
    for (const struct field *field = message_find(sighting->message, section->buffer); field;
         field = message_next(sighting->message, section->buffer, field))
        if (test(context, section, field->value, field->origin))
            return true;
    return UNLIKELY(section->optional) && !message_find(sighting->message, section->buffer);
}
