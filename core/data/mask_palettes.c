// Compares the colours that masks give to the indices that they use.
#include "core/data/mask_palettes.h"

#include "core/base/system.h"

enum { INDICES = 256, UNUSED = -1, BATCH = 256 };

typedef struct {
    Photo file;
    int32_t colors[INDICES]; // or UNUSED
} Legend;

// A colour that a palette repeats says nothing of its later indices.
static void read_legend(void *context, int64_t index) {
    Legend *legend = (Legend *)context + index;
    Arena *scratch = arena_new();
    Error error = {0};
    Bytes bytes;
    Image image;
    ImagePalette palette = {0};
    bool is_used[INDICES] = {0};
    if (photo_bytes(scratch, legend->file, &bytes, &error) &&
        image_decode(scratch, bytes, (ImageRequest){IMAGE_AS_STORED}, &image, &error)) {
        palette = image_palette(bytes);
        for (int64_t i = 0; i < (int64_t)image.height * image.width; i++)
            is_used[image.pixels[i]] = true;
    }
    arena_free(scratch);
    for (int i = 0; i < INDICES; i++) {
        bool tells = is_used[i] && i < palette.count;
        for (int j = 0; tells && j < i; j++)
            tells = palette.colors[j] != palette.colors[i];
        legend->colors[i] = tells ? palette.colors[i] : UNUSED;
    }
}

// The first use of an index.
typedef struct {
    Photo file; // with no name if there is none yet
    int32_t color;
} Use;

static bool compare(Arena *arena, const Legend *legend, Use *uses, Error *error) {
    for (int i = 0; i < INDICES; i++) {
        int32_t color = legend->colors[i];
        if (color == UNUSED) continue;
        if (!uses[i].file.name) uses[i] = (Use){legend->file, color};
        for (int j = 0; j < INDICES; j++) {
            if (j == i || !uses[j].file.name || uses[j].color != color) continue;
            fail(error, ERROR_DATA,
                 "the colour #%06x is the class %d in %s, but %d in %s, whose palette has another "
                 "order",
                 (unsigned)color, j, photo_locate(arena, uses[j].file), i,
                 photo_locate(arena, legend->file));
            return error_hint(error, "list each class's colour in the dataset's colors; if the "
                                     "indices are the classes, save the masks with one palette");
        }
    }
    return true;
}

bool mask_check_palettes(const PhotoList *lists, int count, Error *error) {
    Arena *arena = arena_new();
    PhotoList pairs = {0};
    bool differ = false;
    for (const PhotoList *list = lists; list < lists + count; list++) {
        for (int i = 0; i < list->count; i++) {
            if (!list->items[i].partner_palette) continue;
            PUSH(arena, &pairs, list->items[i]);
            differ |= list->items[i].partner_palette != pairs.items[0].partner_palette;
        }
    }
    Legend *legends = NEW_ARRAY(arena, Legend, BATCH);
    Use *uses = NEW_ARRAY(arena, Use, INDICES);
    bool agree = true;
    for (int first = 0; differ && agree && first < pairs.count; first += BATCH) {
        int size = (int)min_i64(BATCH, pairs.count - first);
        for (int i = 0; i < size; i++)
            legends[i].file = photo_partner(pairs.items[first + i]);
        threads_for_each(size, read_legend, legends);
        for (int i = 0; agree && i < size; i++)
            agree = compare(arena, &legends[i], uses, error);
    }
    arena_free(arena);
    return agree;
}
