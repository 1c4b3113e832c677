/* sounder ctl: one command to a running sensor. */
#include "ctl.h"

#include <stdlib.h>

#include "sounder/daemon.h"

enum { MOST_TIMEOUT_SECONDS = 86400, DEFAULT_TIMEOUT_SECONDS = 600 };

const struct flag remote_flags[] = {
    {0, "socket", "FILE", "the sensor's control socket (" CONTROL_SOCKET ")", FLAG_STRING,
     .offset = offsetof(struct remote, socket_path)},
    {'c', NULL, "YAML", "or the settings that name it", FLAG_STRING,
     .offset = offsetof(struct remote, settings_file)},
    {0},
};

bool remote_connect(const struct remote *remote, struct control_link *link,
                    unsigned timeout_seconds, struct error *error)
{
    if (remote->socket_path)
        return control_connect(link, remote->socket_path, timeout_seconds, error);
    *link = (struct control_link){.descriptor = -1};
    struct settings *settings = settings_new();
    bool read =
        !remote->settings_file || settings_read_file(settings, remote->settings_file, error);
    char *path = daemon_socket_path(settings);
    bool connected = read && control_connect(link, path, timeout_seconds, error);
    free(path);
    settings_free(settings);
    return connected;
}

static bool print_message(const json_t *message, struct error *error)
{
    struct text plain = {0}, out = {0};
    document_add_text(&plain, message);
    struct slice rest = text_slice(&plain);
    do {
        text_add_printable(&out, json_is_string(message) ? rest : slice_split(&rest, '\n'));
        text_add_char(&out, '\n');
    } while (rest.length && !json_is_string(message));
    bool written = fwrite(out.data, 1, out.length, stdout) == out.length && !fflush(stdout);
    text_free(&out);
    text_free(&plain);
    return written || error_set(error, "cannot write to the standard output");
}

static enum exit_status ask(const struct remote *remote, const string_list *words,
                            unsigned timeout_seconds)
{
    struct control_link link;
    json_t *message = NULL;
    struct error error;
    bool done = remote_connect(remote, &link, timeout_seconds, &error) &&
                control_ask(&link, words->items[0], words->count > 1 ? words->items[1] : NULL,
                            &message, &error) &&
                print_message(message, &error);
    control_close(&link);
    if (!done)
        log_error("%s", error.text);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static void print_commands(FILE *out)
{
    (void)fputs("\nRequests:\n"
                "  reload-rules                load the rules again, and wait for the result\n"
                "  ruleset-reload-nonblocking  the same without waiting\n"
                "  ruleset-stats               how many rules were loaded and refused\n"
                "  reopen-log-files            open every output again by its name\n"
                "  dump-counters               every counter\n"
                "  iface-list                  the interfaces\n"
                "  iface-stat IFACE            the packets and drops of one\n"
                "  overview                    what sounder top shows\n"
                "  uptime                      seconds since capture began\n"
                "  version                     the sensor's version\n"
                "  command-list                every request that it knows\n"
                "  shutdown                    inspect what was captured, flush the logs and end\n",
                out);
}

static enum exit_status run_ctl(int argc, char **argv)
{
    static const struct flag wait_flags[] = {
        {0, "timeout", "SECONDS", "for an answer; 0 is for ever (600)", FLAG_NUMBER,
         .most = MOST_TIMEOUT_SECONDS},
        {0},
    };
    struct remote remote = {0};
    string_list words = {0};
    unsigned timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
    const struct flag_group groups[] = {{"Sensor", remote_flags, &remote},
                                        {"Waiting", wait_flags, &timeout_seconds}};
    const struct command_line line = {
        .name = "sounder ctl",
        .usage = "Sends one request to a running sensor, and prints the answer.\n\n"
                 "Usage: sounder ctl [OPTION]... REQUEST [IFACE]",
        .groups = groups,
        .group_count = COUNT_OF(groups),
        .more_help = print_commands,
        .operands = &words,
    };
    enum exit_status status = STATUS_DONE;
    if (command_line_parse(&line, argc, argv, &status))
        status = words.count == 1 || words.count == 2
                     ? ask(&remote, &words, timeout_seconds)
                     : command_line_refuse(&line, "name one request, such as reload-rules");
    free(words.items);
    return status;
}

const struct command command_ctl = {"ctl", "send a request to a running sensor", run_ctl};
