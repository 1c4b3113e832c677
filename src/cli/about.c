/* --build-info and --dump-config, in the forms that suricata-update reads. */
#include <libgen.h>
#include <limits.h>
#include <unistd.h>

#include "run.h"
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

bool about_print_settings(struct settings *settings, struct error *error)
{
    struct text dump = {0};
    settings_dump(settings, &dump);
    bool written = fwrite(dump.data, 1, dump.length, stdout) == dump.length && !fflush(stdout);
    text_free(&dump);
    return written || error_set(error, "cannot write to the standard output");
}
