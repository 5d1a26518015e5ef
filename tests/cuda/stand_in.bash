# Puts the stand-in libraries in the place of a GPU; see stand_in/stand_in.h.
# shellcheck disable=SC2034,SC2154 # bats sets and reads these variables

# The tests of a file share their compiled kernels.
use_stand_in() {
    BUILT=$(dirname "$KILN")
    [[ -f $BUILT/tests/stand_in/libcuda.so.1 ]] || skip "kiln was built without the CUDA headers"
    unset CUDA_VISIBLE_DEVICES
    export KILN_CUDA_PATH=$BUILT/tests/stand_in KILN_DATA=$BATS_FILE_TMPDIR
    ROOT=$BATS_TEST_DIRNAME/../..
}

# Sets $REAL to the word that brings in NVIDIA's own NVRTC and cuDNN.
use_real_libraries() {
    local folder=${CUDA_HOME:-/usr/local/cuda}/lib64
    [[ -f $folder/libcudnn.so && -f $folder/libnvrtc.so && -f $folder/stubs/libcuda.so ]] ||
        skip "$folder lacks NVRTC, cuDNN or the driver's stub"
    REAL=real=$folder
    export ASAN_OPTIONS=detect_leaks=0 # theirs
}

# counted FILTER: jq finds it true of what STAND_IN=counts printed.
counted() {
    holds "$1" <(grep '^{"launches"' <<<"$stderr")
}
