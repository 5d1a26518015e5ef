"""Random cases about values: YAML, merging, interpolation, overrides and sweeps."""

from collections.abc import Iterator

from hydra_dice import ENV, Dice, block, flow, quoted, split
from hydra_oracle import Case

HYDRA_KEYS = split("""
    job job.name job.name job.config_name job.override_dirname job.num job.id
    job.chdir job.env_set job.env_copy job.config
    overrides overrides.task overrides.hydra overrides.task[0] runtime.choices
    runtime.choices.hydra/launcher runtime.version_base output_subdir sweep.subdir searchpath
    sweeper.params verbose absent job.name.absent
""")
HYDRA_OVERRIDES = split("""
    hydra.job.name=run hydra.job.name=7 hydra.job.chdir=false hydra.output_subdir=null
    hydra.job.config.override_dirname.kv_sep=_ hydra.job.config.override_dirname.item_sep=/
    hydra.job.config.override_dirname.exclude_keys=[a,m.a] hydra/job_logging=disabled
    hydra.run.dir=out hydra.verbose=true +hydra.job.env_set.CASE_SET=1 hydra.job.absent=1
    +hydra.job.name=run hydra.sweep.subdir=job${hydra.job.num}
""")
NUMBER_KEYS = split("0 1 1 0x1 1.0 -0.0 true no 1e20 .inf 2.5")


def random_tree(dice: Dice, leaf, depth: int = 2) -> dict:
    """Mostly, a, b and c are leaves, m and n mappings, and l a list, so that trees merge."""

    def value(key: str) -> object:
        key = dice.choice("aml") if dice.chance(0.06) else key
        if key in "mn" and depth:
            return random_tree(dice, leaf, depth - 1)
        if key == "l" and depth:
            return dice.some(
                lambda: dice.pick(leaf, leaf, lambda: random_tree(dice, leaf, 0)), 0, 3
            )
        return leaf()

    keys = dice.sample("abcmnl", dice.randint(3 * (depth == 2), 3 + depth))
    if dice.chance(0.08):
        keys.append(dice.pick("1", "0", "'2'", "true", "2.5", "1e-7", "a-b", "a.b", "a b", "é"))
    return {key: value(key) for key in keys}


def places(tree: object, path: tuple = ()) -> Iterator[tuple[tuple, object]]:
    if isinstance(tree, dict | list):
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield (inner := (*path, str(key).strip("'"))), child
            yield from places(child, inner)


def plain_leaf(dice: Dice) -> object:
    if dice.chance(0.1):
        return dice.pick("null", "null", "???", dice.yaml_scalar)
    return dice.pick(lambda: dice.randint(0, 9), "a", "m", "word", 0.5, "1e-5", "true", "'1'")


class Interpolations:
    """Writes interpolations that refer into `tree` from a value `depth` levels below its top."""

    def __init__(self, dice: Dice, tree: dict, depth: int = 1) -> None:
        self.dice, self.places, self.depth = dice, list(places(tree)), depth

    def key(self, kind: type = object, *, brackets: bool = True) -> str:
        dice = self.dice
        fitting = [path for path, value in self.places if isinstance(value, kind)]
        path = dice.choice(fitting or [("absent",)])
        if dice.chance(0.04):
            path = (*path[: dice.randint(1, 3)], dice.pick("absent", "0", "-1", "01"))
        text = "".join(f"[{k}]" if brackets and dice.chance(0.15) else f".{k}" for k in path)
        return "." * self.depth * dice.chance(0.25) + text.removeprefix(".")

    def reference(self) -> str:
        dice, key = self.dice, self.key()
        if dice.chance(0.15):
            inner = dice.choice(key.replace("[", ".").replace("]", "").strip(".").split("."))
            inner_text = dice.pick(f"'{inner}'", f"'{inner}'", inner)
            key = key.replace(inner, f"${{oc.select:absent,{inner_text}}}", 1)
        return f"${{{dice.blank()}{key}{dice.blank()}}}"

    def argument(self) -> str:
        dice = self.dice
        nested = (self.one, lambda: f"'{self.text()}'", lambda: f"x{self.one()} y")
        return dice.element(lambda: dice.pick(*nested) if dice.chance(0.2) else dice.word())

    def call(self) -> str:
        dice = self.dice
        key = dice.pick(self.key(brackets=False), f"'{self.key()}'", "absent", "a.absent")
        mapping = self.key(dict, brackets=False)
        variable = dice.choice([*ENV, "CASE_UNSET", "CASE_UNSET"])
        name, *arguments = dice.pick(
            ("oc.env", variable, self.argument),
            ("oc.env", dice.choice(list(ENV))),
            ("oc.select", key, self.argument),
            ("oc.select", "absent", self.argument),
            ("oc.select", key),
            ("oc.decode", lambda: dice.pick(f"${{oc.env:{variable},null}}", self.argument)),
            ("oc.decode", lambda: quoted(dice.blank() + self.argument() + dice.blank())),
            ("oc.create", lambda: dice.pick(f"[{self.argument()}]", f"{{a:{self.argument()}}}")),
            ("oc.create", lambda: dice.pick(f"${{{mapping}}}", "'{a: 1e3, b: [no]}'", "a", "null")),
            ("oc.deprecated", self.key(brackets=False), *["'use $NEW_KEY'"] * dice.chance(0.3)),
            (dice.pick("oc.dict.keys", "oc.dict.values"), mapping),
            ("now", dice.pick("fixed", "100%%", "'a b'")),
            ("hydra", quoted(dice.choice(HYDRA_KEYS))),
        )
        if dice.chance(0.03):
            name = name.replace("oc", "${oc.select:absent,oc}")
        return dice.joined([dice.pick(each) for each in arguments], f"${{{name}:", "}")

    def one(self) -> str:
        return self.dice.pick(self.reference, self.call)

    def text(self) -> str:
        literals = split(r"x _ / ~a~ \ \\ \${a} \\\${a} $ { } : ??? \n é")
        parts = self.dice.some(lambda: self.dice.pick(self.one, self.dice.choice(literals)), 1, 3)
        return "".join(parts)

    def value(self) -> str:
        return self.dice.pick(self.one, self.one, self.text)


def interpolation_case(dice: Dice) -> Case:
    """Each new value may refer to those before it, wherever it lies in the file."""
    tree = random_tree(dice, lambda: plain_leaf(dice))
    for name in "uvw"[: dice.randint(1, 3)]:
        depth = dice.pick(1, 1, 2)
        value = quoted(Interpolations(dice, tree, depth).value())
        entry = {name: value if depth == 1 else dice.pick({"a": value}, [value])}
        tree = entry | tree if dice.chance(0.3) else tree | entry
        if depth == 1 and dice.chance(0.25):
            inside = f"{name}.{dice.pick('a', '0')}"
            forms = [
                f"${{oc.select:{inside},none}}",
                f"${{oc.select:{name},none}}",
                f"<${{{name}}}>",
            ]
            tree[name * 2] = quoted(dice.pick(*forms * 2, f"${{{inside}}}"))
    overrides = [value_override(dice, tree)] * dice.chance(0.15)
    return Case({"main.yaml": block(tree)}, overrides, ENV)


def cast(dice: Dice) -> str:
    numbers = split("1 -2 2.7 1e3 '3' '~4~' '1_0' '1.5' true inf 0 '' nan 010")
    name = dice.pick("int", "float", "str", "bool")
    words = split("true 'False' 0 2.5 null '' yes") if name == "bool" else numbers
    value = dice.element(lambda: dice.word() if name == "str" else dice.choice(words), 1)
    return f"{name}{dice.blank()}({dice.pick('', '', 'value=')}{value})"


def sortable(dice: Dice) -> list[str]:
    words = dice.pick("3 1 2.5 -1 1.0 true 10", "b a B ab a1 _", "[2] [1,3] [1] []", "'b' 'a' c")
    return dice.some(lambda: dice.choice(words.split()), 1, 3)


def override_value(dice: Dice, tree: dict) -> str:
    def leaf() -> str:
        if dice.chance(0.8):
            return dice.word()
        interpolations = Interpolations(dice, tree)
        return dice.pick(
            lambda: cast(dice),
            lambda: dice.joined(sortable(dice), "sort([", dice.pick("])", "],reverse=true)")),
            lambda: f"${{{interpolations.key()}}}",
            lambda: quoted(interpolations.value()),
        )

    return dice.blank() + dice.element(leaf) + dice.blank() if dice.chance(0.97) else ""


def value_override(dice: Dice, tree: dict) -> str:
    path, old = dice.choice(list(places(tree)))
    prefix = dice.pick("", "", "", "+", "+", "++", "++", "~")
    if dice.chance({"+": 0.8, "++": 0.5}.get(prefix, 0.06)):
        path = (*path[: dice.randint(0, 3)], *dice.some(lambda: dice.choice("aamx0"), 1, 2))
    key = prefix + ".".join(path)
    if prefix == "~":
        return key + dice.pick("", "", "=" + flow(old).strip('"'), "=1", "=null")
    if isinstance(old, dict) and dice.chance(0.6):
        return f"{key}={{{dice.choice([*old, 'x'])}:{override_value(dice, tree)}}}"
    return f"{key}={override_value(dice, tree)}"


def override_case(dice: Dice) -> Case:
    tree = random_tree(dice, lambda: plain_leaf(dice))
    overrides = dice.some(lambda: value_override(dice, tree), 1, 2)
    return Case({"main.yaml": block(tree)}, overrides, ENV)


def hydra_case(dice: Dice) -> Case:
    """The `hydra:` block, and what `${hydra:...}` reads from it."""
    tree = {"a": 1, "m": {"a": "x"}}
    overrides = dice.some(lambda: value_override(dice, tree), 0, 2)
    overrides += dice.some(lambda: dice.choice(HYDRA_OVERRIDES), 0, 2)
    dice.shuffle(overrides)
    keys = dice.sample(HYDRA_KEYS, 3)
    tree |= {f"read{i}": quoted(f"${{hydra:'{key}'}}") for i, key in enumerate(keys)}
    if dice.chance(0.4):
        name = dice.pick("n", 5, "true", "${a}", "${m.a}_${hydra.job.config_name}", "${.chdir}x")
        tree["hydra"] = {"job": {"name": name}, "run": {"dir": "out/${hydra.job.name}"}}
    return Case({"main.yaml": block(tree)}, overrides, ENV, multirun=dice.chance(0.25))


def merge_case(dice: Dice) -> Case:
    """Configs over one another, in which references stand in for containers."""
    fixed = {"map": {"a": 1, "m": {"b": 2}, "r": "'${.a}'"}, "list": [1, {"a": 2}], "one": 1}
    references = split("""
        ${map} ${map} ${map.m} ${list} ${one} ${oc.select:map} ${oc.create:{a:1}}
        ${oc.dict.keys:map} ${oc.decode:'{a:1}'} ${oc.select:absent,null} ${oc.dict.values:map}
    """)

    def leaf() -> object:
        special = dice.pick("???", "null", quoted(dice.choice(references)))
        return special if dice.chance(0.4) else dice.randint(0, 9)

    def layer() -> dict:
        tree = random_tree(dice, leaf)
        return tree | {key: leaf() for key in "mnl" if dice.chance(0.25)}

    layers = {"first": fixed | layer(), "second": layer(), "main": layer()}
    files = {f"{name}.yaml": block(tree) for name, tree in layers.items()}
    order = dice.sample(["first", "second", "_self_"], 3)
    files["main.yaml"] = f"defaults: {flow(order)}\n" + files["main.yaml"]
    known = layers["main"] | {"m": fixed["map"], "l": fixed["list"]} | fixed
    return Case(files, dice.some(lambda: value_override(dice, known), 0, 2), ENV)


def yaml_case(dice: Dice) -> Case:
    def mapping() -> str:
        keys = dice.sample(["a", "b", "c", "d", dice.yaml_scalar()], dice.randint(0, 3))
        return ", ".join(f"{key} : {dice.yaml_scalar()}" for key in keys)

    pieces = [
        *[f"s{i}: {dice.yaml_scalar()}" for i in range(4)],
        f"keys: {{{mapping()}}}",
        f"merged: {{<<: {dice.pick('*x', '[*x, *y]', '[*y, *x]', '{e: 1}')}, {mapping()}}}",
        f"late:\n  b: 0\n  <<: *y\n  {dice.pick('<<', 'c', quoted('<<'))}: *x",
        "alias: [*x, *z, &w {<<: *y}, *w]",
        f"text: {dice.pick('|', '>', '|-', '>+')}\n  one\n   ${{z}}\n\n  two\n",
        "folded: a\n  b # note",
        "empty:",
        f"? {dice.yaml_scalar()}\n: [{dice.yaml_scalar()}, a: 1]",
        f"numbers: {{{', '.join(f'{key}: {key}' for key in dice.sample(NUMBER_KEYS, 3))}}}",
        "shown: '${x}, ${y} and ${z}'",
    ]
    anchors = [f"x: &x {{{mapping()}}}", f"y: &y {{{mapping()}}}", f"z: &z {dice.yaml_scalar()}"]
    text = "\n".join(anchors + dice.sample(pieces, 4)) + "\n"
    text = dice.pick("", "", "", "---\n", "\ufeff") + text.replace("\n", dice.pick("\n", "\r\n"))
    return Case({"main.yaml": text}, ["++x.a=changed"] * dice.chance(0.3))


def sweep(dice: Dice, depth: int = 2) -> str:
    def numbers() -> str:
        ranges = (
            "3 1,4 0,5,2 3,0,-1 5,0,-2 0,1,0.4 0.1,0.4,0.1 1,0,-0.5 2.5 stop=2,start=0 2,step=1"
        )
        return f"range({dice.choice(ranges.split())})"

    def number() -> object:
        return dice.pick(*split("0 1 2 -1 3 0.7 1.5 -0.5 1e0 true int(2.5)"))

    def elements() -> str:
        return dice.joined(dice.some(lambda: dice.element(dice.word, 1), 2, 2))

    def inner() -> str:
        return dice.pick(numbers, dice.joined(sortable(dice)), lambda: sweep(dice, depth - 1))

    if not depth:
        return numbers()
    return dice.pick(
        elements,
        elements,
        numbers,
        lambda: f"choice({dice.pick(elements, dice.word)})",
        lambda: f"range({dice.joined(dice.some(number, 1, 3))})",
        lambda: f"sort({dice.pick('', '', 'sweep=')}{inner()}{dice.pick('', ',reverse=true')})",
        lambda: f"tag({dice.pick('', 'log,', 'a,b,')}{dice.pick(numbers, f'choice({inner()})')})",
        lambda: f"{dice.pick('int', 'float', 'str', 'bool')}({inner()})",
    )


def sweep_case(dice: Dice) -> Case:
    tree = {"a": 1, "b": "x", "m": {"a": 2}}
    key = dice.pick("a", "b", "m.a", "+x", "++a")
    overrides = dice.some(lambda: value_override(dice, tree), 0, 1)
    if dice.chance(0.25):
        params = {key: quoted(sweep(dice)), "b": dice.pick("'1,2'", 3, "null", "'${a}'", [1, "a"])}
        tree["hydra"] = {"sweeper": {"params": params}}
    else:
        overrides.insert(dice.randint(0, len(overrides)), f"{key}={sweep(dice)}")
    if dice.chance(0.4):
        overrides += dice.some(lambda: dice.choice(HYDRA_OVERRIDES), 0, 1)
        key = dice.pick(dice.choice(HYDRA_KEYS), "job.override_dirname")
        tree["job"] = quoted(f"${{hydra:'{key}'}}")
    return Case({"main.yaml": block(tree)}, overrides, ENV, multirun=True)


GRAMMAR_TREE = {"a": 1, "b": "a", "m": {"a": "x", "b": 2.5}, "l": [3, {"a": 4}]}


def mutated_override_case(dice: Dice) -> Case:
    multirun = dice.chance(0.1)
    text = f"a={sweep(dice)}" if multirun else value_override(dice, GRAMMAR_TREE)
    text = dice.pick(dice.mutated(text), "++x=" + dice.mutated(text.partition("=")[2]))
    return Case({"main.yaml": block(GRAMMAR_TREE)}, [text], ENV, multirun)


def mutated_interpolation_case(dice: Dice) -> Case:
    text = dice.mutated(Interpolations(dice, GRAMMAR_TREE).value())
    return Case({"main.yaml": block(GRAMMAR_TREE | {"x": quoted(text)})}, env=ENV)
