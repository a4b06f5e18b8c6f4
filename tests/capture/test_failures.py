import pytest
from hypothesis import given
from hypothesis import strategies as st

from atlaso.language import commands
from atlaso.language.failures import MAX_LINE, explanation, has_failed, signature

JEST = """FAIL src/cart.test.js
  ● cart › adds VAT

    expect(received).toBe(expected) // Object.is equality

    Expected: 120
    Received: 100

      at Object.<anonymous> (src/cart.test.js:7:19)

Test Suites: 1 failed, 1 total
Tests:       1 failed, 3 passed, 4 total
Time:        0.4 s
Ran all test suites."""
PYTHON = "Traceback (most recent call last):\n  File a.py, line 1\nModuleNotFoundError: No module named 'shop'"


@pytest.mark.parametrize(
    ("output", "line"),
    [
        (JEST, "● cart › adds VAT: Expected: 120 Received: 100"),
        (
            "E   OSError: rates are stale\nFAILED t.py::test_x - OSError: ra...",
            "FAILED t.py::test_x - OSError: rates are stale",
        ),
        (PYTHON, "ModuleNotFoundError: No module named 'shop'"),
        (
            "E   KeyError: 'a'\nFAILED t.py::test_x - KeyError: 'a'\n1 failed in 0.1s",
            "FAILED t.py::test_x - KeyError: 'a'",
        ),
        ("--- FAIL: TestCart (0.00s)\n    cart_test.go:9: got 1\nFAIL\nexit status 1", "cart_test.go:9: got 1"),
        ("error[E0425]: cannot find value `x`\n --> a.rs:1\nerror: could not compile `a`", "error[E0425]: cannot find"),
        ("a.ts(3,1): error TS2304: Cannot find name 'x'.\n\nFound 1 error.", "a.ts(3,1): error TS2304"),
        ('npm error Missing script: "test"\nnpm error A complete log of this run is in', "npm error Missing script"),
        ("\x1b[31msh: 1: vite: not found\x1b[0m\nmake: *** [Makefile:2: dev] Error 127", "sh: 1: vite: not found"),
    ],
)
def test_the_line_that_explains_a_failure_is_found(output, line):
    assert line in explanation(output)


@pytest.mark.parametrize(
    ("command", "code", "output", "failed"),
    [
        ("grep -rn 'a|b' src", 1, "", False),
        ("cd src && rg todo", 1, "", False),
        ("pytest | grep FAILED", 1, "", False),
        ("git diff --exit-code", 1, "-error: old", False),
        ("grep x missing.txt", 2, "grep: missing.txt: No such file or directory", True),
        ("npx jest 2>&1 | tail -20", 0, JEST, True),
        ("python a.py || true", 0, PYTHON, True),
        ("pytest | tail -3", 0, "212 passed, 0 failed", False),
        ("npx jest | tail", 0, "Error: logged on purpose\nTests: 4 passed, 4 total", False),
        ("node report.js 2>&1", 0, "3 errors were repaired", False),
        ("go test ./... | tail -2", 0, "ok  \tshop/b\nFAIL", True),
        ("cat ci.log | tail", 0, JEST, False),
        ("make", 2, "", True),
    ],
)
def test_a_commands_status_is_read_together_with_its_output(command, code, output, failed):
    assert has_failed(command, bool(code), code, output) == failed


@pytest.mark.parametrize(
    ("one", "same", "other"),
    [
        ("bash: line 1: pnpm: command not found", "/bin/sh: 1: pnpm: not found", "zsh: command not found: bun"),
        (
            "Cannot find module '@/db' from 'a/b.js'",
            "Cannot find module '@/db' from 'c/d.js'",
            "Cannot find module 'zod' from 'c/d.js'",
        ),
        (
            "FAILED a/t.py::test_a - KeyError: 'attempt'",
            "KeyError: 'attempt'",
            "FAILED a/t.py::test_a - KeyError: 'user'",
        ),
        (
            "src/a.ts(3,1): error TS2304: Cannot find name 'vi'.",
            "b.ts(90,4): error TS2304: Cannot find name 'vi'.",
            "b.ts(9,4): error TS2304: Cannot find name 'jest'.",
        ),
        (
            "Error: listen EADDRINUSE: address in use :::3000",
            "Error: listen EADDRINUSE: address in use :::3001",
            "Error: connect ECONNREFUSED ::1:3000",
        ),
    ],
)
def test_a_signature_outlasts_paths_numbers_and_test_names(one, same, other):
    assert "" != signature(one) == signature(same) != signature(other)


@pytest.mark.parametrize(
    "line", ["FAILED t.py::test_a - assert 1 == 2", explanation(JEST), "Command failed with exit code 1"]
)
def test_a_line_that_any_failure_could_have_has_no_signature(line):
    assert signature(line) == ""


@pytest.mark.parametrize(
    ("command", "purpose", "general"),
    [
        ("uv run pytest tests/a.py::test_b -q", "test", "uv run pytest -q"),
        ("cd web && CI=1 pnpm run test:unit -- src/a.test.ts", "test", "cd web && CI=1 pnpm run test:unit"),
        ("go test ./... -run TestCart", "test", "go test ./..."),
        ("./gradlew assemble", "build", "./gradlew assemble"),
        ("scripts/check", "lint", "scripts/check"),
        ("pytest -c ci/pytest.ini tests/a.py", "test", "pytest -c ci/pytest.ini"),
        (
            "docker compose exec web python manage.py test shop.tests",
            "test",
            "docker compose exec web python manage.py test",
        ),
        ("npm run dev", "run", "npm run dev"),
        ("npm install left-pad", None, "npm install left-pad"),
        ("test -f a", None, "test -f a"),
    ],
)
def test_what_a_command_is_for(command, purpose, general):
    assert (commands.purpose(command), commands.general(command)) == (purpose, general)


@given(st.text(), st.text())
def test_any_command_and_output_can_be_read(command, output):
    assert has_failed(f"{command}; make", True, 2, output)
    assert len(signature(explanation(output))) <= 2 * MAX_LINE and len(explanation(output)) <= MAX_LINE
