"""A script for Windows that sets its console to UTF-8, and then runs the command line that is its argument.

Windows programs write in their console's code page, even to a pipe, and only a process in a console can set that.
"""

import ctypes
import subprocess
import sys

UTF8 = 65001

if __name__ == "__main__" and sys.platform == "win32":
    kernel = ctypes.windll.kernel32
    kernel.SetConsoleCP(UTF8)
    kernel.SetConsoleOutputCP(UTF8)
    try:
        code = subprocess.call(sys.argv[1], stdin=0, stdout=1, stderr=2)
    except OSError as error:
        sys.exit(f"The shell cannot be started: {error.strerror}")
    kernel.ExitProcess(ctypes.c_uint(code))  # `sys.exit` loses a code of 32 bits, as a crash gives.
