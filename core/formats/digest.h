// Ends one of Nettle's hashes, whose versions differ in how, and spells out the result.
#pragma once

#include "core/base/str.h"

#include <nettle/base16.h>
#include <nettle/version.h>

#if NETTLE_VERSION_MAJOR >= 4
#define DIGEST(hash, context, array) hash##_digest(context, array)
#else
#define DIGEST(hash, context, array) hash##_digest(context, sizeof(array), array)
#endif

// In lower case; of at most 32 bytes.
static inline ShortText digest_text(const uint8_t *digest, size_t size) {
    ShortText hex = {""};
    base16_encode_update(hex.text, size, digest);
    return hex;
}
