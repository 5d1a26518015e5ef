// Ends one of Nettle's hashes, whose versions differ in how. For this folder alone.
#pragma once

#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <nettle/version.h>

#if NETTLE_VERSION_MAJOR >= 4
#define DIGEST(hash, context, array) hash##_digest(context, array)
#else
#define DIGEST(hash, context, array) hash##_digest(context, sizeof(array), array)
#endif
