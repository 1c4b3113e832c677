#include "sounder/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "sounder/text.h"

bool error_set(struct error *error, const char *format, ...)
{
    struct error formatted; /* an argument may be the old text */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(formatted.text, sizeof formatted.text, format, arguments);
    va_end(arguments);
    *error = formatted;
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    struct error prefix;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(prefix.text, sizeof prefix.text, format, arguments);
    va_end(arguments);
    return error_set(error, "%s%s", prefix.text, error->text);
}

/* Like standard error, which it stands in for, this belongs to the process. */
static struct {
    pthread_mutex_t lock;
    struct log_receiver *receiver;
} redirection = {.lock = PTHREAD_MUTEX_INITIALIZER};

void log_redirect(struct log_receiver *receiver)
{
    pthread_mutex_lock(&redirection.lock);
    redirection.receiver = receiver;
    pthread_mutex_unlock(&redirection.lock);
}

void log_print(const struct log_message *message)
{
    static const char *const labels[] = {[LEVEL_ERROR] = "error: ",
                                         [LEVEL_WARNING] = "warning: ",
                                         [LEVEL_NOTICE] = "",
                                         [LEVEL_INFO] = ""};
    struct text line = {0};
    if (isatty(STDERR_FILENO))
        text_add_string(&line, "\r\033[K"); /* over a progress bar */
    if (!message->in_table)
        text_format(&line, "sounder: %s", labels[message->level]);
    text_add_printable(&line, slice_of_string(message->text));
    text_add_char(&line, '\n');
    (void)fwrite(line.data, 1, line.length, stderr);
    text_free(&line);
}

void log_send(const struct log_message *message)
{
    pthread_mutex_lock(&redirection.lock);
    if (redirection.receiver)
        redirection.receiver->receive(redirection.receiver, message);
    else if (message->level <= LEVEL_NOTICE)
        log_print(message);
    pthread_mutex_unlock(&redirection.lock);
}

void log_say(enum log_level level, struct log_place place, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    log_send(&(struct log_message){.level = level, .place = place, .text = text});
}
