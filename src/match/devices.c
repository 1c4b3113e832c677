#include "devices.h"

#include <stdlib.h>

enum {
    LEAST_BATCH_BYTES = 4 << 10,
    MOST_BATCH_BYTES = 256 << 20,
    BYTES_PER_STRETCH = 64, /* a batch of shorter ones is full early */
    BYTES_PER_HIT = 16,
    MOST_HITS = 1 << 26,
};

const struct setting_row device_rows[] = {
    [DEVICE_CHOICE] =
        {"opencl.devices", SETTING_LIST, NULL,
         .help =
             "Up to 16 device numbers, `gpu` or `all`. Without it, every GPU, or else device 0"},
    [DEVICE_BATCH_SIZE] =
        {"opencl.batch-size", SETTING_SIZE, "4mb",
         "The bytes of a batch. It also holds at most one buffer for each 64 of them",
         .least = LEAST_BATCH_BYTES, .most = MOST_BATCH_BYTES},
    [DEVICE_MAX_RESULTS] =
        {"opencl.max-results", SETTING_NUMBER, NULL,
         "The hits that a batch can bring back. Without it, one for each 16 bytes of a batch",
         .least = 1, .most = MOST_HITS},
    [DEVICE_MIN_BUFFER] = {"opencl.min-buffer", SETTING_NUMBER, "256",
                           "Shorter buffers stay on the CPU", .least = 1, .most = UINT16_MAX},
    [DEVICE_FLUSH] = {"opencl.flush-us", SETTING_NUMBER, "10000",
                      "The age in microseconds at which a batch leaves before it is full",
                      .most = 1000000},
    [DEVICE_FAIL_AFTER] = {"debug.opencl-fail-after", SETTING_NUMBER, NULL,
                           "For tests: each device fails after this many batches",
                           .most = UINT64_MAX},
    {0},
};

const struct setting_table device_settings = {"", device_rows};

static bool read_settings(struct devices *devices, const struct setting *root, struct error *error)
{
    uint64_t bytes = 0, least = 0, microseconds = 0;
    if (!setting_read_number(root, &device_rows[DEVICE_BATCH_SIZE], &bytes, error))
        return false;
    uint64_t hits = bytes / BYTES_PER_HIT;
    if (!setting_read_number(root, &device_rows[DEVICE_MAX_RESULTS], &hits, error) ||
        !setting_read_number(root, &device_rows[DEVICE_MIN_BUFFER], &least, error) ||
        !setting_read_number(root, &device_rows[DEVICE_FLUSH], &microseconds, error))
        return false;
    devices->limits =
        (struct shipment_limits){bytes - bytes % LOAD_BYTES, bytes / BYTES_PER_STRETCH, hits};
    devices->least_length = least;
    devices->flush_nanoseconds = microseconds * 1000;
    return true;
}

struct devices *devices_open(const struct driver_type *type, const struct settings *settings,
                             struct error *error)
{
    struct devices *devices = must_allocate(1, sizeof *devices);
    devices->type = type;
    if (read_settings(devices, settings_root(settings), error))
        devices->driver = type->open(settings, error);
    if (devices->driver)
        return devices;
    free(devices);
    return NULL;
}

void devices_close(struct devices *devices)
{
    if (devices)
        devices->type->close(devices->driver);
    free(devices);
}

size_t devices_least_length(const struct devices *devices)
{
    return devices->least_length;
}

static int by_table(const void *a, const void *b)
{
    uintptr_t x = (uintptr_t)((const struct place *)a)->table;
    uintptr_t y = (uintptr_t)((const struct place *)b)->table;
    return (x > y) - (x < y);
}

struct resident *resident_new(struct devices *devices, struct literal_table *const tables[],
                              size_t count, unsigned threads)
{
    struct resident *resident = must_allocate(1, sizeof *resident);
    resident->places = must_allocate(count, sizeof *resident->places);
    resident->count = count;
    word_list words = {0};
    uint32_t *first_words = automata_append(&words, tables, count, threads);
    for (size_t i = 0; first_words && i < count; i++)
        resident->places[i].first_word = first_words[i];
    for (size_t i = 0; i < count; i++) {
        resident->places[i].table = tables[i];
        if (tables[i]->literals)
            *ARRAY_PUSH(&resident->sieved) = tables[i];
    }
    *ARRAY_PUSH(&words) = 0; /* OpenCL has no empty buffers */
    resident->type = devices->type;
    resident->copy =
        devices->type->new_copy(devices->driver, words.items, first_words ? words.count : SIZE_MAX);
    free(first_words);
    free(words.items);
    qsort(resident->places, count, sizeof *resident->places, by_table);
    return resident;
}

void resident_free(struct resident *resident)
{
    if (!resident)
        return;
    resident->type->free_copy(resident->copy);
    free(resident->sieved.items);
    free(resident->places);
    free(resident);
}

uint32_t resident_place_of(const struct resident *resident, const struct literal_table *table)
{
    const struct place key = {.table = table};
    const struct place *place =
        bsearch(&key, resident->places, resident->count, sizeof key, by_table);
    INVARIANT(place);
    return place->first_word;
}
