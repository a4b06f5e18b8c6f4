import random
import shlex
import shutil
import subprocess

import pytest

from atlaso.binding import matching, shell
from atlaso.binding.programs import programs
from atlaso.errors import BadInput

RUN_IT = [
    "make seed",
    "cd api && DEBUG=1 make seed 2>&1 | tail -5",
    "true; /usr/bin/make  seed",
    "sudo -u app -E make -j4 -C api seed",
    "env -i A=1 timeout -s KILL 60 nice -n 5 make clean seed",
    "bash -c 'make seed'",
    "bash -euo pipefail -lc \"cd api; sh -c 'make seed'\"",
    "(cd api; make seed) &",
    "if true; then make seed; fi",
    "for i in 1 2; do\n  make \\\n  seed\ndone",
    "{ make seed; } > log",
    "echo $(make seed)",
    'echo "done: `make seed`"',
    "out=$(make seed)",
    "diff <(make seed) expected",
    "T=seed; make $T",
    'export RUN="make seed" && $RUN',
    "m''ake \"se\"ed",
    "eval make seed",
    "bash <<'EOF'\nmake seed\nEOF",
    "cat > a <<EOF\n$(make seed)\nEOF",
    "cat > a <<'EOF'\nit's\nEOF\nmake seed",
    "echo $((1 << 2))\nmake seed",
    "ls | xargs -I {} make seed",
    "find . -name Makefile -execdir make seed ;",
    "docker compose exec -T -u app web make seed",
    "uv run --with x make seed",
    "case $1 in a) make seed;; esac",
    "make test\r\nmake seed\r\n",
    r"& C:\tools\MAKE.EXE seed",
    'powershell -NoProfile -Command "make seed"',
    "cmd /c make seed",
]
ONLY_NAME_IT = [
    "make test",
    "make seeds-docs",
    "echo make seed",
    "echo 'a; make seed'",
    'echo "a && make seed"',
    r"echo a\; make seed",
    "git commit -m 'make seed faster'",
    "git commit -m \"$(cat <<'EOF'\nDon't (yet):\nmake seed\n`make seed`\nEOF\n)\"",
    "cat > run.sh <<EOF\nmake seed\nEOF",
    "grep -r 'make seed' docs",
    "ls # then; make seed",
    "make test > seed",
    "make test && echo seed",
    "command -v make seed",
    "cmake seed",
    "steps=(make seed)",
    "bash run.sh -c 'make seed'",
    "python -c 'make seed'",
]


@pytest.mark.parametrize("script", RUN_IT)
def test_a_command_is_found_wherever_a_shell_would_run_it(script):
    assert matching.runs(script, "make seed")


@pytest.mark.parametrize("script", ONLY_NAME_IT)
def test_and_not_where_it_is_only_named(script):
    assert not matching.runs(script, "make seed")


@pytest.mark.parametrize(
    ("command", "stopped", "let_through"),
    [
        ("git push", "git -C api -c a=b push origin", "git stash push"),
        ("git push", "git --no-pager push", "git commit -m push"),
        ("git push --force", "git push origin main --force", "git push --force-with-lease"),
        ("git push * main", "git push -u origin main", "git push origin maintenance"),
        ("git commit --no-verify", "git commit -m x --no-verify", "git commit -m 'no --no-verify'"),
        ("gh pr merge", "gh -R a/b pr merge 7", "gh pr comment --body merge"),
        ("rm -rf", "rm -v -f -r build", "rm -r -- -f"),
        ("rm -rf data", "rm -fr tmp ./data/", "rm -rf database"),
        ("npm install", "npm install --save x", "npm run install"),
        ("pip install", "python3.12 -m pip install x", "pip uninstall x"),
        ("prisma migrate reset", "npx -y prisma migrate reset", "npx prisma migrate dev"),
        ("./scripts/deploy.sh", "bash scripts/deploy.sh prod", "cat scripts/deploy.sh"),
        ("kubectl --context=prod", "kubectl get pods --context prod", "kubectl --context=dev get pods"),
        ("kubectl --context prod", "kubectl --context=prod get pods", "kubectl --context dev get pods"),
        ("sudo", "ls && sudo ls", "echo sudo"),
    ],
)
def test_words_and_options_count_as_the_program_takes_them(command, stopped, let_through):
    assert matching.runs(stopped, command) and not matching.runs(let_through, command)


@pytest.mark.parametrize(
    ("glob", "covered", "free"),
    [
        ("src/generated/**", "src/generated/a/b.ts", "lib/src/generated/b.ts"),
        ("src/generated", "src/generated/b.ts", "src/generated.ts"),
        ("src/*.pb.go", "src/a.pb.go", "src/x/a.pb.go"),
        ("*.lock", "api/uv.lock", "api/lock"),
        ("vendor/", "a/vendor/x.go", "a/vendors/x.go"),
        ("/README.md", "README.md", "docs/README.md"),
        ("**/migrations/*.py", "migrations/1.py", "a/migrations/1.sql"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/[x]/page.tsx"),
    ],
)
def test_a_glob_reads_as_in_gitignore(glob, covered, free):
    assert matching.covers(glob, covered) and not matching.covers(glob, free)


def test_what_cannot_be_matched_is_refused():
    for typed in ("", "a && b", "*", "--force", "make $TARGET", "x" * 301):
        with pytest.raises(BadInput):
            matching.checked_command(typed)
    for typed in ("", "/", "../other/**"):
        with pytest.raises(BadInput):
            matching.checked_glob(typed)
    assert matching.checked_command(" $ make   seed ") == matching.checked_command("`make seed`") == "make seed"
    assert matching.checked_glob(".\\src\\gen\\**") == "/src/gen/**"


def test_any_text_is_read_to_its_end():
    draw = random.Random(1)
    pieces = [*"'\"`\\\n;&|(){}<>#=$ \xa0\x0b", "$(", "<<", "EOF", "$'", "${", "$((", "bash -c ", "a", "cd ", "2>&"]
    for _ in range(3_000):
        script = "".join(draw.choices(pieces, k=draw.randrange(14)))
        assert all(isinstance(program.name, str) for program in programs(script))
    for script in ("$(" * 10_000, "a;" * 500_000):
        with pytest.raises(shell.TooComplex):
            programs(script)
    assert matching.runs("cat > a <<'E'\n" + "some words\n" * 100_000 + "E\nmake seed", "make seed")


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_it_agrees_with_bash_on_what_runs():
    draw = random.Random(2)
    wrappers = [
        lambda inner: f"bash -c {shlex.quote(inner)}",
        lambda inner: f"eval {shlex.quote(inner)}",
        lambda inner: f": {shlex.quote(inner)}",
        lambda inner: f': "$(\n{inner}\n)"',
        lambda inner: f"true && (\n{inner}\n) | cat",
        lambda inner: f": <<'E{len(inner)}'\n{inner}\nE{len(inner)}\n",
        lambda inner: f"bash <<'E{len(inner)}'\n{inner}\nE{len(inner)}\n",
        lambda inner: f"if true; then\n{inner}\nfi",
    ]
    scripts = []
    for number in range(60):
        script = f"A=1 mark {number}"
        for wrap in draw.choices(wrappers, k=3):
            script = wrap(script)
        scripts.append(script)
    whole = 'mark() { echo "$1" >&2; }; export -f mark\n' + "\n".join(scripts)
    ran = subprocess.run(["bash", "-c", whole], capture_output=True, text=True, check=True).stderr.split()
    assert 10 < len(ran) < 50
    assert [str(number) for number, script in enumerate(scripts) if matching.runs(script, f"mark {number}")] == ran
