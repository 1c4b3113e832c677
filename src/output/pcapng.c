/* The packets behind alerts, and tagged ones, as pcapng. Numbers are in this host's byte order. */
#include <unistd.h>

#include "lines.h"
#include "output.h"
#include "sounder/state.h"

enum { BLOCK_SECTION = 0x0a0d0d0a, BLOCK_INTERFACE = 1, BLOCK_PACKET = 6, LEAST_BLOCK = 12 };
enum { OPTION_COMMENT = 1, OPTION_RESOLUTION = 9, BYTE_ORDER_MARK = 0x1a2b3c4d };
enum { MAX_COMMENT = 4096 };

static void add_word(struct text *text, uint32_t word)
{
    text_add(text, slice_of(&word, sizeof word));
}

static void add_halves(struct text *text, uint16_t first, uint16_t second)
{
    uint16_t halves[] = {first, second};
    text_add(text, slice_of(halves, sizeof halves));
}

static void pad(struct text *text)
{
    text_add(text, slice_head(SLICE("\0\0\0"), -text->length % 4));
}

static size_t begin_block(struct text *text, uint32_t type)
{
    size_t start = text->length;
    add_word(text, type);
    add_word(text, 0);
    return start;
}

static void end_block(struct text *text, size_t start)
{
    uint32_t length = (uint32_t)(text->length + 4 - start);
    add_word(text, length);
    memcpy(text->data + start + 4, &length, sizeof length);
}

/* A section, with an interface for each link type. */
static void add_header(struct text *text)
{
    size_t start = begin_block(text, BLOCK_SECTION);
    add_word(text, BYTE_ORDER_MARK);
    add_halves(text, 1, 0);
    add_word(text, UINT32_MAX); /* its length is unknown */
    add_word(text, UINT32_MAX);
    end_block(text, start);
    for (unsigned link = 0; link < LINK_TYPES; link++) {
        start = begin_block(text, BLOCK_INTERFACE);
        add_halves(text, link_number(link), 0);
        add_word(text, 0); /* no snap length */
        add_halves(text, OPTION_RESOLUTION, 1);
        text_add_char(text, 9); /* nanoseconds */
        pad(text);
        add_word(text, 0);
        end_block(text, start);
    }
}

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

static void add_comment(struct text *text, const struct rule *rule)
{
    add_halves(text, OPTION_COMMENT, 0);
    size_t start = text->length;
    text_add_rule_title(text, rule);
    uint16_t length = (uint16_t)MIN_OF(text->length - start, MAX_COMMENT);
    text->length = start + length;
    memcpy(text->data + start - sizeof length, &length, sizeof length);
    pad(text);
    add_word(text, 0);
}

static void add_packet(struct text *text, const struct packet *packet, const struct rule *rule)
{
    size_t start = begin_block(text, BLOCK_PACKET);
    add_word(text, packet->link);
    add_word(text, (uint32_t)(packet->time >> 32));
    add_word(text, (uint32_t)packet->time);
    add_word(text, packet->frame_length);
    add_word(text, MAX_OF((uint32_t)packet->wire_length, packet->frame_length));
    text_add(text, slice_of(packet->frame, packet->frame_length));
    pad(text);
    if (rule)
        add_comment(text, rule);
    end_block(text, start);
}

static const char *const conditions[] = {"alerts", "tag", NULL};

enum { CONDITIONAL };

static const struct setting_row rows[] = {
    [CONDITIONAL] = {"conditional", SETTING_CHOICE, "alerts",
                     "`tag` keeps only the alerts of rules that tag, and the tagged packets",
                     .choices = conditions},
    {0},
};

const struct setting_table pcapng_settings = {"outputs.*.pcap-log", rows};

static bool configure(struct output *output, const struct setting *node, struct error *error)
{
    unsigned condition = 0;
    if (!setting_read_choice(node, &rows[CONDITIONAL], &condition, error))
        return false;
    if (!setting_at(node, &rows[CONDITIONAL]))
        log_warning("pcap-log keeps only the packets of alerts and tags; "
                    "set its `conditional` to alerts or tag");
    bool *tags_only = must_allocate(1, sizeof *tags_only);
    *tags_only = condition == 1;
    output->config = tags_only;
    output->alerts = output->tagged_packets = true;
    return true;
}

static void write_alert(const struct output *output, struct page page, const struct match *match)
{
    const bool *tags_only = output->config;
    const struct shared_options *options = match->rule->shared_options;
    if (match->sighting->packet && (!*tags_only || (options && options->tags)))
        add_packet(page.text, match->sighting->packet, match->rule);
}

static void write_tagged(const struct output *output, struct page page,
                         const struct sighting *sighting, uint64_t flow_id)
{
    (void)output;
    (void)flow_id;
    add_packet(page.text, sighting->packet, NULL);
}

static const struct framing framing_blocks = {first_block_length, whole_blocks_length, add_header};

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
