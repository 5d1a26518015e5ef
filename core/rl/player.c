// Runs the policy's plan, and hands its actions to the environments.
#include "core/rl/player.h"

#include "core/base/random.h"
#include "core/train/task/non_finite.h"

Player *player_new(Arena *arena, const Task *task, const Policy *policy, Environments *environments,
                   bool explores) {
    int64_t count = environments->count;
    Shape chunks = shape_prepend(count, shape_prepend(policy->chunk, policy->action->shape));
    Player *player = NEW(arena, Player);
    *player = (Player){
        .task = task,
        .policy = policy,
        .environments = environments,
        .explores = explores,
        .turns = NEW_ARRAY(arena, PlayerTurn, count),
        .choices = array_new(arena, DTYPE_F32, shape_prepend(count, policy->choice)),
        .fresh = array_new(arena, DTYPE_F32, chunks),
        .chunks = array_new(arena, DTYPE_F32, chunks),
        .actions = array_new(arena, DTYPE_F32, shape_prepend(count, policy->action->shape)),
        .is_acting = NEW_ARRAY(arena, bool, count),
        .episodes = NEW_ARRAY(arena, Episode, count),
    };
    PUSH(arena, &player->state,
         (NamedArray){"decisions", {DTYPE_I64, SHAPE(1), &player->decisions}});
    if (!environments->state.count) return player;
    PUSH(arena, &player->state,
         (NamedArray){"so_far", {DTYPE_F64, SHAPE(count, EPISODE_NUMBERS), player->episodes}});
    for (int i = 0; i < environments->state.count; i++)
        PUSH(arena, &player->state, environments->state.items[i]);
    return player;
}

bool player_compile(Player *player, Workshop *workshop, Error *error) {
    Arena *arena = workshop->arena;
    const Task *task = player->task;
    Signature observation = *task->signature;
    observation.count = observation_count(task->signature);
    player->device = workshop->device;
    player->clock =
        clock_new(arena, random_derive((uint64_t)task->settings->seed, str_hash("acting")));
    player->feed = feed_new(arena, &observation, player->environments->count);
    Graph *graph = graph_new(arena);
    TaskPass pass = feed_pass(player->feed, player->clock, task, graph, false, NULL);
    Reading reading = policy_begin(player->policy, &pass);
    Decision decision = player->policy->type->decide(&reading, player->explores);
    policy_end(&reading);
    // An argmax would hide logits that are not finite.
    Tensor spoils = k_sum_all(k_sub(reading.output, reading.output));
    Store *outputs = store_new(arena, 0);
    player->decided = k_output(outputs, "actions", k_add(decision.actions, spoils));
    if (player->explores) player->choice = k_output(outputs, "choice", decision.choice);
    if (workshop->averaged && !player->explores) task_read_average(task, graph);
    workshop->variable_bytes += store_bytes(player->feed->store);
    player->plan = workshop_compile(workshop, graph, outputs, error);
    return player->plan;
}

bool player_reset(Player *player, uint64_t key, Error *error) {
    for (int64_t i = 0; i < player->environments->count; i++) {
        player->turns[i] = (PlayerTurn){0};
        player->is_acting[i] = false;
        player->episodes[i] = (Episode){0};
    }
    return player->environments->reset(player->environments, key, error);
}

static bool run_policy(Player *player, Error *error) {
    Device *device = player->device;
    VariableList inputs = player->feed->store->variables;
    for (int i = 0; i < inputs.count; i++)
        if (!device_upload(device, inputs.items[i], player->environments->seen[i], error))
            return false;
    if (player->explores && !clock_set(player->clock, device, player->decisions++, 0, 0, error))
        return false;
    return plan_run(player->plan, error) &&
           (!player->explores ||
            device_download(device, player->choice, player->choices.data, error)) &&
           device_download(device, player->decided, player->fresh.data, error) &&
           (non_finite_index(player->fresh) < 0 ||
            fail(error, ERROR_RUN, "the policy's output is not finite"));
}

bool player_decide(Player *player, Error *error) {
    bool has_run = false;
    for (int64_t i = 0; i < player->environments->count; i++) {
        PlayerTurn *turn = &player->turns[i];
        turn->begins = !player->is_acting[i] && !turn->effect.restarts_late;
        if (!turn->begins) continue;
        if (!has_run && !(has_run = run_policy(player, error))) return false;
        Array chunk = array_rows(player->fresh, i, 1);
        memcpy(array_rows(player->chunks, i, 1).data, chunk.data, (size_t)array_bytes(chunk));
        *turn = (PlayerTurn){.begins = true};
        player->is_acting[i] = true;
    }
    return true;
}

static void take_effect(Player *player, int64_t index) {
    PlayerTurn *turn = &player->turns[index];
    Episode *episode = &player->episodes[index];
    Effect effect = player->environments->effects[index];
    turn->episode = *episode =
        (Episode){episode->reward + effect.reward, episode->length + 1, effect.success};
    if (effect.ending) *episode = (Episode){0};
    effect.reward += turn->effect.reward;
    turn->effect = effect;
    turn->ends = ++turn->steps == player->policy->chunk || effect.ending;
    player->is_acting[index] = !turn->ends;
}

bool player_advance(Player *player, Error *error) {
    Environments *all = player->environments;
    int64_t length = shape_count(player->policy->action->shape);
    for (int64_t i = 0; i < all->count; i++)
        player->turns[i].ends = false;
    for (bool goes_on = true; goes_on;) {
        for (int64_t i = 0; i < all->count; i++)
            if (player->is_acting[i])
                memcpy((float *)player->actions.data + i * length,
                       (float *)player->chunks.data +
                           (i * player->policy->chunk + player->turns[i].steps) * length,
                       (size_t)length * sizeof(float));
        if (!all->step(all, player->actions, player->is_acting, error)) return false;
        goes_on = false;
        for (int64_t i = 0; i < all->count; i++) {
            if (player->is_acting[i])
                take_effect(player, i);
            else
                player->turns[i].effect.restarts_late = false;
            goes_on |= player->is_acting[i] && all->state.count;
        }
    }
    return true;
}
