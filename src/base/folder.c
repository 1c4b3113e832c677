#include "sounder/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "sounder/check.h"

bool folder_make(const char *path, mode_t mode)
{
    char *part = must_copy_string(path);
    bool made = true;
    for (char *at = part; made && *at; at++) {
        char next = at[1];
        if (next != '/' && next != '\0')
            continue;
        at[1] = '\0';
        struct stat status;
        made = stat(part, &status) == 0 || mkdir(part, mode) == 0 || errno == EEXIST;
        at[1] = next;
    }
    free(part);
    return made;
}
