// Asks each library for its version.
#include "core/net/libraries.h"

#include "core/net/curl.h"

#include <jansson.h>
#include <nettle/version.h>
#include <zip.h>
#include <zlib.h>

LibraryStatuses io_library_statuses(Arena *arena) {
    const CurlLibrary *curl = curl_library();
    const LibraryStatus all[] = {
        {"libzip", zip_libzip_version(), "checkpoints and npz files"},
        {"zlib", zlibVersion(), "gzip files"},
        {"jansson", jansson_version_str(), "JSON"},
        {"nettle", str_format(arena, "%d.%d", nettle_version_major(), nettle_version_minor()),
         "checksums"},
        {"libcurl", curl ? curl->version_info(CURLVERSION_NOW)->version : NULL, "downloads"},
    };
    return (LibraryStatuses){arena_copy(arena, all, sizeof all), COUNT_OF(all), COUNT_OF(all)};
}
