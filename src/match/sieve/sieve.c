#include <stdlib.h>

#include "split.h"

extern const struct sieve_kernel sieve_vbmi, sieve_avx512, sieve_avx2, sieve_sse4, sieve_neon,
    sieve_portable;

const struct sieve_kernel *const sieve_kernels[] = {
#if defined(__x86_64__)
    &sieve_vbmi,     &sieve_avx512, &sieve_avx2, &sieve_sse4,
#elif defined(__AARCH64EL__)
    &sieve_neon,
#endif
    &sieve_portable, NULL,
};

struct sieve *sieve_build_for(const struct sieve_kernel *kernel, const struct literal *literals,
                              size_t count)
{
    struct sieve *sieve = kernel->build(literals, count);
    if (!sieve)
        return NULL;
    *sieve = (struct sieve){.kernel = kernel, .literals = literals};
    for (uint32_t i = 0; i < count; i++)
        if (literals[i].length == 1)
            *ARRAY_PUSH(&sieve->single_bytes) = i;
    return sieve;
}

struct sieve *sieve_build(const struct literal *literals, size_t count)
{
    struct sieve *sieve = NULL;
    for (const struct sieve_kernel *const *kernel = sieve_kernels; *kernel && !sieve; kernel++)
        if ((*kernel)->level <= simd_level())
            sieve = sieve_build_for(*kernel, literals, count);
    return sieve;
}

void sieve_free(struct sieve *sieve)
{
    if (!sieve)
        return;
    free(sieve->single_bytes.items);
    sieve->kernel->free(sieve);
}

struct sieve_scratch sieve_scratch_new(size_t count)
{
    return (struct sieve_scratch){.stamps = must_allocate(count, sizeof(uint32_t)),
                                  .count = count,
                                  .chunk = must_allocate_aligned(1, sizeof(struct split_chunk))};
}

void sieve_scratch_free(struct sieve_scratch *scratch)
{
    free(scratch->stamps);
    free(scratch->chunk);
}

static bool has_byte(struct slice data, const struct literal *literal)
{
    uint8_t byte = literal->bytes[0];
    return slice_find_byte(data, byte) != SLICE_NOT_FOUND ||
           (literal->nocase && byte >= 'a' && byte <= 'z' &&
            slice_find_byte(data, byte ^ 0x20) != SLICE_NOT_FOUND);
}

void sieve_scan(const struct sieve *sieve, struct sieve_scratch *scratch, struct slice data,
                uint32_t scan, hit_list *hits)
{
    if (UNLIKELY(++scratch->stamp == 0)) {
        memset(scratch->stamps, 0, scratch->count * sizeof *scratch->stamps);
        scratch->stamp = 1;
    }
    const struct sieve_scanning scanning = {scratch, data, scan, hits};
    sieve->kernel->scan(sieve, &scanning);
    for (size_t i = 0; i < sieve->single_bytes.count; i++)
        if (has_byte(data, &sieve->literals[sieve->single_bytes.items[i]]))
            sieve_report(&scanning, sieve->single_bytes.items[i]);
}
