#!/usr/bin/env bats
# Time series and prediction intervals, through the command line.

load common

# Two meters over 5 days. Each hour's `load` is 1,000 times its meter's number, plus 10 for each hour
# since the last that 6 divides.
meters() {
    awk 'BEGIN { print "meter,time,load,heat"
        for (i = 0; i < 240; i++) { hour = int(i / 2)
            printf "m%d,2024-01-%02d %02d:00,%d,%d\n", i % 2 + 1, hour / 24 + 1, hour % 24,
                1000 * (i % 2 + 1) + 10 * (hour % 6), hour % 5 } }' >meters.csv
    printf '%s\n' 'task: regression' 'model: {linear_forecaster: {moving_average: 3}}' \
        'dataset: {time_series: {path: meters.csv, series: meter, target: load, input_length: 6, horizon: 3}}' \
        'lr: 0.03' 'batch_size: 16' 'max_steps: 150' 'threads: 1' >meters.yaml
}

@test "a checkpoint alone forecasts each series of a file, with times, in its units" {
    meters
    succeeds train meters.yaml run_dir=run loss=quantile scheduler=cosine_annealing
    holds '.final["val/coverage"] > 0.5' run/summary.json
    mv run/checkpoints/last.ckpt alone.ckpt
    { echo 'Meter;Time;Load;Heat'; sed -n '100,123p' meters.csv | tr , ';' | tac; echo 'm1;2024-01-03 13:00;;'; } >new.csv
    rm -r run meters.csv
    succeeds predict alone.ckpt new.csv --json
    holds 'map([.meter, .time, .steps_ahead]) | length == 6 and .[0] == ["m2", "2024-01-03 13:00:00", 1]
        and .[5] == ["m1", "2024-01-03 15:00:00", 3]'
    holds 'all((.pred - 1000 * (.meter[1:] | tonumber) - 10 * .steps_ahead | fabs) < 3 and .lower <= .pred and .pred <= .upper)'
    sed 's/:00;/:00+01:00;/' new.csv >zoned.csv
    succeeds predict alone.ckpt zoned.csv --json
    holds '.[0].time == "2024-01-03 13:00:00+01:00"'
    sed -i '/m1;2024-01-03 10:00/d' new.csv
    exits 3 predict alone.ckpt new.csv
    says 'the last 6 steps of 1 hour, but 2024-01-03 11:00:00 of the series m1 follows 2024-01-03 09:00:00'
    succeeds predict alone.ckpt new.csv dataset.fill_limit=1 -o out.xlsx
    says 'filled in 2 missing numbers'
    head -7 new.csv >short.csv
    exits 3 predict alone.ckpt short.csv
    says 'forecasts from 6 steps, and there are 4'
}

@test "gaps are reported, and another file is evaluated and fine-tuned on with the saved scaling" {
    meters
    succeeds train meters.yaml run_dir=run max_steps=2
    never_says gap
    sed '31d; s/:00,/:00,1/' meters.csv >other.csv
    succeeds eval run dataset.path=other.csv --json
    says 'other.csv has 1 gap in its steps of 1 hour, which no window crosses' 'all of it is the test split'
    holds '.samples == 2 * 112 - 9'
    succeeds eval run dataset.path=other.csv dataset.test_start=2024-01-05 --json
    holds '.samples == 32'
    succeeds train meters.yaml run_dir=tuned max_steps=2 dataset.path=other.csv load_checkpoint_path=run
    same_entries run tuned assets/signature.json
    succeeds export safetensors run
    succeeds train meters.yaml run_dir=again max_steps=2 dataset.path=other.csv load_checkpoint_path=model.safetensors
    same_entries run again assets/signature.json
}

# shops LEVEL...: for each, a series with a weekly peak and 3% of noise; and one that is constant.
shops() {
    awk -v levels="$*" 'BEGIN { print "shop,t,sold"; count = split(levels, level)
        for (t = 0; t < 200; t++) { print "flat," t ",7"
            for (i = 1; i <= count; i++) { seed = (75 * seed + 74) % 65537
                print "s" i "," t "," level[i] * (0.95 + 0.4 * (t % 7 == 0) + 0.1 * seed / 65537) } } }' >shops.csv
    printf '%s\n' 'task: regression' 'model: {linear_forecaster: {moving_average: 1}}' \
        'dataset: {time_series: {path: shops.csv, series: shop, time: t, input_length: 14, horizon: 2}}' \
        'scheduler: cosine_annealing' 'lr: 0.03' 'max_steps: 400' 'threads: 1' >shops.yaml
}

@test "a small series gets as tight an interval as a large one, and a constant one keeps some room" {
    shops 4 20000
    local loss
    for loss in student_t_nll quantile; do
        succeeds train shops.yaml run_dir=$loss loss=$loss
        never_says warning
        succeeds predict $loss shops.csv --json
        holds 'length == 6 and all(.[2:][] | [.lower, .upper][] / {s1: 4, s2: 20000}[.shop];
            . > 0.85 and . < 1.15) and .[0].shop == "flat" and .[0].upper - .[0].lower > 0.1'
    done
    shops 0.02 200000
    succeeds check shops.yaml
    says '"sold" of the series s1 varies by 0.0'
}

@test "a series that is shorter than a window is pointed out" {
    meters
    echo 'new,2024-01-05 00:00,1,1' >>meters.csv
    succeeds check meters.yaml
    says "1 series, such as new, has fewer than the 9 steps"
}

@test "sites are forecast together, and must be those of training" {
    meters
    succeeds train meters.yaml run_dir=run max_steps=2 dataset.series=null dataset.site=meter dataset.target=auto
    succeeds predict run meters.csv
    [[ $(head -1 <<<"$output") == time,steps_ahead,meter,pred/load,pred/heat && $(wc -l <<<"$output") == 7 ]]
    sed -i '9s/^m2/m3/' meters.csv
    exits 3 predict run meters.csv
    says 'meters.csv:9' 'no site that the model knows'
}

@test "forecasters resume exactly, and micro-batches change nothing, dropout included" {
    local blocks='num_layers: 2, num_heads: 2, hidden_dim: 4, dropout: 0.2, stochastic_depth_prob: 0.3' model
    for model in "{patch_transformer: {patch_length: 4, $blocks}}" "{spatiotemporal_transformer: {$blocks}}" \
        '{sequential: {layers: [{flatten: {start_dim: 2}}, {lstm: {hidden_size: 3, num_layers: 2, dropout: 0.2}},
            {gru: {hidden_size: 3, bidirectional: true, return_sequences: false}}, linear]}}'; do
        rm -rf whole parts pieces
        printf '%s\n' 'task: regression' 'loss: student_t_nll' 'optimizer: sgd' 'lr: 0.05' 'batch_size: 8' 'threads: 1' \
            'dataset: {coupled_sites: {length: 200, num_sites: 3, input_length: 6, horizon: 2}}' "model: $model" >sites.yaml
        succeeds train sites.yaml run_dir=whole max_steps=4
        succeeds train sites.yaml run_dir=parts max_steps=2
        succeeds train --resume=parts max_steps=4
        same_entries whole parts model.safetensors
        succeeds train sites.yaml run_dir=pieces max_steps=4 micro_batch_size=3
        near <(weights whole) <(weights pieces)
    done
}

@test "the shipped experiments of time series are sound" {
    succeeds check timeseries/spatiotemporal
    meters
    succeeds check timeseries/etth1 dataset.path=meters.csv dataset.series=meter dataset.{input_length,horizon}=4 \
        dataset.val_start=2024-01-04 dataset.test_start=2024-01-05 dataset.end=null
}
