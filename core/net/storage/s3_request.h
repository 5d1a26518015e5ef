// One request to a bucket, and what its reply says. For s3.c alone.
#pragma once

#include "core/net/storage/s3_account.h"
#include "core/net/storage/type.h"

// A storage's `self`.
typedef struct {
    S3Account account;
    const char *name;
    const char *root; // the key of the place that was opened, without a slash at either end
} Bucket;

typedef struct {
    const char *method;
    const char *key;         // "" for the bucket itself
    const char *query;       // optional: as for an S3Message
    const char *meta_sha256; // likewise
    bool may_miss;           // a missing key, or a range past its end, is no failure
} S3Request;

// Fills in the rest of the transfer, and performs it. A bucket in another region is followed there.
bool s3_perform(Storage *storage, S3Request request, Transfer *transfer, Error *error);

// An element of a reply, which follows those within it.
typedef struct {
    const char *name, *text;
} Element;

typedef LIST(Element) Elements;

bool s3_elements(const Transfer *transfer, Elements *elements, Error *error);
// The text of the first of that name; NULL if there is none.
const char *s3_element(Elements elements, const char *name);
