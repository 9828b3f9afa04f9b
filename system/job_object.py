"""A Job Object of Windows, which holds a process and all that it starts, and ends them when Galley ends."""

import ctypes
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

assert sys.platform == "win32"

import pywintypes  # noqa: E402
import win32api  # noqa: E402
import win32con  # noqa: E402
import win32job  # noqa: E402
import win32process  # noqa: E402

# A process that ran before it was in the job could start a child outside it. It also gets a hidden console of its own,
# so that it cannot read the user's keys, and Ctrl-C does not reach it.
CREATION_FLAGS = win32con.CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW
CONSOLE_HOST = "conhost.exe"  # Windows starts it for that console.


class JobObject:
    def __init__(self, pid: int) -> None:
        """Take in a process that was started with `CREATION_FLAGS`, and let it run. After an OSError, kill it."""
        try:
            self._handle = win32job.CreateJobObject(None, "")
            limits = win32job.QueryInformationJobObject(self._handle, win32job.JobObjectExtendedLimitInformation)
            limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            win32job.SetInformationJobObject(self._handle, win32job.JobObjectExtendedLimitInformation, limits)
            with closing(win32api.OpenProcess(win32con.PROCESS_ALL_ACCESS, False, pid)) as process:
                win32job.AssignProcessToJobObject(self._handle, process)
                # The documented call needs a handle of the process's thread, which `subprocess` has closed.
                status = ctypes.windll.ntdll.NtResumeProcess(ctypes.c_void_p(int(process)))
        except pywintypes.error as error:
            raise OSError(f"Windows did not put the process in a Job Object: {error.strerror}") from None
        if status:
            raise OSError(f"Windows did not let the process run (status {status & 0xFFFFFFFF:#x}).")

    def has_processes(self) -> bool:
        for pid in win32job.QueryInformationJobObject(self._handle, win32job.JobObjectBasicProcessIdList):
            rights = win32con.PROCESS_QUERY_INFORMATION | win32con.PROCESS_VM_READ
            with suppress(pywintypes.error), closing(win32api.OpenProcess(rights, False, pid)) as process:
                if Path(win32process.GetModuleFileNameEx(process, 0)).name.lower() != CONSOLE_HOST:
                    return True
        return False

    def terminate(self) -> None:
        win32job.TerminateJobObject(self._handle, 1)
