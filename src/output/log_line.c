#include "log_line.h"

#include <pthread.h>
#include <unistd.h>

#include "format.h"
#include "sounder/clock.h"

static const struct {
    const char *name, *letter;
} levels[] = {
    [LEVEL_ERROR] = {"Error", "E"},
    [LEVEL_WARNING] = {"Warning", "W"},
    [LEVEL_NOTICE] = {"Notice", "i"},
    [LEVEL_INFO] = {"Info", "i"},
};

static struct slice file_of(const struct log_message *message)
{
    const char *slash = strrchr(message->place.file, '/');
    return slice_of_string(slash ? slash + 1 : message->place.file);
}

static struct slice module_of(const struct log_message *message)
{
    struct slice file = file_of(message);
    return slice_split(&file, '.');
}

struct thread_name {
    char text[16];
};

static struct thread_name thread_name(void)
{
    struct thread_name name = {""};
    (void)pthread_getname_np(pthread_self(), name.text, sizeof name.text);
    return name;
}

static void add_time(struct text *line, bool day_first)
{
    struct tm now = {0};
    localtime_r(&(time_t){time(NULL)}, &now);
    if (day_first)
        text_format(line, "%d/%d/%04d -- ", now.tm_mday, now.tm_mon + 1, now.tm_year + 1900);
    else
        text_format(line, "%04d-%02d-%02d ", now.tm_year + 1900, now.tm_mon + 1, now.tm_mday);
    text_format(line, "%02d:%02d:%02d", now.tm_hour, now.tm_min, now.tm_sec);
}

/* False if the letter names no field. */
static bool add_field(struct text *line, char letter, const struct log_message *message)
{
    switch (letter) {
    case 'z':
    case 't':
        add_time(line, letter == 't');
        return true;
    case 'p':
    case 'i':
        text_add_number(line, (uint64_t)(letter == 'p' ? getpid() : gettid()));
        return true;
    case 'm':
        text_add_string(line, thread_name().text);
        return true;
    case 'd':
        text_add_string(line, levels[message->level].name);
        return true;
    case 'D':
        text_add_string(line, levels[message->level].letter);
        return true;
    case 'S':
        text_add(line, module_of(message));
        return true;
    case 'f':
        text_add(line, file_of(message));
        return true;
    case 'l':
        text_add_number(line, message->place.line);
        return true;
    case 'n':
        text_add_string(line, message->place.function);
        return true;
    case 'M':
        text_add_string(line, message->text);
        return true;
    default:
        return false;
    }
}

void log_line_add_text(struct text *line, const char *format, const struct log_message *message)
{
    struct text raw = {0};
    for (const char *at = format; *at; at++) {
        if (*at == '%' && add_field(&raw, at[1], message))
            at++;
        else
            text_add_char(&raw, *at);
    }
    if (!strstr(format, "%M"))
        text_add_string(&raw, message->text);
    text_add_printable(line, text_slice(&raw));
    text_free(&raw);
}

void log_line_add_json(struct text *line, const struct log_message *message)
{
    json_open_object(line, NULL);
    json_time(line, "timestamp", &(struct calendar){0}, clock_wall());
    json_string(line, "log_level", levels[message->level].name);
    json_string(line, "event_type", "engine");
    json_open_object(line, "engine");
    json_string(line, "message", message->text);
    json_string(line, "thread_name", thread_name().text);
    json_bytes(line, "module", module_of(message));
    json_close_object(line);
    json_close_object(line);
}
