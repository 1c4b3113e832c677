#include "sounder/capabilities.h"

#include <sys/syscall.h>
#include <unistd.h>

bool capabilities_limit(uint64_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) != 0)
        return false;
    for (unsigned i = 0; i < _LINUX_CAPABILITY_U32S_3; i++, kept >>= 32) {
        sets[i].permitted &= (uint32_t)kept;
        sets[i].effective = sets[i].permitted;
        sets[i].inheritable &= (uint32_t)kept;
    }
    return syscall(SYS_capset, &header, sets) == 0;
}
