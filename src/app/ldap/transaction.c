#include "transaction.h"

#include "wire/framing.h"

/* Past either of these, the responses so far are inspected and logged, and then let go. */
enum { MOST_RESPONSES = 4096, MOST_RESPONSE_BYTES = 1 << 20 };
/* A message with this many values is sent, and the rest follow in others. */
enum { BATCH_FIELDS = MESSAGE_MAX_FIELDS - BUFFER_PLACES - 8 };

#define START_TLS SLICE("1.3.6.1.4.1.1466.20037")
#define REQUEST_USES                                                                               \
    (BUFFER_BIT(BUFFER_LDAP_REQUEST_WIRE) | BUFFER_BIT(BUFFER_LDAP_REQUEST_DN) |                   \
     BUFFER_BIT(BUFFER_LDAP_REQUEST_OPERATION))
#define RESPONSE_VALUES                                                                            \
    (BUFFER_BIT(BUFFER_LDAP_RESPONSE_DN) | BUFFER_BIT(BUFFER_LDAP_RESPONSE_ATTRIBUTE) |            \
     BUFFER_BIT(BUFFER_LDAP_RESPONSE_MESSAGE))
#define RESPONSE_LISTS                                                                             \
    (BUFFER_BIT(BUFFER_LDAP_RESPONSE_OPERATIONS) | BUFFER_BIT(BUFFER_LDAP_RESPONSE_RESULTS))

struct ldap_transaction {
    struct ldap_transaction *next;
    uint64_t number;
    uint64_t count; /* of all its responses */
    uint32_t id;
    uint32_t held; /* how many of them `responses` stands for */
    bool starts_tls;
    struct bytes request, responses;
};

/* Sends the message if it is full, and begins another as `shared` was. */
static void make_room(struct proto_context *context, const struct message *shared)
{
    if (context->message.count < BATCH_FIELDS)
        return;
    context->message.fresh &= ~shared->fresh; /* so that a rule on these alone fires once */
    message_send(context, 0);
    context->message = *shared;
}

static void add_attributes(struct proto_context *context, const struct message *shared,
                           enum buffer buffer, const struct ldap_operation *operation)
{
    if (!proto_wants(context, buffer))
        return;
    struct slice list = ldap_attributes(operation);
    for (struct ldap_attribute attribute;
         ldap_next_attribute(operation->code, &list, &attribute);) {
        make_room(context, shared);
        message_add(context, buffer, attribute.type);
    }
}

static void add_request_head(struct proto_context *context, const struct ldap_operation *request,
                             bool fresh)
{
    message_add_number(context, BUFFER_LDAP_REQUEST_OPERATION, request->code, fresh);
    if (request->dn.data)
        (fresh ? message_add : message_add_known)(context, BUFFER_LDAP_REQUEST_DN, request->dn);
}

static void add_lists(struct proto_context *context, const struct ldap_transaction *transaction)
{
    uint32_t *codes = arena_take(context->scratch, 2 * sizeof *codes * (transaction->held + 1));
    uint32_t *results = codes + transaction->held;
    size_t count = 0;
    struct slice rest = bytes_slice(&transaction->responses);
    for (struct ldap_operation response; ldap_take(&rest, &response); count++) {
        codes[count] = __builtin_bswap32(response.code);
        results[count] = __builtin_bswap32(response.result);
    }
    message_add(context, BUFFER_LDAP_RESPONSE_OPERATIONS, slice_of(codes, count * sizeof *codes));
    message_add(context, BUFFER_LDAP_RESPONSE_RESULTS, slice_of(results, count * sizeof *codes));
}

static void add_values(struct proto_context *context, struct slice responses)
{
    struct message shared = context->message;
    for (struct ldap_operation response; ldap_take(&responses, &response);) {
        make_room(context, &shared);
        if (response.dn.data)
            message_add(context, BUFFER_LDAP_RESPONSE_DN, response.dn);
        if (response.diagnostic.data)
            message_add(context, BUFFER_LDAP_RESPONSE_MESSAGE, response.diagnostic);
        add_attributes(context, &shared, BUFFER_LDAP_RESPONSE_ATTRIBUTE, &response);
    }
}

static void send_responses(struct ldap_transaction *transaction, struct proto_context *context,
                           bool last)
{
    struct slice wire = bytes_slice(&transaction->request), cursor = wire;
    struct slice responses = bytes_slice(&transaction->responses);
    struct ldap_operation request;
    message_begin(context, TO_CLIENT, transaction->number);
    if (ldap_take(&cursor, &request))
        add_request_head(context, &request, false);
    if (last)
        message_add_number(context, BUFFER_LDAP_RESPONSE_COUNT, transaction->count, true);
    if (context->wanted & RESPONSE_LISTS)
        add_lists(context, transaction);
    if (context->wanted & RESPONSE_VALUES)
        add_values(context, responses);
    message_add_known(context, BUFFER_LDAP_REQUEST_WIRE, wire);
    message_add_known(context, BUFFER_LDAP_RESPONSE_WIRE, responses);
    message_send(context, MESSAGE_LOG);
    transaction->responses.length = transaction->held = 0;
}

static void drop(struct ldap_transactions *all, struct ldap_transaction **link, struct pool *pool)
{
    struct ldap_transaction *transaction = *link;
    *link = transaction->next;
    all->open--;
    bytes_free(&transaction->request, pool);
    bytes_free(&transaction->responses, pool);
    pool_give(pool, transaction, sizeof *transaction);
}

static void end(struct ldap_transactions *all, struct ldap_transaction **link,
                struct proto_context *context)
{
    send_responses(*link, context, true);
    drop(all, link, context->pool);
}

/* The link to the oldest transaction with this ID, or else the list's end. */
static struct ldap_transaction **find(struct ldap_transactions *all, uint32_t id)
{
    struct ldap_transaction **link = &all->oldest;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

/* The link to a new transaction. It holds NULL at the memory cap. */
static struct ldap_transaction **begin(struct ldap_transactions *all, struct proto_context *context,
                                       uint32_t id)
{
    uint64_t most = context->config->own[APP_LDAP][LDAP_MAX_TRANSACTIONS];
    if (most && all->oldest && all->open >= most) {
        proto_anomaly(context, COUNTER_LDAP_TOO_MANY_TRANSACTIONS);
        end(all, &all->oldest, context);
    }
    struct ldap_transaction **link = &all->oldest;
    while (*link)
        link = &(*link)->next;
    if ((*link = framing_new(context, sizeof **link))) {
        **link = (struct ldap_transaction){.number = all->begun, .id = id};
        all->open++;
    }
    all->begun++;
    return link;
}

void ldap_add_request(struct ldap_transactions *all, struct proto_context *context,
                      const struct ldap_operation *operation, struct slice wire)
{
    struct ldap_transaction **link = begin(all, context, operation->id);
    message_begin(context, TO_SERVER, all->begun - 1);
    add_request_head(context, operation, true);
    struct message shared = context->message;
    add_attributes(context, &shared, BUFFER_LDAP_REQUEST_ATTRIBUTE, operation);
    message_add_known(context, BUFFER_LDAP_REQUEST_WIRE, wire);
    message_send(context, 0);
    if (!*link)
        return;
    struct slice rest = operation->rest, name;
    (*link)->starts_tls = operation->code == LDAP_EXTENDED && ber_take(&rest, BER_CONTEXT, &name) &&
                          slice_equal(name, START_TLS);
    if (context->wanted & REQUEST_USES)
        framing_keep(&(*link)->request, context, wire);
    if (operation->code == LDAP_UNBIND || operation->code == LDAP_ABANDON)
        end(all, link, context); /* they get no response */
}

bool ldap_add_response(struct ldap_transactions *all, struct proto_context *context,
                       const struct ldap_operation *operation, struct slice wire)
{
    struct ldap_transaction **link = find(all, operation->id);
    if (!*link) {
        link = begin(all, context, operation->id);
        if (operation->id) /* else the server speaks unasked */
            proto_anomaly(context, COUNTER_LDAP_REQUEST_NOT_FOUND);
    }
    struct ldap_transaction *transaction = *link;
    if (!transaction)
        return false;
    transaction->count++;
    if (context->wanted &
        (RESPONSE_VALUES | RESPONSE_LISTS | BUFFER_BIT(BUFFER_LDAP_RESPONSE_WIRE)))
        transaction->held += framing_keep(&transaction->responses, context, wire);
    bool consent = transaction->starts_tls && operation->code == LDAP_EXTENDED_RESPONSE &&
                   operation->result == 0;
    if (ldap_has_result(operation->code)) {
        end(all, link, context);
    } else if (transaction->held == MOST_RESPONSES ||
               transaction->responses.length >= MOST_RESPONSE_BYTES) {
        counter_bump(context->counters, COUNTER_LDAP_LONG_RESULTS);
        send_responses(transaction, context, false);
    }
    return consent;
}

void ldap_end_transactions(struct ldap_transactions *all, struct proto_context *context)
{
    while (all->oldest)
        end(all, &all->oldest, context);
}

void ldap_free_transactions(struct ldap_transactions *all, struct pool *pool)
{
    while (all->oldest)
        drop(all, &all->oldest, pool);
}
