#!/usr/bin/env bash
# Opens the window with the first Python 3.9 or later that has Tk.
script=$(readlink -f -- "$0" 2>/dev/null) || script=$0
for python in python3 python ~/.local/share/uv/python/cpython-3*/bin/python3 ~/.hermes/tools/python*/bin/python3; do
    if "$python" -I -c 'import sys, tkinter; sys.exit(sys.version_info < (3, 9))' >/dev/null 2>&1; then
        exec "$python" "${script%.sh}.py" "$@"
    fi
done
echo "The window needs Python 3.9 or later with Tk, so install that or use the command line: bash apply_compact.sh" >&2
exit 1
