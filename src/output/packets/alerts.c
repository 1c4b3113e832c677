/* alerts.pcapng: the packets behind alerts, each with its alert as a comment, and tagged ones. */
#include <unistd.h>

#include "../lines.h"
#include "../output.h"
#include "formats.h"
#include "settings.h"
#include "sounder/state.h"

enum { LEAST_BLOCK = 12 };

static size_t first_block_length(struct slice records)
{
    uint32_t length = 0;
    memcpy(&length, records.data + 4, sizeof length);
    return length;
}

static off_t whole_blocks_length(int file, off_t size)
{
    uint32_t head[3];
    off_t at = 0;
    while (pread(file, head, sizeof head, at) == sizeof head) {
        bool foreign = at == 0 && (head[0] != BLOCK_SECTION || head[2] != BYTE_ORDER_MARK);
        if (foreign || head[1] < LEAST_BLOCK)
            return -1;
        if (head[1] > size - at)
            break;
        at += head[1];
    }
    return at;
}

static bool configure(struct output *output, const struct setting *node, struct error *error)
{
    struct packet_log_settings settings;
    if (!packet_log_read(node, &settings, error))
        return false;
    bool *tags_only = must_allocate(1, sizeof *tags_only);
    *tags_only = settings.condition == KEEP_TAGGED;
    output->config = tags_only;
    output->alerts = output->tagged_packets = true;
    return true;
}

static void write_alert(const struct output *output, struct page page, const struct match *match)
{
    const bool *tags_only = output->config;
    const struct shared_options *options = match->rule->shared_options;
    if (!match->sighting->packet || (*tags_only && !(options && options->tags)))
        return;
    struct frame frame = frame_of(match->sighting->packet);
    struct text title = {0};
    text_add_rule_title(&title, match->rule);
    pcapng_add_frame(page.text, &frame, text_slice(&title));
    text_free(&title);
}

static void write_tagged(const struct output *output, struct page page,
                         const struct sighting *sighting, uint64_t flow_id)
{
    (void)output;
    (void)flow_id;
    struct frame frame = frame_of(sighting->packet);
    pcapng_add_frame(page.text, &frame, (struct slice){0});
}

static const struct framing framing_blocks = {first_block_length, whole_blocks_length,
                                              .add_header = pcapng_add_header};

const struct output_type output_pcapng = {
    .name = "pcap-log",
    .help = "The packets behind alerts, and tagged packets, as pcapng",
    .filename = "alerts.pcapng",
    .transport = &transport_file,
    .framing = &framing_blocks,
    .configure = configure,
    .alert = write_alert,
    .tagged = write_tagged,
};
