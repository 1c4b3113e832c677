#include "book.h"

#include <stdlib.h>

#include "../detect/detector.h"

_Static_assert((int)BOOK_APPS == APP_COUNT && (int)BOOK_PORT_CLASSES == PORT_CLASSES &&
                   (int)GUESS_UNKNOWN == APP_UNKNOWN && (int)GUESS_FAILED == APP_FAILED &&
                   CONTEXT_BYTES == LITERAL_MAX_LENGTH - 1,
               "the device numbers things as the host does");

struct writer {
    struct book_draft *draft;
    const struct detector *detector;
    struct names sets, groups, tables; /* by their addresses */
    ARRAY_OF(struct run_of) set_runs;
    ARRAY_OF(struct literal_table *) table_list;
};

uint32_t book_add(struct book_draft *draft, const void *bytes, size_t size)
{
    size_t place = word_list_extend(&draft->words, size);
    if (size)
        memcpy(draft->words.items + place, bytes, size);
    return (uint32_t)place;
}

static uint32_t number_of(struct names *names, const void *address)
{
    return names_intern(names, slice_of((const void *)&address, sizeof address));
}

static struct run_of add_rules(struct writer *writer, struct rule_list list)
{
    return (struct run_of){book_add(writer->draft, list.rules, list.count * sizeof *list.rules),
                           (uint32_t)list.count};
}

/* One of the two is NULL, or both for any value. Only IPv4's addresses are written. */
static struct run_of add_set(struct writer *writer, const struct port_set *ports,
                             const struct address_set *addresses)
{
    if (!ports && !addresses)
        return (struct run_of){0};
    uint32_t number = number_of(&writer->sets, ports ? (const void *)ports : addresses);
    if (number < writer->set_runs.count)
        return writer->set_runs.items[number];
    uint32_t count = ports ? ports->count : addresses->counts[0];
    size_t place = word_list_extend(&writer->draft->words, count * sizeof(uint32_t[2]));
    uint32_t *range = writer->draft->words.items + place;
    for (uint32_t i = 0; i < count; i++) {
        *range++ = ports ? ports->ranges[i].first : (uint32_t)addresses->ranges[0][i].first.low;
        *range++ = ports ? ports->ranges[i].last : (uint32_t)addresses->ranges[0][i].last.low;
    }
    return *ARRAY_PUSH(&writer->set_runs) = (struct run_of){(uint32_t)place, count};
}

/* Like a screen, it never turns away a rule that applies. */
static struct book_rule tests_of(struct writer *writer, uint32_t number)
{
    const struct rule *rule = writer->detector->plans[number].rule;
    const struct screen *screen = &writer->detector->screens.by_rule[number];
    struct book_rule tests = {.least_payload = screen->least_payload,
                              .most_payload = screen->most_payload,
                              .tcp_flags_mask = rule->filter.tcp_flags_mask,
                              .tcp_flags = rule->filter.tcp_flags};
    if (rule->flags & RULE_BOTH_WAYS)
        return tests;
    tests.sets[TEST_SOURCE] = add_set(writer, NULL, rule->source);
    tests.sets[TEST_DESTINATION] = add_set(writer, NULL, rule->destination);
    if (rule->services)
        return tests;
    tests.sets[TEST_SOURCE_PORT] = add_set(writer, rule->source_ports, NULL);
    tests.sets[TEST_DESTINATION_PORT] = add_set(writer, rule->destination_ports, NULL);
    return tests;
}

static void add_tests(struct writer *writer)
{
    size_t count = writer->detector->rule_count;
    struct book_rule *tests = must_allocate(count, sizeof *tests);
    for (uint32_t number = 0; number < count; number++)
        tests[number] = tests_of(writer, number);
    uint32_t place = book_add(writer->draft, tests, count * sizeof *tests);
    book_of(writer->draft)->rules = place;
    free(tests);
}

static struct run_of add_header_rules(struct writer *writer, const struct header_rules *list)
{
    rule_array rules = {0};
    for (; list; list = list->next)
        for (uint64_t left = list->by_length[0] | list->by_length[1]; left; left &= left - 1)
            *ARRAY_PUSH(&rules) = list->rules[__builtin_ctzll(left)];
    struct run_of run = add_rules(writer, (struct rule_list){rules.items, rules.count});
    free(rules.items);
    return run;
}

static void add_direction(struct writer *writer, bool tcp, enum direction direction)
{
    enum transport over = tcp ? OVER_TCP : OVER_UDP;
    struct run_of header_rules =
        add_header_rules(writer, writer->detector->header_rules[over][direction]);
    struct book *book = book_of(writer->draft);
    book->header_rules[tcp][direction] = header_rules;
    const struct raw_groups *raw = &writer->detector->raw_groups[over][direction];
    memcpy(book->port_classes[tcp][direction], raw->port_classes, sizeof raw->port_classes);
    for (enum app app = 0; app < APP_COUNT; app++) {
        for (unsigned port_class = 0; port_class < PORT_CLASSES; port_class++) {
            const struct prefilter *group = raw->groups[app][port_class];
            uint32_t number = number_of(&writer->groups, group);
            if (number == writer->draft->groups.count)
                *ARRAY_PUSH(&writer->draft->groups) = group;
            book->group_of[tcp][direction][app][port_class] = (uint16_t)number;
        }
    }
}

static uint32_t add_literals(struct writer *writer, const struct prefilter *prefilter)
{
    const struct literal_table *table = prefilter->floating;
    const uint32_t *runs = prefilter->runs;
    struct run_of rules =
        add_rules(writer, (struct rule_list){prefilter->floating_rules, runs[table->count]});
    struct book_literal *literals = must_allocate(table->count, sizeof *literals);
    for (size_t i = 0; i < table->count; i++)
        literals[i] = (struct book_literal){{rules.at + runs[i], runs[i + 1] - runs[i]},
                                            table->literals[i].length};
    uint32_t place = book_add(writer->draft, literals, table->count * sizeof *literals);
    free(literals);
    return place;
}

static void add_anchors(struct book_draft *draft, const struct anchors *anchors,
                        struct book_group *group)
{
    size_t buckets = (size_t)1 << (64 - anchors->shift);
    group->anchor_places =
        (struct run_of){book_add(draft, anchors->places, anchors->count * sizeof *anchors->places),
                        (uint32_t)anchors->count};
    group->anchor_filter = book_add(draft, anchors->filter, buckets * sizeof *anchors->filter);
    group->anchor_runs = book_add(draft, anchors->runs, (buckets + 1) * sizeof *anchors->runs);
    group->anchors =
        book_add(draft, anchors->entries, anchors->runs[buckets] * sizeof *anchors->entries);
    group->anchor_shift = anchors->shift;
}

static bool add_groups(struct writer *writer, unsigned threads)
{
    struct book_draft *draft = writer->draft;
    size_t count = draft->groups.count;
    for (size_t i = 1; i < count; i++) {
        const struct literal_table *table = draft->groups.items[i]->floating;
        if (table && number_of(&writer->tables, table) == writer->table_list.count)
            *ARRAY_PUSH(&writer->table_list) = (struct literal_table *)table;
    }
    uint32_t *automata =
        automata_append(&draft->words, writer->table_list.items, writer->table_list.count, threads);
    if (!automata)
        return false;
    struct book_group *groups = must_allocate(count, sizeof *groups);
    for (size_t i = 1; i < count; i++) {
        const struct prefilter *prefilter = draft->groups.items[i];
        groups[i].always = add_rules(writer, prefilter->always);
        if (prefilter->anchors.count)
            add_anchors(draft, &prefilter->anchors, &groups[i]);
        if (prefilter->floating) {
            groups[i].automaton = automata[number_of(&writer->tables, prefilter->floating)];
            groups[i].literals = add_literals(writer, prefilter);
        }
    }
    uint32_t place = book_add(draft, groups, count * sizeof *groups);
    book_of(draft)->groups = (struct run_of){place, (uint32_t)count};
    free(groups);
    free(automata);
    return true;
}

static void add_steering(struct book *book, const struct steering *steering)
{
    memcpy(book->seeds, steering_hash_seeds(steering), sizeof book->seeds);
    const uint8_t *tunnels = steering_tunnel_ports(steering)->tunnels;
    for (size_t port = 0; port < BOOK_PORTS; port++)
        book->tunnel_ports[port] = tunnels[port] > UDP_TEREDO;
}

bool book_write(struct book_draft *draft, const struct offload_options *options)
{
    const struct detector *detector = options->detector;
    struct writer writer = {.draft = draft, .detector = detector};
    draft->detector = detector->identity;
    word_list_extend(&draft->words, sizeof(struct book));
    add_steering(book_of(draft), options->steering);
    book_add_protocols(draft, options->protocols, options->protocols->enabled | detector->apps);
    add_tests(&writer);
    number_of(&writer.groups, NULL);
    *ARRAY_PUSH(&draft->groups) = NULL;
    for (unsigned tcp = 0; tcp < 2; tcp++) {
        add_direction(&writer, tcp, TO_SERVER);
        add_direction(&writer, tcp, TO_CLIENT);
    }
    bool written = add_groups(&writer, options->threads);
    names_free(&writer.sets);
    names_free(&writer.groups);
    names_free(&writer.tables);
    free(writer.set_runs.items);
    free(writer.table_list.items);
    return written && draft->words.count <= UINT32_MAX && detector->rule_count <= FOUND_RULE;
}
