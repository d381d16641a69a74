"""How every script ends."""

import subprocess
import sys
from collections.abc import Callable
from typing import NoReturn

import sureshot


def run(main: Callable[[], None]) -> NoReturn:
    """With a message, not a traceback, for what the user has caused."""
    try:
        main()
    except (sureshot.Error, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(130)
    sys.exit(0)
