// Lists the names that a plugin cannot take.
#include "core/plugin/reserved.h"

#include "core/nn/nn.h"
#include "core/plugin/adapter.h"
#include "core/rl/reward.h"
#include "core/train/callback.h"

static bool is_among(const char *name, const char *words) {
    for (; *words; words += strspn(words, " ")) {
        size_t length = strcspn(words, " ");
        if (strlen(name) == length && str_starts_with(words, name)) return true;
        words += length;
    }
    return false;
}

bool component_is_reserved(const Kind *kind, const char *name) {
    return is_among(name, kind == &layer_kind      ? "sequential flatten heads position_embedding "
                                                     "resnet vgg vit gpt2 llama nanochat"
                          : kind == &dataset_kind  ? "remote chat"
                          : kind == &callback_kind ? "checkpoint mistakes"
                                                   : "");
}

bool field_is_reserved(const Field *shared, const char *name) {
    const struct {
        const Field *table;
        const char *names;
    } tables[] = {
        {loss_kind.common_fields, "reduction pred_key target_key"},
        {loss_label_fields, "ignore_index dim"},
        {layer_kind.common_fields, "tag input"},
        {dataset_kind.common_fields,
         "val_fraction split_seed sampler image_size transforms val_transforms"},
        {normalization_fields, "scale mean std"},
        {world_fields, "num_envs max_episode_steps val_episodes test_episodes demonstrations"},
        {reward_kind.common_fields, "weight"},
    };
    for (int i = 0; i < COUNT_OF(tables); i++)
        if (tables[i].table == shared) return is_among(name, tables[i].names);
    return false;
}
