// Credentials that were typed inside a URL. They are taken out where the URL enters the program,
// and held here, so that nothing which saves or prints the URL can reveal them.
//
// They are a password, the whole USER:PASSWORD of any scheme but sftp, and the parameters of a
// query that sign it or hold a token. Any thread may call these.
#pragma once

#include "core/base/url.h"

// The text without the credentials of the URLs that are values in it: all of it, or parts of an
// override such as `a=URL`, `a=URL,URL` or `a={b: URL}`. They are held until the program ends.
const char *secrets_withdraw(Arena *arena, const char *text);
// The text without the credentials of any URL in it, for messages.
const char *secrets_omit(Arena *arena, const char *text);

typedef struct {
    const char *user, *password; // decoded; NULL if none was typed for the URL's server
    const char *url;             // with its whole query
} Secrets;

// What was withdrawn from `url`, which is without a pin.
Secrets secrets_of(Arena *arena, const char *url);

// For a kiln that starts others with its own arguments: the first puts what is held into the
// environment, and the second takes it out again. Call them while there is one thread.
void secrets_pass_on(Arena *arena);
void secrets_take_over(Arena *arena);
