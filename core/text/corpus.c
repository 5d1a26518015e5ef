// Shares a batch of passages among threads.
#include "core/text/corpus.h"

#include "core/base/system.h"

int text_thread_count(void) {
    return (int)min_i64(system_core_count(), MOST_TEXT_THREADS);
}

PassageList passages_share(PassageList batch, int64_t thread, int threads) {
    int64_t total = 1, before = 0;
    for (int i = 0; i < batch.count; i++)
        total += (int64_t)batch.items[i].text.size;
    PassageList share = {0};
    for (int i = 0; i < batch.count; before += (int64_t)batch.items[i++].text.size) {
        if (before * threads / total != thread) continue;
        if (!share.count++) share.items = &batch.items[i];
    }
    return share;
}
