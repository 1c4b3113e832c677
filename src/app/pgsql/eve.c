#include "numbers/pgsql.h"
#include "pgsql.h"

static struct slice take_text(struct slice *body)
{
    return slice_split(body, '\0');
}

/* The server's names that are in mixed case are logged like its others. */
static void write_parameter(struct text *json, struct slice name, struct slice value)
{
    static const char *const renamed[][2] = {{"DateStyle", "date_style"},
                                             {"IntervalStyle", "interval_style"},
                                             {"TimeZone", "time_zone"}};
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (slice_equal(name, slice_of_string(renamed[i][0])))
            name = slice_of_string(renamed[i][1]);
    json_open_object(json, NULL);
    json_key(json, name);
    json_bytes(json, NULL, value);
    json_close_object(json);
}

static void write_startup(struct text *json, struct slice body)
{
    uint32_t version = 0;
    cursor_be32(&body, &version);
    json_raw(json, "protocol_version", SLICE("\""));
    text_format(json, "%u.%u\"", version >> 16, version & 0xffffU);
    json_open_object(json, "startup_parameters");
    struct slice user = {0};
    bool listing = false;
    for (struct slice name; (name = take_text(&body)).length;) {
        struct slice value = take_text(&body);
        if (slice_equal(name, SLICE("user"))) {
            user = value;
            continue;
        }
        if (!listing)
            json_open_array(json, "optional_parameters");
        listing = true;
        write_parameter(json, name, value);
    }
    if (listing)
        json_close_array(json);
    if (user.length)
        json_bytes(json, "user", user);
    json_close_object(json);
}

static void write_key(struct text *json, struct slice body)
{
    uint32_t number;
    if (cursor_be32(&body, &number))
        json_number(json, "process_id", number);
    if (cursor_be32(&body, &number))
        json_number(json, "secret_key", number);
}

static void write_copied(struct text *json, const char *key, const char *count_key,
                         struct pgsql_amount amount)
{
    if (!amount.count)
        return;
    json_open_object(json, key);
    json_number(json, count_key, amount.count);
    json_number(json, "data_size", amount.size);
    json_close_object(json);
}

static void write_sasl_initial(struct text *json, struct slice body)
{
    struct slice mechanism = take_text(&body);
    if (slice_equal(mechanism, SLICE("SCRAM-SHA-256")))
        mechanism = SLICE("scram_SHA256");
    else if (slice_equal(mechanism, SLICE("SCRAM-SHA-256-PLUS")))
        mechanism = SLICE("scram_SHA256_plus");
    json_bytes(json, "sasl_authentication_mechanism", mechanism);
    json_bytes(json, "sasl_param", slice_from(body, sizeof(uint32_t)));
}

static const char *request_name(uint32_t kind)
{
    switch (kind) {
    case PGSQL_SSL_REQUEST:
        return "SSL Request";
    case PGSQL_GSS_REQUEST:
        return "GSSENC Request";
    case PGSQL_CANCEL:
        return "cancel_request";
    case 'X':
        return "termination_message";
    case 'c':
        return "copy_done";
    case 'f':
        return "copy_fail";
    case 'F':
        return "function_call";
    default:
        return "extended_query";
    }
}

static void write_request(struct text *json, struct slice body, const struct pgsql_totals *totals,
                          bool logs_password)
{
    switch (totals->request_kind) {
    case PGSQL_STARTUP:
        write_startup(json, body);
        break;
    case PGSQL_SASL_INITIAL:
        write_sasl_initial(json, body);
        break;
    case PGSQL_SASL_RESPONSE:
        json_bytes(json, "sasl_response", body);
        break;
    case 'p':
        if (logs_password)
            json_bytes(json, "password", take_text(&body));
        else
            json_bool(json, "password_redacted", true);
        break;
    case 'Q':
        json_bytes(json, "simple_query", take_text(&body));
        break;
    case 'P':
        take_text(&body); /* the statement's name */
        json_bytes(json, "prepared_query", take_text(&body));
        break;
    default:
        write_copied(json, "copy_data_in", "msg_count", totals->copied_in);
        json_string(json, "message", request_name(totals->request_kind));
        if (totals->request_kind == PGSQL_CANCEL)
            write_key(json, slice_from(body, sizeof(uint32_t)));
    }
}

static bool next_message(struct slice *messages, uint8_t *letter, struct slice *body)
{
    uint32_t length;
    return cursor_u8(messages, letter) && cursor_be32(messages, &length) &&
           cursor_take(messages, length - sizeof length, body);
}

/* The body of the last message with this letter. It has no data if there is none. */
static struct slice last_message(struct slice messages, uint8_t wanted)
{
    struct slice last = {0}, body;
    for (uint8_t letter; next_message(&messages, &letter, &body);)
        if (letter == wanted)
            last = body;
    return last;
}

static void write_report(struct text *json, struct slice body)
{
    static const char *const names[UINT8_MAX + 1] = {['S'] = "severity_localizable",
                                                     ['V'] = "severity_non_localizable",
                                                     ['C'] = "code",
                                                     ['M'] = "message",
                                                     ['D'] = "detail",
                                                     ['H'] = "hint",
                                                     ['P'] = "position",
                                                     ['p'] = "internal_position",
                                                     ['q'] = "internal_query",
                                                     ['W'] = "where",
                                                     ['s'] = "schema_name",
                                                     ['t'] = "table_name",
                                                     ['c'] = "column_name",
                                                     ['d'] = "data_type",
                                                     ['n'] = "constraint_name",
                                                     ['F'] = "file",
                                                     ['L'] = "line",
                                                     ['R'] = "routine"};
    bool written[UINT8_MAX + 1] = {0};
    for (uint8_t letter; cursor_u8(&body, &letter) && letter; written[letter] = true) {
        struct slice value = take_text(&body);
        if (names[letter] && !written[letter])
            json_bytes(json, names[letter], value);
    }
}

/* Writes what the steps of authentication carry, and gives the last one's name, or NULL. */
static const char *write_authentication(struct text *json, struct slice messages)
{
    static const char *const names[] = {[PGSQL_AUTHENTICATED] = "authentication_ok",
                                        [2] = "authentication_kerberos_v5",
                                        [3] = "authentication_cleartext_password",
                                        [7] = "authentication_gss",
                                        [8] = "authentication_gss_continue",
                                        [9] = "authentication_sspi",
                                        [PGSQL_ASKS_SASL] = "authentication_sasl",
                                        [PGSQL_SASL_CONTINUES] = "authentication_sasl_continue"};
    const char *name = NULL;
    struct slice body, proof = {0};
    uint32_t step;
    for (uint8_t letter; next_message(&messages, &letter, &body);) {
        if (letter != 'R' || !cursor_be32(&body, &step))
            continue;
        if (step == PGSQL_ASKS_MD5)
            json_bytes(json, "authentication_md5_password", body);
        else if (step == PGSQL_SASL_ENDS)
            proof = body;
        else if (step < COUNT_OF(names))
            name = names[step];
    }
    if (proof.length)
        json_bytes(json, "authentication_sasl_final", proof);
    return name;
}

static void write_parameters(struct text *json, struct slice messages)
{
    if (!last_message(messages, 'S').data)
        return;
    json_open_array(json, "parameter_status");
    struct slice body;
    for (uint8_t letter; next_message(&messages, &letter, &body);) {
        if (letter == 'S') {
            struct slice name = take_text(&body);
            write_parameter(json, name, take_text(&body));
        }
    }
    json_close_array(json);
}

static void write_copy_start(struct text *json, const char *key, struct slice body)
{
    uint16_t columns;
    if (!cursor_skip(&body, 1) || !cursor_be16(&body, &columns))
        return;
    json_open_object(json, key);
    json_number(json, "columns", columns);
    json_close_object(json);
}

static void write_notification(struct text *json, struct slice body)
{
    uint32_t process;
    if (!cursor_be32(&body, &process))
        return;
    json_number(json, "pid", process);
    json_bytes(json, "channel_name", take_text(&body));
    json_bytes(json, "payload", take_text(&body));
}

/* Of the results of several statements, the last is logged, with the rows of all. */
static void write_response(struct text *json, struct slice messages,
                           const struct pgsql_totals *totals)
{
    if (totals->encryption_answer)
        json_bool(json, totals->request_kind == PGSQL_GSS_REQUEST ? "gss_accepted" : "ssl_accepted",
                  totals->encryption_answer != 'N');
    const char *name = write_authentication(json, messages);
    struct slice report = last_message(messages, 'E');
    if (!report.data)
        report = last_message(messages, 'N');
    if (report.data)
        write_report(json, report);
    else if (name || last_message(messages, 'c').data)
        json_string(json, "message", name ? name : "copy_done");
    write_parameters(json, messages);
    write_key(json, last_message(messages, 'K'));
    write_notification(json, last_message(messages, 'A'));
    write_copy_start(json, "copy_in_response", last_message(messages, 'G'));
    write_copy_start(json, "copy_out_response", last_message(messages, 'H'));
    write_copied(json, "copy_data_out", "row_count", totals->copied_out);
    struct slice description = last_message(messages, 'T'), tag = last_message(messages, 'C');
    uint16_t fields;
    if (cursor_be16(&description, &fields))
        json_number(json, "field_count", fields);
    if (totals->rows.count) {
        json_number(json, "data_rows", totals->rows.count);
        json_number(json, "data_size", totals->rows.size);
    }
    if (tag.data)
        json_bytes(json, "command_completed", take_text(&tag));
}

void pgsql_describe(const struct message *message, const struct proto_config *config,
                    struct text *json)
{
    const struct field *counted = message_find(message, BUFFER_PGSQL_TOTALS);
    const struct field *request = message_find(message, BUFFER_PGSQL_REQUEST);
    const struct field *response = message_find(message, BUFFER_PGSQL_RESPONSE);
    if (!counted)
        return;
    struct pgsql_totals totals;
    memcpy(&totals, counted->value.data, sizeof totals);
    json_open_object(json, "pgsql");
    json_number(json, "tx_id", totals.transaction + 1);
    if (request) {
        json_open_object(json, "request");
        write_request(json, request->value, &totals, config->own[APP_PGSQL][PGSQL_LOGS_PASSWORDS]);
        json_close_object(json);
    }
    if (response) {
        json_open_object(json, "response");
        write_response(json, response->value, &totals);
        json_close_object(json);
    }
    json_close_object(json);
}
