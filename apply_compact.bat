@echo off
rem Runs apply_compact.py with the first Python 3.9 or later that it finds.
setlocal
set NoDefaultCurrentDirectoryInExePath=1
set "TRY=import sys; sys.exit(sys.hexversion < 0x03090000)"
set "PYTHON=py" & set "FLAG=-3"
py -3 -I -c "%TRY%" >nul 2>&1
if %errorlevel% == 0 goto run
set "PYTHON=python" & set "FLAG="
call python -I -c "%TRY%" >nul 2>&1
if %errorlevel% == 0 goto run
rem Hermes's installer brings a Python that is not on PATH.
for /d %%D in ("%LOCALAPPDATA%\hermes\tools\python*" "%APPDATA%\uv\python\cpython-3.1*") do if exist "%%~D\python.exe" set "PYTHON=%%~D\python"
if exist "%PYTHON%.exe" goto run
echo Error: hermes-lean needs Python 3.9 or later. Next step: install it from python.org, then run again. 1>&2
set CODE=1
goto end

:run
"%PYTHON%" %FLAG% "%~dp0apply_compact.py" %*
set CODE=%errorlevel%

:end
rem A double-click passes no arguments; keep its console open to be read.
if "%~1" == "" pause
exit /b %CODE%
