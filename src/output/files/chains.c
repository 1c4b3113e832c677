/* `tls-store`: a chain of certificates as PEM, and beside it where it was seen. */
#include <inttypes.h>
#include <stdio.h>

#include "parts.h"

static void add_label(struct text *text, const char *label)
{
    text_format(text, "%s%-19s", text->length ? "\n" : "", label);
}

/* The source is the client, whoever sent the chain. */
static void add_flow(struct text *text, struct calendar *calendar, const struct sighting *sighting,
                     bool live)
{
    const struct flow_key *key = sighting->key;
    unsigned client = client_side_of(sighting);
    add_label(text, "TIME:");
    text_add_log_time(text, calendar, sighting->time);
    if (!live && sighting->frame_number) {
        add_label(text, "PCAP PKT NUM:");
        text_add_number(text, sighting->frame_number);
    }
    add_label(text, "SRC IP:");
    text_add_address(text, key->addresses[client], key->ip_version);
    add_label(text, "DST IP:");
    text_add_address(text, key->addresses[!client], key->ip_version);
    add_label(text, "PROTO:");
    text_add_number(text, key->protocol);
    add_label(text, "SRC PORT:");
    text_add_number(text, key->ports[client]);
    add_label(text, "DST PORT:");
    text_add_number(text, key->ports[!client]);
    add_label(text, "FLOW ID:");
    text_add_number(text, flow_id_of(sighting));
    text_add_char(text, '\n');
}

static void write_name(char name[STORED_NAME_SIZE], const struct sighting *sighting,
                       uint64_t number, const char *extension)
{
    (void)snprintf(name, STORED_NAME_SIZE, "%s%llu.%llu-%" PRIu64 ".%s",
                   sighting->message->direction == TO_SERVER ? "client-" : "",
                   sighting->time / NANOSECONDS,
                   sighting->time % NANOSECONDS / (NANOSECONDS / 1000000), number, extension);
}

void chain_store(struct files *files, const struct sighting *sighting)
{
    struct outputs *outputs = files->outputs;
    struct chain_texts texts = {0};
    add_flow(&texts.facts, &outputs->calendar, sighting, outputs->options.live);
    protocol_table[sighting->message->app]->write_chain(sighting->message, &texts);
    struct task task = {.kind = TASK_FINISH};
    files->chain_count++;
    write_name(task.name, sighting, files->chain_count, "pem");
    write_name(task.record_name, sighting, files->chain_count, "meta");
    chunks_add(&task.bytes, texts.pem.data, texts.pem.length, texts.pem.capacity);
    chunks_add(&task.record, texts.facts.data, texts.facts.length, texts.facts.capacity);
    counter_bump(&outputs->counters, writer_submit(files->chain_writer, &task)
                                         ? COUNTER_STORE_CHAINS
                                         : COUNTER_STORE_QUEUE_FULL);
}
