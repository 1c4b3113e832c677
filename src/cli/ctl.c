/* sounder ctl: one command to a running sensor. */
#include "ctl.h"

#include <stdlib.h>
#include <unistd.h>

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

/* The sensor has another working folder. */
static void add_argument(struct text *json, struct slice name, const char *word)
{
    bool is_path = slice_equal(name, SLICE("filename")) || slice_equal(name, SLICE("output-dir"));
    char *here = is_path && word[0] != '/' ? getcwd(NULL, 0) : NULL;
    struct text value = {0};
    text_format(&value, "%s%s%s", here ? here : "", here ? "/" : "", word);
    json_key(json, name);
    json_bytes(json, NULL, text_slice(&value));
    text_free(&value);
    free(here);
}

static void add_arguments(struct text *json, const string_list *words)
{
    json_open_object(json, NULL);
    for (size_t i = 1; i < words->count; i++)
        add_argument(json, control_argument_name(words->items[0], i - 1), words->items[i]);
    json_close_object(json);
}

static enum exit_status ask(const struct remote *remote, const string_list *words,
                            unsigned timeout_seconds)
{
    struct control_link link;
    json_t *message = NULL;
    struct error error;
    struct text arguments = {0};
    add_arguments(&arguments, words);
    bool done = remote_connect(remote, &link, timeout_seconds, &error) &&
                control_ask(&link, words->items[0], &arguments, &message, &error) &&
                print_message(message, &error);
    control_close(&link);
    text_free(&arguments);
    if (!done)
        log_error("%s", error.text);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static void print_commands(FILE *out)
{
    struct text help = {0};
    control_describe(&help);
    (void)fprintf(out, "\nRequests:\n%.*s", SLICE_FORMAT(text_slice(&help)));
    text_free(&help);
}

/* A second word is passed on in any case, and the sensor then says what is wrong. */
static bool is_one_request(const string_list *words)
{
    return words->count &&
           (words->count <= 2 || control_argument_name(words->items[0], words->count - 2).length);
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
                 "Usage: sounder ctl [OPTION]... REQUEST [ARGUMENT]...",
        .groups = groups,
        .group_count = COUNT_OF(groups),
        .more_help = print_commands,
        .operands = &words,
    };
    enum exit_status status = STATUS_DONE;
    if (command_line_parse(&line, argc, argv, &status))
        status = is_one_request(&words)
                     ? ask(&remote, &words, timeout_seconds)
                     : command_line_refuse(
                           &line, "name one request, such as reload-rules, and its arguments");
    free(words.items);
    return status;
}

const struct command command_ctl = {"ctl", "send a request to a running sensor", run_ctl};
