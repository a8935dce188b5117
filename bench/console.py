"""The console in a pseudo-terminal, timed from outside: from a key's write to its frame's arrival."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Callable

import pyte
from measure import DUNNAGE, ENVIRONMENT, HOME

COLUMNS, LINES = 120, 40
# The last thing that any frame writes, when the cursor is not in a field.
END_OF_FRAME = b"\x1b[?25l"


class Console:
    def __init__(self, *arguments: str, **variables: str) -> None:
        self.keyboard, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
        self.screen = pyte.Screen(COLUMNS, LINES)
        self.stream = pyte.ByteStream(self.screen)
        self.started = time.perf_counter()
        self.child = subprocess.Popen(
            [DUNNAGE, "--no-cache", *arguments],
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
            cwd=HOME.name,
            env=ENVIRONMENT | {"TERM": "xterm-256color"} | variables,
            start_new_session=True,
        )
        os.close(terminal)

    def __enter__(self) -> "Console":
        return self

    def __exit__(self, *_: object) -> None:
        self.child.kill()
        self.child.wait()
        os.close(self.keyboard)

    def shows(self, text: str) -> bool:
        return any(text in line for line in self.screen.display)

    def frame(self) -> float:
        """Returns when the next frame had arrived whole. Interpreting it is not timed."""
        written = b""
        while not written.endswith(END_OF_FRAME):
            if not select.select([self.keyboard], [], [], 60)[0]:
                sys.exit("the console stopped at:\n" + "\n".join(self.screen.display))
            written += os.read(self.keyboard, 1 << 16)
        arrived = time.perf_counter()
        self.stream.feed(written)
        return arrived

    def until(self, holds: Callable[[], bool]) -> float:
        deadline, arrived = time.perf_counter() + 120, self.frame()
        while not holds():
            if arrived > deadline:
                sys.exit("the console never got past:\n" + "\n".join(self.screen.display))
            arrived = self.frame()
        return arrived

    def press(self, keys: str, holds: Callable[[], bool]) -> float:
        """Returns the milliseconds until the frame that shows the key's effect."""
        while select.select([self.keyboard], [], [], 0)[0]:
            self.frame()
        pressed = time.perf_counter()
        os.write(self.keyboard, keys.encode())
        return (self.until(holds) - pressed) * 1_000

    def flick_help(self, busy: Callable[[], bool]) -> list[float]:
        """Opens and closes the help, which redraws the whole screen, for as long as the console is busy."""
        waits: list[float] = []
        while busy():
            waits.append(self.press("?", lambda: self.shows("Keys ·")))
            time.sleep(0.017)
            waits.append(self.press("?", lambda: not self.shows("Keys ·")))
            time.sleep(0.017)
        return waits
