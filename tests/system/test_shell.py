from hypothesis import given
from hypothesis import strategies as st

from atlaso.system import shell

words = st.lists(st.text("ab é注'’\"$&;`(), @%", min_size=1, max_size=8), min_size=1, max_size=4)


@given(words)
def test_a_command_is_read_back_as_it_was_written(command):
    assert shell.split(shell.join(command)) == command
    assert shell.split_powershell(shell.join_for_powershell(command)) == command


def test_only_a_program_that_needs_quotes_needs_powershell():
    assert shell.join_for_powershell(["C:/Zoë/hook.exe", "cursor"]) == "C:/Zoë/hook.exe cursor"
    quoted = shell.join_for_powershell(["C:/O'Neil $x/hook.exe", "cursor"])
    assert (quoted, shell.needs_powershell(quoted)) == ("& 'C:/O''Neil $x/hook.exe' cursor", True)
