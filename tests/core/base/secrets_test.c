// Tests of URLs, and of the credentials in them.
#include "core/base/secrets.h"
#include "tests/support/test.h"

static const char *const withdrawals[][2] = {
    {"https://me:hush@host/a", "https://host/a"},
    {"https://hush@host:8443/a@b", "https://host:8443/a@b"},
    {"https://me:h@sh#?@host/a", "https://host/a"},
    {"sftp://me:hush@host/a", "sftp://me@host/a"},
    {"ssh://me@host:22/a:b@c", "ssh://me@host:22/a:b@c"},
    {"sftp://me@[::1]:22/a@b", "sftp://me@[::1]:22/a@b"},
    {"s3://KEY:/hu/sh@bucket/a?token=name", "s3://bucket/a?token=name"},
    {"https://host/a?id=1&X-Amz-Signature=hush&access_token=hush#sha256=0",
     "https://host/a?id=1#sha256=0"},
    {"a=https://host:1,https://me:hush@host/b?sig\\=hu\\,sh,c",
     "a=https://host:1,https://host/b,c"},
    {"a=https://host/?sig=hush,https://host/b?sig=hu,sh", "a=https://host/,https://host/b"},
    {"a=https://host/t?cols=a,b&token=hush", "a=https://host/t?cols=a,b"},
    {"a=https://host/t?b[0]={1}&token=hush", "a=https://host/t?b[0]={1}"},
    {"a=https://host/t u?name=a b&X-Amz-Signature=hush", "a=https://host/t u?name=a b"},
    {"a=https://me:hu s'h@host/a", "a=https://host/a"},
    {"a=\"https://me:hu sh@host/a b?token=hu sh\"", "a=\"https://host/a b\""},
    {"a={b: https://host:1, c: me@d}", "a={b: https://host:1, c: me@d}"},
    {"a={b: 'https://host/?token=hu,sh', c: 1}", "a={b: 'https://host/', c: 1}"},
    {"a=https://me:${oc.env:WORD}@host/a", "a=https://me:${oc.env:WORD}@host/a"},
    {"a=curl https://me:mine@host", "a=curl https://me:mine@host"},
};

TEST_EACH(credentials_leave_the_urls_that_are_values, withdrawals) {
    ck_assert_str_eq(secrets_withdraw(test_arena, withdrawals[_i][0]), withdrawals[_i][1]);
}

TEST(a_message_loses_the_credentials_of_any_url) {
    ck_assert_str_eq(secrets_omit(test_arena, "see https://me:hush@host/a?sig=hush now"),
                     "see https://host/a now");
    ck_assert_ptr_null(secrets_of(test_arena, "https://host/a").user);
}

TEST(a_login_serves_its_server_alone_and_a_signature_its_url) {
    secrets_withdraw(test_arena, "a=https://me:h%40sh@host/a?v\\=1&sig\\=hush");
    Secrets own = secrets_of(test_arena, "https://host/a?v=1");
    ck_assert_str_eq(own.password, "h@sh");
    ck_assert_str_eq(own.url, "https://host/a?v=1&sig=hush");
    Secrets beside = secrets_of(test_arena, "https://host/b");
    ck_assert_str_eq(beside.user, "me");
    ck_assert_str_eq(beside.url, "https://host/b");
    ck_assert_ptr_null(secrets_of(test_arena, "https://host:444/a").user);
    ck_assert_ptr_null(secrets_of(test_arena, "http://host/a").user);
}

TEST(a_url_is_taken_apart) {
    Url url;
    ASSERT_OK(url_parse(test_arena, "ssh://a%40b@[::1]:2222/~/x y", &url, test_error));
    ck_assert_str_eq(str_format(test_arena, "%s|%s|%s|%d|%s", url.scheme, url.user, url.host,
                                url.port, url.path),
                     "sftp|a@b|::1|2222|/~/x y");
}

static const char *const malformed[] = {"s3://", "sftp://host:data/a", "https://host:70000/",
                                        "https://[::1/a", "https://host/a#sha256=12"};

TEST_EACH(a_malformed_url_is_refused, malformed) {
    ASSERT_FAILS(url_parse(test_arena, malformed[_i], &(Url){0}, test_error), ERROR_CONFIG, "://");
}
