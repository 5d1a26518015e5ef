// Who kiln is to S3, where that is, and how a request is signed.
//
// As with AWS's own tools, each setting comes from the environment, else from the profile
// AWS_PROFILE (or `default`) in ~/.aws/credentials and ~/.aws/config. No metadata service is ever
// asked, and no program is run.
#pragma once

#include "core/base/file.h"

#include <time.h>

typedef struct {
    const char *key_id, *secret; // NULL: requests go unsigned, which suits a public bucket
    const char *token;           // of a session; may be NULL
    const char *region;
    const char *endpoint;  // NULL for Amazon's
    const char *ca_bundle; // may be NULL
} S3Account;

// Failures are ERROR_CONFIG.
bool s3_account_load(Arena *arena, S3Account *account, Error *error);

// All as it is sent: percent-encoded, with the query's parameters sorted and each with its `=`.
typedef struct {
    const char *method, *host, *path, *query;
    const char *payload_sha256;
    const char *meta_sha256; // optional: is stored with an object
    time_t time;
} S3Message;

// Adds the headers of AWS's Signature Version 4, and those that it covers. libcurl can sign too,
// but most of its versions have faults in that.
void s3_sign(Arena *arena, const S3Account *account, S3Message message, StringList *headers);
