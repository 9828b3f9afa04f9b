#!/usr/bin/env bash
# Installs this checkout on a Windows Python in Wine, and runs that Python with the arguments given:
#
#     scripts/wine.sh -m pytest tests/windows
#
# It needs root on Debian for x86-64, micromamba, uv, and the packages wine, wine64, binutils-mingw-w64-x86-64 and
# iproute2. The first call builds .ci/tools/wine. A later one installs the checkout again if a file of it has changed.
# In Wine, the Linux path /a/b is Z:/a/b. docs/start/systems.md says where Wine is not Windows.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
tools=$checkout/.ci/tools/wine
export WINEPREFIX=$tools/prefix WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml= LC_ALL=C.UTF-8

# Wine gets a network of its own, with nothing but a loopback.
in_wine() { unshare --net sh -c 'ip link set lo up && wine "$@"; status=$?; wineserver -k; exit $status' - "$@"; }

conda() { micromamba create --yes --quiet -c conda-forge "$@" >build.log 2>&1 || { tail build.log; exit 1; }; }

# A Windows program that runs a Python script is a launcher, followed by a #! line and a zip file.
make_exe() {
    host/bin/python -m zipfile -c script.zip __main__.py
    { cat launcher.exe; printf '#!"Z:%s" %s\n' "$tools/python/python.exe" "${2:-}"; cat script.zip; } >"$1"
    rm script.zip __main__.py
}

build() {
    rm -rf ./*
    conda -p "$tools/host" python=3.12  # It compiles the bytecode, which takes minutes in Wine.
    conda -p "$tools/python" --platform win-64 python=3.12 pip m2-bash
    conda -p "$tools/node" --platform win-64 nodejs=22
    cp python/lib/*/site-packages/pip/_vendor/distlib/t64.exe launcher.exe
    rm -r python/lib python/DLLs/_wmi.pyd  # The first would hide Lib, and the second does not work in Wine.
    host/bin/python -m compileall -q -j 0 -x '/test/' python/Lib >>build.log

    # Rust extensions import ProcessPrng from a DLL that this Wine lacks. RtlGenRandom does the same job.
    printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >stub.def
    x86_64-w64-mingw32-as -o stub.o /dev/null
    x86_64-w64-mingw32-ld --shared -e 0 -o python/bcryptprimitives.dll stub.o stub.def

    # The folders are those of Git for Windows. The bash is a real one, from MSYS2.
    mkdir -p Git/{cmd,etc,tmp} && mv python/Library/usr Git/ && ln -s usr/bin Git/bin
    echo 'none / cygdrive binary,posix=0,noacl,user 0 0' >Git/etc/fstab  # It makes /c the name of drive C:.
    cp "$checkout/tests/support/wine_git.py" __main__.py && make_exe Git/cmd/git.exe -IS
    echo 'from galley.agent.cli.main import main; raise SystemExit(main())' >__main__.py && make_exe python/galley.exe

    in_wine winecfg -v win10 </dev/null >>build.log 2>&1
}

pip_install() {
    uv pip install --quiet --python host/bin/python --python-platform windows --compile-bytecode \
        --target python/Lib/site-packages "$@"
}

install_dependencies() {
    uv export --quiet --project "$checkout" --locked --no-emit-project --no-default-groups --group portable >pins.txt
    pip_install --requirements pins.txt
}

# From a copy, since a build leaves files in its folder.
install_galley() {
    rm -rf source && mkdir source && tar -xmf source.tar -C source
    pip_install --no-deps --reinstall ./source
}

# Runs a step if its input has changed since it last succeeded.
if_changed() {
    local step=$1 hash
    hash=$(cat "${@:2}" | sha256sum)
    if [[ ! -f $step.done || $(<"$step.done") != "$hash" ]]; then
        "$step"
        echo "$hash" >"$step.done"
    fi
}

mkdir -p "$tools" && cd "$tools"
if_changed build "$checkout/scripts/wine.sh" "$checkout/tests/support/wine_git.py"
if_changed install_dependencies "$checkout/uv.lock"
git -C "$checkout" ls-files -zco --exclude-standard agent prompts providers system tools pyproject.toml README.md |
    tar -cf source.tar -C "$checkout" --null -T - --ignore-failed-read --mtime=@0
if_changed install_galley source.tar

# The stand-in for git works only on drive Z:, so the tests' temporary folders are there.
temp=$(mktemp -d) && trap 'rm -rf "$temp"' EXIT
export PYTEST_DEBUG_TEMPROOT=Z:$temp WINEPATH="Z:$tools/python;Z:$tools/Git/cmd;Z:$tools/node"
cd "$checkout"
# In Wine, Python cannot start with a plain file as a standard stream.
in_wine "$tools/python/python.exe" "$@" </dev/null 2>&1 | cat
