#!/usr/bin/env bats
# Policies, rollouts and rewards. Their arithmetic is held to PyTorch's in tests/peers.
# shellcheck disable=SC2016,SC2154 # ${...} is for kiln, and common.bash sets the variables
load common

# refused TASK TEXT OVERRIDE...
refused() {
    exits 2 train "$1.yaml" "${@:3}"
    says "$2"
}

@test "PPO learns to balance the pole, and eval plays the test's episodes again" {
    succeeds train rl/ppo_cartpole task.total_timesteps=30000 dataset.test_episodes=10 threads=1 run_dir=run
    holds '.test["test/episode_return"] > 300' run/summary.json
    logged run 'last | .timesteps == 30208 and .["train/episode_length"] > 100 and
        has("train/approx_kl") and has("train/clip_fraction") and has("train/explained_variance")'
    succeeds eval run --json
    holds ".samples == 10 and .[\"test/episode_return\"] == $(jq '.test["test/episode_return"]' run/summary.json)"
    succeeds eval run -n 77 dataset.max_episode_steps=5 --json
    holds '.samples == 77 and .["test/episode_length"] == 5'
}

@test "the ratio before a rollout's first update is 1, despite dropout, temperature and statistics" {
    for task in ppo dppo grpo; do
        experiment "$task"
        succeeds train "$task.yaml" log_interval=1 lr=0.01 run_dir="$task"
        [[ $task == dppo ]] || says "dropout is off"
        logged "$task" "map(.[\"train/approx_kl\"]) as \$kl | $([[ $task == grpo ]] && echo 4 || echo 6) as \$n |
            \$kl[0] == 0 and \$kl[\$n] == 0 and \$kl[1] != 0"
    done
}

@test "observation statistics are part of the model, and of its average" {
    experiment ppo
    succeeds train ppo.yaml ema_decay=0.9 run_dir=run
    (($(weights run model observation.input.count) == 60))
    diff <(weights run {model,observation.input.running_var}) <(weights run {ema,observation.input.running_var})
    succeeds train ppo.yaml load_checkpoint_path=run/checkpoints/last.ckpt 'freeze=[observation]' run_dir=frozen
    diff <(weights run model observation.input.running_var) <(weights frozen model observation.input.running_var)
}

@test "past the target KL, the rest of a rollout changes nothing" {
    experiment ppo
    succeeds train ppo.yaml task.target_kl=1e-12 lr=0.1 max_steps=1 run_dir=one
    succeeds train ppo.yaml task.target_kl=1e-12 lr=0.1 max_steps=6 run_dir=six
    same_entries one six {model,critic,optimizer,critic_optimizer}.safetensors
    succeeds train --resume=six max_steps=7
    (($(weights six optimizer step) == 2))
}

@test "a signal in the middle of a rollout saves it, and the run ends as an unbroken one" {
    local options=(rl/ppo_pendulum task.n_steps=20000 dataset.num_envs=2 dataset.val_episodes=0
        dataset.test_episodes=0 max_steps=2 threads=1)
    for ((attempt = 0; attempt < 50; attempt++)); do
        rm -rf parts
        start "${options[@]}" run_dir=parts
        wait_until test -f parts/metrics.jsonl
        kill -TERM "$trainer" || true
        if finish 75 && entry parts manifest.json | jq -e '.state.rollouts | .playing and (.whole | not)'; then break; fi
    done
    ((attempt < 50))
    succeeds train --resume=parts
    succeeds train "${options[@]}" run_dir=whole
    same_run whole parts
}

@test "a run is made longer by total_timesteps, and keeps its environments" {
    experiment ppo
    succeeds train ppo.yaml max_steps=null task.total_timesteps=30 run_dir=run
    succeeds train --resume=run
    says "raise task.total_timesteps"
    exits 2 train --resume=run dataset.num_envs=3
    succeeds train --resume=run task.total_timesteps=60
    succeeds train ppo.yaml max_steps=null task.total_timesteps=60 run_dir=whole
    same_entries run whole {model,critic}.safetensors
}

@test "a config's own terms stand in for the task's" {
    experiment ppo
    succeeds train ppo.yaml task.clip_range=0.01 lr=0.1 task.target_kl=null run_dir=field
    succeeds train ppo.yaml lr=0.1 task.target_kl=null 'loss={clipped_policy:{clip_range:0.01}}' run_dir=own
    near <(weights field) <(weights own)
    refused ppo "clip_range would do nothing" task.clip_range=0.1 loss=clipped_policy
    refused ppo "generation.temperature would do nothing" generation.temperature=0.5
}

@test "what would do nothing, or cannot work, is refused before a policy trains" {
    for task in "${ACTING_TASKS[@]}"; do experiment "$task"; done
    refused ppo "task.total_timesteps gives the run's length" num_epochs=3
    refused ppo "makes its own data" num_workers=2
    refused ppo "the policy is categorical" task.log_std_init=-1
    refused ppo "the policy is categorical" task.gamma_denoising=0.9
    refused ppo "measured by its rewards" 'metrics=[accuracy]'
    refused ppo "needs continuous actions" model=vla
    refused ppo "as the critic, gives [2]" model.layers.3.out_features=2
    refused ppo "but the task needs [2]" model.layers.3.out_features=3
    refused ppo "learns from no demonstrations" dataset.val_fraction=0.2
    refused ppo "more than there is" task.n_steps=16000000 dataset.num_envs=60000
    refused ppo "a spectral norm cannot follow" 'task.critic={spectral_norm: {module: linear}}'
    refused dppo "the policy is denoising" task.ent_coef=0.1
    refused dppo "no floats are observed" task.normalize_observations=true
    refused dppo "does not read the observation's text" 'model.encoder={flatten:{}}'
    refused behavior_cloning "the task needs some" dataset.expert_episodes=null
    refused grpo "must divide the 16 answers" task.num_generations=3
    refused grpo "equal answers" generation.temperature=0
    refused grpo "missing closing parenthesis" 'task.rewards.even.pattern="("'
    exits 2 train rl/ppo_cartpole task=regression
    says "is an environment"
    exits 3 train grpo.yaml generation.max_new_tokens=5
    says "grpo.jsonl, line 10: the prompt's 2 tokens and 5 new ones"
    echo '{"question": "1"}' >>grpo.jsonl
    exits 3 train grpo.yaml 'task.rewards.gsm8k={}'
    says "line 24: the reward gsm8k needs an answer"
}

@test "muon leaves the heads of a policy and its critic to the other optimizer, even if their sizes are written" {
    moved_by_muon() { entry "$1" "$2.safetensors" | grep -aoP '[\w.]+(?=\.weight\.momentum_buffer)' | xargs; }
    experiment ppo
    succeeds train ppo.yaml optimizer=muon max_steps=1 run_dir=ppo model.layers.3.out_features=2 \
        'task.critic=[{linear: {out_features: 12}}, {linear: {out_features: 1}}]'
    [[ $(moved_by_muon ppo optimizer) == 0 && $(moved_by_muon ppo critic_optimizer) == 0 ]]
    experiment dppo
    succeeds train dppo.yaml optimizer=muon max_steps=1 run_dir=dppo
    [[ $(moved_by_muon dppo optimizer) == encoder.*" condition.0 condition.2 head.input head.layers.0" ]]
    [[ $(moved_by_muon dppo critic_optimizer) == encoder.*" hidden" ]]
}

@test "a bottleneck in a policy weighs its terms by the observation's size" {
    experiment ppo
    sed -i 's/tanh, {dropout: {p: 0.2}}/gaussian_latent, entropy_bottleneck/' ppo.yaml
    local options=(ppo.yaml max_steps=1 task.critic=linear)
    succeeds train "${options[@]}" run_dir=usual
    succeeds train "${options[@]}" model.layers.1.kl_weight=0.5 run_dir=written # 2 over 4 numbers
    same_run usual written
}

@test "a cloned policy goes on under PPO, with a fresh critic" {
    experiment behavior_cloning
    experiment dppo
    succeeds train behavior_cloning.yaml run_dir=cloned
    succeeds train dppo.yaml load_checkpoint_path=cloned/checkpoints/last.ckpt model=null lr=0 run_dir=run
    same_entries cloned run model.safetensors
    logged run 'last | has("train/success_rate") and has("val/success_rate")'
}

@test "groups with equal rewards move nothing, and add no NaN" {
    experiment grpo
    local options=(grpo.yaml task.rewards.length.weight=0 'task.rewards.even.pattern=""' optimizer=sgd)
    succeeds train "${options[@]}" run_dir=run
    succeeds train "${options[@]}" lr=0 max_steps=1 run_dir=start
    same_entries run start model.safetensors
    logged run 'all(.["train/even_groups"] == 1 and .["train/reward"] == 1 and .["train/loss"] == 0)'
}

@test "GRPO raises a reward, with adapters too, and its reference keeps only those" {
    experiment grpo
    local options=(grpo.yaml lr=0.01 max_steps=120 task.beta=0.001 batch_size=16 task.num_generations=8
        task.rewards.length=null log_interval=8)
    succeeds train "${options[@]}" run_dir=whole
    succeeds train "${options[@]}" model.initializer_range=0.3 'lora.target_modules=[c_fc,c_proj]' run_dir=adapted
    logged whole 'first["train/reward/even"] < 0.6 and last["train/reward/even"] > 0.9'
    logged adapted 'first["train/reward"] + 0.1 < last["train/reward"]'
    (($(weights adapted reference | wc -l) < $(weights adapted model | wc -l) / 2))
    succeeds generate whole --chat --prompt 7 generation.temperature=0
    [[ $output == [02468]* ]]
}

@test "a reward's command reads and writes JSON Lines, and its faults are named and cost nothing" {
    experiment grpo
    sed -i 's/}$/, "hint": "$(touch hacked)"}/' grpo.jsonl
    echo "tee seen.jsonl | jq -c '{reward: (.record.answer - (.answer | tonumber) + 2)}'" >judge.sh
    local own='task.rewards.own={command:{command:"sh judge.sh",weight:3}}'
    succeeds train grpo.yaml "$own" max_steps=4 run_dir=run
    logged run 'last | .["train/reward/own"] == 2 and .["train/reward"] > 5.5'
    jq -se 'length > 0 and all(.prompt == .record.question and .answer == .prompt and has("completion"))' seen.jsonl
    [[ ! -e hacked ]]
    while IFS='|' read -r script message; do
        echo "$script" >judge.sh
        exits 3 train --resume=run max_steps=6
        says "task.rewards.own.command: $message" "saved at step 4"
    done <<'CASES'
exit 9|exited with 9
echo 1|printed 1 rewards for 16 answers
echo NaN|line 1 of what it printed is no finite number
yes|printed more than 64.0 KiB for each answer
CASES
    exits 2 train --resume=run max_steps=6 generation.temperature=0.3
    succeeds train --resume=run max_steps=6 'task.rewards.own.command="sed s/.*/1/"' task.rewards.own.timeout_sec=9
    echo "sleep 100" >judge.sh
    exits 3 train grpo.yaml "$own" task.rewards.own.timeout_sec=0.05
    says "has not ended within its timeout"
}

@test "an answer may end the messages, or stand beside them" {
    experiment grpo
    cat >grpo.jsonl <<'RECORDS'
{"messages": [{"role": "user", "content": "12"}], "answer": 12}
{"messages": [{"role": "user", "content": "3"}, {"role": "assistant", "content": "3"}]}
RECORDS
    echo "jq '.answer == .prompt'" >judge.sh
    succeeds train grpo.yaml 'task.rewards.own={command:{command:"sh judge.sh"}}' max_steps=1 run_dir=run
    logged run 'last["train/reward/own"] == 1'
}

@test "data inspect shows a prompt, or an environment's arrays" {
    experiment grpo
    succeeds data inspect grpo.yaml --json
    holds '.sample.text == "1" and [.splits[].samples] == [21, 2]'
    succeeds data inspect rl/ppo_pendulum --json
    holds '.spaces | map([.array, .shape, .high]) == [["input", [3], null], ["action", [1], "2"]]'
}

@test "prompts make no shards, and leave earlier ones alone" {
    experiment grpo
    echo '{task: language_model, tokenizer: bytes, dataset: {text: {path: grpo.yaml}}}' >text.yaml
    succeeds data prepare text.yaml -o shards
    before=$(cksum shards/*)
    exits 2 data prepare grpo.yaml -o shards
    says "reads its prompts from the records"
    [[ $(cksum shards/*) == "$before" ]]
}

@test "a bridge that cannot start says what is needed" {
    exits 3 train rl/ppo_gymnasium dataset.python=absent
    says "cannot run absent" "names a Python that has gymnasium"
    KILN_PYTHON=false exits 3 train rl/ppo_gymnasium
    says "the bridge to Acrobot-v1 exited with 1"
    exits 3 train rl/ppo_gymnasium dataset.address=ipc://nobody dataset.timeout_sec=0.05
    says "has not answered"
    exits 2 train rl/ppo_gymnasium dataset.address=nowhere
    succeeds bridge
    diff - "$BATS_TEST_DIRNAME/../../bridge/kiln_bridge.py" <<<"$output"
}
