#!/usr/bin/env bats
# Datasets of photos, their transforms, and `kiln data inspect`.
# shellcheck disable=SC2154 # bats sets $output and $stderr
load common

# photo_experiment DATASET: writes photos.yaml.
photo_experiment() {
    cat >photos.yaml <<YAML
dataset: $1
batch_size: 6
lr: 0.02
num_epochs: 2
threads: 1
model: {sequential: {layers: [{conv2d: {out_channels: 6, kernel_size: 3}}, relu, global_avg_pool, linear]}}
YAML
}

# counts ARGUMENT...: the table of `kiln data inspect`, on one line.
counts() {
    "$KILN" data inspect "$@" --json | jq -r '[.classes[]?, {class: "(all)"} + (.samples | map_values(select(. > 0))) | [.[]] | join(":")] | join(" ")'
}

@test "a folder of photos trains a classifier that names its classes" {
    "$MAKE_DATA" photos photos count=30 classes=3
    photo_experiment '{image_folder: {path: photos, image_size: 8}}'
    succeeds train photos.yaml run_dir=run num_epochs=20
    succeeds predict run photos/class2 photos/class0/0.png --json
    holds 'length == 11 and (.[:10] | all(.pred == "class2")) and .[10].path == "photos/class0/0.png"'
    holds '.[10]["prob/class0"] > 0.5'
}

@test "a zip and a tar hold the same dataset as their folder" {
    "$MAKE_DATA" photos all/train count=12 classes=2
    "$MAKE_DATA" photos all/Valid count=4 classes=2 seed=1
    mv all/train/class0/0.png "all/train/class0/$(printf 'long%.0s' {1..40}).PNG"
    ln -f all/train/class1/{1,3}.png
    zip -qr all.zip all
    # As after `tar --update`, a file is there twice, and the later one counts.
    mkdir -p old/train/class1 && cp all/train/class0/2.png old/train/class1/1.png
    tar -cf gnu.tar --format=gnu -C old . -C ../all .
    tar -czf posix.tgz --format=posix all
    for path in all all.zip gnu.tar posix.tgz; do
        [[ $(counts "$path" -o "$path.png") == "class0:6:2 class1:6:2 (all):12:4" ]]
        cmp all.png "$path.png"
    done
    truncate -s 3000 gnu.tar
    exits 3 data inspect gnu.tar
    says "gnu.tar: the tar archive is cut short"
}

@test "system files are ignored and counted, and a photo needs no extension" {
    "$MAKE_DATA" photos photos count=8 classes=2
    mkdir photos/.thumbnails photos/__MACOSX
    cp photos/class0/0.png photos/.thumbnails/
    touch photos/{Thumbs.db,class0/._0.png,class1/desktop.ini,class1/notes.txt}
    mv photos/class0/0.png photos/class0/0
    mv photos/class1/1.png photos/class1/1.JPG
    succeeds data inspect photos --json dataset.val_fraction=0
    holds '.ignored_files == 6 and .samples.train == 8'
    says "ignoring 5 hidden or system files" "ignoring 1 file that is no picture"
}

@test "a bad photo is named, and is skipped only on request" {
    "$MAKE_DATA" photos photos count=12 classes=2
    photo_experiment '{image_folder: {path: photos, image_size: 8, val_fraction: 0}}'
    cut_in_half photos/class0/2.png
    exits 3 train photos.yaml
    says "photos/class0/2.png: the PNG is damaged" "put a sound file in its place"
    : >photos/class1/empty.jpg
    exits 3 check photos.yaml
    says "photos/class1/empty.jpg: it is empty" "skip_bad"
    exits 3 data inspect photos --json
    holds '.bad_files | length == 2'
    succeeds train photos.yaml dataset.skip_bad=true
    says "skipping photos/class0/2.png" "skipped 2 bad files of 13"
    exits 3 predict latest photos dataset.skip_bad=false
    says "dataset.skip_bad=true leaves out"
    succeeds predict latest photos --json
    holds 'length == 11'
}

@test "a photo that belongs to no class or split is refused" {
    "$MAKE_DATA" photos photos/train count=8 classes=2
    "$MAKE_DATA" photos photos/val count=6 classes=3
    exits 3 data inspect photos
    says 'has the class "class2", which the training photos lack'
    mv photos/val/class2 photos/
    exits 3 data inspect photos
    says "lies beside the splits' folders"
    mv photos/class2/2.png photos/train/
    exits 3 data inspect photos/train
    says "photos/train/2.png lies beside the classes' folders"
    [[ $(counts photos/train dataset.classes=false dataset.val_fraction=0) == "(all):9" ]]
}

@test "splits are known by their usual names, and others are pointed out" {
    "$MAKE_DATA" photos photos/training_set/training_set count=4 classes=2
    "$MAKE_DATA" photos photos/test_set count=2 classes=2
    mkdir photos/test_set/bird
    [[ $(counts photos dataset.val_fraction=0) == "class0:2:1 class1:2:1 (all):4:2" ]]
    mv photos/test_set photos/later
    succeeds data inspect photos
    says "the folders later, training_set are taken as classes" "photos/later/bird has no files"
}

@test "a contact sheet replaces no photo, and becomes none" {
    "$MAKE_DATA" photos photos count=4 classes=2
    exits 2 data inspect photos -o photos/class0/0.png
    cd photos
    succeeds data inspect .
    succeeds data inspect .
}

@test "the memory plan holds the cached photos at their real size" {
    "$MAKE_DATA" photos photos count=20 classes=2 size=100
    photo_experiment '{image_folder: {path: photos, image_size: 8, cache: true, transforms: [random_crop]}}'
    succeeds check photos.yaml --json
    holds '.memory.data > 20 * 3 * 150 * 150'
}

@test "evaluation matches classes by name" {
    "$MAKE_DATA" photos photos count=30 classes=3
    photo_experiment '{image_folder: {path: photos, image_size: 8}}'
    succeeds train photos.yaml run_dir=run num_epochs=20
    mkdir -p other/test && cp -r photos/class2 other/test/
    succeeds eval run dataset.path=other --json
    holds '.["test/accuracy"] == 1'
    succeeds eval run dataset.path=other/test --json
    holds '.samples == 10 and .["test/accuracy"] == 1'
    mv photos moved
    succeeds eval run dataset.path=moved --json
    holds '.samples == 3 and has("val/accuracy")'
    mv other/test/class2 other/test/class3
    exits 3 eval run dataset.path=other
    says "the model does not know"
}

@test "an augmented run resumes exactly, on any number of workers" {
    "$MAKE_DATA" photos photos count=20 classes=3 size=24
    for cache in false true; do
        photo_experiment "{image_folder: {path: photos, image_size: 8, transforms: strong, cache: $cache}}"
        succeeds train photos.yaml "run_dir=whole-$cache" log_interval=1 num_workers=0
        exits 75 train photos.yaml "run_dir=cut-$cache" log_interval=1 max_wall_time_sec=1e-9
        succeeds train "--resume=cut-$cache" max_wall_time_sec=null num_workers=3
        same_run "whole-$cache" "cut-$cache"
    done
}

@test "stored pictures are augmented alike in micro-batches" {
    experiment classification identity
    succeeds train classification.yaml run_dir=plain optimizer=sgd
    succeeds train classification.yaml run_dir=whole optimizer=sgd dataset.transforms=strong
    succeeds train classification.yaml run_dir=cut optimizer=sgd dataset.transforms=strong micro_batch_size=3
    near <(weights whole) <(weights cut)
    run ! near <(weights whole) <(weights plain)
}

@test "transforms that do not suit the data are refused" {
    "$MAKE_DATA" photos photos count=8 classes=2
    experiment regression
    exits 2 check regression.yaml dataset.transforms=basic
    says "dataset.transforms: is for pictures"
    exits 2 data inspect photos 'dataset.val_transforms=[random_horizontal_flip]'
    says "is random, and evaluation is not"
    exits 2 data inspect photos dataset.image_size=8 'dataset.transforms=[{center_crop:{size:6}}]'
    says "gives pictures of 6 x 6"
    exits 2 data inspect photos dataset.classes=false 'dataset.transforms=[mixup]'
    says "needs one label for each picture"
}

@test "a CSV file lists photos with classes, splits or numbers" {
    "$MAKE_DATA" photos photos count=4 classes=2
    photo_experiment '{image_csv: {path: list.csv, root: photos, image_size: 8}}'
    printf 'file;kind;split\r\nclass0/0.png;10;train\r\nclass1\\1;2;train\r\nclass0/2;2;valid\r\n' >list.csv
    [[ $(counts photos.yaml) == "2:1:1 10:1:0 (all):2:1" ]]
    succeeds train photos.yaml task=regression dataset.classes=false
    echo 'class1/9.png;2;train' >>list.csv
    exits 3 check photos.yaml
    says 'list.csv:5: the column "file" names "class1/9.png", which is not in photos'
    printf 'file,x,y\nclass0/0.png,1,2\nclass1/1.png,3,n/a\n' >list.csv
    exits 2 check photos.yaml
    says "dataset.target: must name one of the columns file, x, y"
    exits 3 check photos.yaml 'dataset.target=[x,y]' dataset.classes=false
    says 'list.csv:3: the column "y" holds "n/a"'
}

@test "photos and masks are paired by name" {
    "$MAKE_DATA" pairs pairs count=6 classes=3
    photo_experiment '{image_pairs: {path: pairs, image_size: 8, val_fraction: 0}}'
    succeeds data inspect photos.yaml --json
    holds '[.classes[].class] == ["0", "1", "2"] and .samples.train == 6'
    rm pairs/masks/3.png
    exits 3 check photos.yaml
    says "pairs/images/3.png has no partner in masks/"
    cp pairs/images/3.png pairs/masks/
    exits 3 check photos.yaml
    says "pairs/masks/3.png: the pixel at x=0, y=0 has the colour"
    "$MAKE_DATA" pairs other count=6 seed=1
    cp other/masks/3.png pairs/masks/
    exits 3 check photos.yaml
    says "pairs/masks/3.png: it has" "pixels, and its photo"
}

@test "camvid and cityscapes are read as they are published" {
    "$MAKE_DATA" pairs pairs count=3 classes=12
    mkdir -p CamVid/{train,val}{,annot} {leftImg8bit,gtFine}/{train/bonn,val/ulm,test/mainz} city
    splits=(train train val) places=(train/bonn val/ulm test/mainz)
    for i in 0 1 2; do
        cp "pairs/images/$i.png" "CamVid/${splits[i]}/0001TP_$i.png"
        cp "pairs/masks/$i.png" "CamVid/${splits[i]}annot/0001TP_$i.png"
        cp "pairs/images/$i.png" "leftImg8bit/${places[i]}/x_${i}_leftImg8bit.png"
        cp "pairs/images/$i.png" "gtFine/${places[i]}/x_${i}_gtFine_color.png"
        cp "pairs/masks/$i.png" "gtFine/${places[i]}/x_${i}_gtFine_labelIds.png"
    done
    zip -qr city/leftImg8bit_trainvaltest.zip leftImg8bit
    zip -qr city/gtFine_trainvaltest.zip gtFine
    photo_experiment '{camvid: {path: CamVid, image_size: 8}}'
    succeeds data inspect photos.yaml --json
    holds '(.classes | length) == 11 and .classes[0].class == "sky" and .samples.train == 2'
    exits 2 data inspect photos.yaml dataset.masks=labels
    says "dataset.masks: would do nothing"
    photo_experiment '{cityscapes: {path: city, image_size: 8}}'
    succeeds data inspect photos.yaml --json
    holds '(.classes | length) == 19 and .samples == {train: 1, val: 1, test: 0}'
    succeeds data inspect photos.yaml dataset.path=pairs
    says "pairs is not cityscapes, so it is read as image_pairs"
}

@test "imagenet and div2k are read as they are published" {
    "$MAKE_DATA" photos net/ILSVRC/Data/CLS-LOC/train count=4 classes=2
    mkdir net/ILSVRC/Data/CLS-LOC/val DIV2K_{train,valid}_HR div
    cp net/ILSVRC/Data/CLS-LOC/{train/class1/1.png,val/v1.JPEG}
    printf 'ImageId,PredictionString\nv1,class1 0 0 5 5\n' >net/LOC_val_solution.csv
    photo_experiment '{imagenet: {path: net, image_size: 8}}'
    [[ $(counts photos.yaml) == "class0:2:0 class1:2:1 (all):4:1" ]]
    cp net/ILSVRC/Data/CLS-LOC/train/class0/* DIV2K_train_HR
    cp net/ILSVRC/Data/CLS-LOC/train/class1/1.png DIV2K_valid_HR
    zip -qr div/DIV2K_train_HR.zip DIV2K_train_HR
    mv DIV2K_valid_HR div
    photo_experiment '{div2k: {path: div, image_size: 8}}'
    [[ $(counts photos.yaml) == "(all):2:1" ]]
}

@test "cifar is read from its archive, or from photos in its place" {
    record() { printf '%b' "$1" && head -c 3072 "$KILN"; }
    mkdir -p ten hundred no-data/cifar10
    printf 'cat\ndog\n\n' | tee ten/batches.meta.txt >hundred/fine_label_names.txt
    { record '\0' && record '\1'; } >ten/data_batch_1.bin
    record '\1' | tee ten/data_batch_2.bin >ten/test_batch.bin
    record '\7\0' >hundred/train.bin
    tar -czf no-data/cifar10/cifar-10-binary.tar.gz ten
    photo_experiment '{cifar10: {download: false, val_fraction: 0}}'
    [[ $(counts photos.yaml) == "cat:1:0 dog:2:1 (all):3:1" ]]
    "$MAKE_DATA" photos photos count=4 classes=2
    succeeds check photos.yaml dataset.path=photos
    [[ $output == *"3, 32, 32"* ]]
    photo_experiment '{cifar100: {path: hundred, val_fraction: 0}}'
    [[ $(counts photos.yaml) == "cat:1 dog:0 (all):1" ]]
    cut_in_half hundred/train.bin
    exits 3 check photos.yaml
    says "hundred/train.bin does not hold whole records"
}

@test "val and test name folders of their own, and a model is measured there without its photos" {
    "$MAKE_DATA" photos photos count=12 classes=2
    "$MAKE_DATA" photos later count=6 classes=2 seed=1
    "$MAKE_DATA" photos wrapped/test count=4 classes=2 seed=2
    rm -r wrapped/test/class0
    photo_experiment '{image_folder: {path: photos, val: later, image_size: 8}}'
    [[ $(counts photos.yaml dataset.test=wrapped) == "class0:6:3:0 class1:6:3:2 (all):12:6:2" ]]
    succeeds train photos.yaml run_dir=run
    rm -r photos
    succeeds eval run dataset.test=wrapped --json
    holds '.samples == 2 and has("test/accuracy")'
    exits 3 eval run dataset.test=nowhere
    says 'set dataset.test to a folder'
    exits 3 eval run dataset.test=later/class0
    says 'later/class0 has no folder for each class'
}
