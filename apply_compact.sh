#!/usr/bin/env bash
# Runs apply_compact.py with the first Python 3.9 or later that it finds.
script=$(readlink -f -- "$0" 2>/dev/null) || script=$0
for python in python3 python ~/.local/share/uv/python/cpython-3*/bin/python3 ~/.hermes/tools/python*/bin/python3; do
    if "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 9))' >/dev/null 2>&1; then
        exec "$python" "${script%.sh}.py" "$@"
    fi
done
echo "Error: hermes-lean needs Python 3.9 or later. Next step: install it, then run again." >&2
exit 1
