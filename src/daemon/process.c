#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "sounder/capabilities.h"
#include "sounder/daemon_process.h"

static bool is_id(const char *name, uint64_t *number)
{
    return slice_to_number(slice_of_string(name), 10, number) && *number < UINT32_MAX;
}

static const struct passwd *user_entry(const char *name)
{
    uint64_t number = 0;
    return is_id(name, &number) ? getpwuid((uid_t)number) : getpwnam(name);
}

static bool find_user(struct process *process, struct error *error)
{
    const char *name = process->user_name;
    const struct passwd *entry = user_entry(name);
    if (!entry)
        return error_set(error, "there is no user \"%s\"; create it with `adduser --system`", name);
    process->user = entry->pw_uid;
    process->group = entry->pw_gid;
    return true;
}

static bool find_group(struct process *process, struct error *error)
{
    uint64_t number = 0;
    const char *name = process->group_name;
    const struct group *entry = is_id(name, &number) ? getgrgid((gid_t)number) : getgrnam(name);
    if (!entry)
        return error_set(error, "there is no group \"%s\"; create it with `addgroup --system`",
                         name);
    process->group = entry->gr_gid;
    return true;
}

enum { PID_FILE, RUN_AS_USER, RUN_AS_GROUP };

static const struct setting_row rows[] = {
    [PID_FILE] = {"pid-file", SETTING_TEXT, NULL,
                  .help = "The file for the process ID, as `--pidfile`"},
    [RUN_AS_USER] = {"run-as.user", SETTING_TEXT, NULL,
                     .help = "The user to become once the sockets are open, as `--user`"},
    [RUN_AS_GROUP] = {"run-as.group", SETTING_TEXT, NULL,
                      .help = "The group to become, as `--group`. Without it, the user's own"},
    {0},
};

const struct setting_table process_settings = {"", rows};

static void default_to(const char **value, const struct settings *settings,
                       const struct setting_row *row)
{
    if (!*value)
        *value = setting_read_text(settings_root(settings), row);
}

bool process_configure(struct process *process, const struct settings *settings,
                       struct error *error)
{
    default_to(&process->pid_file, settings, &rows[PID_FILE]);
    default_to(&process->user_name, settings, &rows[RUN_AS_USER]);
    default_to(&process->group_name, settings, &rows[RUN_AS_GROUP]);
    process->user = (uid_t)-1;
    process->group = (gid_t)-1;
    return (!process->user_name || find_user(process, error)) &&
           (!process->group_name || find_group(process, error));
}

static ssize_t write_stamped(void *unused, const char *bytes, size_t length)
{
    (void)unused;
    char stamp[40] = "";
    struct tm date;
    if (localtime_r(&(time_t){time(NULL)}, &date))
        (void)strftime(stamp, sizeof stamp, "%FT%T%z ", &date);
    dprintf(STDERR_FILENO, "%s%.*s", stamp, (int)length, bytes);
    return (ssize_t)length;
}

/* No journal adds the time to what a detached process says. */
static void stamp_messages(void)
{
    FILE *stamped = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_stamped});
    if (stamped && setvbuf(stamped, NULL, _IONBF, 0) == 0)
        stderr = stamped;
}

bool process_detach(struct process *process, const char *log_folder, struct error *error)
{
    /* The standard descriptors are replaced later, so nothing else may get their numbers. */
    int spare = 0;
    while (spare >= 0 && spare <= STDERR_FILENO)
        spare = open("/dev/null", O_RDWR);
    close(spare);
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return error_set(error, "cannot detach: %s", strerror(errno));
    if (child) {
        close(ends[1]);
        _exit(read(ends[0], &(char){0}, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    close(ends[0]);
    setsid();
    stamp_messages();
    process->to_parent = ends[1];
    struct text path = {0};
    text_format(&path, "%s/sounder.log%c", log_folder, '\0');
    process->log_path = path.data;
    return true;
}

static bool refuse_second_sensor(const struct process *process, struct error *error)
{
    return error_set(error, "a running sensor holds %s; stop it, or name another --pidfile",
                     process->pid_file);
}

/* A lock, unlike the number in the file, ends with its process. */
bool process_check_pid_file(const struct process *process, struct error *error)
{
    int file = process->pid_file ? open(process->pid_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return true;
    bool held = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(file);
    return !held || refuse_second_sensor(process, error);
}

bool process_write_pid_file(struct process *process, struct error *error)
{
    if (!process->pid_file)
        return true;
    int file = open(process->pid_file, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
    if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0 && ftruncate(file, 0) == 0 &&
        dprintf(file, "%d\n", (int)getpid()) > 0) {
        process->pid_descriptor = file;
        return true;
    }
    if (errno == EWOULDBLOCK)
        refuse_second_sensor(process, error);
    else
        error_set(error, "cannot write %s: %s; name another --pidfile", process->pid_file,
                  strerror(errno));
    if (file >= 0)
        close(file);
    return false;
}

bool process_changes_identity(const struct process *process)
{
    return process->user_name || process->group_name;
}

/* Root's other groups go. The user's own are taken up, since a GPU's device belongs to one. */
static bool change_other_groups(const struct process *process)
{
    const struct passwd *entry = process->user_name ? user_entry(process->user_name) : NULL;
    return (entry ? initgroups(entry->pw_name, process->group) : setgroups(1, &process->group)) ==
           0;
}

static bool change_group(const struct process *process)
{
    gid_t group = process->group;
    bool is_already = geteuid() != 0 && getgid() == group && getegid() == group;
    return is_already || (change_other_groups(process) && setresgid(group, group, group) == 0);
}

static bool change_user(uid_t user, uint64_t kept)
{
    /* Only root may shrink the bounding set. For others, no_new_privs makes it moot. */
    for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
        capability++;
    return (!kept || prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0) && setresuid(user, user, user) == 0 &&
           capabilities_limit(kept) && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

bool process_drop_privileges(const struct process *process, const char *log_folder,
                             struct error *error)
{
    if (!process_changes_identity(process))
        return true;
    if (mkdir(log_folder, 0755) == 0 && lchown(log_folder, process->user, process->group) != 0)
        return error_set(error, "cannot give %s to its user: %s", log_folder, strerror(errno));
    return (change_group(process) &&
            (!process->user_name || change_user(process->user, process->kept_capabilities))) ||
           error_set(error, "cannot change the user or group: %s; start as root", strerror(errno));
}

static void redirect(int descriptor, const char *path, int flags)
{
    int file = open(path, flags | O_CLOEXEC | O_NOCTTY, 0644);
    if (file < 0) {
        log_warning("cannot open %s: %s", path, strerror(errno));
        return;
    }
    dup2(file, descriptor);
    close(file);
}

void process_reopen_log(const struct process *process)
{
    if (process->log_path)
        redirect(STDERR_FILENO, process->log_path, O_WRONLY | O_CREAT | O_APPEND);
}

void process_ready(struct process *process)
{
    if (!process->to_parent)
        return;
    process_reopen_log(process);
    redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
    redirect(STDOUT_FILENO, "/dev/null", O_WRONLY);
    if (write(process->to_parent, "", 1) != 1)
        log_notice("the command that started the sensor has already ended");
    close(process->to_parent);
    process->to_parent = 0;
}

void process_end(struct process *process)
{
    if (process->pid_descriptor) {
        /* Without root it may not be removable, but an empty file names no other process. */
        if (unlink(process->pid_file) != 0 && ftruncate(process->pid_descriptor, 0) != 0)
            log_warning("cannot remove %s: %s", process->pid_file, strerror(errno));
        close(process->pid_descriptor);
    }
    free(process->log_path);
}
