/* The tree of settings splits a property's name at its dots, and this joins it again. */
#include "producer.h"
#include "sounder/kafka.h"

struct walk {
    struct kafka *kafka;
    struct text name, *brokers;
    struct error *error;
};

static bool is_list(const struct setting *node)
{
    return setting_first(node) && strcmp(setting_name(setting_first(node)), "0") == 0;
}

/* A list's items are joined by commas, as librdkafka wants them. */
static bool read_value(const struct setting *node, struct text *value, struct error *error)
{
    const struct setting *item = is_list(node) ? setting_first(node) : node;
    value->length = 0;
    for (; item; item = item == node ? NULL : setting_next(item)) {
        if (!setting_text(item))
            return setting_refuse(item, "it needs a value", error);
        text_format(value, "%s%s", value->length ? "," : "", setting_text(item));
    }
    text_add_char(value, '\0');
    return true;
}

static bool is_one_of(const char *name, const char *one, const char *other)
{
    return strcmp(name, one) == 0 || strcmp(name, other) == 0;
}

static bool pass_on(struct walk *walk, const struct setting *node, const char *name)
{
    if (is_one_of(name, "bootstrap.servers", "metadata.broker.list"))
        return walk->brokers->length
                   ? setting_refuse_key(node, "the brokers are named twice", walk->error)
                   : read_value(node, walk->brokers, walk->error);
    if (is_one_of(name, "transactional.id", "delivery.report.only.error"))
        return setting_refuse_key(node, "Sounder must hear of each event's delivery by itself",
                                  walk->error);
    struct text value = {0};
    struct error why;
    /* The value of a mistyped name may be a secret. */
    bool passed =
        read_value(node, &value, walk->error) && (kafka_set(walk->kafka, name, value.data, &why) ||
                                                  setting_refuse_key(node, why.text, walk->error));
    text_free(&value);
    return passed;
}

static bool pass_on_children(struct walk *walk, const struct setting *parent)
{
    size_t length = walk->name.length;
    for (const struct setting *node = setting_first(parent); node; node = setting_next(node)) {
        walk->name.length = length;
        text_format(&walk->name, "%s%s%c", length ? "." : "", setting_name(node), '\0');
        walk->name.length--;
        bool is_value = !setting_first(node) || is_list(node);
        if (!(is_value ? pass_on(walk, node, walk->name.data) : pass_on_children(walk, node)))
            return false;
    }
    return true;
}

bool kafka_read_properties(struct kafka *kafka, const struct setting *node, struct text *brokers,
                           struct error *error)
{
    const struct setting *properties = setting_at(node, &kafka_rows[KAFKA_PROPERTIES]);
    if (setting_text(properties) || is_list(properties))
        return setting_refuse_key(properties, "expected lines of `name: value`", error);
    struct walk walk = {kafka, .brokers = brokers, .error = error};
    bool read = (!setting_is_given(node, &kafka_rows[KAFKA_BROKERS]) ||
                 read_value(setting_at(node, &kafka_rows[KAFKA_BROKERS]), brokers, error)) &&
                pass_on_children(&walk, properties);
    text_free(&walk.name);
    if (!read)
        return false;
    const char *why = kafka_check_brokers(slice_of_string(brokers->length ? brokers->data : ""));
    struct error advice;
    if (why)
        error_set(&advice, "in kafka.brokers, %s", why);
    return !why || setting_refuse_key(node, advice.text, error);
}
