import subprocess
import sys

import pytest


@pytest.mark.parametrize("command", [[], ["setup"], ["rules", "add"]])
def test_help_shows_no_type_for_a_flag(box, command):
    shown = box.run(*command, "--help").stdout
    assert "--help" in shown and "bool" not in shown


def test_forgetting_a_project_asks_though_the_output_is_piped(box):
    done = box.answer("n", "forget", "--project", "acme/shop")
    assert done.returncode == 1 and "for good?" in done.stderr and not box.data.exists()


def test_a_command_loads_no_module_of_another():
    code = "import sys, atlaso.cli; atlaso.cli.build('mcp'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"atlaso.brain", "atlaso.transfer", "httpx", "rich"} & set(loaded)


def test_a_reader_that_leaves_early_is_no_failure(box):
    command = [sys.executable, "-m", "atlaso", "config", "get"]
    with subprocess.Popen(command, env=box.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
