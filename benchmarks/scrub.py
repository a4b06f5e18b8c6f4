"""Secrets caught, look-alikes kept, and what scrubbing costs.

Usage: python -m benchmarks.scrub [--failures] [BATCH...]

Each line of data/scrub/*.txt is a case. `⟦slot⟧` is a secret and `⟨slot⟩` a harmless value, both drawn at run time so
that no file holds anything shaped like a secret. `⏎` is a line break. A case without a secret must come back unchanged.
"""

import base64
import random
import re
import string
import subprocess
import sys
import sysconfig
import time
import timeit
import uuid
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from atlaso.scrubbing.scrubber import scrub, scrub_to

DATA = Path(__file__).parent / "data/scrub"
ALPHABETS = {
    "alnum": string.ascii_letters + string.digits,
    "safe": string.ascii_letters + string.digits + "-_",
    "base": string.ascii_letters + string.digits + "+/",
    "lower": string.ascii_lowercase + string.digits,
    "upper": string.ascii_uppercase + string.digits,
    "letters": string.ascii_letters,
    "small": string.ascii_lowercase,
    "hex": "0123456789abcdef",
    "digits": string.digits,
}
WORDS = ("walrus", "copper", "lantern", "meadow", "pickle", "harbor", "falcon", "ginger", "summit", "noodle", "zephyr")
PROMPTS = {
    "plain": "The checkout page renders twice when the cart is empty. Find out why in src/components/CartSummary.tsx, "
    "fix it without changing the public props, and add a regression test beside the existing ones.",
    "about secrets": "Move the auth middleware so that the refresh token is checked first, and read the API key from "
    "the environment. The password reset page at https://example.test/reset should keep working as before.",
}
HOSTILE_UNITS = (
    *("a", "a=", "A1b2", "token ", "password: ", "password=a1 ", "pw='", 'key":"', "key.", "password is x1 ", "密码是"),
    *(
        "pw insert into t (pw) values ((",
        "kind: Secret\ndata:\n",
        "MIIabcIBAAK",
        "hooks.slack.com/a/",
        "secret -",
        "_AUTH=ad",
        "pw>",
    ),
    *("'-a', ", "- -a\n", "a@b.c / ", "pw=${a:-", "secrets set a=", "x://a:b/@"),
    *("x-a: ", "connect(a,", "passw).", "log as a ", "AUTH ", "backup code ", "пароль a1 ", "pw={"),
    *("login admin and a1b2c3! ", "login(a,", "password\n", "abcd ", "password=a b ", "net use \\a ", " -u a -p "),
    *("x://a:", "a:b@", "eyJ.", "eyJ-", "sk-", "00-", "curl -u ", "mysql ", "login -p ", "echo a|", "cookie: a="),
    *("-----BEGIN ", "BEGIN PRIVATE KEY ", "END PRIVATE KEY ", "<private>", "<private ", "pw,a\n", "pw: |\n ", " "),
)


class Case(NamedTuple):
    template: str
    text: str
    secrets: list[str]


def draw(slot: str, rng: random.Random) -> str:
    word = rng.choice(WORDS)
    if sized := re.fullmatch(r"([a-z]+)(\d+)", slot):
        return "".join(rng.choices(ALPHABETS[sized[1]], k=int(sized[2])))
    if slot == "groups":
        return " ".join(draw("small4", rng) for _ in range(4))
    if slot == "three":
        return " ".join(rng.sample(WORDS, 3))
    return {
        "word": word + rng.choice(WORDS),
        "weak": f"{word}{rng.randint(1, 2030)}",
        "pw": f"{word.title()}{rng.choice('!#%*@$^-_')}{rng.randint(10, 9999)}{rng.choice(['', '!', 'xQ', 'z'])}",
        "leet": word.title().replace("a", "@").replace("o", "0").replace("e", "3") + f"{rng.randint(1, 99)}!",
        "noise": "k" + "".join(rng.choices(ALPHABETS["alnum"] + "!#%*^+-_@", k=14)) + "7",
        "phrase": " ".join(rng.sample(WORDS, 4)),
        "dashed": "-".join(rng.sample(WORDS, 4)),
        "uuid": str(uuid.UUID(bytes=rng.randbytes(16), version=4)),
        "encoded": base64.b64encode(f"deploy:{word}{rng.randint(100, 999)}".encode()).decode(),
        "private": "PRIVATE",
    }[slot]


def cases(batch: str = "*", seeds: range = range(5)) -> Iterator[Case]:
    for path in sorted(DATA.glob(f"{batch}.txt")):
        for template in path.read_text(encoding="utf-8").splitlines():
            for seed in seeds if template else ():
                rng = random.Random(f"{seed}{template}")
                parts = re.split(r"([⟦⟨]\w+[⟧⟩])", template.replace("⏎", "\n"))
                drawn = [draw(part[1:-1], rng) if place % 2 else part for place, part in enumerate(parts)]
                secrets = [value for part, value in zip(parts, drawn, strict=True) if part.startswith("⟦")]
                yield Case(template, "".join(drawn), secrets)


def holds(case: Case) -> bool:
    """No eight characters in a row of a secret are left; a case without one is untouched."""
    scrubbed = scrub(case.text)
    pieces = [secret[at : at + 8] for secret in case.secrets for at in range(max(1, len(secret) - 7))]
    return not any(piece in scrubbed for piece in pieces) if case.secrets else scrubbed == case.text


def quality(batch: str = "*") -> tuple[float, float]:
    """The share of secrets caught, and of look-alikes kept."""
    drawn = list(cases(batch))
    return mean(holds(case) for case in drawn if case.secrets), mean(holds(case) for case in drawn if not case.secrets)


def changed_in_real_code() -> tuple[list[tuple[str, str]], int]:
    """Python's standard library holds next to no secrets, so a line that changes is a false alarm."""
    library = Path(sysconfig.get_path("stdlib"))
    paths = [path for pattern in ("*.py", "[a-h]*/*.py", "[l-r]*/*.py", "u*/*.py") for path in library.glob(pattern)]
    lines = [line for path in paths for line in path.read_text(errors="replace").splitlines() if line.strip()]
    return [(line, scrubbed) for line in lines if (scrubbed := scrub(line)) != line], len(lines)


def cpu_seconds(text: str, limit: int = 0, number: int = 1) -> float:
    job = (lambda: scrub_to(text, limit)) if limit else (lambda: scrub(text))
    return min(timeit.repeat(job, timer=time.process_time, number=number, repeat=3)) / number


def cold_seconds(text: str) -> float:
    """Import and first call in a new interpreter that has loaded what every hook loads anyway."""
    program = (
        "import json, sys, time, typing; sys.path.insert(0, sys.argv[1]); import atlaso; start = time.process_time()\n"
        "from atlaso.capture import scrub; scrub(sys.argv[2]); print(time.process_time() - start)"
    )
    command = [sys.executable, "-I", "-S", "-c", program, str(Path(__file__).parents[1]), text]
    return median(float(subprocess.check_output(command)) for _ in range(9))


def print_costs() -> None:
    for name, prompt in PROMPTS.items():
        cold, warm = cold_seconds(prompt), cpu_seconds(prompt, number=500)
        print(f"{name} prompt, {len(prompt)} characters: cold {cold * 1e3:.1f} ms, warm {warm * 1e3:.3f} ms")
    line = " ".join(case.text for case in cases(seeds=range(8))).replace("\n", " ")[:256_000]
    print(f"the cases on one line of {len(line) // 1000} KB: {cpu_seconds(line):.2f} s")
    sizes = (25_600, 256_000)
    times = {unit: [cpu_seconds(unit * (size // len(unit))) for size in sizes] for unit in HOSTILE_UNITS}
    slowest = max(times, key=lambda unit: times[unit][1])
    growth = max(large / max(small, 0.002) for small, large in times.values())
    print(f"256 KB of {slowest!r}, the slowest: {times[slowest][1]:.2f} s; at most {growth:.1f}x for 10x the size")
    huge = {unit: cpu_seconds(unit * (10_000_000 // len(unit)), 16_000) for unit in (PROMPTS["plain"], *HOSTILE_UNITS)}
    slowest = max(huge, key=huge.__getitem__)
    print(f"10 MB cut to 16,000: median {median(huge.values()):.3f} s, slowest {huge[slowest]:.3f} s ({slowest!r})")


def main(arguments: list[str]) -> None:
    chosen = [argument for argument in arguments if argument != "--failures"]
    for batch in chosen or sorted((path.stem for path in DATA.glob("*.txt")), key=int):
        kinds = [bool(case.secrets) for case in cases(batch, range(1))]
        caught, kept = quality(batch)
        print(f"{batch}: caught {caught:.3f} of {sum(kinds)} kinds, kept {kept:.3f} of {kinds.count(False)} kinds")
        if "--failures" in arguments:
            for case in {case.template: case for case in cases(batch) if not holds(case)}.values():
                print(f"  {'leaked' if case.secrets else 'damaged'} {case.text!r} -> {scrub(case.text)!r}")
    if not chosen:
        changed, total = changed_in_real_code()
        print(f"standard library: {len(changed)} of {total} lines changed")
        print_costs()


if __name__ == "__main__":
    main(sys.argv[1:])
