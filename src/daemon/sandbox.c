/*
 * The system calls that a running sensor may make. It can still read rules, write logs and open
 * sockets. It cannot start a program or a process, signal or trace another, change its identity,
 * mount, or load code into the kernel.
 */
#include <asm/termbits.h>
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "parts.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define WITH_SANITIZER
#endif
#endif

/* A sanitizer traces and forks. */
bool sandbox_is_built(void)
{
#if defined(WITH_SANITIZER) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return false;
#else
    return true;
#endif
}

/* By name, since each architecture lacks some. */
static const char allowed_calls[] =
    /* memory; regular expressions are compiled to machine code */
    "brk madvise mmap mprotect mremap munmap "
    /* threads and signals */
    "exit exit_group futex getpid gettid membarrier restart_syscall rseq rt_sigaction "
    "rt_sigprocmask rt_sigreturn sched_getaffinity sched_setaffinity sched_setscheduler "
    "sched_yield set_robust_list "
    /* the machine */
    "clock_getres clock_gettime clock_nanosleep getcpu getegid geteuid getgid getrandom getrusage "
    "gettimeofday getuid nanosleep sysinfo time uname "
    /* files */
    "access close dup dup2 dup3 faccessat faccessat2 fcntl fdatasync flock fstat fsync ftruncate "
    "fadvise64 fadvise64_64 getcwd "
    "getdents64 lseek lstat mkdir mkdirat newfstatat open openat pread64 pwrite64 read readlink "
    "readlinkat readv rename renameat renameat2 stat statx unlink unlinkat utimensat write writev "
    /* waiting */
    "epoll_ctl epoll_pwait epoll_wait eventfd2 pipe pipe2 poll ppoll "
    /* sockets */
    "accept4 bind connect getpeername getsockname getsockopt recvfrom recvmmsg recvmsg sendmmsg "
    "sendmsg sendto setsockopt shutdown";

struct condition {
    int call;
    struct scmp_arg_cmp test;
};

#define ARGUMENT_IS(index, value) ((struct scmp_arg_cmp){index, SCMP_CMP_EQ, value, 0})
#define ARGUMENT_HAS(index, mask, value)                                                           \
    ((struct scmp_arg_cmp){index, SCMP_CMP_MASKED_EQ, mask, value})

static int allow_with_conditions(scmp_filter_ctx filter)
{
    enum { INTERFACE_REQUESTS = 0x8900 };
    const struct condition conditions[] = {
        {SCMP_SYS(clone), ARGUMENT_HAS(0, CLONE_THREAD, CLONE_THREAD)},
        {SCMP_SYS(tgkill), ARGUMENT_IS(0, (scmp_datum_t)getpid())},
        {SCMP_SYS(prctl), ARGUMENT_IS(0, PR_SET_NAME)},
        {SCMP_SYS(prctl), ARGUMENT_IS(0, PR_GET_NAME)},
        {SCMP_SYS(prlimit64), ARGUMENT_IS(2, 0)},
        {SCMP_SYS(ioctl), ARGUMENT_IS(1, TCGETS)},
#ifdef TCGETS2 /* isatty's since glibc 2.42; PowerPC has none */
        {SCMP_SYS(ioctl), ARGUMENT_IS(1, TCGETS2)},
#endif
        {SCMP_SYS(ioctl), ARGUMENT_IS(1, TIOCGWINSZ)},
        {SCMP_SYS(ioctl), ARGUMENT_IS(1, FIONREAD)},
        {SCMP_SYS(ioctl), ARGUMENT_HAS(1, 0xffffff00, INTERFACE_REQUESTS)},
        {SCMP_SYS(socket), ARGUMENT_IS(0, AF_UNIX)},
        {SCMP_SYS(socket), ARGUMENT_IS(0, AF_INET)},
        {SCMP_SYS(socket), ARGUMENT_IS(0, AF_INET6)},
        {SCMP_SYS(socket), ARGUMENT_IS(0, AF_NETLINK)},
        {SCMP_SYS(socket), ARGUMENT_IS(0, AF_PACKET)},
    };
    /* A filter cannot read clone3's flags. Told that it is missing, the C library uses clone. */
    int failure = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    for (size_t i = 0; !failure && i < COUNT_OF(conditions); i++)
        failure = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, conditions[i].call, 1,
                                         &conditions[i].test);
    return failure;
}

static int allow_listed(scmp_filter_ctx filter)
{
    int failure = 0;
    for (struct slice rest = slice_of_string(allowed_calls); !failure && rest.length;) {
        char name[32];
        struct slice word = slice_split(&rest, ' ');
        (void)snprintf(name, sizeof name, "%.*s", SLICE_FORMAT(word));
        int call = seccomp_syscall_resolve_name(name);
        if (call >= 0)
            failure = seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0);
    }
    return failure;
}

bool sandbox_enter(enum sandbox_mode mode, struct error *error)
{
    scmp_filter_ctx filter =
        seccomp_init(mode == SANDBOX_KILL ? SCMP_ACT_KILL_PROCESS : SCMP_ACT_ERRNO(EPERM));
    int failure = filter ? seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) : -ENOSYS;
    /* Otherwise older kernels turn off store speculation, which slows every worker. */
    if (!failure)
        (void)seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
    if (!failure)
        failure = allow_listed(filter);
    if (!failure)
        failure = allow_with_conditions(filter);
    if (!failure)
        failure = seccomp_load(filter);
    seccomp_release(filter);
    return !failure || error_set(error,
                                 "running without a system call filter: %s; "
                                 "security.seccomp: no silences this",
                                 strerror(-failure));
}
