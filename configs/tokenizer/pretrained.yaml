# A tokenizer.json, a folder with one, or hf://ORG/NAME.
_target_: pretrained
path: ???
