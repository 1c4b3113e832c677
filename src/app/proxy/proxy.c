/* The PROXY protocol, by which a load balancer tells a server whom it speaks for. */
#include "sounder/preamble.h"
#include "wire/framing.h"

enum { LONGEST_LINE = 107, BINARY_HEADER = 16, VERSION_AT = 12, LENGTH_AT = 14 };

static enum preamble_result read_line(struct preamble_reading *reading)
{
    static const char *const starts[] = {"PROXY TCP4 ", "PROXY TCP6 ", "PROXY UNKNOWN"};
    struct slice line = slice_head(reading->data, LONGEST_LINE);
    if (probe_starts(line, starts, COUNT_OF(starts), PROBE_CLIENT) == PROBE_NO)
        return PREAMBLE_NO;
    size_t end = slice_find_byte(line, '\n');
    if (end == SLICE_NOT_FOUND)
        return line.length < LONGEST_LINE ? PREAMBLE_MORE : PREAMBLE_NO;
    reading->length = end + 1;
    return PREAMBLE_LAST;
}

static enum preamble_result read_binary(struct preamble_reading *reading)
{
    struct slice data = reading->data;
    if (!slice_starts_with(SLICE("\r\n\r\n\0\r\nQUIT\n"), slice_head(data, VERSION_AT)))
        return PREAMBLE_NO;
    if (data.length < BINARY_HEADER)
        return PREAMBLE_MORE;
    reading->length = BINARY_HEADER + (size_t)load_be16(data.data + LENGTH_AT);
    return data.data[VERSION_AT] >> 4 == 2 ? PREAMBLE_LAST : PREAMBLE_NO;
}

static enum preamble_result proxy_read(struct preamble_reading *reading)
{
    uint8_t first = reading->data.data[0];
    if (first == 'P')
        return read_line(reading);
    return first == '\r' ? read_binary(reading) : PREAMBLE_NO;
}

const struct preamble preamble_proxy = {.read = proxy_read};
