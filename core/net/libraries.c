// Asks each library for its version.
#include "core/net/libraries.h"

#include "core/net/curl.h"
#include "core/net/zeromq.h"

#include <jansson.h>
#include <jconfig.h>
#include <nettle/version.h>
#include <png.h>
#include <webp/decode.h>
#include <zip.h>
#include <zlib.h>

LibraryStatuses io_library_statuses(Arena *arena) {
    const CurlLibrary *curl = curl_library();
    int webp = WebPGetDecoderVersion();
    const LibraryStatus all[] = {
        {"libzip", zip_libzip_version(), "checkpoints and npz files"},
        {"zlib", zlibVersion(), "gzip files"},
        {"jansson", jansson_version_str(), "JSON"},
        {"nettle", str_format(arena, "%d.%d", nettle_version_major(), nettle_version_minor()),
         "checksums"},
        {"libjpeg-turbo",
         str_format(arena, "%d.%d.%d", LIBJPEG_TURBO_VERSION_NUMBER / 1000000,
                    LIBJPEG_TURBO_VERSION_NUMBER / 1000 % 1000,
                    LIBJPEG_TURBO_VERSION_NUMBER % 1000),
         "JPEG pictures"},
        {"libpng", png_get_libpng_ver(NULL), "PNG pictures"},
        {"libwebp", str_format(arena, "%d.%d.%d", webp >> 16, webp >> 8 & 255, webp & 255),
         "WebP pictures"},
        {"libcurl", curl ? curl->version_info(CURLVERSION_NOW)->version : NULL, "downloads"},
        {"libzmq", zeromq_version(arena), "Gymnasium environments"},
    };
    return (LibraryStatuses){arena_copy(arena, all, sizeof all), COUNT_OF(all), COUNT_OF(all)};
}
