#include "sounder/slice.h"

#include "sounder/check.h"

struct slice slice_trim(struct slice slice)
{
    while (slice.length && ascii_is_space(slice.data[0]))
        slice = slice_from(slice, 1);
    while (slice.length && ascii_is_space(slice.data[slice.length - 1]))
        slice.length--;
    return slice;
}

struct slice slice_split(struct slice *rest, uint8_t separator)
{
    struct slice head = slice_head(*rest, slice_find_byte(*rest, separator));
    *rest = slice_from(*rest, head.length + 1);
    return head;
}

bool slice_to_number(struct slice slice, unsigned base, uint64_t *number)
{
    if (base == 0)
        base = slice_starts_with_nocase(slice, SLICE("0x")) && cursor_skip(&slice, 2) ? 16 : 10;
    uint64_t value = 0;
    for (size_t i = 0; i < slice.length; i++) {
        int digit = ascii_hex_value(slice.data[i]);
        if (digit < 0 || (unsigned)digit >= base || __builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, (unsigned)digit, &value))
            return false;
    }
    if (slice.length)
        *number = value;
    return slice.length > 0;
}

size_t slice_edit_distance(struct slice typed, struct slice known)
{
    enum { LONGEST = 64 };
    if (typed.length > LONGEST)
        return SIZE_MAX;
    size_t row[LONGEST + 1];
    for (size_t i = 0; i < COUNT_OF(row); i++)
        row[i] = i;
    for (size_t k = 0; k < known.length; k++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= typed.length; i++) {
            size_t replaced = diagonal + (ascii_lower(typed.data[i - 1]) != known.data[k]);
            size_t skipped = MIN_OF(row[i], row[i - 1]) + 1;
            diagonal = row[i];
            row[i] = MIN_OF(replaced, skipped);
        }
    }
    return row[typed.length];
}

/* Empty if no name is near. */
