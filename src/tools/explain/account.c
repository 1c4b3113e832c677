/* Accounts of flows, and the short list of the closest. */
#include <stdlib.h>

#include "inquiry.h"

/* A match that was held back is closer than any flow that did not match. */
const struct cause_info cause_table[CAUSE_COUNT] = {
    [CAUSE_NONE] = {"fired", "raised an alert", 0},
    [CAUSE_TRANSPORT] = {"transport", "another transport", 1000},
    [CAUSE_PROTOCOL] = {"protocol", "not recognised as the rule's protocol", 26},
    [CAUSE_ADDRESS] = {"address", "an address outside the rule's", 20},
    [CAUSE_PORT] = {"port", "a port outside the rule's", 20},
    [CAUSE_DIRECTION] = {"direction", "the other direction", 24},
    [CAUSE_FLOW_STATE] = {"flow-state", "not in the state that the rule asks for", 15},
    [CAUSE_STREAM_DEPTH] = {"stream-depth", "beyond the reassembly depth", 2},
    [CAUSE_BODY_LIMIT] = {"body-limit", "beyond a body limit", 2},
    [CAUSE_REACH] = {"reach", "the parts of the match lie too far apart", 2},
    [CAUSE_ENCRYPTED] = {"encrypted", "encrypted", 2},
    [CAUSE_BUFFER] = {"buffer", "a buffer is absent", 40},
    [CAUSE_OPTION] = {"option", "an option fails", 30},
    [CAUSE_FLOWBIT] = {"flowbit", "a test of a flowbit or flowint fails", 10},
    [CAUSE_PASS] = {"pass", "a pass rule came first", 5},
    [CAUSE_DROP] = {"drop", "a drop rule came first", 5},
    [CAUSE_XBIT] = {"xbit", "a test of an xbit fails", 3},
    [CAUSE_DATASET] = {"dataset", "the dataset was not as the rule needs", 3},
    [CAUSE_SUPPRESS] = {"suppress", "matched, but suppressed", 2},
    [CAUSE_THRESHOLD] = {"threshold", "matched, but held back by a threshold", 2},
    [CAUSE_ALERT_LIMIT] = {"alert-limit", "matched, but beyond packet-alert-max", 2},
    [CAUSE_NOALERT] = {"noalert", "matched, and the rule raises no alerts", 1},
    [CAUSE_UNKNOWN] = {"unknown", "no cause was found", 29},
};

struct account *account_new(struct subject *subject, uint64_t flow, const struct job *job,
                            const struct reading *reading)
{
    const struct sighting *sighting = &job->sighting;
    struct account *account = must_allocate(1, sizeof *account);
    *account = (struct account){
        .flow = flow,
        .distance = reading->distance,
        .key = *sighting->key,
        .frame_number = sighting->frame_number,
        .side = sighting->side,
        .direction = sighting->direction,
        .app = sighting->app,
    };
    collect_exhibits(subject, reading, &account->exhibits);
    return account;
}

void account_free(struct account *account)
{
    if (!account)
        return;
    for (size_t i = 0; i < account->obstacles.count; i++) {
        text_free(&account->obstacles.items[i].detail);
        text_free(&account->obstacles.items[i].remedy);
    }
    for (size_t i = 0; i < account->exhibits.count; i++)
        text_free(&account->exhibits.items[i].bytes);
    free(account->obstacles.items);
    free(account->exhibits.items);
    free(account);
}

struct obstacle *account_add(struct account *account, enum cause cause)
{
    struct obstacle *place = ARRAY_PUSH(&account->obstacles);
    for (; place > account->obstacles.items && place[-1].cause > cause; place--)
        *place = place[-1];
    *place = (struct obstacle){.cause = cause};
    return place;
}

enum cause account_cause(const struct account *account)
{
    return account->obstacles.count ? account->obstacles.items[0].cause : CAUSE_NONE;
}

bool shortlist_would_take(const struct shortlist *list, unsigned distance)
{
    return list->accounts.count < list->most ||
           distance < list->accounts.items[list->accounts.count - 1]->distance;
}

static size_t place_of(const struct shortlist *list, uint64_t flow)
{
    size_t at = 0;
    while (at < list->accounts.count && list->accounts.items[at]->flow != flow)
        at++;
    return at;
}

struct account *shortlist_find(const struct shortlist *list, uint64_t flow)
{
    size_t at = place_of(list, flow);
    return at < list->accounts.count ? list->accounts.items[at] : NULL;
}

void shortlist_remove(struct shortlist *list, uint64_t flow)
{
    size_t at = place_of(list, flow);
    if (at == list->accounts.count)
        return;
    account_free(list->accounts.items[at]);
    for (list->accounts.count--; at < list->accounts.count; at++)
        list->accounts.items[at] = list->accounts.items[at + 1];
}

void shortlist_add(struct shortlist *list, struct account *account)
{
    shortlist_remove(list, account->flow);
    size_t at = list->accounts.count;
    *ARRAY_PUSH(&list->accounts) = NULL;
    struct account **accounts = list->accounts.items;
    for (; at && accounts[at - 1]->distance > account->distance; at--)
        accounts[at] = accounts[at - 1];
    accounts[at] = account;
    if (list->accounts.count > list->most)
        account_free(accounts[--list->accounts.count]);
}

void shortlist_free(struct shortlist *list)
{
    for (size_t i = 0; i < list->accounts.count; i++)
        account_free(list->accounts.items[i]);
    free(list->accounts.items);
    *list = (struct shortlist){.most = list->most};
}
