/* The answer, for a person. */
#include <inttypes.h>

#include "inquiry.h"

enum { INDENT = 3, LABEL_WIDTH = 14 };

struct page {
    const struct rule *rule;
    enum presentation presentation;
    struct text *out;
};

static void print_conclusion(const struct page *page, const struct findings *findings)
{
    struct text *out = page->out;
    add_inked(out, page->presentation,
              findings->alerts    ? INK_GOOD
              : findings->matches ? INK_NOTABLE
                                  : INK_BAD,
              findings->alerts    ? "The rule fired"
              : findings->matches ? "The rule matched, but raised no alert"
                                  : "The rule did not fire");
    if (findings->alerts) {
        text_add_string(out, ": ");
        add_count(out, findings->alerts, "alert");
    }
    if (findings->matches > findings->alerts)
        text_format(out, "%s %" PRIu64 " match%s", findings->alerts ? " from" : ":",
                    findings->matches, findings->matches == 1 ? "" : "es");
    text_add_string(out, " in ");
    add_count(out, findings->packets, "packet");
    text_add_string(out, " and ");
    add_count(out, findings->flows, "flow");
    text_add_string(out, ".\n");
}

static uint64_t sum_of(const uint64_t counts[CAUSE_COUNT])
{
    uint64_t sum = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        sum += counts[cause];
    return sum;
}

static void print_causes(const struct page *page, const uint64_t counts[CAUSE_COUNT],
                         const char *one, const char *many)
{
    for (enum cause cause = CAUSE_COUNT; cause--;) {
        enum cause shown = (cause + 1) % CAUSE_COUNT; /* those that fired come first */
        if (counts[shown])
            text_format(page->out, "%9" PRIu64 " %-*s %s\n", counts[shown], (int)strlen(many) + 1,
                        counts[shown] == 1 ? one : many, cause_table[shown].summary);
    }
}

static void print_tally(const struct page *page, const struct findings *findings)
{
    /* The first run saw only a part of some flows, so its counts would mislead. */
    if (findings->flows_beyond_limits) {
        text_add_string(page->out, "With fewer limits on inspection it matches in ");
        add_count(page->out, findings->flows_beyond_limits, "flow");
        text_add_string(page->out, ".\n");
        return;
    }
    if (findings->flows + sum_of(findings->flowless_by_cause) > 1) {
        print_causes(page, findings->flows_by_cause, "flow", "flows");
        if (sum_of(findings->flowless_by_cause))
            text_add_string(page->out, "Outside any flow:\n");
        print_causes(page, findings->flowless_by_cause, "packet", "packets");
    }
    if (findings->limits_untested)
        text_add_string(page->out, "A pipe cannot be read twice. Give a file to learn whether a "
                                   "depth, a body limit or the reach hides a match.\n");
}

static void add_end(struct text *out, const struct flow_key *key, unsigned side)
{
    bool has_port = carries_ports(key->protocol), bracketed = has_port && key->ip_version == 6;
    text_add_string(out, bracketed ? "[" : "");
    add_short_address(out, key->addresses[side], key->ip_version);
    if (has_port)
        text_format(out, "%s:%u", bracketed ? "]" : "", key->ports[side]);
}

static void print_flow(const struct page *page, size_t place, const struct account *account)
{
    struct text *out = page->out;
    text_add_char(out, '\n');
    add_ink(out, page->presentation, INK_STRONG);
    text_format(out, "%zu. ", place);
    if (account->key.ip_version) {
        add_ip_protocol(out, account->key.protocol);
        text_add_char(out, ' ');
        add_end(out, &account->key, account->side);
        text_add_string(out, " -> ");
        add_end(out, &account->key, !account->side);
    } else {
        text_add_string(out, "A frame without IP");
    }
    add_ink(out, page->presentation, INK_PLAIN);
    if (account->app > APP_FAILED)
        text_format(out, ", %s", app_name(account->app));
    text_format(out, ", %s, ", direction_name(account->direction));
    if (account->frame_number)
        text_format(out, "packet %" PRIu64 "\n", account->frame_number);
    else
        text_add_string(out, "at the flow's end\n");
}

static void print_labelled(const struct page *page, enum ink ink, const char *label,
                           struct slice words)
{
    add_ink(page->out, page->presentation, ink);
    text_format(page->out, "%*s%-*s", INDENT, "", LABEL_WIDTH, label);
    add_ink(page->out, page->presentation, INK_PLAIN);
    add_wrapped(page->out, INDENT + LABEL_WIDTH, words);
}

static void print_steps(const struct page *page, const struct exhibit *exhibit)
{
    for (uint32_t step = 0; exhibit->section && step < exhibit->section->op_count; step++) {
        text_format(page->out, "%*s", INDENT + 2, "");
        if (step < exhibit->trace.passed)
            add_inked(page->out, page->presentation, INK_GOOD, "holds    ");
        else if (step == exhibit->trace.passed && exhibit->present)
            add_inked(page->out, page->presentation, INK_BAD, "FAILS    ");
        else
            add_inked(page->out, page->presentation, INK_FAINT, "untried  ");
        text_add_printable(page->out, option_text(page->rule, exhibit->section->ops[step].span));
        text_add_char(page->out, '\n');
    }
}

static void print_exhibit(const struct page *page, const struct exhibit *exhibit)
{
    struct text *out = page->out;
    text_format(out, "\n%*s", INDENT, "");
    add_inked(out, page->presentation, INK_STRONG, exhibit_name(exhibit));
    if (exhibit->present) {
        text_add_string(out, ", ");
        add_count(out, exhibit->bytes.length, "byte");
    } else {
        text_add_string(out, ", absent");
    }
    if (exhibit->present && exhibit->section && exhibit->section->transforms)
        text_add_string(out, " after its transforms");
    if (exhibit->origin)
        text_format(out, " from offset %u", exhibit->origin);
    text_add_char(out, '\n');
    print_steps(page, exhibit);
    excerpt_print(exhibit, INDENT + 2, page->presentation, out);
}

static void print_account(const struct page *page, size_t place, const struct account *account)
{
    print_flow(page, place, account);
    if (!account->obstacles.count)
        print_labelled(page, INK_GOOD, "fired", SLICE("The rule raised an alert here."));
    for (size_t i = 0; i < account->obstacles.count; i++) {
        const struct obstacle *obstacle = &account->obstacles.items[i];
        print_labelled(page, INK_BAD, cause_table[obstacle->cause].name,
                       text_slice(&obstacle->detail));
        if (obstacle->remedy.length)
            print_labelled(page, INK_NOTABLE, "  remedy", text_slice(&obstacle->remedy));
    }
    for (size_t i = 0; i < account->exhibits.count; i++)
        print_exhibit(page, &account->exhibits.items[i]);
}

void answer_print(const struct subject *subject, const struct findings *findings,
                  enum presentation presentation, struct text *out)
{
    const struct page page = {subject->rule, presentation, out};
    add_rule_heading(out, presentation, subject->rule);
    print_conclusion(&page, findings);
    print_tally(&page, findings);
    for (size_t i = 0; i < findings->closest.accounts.count; i++) {
        const struct account *account = findings->closest.accounts.items[i];
        /* Beside a flow of the right transport, one of another says nothing. */
        if (!i || account_cause(account) != CAUSE_TRANSPORT)
            print_account(&page, i + 1, account);
    }
}
