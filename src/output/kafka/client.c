#include <dlfcn.h>
#include <stdio.h>
#include <syslog.h>

#include "sounder/kafka.h"
#include "sounder/settings.h"

#define LIBRARY "librdkafka.so.1"
#define ADVICE "install librdkafka1, version 1.4 or later"

enum { LONGEST_TOPIC = 249, SHORTEST_SECRET_WORD = 4, MESSAGE_SIZE = 1024 };

/* It is never unloaded, since the libraries under it leave exit handlers. */
static bool load_library(struct kafka *kafka, struct error *error)
{
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {
#define ROW(name) {"rd_kafka_" #name, offsetof(struct kafka, call.name)},
        KAFKA_FUNCTIONS(ROW)
#undef ROW
    };
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(error, "cannot use Kafka: %s; " ADVICE, dlerror());
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function)
            return error_set(error, LIBRARY " lacks %s; " ADVICE, functions[i].name);
        memcpy((char *)kafka + functions[i].offset, &function, sizeof function);
    }
    return true;
}

/* The library's parsers quote the part of a value at which they stop, so its words count too. */
static void remember_secret(struct kafka *kafka, const char *value)
{
    text_format(&kafka->secrets, "%s%c", value, '\0');
    while (*value) {
        size_t length = strcspn(value, " \t\r\n=,;\"");
        if (length >= SHORTEST_SECRET_WORD)
            text_format(&kafka->secrets, "%.*s%c", (int)length, value, '\0');
        value += length ? length : 1;
    }
}

static size_t length_of_secret_at(const struct kafka *kafka, struct slice text)
{
    size_t longest = 0;
    for (struct slice rest = text_slice(&kafka->secrets); rest.length;) {
        struct slice secret = slice_split(&rest, '\0');
        /* A message may have been cut short within a secret. */
        if (slice_starts_with(text, secret) ||
            (text.length >= SHORTEST_SECRET_WORD && slice_starts_with(secret, text)))
            longest = MAX_OF(longest, secret.length);
    }
    return longest;
}

static bool set_without_secrets(const struct kafka *kafka, const char *message, struct error *error)
{
    struct text shown = {0};
    for (struct slice rest = slice_trim(slice_of_string(message)); rest.length;) {
        size_t hidden = length_of_secret_at(kafka, rest);
        text_add(&shown, hidden ? SLICE(SECRET_MASK) : slice_head(rest, 1));
        rest = slice_from(rest, MAX_OF(hidden, 1));
    }
    text_add_char(&shown, '\0');
    error_set(error, "%s", shown.data);
    text_free(&shown);
    return false;
}

static void take_error(rd_kafka_t *client, int code, const char *reason, void *opaque)
{
    (void)client;
    struct kafka *kafka = opaque;
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || !kafka->complaint.text[0])
        set_without_secrets(kafka, reason, &kafka->complaint);
}

/* The callback for messages is handed nothing of ours, not even the table of functions. */
static const struct kafka *owner_of(const rd_kafka_t *client)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD);
    INVARIANT(library);
    void *function = dlsym(library, "rd_kafka_opaque");
    dlclose(library);
    __typeof__(rd_kafka_opaque) *opaque_of = NULL;
    memcpy(&opaque_of, &function, sizeof function);
    return opaque_of(client);
}

/* On any of the library's threads. Its errors come to take_error too. */
static void take_message(const rd_kafka_t *client, int level, const char *facility,
                         const char *text)
{
    struct error shown;
    set_without_secrets(owner_of(client), text, &shown);
    if (level == LOG_DEBUG) /* which only the property `debug` brings */
        log_notice("librdkafka: %s: %s", facility, shown.text);
    else if (level == LOG_WARNING && strcmp(facility, "CONFWARN") == 0)
        log_warning("librdkafka: %s", shown.text);
    else
        log_info("librdkafka: %s: %s", facility, shown.text);
}

bool kafka_prepare(struct kafka *kafka, struct error *error)
{
    static const char *const presets[] = {
        "client.id", "sounder", "socket.keepalive.enable", "true", "reconnect.backoff.max.ms",
        "2000",      NULL};
    if (!load_library(kafka, error))
        return false;
    kafka->conf = kafka->call.conf_new();
    kafka->call.conf_set_opaque(kafka->conf, kafka);
    kafka->call.conf_set_error_cb(kafka->conf, take_error);
    kafka->call.conf_set_log_cb(kafka->conf, take_message);
    return kafka_set_all(kafka, presets, error);
}

void kafka_free(struct kafka *kafka)
{
    kafka_stop(kafka);
    if (kafka->conf)
        kafka->call.conf_destroy(kafka->conf);
    text_free(&kafka->secrets);
}

bool kafka_set(struct kafka *kafka, const char *property, const char *value, struct error *error)
{
    char why[MESSAGE_SIZE];
    if (key_is_secret(slice_of_string(property)))
        remember_secret(kafka, value);
    return kafka->call.conf_set(kafka->conf, property, value, why, sizeof why) ==
               RD_KAFKA_CONF_OK ||
           set_without_secrets(kafka, why, error);
}

bool kafka_set_all(struct kafka *kafka, const char *const *pairs, struct error *error)
{
    for (; *pairs; pairs += 2)
        if (!kafka_set(kafka, pairs[0], pairs[1], error))
            return false;
    return true;
}

bool kafka_start(struct kafka *kafka, rd_kafka_type_t type, struct error *error)
{
    char why[MESSAGE_SIZE];
    rd_kafka_conf_t *conf = kafka->call.conf_dup(kafka->conf);
    kafka->client = kafka->call.new(type, conf, why, sizeof why);
    if (kafka->client)
        return true;
    kafka->call.conf_destroy(conf);
    return set_without_secrets(kafka, why, error);
}

void kafka_stop(struct kafka *kafka)
{
    if (kafka->client)
        kafka->call.destroy(kafka->client);
    kafka->client = NULL;
}

const char *kafka_check_topic(struct slice topic)
{
    bool is_good = topic.length && topic.length <= LONGEST_TOPIC &&
                   !slice_equal(topic, SLICE(".")) && !slice_equal(topic, SLICE(".."));
    for (size_t i = 0; i < topic.length; i++) {
        uint8_t byte = ascii_lower(topic.data[i]);
        is_good &= (byte >= 'a' && byte <= 'z') || ascii_is_digit(byte) || byte == '.' ||
                   byte == '_' || byte == '-';
    }
    return is_good ? NULL
                   : "a topic's name is 1 to 249 letters, digits, dots, dashes or underscores";
}

const char *kafka_check_brokers(struct slice brokers)
{
    if (slice_find_byte(brokers, '@') != SLICE_NOT_FOUND)
        return "a broker is HOST:PORT; give a user in the properties sasl.username and "
               "sasl.password";
    return slice_trim(brokers).length ? NULL : "name the brokers, each as HOST:PORT";
}
