// JPEG, through libjpeg-turbo.
#include "core/formats/binary.h"
#include "core/formats/image/codec.h"

#include <setjmp.h>
#include <stdio.h>

// After stdio.h, and in this order, as they require.
#include <jpeglib.h>

#include <jerror.h>

// Each scan of a progressive file is a pass over the picture. Encoders write about ten.
enum { MOST_SCANS = 500 };

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    Reading *reading;
} Decoder;

static void give_up(j_common_ptr common, const char *cause) {
    Decoder *decoder = (Decoder *)common;
    fail(decoder->reading->error, ERROR_DATA, "the JPEG is damaged: %s", cause);
    longjmp(decoder->escape, 1);
}

static void on_error(j_common_ptr common) {
    char message[JMSG_LENGTH_MAX];
    common->err->format_message(common, message);
    give_up(common, message);
}

// libjpeg only warns where pixels are lost, and paints them grey. A file that lacks just its end
// marker has lost none, unless more scans may have been due.
static void on_message(j_common_ptr common, int level) {
    int code = common->err->msg_code;
    if (code == JWRN_HIT_MARKER ||
        (code == JWRN_JPEG_EOF && ((j_decompress_ptr)common)->progressive_mode))
        give_up(common, "it is cut short");
    if (code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC || code == JWRN_ARITH_BAD_CODE)
        on_error(common);
}

static void on_progress(j_common_ptr common) {
    if (((j_decompress_ptr)common)->input_scan_number > MOST_SCANS)
        give_up(common, "it has more than the limit of 500 scans");
}

static void describe(const struct jpeg_decompress_struct *jpeg, Reading *reading) {
    reading->info.height = (int)jpeg->image_height;
    reading->info.width = (int)jpeg->image_width;
    reading->info.colors = jpeg->num_components == 1   ? "grey"
                           : jpeg->num_components == 4 ? "CMYK"
                                                       : "RGB";
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker && !reading->exif.size;
         marker = marker->next)
        if (bytes_start_with((Bytes){marker->data, marker->data_length}, "Exif\0", 6))
            reading->exif =
                (Bytes){arena_copy(reading->arena, marker->data + 6, marker->data_length - 6),
                        marker->data_length - 6};
}

// Adobe's programs store the inks inverted, and mark the files that they write.
static void cmyk_to_rgb(Image *image, bool is_inverted) {
    int flip = is_inverted ? 0 : 255;
    for (int64_t i = 0; i < (int64_t)image->height * image->width; i++) {
        int light = image->pixels[4 * i + 3] ^ flip;
        for (int c = 0; c < 3; c++)
            image->pixels[3 * i + c] =
                (uint8_t)(((image->pixels[4 * i + c] ^ flip) * light + 127) / 255);
    }
    image->channels = 3;
}

static void decode(struct jpeg_decompress_struct *jpeg, Reading *reading) {
    jpeg_mem_src(jpeg, reading->bytes.data, reading->bytes.size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(jpeg, TRUE);
    describe(jpeg, reading);
    if (reading->header_only) return;
    while (jpeg->scale_denom < 8 && 2 * jpeg->scale_denom * reading->least_scale <= 1)
        jpeg->scale_denom *= 2;
    jpeg_calc_output_dimensions(jpeg);
    if (jpeg->output_components == 2 || jpeg->output_components > 4)
        give_up((j_common_ptr)jpeg, "its colours are not grey, RGB or CMYK");
    if (!reading_allocate(reading, jpeg->output_height, jpeg->output_width,
                          jpeg->output_components))
        return;
    jpeg_start_decompress(jpeg);
    Image *image = &reading->image;
    while (jpeg->output_scanline < jpeg->output_height) {
        uint8_t *row =
            image->pixels + (int64_t)jpeg->output_scanline * image->width * image->channels;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    if (image->channels == 4) cmyk_to_rgb(image, jpeg->saw_Adobe_marker);
}

bool jpeg_read(Reading *reading) {
    Decoder *decoder = NEW(reading->arena, Decoder);
    decoder->reading = reading;
    decoder->jpeg.err = jpeg_std_error(&decoder->errors);
    decoder->errors.error_exit = on_error;
    decoder->errors.emit_message = on_message;
    decoder->progress.progress_monitor = on_progress;
    if (!setjmp(decoder->escape)) {
        jpeg_create_decompress(&decoder->jpeg);
        decoder->jpeg.progress = &decoder->progress;
        decode(&decoder->jpeg, reading);
    }
    jpeg_destroy_decompress(&decoder->jpeg);
    return !failed(reading->error);
}
