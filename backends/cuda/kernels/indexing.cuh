// Kernels that make, find or move entries by their index. `i` is the thread's element of the
// result. Rows are moved in the largest `Word` that divides them, and `width` counts those.

DEVICE Bits64 mix(Bits64 x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
    return x ^ x >> 31;
}

DEVICE unsigned mix(unsigned x) {
    x = (x ^ x >> 16) * 0x21f0aaadU;
    x = (x ^ x >> 15) * 0x735a2d97U;
    return x ^ x >> 15;
}

// As op_random's reference kernel. `index` is the element's in row-major order.
DEVICE float uniform(const unsigned *counter, Bits64 stream, Long row_size, Long index) {
    const Bits64 golden = 0x9e3779b97f4a7c15ULL;
    Bits64 key = mix(mix((Bits64(counter[1]) << 32 | counter[0]) + golden) + (stream + 1) * golden);
    Bits64 element = Bits64(counter[2]) * row_size + index;
    unsigned bits = mix(mix(unsigned(element + key)) ^ unsigned((key >> 32) + (element >> 32)));
    return float(bits >> 8) / (1 << 24);
}

struct Candidate {
    float value;
    int index;
};

DEVICE Candidate partner(Candidate own, int bit) {
    return {partner(own.value, bit), partner(own.index, bit)};
}

DEVICE Candidate better(Candidate a, Candidate b) {
    return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a;
}

// x is [count / inner, length, inner]. `width` threads share each result.
DEVICE void argmax(const float *x, int *result, Long count, int length, Long inner, int width) {
    Long i = thread_number() / width, row = i < count ? i : count - 1;
    int place = threadIdx.x % width;
    x += row / inner * length * inner + row % inner;
    Candidate best[] = {{x[0], 0}};
    for (int next = place; next < length; next += width)
        best[0] = better(best[0], {x[next * inner], next});
    reduce<better, MOST_THREADS>(best, width, 1);
    if (i < count && !place) result[i] = best[0].index;
}

template <class Word>
DEVICE Word take_rows(Long i, const Word *x, const int *start, Long last_start, Long width) {
    Long first = *start < 0 ? 0 : *start > last_start ? last_start : *start;
    return x[first * width + i];
}

template <class Word>
DEVICE Word gather(Long i, const Word *table, const int *indices, Long rows, Long width) {
    int row = indices[i / width];
    return row >= 0 && row < rows ? table[row * width + i % width] : Word{};
}

// Here `i` is an element of `rows`, which is [samples, count, width].
template <class Word>
DEVICE void put(Long i, const Word *rows, const int *starts, Word *table, Long count, Long capacity,
                Long width) {
    Long sample = i / (count * width), start = starts[sample], row = start + i / width % count;
    if (start >= 0 && row < capacity)
        table[(sample * capacity + row) * width + i % width] = rows[i];
}

// Equal indices form a chain, and its first adds up the whole of it. That needs no atomic sums,
// whose order would differ from run to run.
struct Link {
    int is_first, next; // -1 after the last
};

DEVICE int least(int a, int b) {
    return a < b ? a : b;
}

// A warp looks at all the others for each index. The first of a chain is the least.
DEVICE void link(const int *indices, int count, Link *links) {
    int i = least(thread_number() / WARP, count - 1), place = threadIdx.x % WARP, own = indices[i];
    int found[] = {count, count}; // the first, and the next
    for (int at = place; at < count; at += WARP) {
        bool is_equal = indices[at] == own;
        found[0] = least(found[0], is_equal ? at : count);
        found[1] = least(found[1], is_equal && at > i ? at : count);
    }
    reduce<least, MOST_THREADS>(found, WARP, 1);
    if (!place) links[i] = {found[0] == i, found[1] < count ? found[1] : -1};
}

// Here `i` is an element of `values`.
DEVICE void scatter_add(Long i, const float *values, const int *indices, const Link *links,
                        float *table, Long rows, Long width) {
    int row = indices[i / width];
    if (row < 0 || row >= rows || !links[i / width].is_first) return;
    float sum = 0;
    for (int at = int(i / width); at >= 0; at = links[at].next)
        sum += values[at * width + i % width];
    table[row * width + i % width] = sum;
}
