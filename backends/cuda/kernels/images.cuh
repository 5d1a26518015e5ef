// Kernels on images. `i` is the thread's element of the result.

struct Pixel {
    int n, c, y, x;
};

// Dense, with the channels last. A filter is one too, of [outputs, inputs, height, width].
template <class T> struct Images {
    T *data;
    int count, channels, height, width;

    template <class Index> METHOD Pixel pixel_of(Index i) const {
        return {int(i / channels / width / height), int(i % channels),
                int(i / channels / width % height), int(i / channels % width)};
    }
    // 32 bits divide much faster.
    METHOD Pixel pixel(Long i) const {
        return Long(count) * channels * height * width >> 32 ? pixel_of(i) : pixel_of(unsigned(i));
    }
    METHOD bool has(int y, int x) const {
        return y >= 0 && y < height && x >= 0 && x < width;
    }
    METHOD T &operator()(int n, int c, int y, int x) const {
        return data[((Long(n) * height + y) * width + x) * channels + c];
    }
};

// A sliding window, along one axis.
struct Window {
    int taps, stride, dilation, padding;

    METHOD int input(int output, int tap) const {
        return output * stride + tap * dilation - padding;
    }
    // Negative if no output has that input under that tap.
    METHOD int output(int input, int tap) const {
        int start = input + padding - tap * dilation;
        return start >= 0 && start % stride == 0 ? start / stride : -1;
    }
};

// In these two, `i` counts groups of LANES channels.
template <int LANES, class In, class Out>
DEVICE void max_pool(Long i, Images<In> image, Images<Out> result, Images<int> winners, Window down,
                     Window across) {
    Pixel at = result.pixel(i * LANES);
    float best[LANES], values[LANES];
    int winner[LANES];
    EACH(lane, LANES) best[lane] = -__uint_as_float(0x7f800000U), winner[lane] = -1;
    for (int tap = 0; tap < down.taps * across.taps; tap++) {
        int y = down.input(at.y, tap / across.taps), x = across.input(at.x, tap % across.taps);
        if (!image.has(y, x)) continue;
        load(values, &image(at.n, at.c, y, x));
        EACH(lane, LANES) {
            float value = values[lane];
            if (value <= best[lane] || (best[lane] != best[lane] && value == value)) continue;
            best[lane] = value;
            winner[lane] = tap;
        }
    }
    store(result.data + i * LANES, best);
    store(winners.data + i * LANES, winner);
}

template <int LANES, class In, class Out>
DEVICE void max_pool_grad(Long i, Images<In> seeds, Images<int> winners, Images<Out> result,
                          Window down, Window across) {
    Pixel at = result.pixel(i * LANES);
    float sums[LANES] = {}, values[LANES];
    int winner[LANES];
    for (int tap = 0; tap < down.taps * across.taps; tap++) {
        int y = down.output(at.y, tap / across.taps), x = across.output(at.x, tap % across.taps);
        if (!seeds.has(y, x)) continue;
        load(winner, &winners(at.n, at.c, y, x));
        load(values, &seeds(at.n, at.c, y, x));
        EACH(lane, LANES) if (winner[lane] == tap) sums[lane] += values[lane];
    }
    store(result.data + i * LANES, sums);
}

struct Tap {
    int input;
    float weight;
};

// A sparse matrix: output `o` sums the taps from starts[o] to before starts[o + 1].
struct Taps {
    const int *starts;
    const Tap *taps;
};

template <class In, class Out>
DEVICE void resample(Long i, Images<In> image, Images<Out> result, Taps down, Taps across) {
    Pixel at = result.pixel(i);
    float sum = 0;
    for (int a = down.starts[at.y]; a < down.starts[at.y + 1]; a++)
        for (int b = across.starts[at.x]; b < across.starts[at.x + 1]; b++)
            sum += down.taps[a].weight * across.taps[b].weight *
                   image(at.n, at.c, down.taps[a].input, across.taps[b].input);
    result.data[i] = sum;
}

// The three directions of a convolution, for shapes that cuDNN refuses. They are plain and slow.
template <class T> struct Convolution {
    Images<T> image, filter, response;
    Window down, across;
    int group_outputs;

    METHOD void forward(Long i) const {
        Pixel at = response.pixel(i);
        int first = at.c / group_outputs * filter.channels;
        float sum = 0;
        for (int tap = 0; tap < down.taps * across.taps; tap++) {
            int r = tap / across.taps, s = tap % across.taps;
            int y = down.input(at.y, r), x = across.input(at.x, s);
            for (int c = 0; c < filter.channels && image.has(y, x); c++)
                sum = fmaf(image(at.n, first + c, y, x), filter(at.c, c, r, s), sum);
        }
        response.data[i] = sum;
    }

    METHOD void transposed(Long i) const {
        Pixel at = image.pixel(i);
        int first = at.c / filter.channels * group_outputs;
        float sum = 0;
        for (int tap = 0; tap < down.taps * across.taps; tap++) {
            int r = tap / across.taps, s = tap % across.taps;
            int y = down.output(at.y, r), x = across.output(at.x, s);
            for (int k = first; k < first + group_outputs && response.has(y, x); k++)
                sum = fmaf(response(at.n, k, y, x), filter(k, at.c % filter.channels, r, s), sum);
        }
        image.data[i] = sum;
    }

    METHOD void filter_gradient(Long i) const {
        Pixel at = filter.pixel(i);
        int c = at.n / group_outputs * filter.channels + at.c;
        float sum = 0;
        for (int n = 0; n < image.count; n++) {
            float share = 0;
            for (int place = 0; place < response.height * response.width; place++) {
                int p = place / response.width, q = place % response.width;
                int y = down.input(p, at.y), x = across.input(q, at.x);
                if (image.has(y, x))
                    share = fmaf(image(n, c, y, x), response(n, at.n, p, q), share);
            }
            sum += share;
        }
        filter.data[i] = sum;
    }
};

enum Padding { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT };

// As op_warp's reference kernel, on row-major images. Positions are doubles, so that both round to
// the same pixel.
template <class T> struct Warp {
    const T *images;
    const float *maps;
    int channels, height, width;
    Padding padding;
    T fill;

    METHOD int pad(int index, int size) const {
        if (index >= 0 && index < size) return index;
        if (padding == PAD_CONSTANT) return -1;
        if (padding == PAD_EDGE || size == 1) return index < 0 ? 0 : size - 1;
        int period = size > 1 ? 2 * (size - 1) : 1, phase = (index % period + period) % period;
        return phase < size ? phase : period - phase;
    }
    METHOD T read(Long i, int y, int x) const {
        y = pad(y, height);
        x = pad(x, width);
        return y < 0 || x < 0 ? fill : images[(i / width / height * height + y) * width + x];
    }
    // Along x for `row` 0 of the map, and along y for 1.
    METHOD double source(Long i, int row) const {
        const float *m = maps + i / width / height / channels * 6 + row * 3;
        double y = i / width % height - (height - 1) / 2.0, x = i % width - (width - 1) / 2.0;
        return m[0] * x + m[1] * y + m[2] + ((row ? height : width) - 1) / 2.0;
    }
    static METHOD int whole_below(double x) {
        const int far = 1 << 30;
        return x > -far && x < far ? int(Long(x + far) - far) : far;
    }

    METHOD T nearest(Long i) const {
        return read(i, whole_below(source(i, 1) + 0.5), whole_below(source(i, 0) + 0.5));
    }
    METHOD T bilinear(Long i) const {
        double y = source(i, 1), x = source(i, 0);
        int top = whole_below(y), left = whole_below(x);
        float down = float(y - top), across = float(x - left), sum = 0;
        for (int corner = 0; corner < 4; corner++)
            sum += (corner / 2 ? down : 1 - down) * (corner % 2 ? across : 1 - across) *
                   read(i, top + corner / 2, left + corner % 2);
        return sum;
    }
};
