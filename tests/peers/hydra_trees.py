"""Random trees of config groups and defaults lists, with overrides of their groups."""

from hydra_dice import Dice, block, quoted
from hydra_oracle import Case

# A config includes only the groups after its own, so there is no cycle.
GROUPS = ["exp", "net", "net/head", "db", "db/engine", "db/engine/disk", "opt"]
OPTIONS = ["a", "b", "c.1"]
PACKAGES = ["p", "p.q", "db", "_global_", "_global_.p", "_here_", "", "_group_", "_group_.p"]
ODD_PACKAGES = ["_name_", "p._group_", "p._global_.q", "_group_._group_", "p._here_", "p:q", "1"]


class Tree:
    """Writes each config when it is first named."""

    def __init__(self, dice: Dice) -> None:
        self.dice = dice
        self.files: dict[str, str] = {}
        self.listed: list[tuple[str, str]] = []  # a group, and a guess at its override's key
        self.extra_root = dice.chance(0.12)

    def package(self) -> str:
        return self.dice.choice(ODD_PACKAGES if self.dice.chance(0.1) else PACKAGES)

    def option(self, group: str, package: str) -> str:
        name = self.dice.choice(OPTIONS) if self.dice.chance(0.95) else "sub/a"
        self.config(f"{group}/{name}", group, package)
        return name + ".yaml" * self.dice.chance(0.04)

    def choice(self, group: str, package: str) -> str:
        """What follows the colon."""
        dice, roll = self.dice, self.dice.random()
        if roll < 0.06:
            return "null"
        if roll < 0.08:
            return "???"
        if roll < 0.18:
            return dice.joined(dice.some(lambda: self.option(group, package), 0, 2), "[", "]")
        if roll < 0.3 and self.listed:
            for name in OPTIONS:
                self.config(f"{group}/{name}", group, package, plain=dice.chance(0.7))
            key = dice.choice(self.listed)[1]
            forms = [f"${{{key}}}", f"${{[{key}]}}.yaml", f"${{oc.select:'{key}',a}}"]
            return quoted(dice.choice([*forms, "${oc.env:CASE_UNSET,b}"]))
        return self.option(group, package)

    def entry(self, owner: str, owner_package: str) -> str | None:
        dice = self.dice
        later = GROUPS[GROUPS.index(owner) + 1 :] if owner else GROUPS
        fresh = [group for group in later if all(group != other for other, _ in self.listed)]
        if not (later := fresh if dice.chance(0.85) else later):
            return None
        group = dice.choice(later)
        relative = (not owner or group.startswith(owner + "/")) and dice.chance(0.85)
        written = group.removeprefix(owner + "/") if relative else "/" + group
        own = self.package() if dice.chance(0.25) else None
        at = "" if own is None else "@" + own
        package = place(owner_package, written.strip("/") if own is None else own, group)
        if dice.chance(0.15):
            return f"{written}/{self.choice(group, package).strip(chr(34) + '[]') or 'a'}{at}"
        optional = dice.chance(0.15)
        choice = "absent" if optional and dice.chance(0.5) else self.choice(group, package)
        usual = package == group.replace("/", ".")
        self.listed.append((group, group if usual else f"{group}@{package or '_global_'}"))
        return f"{'optional ' * optional}{written}{at}: {choice}"

    def defaults(self, group: str, package: str) -> list[str]:
        dice, known = self.dice, len(self.listed)
        count = dice.pick(0, 0, 0, 1, 1, 2) if group else dice.randint(1, 4)
        entries = [entry for _ in range(count) if (entry := self.entry(group, package))]
        if dice.chance(0.15):
            base = f"base{len(self.files)}"
            self.config(f"{group}/{base}".lstrip("/"), group, package)
            at = "@" + self.package() if dice.chance(0.3) else ""
            entries.insert(dice.randint(0, len(entries)), base + at)
        if self.listed and dice.chance(0.25 if known or not group else 0):
            other, key = dice.choice(self.listed)
            at = "@_global_." + key.partition("@")[2] if "@" in key else ""
            at = at or ("@_group_" if package and dice.chance(0.9) else "")
            if GROUPS.index(other) > (GROUPS.index(group) if group else -1):
                keywords = dice.pick(*["override"] * 6, "override optional", "override ", "overide")
                entries.append(f"{keywords} /{other}{at}: {self.choice(other, other)}")
        if entries and dice.chance(0.06):
            entries.insert(0, dice.choice(entries))
        if dice.chance(0.06):
            entries = entries[: dice.pick(0, 9)]
            entries.append("override /hydra/job_logging@_group_: disabled")
        if dice.chance(0.6 if entries else 0.05):
            entries.insert(dice.randint(0, len(entries)), "_self_")
        if dice.chance(0.03):
            dice.shuffle(entries)
        return entries

    def header(self, package: str) -> str:
        line = self.dice.pick(*["# @package "] * 6, "#@package  ", "\n # @package ", "## @package ")
        before = self.dice.pick(*[""] * 12, "# A note.\n", "# @other thing\n", "# @todo\n")
        return f"{before}{line}{package or '_global_'}{' # why' * self.dice.chance(0.02)}\n"

    def config(self, name: str, group: str, package: str, *, plain: bool = False) -> None:
        dice, path = self.dice, name + ".yaml"
        if path in self.files or f"more/{path}" in self.files:
            return
        if self.extra_root and group and dice.chance(0.5):
            path = "more/" + path
        if group and dice.chance(0.01):
            path = path.replace(".yaml", ".yml")
        self.files[path] = text = ""
        if dice.chance(0.8 if group == "exp" else 0.15 if group else 0.04):
            header = "_global_" if group == "exp" else self.package()
            text, package = self.header(header), place("", header, "_group_")
        if group and dice.chance(0.02):
            self.files[path] = text + dice.pick("", "- 1\n- [2]\n", "[]\n", "word\n", "null\n")
            return
        if entries := [] if plain or "sub/" in name else self.defaults(group, package):
            text += "defaults:\n" + "".join(f"  - {entry}\n" for entry in entries)
        body = {"last": name, dice.pick("x", "y", "z"): len(self.files)}
        if dice.chance(0.15):
            body[dice.pick("db", "net", "p")] = dice.pick({"x": 0}, {"w": 1}, "null", "???", 5)
        if dice.chance(0.03):
            body["hydra"] = dice.pick({"job": {"name": "x"}}, {"searchpath": []}, {"rnu": 1})
        self.files[path] = text + block(body)

    def override(self, *, sweeps: bool) -> str:
        dice = self.dice
        adds = not self.listed or dice.chance(0.3)
        group, key = (dice.choice(GROUPS),) * 2 if adds else dice.choice(self.listed)
        if adds and dice.chance(0.4):
            key += "@" + self.package()
        if not adds and dice.chance(0.2):
            return f"~{key}" + dice.pick("", "", "", "=a", "=null", "=[a]")
        options = dice.some(lambda: self.option(group, group.replace("/", ".")), 2, 2)
        values = [*options * 6, dice.joined(options, "[", "]"), "[]", "{x:1}", "null", "'a'"]
        if sweeps:
            values = [",".join(options), "glob(*)", "glob([a,c*],exclude=b)", "glob(*,a)"] * 4
            values += [f"[{options[0]}],[{options[1]}]", "glob('[!a]*')", "glob(?)", *options]
        return f"{dice.pick(*['+'] * 19, '++') if adds else ''}{key}={dice.choice(values)}"


def place(outer: str, package: str, group: str) -> str:
    """Roughly where Hydra puts a config, which is enough to name most of them in overrides."""
    if "_group_" in package:
        package = "_global_." + package.replace("_group_", group)
    whole = f"{outer}.{package.replace('_here_', '')}".rpartition("_global_")[2]
    return whole.strip(".").replace("/", ".")


def groups_case(dice: Dice, *, multirun: bool = False) -> Case:
    tree = Tree(dice)
    name = "main" if dice.chance(0.94) else "exp/main"
    tree.config(name, name.rpartition("/")[0], name.rpartition("/")[0])
    primary = next(iter(tree.files))
    overrides = dice.some(lambda: tree.override(sweeps=False), 0, 1 if multirun else 2)
    if multirun:
        overrides.append(tree.override(sweeps=True))
    if tree.extra_root and dice.chance(0.5):
        tree.files[primary] += "hydra: {searchpath: ['file://more']}\n"
    elif tree.extra_root:
        overrides.append("hydra.searchpath=[more]")
    if tree.listed and dice.chance(0.3):
        key = dice.pick("." + dice.choice(tree.listed)[1], "")
        tree.files[primary] += f"chosen: ${{hydra:runtime.choices{key}}}\n"
    return Case(tree.files, overrides, multirun=multirun, config_name=name)
