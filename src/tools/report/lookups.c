#include "lookups.h"

#include <arpa/inet.h>
#include <stdlib.h>

enum { ADDRESS_SIZE = 16 };

struct pair {
    uint8_t client[ADDRESS_SIZE], address[ADDRESS_SIZE];
};

/* One address has several spellings, so they are compared as bytes. IPv4 is mapped into IPv6. */
static bool read_address(struct slice text, uint8_t address[ADDRESS_SIZE])
{
    char string[INET6_ADDRSTRLEN] = "";
    if (!text.length || text.length >= sizeof string)
        return false;
    memcpy(string, text.data, text.length);
    memcpy(address, (const uint8_t[ADDRESS_SIZE]){[10] = 0xff, 0xff}, ADDRESS_SIZE);
    return inet_pton(AF_INET, string, address + 12) == 1 ||
           inet_pton(AF_INET6, string, address) == 1;
}

struct meeting meeting_of(const struct skimmed *alert)
{
    bool is_reply = slice_equal(alert->direction, SLICE("to_client"));
    struct meeting meeting = {
        .has_client = is_reply || slice_equal(alert->direction, SLICE("to_server")),
    };
    if (!read_address(alert->source, meeting.ends[is_reply]) ||
        !read_address(alert->destination, meeting.ends[!is_reply]) ||
        !skim_time(alert->timestamp, &meeting.time))
        return (struct meeting){0};
    if (!skim_time(alert->flow_start, &meeting.start) || meeting.start > meeting.time)
        meeting.start = meeting.time;
    return meeting;
}

/* How many of the ends may be the client. */
static unsigned count_clients(const struct meeting *meeting)
{
    return !meeting->time ? 0 : meeting->has_client ? 1 : 2;
}

static struct pair pair_of(const struct meeting *meeting, unsigned client)
{
    struct pair pair;
    memcpy(pair.client, meeting->ends[client], ADDRESS_SIZE);
    memcpy(pair.address, meeting->ends[!client], ADDRESS_SIZE);
    return pair;
}

void lookups_seek(struct lookups *lookups, const struct meeting *meeting)
{
    for (unsigned client = 0; client < count_clients(meeting); client++) {
        struct pair pair = pair_of(meeting, client);
        uint32_t number = names_intern(&lookups->pairs, slice_of(&pair, sizeof pair));
        *ARRAY_PUSH(&lookups->sought) = (struct sought){number, .deadline = meeting->start};
        *ARRAY_PUSH(&lookups->sought) = (struct sought){number, .deadline = meeting->time};
    }
}

static int compare_sought(const void *left, const void *right)
{
    const struct sought *a = left, *b = right;
    if (a->pair != b->pair)
        return a->pair < b->pair ? -1 : 1;
    return (a->deadline > b->deadline) - (a->deadline < b->deadline);
}

void lookups_begin(struct lookups *lookups)
{
    if (lookups->sought.count)
        qsort(lookups->sought.items, lookups->sought.count, sizeof(struct sought), compare_sought);
}

/* The pair's first deadline that is not before `time`, or NULL. */
static struct sought *first_met(const struct lookups *lookups, const struct pair *pair,
                                uint64_t time)
{
    const struct sought key = {names_find(&lookups->pairs, slice_of(pair, sizeof *pair)),
                               .deadline = time};
    size_t low = 0, count = key.pair == NAME_UNKNOWN ? 0 : lookups->sought.count;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_sought(&lookups->sought.items[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && lookups->sought.items[low].pair == key.pair ? &lookups->sought.items[low]
                                                                      : NULL;
}

struct offer {
    struct lookups *lookups;
    struct pair pair;
    uint64_t time, position;
};

static void offer_address(void *context, struct slice address)
{
    struct offer *offer = context;
    struct sought *sought = read_address(address, offer->pair.address)
                                ? first_met(offer->lookups, &offer->pair, offer->time)
                                : NULL;
    if (sought && offer->time >= sought->time) {
        sought->time = offer->time;
        sought->position = offer->position;
    }
}

/* Some versions of EVE log an answer as from the client, and others as to it. The ports tell. */
void lookups_offer(struct lookups *lookups, const struct skimmed *dns, uint64_t position)
{
    const struct slice ends[] = {dns->source, dns->destination};
    const bool serves[] = {slice_equal(dns->source_port, SLICE("53")),
                           slice_equal(dns->destination_port, SLICE("53"))};
    struct offer offer = {lookups, .position = position};
    if (!skim_time(dns->timestamp, &offer.time))
        return;
    for (unsigned end = 0; end < 2; end++)
        if ((!serves[end] || serves[!end]) && read_address(ends[end], offer.pair.client))
            skim_addresses(dns->dns, offer_address, &offer);
}

/* An answer was noted only at the first deadline that it met, and meets the later ones too. */
void lookups_end(struct lookups *lookups)
{
    for (size_t i = 1; i < lookups->sought.count; i++) {
        struct sought *sought = &lookups->sought.items[i];
        if (!sought->position && sought->pair == sought[-1].pair) {
            sought->time = sought[-1].time;
            sought->position = sought[-1].position;
        }
    }
}

static uint64_t latest_answer(const struct lookups *lookups, const struct meeting *meeting,
                              uint64_t deadline)
{
    struct sought best = {0};
    for (unsigned client = 0; client < count_clients(meeting); client++) {
        struct pair pair = pair_of(meeting, client);
        const struct sought *sought = first_met(lookups, &pair, deadline);
        if (sought && sought->position && sought->time >= best.time)
            best = *sought;
    }
    return best.position;
}

uint64_t lookups_find(const struct lookups *lookups, const struct meeting *meeting)
{
    uint64_t position = latest_answer(lookups, meeting, meeting->start);
    return position ? position : latest_answer(lookups, meeting, meeting->time);
}

void lookups_free(struct lookups *lookups)
{
    names_free(&lookups->pairs);
    free(lookups->sought.items);
}
