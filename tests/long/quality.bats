#!/usr/bin/env bats
# Trains the shipped experiments in full. Each takes minutes.

@test "fashion_cnn beats the 91.6% that Fashion-MNIST's authors list for two convolutions" {
    cd "$BATS_TEST_TMPDIR"
    "$KILN" train classification/fashion_cnn
    "$KILN" eval classification/fashion_cnn --split test --json | jq -e '.["test/accuracy"] >= 0.916'
}
