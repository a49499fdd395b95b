#!/usr/bin/env bash
# usage: test_wheel.sh WHEEL ROOT
# Installs the wheel in a new Debian root that has only Python, and trains a model there. It needs root and debootstrap.
set -euo pipefail
wheel=$(realpath "$1")
root=$(realpath -m "$2")
cd "$(dirname "$0")/.."

if [ ! -e "$root/is-ready" ]; then
    debootstrap --variant=minbase --include=python3-venv bookworm "$root" >/dev/null
    touch "$root/is-ready"
fi
# The root gets a /proc, which programs need to find their own files, for as long as the command runs.
in_root() {
    env -i HOME=/try PATH=/try/env/bin:/usr/bin:/bin unshare --pid --fork --mount-proc --root="$root" --wd=/try sh -ec "$1"
}

rm -rf "$root/try"
mkdir -p "$root/try"
if in_root "dpkg-query --show -f '\${Package}\n'" | grep -E -- '-dev$|^(gcc|clang|binutils|make)$'; then
    echo "$root has these tools for development, so it proves nothing" >&2
    exit 1
fi

# The root has no network settings, so the packages are fetched outside it.
version=$(in_root "python3 -V" | grep -oE '[0-9]+\.[0-9]+')
"${PYTHON:-python3}" -m pip download --quiet --only-binary=:all: --python-version "$version" \
    --dest "$root/try/wheels" "${wheel}[compiler,chemistry]"
awk '/^```python/ { found = 1; next } found && /^```/ { exit } found' README.md > "$root/try/readme.py"
test -s "$root/try/readme.py"
cp -r examples "$root/try"

in_root "python3 -m venv env; pip install --quiet --no-index --find-links wheels 'lrnn[compiler,chemistry]'"
in_root "python readme.py"
in_root "lrnnc examples/water/water.lrnn -o water; ./water train examples/water/examples.txt -o weights; lrnnc import --help"
echo "1 passed, 0 failed"
