// WebP, through libwebp.
#include "core/formats/binary.h"
#include "core/formats/image/codec.h"

#include <webp/decode.h>
#include <webp/demux.h>

// Some writers keep JPEG's marker in front of the data.
static Bytes find_exif(Bytes file) {
    WebPDemuxer *demuxer = WebPDemux(&(WebPData){file.data, file.size});
    WebPChunkIterator chunk;
    Bytes exif = {0};
    if (demuxer && WebPDemuxGetChunk(demuxer, "EXIF", 1, &chunk)) {
        exif = (Bytes){chunk.chunk.bytes, chunk.chunk.size};
        WebPDemuxReleaseChunkIterator(&chunk);
    }
    WebPDemuxDelete(demuxer);
    return bytes_start_with(exif, "Exif\0", 6) ? (Bytes){exif.data + 6, exif.size - 6} : exif;
}

bool webp_read(Reading *reading) {
    Bytes file = reading->bytes;
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(file.data, file.size, &features) != VP8_STATUS_OK)
        return fail(reading->error, ERROR_DATA, "the WebP is damaged: its header cannot be read");
    if (features.has_animation) return fail(reading->error, ERROR_DATA, "it is an animation");
    reading->info = (ImageInfo){reading->info.format, "RGB", features.height, features.width,
                                features.has_alpha};
    reading->exif = find_exif(file);
    if (reading->header_only) return true;
    if (!reading_allocate(reading, features.height, features.width, features.has_alpha ? 4 : 3))
        return false;
    int row = features.width * reading->image.channels;
    return (features.has_alpha ? WebPDecodeRGBAInto
                               : WebPDecodeRGBInto)(file.data, file.size, reading->image.pixels,
                                                    (size_t)row * (size_t)features.height, row) ||
           fail(reading->error, ERROR_DATA, "the WebP is damaged or cut short");
}
