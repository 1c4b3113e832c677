/* The kernel. Each work item walks one automaton over one piece. walk.h is put before this. */

/* A literal that recurs would flood the results, so an item remembers what it has reported. */
#define REMEMBERED 16

static struct stretch stretch_of(__global const struct stretch *stretches, uint count, uint piece)
{
    uint low = 0;
    for (uint high = count; high - low > 1;) {
        uint middle = (low + high) / 2;
        if (stretches[middle].first_piece <= piece)
            low = middle;
        else
            high = middle;
    }
    return stretches[low];
}

/* results[0].x counts the hits, and may pass `capacity`. The hits follow. */
__kernel void scan(__global const uint *automata, __global const uchar16 *loads,
                   __global const struct stretch *stretches, uint stretch_count, uint piece_count,
                   __global uint2 *results, uint capacity)
{
    const uint piece = get_global_id(0);
    if (piece >= piece_count)
        return;
    const struct stretch stretch = stretch_of(stretches, stretch_count, piece);
    const uint cut = (piece - stretch.first_piece) * stretch.piece_length;
    const uint end = stretch.start + min(cut + stretch.piece_length, stretch.length);
    __global const struct automaton *automaton =
        (__global const struct automaton *)(automata + stretch.automaton);
    struct walk walk = walk_start(automaton);
    uint reported[REMEMBERED] = {0};

    for (uint at = stretch.start + cut - min(cut, (uint)PIECE_OVERLAP); at < end;) {
        union {
            uchar16 whole;
            uchar bytes[LOAD_BYTES];
        } load;
        load.whole = loads[at / LOAD_BYTES];
        for (uint stop = min(end, (at / LOAD_BYTES + 1) * LOAD_BYTES); at < stop; at++) {
            for (uint link = walk_step(&walk, load.bytes[at % LOAD_BYTES]); link;
                 link = walk.outputs[link - 1].next) {
                if (reported[link % REMEMBERED] == link || !walk_has_case_of(&walk, link - 1))
                    continue;
                reported[link % REMEMBERED] = link;
                uint place = atomic_inc((__global uint *)results);
                if (place >= capacity)
                    return;
                results[1 + place] = (uint2)(stretch.scan, link - 1);
                if (automaton->output_count == 1)
                    return;
            }
        }
    }
}
