// Fuzzes a checkpoint's entries: its manifest, config, signature, tokenizer and tensors.
#include "core/train/run/checkpoint.h"
#include "tests/fuzz/fuzzer.h"

bool fuzz_checkpoints(Arena *arena, Bytes input, Error *error) {
    const char *path = input_save("fuzzed.ckpt", input_zipped(arena, input));
    const Checkpoint *checkpoint = checkpoint_open(arena, path, error);
    if (!checkpoint) return false;
    const Signature *signature = checkpoint_signature(arena, checkpoint, error);
    if (!signature) return false;
    // What was read can be written, and that can be read.
    const json_t *saved = json_own(arena, signature_to_json(signature));
    INSIST(signature_from_json(arena, saved, "it", error));
    for (int i = 0; i < signature->count; i++)
        INSIST(sample_field_bytes(&signature->fields[i]) >= 0);
    StringList entries = checkpoint_tensor_entries(arena, checkpoint);
    for (int i = 0; i < entries.count; i++) {
        ArrayList arrays;
        if (!checkpoint_tensors(checkpoint, entries.items[i], &arrays, error)) return false;
        use_arrays(arrays);
    }
    checkpoint_tokenizer(arena, checkpoint, error);
    return !failed(error) && checkpoint_config(arena, checkpoint, error) &&
           checkpoint_redraft(arena, checkpoint, (StringList){0}, NULL, error);
}
