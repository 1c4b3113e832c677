#include <asm/termbits.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../../src/daemon/parts.h"
#include "../unit.h"

/* The wait status of a child that enters the sandbox, and ends with 0 if `attempt` is true. */
static int in_sandbox(enum sandbox_mode mode, bool (*attempt)(void))
{
    if (!sandbox_is_built())
        skip();
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        (void)signal(SIGSYS, SIG_DFL);
        _exit(!(sandbox_enter(mode, &(struct error){0}) && attempt()));
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

static bool cannot_run_a_program(void)
{
    return execl("/bin/false", "false", NULL) < 0 && errno == EPERM;
}

static bool cannot_fork(void)
{
    return fork() < 0 && errno == EPERM;
}

static void *give_back(void *argument)
{
    return argument;
}

static bool can_start_a_thread(void)
{
    pthread_t thread;
    return !pthread_create(&thread, NULL, give_back, NULL) && !pthread_join(thread, NULL);
}

TEST(threads_start_but_processes_do_not)
{
    assert_int_equal(in_sandbox(SANDBOX_REFUSE, can_start_a_thread), 0);
    assert_int_equal(in_sandbox(SANDBOX_REFUSE, cannot_fork), 0);
    assert_int_equal(in_sandbox(SANDBOX_REFUSE, cannot_run_a_program), 0);
}

TEST(the_strict_mode_kills)
{
    int status = in_sandbox(SANDBOX_KILL, cannot_fork);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
}

/* Each C library's isatty makes one of these requests. */
static bool can_ask_for_a_terminal(void)
{
#ifdef TCGETS2
    if (ioctl(-1, TCGETS2, NULL) == 0 || errno != EBADF)
        return false;
#endif
    return ioctl(-1, TCGETS, NULL) < 0 && errno == EBADF;
}

TEST(isatty_is_allowed)
{
    assert_int_equal(in_sandbox(SANDBOX_KILL, can_ask_for_a_terminal), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_start_but_processes_do_not),
        cmocka_unit_test(the_strict_mode_kills),
        cmocka_unit_test(isatty_is_allowed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
