# Byte-level BPE with nanochat's words, and the special tokens of chat_format=nanochat.
_target_: bpe
vocab_size: 65536
pattern: nanochat
bos_token: <|bos|>
special_tokens:
  - <|bos|>
  - <|system_start|>
  - <|system_end|>
  - <|user_start|>
  - <|user_end|>
  - <|assistant_start|>
  - <|assistant_end|>
