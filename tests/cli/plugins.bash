# Shared by the tests of plugins.
# shellcheck disable=SC2034,SC2154 # bats sets and reads these variables

EXAMPLES=$(realpath "$BATS_TEST_DIRNAME/../../examples/plugins")
FIXTURES=$(realpath "$BATS_TEST_DIRNAME/../cli/plugins")

# example FILE...: copies examples here. All tests share what has been compiled.
example() {
    export KILN_DATA=$BATS_RUN_TMPDIR/compiled
    local name
    for name; do cp "$EXAMPLES/$name" .; done
}

# Writes regression.yaml, with the loss of charbonnier.c beside it.
with_charbonnier() {
    example charbonnier.c
    experiment regression
    printf 'plugins: [charbonnier.c]\nloss: charbonnier\n' >>regression.yaml
}

# build SOURCE LIBRARY [FLAG...]: as a user would.
build() {
    mkdir -p include
    kiln header >include/kiln.h
    cc -shared -fPIC -Iinclude "${@:3}" "$1" -o "$2" -lm
}

# with_layer LAYER: writes regression.yaml, with odd.c and the layer in the norm's place.
with_layer() {
    example snake.c
    experiment regression "$1"
    echo "plugins: [$FIXTURES/odd.c, snake.c]" >>regression.yaml
}

# Writes drift.yaml, which learns in the environment of odd.c.
with_drift() {
    example
    echo "plugins: $FIXTURES/odd.c
task: {ppo: {n_steps: 8, total_timesteps: 64, n_epochs: 1}}
dataset: {drift: {num_envs: 2, test_episodes: 2}}
model: {sequential: {layers: [counted_conv, flatten, linear]}}
batch_size: 8
threads: 1" >drift.yaml
}

# resumes_exactly STEP ARGUMENT...
resumes_exactly() {
    succeeds train "${@:2}" run_dir=whole "callbacks.checkpoint={every_steps:$1,keep:99}"
    succeeds train "--resume=whole/checkpoints/step-$1.ckpt" run_dir=resumed
    same_run whole resumed
}
