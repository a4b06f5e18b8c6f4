import re
from collections import Counter
from pathlib import Path

import atlaso


def test_no_two_classes_share_a_name():
    sources = (path.read_text(encoding="utf-8") for path in Path(atlaso.__file__).parent.rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"(?m)^class ([A-Z]\w*)", source))
    assert names and [name for name, count in names.items() if count > 1] == []
