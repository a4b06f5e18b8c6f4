"""What the installed launcher runs: `python -I -S entry.py DATA_FOLDER TOOL EVENT`.

Installed launchers name this file and these arguments, so neither may change. A script is compiled at every run,
so all else is in modules.
"""

import sys

if __name__ == "__main__":
    try:
        sys.path.append(__file__[: -len("/atlaso/hooks/entry.py")])
        from atlaso.hooks.forward import main

        main(*sys.argv[1:4])
    finally:
        sys.exit(0)  # whatever happened: hosts read other codes as "block this turn"
