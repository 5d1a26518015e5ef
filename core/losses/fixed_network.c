// Gives the networks that losses run their published weights.
#include "core/losses/fixed_network.h"

#include "core/base/log.h"
#include "core/models/pretrained.h"

// Variables are declared as the layers come to them, so those that are needed come first.
void fixed_network_note_use(FixedNetwork *network, Tensor input, int last_node) {
    const Graph *graph = input->graph;
    if (network->input.rank || failed(&graph->error)) return;
    network->input = shape_tail(input->shape);
    VariableList needed = network->store->variables;
    for (; needed.count; needed.count--) {
        Tensor read = graph_find_read(graph, needed.items[needed.count - 1]);
        if (read && read->id <= last_node) break;
    }
    network->needed = store_of(network->store->arena, needed);
}

static const Pretrained *open_weights(Arena *arena, const LossTerm *term, bool may_download,
                                      Error *error) {
    const Pretrained *source = pretrained_open(arena, term->network->weights, may_download, error);
    if (!source) error_context(error, "%s.weights", term->loss->path);
    return source;
}

bool fixed_networks_fetch(Arena *arena, const Instance *loss, Error *error) {
    LossTermList terms = loss ? loss_terms(arena, loss) : (LossTermList){0};
    for (int i = 0; i < terms.count; i++)
        if (terms.items[i].network && !open_weights(arena, &terms.items[i], true, error))
            return false;
    return true;
}

static void fill_from_array(const Init *init, uint64_t key, Array array) {
    const Array *saved = init->data;
    dtype_convert(array.data, array.dtype, saved->data, saved->dtype, shape_count(array.shape));
}

static bool load_network(Arena *arena, const LossTerm *term, Error *error) {
    const FixedNetwork *network = term->network;
    const Pretrained *source = open_weights(arena, term, false, error);
    if (!source) return false;
    ArrayList arrays =
        pretrained_fit(arena, source, network->model, &network->needed, network->input).arrays;
    for (int i = 0; i < network->needed.variables.count; i++) {
        Variable *variable = network->needed.variables.items[i];
        if (str_ends_with(variable->name, "num_batches_tracked")) continue;
        const Array *saved = array_find(arrays, variable->name);
        if (!saved || !shape_equal(saved->shape, variable->shape)) {
            instance_fail(term->loss, "weights", error, "%s has no %s of shape %s", source->name,
                          variable->name, shape_text(variable->shape).text);
            return error_hint(error, "make `model` the network that these weights belong to");
        }
        variable->init = (Init){.fill = fill_from_array, .data = saved};
    }
    log_info("the %s loss uses %d tensors of %s", term->loss->component->name,
             network->needed.variables.count, source->name);
    return true;
}

bool fixed_networks_load(Arena *arena, LossTermList terms, Error *error) {
    for (int i = 0; i < terms.count; i++)
        if (terms.items[i].network && !load_network(arena, &terms.items[i], error)) return false;
    return true;
}

int64_t fixed_networks_bytes(LossTermList terms) {
    int64_t bytes = 0;
    for (int i = 0; i < terms.count; i++)
        if (terms.items[i].network) bytes += store_bytes(&terms.items[i].network->needed);
    return bytes;
}
