#include "sounder/logging.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pcre2.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include "log_line.h"
#include "output.h"

enum { MOST_HELD_BYTES = 1 << 20, SYSLOG_WAIT_MICROSECONDS = 100000 };

#define FILE_FORMAT "[%i - %m] %z %d: %S: %M"
#define SYSLOG_FORMAT "%d: %M"

/* Sounder says nothing finer than `info`, and nothing graver than `error`. */
static const char *const level_names[] = {"none",     "error", "warning",   "notice",
                                          "info",     "perf",  "config",    "debug",
                                          "critical", "alert", "emergency", NULL};
enum { FIRST_GRAVE_LEVEL = 8 };

enum { DEFAULT_LEVEL, DEFAULT_FORMAT, DEFAULT_FILTER };

static const struct setting_row rows[] = {
    [DEFAULT_LEVEL] = {"default-log-level", SETTING_CHOICE, "notice",
                       "The least grave [messages](monitoring.md#messages) that are written. "
                       "`$SC_LOG_LEVEL` overrides it",
                       .choices = level_names},
    [DEFAULT_FORMAT] = {"default-log-format", SETTING_TEXT, NULL,
                        .help = "The form of a line on the console and in syslog. "
                                "`$SC_LOG_FORMAT` overrides it"},
    [DEFAULT_FILTER] = {"default-output-filter", SETTING_TEXT, NULL,
                        .help = "A regular expression that a line must match to be written. "
                                "`$SC_LOG_OP_FILTER` overrides it"},
    {0},
};

const struct setting_table logging_settings = {"logging", rows};

enum { ENABLED, LEVEL, FORMAT, TYPE };
enum { TYPE_REGULAR, TYPE_JSON };

static const struct setting_row output_rows[] = {
    [ENABLED] = {"enabled", SETTING_BOOL, "yes",
                 .help = "Write messages there. With no output enabled, they go to the console"},
    [LEVEL] = {"level", SETTING_CHOICE, NULL, "In place of `default-log-level`",
               .choices = level_names},
    [FORMAT] = {"format", SETTING_TEXT, NULL, .help = "The form of its lines"},
    [TYPE] = {"type", SETTING_CHOICE, "regular",
              "Lines of text, or EVE events of the type `engine`",
              .choices = (const char *const[]){"regular", "json", NULL}},
    {0},
};

const struct setting_table log_output_settings = {"logging.outputs.*.console|file|syslog",
                                                  output_rows};

enum { FILENAME };

static const struct setting_row file_rows[] = {
    [FILENAME] = {"filename", SETTING_TEXT, "suricata.log",
                  .help = "The file, from the log folder. It is appended to"},
    {0},
};

const struct setting_table log_file_settings = {"logging.outputs.*.file", file_rows};

enum { FACILITY, SOCKET };

static const struct setting_row syslog_rows[] = {
    [FACILITY] = {"facility", SETTING_CHOICE, "local0", "The syslog facility",
                  .choices = syslog_facilities},
    [SOCKET] = {"socket", SETTING_TEXT, "/dev/log", .help = "The syslog daemon's socket"},
    {0},
};

const struct setting_table log_syslog_settings = {"logging.outputs.*.syslog", syslog_rows};

enum log_kind { TO_CONSOLE, TO_FILE, TO_SYSLOG, LOG_KINDS };

struct log_output {
    enum log_kind kind;
    unsigned level, type, facility;
    const char *format; /* NULL for the console's usual lines */
    const char *path;
    int descriptor;   /* or -1 */
    struct text held; /* lines from before it was opened */
    uint64_t lost;    /* since the last line that was written */
};

struct logging {
    struct log_receiver receiver; /* first */
    pcre2_code *filter;           /* or NULL */
    bool has_console;

    pthread_mutex_t lock; /* guards the rest */
    pcre2_match_data *match;
    ARRAY_OF(struct log_output) outputs;
    bool opened;
};

/* A burst waits briefly for the syslog daemon. One that has stalled is not waited for again. */
static bool send_line(const struct log_output *output, struct slice line)
{
    if (output->kind != TO_SYSLOG)
        return write(output->descriptor, line.data, line.length) == (ssize_t)line.length;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, output->path, strlen(output->path));
    return sendto(output->descriptor, line.data, line.length - 1, output->lost ? MSG_DONTWAIT : 0,
                  (const struct sockaddr *)&address, sizeof address) >= 0;
}

static void add_line(struct text *line, const struct log_output *output,
                     const struct log_message *message)
{
    if (output->type == TYPE_JSON)
        log_line_add_json(line, message);
    else
        log_line_add_text(line, output->format ? output->format : "%M", message);
}

static bool deliver(const struct logging *logging, struct log_output *output, enum log_level level,
                    struct slice line)
{
    static const unsigned severities[] = {[LEVEL_ERROR] = LOG_ERR,
                                          [LEVEL_WARNING] = LOG_WARNING,
                                          [LEVEL_NOTICE] = LOG_NOTICE,
                                          [LEVEL_INFO] = LOG_INFO};
    struct text record = {0};
    if (output->kind == TO_SYSLOG)
        text_format(&record, "<%u>sounder[%d]: ", output->facility * 8 + severities[level],
                    (int)getpid());
    text_add(&record, line);
    text_add_char(&record, '\n');
    bool waits = !logging->opened && output->kind != TO_CONSOLE;
    bool taken =
        waits ? output->held.length < MOST_HELD_BYTES : send_line(output, text_slice(&record));
    if (waits && taken)
        text_add(&output->held, text_slice(&record));
    text_free(&record);
    return taken;
}

static void tell_of_losses(const struct logging *logging, struct log_output *output)
{
    struct error words;
    struct text line = {0};
    error_set(&words, "messages that could not be written here: %" PRIu64, output->lost);
    add_line(&line, output,
             &(struct log_message){.level = LEVEL_WARNING, .place = LOG_PLACE, .text = words.text});
    if (deliver(logging, output, LEVEL_WARNING, text_slice(&line)))
        output->lost = 0;
    text_free(&line);
}

static bool passes_filter(const struct logging *logging, const struct text *line)
{
    return !logging->filter ||
           (line->length && pcre2_match(logging->filter, (PCRE2_SPTR)line->data, line->length, 0, 0,
                                        logging->match, NULL) >= 0);
}

static void write_to(const struct logging *logging, struct log_output *output,
                     const struct log_message *message)
{
    struct text line = {0};
    add_line(&line, output, message);
    bool wanted = passes_filter(logging, &line);
    if (wanted && output->lost)
        tell_of_losses(logging, output);
    if (wanted && !output->format && output->type == TYPE_REGULAR)
        log_print(message);
    else if (wanted && !deliver(logging, output, message->level, text_slice(&line)))
        output->lost++;
    text_free(&line);
}

static void receive(struct log_receiver *receiver, const struct log_message *message)
{
    struct logging *logging = (struct logging *)receiver;
    pthread_mutex_lock(&logging->lock);
    for (size_t i = 0; i < logging->outputs.count; i++)
        if (message->level <= logging->outputs.items[i].level)
            write_to(logging, &logging->outputs.items[i], message);
    /* The other outputs may never be opened. */
    if (!logging->opened && !logging->has_console && message->level <= LEVEL_WARNING)
        log_print(message);
    pthread_mutex_unlock(&logging->lock);
}

static const char *text_or_variable(const struct setting *section, unsigned row,
                                    const char *variable)
{
    const char *text = secure_getenv(variable);
    if (!text || !text[0])
        text = setting_read_text(section, &rows[row]);
    return text && text[0] ? text : NULL;
}

static bool read_default_level(const struct setting *section, unsigned *level, struct error *error)
{
    const char *name = secure_getenv("SC_LOG_LEVEL");
    if (!name || !name[0])
        return setting_read_choice(section, &rows[DEFAULT_LEVEL], level, error);
    for (*level = 0; level_names[*level]; ++*level)
        if (strcasecmp(name, level_names[*level]) == 0)
            return true;
    return error_set(error, "SC_LOG_LEVEL: expected error, warning, notice or info, not \"%s\"",
                     name);
}

static bool read_filter(struct logging *logging, const struct setting *section, struct error *error)
{
    const char *pattern = text_or_variable(section, DEFAULT_FILTER, "SC_LOG_OP_FILTER");
    if (!pattern)
        return true;
    int problem = 0;
    logging->filter =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &problem, &(size_t){0}, NULL);
    logging->match = pcre2_match_data_create(1, NULL);
    if (logging->filter)
        return true;
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(problem, reason, sizeof reason);
    return error_set(error, "logging.default-output-filter: \"%s\" is no regular expression: %s",
                     pattern, reason);
}

static bool read_syslog(struct log_output *output, const struct setting *node, struct error *error)
{
    output->path = setting_read_text(node, &syslog_rows[SOCKET]);
    if (strlen(output->path) >= sizeof((struct sockaddr_un){0}).sun_path)
        return setting_refuse(setting_at(node, &syslog_rows[SOCKET]), "use a shorter path", error);
    if (!output->format)
        output->format = SYSLOG_FORMAT;
    return setting_read_choice(node, &syslog_rows[FACILITY], &output->facility, error);
}

/* `output` has its kind, and the defaults. */
static bool add_output(struct logging *logging, struct log_output output,
                       const struct setting *node, struct error *error)
{
    output.descriptor = output.kind == TO_CONSOLE ? STDERR_FILENO : -1;
    if (output.kind == TO_FILE) {
        output.format = FILE_FORMAT;
        output.path = setting_read_text(node, &file_rows[FILENAME]);
    }
    if (setting_is_given(node, &output_rows[FORMAT]) &&
        setting_read_text(node, &output_rows[FORMAT]))
        output.format = setting_read_text(node, &output_rows[FORMAT]);
    if (!setting_read_choice(node, &output_rows[LEVEL], &output.level, error) ||
        !setting_read_choice(node, &output_rows[TYPE], &output.type, error) ||
        (output.kind == TO_SYSLOG && !read_syslog(&output, node, error)))
        return false;
    if (output.level >= FIRST_GRAVE_LEVEL)
        output.level = LEVEL_ERROR;
    logging->has_console |= output.kind == TO_CONSOLE;
    *ARRAY_PUSH(&logging->outputs) = output;
    return true;
}

static bool read_outputs(struct logging *logging, const struct setting *section,
                         struct error *error)
{
    static const char *const kinds[LOG_KINDS] = {"console", "file", "syslog"};
    struct log_output usual = {.format =
                                   text_or_variable(section, DEFAULT_FORMAT, "SC_LOG_FORMAT")};
    if (!read_default_level(section, &usual.level, error))
        return false;
    for (const struct setting *item = setting_first(setting_find(section, "outputs")); item;
         item = setting_next(item)) {
        const struct setting *node = NULL;
        const char *name = output_item_name(item, &node);
        struct log_output output = usual;
        while (output.kind < LOG_KINDS && strcmp(name, kinds[output.kind]) != 0)
            output.kind++;
        bool enabled = false; /* one of another kind has no rows, so a warning names it */
        if ((output.kind < LOG_KINDS &&
             !setting_read_bool(node, &output_rows[ENABLED], &enabled, error)) ||
            (enabled && !add_output(logging, output, node, error)))
            return false;
    }
    return logging->outputs.count || add_output(logging, usual, NULL, error);
}

struct logging *logging_new(const struct settings *settings, struct error *error)
{
    tzset();
    const struct setting *section = setting_find(settings_root(settings), logging_settings.place);
    struct logging *logging = must_allocate(1, sizeof *logging);
    logging->receiver.receive = receive;
    pthread_mutex_init(&logging->lock, NULL);
    if (!read_filter(logging, section, error) || !read_outputs(logging, section, error)) {
        logging_free(logging);
        return NULL;
    }
    log_redirect(&logging->receiver);
    return logging;
}

static int open_syslog(void)
{
    int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const struct timeval wait = {.tv_usec = SYSLOG_WAIT_MICROSECONDS};
    if (descriptor >= 0)
        (void)setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait);
    return descriptor;
}

/* The old file stays if there is no new one. */
static bool open_output(struct log_output *output, const char *folder, struct error *error)
{
    struct text path = {0};
    bool in_folder = output->kind == TO_FILE && output->path[0] != '/';
    text_format(&path, "%s%s%s%c", in_folder ? folder : "", in_folder ? "/" : "", output->path,
                '\0');
    int fresh = output->kind == TO_SYSLOG
                    ? open_syslog()
                    : open(path.data,
                           O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0644);
    if (fresh >= 0 && output->descriptor >= 0)
        close(output->descriptor);
    if (fresh >= 0)
        output->descriptor = fresh;
    bool there = fresh >= 0 && (output->kind == TO_FILE || access(path.data, W_OK) == 0);
    if (!there)
        error_set(error, "cannot write messages to %s: %s", path.data, strerror(errno));
    text_free(&path);
    return there;
}

static void release_held(struct log_output *output)
{
    for (struct slice rest = text_slice(&output->held); rest.length;) {
        struct slice line = slice_split(&rest, '\n');
        output->lost += !send_line(output, slice_of(line.data, line.length + 1));
    }
    text_free(&output->held);
}

void logging_open(struct logging *logging, const char *folder)
{
    for (size_t i = 0; i < logging->outputs.count; i++) {
        struct log_output *output = &logging->outputs.items[i];
        struct error error;
        pthread_mutex_lock(&logging->lock);
        bool opened = output->kind == TO_CONSOLE || open_output(output, folder, &error);
        pthread_mutex_unlock(&logging->lock);
        if (!opened)
            log_warning("%s", error.text);
    }
    pthread_mutex_lock(&logging->lock);
    for (size_t i = 0; i < logging->outputs.count; i++)
        release_held(&logging->outputs.items[i]);
    logging->opened = true;
    pthread_mutex_unlock(&logging->lock);
}

void logging_free(struct logging *logging)
{
    if (!logging)
        return;
    log_redirect(NULL);
    for (size_t i = 0; i < logging->outputs.count; i++) {
        struct log_output *output = &logging->outputs.items[i];
        if (output->kind != TO_CONSOLE && output->descriptor >= 0)
            close(output->descriptor);
        text_free(&output->held);
    }
    free(logging->outputs.items);
    pcre2_match_data_free(logging->match);
    pcre2_code_free(logging->filter);
    pthread_mutex_destroy(&logging->lock);
    free(logging);
}
