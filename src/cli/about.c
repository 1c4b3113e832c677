/* --build-info, --dump-config and the lists, in the forms that tools for Suricata read. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <unistd.h>

#include "run.h"
#include "sounder/explain.h"
#include "sounder/message.h"
#include "sounder/simd.h"

/*
 * suricata-update adds the rules in DATA/suricata/rules to every set, and without that folder takes
 * Suricata's own, which name events that only Suricata has. So the build tree has the folder too.
 */
static void print_data_folder(void)
{
    char program[PATH_MAX] = "";
    struct text beside = {0};
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        text_format(&beside, "%s/packaging%c", dirname(program), '\0');
    bool uninstalled = beside.length && access(beside.data, X_OK) == 0;
    (void)printf("  --datarootdir    %s\n", uninstalled ? beside.data : DATA_FOLDER);
    text_free(&beside);
}

void about_print_build(void)
{
    /* suricata-update needs this opening, and keeps JA3 rules only if it sees HAVE_NSS. */
    (void)puts("This is Suricata version " SURICATA_VERSION
               " compatible, and is not Suricata: Sounder " SOUNDER_VERSION "\n"
               "Features: AF_PACKET HAVE_PACKET_FANOUT PCRE_JIT HAVE_JA3 HAVE_NSS\n"
               "Compiler: " __VERSION__);
    (void)fputs("Matchers:", stdout);
    for (size_t i = 0; matcher_table[i]; i++)
        (void)printf(" %s", matcher_table[i]->name);
    (void)fputs("\nVector levels:", stdout);
    for (enum simd_level level = 0; level < SIMD_LEVELS; level++)
        if (simd_is_supported(level))
            (void)printf(" %s", simd_level_names[level]);
    (void)fputs("\nProtocols:", stdout);
    for (size_t i = 0; i < APP_COUNT; i++)
        if (protocol_table[i])
            (void)printf(" %s", protocol_table[i]->name);
    (void)puts("\nFolders:\n"
               "  --prefix         " PREFIX "\n"
               "  --sysconfdir     /etc\n"
               "  --localstatedir  /var");
    print_data_folder();
}

/* Frees the text. A reader such as `grep -q` may leave early. */
static bool print(struct text *out, struct error *error)
{
    bool written = fwrite(out->data, 1, out->length, stdout) == out->length && !fflush(stdout);
    written |= !written && errno == EPIPE;
    text_free(out);
    return written || error_set(error, "cannot write to the standard output");
}

bool about_print_settings(struct settings *settings, struct error *error)
{
    struct text dump = {0};
    settings_dump(settings, &dump);
    return print(&dump, error);
}

bool about_list_keywords(const char *choice, struct error *error)
{
    struct text list = {0};
    if (!reference_list_keywords(choice, PREFIX "/share/doc/sounder/keywords.md", &list))
        return error_set(error, "there is no keyword \"%s\"; --list-keywords names them all",
                         choice);
    return print(&list, error);
}

bool about_list_protocols(struct setup *setup, struct error *error)
{
    if (!setup_read_settings(setup, error))
        return false;
    struct text list = {0};
    text_add_string(&list, "=========Supported App Layer Protocols=========\n");
    for (enum app app = 0; app < APP_COUNT; app++)
        if (protocol_table[app] && setup->protocols.enabled & APP_BIT(app))
            text_format(&list, "%s\n", protocol_table[app]->name);
    return print(&list, error);
}
