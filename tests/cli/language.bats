#!/usr/bin/env bats
# Language models on text and conversations, from the tokenizer to a chat.
# shellcheck disable=SC2154 # bats sets these variables

load common

# Writes text.yaml on text.txt, and chat.yaml on talks.jsonl, in which a number gets its double.
experiments() {
    local i
    for i in $(seq 60); do echo "the fox €$((i % 3)) runs."; done >text.txt
    for i in $(seq 40); do
        echo "{\"prompt\": \"twice $((i % 4))?\", \"completion\": \"#### $((i % 4 * 2))\"}"
    done >talks.jsonl
    cat >text.yaml <<YAML
task: language_model
tokenizer: bytes
dataset: {text: {path: text.txt, max_length: 40}}
model: {llama: {num_hidden_layers: 1, hidden_size: 16, num_attention_heads: 2, num_key_value_heads: 1}}
generation: {max_new_tokens: 60}
lr: 0.03
batch_size: 4
max_steps: 6
threads: 1
YAML
    sed 's/^dataset.*/dataset: {chat: {path: talks.jsonl, max_length: 80}}\nchat_format: plain/' text.yaml >chat.yaml
}

# The training tokens of text.yaml with these overrides, as text, with ¶ for the end of a document.
prepared() {
    rm -rf shards
    succeeds data prepare text.yaml -o shards dataset.val_fraction=0 "$@" || return
    output=$(od -An -v -tu2 shards/train-00000.bin | kiln tokenizer decode shards | sed 's/<|endoftext|>/¶/g')
}

@test "text comes from files, folders, globs and JSON Lines, packed or not" {
    experiments
    mkdir -p books/more hub/data
    printf '\xef\xbb\xbfone' >books/a.txt
    printf two | gzip >books/more/b.md.gz
    touch books/.hidden books/empty.txt
    printf '{"body": "%s"}\n' three '' four | zstd -q >hub/data/train-0.jsonl.zst
    echo '{"body": "held"}' | gzip >hub/data/validation-0.jsonl.gz
    echo about >hub/README.md
    prepared dataset.path=books
    [[ $output == 'one¶two¶' ]]
    says '1 empty'
    prepared "dataset.path='books/a*'"
    [[ $output == 'one¶' ]]
    prepared dataset.path=hub dataset.column=body
    [[ $output == 'three¶four¶' ]]
    holds '.splits.val.tokens == 5' shards/tokens.json
    prepared dataset.path=hub dataset.column=body dataset.join_rows=true
    [[ $output == 'threefour¶' ]]
}

@test "a file that is named for another split is never trained on" {
    experiments
    mkdir parts books
    for name in train valid test; do printf %s $name >parts/wiki.$name.txt; done
    for path in parts "'parts/wiki.*'"; do
        prepared "dataset.path=$path"
        [[ $output == 'train¶' ]]
        says 'named for the val split: parts/wiki.valid.txt'
        prepared "dataset.path=$path" dataset.val=text.txt
        [[ $output == 'train¶' ]]
        holds '.splits.test.bytes == 4 and .splits.val.bytes > 100' shards/tokens.json
    done
    printf a >'books/Night Train.txt'
    printf b >'books/The Turing Test.txt'
    printf c >books/other.txt
    prepared dataset.path=books dataset.val=./books/other.txt
    [[ $output == 'a¶b¶' ]]
}

@test "a named set is found in the data folder, and takes the fields of the user's own files" {
    experiments
    mkdir -p "$KILN_DATA/wikitext"
    printf '{"body": "%s"}\n' one two >"$KILN_DATA/wikitext/train.jsonl"
    echo '{"body": "theirs"}' >"$KILN_DATA/wikitext/valid.jsonl"
    sed -i 's/^dataset.*/dataset: {wikitext: {column: body}}/' text.yaml
    prepared
    [[ $output == 'onetwo¶' ]]
    holds '.splits.val.bytes == 6' shards/tokens.json
    printf ours >val.txt
    prepared dataset.val=val.txt dataset.join_rows=false
    [[ $output == 'one¶two¶' ]]
    holds '.splits.val.bytes == 4' shards/tokens.json
    mkdir "$KILN_DATA/wikitext-103"
    echo '{"body": "large"}' >"$KILN_DATA/wikitext-103/train.jsonl"
    prepared dataset.edition=wikitext-103 dataset.val=val.txt
    [[ $output == 'large¶' ]]
}

@test "shards takes the first files of a local FineWeb, and says when it cannot" {
    experiments
    local copy=$KILN_DATA/fineweb_edu
    mkdir -p "$copy"
    for i in 2 0 1; do echo "{\"text\": \"page $i\"}" >"$copy/shard_0000$i.jsonl"; done
    sed -i 's/^dataset.*/dataset: {fineweb_edu: {shards: 2, download: false}}/' text.yaml
    prepared
    [[ $output == 'page 0¶page 1¶' ]]
    says "the first 2 of the 3"
    prepared dataset.shards=4
    [[ $output == 'page 0¶page 1¶page 2¶' ]]
    says "dataset.shards is 4, but $copy holds only 3"
    prepared dataset.path="$copy"
    [[ $output == 'page 0¶page 1¶page 2¶' ]]
    says "dataset.shards does nothing"
    exits 2 train text.yaml dataset.path="$copy" dataset.shards=1
    says "dataset.shards would do nothing"
}

@test "tokens are prepared once, again when the text changes, and can stand in for it" {
    experiments
    succeeds train text.yaml run_dir=a tokenizer=bpe tokenizer.vocab_size=270
    says 'learning the bpe tokenizer' 'encoding text.txt'
    logged a 'all(.tokens_per_sec > 0 and .mfu >= 0) and .[-1]["val/perplexity"] > 1'
    succeeds data prepare text.yaml tokenizer=bpe tokenizer.vocab_size=270 -o shards
    never_says learning
    succeeds check text.yaml tokenizer=bpe tokenizer.vocab_size=270
    never_says encoding
    echo more >>text.txt
    exits 3 train --resume=a max_steps=7
    says 'encoding text.txt' 'not the one that'
    succeeds train text.yaml run_dir=b dataset.path=shards tokenizer=null
    same_entries a b model.safetensors
    exits 3 check text.yaml dataset.path=shards
    says 'another tokenizer'
    succeeds check text.yaml dataset.path=shards tokenizer=bpe tokenizer.vocab_size=270
    exits 2 check text.yaml dataset.path=shards tokenizer=bpe tokenizer.vocab_size=280
    says 'another tokenizer'
    cut_in_half shards/train-00000.bin
    exits 3 check text.yaml dataset.path=shards tokenizer=null
    says 'train-00000.bin has'
    sed -i 's/"format_version": 1/"format_version": 2/' shards/tokens.json
    exits 3 check text.yaml dataset.path=shards tokenizer=null
    says 'newer kiln'
}

@test "conversations in every form give the same tokens, and inspect marks the trained ones" {
    experiments
    echo '{"messages": [{"role": "user", "content": "hi<|endoftext|>"},
        {"role": "assistant", "content": [{"type": "text", "text": "yo"}]}]}' | jq -c . >messages.jsonl
    echo '[{"conversations": [{"from": "human", "value": "hi<|endoftext|>"},
        {"from": "gpt", "value": "yo"}]}]' >sharegpt.json
    echo '{"prompt": "hi<|endoftext|>", "completion": "yo"}' >pairs.jsonl
    echo '{"question": "hi<|endoftext|>", "answer": "yo"}' >questions.jsonl
    echo '{"instruction": "hi<|endoftext|>", "input": "", "output": "yo"}' >alpaca.jsonl
    for file in messages.jsonl sharegpt.json pairs.jsonl questions.jsonl alpaca.jsonl; do
        succeeds data inspect chat.yaml dataset.path=$file --json
        holds '.sample.text == "User:\nhi<|endoftext|>\nAssistant:\n⟦yo<|endoftext|>⟧"'
        holds '.sample.tokens | indices(256) == [35]'
    done
}

@test "only the answers that a record asks for are taught" {
    experiments
    local ask='{"role": "user", "content": "q"}' answer='"role": "assistant", "content": "a"'
    while IFS='|' read -r record override want; do
        echo "$record" >talk.jsonl
        succeeds data inspect chat.yaml dataset.path=talk.jsonl "$override" --json
        [[ $(jq -r .sample.text <<<"$output" | tr '\n' ' ' | sed 's/<|endoftext|>/¶/g') == "$want " ]]
    done <<CASES
{"messages": [$ask, {$answer, "weight": 0}, $ask, {$answer}]}|seed=0|User: q Assistant: a¶User: q Assistant: ⟦a¶⟧
{"prompt": [$ask, {$answer}, $ask], "completion": [{$answer}]}|seed=0|User: q Assistant: a¶User: q Assistant: ⟦a¶⟧
{"instruction": "do", "input": "it", "output": "a"}|seed=0|User: do  it Assistant: ⟦a¶⟧
{"messages": [$ask, {$answer}], "p": "x", "answer": "y"}|dataset.prompt_column=p|User: x Assistant: ⟦y¶⟧
CASES
}

@test "a run's model keeps its length, and its data stays its own, in rows of another length" {
    experiments
    sed 's/^model.*/model: {gpt2: {n_layer: 1, n_embd: 8, n_head: 1}}/' text.yaml >gpt2.yaml
    for name in gpt2 text; do
        succeeds train $name.yaml run_dir=$name max_steps=1
        succeeds train text.yaml run_dir=$name-2 max_steps=1 load_checkpoint_path=$name model=null dataset.max_length=9
        succeeds export huggingface $name-2 -o $name-3
        holds '(.n_positions // .max_position_embeddings) == 40' $name-3/config.json
    done
    succeeds check text.yaml load_checkpoint_path=text model=null dataset.max_length=50
    exits 2 check text.yaml load_checkpoint_path=gpt2 model=null dataset.max_length=50
    says dataset.max_length=40
    succeeds eval text dataset.max_length=16 --json
    holds 'has("val/loss")'
}

@test "a published model's stop tokens and template file are followed, and exported" {
    experiments
    succeeds train text.yaml max_steps=1 'tokenizer.special_tokens=["<a>","<b>","<c>"]' tokenizer.eos_token='"<a>"'
    succeeds export huggingface latest -o model
    echo '{"eos_token_id": [256, 258, 2]}' >model/generation_config.json
    jq '.chat_template = "stale"' model/tokenizer_config.json >config && mv config model/tokenizer_config.json
    printf '{%% for m in messages %%}{{ m.content }}<b>{%% endfor %%}' >model/chat_template.jinja
    succeeds train chat.yaml max_steps=1 load_checkpoint_path=model model=null tokenizer=null chat_format=null dataset.max_length=40
    exits 2 export huggingface latest -o model
    says "which is an input"
    cp -r model earlier
    succeeds export huggingface latest -o earlier
    holds '.eos_token_id == [256, 258, 257]' earlier/generation_config.json
    [[ ! -e earlier/chat_template.jinja ]]
}

@test "conversations that fit no row are refused, or cut or dropped and counted" {
    experiments
    printf '{"prompt": "a", "completion": "%090d"}\n{"prompt": "%090d", "completion": "a"}\n' 0 0 >>talks.jsonl
    exits 3 check chat.yaml dataset.val_fraction=0
    says 'talks.jsonl, line 41' 'has 110 tokens' overlong
    succeeds data inspect chat.yaml dataset.val_fraction=0 dataset.overlong=truncate --json
    holds '.splits[0] | .conversations == 41 and .cut == 1 and .dropped == 1 and .samples == 21'
    succeeds check chat.yaml dataset.val_fraction=0 dataset.overlong=skip
    says '0 are cut short at max_length, and 2 dropped'
}

@test "a mixture draws its parts by their weights" {
    experiments
    sed '/^dataset/d' chat.yaml >mix.yaml
    cat >>mix.yaml <<YAML
dataset:
  mixture:
    parts:
      plain: {dataset: {text: {path: text.txt, max_length: 80, val_fraction: 0}}, weight: 3}
      talks: {dataset: {chat: {path: talks.jsonl, max_length: 80}}, weight: 1}
YAML
    succeeds train mix.yaml max_steps=1
    says 'on 72 samples'
    exits 2 check mix.yaml dataset.parts.plain.dataset.max_length=9
    says 'that of the first part is 9'
}

@test "Muon, LoRA and packed rows resume exactly, without the cache or the first run" {
    experiments
    succeeds train text.yaml run_dir=base tokenizer=bpe tokenizer.vocab_size=270
    local options=(chat.yaml load_checkpoint_path=base tokenizer=null model=null optimizer=muon
        dataset.max_length=40 'lora.target_modules=[q_proj,down_proj]' lora.lora_dropout=0.2 ema_decay=0.5)
    succeeds train "${options[@]}" run_dir=whole
    exits 75 train "${options[@]}" run_dir=parts max_wall_time_sec=1e-9
    cmp <(weights base model lm_head.weight) <(weights whole model lm_head.weight)
    rm -r base "$KILN_DATA"
    succeeds train --resume=parts max_wall_time_sec=null
    same_run whole parts
    succeeds eval whole --json
    holds "(.[\"val/loss\"] - $(jq '.final["val/loss"]' whole/summary.json) | fabs) < 1e-4"
}

@test "generation repeats by its seed, whatever the cache, the batch or the context's end" {
    experiments
    succeeds train text.yaml max_steps=120 'callbacks={sample_text:{prompts:[the]}}' run_dir=run
    [[ $(<run/samples/step-000120-text.txt) == the* ]]
    succeeds generate run --prompt 'the fox €0' generation.temperature=0
    [[ $output == $'the fox €0 runs.\nthe fox €'* ]]
    succeeds generate run --prompt 'the f' generation.temperature=0 'generation.stop=[nothing," runs"]'
    [[ $output == 'the fox €'? ]]
    local hot=(generate run --prompt the --prompt 'the fox €1 runs' -n 2 generation.temperature=3 --json)
    kiln "${hot[@]}" >want
    holds 'length == 4 and (map(.text) | unique | length) == 4' <(jq -s . want)
    for setting in generation.use_cache=false batch_size=1 batch_size=3; do
        cmp want <(kiln "${hot[@]}" $setting)
    done
    run ! cmp -s want <(kiln "${hot[@]}" seed=1)
    cmp want <(kiln generate run --prompts <(printf 'the\nthe fox €1 runs\n') -n 2 generation.temperature=3 --json)
    printf '{"prompt": "%s"}\n' the 'the fox €1 runs' >prompts.jsonl
    cmp want <(kiln generate run --prompts prompts.jsonl -n 2 generation.temperature=3 --json)
    cmp <(kiln generate run --prompt the generation.temperature=3) <(jq -sr '"the" + .[0].text' want)
}

@test "a model of plain layers decodes with a cache, and one that could mix a row is not packed" {
    experiments
    experiment language_model
    sed -e '/^dataset/d' -e 's/max_length: 6/max_length: 80/' language_model.yaml >layers.yaml
    grep -E '^(dataset|tokenizer|chat_format)' chat.yaml >>layers.yaml
    succeeds train layers.yaml run_dir=run
    cmp <(kiln generate run --prompt twice) <(kiln generate run --prompt twice generation.use_cache=false)
    exits 2 check layers.yaml model.layers.2.layers.1.causal=false
    says 'could mix the conversations' dataset.packing=false
}

@test "the nanochat pipeline goes from a tokenizer to a chat that stops by itself" {
    experiments
    local small=(size=tiny sizes.tiny.length=32 sizes.tiny.batch=4 threads=1 callbacks.sample_text=null)
    succeeds tokenizer train nanochat/pretrain size=tiny dataset.path=text.txt
    [[ $(echo 'twice é' | kiln tokenizer encode tokenizer | kiln tokenizer decode tokenizer) == '<|bos|>twice é' ]]
    succeeds train nanochat/pretrain "${small[@]}" dataset.path=text.txt max_steps=3 model.depth=1 model.width_per_layer=32 model.head_dim=16
    succeeds train nanochat/sft "${small[@]}" dataset.path=talks.jsonl num_epochs=30 optimizer.rest.lr=0.03
    [[ $(printf 'twice 3?\n/exit\ntwice 1?\n' | kiln generate latest --chat generation.temperature=0) == '#### 6' ]]
    succeeds generate latest --chat --prompt 'twice 1?' generation.temperature=0 --json
    holds '.text == "#### 2" and .finish_reason == "stop"'
    printf '{"question": "twice %s?", "answer": "#### %s"}\n' 1 2 2 4 3 7 0 0 >sums.jsonl
    succeeds eval latest --questions sums.jsonl --chat --json
    holds '.["test/exact_match"] == 0.75'
    succeeds export huggingface latest -o model
    succeeds generate model --chat --prompt 'twice 2?' generation.temperature=0 dtype=bfloat16
    [[ $output == '#### 4' ]]
    [[ $(seq 9 | kiln generate model --chat generation.max_new_tokens=3 2>&1) == *forgotten* ]]
}

@test "the other language experiments run on local files" {
    experiments
    local quick=(dataset.path=text.txt max_steps=1 batch_size=1 dataset.max_length=8 generation.max_new_tokens=2)
    succeeds train autoregressive/shakespeare_char "${quick[@]}" model.n_embd=8
    succeeds train autoregressive/wikitext_lm size=tiny "${quick[@]}" model.hidden_size=64 model.max_position_embeddings=64
    succeeds export huggingface latest -o base
    succeeds train autoregressive/finetune_lora size=tiny load_checkpoint_path=base chat_format=plain \
        dataset.path=talks.jsonl dataset.max_length=64 max_steps=1
}

@test "what is wrong with text, or would do nothing, is named" {
    experiments
    printf 'fine\ncaf\xe9 au lait' >latin.txt
    echo '{"messages": [{"role": "robot", "content": "a"}]}' >>talks.jsonl
    printf '{"prompt": \n7\n' >>talks.jsonl
    echo '{"body": "a"}' >rows.jsonl
    echo '{"messages": [{"role": "assistant", "content": "a", "reasoning_content": "b"}]}' >thinks.jsonl
    echo '{"prompt": "a", "completion": "b", "tools": [{}]}' >tools.jsonl
    echo '{"question": "the", "options": ["fox", "runs"], "answer": 0}' >quiz.jsonl
    iconv -t utf-16le -f utf-8 <<<'the fox' >wide.txt
    printf '\xfd7zXZ\0' >text.txt.xz
    mkdir theirs && touch theirs/tokenizer.json empty.txt
    succeeds train text.yaml tokenizer=characters run_dir=run
    while IFS='|' read -r code command words; do
        read -ra arguments <<<"$command"
        exits "$code" "${arguments[@]}"
        says "$words"
    done <<'CASES'
3|check text.yaml dataset.path=latin.txt|latin.txt, line 2, byte 4: 0xe9 is not UTF-8
3|tokenizer encode run latin.txt|latin.txt, line 2, byte 4
3|check text.yaml dataset.path=rows.jsonl|rows.jsonl, line 1: the record has no `text`, only body
3|check text.yaml dataset.path=nowhere|no file or folder nowhere
3|check chat.yaml|talks.jsonl, line 41: the role of message 1 is robot
0|check chat.yaml dataset.skip_bad=true|3 bad
3|check chat.yaml dataset.path=thinks.jsonl|message 1 has `reasoning_content`
3|check chat.yaml dataset.path=tools.jsonl|the record has `tools`
3|check text.yaml dataset.path=wide.txt|8 of its first 16 bytes are 0
3|check text.yaml dataset.path=text.txt.xz|is packed with xz
2|check text.yaml dataset.column=body|text.txt is read as plain text
2|check text.yaml dataset.join_rows=true|join_rows: would do nothing
2|check text.yaml dataset.skip_bad=true|skip_bad: would do nothing
2|tokenizer train dataset.path=text.txt -o theirs|is there already
2|eval run --questions quiz.jsonl generation.temperature=1|the questions have choices
2|generate run -o texts.csv|end it in .txt or .jsonl
2|check chat.yaml chat_format=null|has no chat template
2|check chat.yaml chat_format=chatml|needs the special token <
2|check text.yaml tokenizer=null|text needs one
2|check text.yaml load_checkpoint_path=run|numbers its tokens otherwise
2|check text.yaml lora.r=4|no layer has an adapter
2|check text.yaml lora.target_modules=q_prj|did you mean q_proj
2|check text.yaml dataset.split_seed=1|would do nothing
3|check text.yaml dataset.val=empty.txt|empty.txt holds nothing for the val split
2|check text.yaml model.max_position_embeddings=9|the input has 40 positions
2|check nanochat/pretrain dataset.path=text.txt dataset.shards=3|would do nothing
3|check nanochat/pretrain dataset.download=false|dataset.path names a local copy
2|tokenizer train tokenizer=nanochat_bpe|name the text
3|tokenizer decode run text.txt|text.txt, line 1: "the" is no token id
3|generate run --prompt Z|does not know the character U+005A
2|generate run --chat|has no chat template
2|generate run --system hi|without --chat
2|generate run --temperature 0.5|the setting generation.temperature=
2|eval run --chat|--questions is not given
2|export huggingface run -o run|is no earlier output
2|data prepare text.yaml -o run|is there already
CASES
}
