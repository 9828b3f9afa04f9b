"""Runs seeded sequences of turns, saves, cancels, kills, undos and redos, and checks that no content is lost.

    PYTHONPATH=tests python -m support.undo_sequences FIRST_SEED COUNT FOLDER [FOLDER_FOR_GALLEYS_DATA]

It prints its counts as JSON. Galley runs in a forked child, so that a kill is a real SIGKILL and a restart is quick.
"""

import asyncio
import ctypes
import gc
import itertools
import json
import os
import pickle
import random
import shutil
import signal
import sys
import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from galley.agent.config.credentials import Keys
from galley.agent.config.settings import Settings
from galley.agent.core.options import SessionOptions
from galley.agent.features.undo import snapshots
from galley.agent.wiring import Wiring
from galley.providers.messages import UserMessage
from galley.providers.pool import ProviderPool
from galley.providers.scripted import ScriptedProvider, call

from .undo import contents

HUGE = 3000  # Bytes. The limit of a snapshot is lowered to below this.
FILES = ["a", "b", "src/c", "src/d", "src/deep/e", "data/f", "data/g", "h.log", "big", "src/big", "new", "lib/i"]
FOLDERS = ["src", "src/deep", "data", "lib", "dataset"]
OUTSIDE = ["../outside/x", "../outside/y", "../outside/folder"]
COMMANDS = [
    "mv {any} {any2}",
    "mv {any} new",
    "mv data dataset || mv big large || mv dataset data",
    "mv {folder} {folder2}",
    "mv {outside} {any}",
    "mv {any} ../outside/",
    "gzip {file}",
    "tar cf {folder2}.tar {folder} && rm -r {folder}",
    "rm -r {any}",
    "cp {file} {file2}",
    "echo {text} >> {file}",
    "mkdir -p {folder}; echo {text} > {file}",
    "seq -f {text}%g 500 > {file}",
    "ln -f {file} {file2}",
    "ln -f {outside} {file}",
    "ln -sfn $PWD/{outside} {any}",
    "chmod +x {file}",
    "echo {any} >> .gitignore",
    "rm .gitignore",
]
KINDS = {"turn": 4, "save": 2, "overlap": 1, "cancel": 1, "undo": 4, "redo": 2, "restore": 1}
KILL_EVENTS = {"open", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.symlink", "subprocess.Popen"}


@dataclass
class Progress:
    """What must outlive a kill."""

    done: int = 0
    sessions: list = field(default_factory=list)
    before: tuple | None = None  # While an undo or a redo runs, what there was before it.
    counts: Counter = field(default_factory=Counter)


class Script:
    """A provider whose replies are set for each turn."""

    def stream(self, request):
        return self.replies.stream(request)


class Sequence:
    def __init__(self, seed, folder, data):
        self.seed, self.folder, self.data = seed, folder, data
        self.project, self.outside, self.saved = folder / "project", folder / "outside", folder / "progress"
        self.texts, self.script, self.kill_in = itertools.count(), Script(), None
        self.length = random.Random(seed).randint(5, 9)

    def run(self):
        for name in [*FILES[:-2], "../outside/x", "../outside/y", "../outside/folder/z"]:
            lines = "".join(f"{name} line {number}\n" for number in range(HUGE // 8 if "big" in name else 7))
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(lines)
        (self.project / ".gitignore").write_text("data/\n*.log\n")
        self.saved.write_bytes(pickle.dumps(Progress()))
        while (status := self._run_child()) == -signal.SIGKILL:
            pass
        assert status == 0, f"The sequence with the seed {self.seed} failed. Its files are in {self.folder}."
        return pickle.loads(self.saved.read_bytes()).counts

    def _run_child(self):
        if not (child := os.fork()):
            try:
                sys.addaudithook(self._maybe_kill)
                asyncio.run(asyncio.wait_for(self._go_on(), 100))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with suppress(ChildProcessError):  # The commands that a killed Galley has left must end before the next begins.
            while True:
                os.wait()
        return status

    def _maybe_kill(self, event, _):
        if self.kill_in is not None and event in KILL_EVENTS:
            self.kill_in -= 1
            if self.kill_in < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    async def _go_on(self):
        progress = self.progress = pickle.loads(self.saved.read_bytes())
        settings = Settings.model_validate({"model": "demo/scripted", "mode": "unrestricted"})
        pool, options = ProviderPool(lambda _: self.script), SessionOptions(str(self.project))
        manager = Wiring(settings=settings, data=self.data, keys=Keys(self.data), pool=pool).manager()
        if progress.sessions:
            progress.counts["kills"] += 1
            self.sessions = [await manager.load(it, options) for it in progress.sessions]
            await self._check_after_kill()
        else:
            self.sessions = [manager.create(options) for _ in range(2)]
            progress.sessions = [session.id for session in self.sessions]
        while progress.done < self.length:
            self.random = random.Random(f"{self.seed} {progress.done}")
            progress.done += 1
            [kind] = self.random.choices(list(KINDS), list(KINDS.values())) if progress.done > 1 else ["turn"]
            progress.counts[kind] += 1
            self._store_progress()
            session, other = self.sessions[:: 1 if self.random.random() < 0.8 else -1]
            await getattr(self, f"_{kind}")(session, other)
            self.kill_in = None
        await manager.close()
        self._store_progress()

    # What can happen

    async def _turn(self, session, _):
        calls = [self._call() for _ in range(self.random.randint(1, 2))]
        self._arm(0.1, 120)
        await self._ended(self._submit(session, *calls))

    async def _save(self, *_):
        path = self.project / self.random.choice(FILES)
        with suppress(OSError):
            if self.random.random() < 0.2:
                (self.outside / "folder").rename(self.project / "mine")
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open(self.random.choice("aaw")) as file:
                    file.write(f"{self._text()}\n")

    async def _overlap(self, session, other):
        turn = await self._begin_long_command(session)
        if self.random.random() < 0.3:
            await self._save()
        await self._ended(self._submit(other, self._call()))
        (self.folder / "running").unlink()
        self.script.replies = ScriptedProvider("Done.")
        await self._ended(turn)

    async def _cancel(self, session, _):
        turn = await self._begin_long_command(session)
        turn.cancel()
        await self._ended(turn)
        (self.folder / "running").unlink()

    async def _undo(self, session, _):
        await self._checked(session, "/undo")

    async def _redo(self, session, _):
        if not await self._checked(session, "/redo") and await self._checked(session, "/undo"):
            await self._checked(session, "/redo")

    async def _restore(self, session, _):
        if entries := sorted(self.data.glob("trash/*/files"), key=lambda it: it.stat().st_mtime_ns):
            await self._checked(session, f"/trash restore {self.random.choice(entries).parent.name}")

    # The checks

    async def _checked(self, session, command):
        """Returns whether files were changed."""
        self.progress.before = tree, everything, _ = self._look()
        self._store_progress()
        if "trash" not in command:
            self._arm(0.25, 70)
        answer = await self._ended(session.submit(UserMessage.of(command)))
        self.kill_in = self.progress.before = None
        now = self._look()
        assert not everything - now[1], (command, answer, everything - now[1])
        assert "Some files could not" not in answer, answer
        if "Nothing was changed" in answer or "No file was changed" in answer:
            assert now[0] == tree, (command, answer)
        result = "refused" if "Cannot" in answer else "changed files" if now[0] != tree else "changed no file"
        self.progress.counts.update([f"{command.split()[0]} {result}", *["with a move"] * ("\nmoved " in answer)])
        return now[0] != tree

    async def _check_after_kill(self):
        for session in self.sessions:
            await self._ended(session.submit(UserMessage.of("/diff")))  # Its answer comes after the recovery.
        assert not any(b"except for these" in log.read_bytes() for log in self.data.glob("sessions/*/log.jsonl"))
        assert not list(self.project.rglob(".galley-*.tmp"))
        if self.progress.before:
            (tree, everything, rewinds), now = self.progress.before, self._look()
            assert not everything - now[1], everything - now[1]
            assert now[0] == tree or now[2] > rewinds, f"half done: {set(tree.items()) ^ set(now[0].items())}"
            self.progress.counts["killed undos finished" if now[2] > rewinds else "killed undos rolled back"] += 1
            self.progress.before = None

    def _look(self):
        """The project's files, every content that can be got at, and how many undos and redos the logs have."""
        tree = contents(self.project)
        places = [tree, *map(contents, [self.outside, *self.data.glob("trash/*/files")])]
        rewinds = sum(log.read_bytes().count(b'"rewind"') for log in self.data.glob("sessions/*/log.jsonl"))
        return tree, {data for place in places for _, data in place.values()}, rewinds

    # The plumbing

    def _arm(self, chance, latest):
        if self.random.random() < chance:
            self.kill_in = self.random.randrange(latest)

    def _store_progress(self):
        self.saved.write_bytes(pickle.dumps(self.progress))

    def _text(self):
        return f"text-{self.progress.done}-{next(self.texts)}"

    def _command(self):
        groups = {"file": FILES, "folder": FOLDERS, "any": FILES + FOLDERS, "outside": OUTSIDE}
        words = {name + end: self.random.choice(names) for name, names in groups.items() for end in ("", "2")}
        for name in ("file", "folder", "any"):  # These are what a command reads, so most of them should exist.
            existing = [it for it in groups[name] if os.path.lexists(self.project / it)]
            words[name] = self.random.choice([*existing, words[name]])
        return self.random.choice(COMMANDS).format(text=self._text(), **words)

    def _call(self):
        path = self.random.choice(FILES)
        calls = [
            call("write", path=path, content=f"{self._text()}\n"),
            call("edit", path=path, old_string=f"line {self.random.randrange(7)}\n", new_string=f"{self._text()}\n"),
            call("shell", command=self._command()),
            call("shell", command=f"{self._command()}; {self._command()}"),
        ]
        return self.random.choices(calls, [1, 1, 2, 2])[0]

    def _submit(self, session, *calls):
        self.script.replies = ScriptedProvider(list(calls), "Done.")
        return session.submit(UserMessage.of("Go."))

    async def _begin_long_command(self, session):
        command = f"{self._command()}; touch ../running; while [ -e ../running ]; do sleep 0.01; done"
        turn = self._submit(session, call("shell", command=command))
        while not (self.folder / "running").exists():
            await asyncio.sleep(0.003)
        return turn

    async def _ended(self, turn):
        report = await turn.ended
        assert not report.outcome.error, report.outcome.error
        return turn.answer or ""


def main(first, count, folder, data=None):
    snapshots.MAX_FILE_MIB = HUGE / 1.5 / 2**20
    ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER, so that the children of a killed Galley can be waited for.
    Wiring()  # Imports the features once, for all the children.
    gc.freeze()  # Or each child would copy all of this process's memory, to collect garbage in it.
    counts = Counter()
    for seed in range(int(first), int(first) + int(count)):
        places = Path(folder).resolve() / f"sequence-{seed}", Path(data or folder).resolve() / f"data-{seed}"
        counts += Sequence(seed, *places).run() + Counter(sequences=1)
        for place in places:
            shutil.rmtree(place)
    print(json.dumps(dict(sorted(counts.items()))))


if __name__ == "__main__":
    main(*sys.argv[1:])
