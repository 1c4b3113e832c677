/* The process as a service: detaching, its PID file, and giving up root. */
#pragma once

#include <sys/types.h>

#include "sounder/settings.h"

/* Start it zeroed, and fill in the first part. */
struct process {
    const char *pid_file, *user_name, *group_name; /* each may be NULL */
    uint64_t kept_capabilities;                    /* by the new user; a bit for each */

    uid_t user; /* -1 to stay the same */
    gid_t group;
    int to_parent, pid_descriptor; /* 0 without one */
    char *log_path;                /* where messages go once detached */
};

/* Takes from the settings what the first part lacks, and finds the user and the group. */
bool process_configure(struct process *process, const struct settings *settings,
                       struct error *error);
/* Only the child returns. The parent ends at process_ready with status 0, or with the child. */
bool process_detach(struct process *process, const char *log_folder, struct error *error);
/* Fails if another sensor holds the file. */
bool process_check_pid_file(const struct process *process, struct error *error);
bool process_write_pid_file(struct process *process, struct error *error);
bool process_changes_identity(const struct process *process);
/* Before any thread starts, since capabilities belong to threads. A missing folder is made. */
bool process_drop_privileges(const struct process *process, const char *log_folder,
                             struct error *error);
void process_ready(struct process *process);
void process_reopen_log(const struct process *process);
void process_end(struct process *process);
