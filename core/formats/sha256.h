// SHA-256, on Nettle.
#pragma once

#include "core/base/file.h"

#include <nettle/sha2.h>

typedef struct sha256_ctx Sha256;

Sha256 sha256_start(void);
void sha256_add(Sha256 *hash, const void *data, size_t size);
// 64 hex digits in lower case.
ShortText sha256_finish(Sha256 *hash);
// The same for bytes that are all at hand, as those of a mapped file are.
ShortText sha256_of(Bytes bytes);
