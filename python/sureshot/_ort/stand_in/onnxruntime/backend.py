from sureshot.backend import *  # noqa: F403
