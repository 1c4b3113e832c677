#include <signal.h>
#include <stddef.h>
#include <string.h>

#include "command.h"

extern const struct command command_compare, command_explain, command_rules, command_report,
    command_ctl, command_top, command_settings, command_extract, command_merge;

const struct command *const command_table[] = {
    &command_compare, &command_explain, &command_rules, &command_report,   &command_merge,
    &command_extract, &command_ctl,     &command_top,   &command_settings, NULL,
};

int main(int argc, char **argv)
{
    /* A closed pipe or socket shows up as a failed write, where it can be reported. */
    (void)signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; argc > 1 && command_table[i]; i++)
        if (strcmp(argv[1], command_table[i]->name) == 0)
            return (int)command_table[i]->run(argc - 1, argv + 1);
    return (int)run_sensor(argc, argv);
}
