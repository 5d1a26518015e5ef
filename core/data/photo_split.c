// Decodes and frames one photo at a time, on any thread.
//
// Evaluation and prediction decode at full size, so that they see what another program would.
// Training takes a JPEG at the smallest scale that has enough detail.
#include "core/data/photos.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

// A cached photo has this much more detail than its typical view needs, for crops that zoom in.
static const double CACHED_DETAIL = 1.5;

enum { SLOTS = 4 }; // for the input and the target: what evaluation sees, and a copy to train on

typedef struct {
    int source[2]; // the input's size
    Image image;
    _Alignas(int32_t) uint8_t pixels[];
} Cached;

typedef struct {
    Split split;
    PhotoReading reading;
    PhotoList photos;
    _Atomic(Cached *) *cache; // [photos][SLOTS]
} PhotoSplit;

// The reading of one of a sample's files.
typedef struct {
    const PhotoSplit *split;
    Arena *scratch;
    int64_t index;
    int field;
    uint64_t key;
    int source[2]; // the input's size, by which both files are framed; 0 until it is known
    Error *error;
} Job;

static bool reads_mask(const PhotoSplit *split, int field) {
    return field == 1 && split->reading.masks;
}

static int channels_of(const PhotoSplit *split, int field) {
    if (reads_mask(split, field)) return sizeof(int32_t);
    return (int)split->split.signature->fields[field].shape.dims[0];
}

static Photo file_of(const PhotoSplit *split, int64_t index, int field) {
    Photo photo = split->photos.items[index];
    return field && photo.partner ? photo_partner(photo) : photo;
}

static bool blame(const Job *job, int field) {
    const char *path = photo_locate(job->scratch, file_of(job->split, job->index, field));
    if (!strstr(job->error->message, path)) error_context(job->error, "%s", path);
    return job->split->reading.hint && error_hint(job->error, "%s", job->split->reading.hint);
}

// Maps the job's file, and learns the input's size.
static bool open_file(Job *job, Bytes *bytes) {
    ImageInfo info;
    for (int field = job->source[0] ? job->field : 0; field <= job->field; field++) {
        if (!photo_bytes(job->scratch, file_of(job->split, job->index, field), bytes, job->error) ||
            !image_probe(*bytes, &info, job->error))
            return blame(job, field);
        if (!field) memcpy(job->source, (int[]){info.height, info.width}, sizeof job->source);
    }
    return true;
}

static void render(const Job *job, const Frame *frame, Image image, bool interleaved, void *to) {
    if (reads_mask(job->split, job->field))
        frame_render_labels(job->scratch, frame, image, MASK_OUTSIDE, to);
    else
        frame_render(job->scratch, frame, image, interleaved, to);
}

static bool decode(const Job *job, Bytes bytes, const Frame *frame, bool interleaved, void *to) {
    ImageRequest request = {channels_of(job->split, job->field),
                            job->key && !job->field ? frame_detail(frame) : 1};
    Image image;
    if (reads_mask(job->split, job->field)
            ? !mask_decode(job->scratch, bytes, job->split->reading.masks, &image, job->error)
            : !image_decode(job->scratch, bytes, request, &image, job->error))
        return blame(job, job->field);
    render(job, frame, image, interleaved, to);
    return true;
}

static Frame place(const Job *job) {
    return frame_place(pipeline_framing(job->split->reading.pipeline, job->key), job->source[0],
                       job->source[1], job->key);
}

// The whole of a photo, as large as training needs it.
static Frame shrinking(const Pipeline *pipeline, int height, int width) {
    Frame central = frame_place(&pipeline->typical, height, width, 0);
    double scale = fmin(1, CACHED_DETAIL * frame_detail(&central));
    FrameStep resize = {
        FRAME_RESIZE, {(int)ceil(height * scale), (int)ceil(width * scale)}, central.bicubic};
    return frame_place(&(Framing){1, {resize}}, height, width, 0);
}

static size_t image_bytes(Image image) {
    return (size_t)image.height * (size_t)image.width * (size_t)image.channels;
}

static bool fill_slot(Job *job, _Atomic(Cached *) *slot) {
    Bytes bytes;
    if (!open_file(job, &bytes)) return false;
    Frame frame = job->key ? shrinking(job->split->reading.pipeline, job->source[0], job->source[1])
                           : place(job);
    Image image = {frame.axes[0].size, frame.axes[1].size, channels_of(job->split, job->field)};
    Cached *cached = malloc(sizeof *cached + image_bytes(image));
    if (!cached) return fail(job->error, ERROR_RUN, "there is no memory left to cache photos");
    image.pixels = cached->pixels;
    *cached = (Cached){{job->source[0], job->source[1]}, image};
    if (!decode(job, bytes, &frame, job->key != 0, image.pixels) ||
        !atomic_compare_exchange_strong(slot, &(Cached *){NULL}, cached))
        free(cached);
    return !failed(job->error);
}

static bool read_cached(Job *job, void *to) {
    _Atomic(Cached *) *slot =
        &job->split->cache[SLOTS * job->index + (job->field ? 2 : 0) + (job->key != 0)];
    if (!atomic_load(slot) && !fill_slot(job, slot)) return false;
    const Cached *cached = atomic_load(slot);
    memcpy(job->source, cached->source, sizeof job->source);
    Frame frame = place(job);
    if (job->key)
        render(job, &frame, cached->image, false, to);
    else
        memcpy(to, cached->pixels, image_bytes(cached->image));
    return true;
}

static bool read_file(Job *job, void *to) {
    if (job->split->cache) return read_cached(job, to);
    Bytes bytes;
    if (!open_file(job, &bytes)) return false;
    Frame frame = place(job);
    return decode(job, bytes, &frame, false, to);
}

static bool read_target(Job *job, void *to) {
    const SampleField *field = &job->split->split.signature->fields[job->field = 1];
    const Pipeline *pipeline = job->split->reading.pipeline;
    Photo photo = job->split->photos.items[job->index];
    if (!photo.partner) {
        memcpy(to, photo.numbers ? (const void *)photo.numbers : &photo.label,
               (size_t)sample_field_bytes(field));
        return true;
    }
    if (!reads_mask(job->split, 1)) return read_file(job, to);
    int64_t count = (int64_t)pipeline->size[0] * pipeline->size[1];
    int32_t *labels = field->is_image ? NEW_ARRAY(job->scratch, int32_t, count) : to;
    if (!read_file(job, labels)) return false;
    if (field->is_image) mask_paint(field->class_colors, labels, count, to);
    for (int64_t i = 0; i < count; i++)
        if (labels[i] < 0)
            labels[i] = labels[i] == MASK_VOID ? pipeline->void_label : pipeline->outside_label;
    return true;
}

static bool read_sample(const Split *split, int64_t index, uint64_t key, void *const *fields,
                        Error *error) {
    Job job = {(const PhotoSplit *)split, arena_new(), index, .key = key, .error = error};
    bool read = (!fields[0] || read_file(&job, fields[0])) &&
                (split->signature->count == 1 || !fields[1] || read_target(&job, fields[1]));
    arena_free(job.scratch);
    return read;
}

static char *locate(const Split *split, Arena *arena, int64_t index, int field) {
    return photo_locate(arena, file_of((const PhotoSplit *)split, index, field));
}

static void free_cache(void *resource) {
    const PhotoSplit *split = resource;
    for (int i = 0; i < SLOTS * split->photos.count; i++)
        free(atomic_load(&split->cache[i]));
}

// A photo that has not been probed counts as a large one of 3 by 4.
static int64_t cache_bytes(const PhotoSplit *split) {
    const Pipeline *pipeline = split->reading.pipeline;
    int64_t pixels = 0, channels = channels_of(split, 0);
    for (const Photo *photo = split->photos.items;
         photo < split->photos.items + split->photos.count; photo++) {
        Frame frame = photo->height
                          ? shrinking(pipeline, photo->height, photo->width)
                          : shrinking(pipeline, 3 * pipeline->size[0], 4 * pipeline->size[1]);
        pixels += max_i64((int64_t)frame.axes[0].size * frame.axes[1].size,
                          (int64_t)pipeline->size[0] * pipeline->size[1]);
    }
    return pixels * (channels + (split->photos.items[0].partner ? channels_of(split, 1) : 0));
}

Split *photo_split_new(Arena *arena, const Signature *signature, PhotoList photos,
                       PhotoReading reading) {
    PhotoSplit *split = NEW(arena, PhotoSplit);
    *split = (PhotoSplit){{photos.count, signature, false, read_sample, locate}, reading, photos};
    if (!reading.cache) return &split->split;
    split->cache = NEW_ARRAY(arena, _Atomic(Cached *), SLOTS * photos.count);
    arena_defer(arena, free_cache, split);
    split->split.footprint.resident = cache_bytes(split);
    return &split->split;
}
