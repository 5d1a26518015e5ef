// A transport that answers for the other ranks.
#include "tests/support/twins.h"

#include "core/base/ranks.h"
#include "tests/support/test.h"

static void gather(void *all, int size) {
    for (int rank = 0; rank < ranks_count(); rank++)
        memmove((char *)all + rank * size, (char *)all + ranks_own() * size, (size_t)size);
}

static void broadcast(int from, void *data, int size) {
}

static void sum(float *data, int count) {
    for (int i = 0; i < count; i++)
        data[i] *= (float)ranks_count();
}

static bool is_done(void) {
    return true;
}

static const char *trouble(void) {
    return NULL;
}

static bool fetch(Note *note) {
    return false;
}

Transport *join_twins(int count) {
    static Transport transport = {.gather = gather, broadcast, sum, is_done, trouble, NULL, fetch};
    transport.count = count;
    ASSERT_OK(ranks_join(&transport, test_error));
    return &transport;
}
