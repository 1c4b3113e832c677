/* Finding a control command, reading its arguments, and answering. */
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "commands.h"

bool call_say(struct call *call, const char *message)
{
    json_string(&call->message, NULL, message);
    return true;
}

bool call_refuse(struct call *call, const char *format, ...)
{
    struct error why;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    return !call_say(call, why.text);
}

const char *call_text(const struct call *call, const char *name)
{
    const char *text = json_string_value(json_object_get(call->arguments, name));
    return text ? text : "";
}

bool call_number(struct call *call, const char *name, uint64_t most, uint64_t *value)
{
    const json_t *given = json_object_get(call->arguments, name);
    if (!given)
        return true;
    *value = (uint64_t)json_integer_value(given);
    return ((json_is_integer(given) ||
             slice_to_number(slice_of_string(call_text(call, name)), 10, value)) &&
            *value <= most) ||
           call_refuse(call, "%s must be a number from 0 to %" PRIu64, name, most);
}

/* suricatasc sends the word that was typed. */
bool call_switch(struct call *call, const char *name, bool *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "0", "1"};
    const json_t *given = json_object_get(call->arguments, name);
    if (json_is_boolean(given))
        *value = json_is_true(given);
    if (!given || json_is_boolean(given))
        return true;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *value = i % 2;
        if (slice_equal_nocase(slice_of_string(call_text(call, name)), slice_of_string(words[i])))
            return true;
    }
    return call_refuse(call, "%s must be true or false", name);
}

static bool list_commands(struct call *call);

static const struct control_command own_commands[] = {
    {"command-list", "", "every request that it knows", list_commands},
    {"help", "", NULL, list_commands},
    {0},
};

/* NULL past the last. */
static const struct control_command *command_at(size_t index)
{
    static const struct control_command *const families[] = {
        own_commands, sensor_commands, rule_commands, state_commands, capture_commands};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const struct control_command *command = families[i]; command->name; command++)
            if (!index--)
                return command;
    return NULL;
}

static const struct control_command *command_named(struct slice name)
{
    const struct control_command *command = NULL;
    for (size_t i = 0; (command = command_at(i)); i++)
        if (slice_equal(name, slice_of_string(command->name)))
            break;
    return command;
}

static bool list_commands(struct call *call)
{
    size_t count = 0;
    json_open_object(&call->message, NULL);
    json_open_array(&call->message, "commands");
    for (; command_at(count); count++)
        json_string(&call->message, NULL, command_at(count)->name);
    json_close_array(&call->message);
    json_number(&call->message, "count", count);
    json_close_object(&call->message);
    return true;
}

void control_describe(struct text *help)
{
    enum { COLUMN = 30 };
    const struct control_command *command = NULL;
    for (size_t i = 0; (command = command_at(i)); i++) {
        if (!command->help)
            continue;
        size_t start = help->length;
        text_format(help, "  %s%s", command->name, command->arguments[0] ? " " : "");
        for (const char *letter = command->arguments; *letter; letter++)
            text_add_char(help, (char)toupper(*letter));
        size_t width = help->length - start;
        bool fits = width < COLUMN - 1;
        text_format(help, "%s%*s%s\n", fits ? "" : "\n", fits ? COLUMN - (int)width : COLUMN, "",
                    command->help);
    }
}

struct slice control_argument_name(const char *command_name, size_t index)
{
    const struct control_command *command = command_named(slice_of_string(command_name));
    struct slice rest = slice_of_string(command ? command->arguments : "");
    struct slice name = slice_split(&rest, ' ');
    while (index--)
        name = slice_split(&rest, ' ');
    return slice_starts_with(name, SLICE("[")) ? slice_of(name.data + 1, name.length - 2) : name;
}

static bool has_arguments(struct call *call, const struct control_command *command)
{
    for (struct slice rest = slice_of_string(command->arguments);
         rest.length && rest.data[0] != '[';) {
        struct slice name = slice_split(&rest, ' ');
        const json_t *value =
            json_object_getn(call->arguments, (const char *)name.data, name.length);
        bool is_text =
            json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
        if (!is_text && !json_is_integer(value))
            return call_refuse(call, "%.*s is missing or wrong; %s takes %s", SLICE_FORMAT(name),
                               command->name, command->arguments);
    }
    return true;
}

static bool dispatch(struct call *call, const struct control_request *request)
{
    if (!request->command)
        return document_is(request->version, "0.2") || document_is(request->version, "0.1") ||
               call_refuse(call, "the protocol's version is 0.2");
    call->arguments = request->arguments;
    const struct control_command *command = command_named(
        slice_of(json_string_value(request->command), json_string_length(request->command)));
    return command ? has_arguments(call, command) && command->run(call)
                   : call_refuse(call, "unknown command; command-list names them all");
}

static void reply(struct call *call, bool good)
{
    struct text *output = &call->client->output;
    json_open_object(output, NULL);
    if (call->message.length)
        json_raw(output, "message", text_slice(&call->message));
    json_string(output, "return", good ? "OK" : "NOK");
    json_close_object(output);
    text_add_char(output, '\n');
    text_free(&call->message);
}

enum reading control_answer(struct daemon *daemon, struct client *client, struct slice *input)
{
    struct control_request request;
    enum reading result = control_request_take(input, &request);
    if (result == READING_PARTIAL)
        return result;
    struct call call = {.daemon = daemon, .client = client};
    bool good =
        result == READING_WHOLE
            ? dispatch(&call, &request)
            : call_refuse(&call, "expected a short JSON object with a version or a command");
    if (result == READING_WHOLE)
        json_decref(request.whole);
    if (!client->awaited_reload)
        reply(&call, good);
    return result;
}

void control_reload_ended(struct daemon *daemon, uint64_t number, const char *failure)
{
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        struct call call = {.client = &daemon->servers[CONTROL_SERVER].clients[i]};
        if (!call.client->awaited_reload || call.client->awaited_reload > number)
            continue;
        call.client->awaited_reload = 0;
        reply(&call, failure ? call_refuse(&call, "%s", failure) : call_say(&call, "done"));
    }
}
