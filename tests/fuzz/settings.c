/*
 * The steps are a YAML file, the file other.yaml that it may include, and assignments. Whatever
 * reads settings at start-up then reads them, but no output or interface is opened.
 */
#include "fuzz.h"
#include "sounder/catalog.h"
#include "sounder/common_settings.h"

static void use(const struct settings *settings)
{
    struct error error;
    struct text dump = {0};
    settings_dump(settings, &dump);
    struct catalog *catalog = catalog_new();
    catalog_add(catalog, (struct setting_table){"", common_rows});
    catalog_add_suricata(catalog);
    catalog_account(catalog, settings, &dump);
    catalog_warn(catalog, settings);
    catalog_free(catalog);
    text_free(&dump);

    struct proto_config protocols;
    if (!proto_config_read(&protocols, settings, &error) ||
        !outputs_configure_protocols(settings, &protocols, &error))
        return;
    const struct engine_options engine = {
        .settings = settings, .protocols = &protocols, .scheduler = scheduler_default};
    engine_check_settings(&engine, &error);
    const struct outputs_options options = {.settings = settings,
                                            .proto_config = &protocols,
                                            .log_folder = scratch_folder(),
                                            .discard = true};
    struct outputs *outputs = outputs_open(&options, &error);
    if (outputs)
        outputs_close(outputs, &error);

    struct state_names names = {0};
    ruleset_free(fixture_parse(
        settings, DIALECT_SURICATA,
        SLICE("alert tcp $EXTERNAL_NET any -> $HTTP_SERVERS $HTTP_PORTS (sid:1;)\n"), &names));
    state_names_release(&names);
}

void fuzz_settings(__attribute__((unused)) const struct target *target, struct slice input)
{
    struct slice yaml = script_step(&input);
    scratch_write("other.yaml", script_step(&input));
    const char *path = scratch_write("main.yaml", yaml);
    struct settings *settings = settings_new();
    struct arena strings = {0};
    struct error error;
    confine_files(true);
    bool read = settings_read_file(settings, path, &error);
    confine_files(false);
    while (read && input.length)
        read = settings_assign(settings, arena_string(&strings, script_step(&input)), &error);
    if (read)
        use(settings);
    settings_free(settings);
    arena_free(&strings);
}
