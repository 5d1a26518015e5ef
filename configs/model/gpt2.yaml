# GPT-2 with 124 million parameters, at its own vocabulary.
_target_: gpt2
