import os
import threading

import pytest

from atlaso.errors import StorageError
from atlaso.system import files, paths


def test_a_file_is_replaced_though_a_reader_has_it_open_for_a_while(tmp_path):
    file = tmp_path / "Zoë Dev" / "auth.json"
    files.write(str(file), "old\n")
    reader = file.open("rb")
    (closing := threading.Timer(0.2, reader.close)).start()
    files.write(str(file), ["né", "w\n"])
    closing.join()
    assert (os.listdir(file.parent), file.read_bytes()) == (["auth.json"], "néw\n".encode())


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    def lines():
        yield "new"
        raise OSError(28, "No space left on device")

    files.write(file := str(tmp_path / "export"), b"old")
    with pytest.raises(StorageError, match="No space"):
        files.write(file, lines(), 0o666, keep_mode=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("export", "old")]


def test_the_way_down_from_a_folder(tmp_path):
    root = str(tmp_path / "shop")
    assert paths.relative(os.path.join(root, "src", "a.py"), root) == paths.relative("src/a.py", root) == "src/a.py"
    assert paths.relative(f"{root}-old/a.py", root) is paths.relative("../a.py", root) is None


def test_two_spellings_are_one_path_if_the_file_system_takes_them_for_one(tmp_path):
    (tmp_path / "Shop").mkdir()
    same = paths.real(str(tmp_path / "sHOP" / "new")) == paths.real(str(tmp_path / "Shop" / "new"))
    assert same == (tmp_path / "sHOP").exists()
