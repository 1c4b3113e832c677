#include "probe.h"

#include <endian.h>

/* Its first byte lacks the flag that VXLAN must have, so both can share a port. */
#define MAGIC SLICE("SNDO")

enum { VERSION = 1, FULL_ROOM = 100 };

void probe_write(const struct probe *probe, enum probe_kind kind, uint8_t bytes[PROBE_LENGTH])
{
    const uint8_t small[] = {VERSION, (uint8_t)kind, probe->room, 0};
    const uint64_t large[] = {htobe64(probe->token), htobe64(probe->serial), htobe64(probe->sent),
                              htobe64(probe->received)};
    memcpy(mempcpy(mempcpy(bytes, MAGIC.data, MAGIC.length), small, sizeof small), large,
           sizeof large);
}

bool probe_read(struct slice bytes, enum probe_kind kind, struct probe *probe)
{
    struct slice magic;
    uint8_t version = 0, stated_kind = 0;
    return cursor_take(&bytes, MAGIC.length, &magic) && slice_equal(magic, MAGIC) &&
           cursor_u8(&bytes, &version) && version == VERSION && cursor_u8(&bytes, &stated_kind) &&
           stated_kind == kind && cursor_u8(&bytes, &probe->room) && probe->room <= FULL_ROOM &&
           cursor_skip(&bytes, 1) && cursor_be64(&bytes, &probe->token) &&
           cursor_be64(&bytes, &probe->serial) && cursor_be64(&bytes, &probe->sent) &&
           cursor_be64(&bytes, &probe->received);
}
