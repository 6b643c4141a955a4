@echo off
rem Opens the window with the first Python 3.9 or later that has Tk, and leaves no console behind.
setlocal
set NoDefaultCurrentDirectoryInExePath=1
set "TRY=import sys, tkinter; sys.exit(sys.hexversion < 0x03090000)"
set "PYTHON=py" & set "FLAG=-3"
py -3 -I -c "%TRY%" >nul 2>&1
if %errorlevel% == 0 goto run
set "PYTHON=python" & set "FLAG="
call python -I -c "%TRY%" >nul 2>&1
if %errorlevel% == 0 goto run
rem Hermes's installer brings a Python that is not on PATH.
for /d %%D in ("%LOCALAPPDATA%\hermes\tools\python*" "%APPDATA%\uv\python\cpython-3.1*") do if exist "%%~D\tcl" set "PYTHON=%%~D\python"
if exist "%PYTHON%w.exe" goto run
echo The window needs Python 3.9 or later with Tk, so install that from python.org or use the command line: apply_compact.bat 1>&2
if "%~1" == "" pause
exit /b 1

:run
start "" "%PYTHON%w" %FLAG% "%~dp0compact_ui.py" %*
exit /b %errorlevel%
