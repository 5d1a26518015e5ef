#!/usr/bin/env bats
# Trains the shipped experiments in full. Each takes minutes.

@test "fashion_cnn beats the 91.6% that Fashion-MNIST's authors list for two convolutions" {
    cd "$BATS_TEST_TMPDIR"
    "$KILN" train classification/fashion_cnn
    "$KILN" eval classification/fashion_cnn --split test --json | jq -e '.["test/accuracy"] >= 0.916'
}

# JUDGE names a command that scores a folder of generated pictures; see docs/experiments.md.
@test "the GAN and the diffusion model make pictures that the judge passes" {
    [[ -n ${JUDGE:-} ]] || skip "JUDGE names no command"
    cd "$BATS_TEST_TMPDIR"
    for experiment in gan/fashion_dcgan diffusion/fashion_ddpm; do
        "$KILN" train "$experiment"
        "$KILN" generate "$experiment" -n 1000 -o "pictures/$experiment"
        $JUDGE "pictures/$experiment" --max-distance 40
    done
}

@test "fashion_cnn ends within half a point of float32 in both half types" {
    cd "$BATS_TEST_TMPDIR"
    for dtype in float32 bfloat16 float16; do
        "$KILN" train classification/fashion_cnn dtype=$dtype run_dir=$dtype
        "$KILN" eval $dtype --split test --json | jq '.["test/accuracy"]' | tee -a accuracies >&3
    done
    jq -es 'map(. - $first | fabs) | max <= 0.005' --argjson first "$(head -n1 accuracies)" accuracies
}
