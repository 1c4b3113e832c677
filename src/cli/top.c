/* sounder top: a running sensor at a glance. */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "ctl.h"
#include "sounder/clock.h"
#include "top_screen.h"

enum { TIMEOUT_SECONDS = 10, FIRST_MILLISECONDS = 500, PLAIN_ROWS = 120, PLAIN_COLUMNS = 200 };

struct top {
    struct remote remote;
    unsigned interval_seconds;
    bool once;

    struct control_link link;
    json_t *before, *now;
};

static bool fetch(struct top *top, struct error *error)
{
    json_t *message = NULL;
    if (!control_ask(&top->link, "overview", NULL, &message, error))
        return false;
    json_decref(top->before);
    top->before = top->now;
    top->now = json_incref(message);
    return true;
}

static void draw(const struct top *top)
{
    struct screen_shape shape = {PLAIN_ROWS, PLAIN_COLUMNS, !top->once};
    struct winsize size;
    if (shape.styled && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row)
        shape = (struct screen_shape){size.ws_row, size.ws_col, true};
    struct text out = {0};
    text_add_string(&out, shape.styled ? "\033[H" : "");
    top_screen_draw(&out, shape, top->before, top->now);
    text_add_string(&out, shape.styled ? "\033[J" : "\n");
    (void)fwrite(out.data, 1, out.length, stdout);
    (void)fflush(stdout);
    text_free(&out);
}

/* False once the user has had enough. A resized window only cuts the wait short. */
static bool pause_for(int signals, bool has_keys, unsigned milliseconds)
{
    struct pollfd polls[] = {{signals, POLLIN, 0}, {has_keys ? STDIN_FILENO : -1, POLLIN, 0}};
    (void)poll(polls, COUNT_OF(polls), (int)milliseconds);
    struct signalfd_siginfo signal;
    char key = 0;
    if (polls[0].revents)
        return read(signals, &signal, sizeof signal) > 0 && signal.ssi_signo == SIGWINCH;
    return !polls[1].revents || (read(STDIN_FILENO, &key, 1) == 1 && key != 'q');
}

static int catch_signals(void)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaddset(&set, caught[i]);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

static bool watch(struct top *top, struct error *error)
{
    int signals = catch_signals();
    struct termios usual;
    bool has_keys = tcgetattr(STDIN_FILENO, &usual) == 0;
    if (has_keys) {
        struct termios raw = usual;
        raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        raw.c_cc[VSUSP] = _POSIX_VDISABLE; /* the shell would get our screen */
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    (void)fputs("\033[?1049h\033[?25l", stdout);
    bool good = true;
    for (unsigned wait = FIRST_MILLISECONDS;
         pause_for(signals, has_keys, wait) && (good = fetch(top, error));
         wait = 1000 * top->interval_seconds)
        draw(top);
    (void)fputs("\033[?25h\033[?1049l", stdout);
    (void)fflush(stdout);
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &usual);
    close(signals);
    return good;
}

static bool print_once(struct top *top, struct error *error)
{
    clock_sleep(top->interval_seconds * 1000000000ULL);
    if (!fetch(top, error))
        return false;
    draw(top);
    return true;
}

static const struct flag top_flags[] = {
    {0, "interval", "SECONDS", "between two screens (1)", FLAG_NUMBER,
     offsetof(struct top, interval_seconds), 1, 3600, NULL},
    {0, "once", NULL, "print one screen as plain text, as when the output is not a terminal",
     FLAG_SWITCH, .offset = offsetof(struct top, once)},
    {0},
};

static enum exit_status run_top(int argc, char **argv)
{
    struct top top = {.interval_seconds = 1, .once = !isatty(STDOUT_FILENO)};
    const struct flag_group groups[] = {{"Sensor", remote_flags, &top.remote},
                                        {"Display", top_flags, &top}};
    const struct command_line line = {
        .name = "sounder top",
        .usage = "Shows a running sensor's rate, loss, workers, hottest flows and latest alerts.\n"
                 "Press q to leave.\n\n"
                 "Usage: sounder top [OPTION]...",
        .groups = groups,
        .group_count = COUNT_OF(groups),
    };
    enum exit_status status = STATUS_DONE;
    if (!command_line_parse(&line, argc, argv, &status))
        return status;
    struct error error;
    bool done = remote_connect(&top.remote, &top.link, TIMEOUT_SECONDS, &error) &&
                fetch(&top, &error) && (top.once ? print_once(&top, &error) : watch(&top, &error));
    if (!done)
        log_error("%s", error.text);
    control_close(&top.link);
    json_decref(top.before);
    json_decref(top.now);
    return done ? STATUS_DONE : STATUS_FAILED;
}

const struct command command_top = {"top", "watch a running sensor", run_top};
