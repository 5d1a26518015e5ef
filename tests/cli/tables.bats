#!/usr/bin/env bats
# Tables, through the command line: guarantee 13, with 1, 11 and 17.
# shellcheck disable=SC2154 # common.bash sets the variables

load common

# 60 rows: 12 shops over 30 days. `size` decides `kind` and `price`.
shops() {
    {
        echo 'day,shop,size,colour,kind,price'
        awk 'BEGIN { split("red green blue", colours)
            for (i = 0; i < 60; i++) { size = i * 37 % 60
                printf "2024-01-%02d,s%d,%s,%s,%s,%d\n", i / 2 + 1, i % 12, i == 7 ? "" : size ".5",
                    colours[i % 3 + 1], size < 15 ? "small" : "large", 100000 + 1000 * size } }'
    } >shops.csv
    printf '%s\n' 'task: regression' 'dataset: {table: {path: shops.csv, target: price}}' \
        'model: {sequential: {layers: [{linear: {out_features: 8}}, tanh, {dropout: {p: 0.05}}, linear]}}' \
        'lr: 0.03' 'batch_size: 16' 'max_steps: 60' 'threads: 1' >shops.yaml
}

@test "a regression prints its columns, and logs and predicts in the table's units" {
    shops
    succeeds train shops.yaml run_dir=run 'dataset.exclude=[kind,shop,day]'
    says 'numbers: size (1 missing)' 'categories: colour (3 values)' 'kind (excluded)'
    holds '.final["val/rmse"] | . > 100 and . < 5000' run/summary.json
    mv run/checkpoints/last.ckpt alone.ckpt
    rm -r run shops.csv
    printf 'Colour;note;SIZE\nred;=1+1;10,5\nmauve;007;50\nblue;;\n' >new.csv
    succeeds predict alone.ckpt new.csv
    says 'new.csv:3: the column "Colour" holds "mauve", which the model has no category for'
    [ "$(cut -d, -f1-3 <<<"$output" | xargs -d '\n')" = "Colour,note,SIZE red,'=1+1,10.5 mauve,007,50 blue,," ]
    succeeds predict alone.ckpt new.csv -o out.xlsx
    succeeds predict alone.ckpt out.xlsx --json
    holds '.[0].note == "=1+1" and .[0].pred == .[0]["input/pred"] and (.[0].pred - 110000 | fabs) < 6000'
    succeeds export onnx alone.ckpt export.preprocess=true
    printf 'colour,sise\nred,1\n' >new.csv
    exits 3 predict alone.ckpt new.csv
    says 'new.csv has no column "size"' 'sise'
}

@test "a table trains alike however it is saved, and resumes exactly" {
    shops
    succeeds train shops.yaml run_dir=whole
    { printf 'Shops;;\r\n\r\n'; tr ',.' ';,' <shops.csv | sed 's/$/\r/; 9G'; } >german.txt
    tr , '\t' <shops.csv | iconv -t UTF-16 >wide.txt
    for file in german.txt wide.txt; do
        succeeds train shops.yaml "run_dir=$file.run" "dataset.path=$file"
        same_entries whole "$file.run" model.safetensors
    done
    succeeds train shops.yaml run_dir=parts max_steps=22
    succeeds train --resume=parts max_steps=60
    same_entries whole parts model.safetensors optimizer.safetensors
    sed -i '5s/,1[0-9]*$/,1/' shops.csv
    exits 3 train --resume=parts max_steps=70
    says 'the dataset is not the one'
}

@test "classes are matched by name in another file" {
    shops
    succeeds train shops.yaml run_dir=run task=classification dataset.target=kind dataset.features=size \
        dataset.test_fraction=0.1
    printf 'kind,size\nsmall,2\nsmall,4\n' >new.csv
    succeeds eval run dataset.path=new.csv --json
    holds '.samples == 2 and .["test/accuracy"] == 1'
    succeeds eval run dataset.val=new.csv dataset.test_fraction=0 --json
    holds '.samples == 2'
    succeeds predict run new.csv --json
    holds '.[0].pred == "small" and .[0]["prob/small"] > .[0]["prob/large"]'
    rm shops.csv
    echo 'smal,5' >>new.csv
    exits 3 eval run dataset.test=new.csv
    says 'new.csv:4: the column "kind" holds "smal"' 'did you mean small'
}

@test "a later validation file is measured, whatever share the run held out" {
    shops
    succeeds train shops.yaml run_dir=run max_steps=1 dataset.val_fraction=0.2 dataset.split_seed=1
    head -n 4 shops.csv >new.csv
    succeeds eval run dataset.val=new.csv --json
    holds '.samples == 3 and has("val/loss")'
}

@test "evaluation refuses other columns than the model's, and a typed split that fails" {
    shops
    succeeds train shops.yaml run_dir=run max_steps=1 dataset.split.group=shop
    for typed in target=size exclude=size features=colour; do
        exits 2 eval run "dataset.$typed"
        says 'which the model was trained with'
    done
    exits 2 eval run dataset.val_fraction=0.999
    says 'leaves none to train on'
    cut -d, -f1,3- shops.csv >new.csv
    succeeds eval run dataset.path=new.csv dataset.target=Price --json
    holds '.samples == 60'
}

@test "data inspect counts the splits of a table or arrays that have no classes" {
    shops
    succeeds data inspect shops.csv
    [[ $(tail -n 3 <<<"$output" | xargs) == "split samples train 54 val 6" ]]
    "$MAKE_DATA" regression a.npz count=9
    succeeds data inspect a.npz
    [[ $(xargs <<<"$output") == "split samples train 9" ]]
    exits 2 data prepare shops.csv
    says 'add dataset.path=shops.csv'
}

@test "several targets each get their column" {
    shops
    succeeds train shops.yaml run_dir=run 'dataset.target=[price,size]' dataset.skip_bad=true
    says 'skipped 1 row without a target, the first at shops.csv:9'
    succeeds predict run shops.csv --json
    holds 'length == 60 and all(.["pred/price"] > 50000 and .["pred/size"] < 100)'
    printf 'x,a,b\n1,true,0\n2,false,1\n3,true,1\n' >labels.csv
    succeeds train shops.yaml run_dir=labels dataset.path=labels.csv 'dataset.target=[a,b]' \
        task=classification loss=bce_with_logits max_steps=1
    succeeds predict labels labels.csv
    [ "${lines[0]}" = x,a,b,pred/a,pred/b,prob/a,prob/b ]
}

@test "an interval is written beside its estimate" {
    shops
    succeeds train shops.yaml run_dir=run loss=gaussian_nll max_steps=5
    succeeds predict run shops.csv --json
    holds 'all(.lower < .pred and .pred < .upper and .upper > 50000)'
}

@test "rows are held out by strata, by group or by time" {
    shops
    succeeds data inspect shops.csv dataset.target=kind dataset.val_fraction=0.2 --json
    holds '[.classes[].val, .samples.val] == [9, 3, 12] and .columns[0].type == "date"'
    # A shop that is a class shows where its rows went.
    succeeds data inspect shops.csv dataset.target=shop dataset.split.group=shop dataset.test_fraction=0.25 --json
    holds '.samples == {train: 40, val: 5, test: 15}
        and (.classes | all([.train, .val, .test] | max == 5))'
    succeeds data inspect shops.csv dataset.target=day dataset.categorical=day 'dataset.split={time:day}' --json
    holds '[.classes[] | select(.val > 0).class] == ["2024-01-28", "2024-01-29", "2024-01-30"]'
    exits 2 data inspect shops.csv dataset.split=group
    exits 2 data inspect shops.csv dataset.split.time=dai
    says 'did you mean day'
}

@test "a run that starts from another keeps its encodings" {
    shops
    succeeds train shops.yaml run_dir=first
    grep -v green shops.csv >fewer.csv
    succeeds train shops.yaml run_dir=second load_checkpoint_path=first dataset.path=fewer.csv max_steps=2
    same_entries first second assets/signature.json
    rm -r first
    succeeds train --resume=second max_steps=4
}

@test "a target that does not suit the task is refused" {
    shops
    exits 2 train shops.yaml task=classification
    says 'task=regression'
    exits 3 train shops.yaml dataset.target=kind
    says 'shops.csv:2: the column "kind" holds "small", which is no number'
    exits 3 train shops.yaml dataset.target=size
    says 'shops.csv:9: the column "size" is empty' 'skip_bad'
    exits 2 train shops.yaml dataset.target=prize
    says 'did you mean price'
    exits 2 train shops.yaml dataset.features=price
}

@test "a formula has the table's units in a metric, and in a loss that asks for them" {
    shops
    echo 'metrics: {root: {expression: "sqrt(mean((pred - target)**2))"}, gap: {expression: "abs(pred - target) / target"}}' >>shops.yaml
    local ratio=(loss=expression "loss.formula='abs(pred - target) / target'")
    succeeds train shops.yaml run_dir=run "${ratio[@]}" loss.data_units=true
    never_says standardised
    holds '.final | (.["val/root"] / .["val/rmse"] - 1 | fabs) < 1e-4 and .["val/loss"] < 0.2 and
        (.["val/gap"] / .["val/loss"] - 1 | fabs) < 1e-4' run/summary.json
    succeeds check shops.yaml loss=expression "loss.formula='max(0.9 * (target - pred), 0.1 * (pred - target))**2'"
    never_says standardised
    succeeds check shops.yaml loss=expression "loss.formula='relu(abs(pred - target) - 5000)'"
    says standardised
    succeeds check shops.yaml "${ratio[@]}"
    [[ $(grep -c 'set loss.data_units to true' <<<"$stderr") == 1 ]]
    exits 2 check shops.yaml "${ratio[@]}" loss.data_units=true task=classification dataset.target=kind metrics=null
    says 'data_units would do nothing'
}

@test "the recipes for one's own table point out a wrong task, an id and a missing column" {
    shops
    awk '{ print (NR > 1 ? NR + 99 : "id") "," $0 }' shops.csv >numbered.csv
    exits 3 check tabular/regression dataset.path=numbered.csv dataset.target=kind
    says 'set task=classification'
    succeeds train tabular/classification dataset.path=numbered.csv dataset.target=kind max_steps=2
    says '"id" counts the rows' dataset.exclude
    cut -d, -f1-4,6 shops.csv >new.csv
    exits 3 predict latest new.csv
    says 'no column "id"' 'add it, with empty cells'
    succeeds check tabular/regression dataset.path=numbered.csv dataset.target=price dataset.exclude=id
    never_says 'counts the rows'
    awk '{ print "note," $0 }' new.csv >noted.csv
    exits 3 predict latest noted.csv
    says 'add it, with empty cells'
    cut -d, -f1-5,7 numbered.csv >unlabelled.csv
    exits 3 eval latest dataset.path=unlabelled.csv
    says 'no column "kind"' 'takes rows without it'
    sed '2,$s/$/ kg/' shops.csv >weighed.csv
    exits 3 check shops.yaml dataset.path=weighed.csv
    never_says task=classification
}

@test "subtotals, statistics, units and lost percent signs are pointed out" {
    awk 'BEGIN { print "shop,rate,area,sold"
        for (i = 1; i <= 60; i++) { sum += i * 7 % 50
            printf "s%d,%d%%,%d sq ft,%d\n", (i - 1) / 20, i % 9 + 1, 100 + i, i * 7 % 50
            if (i % 20 == 0) { printf "s%d Total,,,%d\n", (i - 1) / 20, sum; sum = 0 } } }' >grouped.csv
    succeeds data inspect grouped.csv
    says 'grouped.csv:22: this row and others hold the subtotals' 'the unit "sq ft"'
    grep -v Total grouped.csv >plain.csv
    succeeds train tabular/regression dataset.path=plain.csv dataset.target=sold max_steps=2
    never_says subtotals statistics 'without the %' 'their units'
    printf '%s\n' Min,1%,,0 Max,9%,,49 | cat plain.csv - >described.csv
    succeeds data inspect described.csv
    says 'described.csv:62: from here on, the rows look like statistics'
    sed '5s/%//' plain.csv >mixed.csv
    succeeds predict latest mixed.csv
    says 'mixed.csv:5: the column "rate" holds "5", without the %'
    never_says 'their units'
    tr -d % <plain.csv >bare.csv
    succeeds predict latest bare.csv
    says 'bare.csv:2: the column "rate" holds "2", far from the training rows' 'their units'
    printf 'x,y\n1,2\n' >other.csv
    exits 3 predict latest other.csv
    says 'no column "shop" nor "rate"' 'the right file'
}

@test "a type that is stated for a column which is left out is pointed out" {
    shops
    succeeds check shops.yaml dataset.numeric=size dataset.exclude=size
    says 'dataset.numeric does nothing for "size"'
}

@test "from another folder, a run finds its data where it was started" {
    shops
    succeeds train shops.yaml run_dir=whole
    succeeds train shops.yaml run_dir=run max_steps=30
    mkdir elsewhere && cd elsewhere
    succeeds train --resume=../run max_steps=60
    says 'shops.csv is not here' 'where the run was started'
    same_entries ../run ../whole model.safetensors
    grep -q 'path: shops.csv' ../run/config.yaml
    succeeds eval ../run
    exits 3 eval ../run dataset.path=shops.csv
}

@test "a limit on a prediction that is still standardised gets a warning" {
    shops
    succeeds check shops.yaml 'postprocessors={cut: {clamp: {min: 0}}, dear: threshold}'
    says 'clamp reads' 'threshold reads'
    succeeds check shops.yaml 'postprocessors={own: denormalize, cut: {clamp: {key: post_processed/own, min: 0}}}'
    never_says standardised
}
