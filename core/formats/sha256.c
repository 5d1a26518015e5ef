// Hashes bytes to hex digits.
#include "core/formats/sha256.h"

#include "core/formats/digest.h"

Sha256 sha256_start(void) {
    Sha256 hash;
    sha256_init(&hash);
    return hash;
}

void sha256_add(Sha256 *hash, const void *data, size_t size) {
    sha256_update(hash, size, data);
}

ShortText sha256_finish(Sha256 *hash) {
    uint8_t digest[SHA256_DIGEST_SIZE];
    DIGEST(sha256, hash, digest);
    return digest_text(digest, sizeof digest);
}

ShortText sha256_of(Bytes bytes) {
    Sha256 hash = sha256_start();
    FOR_STRETCH(part, bytes) {
        sha256_add(&hash, part.data, part.size);
    }
    return sha256_finish(&hash);
}
