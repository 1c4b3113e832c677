#include "config.h"

#include "codes.h"
#include "numbers/dns.h"

const struct setting_row dns_log_settings[] = {
    [DNS_LOG_VERSION] = {"version", SETTING_NUMBER, NULL,
                         "The format of DNS events. It is 3 with `suricata-version` 8, and else 2",
                         .least = 2, .most = 3},
    [DNS_LOG_NO_REQUESTS] = {"requests", SETTING_BOOL, "yes", .help = "Log queries"},
    [DNS_LOG_NO_RESPONSES] = {"responses", SETTING_BOOL, "yes", .help = "Log answers"},
    [DNS_LOG_FORMATS] = {"formats", SETTING_LIST, NULL,
                         "Write answers one by one, or grouped by type. The default is both",
                         .choices = (const char *const[]){"detailed", "grouped", NULL}},
    [DNS_LOG_TYPES] = {"types", SETTING_LIST, NULL,
                       .help =
                           "Log only the messages that ask for one of these types, such as `aaaa`"},
    {0},
};

static bool read_types(const struct setting *list, uint64_t *types, struct error *error)
{
    *types = 0;
    for (const struct setting *item = setting_first(list); item; item = setting_next(item)) {
        struct slice name = slice_of_string(setting_text(item) ? setting_text(item) : "");
        const struct named_number *type = number_named(dns_types, name);
        if (!type)
            return setting_refuse(item, "expected a type of record, such as a or aaaa", error);
        *types |= UINT64_C(1) << (type - dns_types);
    }
    return true;
}

static bool read_formats(const struct setting *list, uint64_t *formats, struct error *error)
{
    *formats = 0;
    for (const struct setting *item = setting_first(list); item; item = setting_next(item)) {
        unsigned format = 0;
        if (!setting_read_item(item, &dns_log_settings[DNS_LOG_FORMATS], &format, error))
            return false;
        *formats |= 1U << format;
    }
    return true;
}

bool dns_configure_log(struct proto_config *config, const struct setting *node, struct error *error)
{
    const struct setting_row *rows = dns_log_settings;
    uint64_t *own = config->own[APP_DNS];
    own[DNS_LOG_VERSION] = 0;
    for (size_t i = DNS_LOG_NO_REQUESTS; i <= DNS_LOG_NO_RESPONSES; i++) {
        bool logged = true;
        if (!setting_read_bool(node, &rows[i], &logged, error))
            return false;
        own[i] = !logged;
    }
    return setting_read_number(node, &rows[DNS_LOG_VERSION], &own[DNS_LOG_VERSION], error) &&
           read_formats(setting_at(node, &rows[DNS_LOG_FORMATS]), &own[DNS_LOG_FORMATS], error) &&
           read_types(setting_at(node, &rows[DNS_LOG_TYPES]), &own[DNS_LOG_TYPES], error);
}

unsigned dns_log_version(const struct proto_config *config)
{
    unsigned usual = config->suricata_version >= 8 ? 3 : 2;
    return config->own[APP_DNS][DNS_LOG_VERSION] ? (unsigned)config->own[APP_DNS][DNS_LOG_VERSION]
                                                 : usual;
}

bool dns_logs_sender(const struct proto_config *config)
{
    return dns_log_version(config) >= 3;
}

bool dns_logs_type(const struct proto_config *config, uint16_t type)
{
    uint64_t types = config->own[APP_DNS][DNS_LOG_TYPES];
    for (size_t i = 0; types && dns_types[i].name; i++)
        if (dns_types[i].number == type)
            return types >> i & 1;
    return !types;
}
