/* EVE's events that no rule raises: transactions, files and anomalies. */
#include <ctype.h>

#include "eve.h"
#include "sounder/file.h"

enum { ANOMALY_PACKET_BYTES = 32 };

struct transaction_log {
    struct proto_log log;
    const struct output *output;
    struct page page;
    const struct sighting *sighting;
};

static unsigned sender_of_message(const struct sighting *sighting)
{
    return client_side_of(sighting) ^ (sighting->message->direction == TO_CLIENT);
}

static struct text *begin_transaction(struct proto_log *log)
{
    const struct transaction_log *self = (struct transaction_log *)log;
    const struct eve_config *config = self->output->config;
    const struct message *message = self->sighting->message;
    const struct protocol *protocol = protocol_table[message->app];
    const char *type = protocol->event_type ? protocol->event_type : protocol->name;
    bool from_sender = protocol->logs_sender && protocol->logs_sender(&config->protocols);
    unsigned source =
        from_sender ? sender_of_message(self->sighting) : client_side_of(self->sighting);
    eve_begin(self->output, self->page,
              (struct eve_event){type, self->sighting, source, .xff = &config->xff});
    if (!(protocol->traits & TRAIT_NO_TX_ID))
        json_number(self->page.text, "tx_id", message->transaction);
    eve_add_xff(self->page.text, &config->xff, message);
    return self->page.text;
}

static void end_transaction(struct proto_log *log)
{
    eve_end(((struct transaction_log *)log)->page.text);
}

static void write_transaction(const struct output *output, struct page page,
                              const struct sighting *sighting)
{
    struct transaction_log self = {{begin_transaction, end_transaction}, output, page, sighting};
    const struct protocol *protocol = protocol_table[sighting->message->app];
    if (protocol->log) {
        protocol->log(sighting->message, &((const struct eve_config *)output->config)->protocols,
                      &self.log);
    } else {
        eve_describe(output, begin_transaction(&self.log), sighting->message);
        end_transaction(&self.log);
    }
}

void eve_file(const struct output *output, struct page page, const struct sighting *sighting,
              const struct file_storage *storage)
{
    const struct eve_config *config = output->config;
    eve_begin(
        output, page,
        (struct eve_event){"fileinfo", sighting, sender_of_message(sighting), .xff = &config->xff});
    eve_describe(output, page.text, sighting->message);
    eve_add_app(page.text, sighting->message->app);
    json_open_object(page.text, "fileinfo");
    file_describe(sighting->message, storage, page.text);
    json_close_object(page.text);
    eve_add_xff(page.text, &config->xff, sighting->message);
    eve_end(page.text);
}

/* An event's name is its counter's, after the first dot. */
static void add_app_anomaly(struct text *json, enum app app, struct slice name)
{
    bool of_recognition = slice_equal(slice_split(&name, '.'), SLICE("app_layer"));
    json_open_object(json, "anomaly");
    eve_add_app(json, app);
    json_string(json, "type", "applayer");
    json_raw(json, "event", SLICE("\""));
    size_t start = json->length;
    text_add_string(json, of_recognition ? "applayer_" : "");
    text_add(json, name);
    bool capitals = of_recognition || protocol_table[app]->traits & TRAIT_CAPITAL_EVENTS;
    for (size_t at = start; capitals && at < json->length; at++)
        json->data[at] = (char)toupper((unsigned char)json->data[at]);
    text_add_char(json, '"');
    json_string(json, "layer", of_recognition ? "proto_detect" : "proto_parser");
    json_close_object(json);
}

static void write_app_anomaly(const struct output *output, struct page page,
                              const struct sighting *sighting, struct slice name)
{
    const struct message *message = sighting->message;
    const struct eve_config *config = output->config;
    bool at_ack = message && config->protocols.suricata_version &&
                  protocol_table[message->app]->traits & TRAIT_ANOMALIES_AT_ACK;
    eve_begin(output, page,
              (struct eve_event){"anomaly", sighting, .source = sighting->side ^ at_ack});
    if (message && message->transaction != TRANSACTION_NONE)
        json_number(page.text, "tx_id", message->transaction);
    add_app_anomaly(page.text, message ? message->app : sighting->app, name);
    eve_end(page.text);
}

void eve_message(const struct output *output, struct page page, const struct sighting *sighting)
{
    const struct eve_config *config = output->config;
    const struct message *message = sighting->message;
    if (config->parser_anomalies)
        for (const struct field *field = NULL;
             (field = message_next(message, BUFFER_APP_EVENT, field));)
            write_app_anomaly(output, page, sighting, field->value);
    if ((message->flags & MESSAGE_LOG) && (output->needs.logged & APP_BIT(message->app)))
        write_transaction(output, page, sighting);
    /* The merge writes the event of a file that it is given. */
    if ((message->flags & MESSAGE_FILE_END) && output->needs.files &&
        !(message->present & BUFFER_BIT(BUFFER_FILE_PIECE)))
        eve_file(output, page, sighting, &(struct file_storage){0});
}

static void write_anomaly(const struct output *output, struct page page,
                          const struct sighting *sighting, const char *type, enum counter anomaly)
{
    eve_begin(output, page, (struct eve_event){"anomaly", sighting, .source = sighting->side});
    json_open_object(page.text, "anomaly");
    json_string(page.text, "type", type);
    json_string(page.text, "event", counter_table[anomaly].name);
    json_close_object(page.text);
    if (((const struct eve_config *)output->config)->anomaly_packets && sighting->packet)
        eve_add_packet(page.text, sighting->packet, ANOMALY_PACKET_BYTES);
    eve_end(page.text);
}

static void write_decoder_anomalies(const struct output *output, struct page page,
                                    const struct sighting *sighting)
{
    enum counter faults[MOST_OPTION_FAULTS], held = sighting->packet->anomaly;
    for (size_t i = 0, count = packet_option_faults(sighting->packet, faults); i < count; i++) {
        write_anomaly(output, page, sighting, "decode", faults[i]);
        held = faults[i] == held ? COUNTER_NONE : held;
    }
    if (held)
        write_anomaly(output, page, sighting, "decode", held);
}

void eve_anomaly(const struct output *output, struct page page, const struct sighting *sighting)
{
    const struct eve_config *config = output->config;
    if (config->arp && sighting->packet && sighting->packet->flags & PACKET_ARP)
        eve_arp(output, page, sighting);
    if (config->decoder_anomalies && sighting->packet && sighting->packet->anomaly)
        write_decoder_anomalies(output, page, sighting);
    struct slice name =
        slice_of_string(sighting->anomaly ? counter_table[sighting->anomaly].name : "");
    bool of_recognition = slice_starts_with(name, SLICE("app_layer."));
    if (config->parser_anomalies && of_recognition)
        write_app_anomaly(output, page, sighting, name);
    if (config->stream_anomalies && sighting->anomaly && !of_recognition)
        write_anomaly(output, page, sighting, "stream", sighting->anomaly);
}
