import pytest


@pytest.mark.parametrize("command", [[], ["setup"], ["rules", "add"]])
def test_help_shows_no_type_for_a_flag(box, command):
    shown = box.run(*command, "--help").stdout
    assert "--help" in shown and "bool" not in shown


def test_forgetting_a_project_asks_though_the_output_is_piped(box):
    done = box.answer("n", "forget", "--project", "acme/shop")
    assert done.returncode == 1 and "for good?" in done.stderr and not box.data.exists()
