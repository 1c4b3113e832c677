/* Alerts as one line each: fast.log, syslog and the terminal. */
#include "lines.h"

#include <stdlib.h>
#include <unistd.h>

#include "output.h"

static void add_rule_id(struct text *text, const struct rule *rule)
{
    text_add_char(text, '[');
    text_add_number(text, rule->gid);
    text_add_char(text, ':');
    text_add_number(text, rule->sid);
    text_add_char(text, ':');
    text_add_number(text, rule->rev);
    text_add_char(text, ']');
}

void text_add_rule_title(struct text *text, const struct rule *rule)
{
    add_rule_id(text, rule);
    text_add_char(text, ' ');
    text_add_printable(text, rule->message);
}

/* In fast.log the ports of ICMP are its type and code. */
static uint16_t fast_port(const struct sighting *sighting, unsigned side)
{
    const struct packet *packet = sighting->packet;
    if (protocol_has_ports(sighting->key->protocol))
        return sighting->key->ports[side];
    if (!packet || !packet_is_icmp(packet))
        return 0;
    return side == sighting->side ? packet_icmp_type(packet) : packet_icmp_code(packet);
}

static void add_fast_end(struct text *text, const struct sighting *sighting, unsigned side)
{
    text_add_address(text, sighting->key->addresses[side], sighting->key->ip_version);
    text_add_char(text, ':');
    text_add_number(text, fast_port(sighting, side));
}

static void add_fast_details(struct text *text, const struct match *match)
{
    const struct sighting *sighting = match->sighting;
    struct slice category = match->rule->category;
    text_add(text, SLICE(" [Classification: "));
    text_add_printable(text, category.length ? category : SLICE("(null)"));
    text_add(text, SLICE("] [Priority: "));
    text_add_number(text, match->rule->priority);
    text_add_char(text, ']');
    if (sighting->key->ip_version) {
        text_add(text, SLICE(" {"));
        text_add_protocol(text, sighting->key->protocol);
        text_add(text, SLICE("} "));
        add_fast_end(text, sighting, sighting->side);
        text_add(text, SLICE(" -> "));
        add_fast_end(text, sighting, !sighting->side);
    }
    text_add_char(text, '\n');
}

static bool configure_lines(struct output *output, const struct setting *node, struct error *error)
{
    (void)node;
    (void)error;
    output->alerts = true;
    return true;
}

static void write_fast(const struct output *output, struct page page, const struct match *match)
{
    (void)output;
    text_add_log_time(page.text, page.calendar, match->sighting->time);
    text_add(page.text, match_blocks(match) ? SLICE("  [Drop] [**] ") : SLICE("  [**] "));
    text_add_rule_title(page.text, match->rule);
    text_add(page.text, SLICE(" [**]"));
    add_fast_details(page.text, match);
}

static void write_syslog(const struct output *output, struct page page, const struct match *match)
{
    (void)output;
    text_add_string(page.text, match_blocks(match) ? "[Drop] " : "");
    text_add_rule_title(page.text, match->rule);
    add_fast_details(page.text, match);
}

struct palette {
    const char *priorities[3], *faint, *plain;
};

static bool configure_terminal(struct output *output, const struct setting *node,
                               struct error *error)
{
    static const struct palette colours = {
        {"\033[1;31m", "\033[1;33m", "\033[1;36m"}, "\033[2m", "\033[0m"};
    static const struct palette none = {{"", "", ""}, "", ""};
    const char *no_colour = getenv("NO_COLOR");
    struct palette *palette = must_allocate(1, sizeof *palette);
    *palette = isatty(STDOUT_FILENO) && !(no_colour && no_colour[0]) ? colours : none;
    output->config = palette;
    return configure_lines(output, node, error);
}

static void add_readable_end(struct text *text, const struct flow_key *key, unsigned side)
{
    bool has_port = protocol_has_ports(key->protocol);
    bool bracketed = has_port && key->ip_version == 6;
    text_add_string(text, bracketed ? "[" : "");
    text_add_address(text, key->addresses[side], key->ip_version);
    text_add_string(text, bracketed ? "]" : "");
    if (has_port) {
        text_add_char(text, ':');
        text_add_number(text, key->ports[side]);
    }
}

static void write_terminal(const struct output *output, struct page page, const struct match *match)
{
    const struct palette *palette = output->config;
    const struct rule *rule = match->rule;
    const struct flow_key *key = match->sighting->key;
    struct text *text = page.text;
    text_add_string(text, palette->faint);
    text_add_log_time(text, page.calendar, match->sighting->time);
    text_add_string(text, palette->plain);
    text_add_string(text, palette->priorities[MIN_OF(rule->priority - 1, 2)]);
    text_add(text, SLICE("  P"));
    text_add_number(text, rule->priority);
    text_add_string(text, match_blocks(match) ? "  blocked  " : "  ");
    text_add_printable(text, rule->message);
    text_add_string(text, palette->plain);
    if (key->ip_version) {
        text_add(text, SLICE("  "));
        text_add_protocol(text, key->protocol);
        text_add_char(text, ' ');
        add_readable_end(text, key, match->sighting->side);
        text_add(text, SLICE(" -> "));
        add_readable_end(text, key, !match->sighting->side);
    }
    text_add(text, SLICE("  "));
    text_add_string(text, palette->faint);
    add_rule_id(text, rule);
    text_add_string(text, palette->plain);
    text_add_char(text, '\n');
}

const struct output_type output_fast = {
    .name = "fast",
    .help = "One line for each alert",
    .filename = "fast.log",
    .transport = &transport_file,
    .framing = &framing_lines,
    .configure = configure_lines,
    .alert = write_fast,
};

const struct output_type output_syslog = {
    .name = "syslog",
    .help = "One syslog message for each alert",
    .filename = "alerts.log",
    .transport = &transport_syslog,
    .framing = &framing_lines,
    .configure = configure_lines,
    .alert = write_syslog,
};

const struct output_type output_terminal = {
    .name = "terminal",
    .help = "Readable alerts on standard output",
    .transport = &transport_stdout,
    .framing = &framing_lines,
    .configure = configure_terminal,
    .alert = write_terminal,
};
