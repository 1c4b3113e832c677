/* What a build has even without librdkafka: the settings, and a refusal. */
#include "producer.h"
#include "src/output/kafka/built_with.h"

const struct setting_row kafka_rows[] = {
    [KAFKA_BROKERS] = {"kafka.brokers", SETTING_LIST, NULL,
                       .help = "The [Kafka](kafka.md) brokers to ask first, each as `HOST:PORT`"},
    [KAFKA_TOPIC] = {"kafka.topic", SETTING_TEXT, "sounder", .help = "The topic"},
    [KAFKA_PROPERTIES] = {"kafka.properties", SETTING_LIST, NULL,
                          .help = "librdkafka's own properties, such as `compression.type`"},
    [KAFKA_TIMEOUT] = {"kafka.timeout", SETTING_NUMBER, "30",
                       "Seconds that a replay waits for brokers that take nothing", .least = 1,
                       .most = 86400},
    {0},
};

const struct setting_table kafka_settings = {LINE_OUTPUTS, kafka_rows};

#if !HAVE_KAFKA
static bool refuse(struct transport *transport, const struct sink_options *options,
                   struct error *error)
{
    (void)transport;
    return setting_refuse(setting_find(options->node, "filetype"),
                          "this Sounder was built without librdkafka", error);
}

const struct transport_type transport_kafka = {
    .name = "kafka",
    .size = sizeof(struct transport),
    .configure = refuse,
};
#endif
