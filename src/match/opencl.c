/* Finding the devices, and giving each the kernel and the automata. */
#include "opencl.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

#include "devices.h"
#include "src/match/kernel_source.h"

#define LIBRARY "libOpenCL.so.1"
#define ADVICE "install your GPU's OpenCL driver or pocl-opencl-icd, or do without a device"

enum { MOST_PLATFORMS = 16, MOST_FOUND = 64 };

/* It is never unloaded: drivers leave threads and exit handlers behind. */
static void *open_library(struct error *error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        error_set(error, "cannot load " LIBRARY "; " ADVICE);
    return library;
}

static bool load_functions(struct opencl *cl, struct error *error)
{
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {
#define ROW(name) {"cl" #name, offsetof(struct opencl, name)},
        OPENCL_FUNCTIONS(ROW)
#undef ROW
    };
    void *library = open_library(error);
    for (size_t i = 0; library && i < COUNT_OF(functions); i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function)
            return error_set(error, LIBRARY " lacks %s; " ADVICE, functions[i].name);
        memcpy((char *)cl + functions[i].offset, &function, sizeof function);
    }
    return library != NULL;
}

struct census {
    struct candidate {
        cl_device_id id;
        bool is_gpu, chosen;
        char name[128];
    } found[MOST_FOUND];
    unsigned count;
};

static void take_census(const struct opencl *cl, struct census *census)
{
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = 0;
    if (cl->GetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count))
        return;
    for (cl_uint i = 0; i < MIN_OF(platform_count, MOST_PLATFORMS); i++) {
        cl_device_id ids[MOST_FOUND];
        cl_uint count = 0;
        if (cl->GetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MOST_FOUND, ids, &count))
            continue;
        for (cl_uint at = 0; at < count && census->count < MOST_FOUND; at++) {
            struct candidate *device = &census->found[census->count++];
            cl_device_type type = 0;
            cl->GetDeviceInfo(ids[at], CL_DEVICE_TYPE, sizeof type, &type, NULL);
            *device = (struct candidate){.id = ids[at], .is_gpu = type & CL_DEVICE_TYPE_GPU};
            cl->GetDeviceInfo(ids[at], CL_DEVICE_NAME, sizeof device->name - 1, device->name, NULL);
        }
    }
}

static bool refuse_choice(const struct census *census, const struct setting *where,
                          struct slice word, struct error *error)
{
    struct text why = {0};
    text_format(&why, "there is no device \"%.*s\"; choose from all, gpu", SLICE_FORMAT(word));
    for (unsigned i = 0; i < census->count; i++)
        text_format(&why, ", %u (%s)", i, census->found[i].name);
    text_add_char(&why, '\0');
    setting_refuse(where, why.data, error);
    text_free(&why);
    return false;
}

static bool choose_by_word(struct census *census, struct slice word)
{
    uint64_t number = 0;
    bool is_number = slice_to_number(word, 10, &number), any = false;
    for (unsigned i = 0; i < census->count; i++) {
        bool meant = is_number ? number == i
                               : slice_equal(word, SLICE("all")) ||
                                     (slice_equal(word, SLICE("gpu")) && census->found[i].is_gpu);
        census->found[i].chosen |= meant;
        any |= meant;
    }
    return any;
}

/* Words with commas between them, or a list of such. */
static bool choose_by_setting(struct census *census, const struct setting *choice,
                              struct error *error)
{
    const struct setting *item = setting_first(choice);
    if (item) {
        while (item && choose_by_setting(census, item, error))
            item = setting_next(item);
        return !item;
    }
    struct slice rest = slice_of_string(setting_text(choice) ? setting_text(choice) : "");
    do {
        struct slice word = slice_trim(slice_split(&rest, ','));
        if (!choose_by_word(census, word))
            return refuse_choice(census, choice, word, error);
    } while (rest.length);
    return true;
}

static bool choose_devices(struct census *census, const struct setting *choice, struct error *error)
{
    if (!census->count)
        return error_set(error, "there is no OpenCL device; " ADVICE);
    if (choice)
        return choose_by_setting(census, choice, error);
    return choose_by_word(census, SLICE("gpu")) || choose_by_word(census, SLICE("0"));
}

static bool build_kernel(const struct opencl *cl, struct device *device, const char *source,
                         struct error *error)
{
    cl_int status = CL_SUCCESS;
    device->context = cl->CreateContext(NULL, 1, &device->id, NULL, NULL, &status);
    if (!status)
        device->program = cl->CreateProgramWithSource(device->context, 1, &source, NULL, &status);
    if (!status)
        status = cl->BuildProgram(device->program, 1, &device->id, "-cl-std=CL1.2", NULL, NULL);
    if (!status)
        return true;
    char log[8192] = "";
    if (device->program)
        cl->GetProgramBuildInfo(device->program, device->id, CL_PROGRAM_BUILD_LOG, sizeof log - 1,
                                log, NULL);
    return error_set(error,
                     "OpenCL device %u (%s) cannot build the kernel, with error %d; choose another "
                     "with opencl.devices. %s",
                     device->number, device->name, status, log);
}

static bool open_chosen(struct driver *driver, const struct census *census,
                        const struct program *program, struct error *error)
{
    for (unsigned i = 0; i < census->count; i++) {
        if (!census->found[i].chosen)
            continue;
        if (driver->device_count && program->one_device) {
            log_notice("%s needs one device, so OpenCL device %u stays unused", program->doing, i);
            continue;
        }
        if (driver->device_count == MOST_DEVICES)
            return error_set(error, "choose at most %d devices with opencl.devices", MOST_DEVICES);
        struct device *device = &driver->devices[driver->device_count++];
        device->id = census->found[i].id;
        device->number = i;
        memcpy(device->name, census->found[i].name, sizeof device->name);
        if (!build_kernel(&driver->cl, device, program->source, error))
            return false;
        log_notice("%s on OpenCL device %u, %s%s", program->doing, i, device->name,
                   census->found[i].is_gpu ? "" : ", which is not a GPU");
    }
    return true;
}

void opencl_close(struct driver *driver)
{
    if (!driver)
        return;
    for (unsigned i = 0; i < driver->device_count; i++) {
        if (driver->devices[i].program)
            driver->cl.ReleaseProgram(driver->devices[i].program);
        if (driver->devices[i].context)
            driver->cl.ReleaseContext(driver->devices[i].context);
    }
    free(driver);
}

static struct driver *open_devices(const struct program *program, const struct settings *settings,
                                   struct error *error)
{
    const struct setting *root = settings_root(settings);
    struct driver *driver = must_allocate(1, sizeof *driver);
    struct census census = {0};
    driver->fail_after = UINT64_MAX;
    if (setting_read_number(root, &device_rows[DEVICE_FAIL_AFTER], &driver->fail_after, error) &&
        load_functions(&driver->cl, error)) {
        take_census(&driver->cl, &census);
        if (choose_devices(&census, setting_at(root, &device_rows[DEVICE_CHOICE]), error) &&
            open_chosen(driver, &census, program, error))
            return driver;
    }
    opencl_close(driver);
    return NULL;
}

/* A driver's threads must take no signal, and its compiler must leave this thread as it was. */
struct driver *opencl_open(const struct program *program, const struct settings *settings,
                           struct error *error)
{
    sigset_t all, mask;
    stack_t stack;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    sigaltstack(NULL, &stack);
    struct driver *driver = open_devices(program, settings, error);
    sigaltstack(&stack, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return driver;
}

static struct driver *driver_open(const struct settings *settings, struct error *error)
{
    return opencl_open(&(struct program){KERNEL_SOURCE, "matching", false}, settings, error);
}

void device_fail(struct device *device, const char *doing, cl_int status)
{
    if (!atomic_exchange(&device->failed, true))
        log_warning("OpenCL device %u (%s) failed to %s, with error %d; the processor takes over",
                    device->number, device->name, doing, status);
}

static struct driver_copy *driver_copy_new(struct driver *driver, const uint32_t *words,
                                           size_t count)
{
    struct driver_copy *copy = must_allocate(1, sizeof *copy);
    copy->driver = driver;
    for (unsigned i = 0; i < driver->device_count; i++) {
        /* A stretch holds its automaton's place in 32 bits. */
        cl_int status = CL_INVALID_BUFFER_SIZE;
        if (count <= UINT32_MAX)
            copy->automata[i] = driver->cl.CreateBuffer(
                driver->devices[i].context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                count * sizeof *words, (void *)words, &status);
        if (status)
            device_fail(&driver->devices[i], "take the automata", status);
    }
    return copy;
}

static void driver_copy_free(struct driver_copy *copy)
{
    if (!copy)
        return;
    for (unsigned i = 0; i < copy->driver->device_count; i++)
        if (copy->automata[i])
            copy->driver->cl.ReleaseMemObject(copy->automata[i]);
    free(copy);
}

static const struct driver_type driver_opencl = {
    .open = driver_open,
    .close = opencl_close,
    .new_copy = driver_copy_new,
    .free_copy = driver_copy_free,
    .new_shipment = shipment_new,
    .free_shipment = shipment_free,
    .send = shipment_send,
    .is_back = shipment_is_back,
    .receive = shipment_receive,
};

/* The devices are opened with the engine. Whether there can be any is known sooner. */
static void *compile(const struct literal *literals, size_t count, struct error *error)
{
    return open_library(error) ? matcher_auto.compile(literals, count, error) : NULL;
}

static void free_compiled(void *compiled)
{
    matcher_auto.free_compiled(compiled);
}

static void *new_scratch(struct literal_table *const tables[], size_t count)
{
    return matcher_auto.new_scratch(tables, count);
}

static void free_scratch(void *scratch)
{
    matcher_auto.free_scratch(scratch);
}

static void scan(void *scratch, const struct scan *scans, size_t count, hit_list *hits)
{
    matcher_auto.scan(scratch, scans, count, hits);
}

/* The buffers that stay on the processor get the sieve. The automata are made for the devices. */
const struct matcher matcher_opencl = {
    .name = "opencl",
    .help = "Aho-Corasick on a GPU, or on any other OpenCL device",
    .compiles_quickly = true,
    .driver = &driver_opencl,
    .compile = compile,
    .free_compiled = free_compiled,
    .new_scratch = new_scratch,
    .free_scratch = free_scratch,
    .scan = scan,
};
