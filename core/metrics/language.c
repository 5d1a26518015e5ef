// How well a language model predicts: per token, and per byte, which no tokenizer changes.
#include "core/metrics/metric.h"
#include "core/nn/nn.h"

static Tensor kept_labels(MetricInput input) {
    return loss_kept_labels(input.labels ? input.labels : &(LossTerm){.ignore_index = -100},
                            input.target);
}

static Tally tally_nats(MetricInput input, Tensor counted, Tensor units) {
    int axis = input.labels ? loss_class_axis(input.labels, input.pred) : nn_class_axis(input.pred);
    Tensor nats = k_cross_entropy(input.pred, input.target, axis);
    return (Tally){.sum = k_sum_all(k_mul(nats, counted)), .count = k_sum_all(units)};
}

static Tally tally_tokens(const void *self, MetricInput input) {
    return tally_nats(input, kept_labels(input), kept_labels(input));
}

static double perplexity(const void *self, const MetricTotal *total) {
    return exp(total->sum / total->count);
}

const MetricType perplexity_metric = {
    COMPONENT_WITHOUT_FIELDS("perplexity", "exp of the mean cross-entropy of the tokens",
                             .torch_name = "torchmetrics.text.Perplexity"),
    .tally = tally_tokens,
    .value = perplexity,
};

static Tally tally_bytes(const void *self, MetricInput input) {
    Graph *graph = input.pred->graph;
    if (!input.container->token_bytes.data)
        return (Tally){.sum = graph_fail(graph, "needs a dataset of text, whose tokens have bytes"),
                       .count = graph->poison};
    Tensor bytes = k_gather(k_array(graph, input.container->token_bytes), input.target);
    bytes = k_mul(bytes, kept_labels(input));
    return tally_nats(input, k_sign(bytes), bytes);
}

static double bits_per_byte(const void *self, const MetricTotal *total) {
    return total->sum / total->count / M_LN2;
}

const MetricType bits_per_byte_metric = {
    COMPONENT_WITHOUT_FIELDS("bits_per_byte", "the cross-entropy over the text's bytes, without "
                                              "special tokens"),
    .tally = tally_bytes,
    .value = bits_per_byte,
};
