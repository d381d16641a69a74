"""How every script ends."""

import subprocess
import sys
from collections.abc import Callable
from typing import NoReturn

import sureshot


def run(main: Callable[[], int | None]) -> NoReturn:
    """Exits with the status that `main` returns. What the user has caused gets a message, not a traceback."""
    try:
        sys.exit(main())
    except (sureshot.Error, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(130)
